/* Sorts signed integers in place. Every sort by keys comes down to this. */
#pragma once

#include "base/thread_pool.h"

typedef struct {
    void *items;
    int64_t count;
    int64_t low, high; /* no item is outside these */
    int patience;      /* how many more times a sample may choose where to split it */
} SortSpan;

/* For one width. A target makes these from integers_template.h. */
typedef struct IntegerSorter {
    int size; /* of an item */
    void (*sort)(const SortSpan *span);
    /* Parts a span of at least SHORTEST_SHARED_SORT items into its lesser and its greater ones. */
    void (*split)(const SortSpan *span, SortSpan out_parts[2]);
} IntegerSorter;

/* An estimate of the items that take as long to sort as it does to wake a thread. */
enum { SHORTEST_SHARED_SORT = 16384 };

/* `pool` may be NULL. */
void integers_sort(const IntegerSorter *sorter, void *items, int64_t count, ThreadPool *pool);
