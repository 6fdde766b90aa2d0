/* The generated parts of sorting. Each kernel's buffers are one row of each operand, and then the
 * place for its answer. */
#pragma once

#include "cpu/routine.h"
#include "cpu/routines/sort/comparator.h"

/* Where a row's elements are. */
typedef struct {
    int64_t length, stride;
} SortRow;

/* The kernel spells each element's keys as `word_count` signed 32-bit words, the most significant
 * first, so that smaller words come first. Each word makes an array of the row's length. */
typedef struct {
    const Kernel *kernel;
    int word_count;
} KeyMaker;

Status keys_for_sort(const RoutineContext *context, const HloInstruction *sort,
                     const SortKeys *keys, SortRow row, KeyMaker *out_maker);
Status keys_for_top_k(const RoutineContext *context, const HloInstruction *top_k, SortRow row,
                      KeyMaker *out_maker);

/* For any other comparator: a kernel that stores, as a byte, whether the element at `begin`
 * precedes the one at `end`. */
Status keys_compile_comparator(const RoutineContext *context, const HloInstruction *sort,
                               SortRow row, const Kernel **out_kernel);
