/* What the elementary functions are made of. Their coefficients are minimax or Chebyshev fits,
 * listed from the constant term up. */
#pragma once

#include "base/integer.h"
#include "emit/maths/maths.h"
#include "kir/notation.h"

enum { MOST_COEFFICIENTS = 32 };

typedef struct {
    int count;
    const double *at;
} Coefficients;

#define COEFFICIENTS(array) ((Coefficients){COUNT_OF(array), (array)})

/* The fewest operations. */
KirValue *maths_horner(KirValue *x, Coefficients coefficients);
/* A few more, in a chain of logarithmic length. */
KirValue *maths_estrin(KirValue *x, Coefficients coefficients);

/* A number in two words: `value - excess`. Subtracting keeps the sign of a zero. */
typedef struct {
    KirValue *value, *excess;
} Precise;

Precise maths_exact_product(KirValue *a, KirValue *b);
Precise maths_precise_product(Precise a, Precise b);
/* Exact, if `a` is the larger or is a multiple of b's last place. */
Precise maths_exact_difference(KirValue *a, KirValue *b);
/* Of a number that is zero, or too large for its root's last place to underflow when squared. */
Precise maths_precise_root(Precise x);
/* The sum of x^k / divisors[k], whose first `precise` terms are carried in two words. Each of
 * those must be over twice the sum of the terms after it. */
Precise maths_precise_series(Precise x, Coefficients divisors, int precise);

static inline KirValue *maths_rounded(Precise a)
{
    return subtract(a.value, a.excess);
}

/* The whole number nearest to some product. `shifted` is that number plus a large constant, which
 * leaves it in the low bits, where it has the exponent's bias added. */
typedef struct {
    KirValue *whole, *shifted;
} Rounded;

Rounded maths_round_product(KirValue *x, double factor);
/* 2^(whole + offset). One step beyond the normal range gives zero or infinity. */
KirValue *maths_power_of_two(Rounded exponent, int offset);

/* A positive, normal number as mantissa * 2^exponent, with the mantissa in [low, 2 * low). */
typedef struct {
    KirValue *mantissa;
    KirValue *adjustment; /* what was added to the number's bits to make the mantissa */
    KirValue *negated_exponent;
} FloatParts;

FloatParts maths_split(KirValue *x, double low);
/* `usual` where x is positive and finite, and elsewhere the logarithm of x. */
KirValue *maths_log_edges(KirValue *x, KirValue *usual);

/* `usual`, but the library's result in the lanes that are `rare`. It is called only for those. */
KirValue *maths_unless_rare(KirValue *usual, KirValue *rare, KirLibraryFunction function,
                            KirValue *x, KirValue *y);
