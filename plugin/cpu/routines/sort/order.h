/* Puts the positions of a row's elements in order. Every way is stable. */
#pragma once

#include "cpu/codegen.h"
#include "cpu/routines/sort/integers.h"

enum { MOST_COUNTED_BITS = 11 };

typedef struct {
    const int32_t *words; /* as a KeyMaker leaves them */
    int word_count;
    int64_t length;
    uint64_t *positions, *spare; /* `length` of each */
    uint32_t *counts;            /* one for each number of MOST_COUNTED_BITS */
    const IntegerSorter *sorter; /* of 64 bits */
    ThreadPool *pool;            /* for this row, or NULL */
} OrderSpace;

/* What a target makes from integers_template.h and order_template.h. */
typedef struct OrderKernels {
    const IntegerSorter *narrow, *wide;
    /* These take fewer than 2^32 elements. Only the first `k` positions are meaningful afterwards.
     */
    void (*by_words)(const OrderSpace *space);
    void (*first_by_words)(const OrderSpace *space, int64_t k);
} OrderKernels;

/* Each way leaves its answer in `positions`, in these bits. */
static inline uint64_t order_position_mask(int64_t length)
{
    return UINT64_MAX >> __builtin_clzll((uint64_t)length);
}

/* Two words as one number. */
static inline int64_t order_pair_key(int32_t high, int32_t low)
{
    return (int64_t)(((uint64_t)high << 32) + (uint64_t)low + 0x80000000);
}

/* An item is ((key - least) >> dropped << shift | position), and is never negative. */
typedef struct {
    uint64_t least;
    int width; /* of key - least */
    int dropped, shift;
} ItemFormat;

ItemFormat order_item_format(const OrderSpace *space, int64_t least, int64_t greatest);
/* For items in the order of their positions, whose keys begin at `word`. */
void order_items(const OrderSpace *space, int word, ItemFormat format, uint64_t *items,
                 int64_t count);

/* For the first `count` of `positions`, which are in increasing order. */
void order_some_by_words(const OrderSpace *space, int64_t count);

/* It stays in bounds and gives a permutation, whatever the comparator answers. `answer` is the
 * last of its buffers. */
void order_by_comparator(const OrderSpace *space, KernelCode *comparator, void *const *buffers,
                         const uint8_t *answer);
