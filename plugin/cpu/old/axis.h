/* An axis is several dimensions of an iteration, counted through as one index. */
#pragma once

#include "hlo/analysis/contraction.h"

typedef struct {
    int64_t size;
    int64_t strides[ARRAY_COUNT];
} Dimension;

typedef struct {
    int64_t size;
    int count;           /* at least one */
    const Dimension *at; /* innermost first */
} ProductAxis;

/* Orders `dimensions` so that memory is walked in order, drops those of size one and merges those
 * that are contiguous in every array. The axis points into `dimensions`, which has room for one. */
ProductAxis axis_arrange(Dimension *dimensions, int count);

/* Writes the offsets of `count` indices. */
void axis_offsets(const ProductAxis *axis, ArrayRole array, int64_t first, int64_t count,
                  int64_t *out_offsets);

/* How many indices from each multiple of that number have the innermost stride between them. */
int64_t axis_run(const ProductAxis *axis, ArrayRole array);

static inline int64_t axis_stride(const ProductAxis *axis, ArrayRole array)
{
    return axis->at[0].strides[array];
}

static inline int64_t axis_offset(const ProductAxis *axis, ArrayRole array, int64_t index)
{
    int64_t offset = 0;
    const Dimension *dimension = axis->at;
    for (; dimension < axis->at + axis->count - 1; index /= dimension++->size)
        offset += index % dimension->size * dimension->strides[array];
    return offset + index * dimension->strides[array];
}
