/* Circular functions. One polynomial spans a half turn, and is worked at a higher precision, so the
 * only error that counts is the last rounding: in f64 for an f32, and in two words for an f64. */
#include "emit/maths/parts.h"

/* sin(r) / r in terms of r^2, for |r| <= pi / 2 */
static const double sine_series[] = {1,
                                     -0.16666666626108062,
                                     0.00833333110678599,
                                     -0.00019840867965115273,
                                     2.7525371528291635e-06,
                                     -2.3888676625683537e-08};

/* The same, as divisors. */
static const double sine_divisors[] = {1,
                                       -6,
                                       120,
                                       -5040,
                                       362880,
                                       -39916800,
                                       6227020800,
                                       -1307674368000,
                                       355687428096000,
                                       -1.21645100408832e17,
                                       5.109094217170944e19,
                                       -2.585201673888498e22};

static const double parts_of_pi[] = {M_PI, 1.2246467991473532e-16, -2.9947698097183397e-33};

/* Both sine and cosine are sin(x - turns * pi), negated by `sign`. */
typedef struct {
    KirValue *x, *turns, *sign;
} Angle;

/* cos(x) = sin(x + pi / 2), and that many turns are a half less than a whole number. */
static Angle angle_of(KirValue *x, bool is_cosine)
{
    KirValue *shift = number(x, 0x1.8p52), *rate = number(x, M_1_PI);
    KirValue *shifted = is_cosine ? add(multiply_add(x, rate, number(x, 0.5)), shift)
                                  : multiply_add(x, rate, shift);
    KirValue *turns = subtract(shifted, shift);
    return (Angle){x, is_cosine ? with_number(KIR_SUB, turns, 0.5) : turns,
                   as_float(with_bits(KIR_SHL, as_bits(shifted), 63))};
}

static KirValue *short_sine(Angle angle)
{
    /* The rest of pi matters only when r is tiny, so the polynomial need not wait for it. */
    KirValue *rough = subtract_product(angle.x, angle.turns, number(angle.x, parts_of_pi[0]));
    KirValue *r = subtract_product(rough, angle.turns, number(rough, parts_of_pi[1]));
    return multiply(binary(KIR_XOR, r, angle.sign),
                    maths_estrin(multiply(rough, rough), COEFFICIENTS(sine_series)));
}

static Precise precise_sine(Angle angle)
{
    KirValue *x = angle.x, *pi = number(x, parts_of_pi[0]);
    KirValue *rough = subtract_product(x, angle.turns, pi);
    KirValue *gained = subtract(multiply_add(angle.turns, pi, rough), x);
    Precise rest = maths_exact_product(angle.turns, number(x, parts_of_pi[1]));
    Precise r = maths_exact_difference(rough, rest.value);
    r.excess = add(r.excess, multiply_add(angle.turns, number(x, parts_of_pi[2]),
                                          subtract(gained, rest.excess)));
    Precise series =
        maths_precise_series(maths_precise_product(r, r), COEFFICIENTS(sine_divisors), 3);
    return maths_precise_product(r, series);
}

static KirValue *precise_tangent(Angle for_sine, Angle for_cosine)
{
    Precise sine = precise_sine(for_sine), cosine = precise_sine(for_cosine);
    KirValue *inverse = reciprocal(maths_rounded(cosine)),
             *quotient = multiply(sine.value, inverse);
    KirValue *excess = add(multiply_subtract(quotient, cosine.value, sine.value),
                           subtract_product(sine.excess, quotient, cosine.excess));
    return binary(KIR_XOR, subtract_product(quotient, excess, inverse),
                  binary(KIR_XOR, for_sine.sign, for_cosine.sign));
}

static KirValue *periodic(KirLibraryFunction function, KirValue *x)
{
    KirValue *wide = convert(x, KIR_F64), *usual;
    Angle angle = angle_of(wide, function == KIR_CALL_COS);
    if (function == KIR_CALL_TAN)
        usual = is_single(x) ? divide(short_sine(angle), short_sine(angle_of(wide, true)))
                             : precise_tangent(angle, angle_of(wide, true));
    else
        usual = is_single(x) ? short_sine(angle)
                             : binary(KIR_XOR, maths_rounded(precise_sine(angle)), angle.sign);
    return maths_unless_rare(convert(usual, x->type.scalar), is_above(magnitude(x), 0x1p24),
                             function, x, NULL);
}

KirValue *maths_sin(KirValue *x)
{
    return periodic(KIR_CALL_SIN, x);
}

KirValue *maths_cos(KirValue *x)
{
    return periodic(KIR_CALL_COS, x);
}

KirValue *maths_tan(KirValue *x)
{
    return periodic(KIR_CALL_TAN, x);
}

/* Two lengths, with the same ratio but far from the ends of the range. Two zeros have a ratio of
 * zero, and two infinities of one. */
static void moderate(KirValue **shorter, KirValue **longer)
{
    double far = ldexp(1, exponent_bias(*longer) / 2);
    KirValue *scale = except(number(*longer, 1), is_above(*longer, far), 1 / far);
    scale = except(scale, is_below(*longer, 1 / far), far);
    KirValue *is_endless = is_equal(*longer, INFINITY);
    *shorter = except(multiply(*shorter, except(scale, is_endless, 0)),
                      both(is_endless, is_equal(*shorter, INFINITY)), 1);
    *longer = except(multiply(*longer, scale), either(is_endless, is_equal(*longer, 0)), 1);
}

/* For a quotient of at most tan(pi / 8). */
static Precise small_arctangent(Precise rise, Precise run)
{
    double divisors[23];
    for (int k = 0; k < COUNT_OF(divisors); k++)
        divisors[k] = k % 2 ? -(2 * k + 1) : 2 * k + 1;
    Precise u = {divide(rise.value, run.value)};
    KirValue *excess = add(multiply_subtract(u.value, run.value, rise.value), rise.excess);
    u.excess = divide(subtract_product(excess, u.value, run.excess), run.value);
    bool single = is_single(u.value);
    Coefficients series = {single ? 11 : COUNT_OF(divisors), divisors};
    return maths_precise_product(
        u, maths_precise_series(maths_precise_product(u, u), series, single ? 2 : 3));
}

/* The angle is the nearest multiple of pi / 4, and a small arctangent to either side of it. */
KirValue *maths_atan2(KirValue *y, KirValue *x)
{
    KirValue *is_steep = compare(KIR_LT, magnitude(x), magnitude(y));
    KirValue *shorter = magnitude(choose(is_steep, x, y)),
             *longer = magnitude(choose(is_steep, y, x));
    moderate(&shorter, &longer);
    KirValue *diagonal = except(
        number(x, 0), compare(KIR_LT, with_number(KIR_MUL, longer, M_SQRT2 - 1), shorter), 1);
    Precise drop = maths_exact_difference(multiply(diagonal, longer), shorter);
    Precise run = maths_exact_difference(longer, multiply(diagonal, negate(shorter)));
    Precise short_by = small_arctangent(drop, run);

    /* The angle from the nearer axis is then mirrored in the diagonal, and in the vertical. */
    KirValue *turn = except(number(x, 1), is_steep, -1);
    KirValue *from_vertical = choose(is_steep, diagonal, subtract(number(x, 2), diagonal));
    KirValue *eighths = subtract(number(x, 2), times_sign(from_vertical, x));
    turn = times_sign(turn, x);
    double high = is_single(x) ? (float)M_PI_4 : M_PI_4, low = M_PI_4 - high + parts_of_pi[1] / 4;
    Precise multiple = maths_exact_product(eighths, number(x, high));
    Precise angle = maths_exact_difference(multiple.value, multiply(turn, short_by.value));
    KirValue *excess = subtract_product(multiple.excess, eighths, number(x, low));
    angle.excess = add(angle.excess, subtract_product(excess, turn, short_by.excess));
    return times_sign(maths_rounded(angle), y);
}
