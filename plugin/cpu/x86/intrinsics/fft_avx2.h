/* What the Fourier steps need of AVX2 in both precisions. fft_avx512.h says what each does. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define TARGET __attribute__((target("avx2,fma")))

typedef __m256 WordVector;
typedef __m256i Mask;

TARGET static inline Mask mask_between(int64_t first, int64_t end)
{
    __m256i words = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_andnot_si256(_mm256_cmpgt_epi32(_mm256_set1_epi32((int)first), words),
                               _mm256_cmpgt_epi32(_mm256_set1_epi32((int)end), words));
}

TARGET static inline WordVector load_masked(WordVector others, const void *from, Mask mask)
{
    return _mm256_or_ps(others, _mm256_maskload_ps(from, mask));
}

TARGET static inline void store_masked(void *to, WordVector words, Mask mask)
{
    _mm256_maskstore_ps(to, mask, words);
}
