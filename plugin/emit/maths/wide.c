/* The pairs are not normalised after each step, as in Lange and Rump's "Faithfully rounded
 * floating-point computations": a high part is what f64 gives, and a low part tracks its error. */
#include "emit/maths/wide.h"

/* In these two, NULL is zero. */

static KirValue *add_low(KirValue *a, KirValue *b)
{
    return a && b ? add(a, b) : a ? a : b;
}

static KirValue *add_low_product(KirValue *a, KirValue *b, KirValue *addend)
{
    return a && b ? multiply_add(a, b, addend) : addend;
}

Wide wide_number(bool in_pairs, const KirValue *like, WideNumber value)
{
    return (Wide){number(like, value.high),
                  in_pairs && value.low != 0 ? number(like, value.low) : NULL};
}

Wide wide_negate(Wide x)
{
    return (Wide){negate(x.high), x.low ? negate(x.low) : NULL};
}

/* Knuth's exact sum. */
Wide wide_plus(bool in_pairs, Wide a, Wide b)
{
    KirValue *sum = add(a.high, b.high);
    if (!in_pairs)
        return exactly(sum);
    KirValue *from_b = subtract(sum, a.high), *from_a = subtract(sum, from_b);
    KirValue *error = add(subtract(a.high, from_a), subtract(b.high, from_b));
    return (Wide){sum, add_low(error, add_low(a.low, b.low))};
}

Wide wide_minus(bool in_pairs, Wide a, Wide b)
{
    return wide_plus(in_pairs, a, wide_negate(b));
}

Wide wide_times(bool in_pairs, Wide a, Wide b)
{
    KirValue *product = multiply(a.high, b.high);
    if (!in_pairs)
        return exactly(product);
    KirValue *error = multiply_subtract(a.high, b.high, product);
    return (Wide){product, add_low_product(a.low, b.high, add_low_product(a.high, b.low, error))};
}

Wide wide_over(bool in_pairs, Wide a, Wide b)
{
    if (!in_pairs)
        return exactly(divide(a.high, b.high));
    KirValue *inverse = reciprocal(b.high), *quotient = multiply(a.high, inverse);
    KirValue *rest = add_low(subtract_product(a.high, quotient, b.high), a.low);
    return (Wide){quotient,
                  multiply(b.low ? subtract_product(rest, quotient, b.low) : rest, inverse)};
}

Wide wide_choose(KirValue *condition, Wide on_true, Wide on_false)
{
    Wide chosen = {choose(condition, on_true.high, on_false.high)};
    KirValue *zero = number(chosen.high, 0);
    if (on_true.low || on_false.low)
        chosen.low =
            choose(condition, on_true.low ? on_true.low : zero, on_false.low ? on_false.low : zero);
    return chosen;
}

Wide wide_polynomial(int most_paired, Wide x, Polynomial polynomial)
{
    int plain = 1;
    while (plain < polynomial.count - 1 &&
           (polynomial.at[plain].low == 0 || plain < polynomial.count - most_paired))
        plain++;
    double rising[MOST_COEFFICIENTS];
    for (int i = 0; i < plain; i++)
        rising[i] = polynomial.at[plain - 1 - i].high;
    Wide sum = exactly(maths_estrin(x.high, (Coefficients){plain, rising}));
    if (most_paired == 0)
        return exactly(multiply_add(sum.high, x.high, number(x.high, polynomial.at[plain].high)));
    for (int i = plain; i < polynomial.count; i++)
        sum =
            wide_plus(true, wide_times(true, sum, x), wide_number(true, x.high, polynomial.at[i]));
    return sum;
}

/* With x = 2^e m and m within a factor of sqrt(2) of one, log m = 2 atanh((m - 1) / (m + 1)). */
Wide wide_log(bool in_pairs, Wide x, bool in_full)
{
    /* Chebyshev fits of 2 atanh(s) / s, in s^2. */
    static const WideNumber short_series[] = {
        {0.1308723619665962},
        {0.13268714792348096},
        {0.15386241881938595},
        {0.18181795600060793},
        {0.22222222392089008},
        {0.28571428570801954},
        {0.4000000000000088},
        {0.6666666666666666, 3.498304694567485e-17},
        {2},
    };
    static const WideNumber long_series[] = {
        {0.08381140401053207},
        {0.07265871824404596},
        {0.08007804410864885},
        {0.08695372775135397},
        {0.09523816367282502},
        {0.1052631567211969, -4.919848349955603e-19},
        {0.11764705883768406, 6.369006154288338e-18},
        {0.13333333333321448, 8.713673067979855e-18},
        {0.15384615384615452, 2.017940212909657e-18},
        {0.18181818181818182, -7.540997595660004e-18},
        {0.2222222222222222, 1.2341316808156775e-17},
        {0.2857142857142857, 1.5860322585675574e-17},
        {0.4, -2.2204460489630717e-17},
        {0.6666666666666666, 3.700743415417167e-17},
        {2},
    };

    FloatParts split = maths_split(x.high, M_SQRT1_2);
    KirValue *one = number(x.high, 1);
    Wide m = exactly(split.mantissa), above = exactly(subtract(m.high, one));
    if (x.low) {
        /* Twice the scale is a normal number at both ends of the range. */
        KirValue *scaled_two = as_float(add(as_bits(number(one, 2)), split.adjustment));
        m.low = multiply(with_number(KIR_MUL, x.low, 0.5), scaled_two);
        above = wide_plus(true, above, exactly(m.low));
    }
    Wide s = wide_over(in_pairs, above, wide_plus(in_pairs, m, exactly(one)));
    Wide series =
        wide_polynomial(in_pairs ? EVERY_TERM : 0, wide_times(in_pairs, s, s),
                        in_pairs && in_full ? POLYNOMIAL(long_series) : POLYNOMIAL(short_series));
    Wide log_half =
        wide_number(in_pairs, one, (WideNumber){-0.6931471805599453, -2.3190468138462996e-17});
    return wide_plus(in_pairs, wide_times(in_pairs, exactly(split.negated_exponent), log_half),
                     wide_times(in_pairs, s, series));
}

/* The error of a high part that has overflowed is not a number. */
KirValue *wide_round(Wide x)
{
    return x.low ? choose(is_finite(x.low), add(x.high, x.low), x.high) : x.high;
}
