/* What sorting integers needs of AVX-512. The includer defines Item, LANES, and FOR_ITEMS(name) as
 * the intrinsic of that name for its width. */
#pragma once

#include <immintrin.h>

#include "base/integer.h"

#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,bmi2,popcnt")))

typedef Item Items __attribute__((vector_size(64)));

TARGET static inline Items lesser(Items a, Items b)
{
    return (Items)FOR_ITEMS(min)((__m512i)a, (__m512i)b);
}

TARGET static inline Items greater(Items a, Items b)
{
    return (Items)FOR_ITEMS(max)((__m512i)a, (__m512i)b);
}

TARGET static inline unsigned first_lanes(int64_t count)
{
    return _bzhi_u32(~0U, (unsigned)clamp_int(count, 0, LANES));
}

TARGET static inline Items load_first(const Item *from, int64_t count, Items others)
{
    return (Items)FOR_ITEMS(mask_loadu)((__m512i)others, first_lanes(count), from);
}

TARGET static inline void store_first(Item *to, int64_t count, Items items)
{
    FOR_ITEMS(mask_storeu)(to, first_lanes(count), (__m512i)items);
}
