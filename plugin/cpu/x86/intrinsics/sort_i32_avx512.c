/* Sorting 32-bit integers on AVX-512. */
#include "cpu/x86/intrinsics/kernels.h"

typedef int32_t Item;
#define LANES 16
#define FOR_ITEMS(name) _mm512_##name##_epi32

#include "cpu/x86/intrinsics/sort_avx512.h"

TARGET static inline Items separate(Items items, Items pivots, int64_t *out_count)
{
    __mmask16 below = _mm512_cmplt_epi32_mask((__m512i)items, (__m512i)pivots);
    *out_count = __builtin_popcount(below);
    __m512i others =
        _mm512_mask_compress_epi32((__m512i)items, _knot_mask16(below), (__m512i)items);
    __m512i backward = _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return (Items)_mm512_mask_compress_epi32(_mm512_permutexvar_epi32(backward, others), below,
                                             (__m512i)items);
}

#include "cpu/routines/sort/integers_template.h"

const IntegerSorter sort_i32_avx512 = {sizeof(Item), sort_span, split_span};
