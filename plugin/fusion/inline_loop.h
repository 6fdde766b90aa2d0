/* The plan of a loop that is to be one kernel, with all the loops and branches inside it. */
#pragma once

#include "plan/control.h"

/* The state is updated in place. Each step is a copy, a fusion, a loop or a branch, and a fusion's
 * operation says only where its arrays go. Fails if the loop holds any other op. */
Status inline_loop_plan(Planner *planner, const HloInstruction *loop, const Loop **out_plan);

/* The same, for a device that puts other ops in line too. Its `lower` leaves the rest to
 * inline_loop_lower(). */
Status inline_loop_plan_with(Planner *planner, Lowering *lower, const HloInstruction *loop,
                             const Loop **out_plan);
Lowering inline_loop_lower;
