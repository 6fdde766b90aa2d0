/* What sorting integers needs of AVX2, but for their extremes. The includer defines Item and LANES.
 * Items are moved as one or two words of four bytes. */
#pragma once

#include <immintrin.h>

#include "base/integer.h"
#include "cpu/x86/intrinsics/kernels.h"

#define TARGET __attribute__((target("avx2,bmi2,popcnt")))

typedef Item Items __attribute__((vector_size(32)));

TARGET static inline __m256i first_lanes(int64_t count)
{
    __m256i words = _mm256_set1_epi32((int)count * (8 / LANES));
    return _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

TARGET static inline Items load_first(const Item *from, int64_t count, Items others)
{
    __m256i mask = first_lanes(count);
    return (Items)_mm256_maskload_epi32((const int *)from, mask) | (others & ~(Items)mask);
}

TARGET static inline void store_first(Item *to, int64_t count, Items items)
{
    _mm256_maskstore_epi32((int *)to, first_lanes(count), (__m256i)items);
}

TARGET static inline Items separate(Items items, Items pivots, int64_t *out_count)
{
    unsigned below = (unsigned)_mm256_movemask_ps((__m256)(items < pivots));
    *out_count = (unsigned)__builtin_popcount(below) / (8 / LANES);
    __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)separating_orders[below]),
                                      _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    return (Items)_mm256_permutevar8x32_epi32((__m256i)items, order);
}
