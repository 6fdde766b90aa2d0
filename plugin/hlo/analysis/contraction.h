/* What dots and convolutions have in common. */
#pragma once

#include "hlo/module.h"

/* The type in which a dot or a convolution multiplies and adds. */
ElementType contraction_sum_type(const HloInstruction *instruction);
