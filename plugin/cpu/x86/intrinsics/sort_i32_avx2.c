/* Sorting 32-bit integers on AVX2. */
#include <stdint.h>

typedef int32_t Item;
#define LANES 8

#include "cpu/x86/intrinsics/sort_avx2.h"

TARGET static inline Items lesser(Items a, Items b)
{
    return (Items)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

TARGET static inline Items greater(Items a, Items b)
{
    return (Items)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

#include "cpu/routines/sort/integers_template.h"

const IntegerSorter sort_i32_avx2 = {sizeof(Item), sort_span, split_span};
