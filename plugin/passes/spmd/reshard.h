/* Builds the instructions that take an array from one sharding to another. Each `shape` is that of
 * the whole array, and each `value` is a partition's piece. */
#pragma once

#include "hlo/build/builder.h"
#include "hlo/sharding/sharding.h"

/* Whether each partition's piece under `to` lies inside its piece under `from`. */
bool reshard_is_local(Sharding from, Sharding to);
/* Takes that smaller piece. */
HloInstruction *reshard_locally(HloBuilder *builder, HloInstruction *value, Shape shape,
                                Sharding from, Sharding to);
/* Fetches the new piece from those who have it. NULL stands for the whole array, on the leader
 * alone. The two have the same terms. */
HloInstruction *reshard_across(HloBuilder *builder, HloInstruction *value, Shape shape,
                               const Sharding *from, const Sharding *to);

/* Adds up the terms of `sharding`, or folds them with another reducer. */
HloInstruction *reshard_add_terms(HloBuilder *builder, HloInstruction *value, Sharding sharding);
HloInstruction *reshard_fold_terms(HloBuilder *builder, HloInstruction *value, Sharding sharding,
                                   HloComputation *reducer);
/* The reverse of adding: the first term is the value, and the others are zero. */
HloInstruction *reshard_into_terms(HloBuilder *builder, HloInstruction *value, const Split *terms);
/* Joins the pieces along one dimension, among partitions that are alike in all else. */
HloInstruction *reshard_gather(HloBuilder *builder, HloInstruction *value, Sharding sharding,
                               int dimension);

/* As much of `sharding` as a reshape keeps. If that is all of its pieces, each is reshaped alone.
 */
Sharding sharding_reshape(Arena *arena, Sharding sharding, Shape from, Shape to);
