/* Vectors of complex numbers, with the real parts apart from the imaginary. The file that includes
 * the templates includes an instruction set, and defines Real, LANES, and FUSED(a, b, c) as a * b +
 * c. */
#pragma once

#include <string.h>

#include "base/integer.h"
#include "cpu/routines/fft/step.h"
#include "cpu/specialise.h"

#define INLINE SPECIALISED TARGET

typedef Real Vector __attribute__((vector_size(LANES * sizeof(Real)), may_alias));
typedef Vector Unaligned __attribute__((aligned(sizeof(Real))));

typedef struct {
    Vector real, imaginary;
} Complex;

#if LANES == 2
#define EACH_LANE(f) f(0), f(1)
#elif LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_LANE(f)                                                                               \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
        f(15)
#endif

#define EVEN(i) (2 * (i))
#define ODD(i) (2 * (i) + 1)
#define FIRST_HALVES(i) ((i) / 2 + (i) % 2 * LANES)
#define SECOND_HALVES(i) ((i) / 2 + (i) % 2 * LANES + LANES / 2)
#define SHUFFLE(a, b, pattern) __builtin_shufflevector(a, b, EACH_LANE(pattern))

INLINE Vector splat(Real value)
{
    return value - (Vector){0};
}

INLINE Complex load_complex(const Real *numbers)
{
    Vector first = *(const Unaligned *)numbers, second = *(const Unaligned *)(numbers + LANES);
    return (Complex){SHUFFLE(first, second, EVEN), SHUFFLE(first, second, ODD)};
}

INLINE void store_complex(Real *numbers, Complex z)
{
    *(Unaligned *)numbers = SHUFFLE(z.real, z.imaginary, FIRST_HALVES);
    *(Unaligned *)(numbers + LANES) = SHUFFLE(z.real, z.imaginary, SECOND_HALVES);
}

/* Each perfect shuffle rotates the bits of an element's row and column by one. */
INLINE void transpose(Vector rows[LANES])
{
#pragma GCC unroll 16
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        Vector next[LANES];
#pragma GCC unroll 16
        for (int i = 0; i < LANES / 2; i++) {
            next[2 * i] = SHUFFLE(rows[i], rows[i + LANES / 2], FIRST_HALVES);
            next[2 * i + 1] = SHUFFLE(rows[i], rows[i + LANES / 2], SECOND_HALVES);
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            rows[i] = next[i];
    }
}

INLINE Complex plus(Complex a, Complex b)
{
    return (Complex){a.real + b.real, a.imaginary + b.imaginary};
}

INLINE Complex minus(Complex a, Complex b)
{
    return (Complex){a.real - b.real, a.imaginary - b.imaginary};
}

/* a + ib, and a - ib */
INLINE Complex plus_i(Complex a, Complex b)
{
    return (Complex){a.real - b.imaginary, a.imaginary + b.real};
}

INLINE Complex minus_i(Complex a, Complex b)
{
    return (Complex){a.real + b.imaginary, a.imaginary - b.real};
}

/* a + factor * b */
INLINE Complex plus_scaled(Complex a, Real factor, Complex b)
{
    return (Complex){FUSED(splat(factor), b.real, a.real),
                     FUSED(splat(factor), b.imaginary, a.imaginary)};
}

INLINE Complex times(Complex a, Complex b)
{
    return (Complex){FUSED(a.real, b.real, -(a.imaginary * b.imaginary)),
                     FUSED(a.real, b.imaginary, a.imaginary * b.real)};
}

INLINE Complex times_root(Complex a, const Real *root)
{
    return times(a, (Complex){splat(root[0]), splat(root[1])});
}
