/* Which loops become one kernel, and which of their arrays then live in registers. */
#pragma once

#include "base/teams.h"
#include "fusion/fusion.h"

enum { TINY_COUNT = 16 }; /* elements that are always carried in registers */

/* Whether a while is small enough to be one kernel, with all the loops and branches inside it. */
bool loop_kernel_suits(const HloInstruction *loop);

/* Whether a fusion inside such a loop becomes scalar code for each element. */
bool loop_unrolls_fusion(const Fusion *fusion);
/* Whether the array at `index` of the state passes from one trip to the next in registers. */
bool loop_carries_in_registers(const HloComputation *body, int index);

/* How the threads should share the loop's trips. One team does them in order, and shares each op.
 */
Teams loop_choose_teams(const HloInstruction *loop, int thread_count);
