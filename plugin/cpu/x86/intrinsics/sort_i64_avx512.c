/* Sorting 64-bit integers on AVX-512. */
#include "cpu/x86/intrinsics/kernels.h"

typedef int64_t Item;
#define LANES 8
#define FOR_ITEMS(name) _mm512_##name##_epi64

#include "cpu/x86/intrinsics/sort_avx512.h"

TARGET static inline Items separate(Items items, Items pivots, int64_t *out_count)
{
    unsigned below = _mm512_cmplt_epi64_mask((__m512i)items, (__m512i)pivots);
    *out_count = __builtin_popcount(below);
    Items order = (Items)_mm512_set1_epi32((int)separating_orders[below]) >>
                  (Items){0, 4, 8, 12, 16, 20, 24, 28};
    return (Items)_mm512_permutexvar_epi64((__m512i)order, (__m512i)items);
}

#include "cpu/routines/sort/integers_template.h"

const IntegerSorter sort_i64_avx512 = {sizeof(Item), sort_span, split_span};
