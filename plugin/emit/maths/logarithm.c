/* The natural logarithm. Exponents are subtracted negated, which keeps the sign of a zero. */
#include "emit/maths/parts.h"

/* (log(1 + f) - f) / f^2, for |f| <= 1/3 */
static const double log_single[] = {-0.5,         0.333332151,  -0.249998018,
                                    0.200104445,  -0.166803166, 0.140053406,
                                    -0.121864676, 0.139867067,  -0.128826052};

/* (2 atanh(u / 2) - u - u^3 / 12) / u^5 in terms of u^2, for |u| <= 0.3432 */
static const double log_double[] = {
    0.012500000000000008,   0.0022321428571358214, 0.0004340277787323852, 8.877836058707583e-05,
    1.8781219172725205e-05, 4.054552948776469e-06, 9.852292682385198e-07};

/* log(1 + f) - negated_exponent * log(2) */
static KirValue *log_of_single(KirValue *f, KirValue *negated_exponent)
{
    /* The last steps decide the error, and Horner's rule rounds them least. */
    KirValue *tail = maths_estrin(f, (Coefficients){COUNT_OF(log_single) - 1, log_single + 1});
    tail = multiply_add(tail, f, number(f, log_single[0]));
    KirValue *near = multiply_add(tail, multiply(f, f), f);
    return subtract_product(near, negated_exponent, number(f, M_LN2));
}

/* log(x) + addend, for an addend as small as a rounding error. The mantissa's logarithm is
 * 2 atanh(u / 2), with u = 2 (m - 1) / (m + 1). Its first two terms are carried in two words. */
static KirValue *log_of_double(KirValue *x, KirValue *addend)
{
    FloatParts split = maths_split(x, M_SQRT1_2);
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
        return maths_log_edges(x, log_of_double(x, number(x, -0.0)));
    FloatParts split = maths_split(x, 2.0 / 3);
    KirValue *f = with_number(KIR_SUB, split.mantissa, 1);
    return maths_log_edges(x, log_of_single(f, split.negated_exponent));
}

KirValue *maths_log1p(KirValue *x)
{
    KirValue *one = number(x, 1), *sum = add(x, one);
    if (!is_single(x)) {
        KirValue *lost = divide(subtract(x, subtract(sum, one)), sum);
        return choose(is_equal(sum, 1), x, maths_log_edges(sum, log_of_double(sum, lost)));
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
                                     : log_of_double(split.mantissa, number(x, -0.0));
    return maths_log_edges(x,
                           multiply_subtract(natural, number(x, M_LOG2E), split.negated_exponent));
}

/* A vector library may square the operand. Long before that overflows, both are log(2 |x|). */
static KirValue *inverse_hyperbolic(KirLibraryFunction function, KirValue *x, KirValue *size)
{
    KirValue *far = times_sign(with_number(KIR_ADD, maths_log(size), M_LN2), x);
    return choose(is_above(size, 0x1p60), far, library(function, x, NULL));
}

KirValue *maths_asinh(KirValue *x)
{
    KirValue *size = magnitude(x);
    return choose(is_below(size, 0x1p-30), flushed(x), inverse_hyperbolic(KIR_CALL_ASINH, x, size));
}

KirValue *maths_acosh(KirValue *x)
{
    return inverse_hyperbolic(KIR_CALL_ACOSH, x, x);
}
