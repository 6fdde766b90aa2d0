/* The operations in which the host has a say: loops, branches and calls to the host. */
#pragma once

#include "gpu/routine.h"

/* A loop whose `trips` are known never tests its condition, and so never waits for the card. */
Status gpu_plan_loop(GpuGenerator *generator, Planner *planner, const HloInstruction *loop,
                     int64_t trips, const Operation **out_operation);
Status gpu_plan_branches(GpuGenerator *generator, Planner *planner,
                         const HloInstruction *conditional, const Operation **out_operation);
const Operation *gpu_plan_host_call(Arena *arena, const HloInstruction *instruction);
