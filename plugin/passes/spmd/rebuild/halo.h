/* Gives each partition a stretch of one dimension that need not be its own piece. Where that is
 * mostly its own, only the halos travel: the few elements that it needs of its neighbours. */
#pragma once

#include "hlo/build/builder.h"
#include "hlo/sharding/sharding.h"

/* One dimension of an array, as the partitions hold it. */
typedef struct {
    Sharding sharding; /* which has `split` along the dimension, or else nothing */
    int dimension;
    int64_t length; /* of the whole dimension */
    const Split *split;
} HaloAxis;

/* The starts first, first + step, ..., one for each piece. */
int64_t *halo_starts(Arena *arena, const Split *split, int64_t first, int64_t step);

/* The `size` elements from each piece's start on. Those outside the array mean nothing. */
HloInstruction *halo_fetch(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                           const int64_t *starts, int64_t size);
/* Puts the scalar `fill` in their place. */
HloInstruction *halo_mask(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                          const int64_t *starts, HloInstruction *fill);
/* Piece i takes `span` elements from i * step on, of the array as `window` dilates it and pads it
 * with `fill`. The window is left with the padding and dilation that are still to be applied. */
HloInstruction *halo_fetch_window(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                                  int64_t step, int64_t span, HloInstruction *fill,
                                  HloWindowDimension *window);

/* These two move nothing between partitions, and their `start` is an s64 scalar. The first takes
 * `size` elements along a dimension, with zeros for those outside `value`. The second is true
 * where the index along it, plus `start`, is in [0, length). */
HloInstruction *build_padded_slice(HloBuilder *builder, HloInstruction *value, int dimension,
                                   HloInstruction *start, int64_t size);
HloInstruction *build_within(HloBuilder *builder, IntList dims, int dimension,
                             HloInstruction *start, int64_t length);
