/* Logarithms. Exponents are subtracted negated, which keeps the sign of a zero. */
#include "emit/maths/parts.h"

/* (log(1 + f) - f) / f^2, for |f| <= 1/3 */
static const double log_single[] = {-0.5,         0.333332151,  -0.249998018,
                                    0.200104445,  -0.166803166, 0.140053406,
                                    -0.121864676, 0.139867067,  -0.128826052};

/* (2 atanh(u / 2) - u - u^3 / 12) / u^5 in terms of u^2, for |u| <= 0.3432 */
static const double log_double[] = {
    0.012500000000000008,   0.0022321428571358214, 0.0004340277787323852, 8.877836058707583e-05,
    1.8781219172725205e-05, 4.054552948776469e-06, 9.852292682385198e-07};

/* The last steps decide the error, and Horner's rule rounds them least. */
static KirValue *log_curve(KirValue *f)
{
    KirValue *tail = maths_estrin(f, (Coefficients){COUNT_OF(log_single) - 1, log_single + 1});
    return multiply_add(tail, f, number(f, log_single[0]));
}

/* log(1 + f) - negated_exponent * log(2) */
static KirValue *log_of_single(KirValue *f, KirValue *negated_exponent)
{
    KirValue *curve = log_curve(f), *near = multiply_add(curve, multiply(f, f), f);
    return subtract_product(near, negated_exponent, number(f, M_LN2));
}

/* A logarithm, plus an addend as small as a rounding error. The mantissa's logarithm is
 * 2 atanh(u / 2), with u = 2 (m - 1) / (m + 1). Its first two terms are carried in two words. */
static KirValue *log_of_double(FloatParts split, KirValue *addend)
{
    KirValue *x = split.mantissa;
    KirValue *half = number(x, 0.5), *f = with_number(KIR_SUB, split.mantissa, 1);
    KirValue *inverse = reciprocal(multiply_add(split.mantissa, half, half));
    KirValue *u = multiply(f, inverse);
    KirValue *u_low = multiply(subtract_product(subtract(f, u), multiply(u, half), f), inverse);

    KirValue *square = multiply(u, u), *cube = multiply(square, u);
    KirValue *cube_low =
        multiply_add(multiply_subtract(u, u, square), u, multiply_subtract(square, u, cube));
    KirValue *twelfth = number(x, 1.0 / 12), *twelfth_low = number(x, 4.625929269271485e-18);
    KirValue *tail =
        multiply_add(square, maths_estrin(square, COEFFICIENTS(log_double)), twelfth_low);

    /* This part of log(2) has zeros enough for its product to be exact. */
    KirValue *whole = multiply(split.negated_exponent, number(x, -0x1.62e42fefa38p-1));
    KirValue *high = add(whole, u), *low = add(subtract(whole, high), u);
    low =
        subtract_product(add(low, addend), split.negated_exponent, number(x, 0x1.ef35793c7673p-45));
    low = multiply_add(u_low, multiply_add(square, number(x, 0.25), number(x, 1)), low);
    low = multiply_add(cube, tail, multiply_add(cube_low, twelfth, low));
    return add(high, multiply_add(cube, twelfth, low));
}

KirValue *maths_log(KirValue *x)
{
    if (!is_single(x))
        return maths_log_edges(x, log_of_double(maths_split(x, M_SQRT1_2), number(x, -0.0)));
    FloatParts split = maths_split(x, 2.0 / 3);
    KirValue *f = with_number(KIR_SUB, split.mantissa, 1);
    return maths_log_edges(x, log_of_single(f, split.negated_exponent));
}

KirValue *maths_log1p(KirValue *x)
{
    KirValue *one = number(x, 1), *sum = add(x, one);
    if (!is_single(x)) {
        KirValue *lost = divide(subtract(x, subtract(sum, one)), sum);
        KirValue *usual = log_of_double(maths_split(sum, M_SQRT1_2), lost);
        return choose(is_equal(sum, 1), x, maths_log_edges(sum, usual));
    }
    /* The two terms of 1 + x are scaled apart. The one is quadrupled first, lest it underflow. */
    FloatParts split = maths_split(sum, 2.0 / 3);
    KirValue *scaled = as_float(add(as_bits(x), split.adjustment));
    KirValue *scaled_four = as_float(add(as_bits(number(x, 4)), split.adjustment));
    KirValue *f = subtract(scaled, subtract_product(one, scaled_four, number(x, 0.25)));
    return maths_log_edges(sum, log_of_single(f, split.negated_exponent));
}

/* The exponent is added last, so a power of two comes out exact. */
KirValue *maths_log2(KirValue *x)
{
    FloatParts split = maths_split(x, is_single(x) ? 2.0 / 3 : M_SQRT1_2);
    KirValue *f = with_number(KIR_SUB, split.mantissa, 1);
    KirValue *natural = is_single(x) ? log_of_single(f, number(x, 0))
                                     : log_of_double((FloatParts){.mantissa = split.mantissa,
                                                                  .negated_exponent = number(x, 0)},
                                                     number(x, -0.0));
    return maths_log_edges(x,
                           multiply_subtract(natural, number(x, M_LOG2E), split.negated_exponent));
}

/* The inverse hyperbolic functions are logarithms of numbers that are carried in two words. */

/* log(x * 2^doublings) + addend, for an addend as small as a rounding error. */
static KirValue *log_of_precise(KirValue *x, KirValue *addend, KirValue *doublings)
{
    FloatParts split = maths_split(x, is_single(x) ? 2.0 / 3 : M_SQRT1_2);
    split.negated_exponent = subtract(split.negated_exponent, doublings);
    if (!is_single(x))
        return maths_log_edges(x, log_of_double(split, addend));
    KirValue *f = with_number(KIR_SUB, split.mantissa, 1);
    /* This part of log(2) has zeros enough for its product to be exact. */
    KirValue *whole = multiply(split.negated_exponent, number(x, -0x1.62e4p-1));
    Precise head = maths_exact_difference(whole, negate(f));
    KirValue *low = subtract_product(subtract(addend, head.excess), split.negated_exponent,
                                     number(x, M_LN2 - 0x1.62e4p-1));
    return maths_log_edges(x, add(head.value, multiply_add(log_curve(f), multiply(f, f), low)));
}

/* log(x + sqrt(x^2 + one)), where `one` is 1 or -1. Long before the square overflows, that is
 * log(2 x). */
static KirValue *hyperbolic_angle(KirValue *x, double one)
{
    Precise square = maths_exact_product(x, x);
    KirValue *unit = number(x, one), *total = multiply_add(x, x, unit);
    KirValue *larger = one < 0 ? square.value : extreme(KIR_MAX, square.value, unit);
    KirValue *smaller = one < 0 ? unit : extreme(KIR_MIN, square.value, unit);
    Precise rough = maths_exact_difference(larger, negate(smaller));
    Precise root = maths_precise_root(
        (Precise){total, add(subtract(total, rough.value), add(rough.excess, square.excess))});
    Precise sum = one < 0 ? maths_exact_difference(x, negate(root.value))
                          : maths_exact_difference(root.value, negate(x));
    KirValue *share = divide(negate(add(sum.excess, root.excess)), sum.value);
    KirValue *is_far = is_above(x, 0x1p60);
    return log_of_precise(choose(is_far, x, sum.value), except(share, is_far, 0),
                          except(number(x, 0), is_far, 1));
}

/* An odd function whose slope at zero is one, from its value at the magnitude of x. */
static KirValue *with_sign_of(KirValue *x, KirValue *value)
{
    KirValue *is_linear = is_below(magnitude(x), is_single(x) ? 0x1p-12 : 0x1p-27);
    return choose(is_linear, flushed(x), times_sign(value, x));
}

KirValue *maths_asinh(KirValue *x)
{
    return with_sign_of(x, hyperbolic_angle(magnitude(x), 1));
}

KirValue *maths_acosh(KirValue *x)
{
    return except(hyperbolic_angle(x, -1), is_below(x, 1), NAN);
}

/* log((1 + x) / (1 - x)) / 2 */
KirValue *maths_atanh(KirValue *x)
{
    KirValue *size = magnitude(x), *one = number(x, 1);
    Precise above = maths_exact_difference(one, negate(size));
    Precise below = maths_exact_difference(one, size);
    KirValue *ratio = divide(above.value, below.value);
    KirValue *residue = add(subtract_product(above.value, ratio, below.value),
                            multiply_subtract(ratio, below.excess, above.excess));
    KirValue *twice = log_of_precise(ratio, divide(residue, above.value), number(x, 0));
    return with_sign_of(x, with_number(KIR_MUL, twice, 0.5));
}
