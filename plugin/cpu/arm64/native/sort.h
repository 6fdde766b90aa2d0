/* What sorting integers needs of NEON, but for their extremes. The includer defines Item and LANES.
 * Items are moved as one or two words of four bytes. */
#pragma once

#include <arm_neon.h>

#include "cpu/arm64/native/kernels.h"

#define TARGET

typedef Item Items __attribute__((vector_size(16)));

static inline Items load_first(const Item *from, int64_t count, Items others)
{
    for (int i = 0; i < LANES; i++)
        if (i < count)
            others[i] = from[i];
    return others;
}

static inline void store_first(Item *to, int64_t count, Items items)
{
    for (int i = 0; i < LANES; i++)
        if (i < count)
            to[i] = items[i];
}

/* The numbers of a word's bytes. */
#define WORD(number) (0x03020100 + (number)*0x04040404)

static inline Items separate(Items items, Items pivots, int64_t *out_count)
{
    /* For each mask of four words, its set words and then the others. */
    static const uint32x4_t orders[16] = {
        {WORD(0), WORD(1), WORD(2), WORD(3)}, {WORD(0), WORD(1), WORD(2), WORD(3)},
        {WORD(1), WORD(0), WORD(2), WORD(3)}, {WORD(0), WORD(1), WORD(2), WORD(3)},
        {WORD(2), WORD(0), WORD(1), WORD(3)}, {WORD(0), WORD(2), WORD(1), WORD(3)},
        {WORD(1), WORD(2), WORD(0), WORD(3)}, {WORD(0), WORD(1), WORD(2), WORD(3)},
        {WORD(3), WORD(0), WORD(1), WORD(2)}, {WORD(0), WORD(3), WORD(1), WORD(2)},
        {WORD(1), WORD(3), WORD(0), WORD(2)}, {WORD(0), WORD(1), WORD(3), WORD(2)},
        {WORD(2), WORD(3), WORD(0), WORD(1)}, {WORD(0), WORD(2), WORD(3), WORD(1)},
        {WORD(1), WORD(2), WORD(3), WORD(0)}, {WORD(0), WORD(1), WORD(2), WORD(3)},
    };
    /* One sum gives the mask, under the number of its bits. */
    uint32x4_t weights = {16 + 1, 16 + 2, 16 + 4, 16 + 8};
    unsigned below = vaddvq_u32((uint32x4_t)(items < pivots) & weights);
    *out_count = below / 16 / (4 / LANES);
    return (Items)vqtbl1q_u8((uint8x16_t)items, (uint8x16_t)orders[below % 16]);
}
