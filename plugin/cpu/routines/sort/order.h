/* Puts the positions of a row's elements in order. All three ways are stable. */
#pragma once

#include "cpu/codegen.h"

enum { RADIX_BITS = 11 };

typedef struct {
    const int32_t *words; /* as a KeyMaker leaves them */
    int word_count;
    int64_t length;
    uint64_t *positions, *spare;         /* `length` of each */
    uint32_t (*counts)[1 << RADIX_BITS]; /* two of them */
} OrderSpace;

/* Each leaves its answer in `positions`. These two take rows of fewer than 2^32 elements. A target
 * makes them from order_template.h. */
typedef struct OrderKernels {
    void (*by_words)(const OrderSpace *space);
    /* Only the first `k` positions are meaningful afterwards. */
    void (*first_by_words)(const OrderSpace *space, int64_t k);
} OrderKernels;

/* It stays in bounds and gives a permutation, whatever the comparator answers. `answer` is the
 * last of its buffers. */
void order_by_comparator(const OrderSpace *space, KernelCode *comparator, void *const *buffers,
                         const uint8_t *answer);
