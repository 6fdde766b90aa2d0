/* What a program costs, counted from its instructions. */
#pragma once

#include "runtime/backend.h"

/* For a module that is not yet fused, so the bytes are an upper bound. */
Cost cost_estimate(const HloModule *module);
