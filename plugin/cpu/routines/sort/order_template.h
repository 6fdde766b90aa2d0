/* Sorting by words goes one word at a time: all positions by the first, and then each run of ties
 * by the next. While it works, an item is a word, made unsigned, above a 32-bit position.
 *
 * The includer defines TARGET, the attribute that selects its instruction set, and LANES, the
 * number of words in its vectors: 4 or 8. */
#include "base/integer.h"
#include "cpu/routines/sort/order.h"

enum { NARROW_DIGIT_BITS = 8 };

/* Estimates of where one method gives way to the next. To fit one, time rows of lengths around it
 * with each method forced. */
enum { MOST_INSERTED = 6, MOST_RANKED = 128, FEWEST_FOR_WIDE_DIGITS = 2048, FEWEST_PER_PILE = 4 };

typedef int32_t Words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int64_t WordPairs __attribute__((vector_size(4 * LANES)));

static const int32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};

static uint64_t make_item(int32_t word, uint64_t position)
{
    return (uint64_t)((uint32_t)word ^ 0x80000000) << 32 | (uint32_t)position;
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

/* An item's place is the number of those that precede it. That is quadratic, but has no branches
 * and counts for a whole vector of items at once. */
TARGET static void rank_sort(uint64_t *items, uint64_t *spare, int count)
{
    int32_t words[MOST_RANKED + LANES];
    for (int i = 0; i < count; i++) {
        spare[i] = items[i];
        words[i] = (int32_t)(items[i] >> 32 ^ 0x80000000);
    }
    *(Words *)&words[count] = (Words){0};
    for (int first = 0; first < count; first += LANES) {
        int here = (int)min_int(LANES, count - first), j = 0;
        Words own = *(Words *)&words[first], ranks = (Words){0} + first;
        for (; j < first; j++)
            ranks += words[j] > own;
        for (Words lanes = *(const Words *)lane_numbers; j < first + here; j++, lanes -= 1)
            ranks -= (words[j] < own) | ((words[j] == own) & (lanes > 0));
        for (; j < count; j++)
            ranks -= words[j] < own;
        for (int i = 0; i < here; i++)
            items[ranks[i]] = spare[first + i];
    }
}

/* The digits cover only the bits in which words differ. */
typedef struct {
    uint64_t lowest; /* an item that is subtracted from each */
    int shift, bits, count;
} Digits;

TARGET static Digits choose_digits(const uint64_t *items, int64_t count)
{
    uint64_t lowest = items[0], highest = items[0], differences = 0;
    for (int64_t i = 1; i < count; i++) {
        lowest = items[i] < lowest ? items[i] : lowest;
        highest = items[i] > highest ? items[i] : highest;
        differences |= items[i] ^ items[0];
    }
    if (differences >> 32 == 0)
        return (Digits){0};
    lowest = lowest >> 32 << 32;
    int shift = 32 + __builtin_ctzll(differences >> 32);
    int width = 64 - __builtin_clzll(highest - lowest) - shift;
    int passes =
        (int)divide_up(width, count < FEWEST_FOR_WIDE_DIGITS ? NARROW_DIGIT_BITS : RADIX_BITS);
    return (Digits){lowest, shift, (int)divide_up(width, passes), passes};
}

/* Least significant digit first. Each pass counts the next one's digits as it goes. */
TARGET static void radix_sort(const OrderSpace *space, uint64_t *items, int64_t count)
{
    Digits digits = choose_digits(items, count);
    uint32_t mask = (1U << digits.bits) - 1, *counts = space->counts[0], *starts = space->counts[1];
    uint64_t *from = items, *to = space->spare;
    memset(counts, 0, (mask + 1) * sizeof *counts);
    for (int64_t i = 0; digits.count && i < count; i++)
        counts[(items[i] - digits.lowest) >> digits.shift & mask]++;

    for (int pass = 0; pass < digits.count; pass++, digits.shift += digits.bits) {
        for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
            starts[digit] = total;
            total += counts[digit];
            counts[digit] = 0;
        }
        if (pass + 1 == digits.count) {
            for (int64_t i = 0; i < count; i++)
                to[starts[(from[i] - digits.lowest) >> digits.shift & mask]++] = from[i];
        } else {
            for (int64_t i = 0; i < count; i++) {
                uint64_t item = from[i], rest = (item - digits.lowest) >> digits.shift;
                to[starts[rest & mask]++] = item;
                counts[rest >> digits.bits & mask]++;
            }
        }
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

/* `items` hold `word`, and their positions increase. It recurses once for each word. */
static void sort_items(const OrderSpace *space, int word, uint64_t *items, int64_t count)
{
    if (count <= MOST_INSERTED)
        insertion_sort(items, count);
    else if (count <= MOST_RANKED)
        rank_sort(items, space->spare, (int)count);
    else
        radix_sort(space, items, count);
    if (++word == space->word_count)
        return;

    const int32_t *words = space->words + word * space->length;
    for (int64_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && items[end] >> 32 == items[start] >> 32)
            end++;
        if (end - start == 1)
            continue;
        for (int64_t i = start; i < end; i++)
            items[i] = make_item(words[(uint32_t)items[i]], items[i]);
        sort_items(space, word, items + start, end - start);
    }
}

static void sort_positions(const OrderSpace *space, int64_t count)
{
    uint64_t *items = space->positions;
    sort_items(space, 0, items, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = (uint32_t)items[i];
}

static void order_by_words(const OrderSpace *space)
{
    for (int64_t i = 0, length = space->length; i < length; i++)
        space->positions[i] = make_item(space->words[i], (uint64_t)i);
    sort_positions(space, space->length);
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
    for (int64_t i = 0; i < piles; i++)
        space->positions[i] = make_item(smallest[i], (uint64_t)i);
    OrderSpace by_first_word = *space;
    by_first_word.word_count = 1;
    sort_items(&by_first_word, 0, space->positions, piles);
    return (int32_t)(space->positions[k - 1] >> 32 ^ 0x80000000);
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
            items[count] = make_item(words[i], (uint64_t)i);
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
        sort_positions(space, collect(space, k, find_threshold(space, k, piles)));
}
