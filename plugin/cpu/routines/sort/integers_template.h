/* Quicksort on whole vectors, down to spans that a sorting network orders in registers.
 *
 * The includer defines TARGET, Item, LANES, the type Items of one vector, and these functions:
 *   lesser(a, b), greater(a, b)
 *   separate(items, pivots, &count)  moves the `count` that are below the pivot to the first lanes
 *   load_first(from, count, others), store_first(to, count, items)  for a count of any size */
#include <string.h>

#include "base/integer.h"
#include "cpu/routines/sort/integers.h"
#include "cpu/specialise.h"

#define INLINE SPECIALISED TARGET

/* In vectors: what the network takes, and what a partition reads from one end at a time. */
enum { MOST_ROWS = 16, BLOCK_ROWS = MOST_ROWS / 2, BLOCK = BLOCK_ROWS * LANES };

#if LANES == 2
#define EACH_LANE(f, x) f(0, x), f(1, x)
#elif LANES == 4
#define EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x)
#elif LANES == 8
#define EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x)
#else
#define EACH_LANE(f, x)                                                                       \
    f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x), f(8, x), f(9, x), \
        f(10, x), f(11, x), f(12, x), f(13, x), f(14, x), f(15, x)
#endif

#define FLIPPED(lane, bits) (((lane) ^ (bits)) % LANES)
#define ZIPPED(lane, half) ((lane) / 2 + (lane) % 2 * LANES + (half)*LANES / 2)
#define SHUFFLE(a, b, pattern, x) __builtin_shufflevector(a, b, EACH_LANE(pattern, x))

INLINE Items load(const Item *from)
{
    Items items;
    memcpy(&items, from, sizeof items);
    return items;
}

INLINE void store(Item *to, Items items)
{
    memcpy(to, &items, sizeof items);
}

/* The network. It is bitonic, and numbers the items down each lane's column first, so that most of
 * its comparisons are between whole rows. */

/* Each lane takes the one whose number differs in `bits`. */
INLINE Items exchange(Items a, int bits)
{
    switch (bits) {
    case 1: return SHUFFLE(a, a, FLIPPED, 1);
    case 2: return SHUFFLE(a, a, FLIPPED, 2);
    case 3: return SHUFFLE(a, a, FLIPPED, 3);
    case 4: return SHUFFLE(a, a, FLIPPED, 4);
    case 7: return SHUFFLE(a, a, FLIPPED, 7);
    default: return SHUFFLE(a, a, FLIPPED, 15);
    }
}

/* `b` in the lanes whose number has `bit`, and `a` in the others. */
INLINE Items blend(int bit, Items a, Items b)
{
    Items takes_b = ((Items){EACH_LANE(FLIPPED, 0)} & bit) != 0;
    return (a & ~takes_b) | (b & takes_b);
}

INLINE void order_rows(Items *rows, int count, int bits)
{
    UNROLL_FULLY
    for (int i = 0; i < count; i++) {
        if ((i ^ bits) < i)
            continue;
        Items a = rows[i], b = rows[i ^ bits];
        rows[i] = lesser(a, b), rows[i ^ bits] = greater(a, b);
    }
}

/* Sorts each bitonic run of `length` rows. */
INLINE void finish_columns(Items *rows, int count, int length)
{
    UNROLL_FULLY
    for (int bit = __builtin_ctz(length) - 1; bit >= 0; bit--)
        order_rows(rows, count, 1 << bit);
}

/* Merges the sorted runs of `width` columns in pairs. */
INLINE void merge_columns(Items *rows, int count, int width)
{
    UNROLL_FULLY
    for (int i = 0; i < (count + 1) / 2; i++) {
        Items a = rows[i], b = exchange(rows[count - 1 - i], 2 * width - 1);
        Items low = lesser(a, b), high = greater(a, b);
        rows[count - 1 - i] = exchange(blend(width, high, low), 2 * width - 1);
        rows[i] = blend(width, low, high);
    }
    UNROLL_FULLY
    for (int bit = __builtin_ctz(width) - 1; bit >= 0; bit--) {
        UNROLL_FULLY
        for (int i = 0; i < count; i++) {
            Items other = exchange(rows[i], 1 << bit);
            rows[i] = blend(1 << bit, lesser(rows[i], other), greater(rows[i], other));
        }
    }
    finish_columns(rows, count, count);
}

/* `count` is a power of two. The last rounds turn the order of columns into the order of rows. */
INLINE void sort_rows(Items *rows, int count)
{
    UNROLL_FULLY
    for (int bit = 0; bit < __builtin_ctz(count); bit++) {
        order_rows(rows, count, (2 << bit) - 1);
        finish_columns(rows, count, 1 << bit);
    }
    UNROLL_FULLY
    for (int bit = 0; bit < __builtin_ctz(LANES); bit++)
        merge_columns(rows, count, 1 << bit);
    UNROLL_FULLY
    for (int round = 0; round < __builtin_ctz(count); round++) {
        Items next[MOST_ROWS];
        UNROLL_FULLY
        for (int64_t i = 0; i < count / 2; i++) {
            next[2 * i] = SHUFFLE(rows[i], rows[i + count / 2], ZIPPED, 0);
            next[2 * i + 1] = SHUFFLE(rows[i], rows[i + count / 2], ZIPPED, 1);
        }
        UNROLL_FULLY
        for (int i = 0; i < count; i++)
            rows[i] = next[i];
    }
}

/* The items fill more than half of the rows. A row beyond them takes no address outside them. */
INLINE void sort_in_rows(Item *items, int64_t count, int row_count)
{
    Items rows[MOST_ROWS], padding = (Items){0} + (Item)(UINT64_MAX >> (65 - 8 * sizeof(Item)));
    UNROLL_FULLY
    for (int64_t i = 0; i < row_count; i++)
        rows[i] = i < row_count / 2 ? load(items + i * LANES)
                                    : load_first(items + min_int(i * LANES, count - 1),
                                                 count - i * LANES, padding);
    sort_rows(rows, row_count);
    UNROLL_FULLY
    for (int64_t i = 0; i < row_count; i++) {
        if (i < row_count / 2)
            store(items + i * LANES, rows[i]);
        else
            store_first(items + min_int(i * LANES, count - 1), count - i * LANES, rows[i]);
    }
}

TARGET static void sort_few(Item *items, int64_t count)
{
    int64_t rows = (count + LANES - 1) / LANES;
    if (rows > 8)
        sort_in_rows(items, count, MOST_ROWS);
    else if (rows > 4)
        sort_in_rows(items, count, 8);
    else if (rows > 2)
        sort_in_rows(items, count, 4);
    else if (rows > 1)
        sort_in_rows(items, count, 2);
    else
        sort_in_rows(items, count, 1);
}

/* Partitioning */

/* Where the next lesser item goes, and where the last greater one went. */
typedef struct {
    Item *low, *high;
} Fronts;

/* There is room for a whole vector at both. */
INLINE void deal(Fronts *fronts, Items items, Items pivots)
{
    int64_t count;
    items = separate(items, pivots, &count);
    store(fronts->low, items);
    store(fronts->high - LANES, items);
    fronts->low += count;
    fronts->high += count - LANES;
}

/* Returns how many are below the pivot. A block from each end is set aside to make room, and the
 * next is always read from the end that has less. */
TARGET static int64_t partition(Item *items, int64_t count, Item pivot)
{
    Item *first = items + BLOCK, *end = items + count - BLOCK;
    Items pivots = (Items){0} + pivot, aside[2 * BLOCK_ROWS];
    UNROLL_FULLY
    for (int64_t i = 0; i < BLOCK_ROWS; i++)
        aside[i] = load(items + i * LANES), aside[BLOCK_ROWS + i] = load(end + i * LANES);
    Fronts fronts = {items, items + count};
    for (; (end - first) % LANES; first++) {
        Item item = *first;
        *fronts.low = fronts.high[-1] = item;
        fronts.low += item < pivot;
        fronts.high += (item < pivot) - 1;
    }
    for (; (end - first) % BLOCK; first += LANES)
        deal(&fronts, load(first), pivots);
    while (first < end) {
        int64_t from_first = -(int64_t)(first - fronts.low <= BLOCK);
        const Item *from = end - BLOCK + ((first - end + BLOCK) & from_first);
        first += BLOCK & from_first;
        end -= BLOCK & ~from_first;
        Items block[BLOCK_ROWS];
        UNROLL_FULLY
        for (int64_t i = 0; i < BLOCK_ROWS; i++)
            block[i] = load(from + i * LANES);
        UNROLL_FULLY
        for (int i = 0; i < BLOCK_ROWS; i++)
            deal(&fronts, block[i], pivots);
    }
    UNROLL_FULLY
    for (int i = 0; i < 2 * BLOCK_ROWS; i++)
        deal(&fronts, aside[i], pivots);
    return fronts.low - items;
}

/* In each lane. */
INLINE Items median(Items a, Items b, Items c)
{
    return greater(lesser(a, b), lesser(greater(a, b), c));
}

/* Once samples have failed too often, halving the range of values bounds the depth by their width.
 */
TARGET static Item choose_pivot(const SortSpan *span)
{
    if (span->patience <= 0)
        return (Item)(span->high - (int64_t)(((uint64_t)span->high - (uint64_t)span->low) / 2));
    const Item *items = span->items;
    int64_t step = (span->count - LANES) / 8;
    Items thirds[3];
    UNROLL_FULLY
    for (int64_t i = 0; i < 3; i++)
        thirds[i] = median(load(items + i * step), load(items + (i + 3) * step),
                           load(items + (i + 6) * step));
    Items sample = median(thirds[0], thirds[1], thirds[2]);
    sort_rows(&sample, 1);
    /* A pivot that nothing is below splits off its equals instead. */
    return (Item)max_int(sample[LANES / 2], span->low + 1);
}

TARGET static void split_span(const SortSpan *span, SortSpan out_parts[2])
{
    SortSpan whole = *span;
    Item pivot = choose_pivot(&whole);
    int64_t count = partition(whole.items, whole.count, pivot);
    out_parts[0] = (SortSpan){whole.items, count, whole.low, pivot - 1, whole.patience - 1};
    out_parts[1] = (SortSpan){(Item *)whole.items + count, whole.count - count, pivot, whole.high,
                              whole.patience - 1};
}

TARGET static void sort_span(const SortSpan *span)
{
    SortSpan parts[2];
    for (; span->count > 2 * (int64_t)BLOCK && span->low < span->high; span = &parts[1]) {
        split_span(span, parts);
        sort_span(&parts[0]);
    }
    if (span->count > 1 && span->low < span->high)
        sort_few(span->items, span->count);
}
