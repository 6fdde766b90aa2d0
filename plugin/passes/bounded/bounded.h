/* Bounded dimensions become padding and a size. An array is stored at its bounds, and what lies
 * past its sizes may be anything, so each op that would read there first covers it with a harmless
 * value. */
#pragma once

#include "base/table.h"
#include "hlo/build/builder.h"

/* An s32 scalar for each dimension of an array, or NULL where the size is the bound. */
typedef HloInstruction **Sizes;

typedef struct {
    HloBuilder *builder;
    Table sizes; /* by instruction, for those that have any; the results of one op share them */
} Padder;

/* Never NULL. */
Sizes bounded_sizes(const Padder *padder, const HloInstruction *value);
/* One size, as a constant if it is the bound. */
HloInstruction *bounded_size(const Padder *padder, const HloInstruction *value, int64_t dimension);
/* Whether each element of an array of `dims` is within `sizes` along `dimensions`; or NULL if all
 * of them are. */
HloInstruction *bounded_mask(const Padder *padder, IntList dims, Sizes sizes, DimSet dimensions);
/* `value` with the scalar `filler` wherever it lies past `sizes` along one of `dimensions`. */
HloInstruction *bounded_cover(const Padder *padder, HloInstruction *value, Sizes sizes,
                              DimSet dimensions, HloInstruction *filler);

/* Fills in the result's sizes, and returns a replacement, or NULL to keep the instruction, whose
 * operands it may have changed. */
typedef HloInstruction *BoundedRule(const Padder *padder, HloInstruction *instruction, Sizes sizes);

BoundedRule bounded_broadcast, bounded_transpose, bounded_slice, bounded_dynamic_slice,
    bounded_dynamic_update, bounded_pad, bounded_concatenate, bounded_reverse, bounded_gather,
    bounded_scatter;
BoundedRule bounded_reshape, bounded_dynamic_reshape;
BoundedRule bounded_reduce, bounded_reduce_window, bounded_cumulative, bounded_dot,
    bounded_convolution, bounded_sort, bounded_top_k;

/* Makes sizes cross into and out of the entry, loops and branches as values of their own, after the
 * others. Tuples are flat. `results` gives the entry's result leaves as the program declared them.
 */
Status bounded_pass_sizes(HloModule *module, const Shape *results);
