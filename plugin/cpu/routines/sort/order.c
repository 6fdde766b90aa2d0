/* Sorting by words sorts items, each of which is the leading bits of a key above a position. A key
 * is two words, less the least of those being sorted, so it usually fits. Runs of items that tie
 * are then sorted again, by what was left out. */
#include "cpu/routines/sort/order.h"

#include "base/integer.h"

enum { MOST_INSERTED = 4 };

static int bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

/* The next two words, or the last one alone. */
typedef struct {
    const int32_t *high, *low; /* the second may be NULL */
} KeyPair;

static int64_t key_at(KeyPair pair, uint64_t position)
{
    return pair.low ? order_pair_key(pair.high[position], pair.low[position]) : pair.high[position];
}

static void insertion_sort(uint64_t *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        uint64_t item = items[i];
        for (int64_t j = 0; j < i; j++) {
            uint64_t other = items[j];
            items[j] = other < item ? other : item;
            item = other < item ? item : other;
        }
        items[i] = item;
    }
}

/* For keys of `width` bits above `shift`. The positions are in order already. */
static void counting_sort(const OrderSpace *space, uint64_t *items, int64_t count, int shift,
                          int width)
{
    uint32_t *starts = space->counts;
    uint64_t *sorted = space->spare;
    memset(starts, 0, sizeof *starts << width);
    for (int64_t i = 0; i < count; i++)
        starts[items[i] >> shift]++;
    for (uint32_t key = 0, total = 0; key < 1U << width; key++) {
        total += starts[key];
        starts[key] = total - starts[key];
    }
    for (int64_t i = 0; i < count; i++)
        sorted[starts[items[i] >> shift]++] = items[i];
    memcpy(items, sorted, count * sizeof *items);
}

ItemFormat order_item_format(const OrderSpace *space, int64_t least, int64_t greatest)
{
    int shift = bit_length((uint64_t)space->length);
    int width = bit_length((uint64_t)greatest - (uint64_t)least);
    return (ItemFormat){(uint64_t)least, width, (int)max_int(width + shift - 63, 0), shift};
}

static void order_run(const OrderSpace *space, int word, uint64_t *items, int64_t count);

void order_items(const OrderSpace *space, int word, ItemFormat format, uint64_t *items,
                 int64_t count)
{
    if (count <= MOST_INSERTED)
        insertion_sort(items, count);
    else if (format.width <= MOST_COUNTED_BITS && count >= 1 << format.width)
        counting_sort(space, items, count, format.shift, format.width);
    else
        integers_sort(space->sorter, items, count, space->pool);

    uint64_t mask = order_position_mask(space->length);
    int next = format.dropped ? word : word + 2;
    for (int64_t start = 0; next < space->word_count && start + 1 < count; start++) {
        if (__builtin_expect((items[start] ^ items[start + 1]) > mask, true))
            continue;
        uint64_t first = items[start];
        int64_t end = start;
        for (; end < count && (items[end] ^ first) <= mask; end++)
            items[end] &= mask;
        order_run(space, next, items + start, end - start);
        start = end - 1;
    }
}

/* `items` are increasing positions whose keys agree before `word`. */
static void order_run(const OrderSpace *space, int word, uint64_t *items, int64_t count)
{
    const int32_t *words = space->words + word * space->length;
    KeyPair pair = {words, word + 1 < space->word_count ? words + space->length : NULL};
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        least = min_int(least, key_at(pair, items[i]));
        greatest = max_int(greatest, key_at(pair, items[i]));
    }
    ItemFormat format = order_item_format(space, least, greatest);
    if (format.width == 0 && word + 2 >= space->word_count)
        return;
    for (int64_t i = 0; i < count; i++)
        items[i] |= ((uint64_t)key_at(pair, items[i]) - format.least) >> format.dropped
                                                                             << format.shift;
    order_items(space, word, format, items, count);
}

void order_some_by_words(const OrderSpace *space, int64_t count)
{
    order_run(space, 0, space->positions, count);
}

void order_by_comparator(const OrderSpace *space, KernelCode *comparator, void *const *buffers,
                         const uint8_t *answer)
{
    int64_t count = space->length;
    uint64_t *from = space->positions, *to = space->spare;
    for (int64_t i = 0; i < count; i++)
        from[i] = (uint64_t)i;
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t start = 0; start < count; start += 2 * width) {
            int64_t middle = min_int(start + width, count), end = min_int(middle + width, count);
            int64_t left = start, right = middle, next = start;
            while (left < middle && right < end) {
                comparator(buffers, (int64_t)from[right], (int64_t)from[left]);
                int64_t takes_right = *answer;
                to[next++] = from[takes_right ? right : left];
                right += takes_right;
                left += 1 - takes_right;
            }
            int64_t rest = left < middle ? left : right;
            memcpy(to + next, from + rest, (end - next) * sizeof *to);
        }
        uint64_t *merged = to;
        to = from;
        from = merged;
    }
    if (from != space->positions)
        memcpy(space->positions, from, count * sizeof *from);
}
