/* A walk visits the positions of some dimensions in row-major order, and knows where each one is in
 * an array. After the last position it is back at the first, ready to go round again. */
#pragma once

#include "hlo/attributes.h"

typedef struct {
    int rank;
    int64_t count;  /* of positions */
    int64_t offset; /* of the current one, in elements */
    int64_t dims[MAX_RANK], strides[MAX_RANK], index[MAX_RANK];
} Walk;

/* A walk over no dimensions, which has one position. */
void walk_start(Walk *walk);
/* Adds a dimension, inside those that it has. */
void walk_add(Walk *walk, int64_t size, int64_t stride);
/* Adds the listed dimensions of a dense array, in that order; or all that are not listed. */
void walk_add_listed(Walk *walk, Shape shape, IntList dimensions);
void walk_add_others(Walk *walk, Shape shape, DimSet left_out);
/* Starts a walk over all of a dense array. */
void walk_array(Walk *walk, Shape shape);

static inline void walk_next(Walk *walk)
{
    for (int d = walk->rank - 1; d >= 0; d--) {
        if (++walk->index[d] < walk->dims[d]) {
            walk->offset += walk->strides[d];
            return;
        }
        walk->offset -= (walk->dims[d] - 1) * walk->strides[d];
        walk->index[d] = 0;
    }
}

/* Copies one element for each position. The walks have as many positions, in any dimensions. */
void walk_copy(ElementType type, Walk *to, void *target, Walk *from, const void *source);

/* The offset in the array `input` of the element under position `tap` of the window at `position`,
 * or -1 if that is padding or a hole. */
int64_t walk_window_offset(HloWindow window, const Walk *input, const int64_t *position,
                           const int64_t *tap);
