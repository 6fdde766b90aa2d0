/* Sorting 64-bit integers on AVX2. */
#include <stdint.h>

typedef int64_t Item;
#define LANES 4

#include "cpu/x86/intrinsics/sort_avx2.h"

TARGET static inline Items lesser(Items a, Items b)
{
    return (Items)_mm256_blendv_pd((__m256d)a, (__m256d)b, (__m256d)(a > b));
}

TARGET static inline Items greater(Items a, Items b)
{
    return (Items)_mm256_blendv_pd((__m256d)b, (__m256d)a, (__m256d)(a > b));
}

#include "cpu/routines/sort/integers_template.h"

const IntegerSorter sort_i64_avx2 = {sizeof(Item), sort_span, split_span};
