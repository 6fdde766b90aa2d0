/* What a program or one of its kernels costs, counted from its instructions. */
#pragma once

#include "runtime/backend.h"

/* For a module that is not yet fused, so the bytes are an upper bound. */
Cost cost_estimate(const HloModule *module);

/* For one call of an instruction that runs as a whole. A loop counts all its trips, and a branch as
 * its cheapest arm. If a loop's trips are not known, no arithmetic is reported. The bytes are those
 * that it needs of its operands and writes of its results, each counted once. */
Cost cost_of_kernel(const HloInstruction *instruction);
