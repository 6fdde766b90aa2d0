/* Powers, roots and remainders. */
#include "emit/maths/parts.h"

/* log2((1 + s) / (1 - s)) / s in terms of s^2, for |s| <= 0.1716 */
static const double log2_series[] = {2.8853900817778477, 0.9617966941132302,  0.5770779423977472,
                                     0.4122092474927815, 0.31990593647687604, 0.2828961239027493};

/* 2^r, for |r| <= 1/2 */
static const double exp2_series[] = {1,
                                     0.6931471805482128,
                                     0.24022650698110803,
                                     0.05550410935263709,
                                     0.00961812861604338,
                                     0.0013333454862994583,
                                     0.00015403825534466808,
                                     1.530915548058966e-05,
                                     1.3178915077328033e-06};

/* 2 atanh(u / 2) / u in terms of u^2, and e^r, as divisors. */
static const double atanh_divisors[] = {
    1,           3 * 0x1p2,   5 * 0x1p4,   7 * 0x1p6,   9 * 0x1p8,   11 * 0x1p10, 13 * 0x1p12,
    15 * 0x1p14, 17 * 0x1p16, 19 * 0x1p18, 21 * 0x1p20, 23 * 0x1p22, 25 * 0x1p24, 27 * 0x1p26};
static const double exp_divisors[] = {
    1,     1,      2,       6,        24,        120,        720,         5040,
    40320, 362880, 3628800, 39916800, 479001600, 6227020800, 87178291200, 1307674368000};

/* The first has zeros enough for its product with an exponent to be exact. */
static const double log_of_two[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};

KirValue *maths_rsqrt(KirValue *x)
{
    /* One step of Newton's method repairs both roundings. At zero and infinity the error is NaN,
     * and any positive number will do in its place. */
    KirValue *y = reciprocal(unary(KIR_SQRT, x)), *one = number(x, 1), *root = multiply(x, y);
    KirValue *error = subtract_product(one, root, y);
    error = subtract_product(error, multiply_subtract(x, y, root), y);
    return multiply_add(with_number(KIR_MUL, y, 0.5), extreme(KIR_MIN, error, one), y);
}

/* x^(halves / 2), for at least three halves. */
static Precise precise_power(KirValue *x, int halves)
{
    Precise power;
    if (halves % 2) {
        KirValue *root = unary(KIR_SQRT, x), *half_root = with_number(KIR_MUL, root, 0.5);
        power = maths_exact_product(x, root);
        power.excess = multiply_add(half_root, multiply_subtract(root, root, x), power.excess);
        x = magnitude(x);
    } else {
        power = maths_exact_product(x, x);
    }
    for (int done = 4 - halves % 2; done < halves; done += 2) {
        Precise next = maths_exact_product(power.value, x);
        power = (Precise){next.value, multiply_add(power.excess, x, next.excess)};
    }
    return power;
}

static KirValue *precise_reciprocal(Precise a)
{
    KirValue *y = reciprocal(a.value);
    KirValue *error = multiply_add(a.excess, y, subtract_product(number(y, 1), a.value, y));
    return multiply_add(y, error, y);
}

bool maths_is_simple_exponent(double y)
{
    return fabs(y) <= 8 && 2 * y == floor(2 * y);
}

/* Unlike a square root, a power takes -0 and minus infinity as positive. */
static KirValue *root_operand(KirValue *x)
{
    return except(with_number(KIR_ADD, x, 0), is_equal(x, -INFINITY), INFINITY);
}

static KirValue *simple_power(KirValue *x, double y)
{
    int halves = (int)(2 * y);
    switch (halves) {
    case -2: return reciprocal(x);
    case -1: return maths_rsqrt(root_operand(x));
    case 0: return number(x, 1);
    case 1: return unary(KIR_SQRT, root_operand(x));
    case 2: return x;
    case 4: return multiply(x, x);
    default: break;
    }
    /* Within these limits, no power overflows and no second word underflows. */
    double limit = ldexp(1, (int)((exponent_bias(x) - 2 * mantissa_width(x)) / fabs(y)));
    KirValue *size = magnitude(x), *is_tiny = is_below(size, 1 / limit);
    if (halves > 0)
        is_tiny = both(is_tiny, is_above(size, 0));
    Precise power = precise_power(x, halves < 0 ? -halves : halves);
    KirValue *usual = halves < 0 ? precise_reciprocal(power) : maths_rounded(power);
    return maths_unless_rare(usual, either(is_tiny, is_above(size, limit)), KIR_CALL_POW, x,
                             number(x, y));
}

/* x^y for an f32 that is not negative, as 2^(y log2(x)) in f64. */
static KirValue *positive_power(KirValue *x, KirValue *y)
{
    FloatParts split = maths_split(x, M_SQRT1_2);
    KirValue *exponent = choose(is_below(x, INFINITY), negate(split.negated_exponent), x);
    exponent = convert(except(exponent, is_equal(x, 0), -INFINITY), KIR_F64);
    KirValue *m = convert(split.mantissa, KIR_F64);
    KirValue *s = divide(with_number(KIR_SUB, m, 1), with_number(KIR_ADD, m, 1));
    KirValue *logarithm =
        multiply_add(s, maths_estrin(multiply(s, s), COEFFICIENTS(log2_series)), exponent);

    KirValue *product = between(multiply(logarithm, convert(y, KIR_F64)), -200, 200);
    Rounded n = maths_round_product(product, 1);
    KirValue *mantissa = maths_estrin(subtract(product, n.whole), COEFFICIENTS(exp2_series));
    return convert(multiply(mantissa, maths_power_of_two(n, 0)), KIR_F32);
}

/* To 70 bits. The mantissa's logarithm is 2 atanh(u / 2), with u = 2 (m - 1) / (m + 1). */
static Precise precise_log(KirValue *x)
{
    FloatParts split = maths_split(x, M_SQRT1_2);
    KirValue *half = number(x, 0.5), *f = with_number(KIR_SUB, split.mantissa, 1);
    KirValue *inverse = reciprocal(multiply_add(split.mantissa, half, half));
    Precise u = {multiply(f, inverse)};
    u.excess = multiply(multiply_add(multiply(u.value, half), f, subtract(u.value, f)), inverse);
    Precise series =
        maths_precise_series(maths_precise_product(u, u), COEFFICIENTS(atanh_divisors), 4);
    Precise fraction = maths_precise_product(u, series);

    KirValue *whole = with_number(KIR_MUL, split.negated_exponent, -log_of_two[0]);
    Precise sum = maths_exact_difference(whole, negate(fraction.value));
    return maths_exact_difference(sum.value,
                                  multiply_add(split.negated_exponent, number(x, log_of_two[1]),
                                               add(sum.excess, fraction.excess)));
}

/* e^(y log(x)) in two words, where x is positive and the result is far from the ends of the range.
 */
static KirValue *power_of_double(KirValue *x, KirValue *y)
{
    Precise logarithm = precise_log(x), product = maths_exact_product(logarithm.value, y);
    Rounded n = maths_round_product(product.value, M_LOG2E);
    KirValue *excess = multiply_add(logarithm.excess, y, product.excess);
    Precise r =
        maths_exact_difference(subtract_product(product.value, n.whole, number(x, log_of_two[0])),
                               multiply_add(n.whole, number(x, log_of_two[1]), excess));
    KirValue *mantissa = maths_rounded(maths_precise_series(r, COEFFICIENTS(exp_divisors), 4));
    KirValue *is_usual =
        both(both(is_above(x, 0), is_below(x, INFINITY)), is_below(magnitude(product.value), 700));
    return maths_unless_rare(multiply(mantissa, maths_power_of_two(n, 0)), invert(is_usual),
                             KIR_CALL_POW, x, y);
}

static KirValue *is_whole(KirValue *x)
{
    return compare(KIR_EQ, unary(KIR_TRUNC, x), x);
}

KirValue *maths_pow(KirValue *x, KirValue *y)
{
    double constant = y->op == KIR_CONSTANT ? kir_bits_to_float(y->type.scalar, y->bits) : NAN;
    if (maths_is_simple_exponent(constant))
        return simple_power(x, constant);
    if (!is_single(x))
        return power_of_double(x, y);
    KirValue *size = magnitude(x);
    KirValue *power = positive_power(size, y);
    power = except(power, either(is_equal(size, 1), is_equal(y, 0)), 1);
    KirValue *is_odd = both(is_whole(y), invert(is_whole(with_number(KIR_MUL, y, 0.5))));
    power = choose(is_odd, times_sign(power, x), power);
    KirValue *is_negative = both(is_below(x, 0), is_above(x, -INFINITY));
    return except(power, both(is_negative, invert(is_whole(y))), NAN);
}

/* With a smaller divisor, a remainder could be flushed. */
static double smallest_divisor(const KirValue *x)
{
    return ldexp(1, 2 * mantissa_width(x) - exponent_bias(x));
}

/* A quotient that is small enough is exact or one too large, and then the remainder is exact. */
static KirValue *remainder_by_division(KirValue *x, KirValue *y)
{
    KirValue *dividend = magnitude(x), *divisor = magnitude(y);
    KirValue *quotient = unary(KIR_TRUNC, divide(dividend, divisor));
    KirValue *rest = subtract_product(dividend, quotient, divisor);
    rest = choose(is_below(rest, 0), add(rest, divisor), rest);
    KirValue *rare = either(is_below(divisor, smallest_divisor(x)), is_equal(divisor, INFINITY));
    rare = either(rare, is_above(quotient, ldexp(1, mantissa_width(x))));
    return maths_unless_rare(times_sign(rest, x), rare, KIR_CALL_FMOD, x, y);
}

/* A lone remainder is likely to be a link of a chain, so it should not wait for a division. An
 * angle that is being wrapped is mostly in range already. Otherwise a product with the reciprocal
 * nearly always gives the right quotient, and a remainder in range proves it. */
KirValue *maths_fmod(KirValue *x, KirValue *y)
{
    if (x->type.lanes > 1 || y->type.lanes > 1)
        return remainder_by_division(x, y);
    KirBuilder *builder = builder_of(x);
    KirValue *divisor = magnitude(y), *inverse = reciprocal(divisor);
    KirValue *result = kir_variable(builder, x);
    KirValue *is_inside = both(compare(KIR_LT, magnitude(x), divisor), is_above(magnitude(x), 0));
    kir_if(builder, invert(is_inside));
    KirValue *sign = sign_bit(x);
    KirValue *rest = subtract_product(x, unary(KIR_TRUNC, multiply(x, inverse)), divisor);
    KirValue *size = binary(KIR_XOR, rest, sign);
    KirValue *is_right = both(compare(KIR_LE, number(x, 0), size), compare(KIR_LT, size, divisor));
    kir_write(builder, result, either(rest, sign));
    kir_if(builder, invert(both(is_right, is_above(divisor, smallest_divisor(x)))));
    kir_write(builder, result, remainder_by_division(x, y));
    kir_end(builder);
    kir_end(builder);
    return kir_read(builder, result);
}

/* (1 + f)^(-1/3), for 1 + f within a factor of sqrt(2) of one */
static const double inverse_cube_root[] = {1.00000429,   -0.333267242, 0.221558332,
                                           -0.175592035, 0.160962686,  -0.109921828};

/* |x| = y * 8^k. Newton's method refines y^(-1/3), which needs no division, and takes its last step
 * on the root itself, with an exact residue. */
KirValue *maths_cbrt(KirValue *x)
{
    FloatParts split = maths_split(magnitude(x), M_SQRT1_2);
    Rounded k = maths_round_product(split.negated_exponent, -1.0 / 3);
    KirValue *halvings = multiply_add(k.whole, number(x, 3), split.negated_exponent);
    KirValue *is_halved = is_above(halvings, 0), *is_doubled = is_below(halvings, 0);
    KirValue *one = number(x, 1), *third = number(x, 1.0 / 3);
    KirValue *y = multiply(split.mantissa, except(except(one, is_halved, 0.5), is_doubled, 2));
    KirValue *w = multiply(
        maths_estrin(subtract(split.mantissa, one), COEFFICIENTS(inverse_cube_root)),
        except(except(one, is_halved, 1.2599210498948732), is_doubled, 0.7937005259840998));
    if (!is_single(x))
        w = multiply_add(multiply(w, third), subtract_product(one, multiply(y, w), multiply(w, w)),
                         w);
    KirValue *slope = multiply(w, w), *root = multiply(y, slope);
    Precise square = maths_exact_product(root, root);
    KirValue *residue = multiply_add(square.excess, root, subtract_product(y, square.value, root));
    root = multiply(multiply_add(residue, multiply(slope, third), root), maths_power_of_two(k, 0));
    return choose(both(is_above(magnitude(x), 0), is_finite(x)), times_sign(root, x), flushed(x));
}
