/* The inverse sine and cosine. Both are a multiple of pi / 2, plus a multiple of the arcsine of a
 * number up to a half. Beyond a half, asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2)). */
#include "emit/maths/parts.h"

/* (asin(s) - s) / s^3 in terms of s^2, for |s| <= 1/2 */
static const double arcsine_single[] = {0.166666597,  0.0750051811, 0.0445146039,
                                        0.0318254419, 0.0143770659, 0.0375967585};
static const double arcsine_double[] = {
    0.16666666666666763,  0.07499999999970168,   0.04464285717518958,  0.030381942680986422,
    0.022372215721475443, 0.017351599160162542,  0.013980971121220553, 0.011397706344877344,
    0.010786877284388981, 0.0036818554793332345, 0.021766127433693844, -0.02108070511245458,
    0.03267886132252008};

/* quarters * pi / 2 + factor * asin(s), where s is |x| or, if that `is_steep`, the root above. */
static KirValue *arc(KirValue *x, KirValue *is_steep, KirValue *quarters, KirValue *factor)
{
    KirValue *half = number(x, 0.5), *rest = subtract_product(half, magnitude(x), half);
    Precise root = maths_precise_root((Precise){rest, number(x, 0)});
    KirValue *s = choose(is_steep, root.value, magnitude(x));
    KirValue *square = choose(is_steep, rest, multiply(x, x));
    KirValue *series = maths_estrin(square, is_single(x) ? COEFFICIENTS(arcsine_single)
                                                         : COEFFICIENTS(arcsine_double));
    KirValue *tail =
        multiply_subtract(multiply(s, square), series, choose(is_steep, root.excess, number(x, 0)));

    double high = is_single(x) ? (float)M_PI_2 : M_PI_2,
           low = M_PI_2 - high + 0x1.1a62633145c07p-54;
    Precise head =
        maths_exact_difference(with_number(KIR_MUL, quarters, high), negate(multiply(factor, s)));
    KirValue *excess = subtract_product(head.excess, quarters, number(x, low));
    return subtract(head.value, subtract_product(excess, factor, tail));
}

KirValue *maths_asin(KirValue *x)
{
    KirValue *is_steep = is_above(magnitude(x), 0.5);
    KirValue *quarters = except(number(x, 0), is_steep, 1);
    return times_sign(arc(x, is_steep, quarters, except(number(x, 1), is_steep, -2)), x);
}

KirValue *maths_acos(KirValue *x)
{
    KirValue *is_steep = is_above(magnitude(x), 0.5), *one = number(x, 1);
    KirValue *quarters = choose(is_steep, subtract(one, times_sign(one, x)), one);
    return arc(x, is_steep, quarters, times_sign(except(number(x, -1), is_steep, 2), x));
}
