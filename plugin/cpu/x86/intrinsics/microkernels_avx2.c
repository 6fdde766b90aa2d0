/* The vector primitives of AVX2, and the microkernels made from them. microkernels_avx512.c says
 * what each primitive does. */
#include "cpu/specialise.h"
#include "cpu/x86/intrinsics/kernels.h"

#include <immintrin.h>
#include <string.h>

#define TARGET __attribute__((target("avx2,fma,f16c")))
#define INLINE SPECIALISED TARGET
#define WIDE(name) _mm256_##name

typedef __m256i Vector;
typedef __m256 Floats;
typedef __m256d Doubles;
typedef __m256i Mask;

enum { VECTOR_BYTES = 32 };

INLINE Mask mask_first(int64_t bytes)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)bytes),
                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

INLINE Vector load_masked(const char *from, Mask mask)
{
    return _mm256_maskload_epi32((const void *)from, mask);
}

INLINE void store_masked(char *to, Vector value, Mask mask)
{
    _mm256_maskstore_epi32((void *)to, mask, value);
}

INLINE Vector load_bytes(const char *from, int64_t bytes)
{
    if (bytes % 4 == 0)
        return load_masked(from, mask_first(bytes));
    Vector value = {0};
    memcpy(&value, from, bytes);
    return value;
}

INLINE void store_bytes(char *to, Vector value, int64_t bytes)
{
    if (bytes % 4 == 0)
        store_masked(to, value, mask_first(bytes));
    else
        memcpy(to, &value, bytes);
}

INLINE Vector load_part(const char *from, int bytes)
{
    return bytes == 32   ? _mm256_loadu_si256((const void *)from)
           : bytes == 16 ? _mm256_castsi128_si256(_mm_loadu_si128((const void *)from))
                         : _mm256_castsi128_si256(_mm_loadu_si64(from));
}

INLINE void store_part(char *to, Vector value, int bytes)
{
    if (bytes == 32)
        _mm256_storeu_si256((void *)to, value);
    else if (bytes == 16)
        _mm_storeu_si128((void *)to, _mm256_castsi256_si128(value));
    else
        _mm_storeu_si64(to, _mm256_castsi256_si128(value));
}

#define LOW_HALF(vector) _mm256_castsi256_si128(vector)
#define LOW_QUARTER(vector) _mm256_castsi256_si128(vector)
#define FROM_HALF(half) _mm256_castsi128_si256(half)

INLINE Vector truncate_to_16(Vector value)
{
    value &= _mm256_set1_epi32(0xffff);
    return FROM_HALF(_mm_packus_epi32(LOW_HALF(value), _mm256_extracti128_si256(value, 1)));
}

INLINE Vector truncate_to_8(Vector value)
{
    __m128i halves = LOW_HALF(truncate_to_16(value & _mm256_set1_epi32(0xff)));
    return FROM_HALF(_mm_packus_epi16(halves, halves));
}

INLINE Vector swap_blocks(Vector value, int distance)
{
    (void)distance;
    return _mm256_permute2x128_si256(value, value, 1);
}

INLINE void transpose_blocks(Vector *vectors, int apart)
{
    Vector low = _mm256_permute2x128_si256(vectors[0], vectors[apart], 0x20);
    vectors[apart] = _mm256_permute2x128_si256(vectors[0], vectors[apart], 0x31);
    vectors[0] = low;
}

INLINE Vector multiply_add_terms(Arithmetic arithmetic, Vector a, Vector b, Vector sum)
{
    if (arithmetic == ARITHMETIC_BF16_PAIRS) {
        Vector high = _mm256_set1_epi32(-0x10000);
        __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a & high), "x"(b & high));
        __asm__("vfmadd231ps %2, %1, %0"
                : "+x"(sum)
                : "x"(_mm256_slli_epi32(a, 16)), "x"(_mm256_slli_epi32(b, 16)));
        return sum;
    }
    Vector product = _mm256_madd_epi16(a, b);
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(product));
    return sum;
}

/* clang-format off */
#define ARITHMETICS(SIZES, X, M) \
    SIZES(X, M, F32) SIZES(X, M, F64) SIZES(X, M, S32) SIZES(X, M, S16_PAIRS)
#define OUTER_SIZES(X, M, A)                                \
    X(M, A, 6, 1) X(M, A, 6, 2) X(M, A, 4, 1) X(M, A, 4, 2) \
    X(M, A, 2, 1) X(M, A, 2, 2) X(M, A, 1, 1) X(M, A, 1, 2)
#define INNER_SIZES(X, M, A) X(M, A, 2, 1) X(M, A, 1, 1)
/* Splitting pairs of bf16 pays only where each is used once, as in a matrix-vector product. */
#define OTHER_KERNELS(X) X(INNER, BF16_PAIRS, 1, 1)
/* clang-format on */
#define MICROKERNELS microkernels_avx2

#include "cpu/old/kernels/microkernels_template.h"
