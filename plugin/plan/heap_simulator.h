/* Gives temporaries offsets in one block, so that two overlap only if their live intervals do not.
 */
#pragma once

#include "base/arena.h"

typedef struct {
    int64_t size;
    int start, end; /* inclusive */
    int64_t offset;
} BufferInterval;

/* The intervals are in order of their starts, and end before `duration`. Returns the block's size,
 * which stops growing at a size that no machine could allocate. */
int64_t heap_simulate(Arena *arena, BufferInterval *const *intervals, int count, int duration);
