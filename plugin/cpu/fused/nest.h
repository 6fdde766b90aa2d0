/* Emits a fusion's loops as its schedule says, and its body inside them. */
#pragma once

#include "cpu/fused/schedule.h"

/* Covers blocks [begin, end) of the shared axes; the whole domain if `begin` is NULL. There is an
 * array for each leaf of the results. A result with registers needs an unrolled schedule. */
void nest_emit(KirBuilder *builder, const Schedule *schedule, Array *const *operands,
               Array *const *results, KirValue *begin, KirValue *end);

/* What the body does at one point of these axes. Axis `a` is bit `a` of each index's `axes`. */
Survey nest_survey(Arena *arena, const Fusion *fusion, const LoopAxis *axes, int axis_count);
