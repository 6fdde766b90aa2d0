/* The passes over a whole row's words: making its items, and the filter for its first few.
 *
 * The includer defines TARGET, the attribute that selects its instruction set, and LANES, the
 * number of words in its vectors: 4 or 8. */
#include "base/integer.h"
#include "cpu/routines/sort/order.h"

/* An estimate of where filtering begins to pay. To fit it, time rows with each way forced. */
enum { FEWEST_PER_PILE = 4 };

typedef int32_t Words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int64_t WordPairs __attribute__((vector_size(4 * LANES)));

typedef int32_t HalfWords __attribute__((vector_size(2 * LANES), aligned(4), may_alias));
typedef uint64_t ItemVector __attribute__((vector_size(4 * LANES), aligned(8), may_alias));

static const uint64_t lane_numbers[] = {0, 1, 2, 3};

typedef struct {
    int32_t least, greatest;
} WordRange;

/* There is at least a vector of them. */
TARGET static WordRange range_of_words(const int32_t *words, int64_t count)
{
    Words least = *(const Words *)&words[count - LANES], greatest = least;
    for (int64_t i = 0; i + LANES < count; i += LANES) {
        Words next = *(const Words *)&words[i];
        least ^= (least ^ next) & (next < least);
        greatest ^= (greatest ^ next) & (next > greatest);
    }
    WordRange range = {INT32_MAX, INT32_MIN};
    for (int i = 0; i < LANES; i++)
        range = (WordRange){least[i] < range.least ? least[i] : range.least,
                            greatest[i] > range.greatest ? greatest[i] : range.greatest};
    return range;
}

TARGET static inline ItemVector widened(const int32_t *words)
{
    return (ItemVector) __builtin_convertvector(*(const HalfWords *)words, WordPairs);
}

/* Each word's own range bounds the keys well enough. */
TARGET static void order_by_words(const OrderSpace *space)
{
    int64_t count = space->length;
    uint64_t *items = space->positions;
    if (count < LANES) {
        for (int64_t i = 0; i < count; i++)
            items[i] = (uint64_t)i;
        order_some_by_words(space, count);
        return;
    }
    bool is_pair = space->word_count > 1;
    const int32_t *high = space->words, *low = high + count;
    WordRange first = range_of_words(high, count);
    WordRange second = is_pair ? range_of_words(low, count) : first;
    ItemFormat format = is_pair
                            ? order_item_format(space, order_pair_key(first.least, second.least),
                                                order_pair_key(first.greatest, second.greatest))
                            : order_item_format(space, first.least, first.greatest);
    for (int64_t next = 0; next < count; next += LANES / 2) {
        int64_t i = min_int(next, count - LANES / 2);
        ItemVector keys = widened(high + i);
        ItemVector positions = *(const ItemVector *)lane_numbers + (uint64_t)i;
        if (is_pair)
            keys = (keys << 32) + widened(low + i) + 0x80000000;
        *(ItemVector *)&items[i] =
            (keys - format.least) >> format.dropped << format.shift | positions;
    }
    order_items(space, 0, format, items, count);
}

/* The first few */

/* A first word that at least `k` elements do not exceed, and usually few more: the row is dealt
 * into piles, and the k-th of their smallest words is taken. */
TARGET static int32_t find_threshold(const OrderSpace *space, int64_t k, int64_t piles)
{
    int32_t *smallest = (int32_t *)space->spare;
    memcpy(smallest, space->words, piles * sizeof *smallest);
    for (int64_t start = piles; start + piles <= space->length; start += piles) {
        const int32_t *words = space->words + start;
        for (int64_t i = 0; i < piles; i += LANES) {
            Words dealt = *(const Words *)&words[i], *kept = (Words *)&smallest[i];
            *kept ^= (*kept ^ dealt) & (dealt < *kept);
        }
    }
    int64_t *sorted = (int64_t *)space->positions;
    for (int64_t i = 0; i < piles; i++)
        sorted[i] = smallest[i];
    integers_sort(space->sorter, sorted, piles, NULL);
    return (int32_t)sorted[k - 1];
}

TARGET static bool all_exceed(const int32_t *words, int32_t threshold)
{
    const Words *vectors = (const Words *)words;
    WordPairs all = (WordPairs)((vectors[0] > threshold) & (vectors[1] > threshold) &
                                (vectors[2] > threshold) & (vectors[3] > threshold));
    int last = LANES / 2 - 1;
    return (all[0] & all[1] & all[last - 1] & all[last]) == -1;
}

TARGET static int64_t collect(const OrderSpace *space, int64_t k, int32_t threshold)
{
    const int32_t *words = space->words;
    uint64_t *items = space->positions;
    int64_t count = 0;
    bool takes_ties = true;
    for (int64_t start = 0, length = space->length; start < length; start += 4 * LANES) {
        int64_t end = min_int(start + 4 * LANES, length);
        if (end - start == 4 * LANES && all_exceed(words + start, threshold))
            continue;
        for (int64_t i = start; i < end; i++) {
            items[count] = (uint64_t)i;
            count += words[i] <= threshold;
        }
        /* Once there are enough, a later tie loses to all of them. */
        if (takes_ties && count >= k && space->word_count == 1) {
            if (threshold == INT32_MIN)
                break;
            takes_ties = false;
            threshold--;
        }
    }
    return count;
}

static void order_first_by_words(const OrderSpace *space, int64_t k)
{
    int64_t piles = round_up(2 * k, LANES);
    if (space->length < FEWEST_PER_PILE * piles)
        order_by_words(space);
    else
        order_some_by_words(space, collect(space, k, find_threshold(space, k, piles)));
}
