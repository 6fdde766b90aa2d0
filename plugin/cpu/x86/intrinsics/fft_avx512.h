/* What the Fourier steps need of AVX-512 in both precisions. A word is four bytes. */
#pragma once

#include <immintrin.h>

#include "base/integer.h"

#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,fma")))

typedef __m512 WordVector;
typedef __mmask16 Mask;

/* Either end may lie outside the vector. */
TARGET static inline Mask mask_between(int64_t first, int64_t end)
{
    return (Mask)((1U << clamp_int(end, 0, 16)) - (1U << clamp_int(first, 0, 16)));
}

/* `others` is zero in the masked words. */
TARGET static inline WordVector load_masked(WordVector others, const void *from, Mask mask)
{
    return _mm512_mask_loadu_ps(others, mask, from);
}

TARGET static inline void store_masked(void *to, WordVector words, Mask mask)
{
    _mm512_mask_storeu_ps(to, mask, words);
}
