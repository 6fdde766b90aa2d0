/* A loop over small arrays as one kernel of one block, in which a step costs a barrier and not a
 * launch. */
#pragma once

#include "gpu/routine.h"

/* `trips` has what trip_count() says of each loop, by its body's id. */
bool loop_kernel_fits(Arena *arena, const HloInstruction *loop, const int64_t *trips);
Status loop_kernel_plan(GpuGenerator *generator, Planner *planner, const HloInstruction *loop,
                        const int64_t *trips, const Operation **out_operation);
