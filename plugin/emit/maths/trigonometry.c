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

/* (atan(u) - u + u^3 / 3) / u^5 in terms of u^2, for |u| <= tan(pi / 8) */
static const double short_arctangent_tail[] = {0.19999999952527328, -0.14285694324840406,
                                               0.11109739119730738, -0.09056015958247102,
                                               0.07282801288238495, -0.043414542894379224};
static const double arctangent_tail[] = {0.2,
                                         -0.14285714285714105,
                                         0.11111111111060554,
                                         -0.09090909085380809,
                                         0.07692307379147906,
                                         -0.06666656163722216,
                                         0.05882128572794229,
                                         -0.05259980628447766,
                                         0.0473155626190729,
                                         -0.0415263265255384,
                                         0.03172976140505958,
                                         -0.015002126115556513};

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
 * zero, and two infinities of one. Most need nothing, so they do not wait for this. */
static void moderate(KirValue **shorter, KirValue **longer)
{
    KirBuilder *builder = builder_of(*longer);
    double far = ldexp(1, exponent_bias(*longer) / 2);
    KirValue *is_huge = is_above(*longer, far), *is_tiny = is_below(*longer, 1 / far);
    KirValue *results[] = {kir_variable(builder, *shorter), kir_variable(builder, *longer)};
    kir_if(builder, kir_any(builder, either(is_huge, is_tiny)));
    KirValue *scale = except(except(number(*longer, 1), is_huge, 1 / far), is_tiny, far);
    KirValue *is_endless = is_equal(*longer, INFINITY);
    kir_write(builder, results[0],
              except(multiply(*shorter, except(scale, is_endless, 0)),
                     both(is_endless, is_equal(*shorter, INFINITY)), 1));
    kir_write(builder, results[1],
              except(multiply(*longer, scale), either(is_endless, is_equal(*longer, 0)), 1));
    kir_end(builder);
    *shorter = kir_read(builder, results[0]);
    *longer = kir_read(builder, results[1]);
}

static Precise choose_precise(KirValue *predicate, Precise on_true, KirValue *on_false)
{
    return (Precise){choose(predicate, on_true.value, on_false),
                     choose(predicate, on_true.excess, number(on_false, 0))};
}

/* base + atan(rise / run), for a quotient u of at most tan(pi / 8). Only u - u^3 / 3 needs two
 * words. No term waits for another, since a chain of these is bound by latency. */
static KirValue *add_arctangent(Precise base, Precise rise, Precise run)
{
    KirValue *u = divide(rise.value, run.value), *one = number(u, 1);
    Precise square = maths_exact_product(u, u), cube = maths_exact_product(square.value, u);
    cube.excess = multiply_add(square.excess, u, cube.excess);
    double third = is_single(u) ? (float)(1.0 / 3) : 1.0 / 3;
    Precise term = maths_exact_product(cube.value, number(u, third));
    Precise head = maths_exact_difference(u, term.value);
    Precise sum = maths_exact_difference(base.value, negate(head.value));

    /* What u and its cube are in excess by counts as much as the series' slope makes it. */
    KirValue *residue = add(multiply_subtract(u, run.value, rise.value),
                            subtract_product(rise.excess, u, run.excess));
    KirValue *slope = subtract_product(one, square.value, subtract(one, square.value));
    KirValue *early = multiply_add(cube.value, number(u, -fma(third, 3, -1) / 3), base.excess);
    early = multiply_add(multiply(residue, reciprocal(run.value)), slope, early);
    KirValue *late = multiply_subtract(
        cube.excess, multiply_add(square.value, number(u, 0.2), number(u, -third)), term.excess);
    KirValue *excess = add(add(add(head.excess, sum.excess), late), early);
    KirValue *series = maths_estrin(square.value, is_single(u) ? COEFFICIENTS(short_arctangent_tail)
                                                               : COEFFICIENTS(arctangent_tail));
    return subtract(sum.value,
                    subtract_product(excess, multiply(cube.value, square.value), series));
}

/* The angle from the nearer axis is a small arctangent, or pi / 4 less one. It is then mirrored in
 * the diagonal, and in the vertical. */
KirValue *maths_atan2(KirValue *y, KirValue *x)
{
    KirValue *is_steep = compare(KIR_LT, magnitude(x), magnitude(y));
    KirValue *shorter = extreme(KIR_MIN, magnitude(x), magnitude(y));
    KirValue *longer = extreme(KIR_MAX, magnitude(y), magnitude(x));
    moderate(&shorter, &longer);
    KirValue *is_diagonal = compare(KIR_LT, with_number(KIR_MUL, longer, M_SQRT2 - 1), shorter);
    Precise run =
        choose_precise(is_diagonal, maths_exact_difference(longer, negate(shorter)), longer);
    KirValue *turn = times_sign(except(number(x, 1), is_steep, -1), x);
    KirValue *turned = times_sign(shorter, turn);
    Precise rise = maths_exact_difference(negate(times_sign(longer, turn)), negate(turned));
    rise = choose_precise(is_diagonal, rise, turned);

    KirValue *diagonal = except(number(x, 0), is_diagonal, 1);
    KirValue *from_vertical = choose(is_steep, diagonal, subtract(number(x, 2), diagonal));
    KirValue *eighths = subtract(number(x, 2), times_sign(from_vertical, x));
    double high = is_single(x) ? (float)M_PI_4 : M_PI_4, low = M_PI_4 - high + parts_of_pi[1] / 4;
    Precise base = maths_exact_product(eighths, number(x, high));
    base.excess = subtract_product(base.excess, eighths, number(x, low));
    return times_sign(add_arctangent(base, rise, run), y);
}
