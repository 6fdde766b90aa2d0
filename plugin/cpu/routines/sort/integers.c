/* Threads share a long sort by splitting its spans in rounds, until there are enough to deal out.
 */
#include "cpu/routines/sort/integers.h"

#include <stdbool.h>

#include "base/integer.h"

enum { SPANS_PER_THREAD = 8, MOST_SPANS = 256 };

typedef struct {
    const IntegerSorter *sorter;
    int64_t step; /* between the spans that exist so far */
    SortSpan spans[MOST_SPANS];
} SharedSort;

static void split_spans(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    SharedSort *sort = context;
    for (int64_t i = begin * sort->step; i < end * sort->step; i += sort->step) {
        SortSpan parts[2] = {sort->spans[i]};
        if (parts[0].count >= SHORTEST_SHARED_SORT && parts[0].low < parts[0].high)
            sort->sorter->split(&sort->spans[i], parts);
        sort->spans[i] = parts[0];
        sort->spans[i + sort->step / 2] = parts[1];
    }
}

static void sort_spans(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const SharedSort *sort = context;
    for (int64_t i = begin; i < end; i++)
        sort->sorter->sort(&sort->spans[i]);
}

static void share_sort(const IntegerSorter *sorter, SortSpan whole, ThreadPool *pool)
{
    int64_t count = 2;
    while (count < min_int((int64_t)SPANS_PER_THREAD * thread_pool_size(pool), MOST_SPANS))
        count *= 2;
    SharedSort sort = {sorter, count, {whole}};
    for (; sort.step > 1; sort.step /= 2)
        thread_pool_run(pool, count / sort.step, 1, split_spans, &sort);
    thread_pool_run(pool, count, 1, sort_spans, &sort);
}

void integers_sort(const IntegerSorter *sorter, void *items, int64_t count, ThreadPool *pool)
{
    int64_t high = sorter->size == sizeof(int32_t) ? INT32_MAX : INT64_MAX;
    SortSpan whole = {items, count, ~high, high,
                      .patience = 2 * (64 - __builtin_clzll((uint64_t)count | 1))};
    if (count >= SHORTEST_SHARED_SORT && thread_pool_size(pool) > 1)
        share_sort(sorter, whole, pool);
    else
        sorter->sort(&whole);
}
