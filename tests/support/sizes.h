/* Differential tests just below, at and just above the sizes where a compiler changes its mind. */
#pragma once

#include "support/differential.h"

/* In `text`, "$" stands for the size, and "$+" for one more. */
const char *text_with_size(const char *text, int64_t size);
/* The values are whole, so any order of summing must give the same bits. */
Status differential_around(Status (*check)(const Trial *), const char *text, IntList thresholds);
