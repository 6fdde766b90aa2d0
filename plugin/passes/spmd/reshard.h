/* Builds the instructions that take an array from one sharding to another. Each `shape` is that of
 * the whole array, and each `value` is a partition's piece. Nothing passes between the manual
 * groups of the sharding that a value has. */
#pragma once

#include "hlo/collective.h"
#include "hlo/sharding/sharding.h"

/* Devices take about as long to meet as to pass this many bytes. */
enum { MEETING_COST = 16 << 10 };

/* By a slice, a reduce-scatter, an all-reduce, an all-gather or a permute, where those do exactly
 * what is needed. Any other exchange is one reshard op, which is an all-to-all of boxes. */
HloInstruction *reshard(HloBuilder *builder, HloInstruction *value, Shape shape, Sharding from,
                        Sharding to);
/* Roughly how many bytes a partition receives in that, with a charge for having to meet. */
double reshard_cost(Arena *scratch, Shape shape, Sharding from, Sharding to);

/* Folds the terms of `sharding` with a reducer that need not be a sum. */
HloInstruction *reshard_fold_terms(HloBuilder *builder, HloInstruction *value, Sharding sharding,
                                   HloComputation *reducer);
/* The reverse of adding terms: the first is the value, and the others are zero. */
HloInstruction *reshard_into_terms(HloBuilder *builder, HloInstruction *value, const Split *terms);
/* Joins, along `dimension`, the values of the partitions that differ only in `split`, of which
 * `others` knows nothing. */
HloInstruction *reshard_gather(HloBuilder *builder, HloInstruction *value, Sharding others,
                               const Split *split, int dimension);

/* Those sets of partitions, each in the order of its pieces. */
IntList reshard_lines(Arena *arena, Sharding others, const Split *split);
/* The same, as the groups of a collective. */
HloCollective reshard_groups(const HloBuilder *builder, Sharding others, const Split *split);

/* The entry for the running partition's piece, as an s64 scalar. */
HloInstruction *own_entry(HloBuilder *builder, const Split *split, const int64_t *by_piece);
/* The number of its piece, times `step`. */
HloInstruction *own_offset(HloBuilder *builder, const Split *split, int64_t step);
