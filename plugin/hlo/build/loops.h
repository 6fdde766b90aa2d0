/* Builds counted loops, and applies scalar functions to whole arrays. */
#pragma once

#include "hlo/build/builder.h"

/* Builds one trip of a loop, and replaces the entries of `state` that it changes. It may be given
 * another computation's builder, so of the caller's values it uses only `state`. `counter` is an
 * s64 scalar. */
typedef void LoopStep(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                      const void *context);

/* Builds a while that runs `step` for each counter below `trips`, and updates `state`. */
void build_loop(HloBuilder *builder, int64_t trips, int count, HloInstruction **state,
                LoopStep *step, const void *context);
/* The same, but written out with no while if the trips are few. */
void build_steps(HloBuilder *builder, int64_t trips, int count, HloInstruction **state,
                 LoopStep *step, const void *context);

/* Applies `callee`, a function of scalars, at each index of `arguments`, which have the same
 * dimensions. `out_results` may overlap them. */
void build_map(HloBuilder *builder, const HloComputation *callee, HloInstruction *const *arguments,
               HloInstruction **out_results);
