/* The vector primitives of AVX-512, and the microkernels made from them. */
#include "cpu/specialise.h"
#include "cpu/x86/intrinsics/kernels.h"

#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,bmi2")))
#define INLINE SPECIALISED TARGET
#define WIDE(name) _mm512_##name

typedef __m512i Vector;
typedef __m512 Floats;
typedef __m512d Doubles;
typedef __mmask16 Mask;

enum { VECTOR_BYTES = 64 };

/* The first `bytes`, a multiple of four. */
INLINE Mask mask_first(int64_t bytes)
{
    return (Mask)_bzhi_u32(0xffff, (unsigned)bytes / 4);
}

INLINE Vector load_masked(const char *from, Mask mask)
{
    return _mm512_maskz_loadu_epi32(mask, from);
}

INLINE void store_masked(char *to, Vector value, Mask mask)
{
    _mm512_mask_storeu_epi32(to, mask, value);
}

INLINE Vector load_bytes(const char *from, int64_t bytes)
{
    return _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, bytes), from);
}

INLINE void store_bytes(char *to, Vector value, int64_t bytes)
{
    _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, bytes), value);
}

/* A whole vector, a half or a quarter. */
INLINE Vector load_part(const char *from, int bytes)
{
    return bytes == 64   ? _mm512_loadu_si512(from)
           : bytes == 32 ? _mm512_castsi256_si512(_mm256_loadu_si256((const void *)from))
                         : _mm512_castsi128_si512(_mm_loadu_si128((const void *)from));
}

INLINE void store_part(char *to, Vector value, int bytes)
{
    if (bytes == 64)
        _mm512_storeu_si512(to, value);
    else if (bytes == 32)
        _mm256_storeu_si256((void *)to, _mm512_castsi512_si256(value));
    else
        _mm_storeu_si128((void *)to, _mm512_castsi512_si128(value));
}

#define LOW_HALF(vector) _mm512_castsi512_si256(vector)
#define LOW_QUARTER(vector) _mm512_castsi512_si128(vector)
#define FROM_HALF(half) _mm512_castsi256_si512(half)

INLINE Vector truncate_to_16(Vector value)
{
    return FROM_HALF(_mm512_cvtepi32_epi16(value));
}

INLINE Vector truncate_to_8(Vector value)
{
    return _mm512_castsi128_si512(_mm512_cvtepi32_epi8(value));
}

/* A block is 16 bytes. Exchanges those that lie `distance` bytes apart. */
INLINE Vector swap_blocks(Vector value, int distance)
{
    return distance == 32 ? _mm512_shuffle_i32x4(value, value, 0x4e)
                          : _mm512_shuffle_i32x4(value, value, 0xb1);
}

/* Transposes the square of blocks in vectors[0], vectors[apart], ... */
INLINE void transpose_blocks(Vector *vectors, int apart)
{
    Vector even_low = _mm512_shuffle_i32x4(vectors[0], vectors[apart], 0x88);
    Vector odd_low = _mm512_shuffle_i32x4(vectors[0], vectors[apart], 0xdd);
    Vector even_high = _mm512_shuffle_i32x4(vectors[2 * apart], vectors[3 * apart], 0x88);
    Vector odd_high = _mm512_shuffle_i32x4(vectors[2 * apart], vectors[3 * apart], 0xdd);
    vectors[0] = _mm512_shuffle_i32x4(even_low, even_high, 0x88);
    vectors[apart] = _mm512_shuffle_i32x4(odd_low, odd_high, 0x88);
    vectors[2 * apart] = _mm512_shuffle_i32x4(even_low, even_high, 0xdd);
    vectors[3 * apart] = _mm512_shuffle_i32x4(odd_low, odd_high, 0xdd);
}

/* In assembly, the two extensions need no target of their own. */
INLINE Vector multiply_add_terms(Arithmetic arithmetic, Vector a, Vector b, Vector sum)
{
    if (arithmetic == ARITHMETIC_BF16_PAIRS)
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    else if (arithmetic == ARITHMETIC_BYTE_QUADS)
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    else
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

/* clang-format off */
#define ARITHMETICS(SIZES, X, M)                       \
    SIZES(X, M, F32) SIZES(X, M, F64) SIZES(X, M, S32) \
    SIZES(X, M, S16_PAIRS) SIZES(X, M, BF16_PAIRS)
/* Rows and vectors. The largest keep 24 sums in the 32 registers. */
#define OUTER_SIZES(X, M, A)                                \
    X(M, A, 8, 1) X(M, A, 8, 2) X(M, A, 8, 3)               \
    X(M, A, 6, 1) X(M, A, 6, 2) X(M, A, 6, 3) X(M, A, 6, 4) \
    X(M, A, 4, 1) X(M, A, 4, 2) X(M, A, 4, 3) X(M, A, 4, 4) \
    X(M, A, 2, 1) X(M, A, 2, 2) X(M, A, 2, 3) X(M, A, 2, 4) \
    X(M, A, 1, 1) X(M, A, 1, 2) X(M, A, 1, 3) X(M, A, 1, 4)
#define INNER_SIZES(X, M, A) X(M, A, 4, 1) X(M, A, 2, 1) X(M, A, 1, 1)
#define OTHER_KERNELS(X) OUTER_SIZES(X, OUTER, BYTE_QUADS)
/* clang-format on */
#define MICROKERNELS microkernels_avx512

#include "cpu/old/kernels/microkernels_template.h"
