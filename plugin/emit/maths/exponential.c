/* The exponential, and the functions that level off as it does. */
#include "emit/maths/parts.h"

/* (e^r - 1 - r) / r^2, for |r| <= log(2) / 2 */
static const double exp_single[] = {0.49999994, 0.166665211, 0.0416682586, 0.00836866908,
                                    0.00138212822};
static const double exp_double[] = {
    0.5000000000000001,    0.16666666666666669,    0.041666666666624094,   0.00833333333333006,
    0.0013888888917230724, 0.00019841269863066696, 2.4801521269532122e-05, 2.7557268439678e-06,
    2.7620101012098e-07,   2.5100395159429246e-08};

/* tanh(r) / r in terms of r^2, for |r| <= log(2) / 4 */
static const double tanh_single[] = {1, -0.33331275, 0.13110733};
static const double tanh_double[] = {1,
                                     -0.3333333333333328,
                                     0.13333333333212574,
                                     -0.05396825349885471,
                                     0.02186942174603887,
                                     -0.008858932787634482,
                                     0.003463867649038411};

/* erf(x) / x - 1 in terms of x^2, for |x| <= 1 */
static const double erf_near[] = {0.128379121,   -0.37612325,   0.112801753,
                                  -0.0267112274, 0.00491748378, -0.000563121634};
static const double erf_near_double[] = {
    0.1283791670955126,      -0.3761263890318388,     0.11283791670959031,
    -0.026866170645673922,   0.005223977629617259,    -0.0008548327219022638,
    0.00012055338828938137,  -1.4925763238696528e-05, 1.6463475613334689e-06,
    -1.6374671861003374e-07, 1.4813121965095088e-08,  -1.193122062300815e-09,
    6.851640085954092e-11};
/* The eighth root of erfc(1 + t), for 0 <= t <= 3.5 */
static const double erf_far[] = {0.793580174,   -0.26177913,    -0.0404494852, 0.0186553709,
                                 0.00278852438, -0.00154778454, 0.000144685153};
/* erfc(x) * exp(x^2) in terms of (x - 1) / (x + 2), for 1 <= x <= 6, as closely as erf needs it */
static const double erf_far_double[] = {
    0.427583576155807,      -0.8196360443516927,    0.5697080079950291,    -0.18007610104401572,
    -0.025632379126001293,  0.027561002188363895,   0.00642510669749694,   -0.004426570517372676,
    -0.002556326839547899,  0.00030298849740458716, 0.0005733459255648743, 0.0005708755610686269,
    -0.00040072230580526084};

/* e^x = 2^n * (1 + r * slope) */
typedef struct {
    Rounded n;
    KirValue *r, *slope;
} Exponential;

static Exponential with_slope(Rounded n, KirValue *r)
{
    KirValue *curve = is_single(r) ? maths_horner(r, COEFFICIENTS(exp_single))
                                   : maths_estrin(r, COEFFICIENTS(exp_double));
    return (Exponential){n, r, multiply_add(curve, r, number(r, 1))};
}

static Exponential reduce(KirValue *x)
{
    /* Both parts of log(2) are positive, which keeps the sign of a zero. */
    bool single = is_single(x);
    Rounded n = maths_round_product(x, M_LOG2E);
    KirValue *r = subtract_product(x, n.whole, number(x, single ? 0x1.62e42ep-1 : M_LN2));
    r = subtract_product(r, n.whole, number(x, single ? 5.76999905e-8 : 2.3190468138462996e-17));
    return with_slope(n, r);
}

/* Beyond this, in either direction, e^x is out of range. */
static double range_of(const KirValue *x)
{
    return is_single(x) ? 88 : 709;
}

static KirValue *assemble(KirValue *x, Exponential e)
{
    KirValue *mantissa = multiply_add(e.r, e.slope, number(x, 1));
    if (kir_target_has(builder_of(x), KIR_SCALE, x->type))
        return binary(KIR_SCALE, mantissa, e.n.whole);
    /* The largest 2^n is not a number, though the result may be. It takes a doubling more. */
    double largest = (is_single(x) ? 0x1.8p23 : 0x1.8p52) + 2 * exponent_bias(x);
    KirValue *capped = at_most(e.n.shifted, largest);
    KirValue *scaled = multiply(mantissa, maths_power_of_two((Rounded){.shifted = capped}, 0));
    return multiply_add(scaled, subtract(e.n.shifted, capped), scaled);
}

KirValue *maths_exp(KirValue *x)
{
    return assemble(x, reduce(between(x, -range_of(x), range_of(x) + 1)));
}

KirValue *maths_exp2(KirValue *x)
{
    x = between(x, -exponent_bias(x), exponent_bias(x) + 1);
    Rounded n = maths_round_product(x, 1);
    return assemble(x, with_slope(n, with_number(KIR_MUL, subtract(x, n.whole), M_LN2)));
}

KirValue *maths_expm1(KirValue *x)
{
    Exponential e = reduce(between(x, -40, range_of(x) + 1));
    KirValue *small = multiply(e.r, e.slope), *half_scale = maths_power_of_two(e.n, -1);
    KirValue *half =
        multiply_add(multiply(e.r, half_scale), e.slope, with_number(KIR_SUB, half_scale, 0.5));
    return choose(is_equal(e.n.whole, 0), small, add(half, half));
}

KirValue *maths_logistic(KirValue *x)
{
    Exponential e = reduce(between(negate(x), -40, range_of(x)));
    KirValue *scale = maths_power_of_two(e.n, 0);
    return reciprocal(multiply_add(multiply(e.r, scale), e.slope, with_number(KIR_ADD, scale, 1)));
}

/* With x = n * log(2) / 2 + r, the addition formula joins tanh(r) to (2^n - 1) / (2^n + 1). */
KirValue *maths_tanh(KirValue *x)
{
    x = between(x, -20, 20);
    Rounded n = maths_round_product(x, 2 * M_LOG2E);
    KirValue *r = subtract_product(x, n.whole, number(x, M_LN2 / 2));
    Coefficients series = is_single(x) ? COEFFICIENTS(tanh_single) : COEFFICIENTS(tanh_double);
    KirValue *small = multiply(r, maths_horner(multiply(r, r), series));
    KirValue *scale = maths_power_of_two(n, 0), *one = number(x, 1);
    KirValue *sum = add(one, scale), *difference = subtract(one, scale);
    return divide(multiply_subtract(sum, small, difference),
                  subtract_product(sum, difference, small));
}

Hyperbolic maths_hyperbolic(KirValue *x)
{
    KirValue *size = magnitude(x), *is_large = is_above(size, 40), *one = number(x, 1);
    KirValue *less_one = maths_expm1(choose(is_large, with_number(KIR_MUL, size, 0.5), size));
    KirValue *e = add(less_one, one);
    KirValue *sinh = choose(is_large, e, add(less_one, divide(less_one, e)));
    KirValue *cosh = add(e, reciprocal(e));
    return (Hyperbolic){times_sign(with_number(KIR_MUL, sinh, 0.5), x),
                        with_number(KIR_MUL, cosh, 0.5), choose(is_large, e, one)};
}

static KirValue *erf_of_double(KirValue *x)
{
    KirValue *size = at_most(magnitude(x), 6), *square = multiply(size, size);
    KirValue *near = multiply_add(x, maths_horner(square, COEFFICIENTS(erf_near_double)), x);
    KirValue *u = divide(with_number(KIR_SUB, size, 1), with_number(KIR_ADD, size, 2));
    KirValue *far = subtract_product(number(x, 1), maths_exp(negate(square)),
                                     maths_horner(u, COEFFICIENTS(erf_far_double)));
    return choose(is_below(size, 1), near, times_sign(far, x));
}

KirValue *maths_erf(KirValue *x)
{
    if (!is_single(x))
        return erf_of_double(x);
    KirValue *near = multiply_add(x, maths_horner(multiply(x, x), COEFFICIENTS(erf_near)), x);
    KirValue *size = magnitude(x), *t = at_most(with_number(KIR_SUB, size, 1), 3.5);
    KirValue *root = maths_horner(t, COEFFICIENTS(erf_far));
    for (int i = 0; i < 2; i++)
        root = multiply(root, root);
    KirValue *far = times_sign(subtract_product(number(x, 1), root, root), x);
    return choose(is_below(size, 1), near, far);
}
