/* Complex arithmetic, expanded into real. The formulas avoid overflow and cancellation wherever the
 * result itself is a normal number, and keep the sign of a zero on a branch cut. */
#include "emit/element/parts.h"
#include "emit/maths/maths.h"

typedef struct {
    KirValue *real, *imaginary;
} Pair;

static Pair pair_choose(KirValue *predicate, Pair on_true, Pair on_false)
{
    return (Pair){choose(predicate, on_true.real, on_false.real),
                  choose(predicate, on_true.imaginary, on_false.imaginary)};
}

static Pair pair_except(Pair z, KirValue *predicate, double real, double imaginary)
{
    return (Pair){except(z.real, predicate, real), except(z.imaginary, predicate, imaginary)};
}

static KirValue *pair_is(Pair z, double real)
{
    return both(is_equal(z.real, real), is_equal(z.imaginary, 0));
}

static KirValue *pair_is_infinite(Pair z)
{
    return either(is_infinite(z.real), is_infinite(z.imaginary));
}

static KirValue *pair_is_finite(Pair z)
{
    return both(is_finite(z.real), is_finite(z.imaginary));
}

static Pair pair_convert(Pair z, KirScalar scalar)
{
    return (Pair){convert(z.real, scalar), convert(z.imaginary, scalar)};
}

static Pair pair_scale(Pair z, KirValue *factor)
{
    return (Pair){multiply(z.real, factor), multiply(z.imaginary, factor)};
}

static Pair pair_add(Pair a, Pair b)
{
    return (Pair){add(a.real, b.real), add(a.imaginary, b.imaginary)};
}

static Pair pair_negate(Pair z)
{
    return (Pair){negate(z.real), negate(z.imaginary)};
}

static Pair times_i(Pair z)
{
    return (Pair){negate(z.imaginary), z.real};
}

static Pair over_i(Pair z)
{
    return (Pair){z.imaginary, negate(z.real)};
}

/* Products and quotients */

/* Rounding both cross terms makes a number times its conjugate real. */
static Pair product(Pair a, Pair b)
{
    return (Pair){subtract_product(multiply(a.real, b.real), a.imaginary, b.imaginary),
                  add(multiply(a.real, b.imaginary), multiply(a.imaginary, b.real))};
}

/* Where an infinite number points: each part is one or zero. */
static Pair direction(Pair z)
{
    KirValue *zero = number(z.real, 0);
    return (Pair){times_sign(except(zero, is_infinite(z.real), 1), z.real),
                  times_sign(except(zero, is_infinite(z.imaginary), 1), z.imaginary)};
}

/* C's rules for a quotient that came out as two NaNs but is an infinity or a zero. */
static Pair recover_quotient(Pair a, Pair b, Pair lost)
{
    KirValue *infinity = number(a.real, INFINITY);
    KirValue *grows = both(pair_is_infinite(a), pair_is_finite(b));
    KirValue *vanishes = both(pair_is_infinite(b), pair_is_finite(a));
    Pair top = pair_choose(grows, direction(a), a), bottom = pair_choose(grows, b, direction(b));
    Pair limit = product(top, (Pair){bottom.real, negate(bottom.imaginary)});
    limit = pair_scale(limit, except(infinity, vanishes, 0));
    return pair_choose(pair_is(b, 0), pair_scale(a, times_sign(infinity, b.real)),
                       pair_choose(either(grows, vanishes), limit, lost));
}

/* Smith's method: dividing through by the divisor's larger part keeps everything in range. */
static Pair quotient(Pair a, Pair b)
{
    KirValue *is_steep = compare(KIR_LT, magnitude(b.real), magnitude(b.imaginary));
    Pair top = pair_choose(is_steep, over_i(a), a), bottom = pair_choose(is_steep, over_i(b), b);
    KirValue *ratio = divide(bottom.imaginary, bottom.real);
    KirValue *scale = multiply_add(bottom.imaginary, ratio, bottom.real);
    Pair usual = {divide(multiply_add(top.imaginary, ratio, top.real), scale),
                  divide(subtract_product(top.imaginary, top.real, ratio), scale)};

    KirBuilder *builder = builder_of(scale);
    KirValue *is_lost = both(is_nan(usual.real), is_nan(usual.imaginary));
    KirValue *real = kir_variable(builder, usual.real);
    KirValue *imaginary = kir_variable(builder, usual.imaginary);
    kir_if(builder, kir_any(builder, is_lost));
    Pair recovered = pair_choose(is_lost, recover_quotient(a, b, usual), usual);
    kir_write(builder, real, recovered.real);
    kir_write(builder, imaginary, recovered.imaginary);
    kir_end(builder);
    return (Pair){kir_read(builder, real), kir_read(builder, imaginary)};
}

/* Moduli and roots */

/* z * scale, whose parts can be squared, and its modulus. */
typedef struct {
    Pair z;
    KirValue *modulus, *scale, *unscale, *root_unscale;
} Scaled;

static Scaled scale_into_range(Pair z)
{
    int step = is_single(z.real) ? 80 : 640;
    KirValue *size = extreme(KIR_MAX, magnitude(z.real), magnitude(z.imaginary));
    KirValue *is_huge = is_above(size, ldexp(1, step / 2));
    KirValue *is_tiny = is_below(size, ldexp(1, -step / 2));
    KirValue *factors[3];
    const int exponents[3] = {-step, step, step / 2};
    for (int i = 0; i < 3; i++)
        factors[i] = except(except(number(size, 1), is_huge, ldexp(1, exponents[i])), is_tiny,
                            ldexp(1, -exponents[i]));
    Pair scaled = pair_scale(z, factors[0]);
    KirValue *square =
        multiply_add(scaled.real, scaled.real, multiply(scaled.imaginary, scaled.imaginary));
    KirValue *modulus = except(unary(KIR_SQRT, square), pair_is_infinite(z), INFINITY);
    return (Scaled){scaled, modulus, factors[0], factors[1], factors[2]};
}

static KirValue *modulus(Pair z)
{
    Scaled scaled = scale_into_range(z);
    return multiply(scaled.modulus, scaled.unscale);
}

static Pair sign_of(Pair z)
{
    Scaled scaled = scale_into_range(z);
    Pair unit = {divide(scaled.z.real, scaled.modulus), divide(scaled.z.imaginary, scaled.modulus)};
    return pair_choose(pair_is(z, 0), z, unit);
}

static Pair square_root(Pair z)
{
    Scaled scaled = scale_into_range(z);
    KirValue *mean = with_number(KIR_MUL, add(magnitude(scaled.z.real), scaled.modulus), 0.5);
    KirValue *larger = multiply(unary(KIR_SQRT, mean), scaled.root_unscale);
    KirValue *smaller = divide(magnitude(z.imaginary), add(larger, larger));
    smaller = except(except(smaller, is_equal(larger, 0), 0), is_infinite(z.imaginary), INFINITY);
    larger = except(larger, is_infinite(z.imaginary), INFINITY);
    KirValue *is_left = is_below(z.real, 0);
    return (Pair){choose(is_left, smaller, larger),
                  times_sign(choose(is_left, larger, smaller), z.imaginary)};
}

static Pair reciprocal_root(Pair z)
{
    Scaled scaled = scale_into_range(z);
    Pair root = pair_scale(square_root(z), scaled.scale);
    Pair result = {divide(root.real, scaled.modulus),
                   negate(divide(root.imaginary, scaled.modulus))};
    Pair zero = {number(z.real, 0), negate(sign_bit(z.imaginary))};
    return pair_except(pair_choose(pair_is_infinite(z), zero, result), pair_is(z, 0), INFINITY,
                       NAN);
}

/* Exponentials and logarithms */

/* (a * b) * factor for a positive factor, where a zero `a` outweighs an infinity or a NaN. */
static KirValue *damped_product(KirValue *a, KirValue *b, KirValue *factor)
{
    return choose(is_equal(a, 0), times_sign(a, b), multiply(multiply(a, b), factor));
}

/* The last factor comes late, so that a small sine or cosine can keep the result finite. */
static Pair exponential(Pair z)
{
    KirValue *is_large = is_above(z.real, is_single(z.real) ? 88 : 709);
    KirValue *e = maths_exp(choose(is_large, with_number(KIR_MUL, z.real, 0.5), z.real));
    KirValue *factor = choose(is_large, e, number(e, 1));
    Pair result = {multiply(multiply(maths_cos(z.imaginary), e), factor),
                   choose(is_equal(z.imaginary, 0), z.imaginary,
                          multiply(multiply(maths_sin(z.imaginary), e), factor))};
    KirValue *has_no_angle = invert(is_finite(z.imaginary));
    result = pair_except(result, both(is_equal(z.real, -INFINITY), has_no_angle), 0, 0);
    return pair_except(result, both(is_equal(z.real, INFINITY), has_no_angle), INFINITY, NAN);
}

static Pair exponential_minus_one(Pair z)
{
    Pair whole = exponential(z);
    KirValue *half_sine = maths_sin(with_number(KIR_MUL, z.imaginary, 0.5));
    KirValue *near = multiply_subtract(maths_expm1(z.real), maths_cos(z.imaginary),
                                       multiply(add(half_sine, half_sine), half_sine));
    KirValue *far = with_number(KIR_SUB, whole.real, 1);
    return (Pair){choose(is_above(magnitude(z.real), 1), far, near), whole.imaginary};
}

static Pair logistic(Pair z)
{
    Pair e = exponential(pair_negate(z)), one = {number(z.real, 1), number(z.real, 0)};
    return quotient(one, (Pair){add(e.real, one.real), e.imaginary});
}

static Pair logarithm(Pair z)
{
    KirValue *x = magnitude(z.real), *y = magnitude(z.imaginary), *is_steep = compare(KIR_LT, x, y);
    KirValue *larger = choose(is_steep, y, x), *smaller = choose(is_steep, x, y);
    KirValue *ratio = except(divide(smaller, larger), compare(KIR_EQ, x, y), 1);
    KirValue *real =
        multiply_add(maths_log1p(multiply(ratio, ratio)), number(x, 0.5), maths_log(larger));
    return (Pair){except(real, pair_is_infinite(z), INFINITY), maths_atan2(z.imaginary, z.real)};
}

static Pair logarithm_plus_one(Pair z)
{
    Pair far = logarithm((Pair){with_number(KIR_ADD, z.real, 1), z.imaginary});
    KirValue *excess = multiply_add(z.imaginary, z.imaginary, add(z.real, z.real));
    excess = multiply_add(z.real, z.real, excess);
    KirValue *near = with_number(KIR_MUL, maths_log1p(excess), 0.5);
    KirValue *is_near = both(is_below(magnitude(z.real), 0.5), is_below(magnitude(z.imaginary), 1));
    return (Pair){choose(is_near, near, far.real), far.imaginary};
}

static Pair power(Pair base, Pair exponent)
{
    Pair result = exponential(product(exponent, logarithm(base)));
    KirValue *is_real = is_equal(exponent.imaginary, 0);
    KirValue *is_positive = both(is_real, is_above(exponent.real, 0));
    KirValue *is_negative = both(is_real, is_below(exponent.real, 0));
    KirValue *is_zero = pair_is(base, 0), *is_infinity = pair_is(base, INFINITY);
    result = pair_except(result, is_zero, NAN, NAN);
    result = pair_except(result, both(is_infinity, is_positive), INFINITY, 0);
    result = pair_except(result, either(both(is_zero, is_positive), both(is_infinity, is_negative)),
                         0, 0);
    return pair_except(result, either(pair_is(exponent, 0), pair_is(base, 1)), 1, 0);
}

/* Trigonometry */

static KirValue *grows_without_angle(Pair z)
{
    return both(is_infinite(z.imaginary), invert(is_finite(z.real)));
}

static Pair sine(Pair z)
{
    Hyperbolic h = maths_hyperbolic(z.imaginary);
    Pair result = {damped_product(maths_sin(z.real), h.cosh, h.factor),
                   damped_product(h.sinh, maths_cos(z.real), h.factor)};
    return pair_except(result, grows_without_angle(z), NAN, INFINITY);
}

static Pair cosine(Pair z)
{
    Hyperbolic h = maths_hyperbolic(z.imaginary);
    KirValue *sin = maths_sin(z.real);
    KirValue *imaginary =
        choose(is_equal(h.sinh, 0), times_sign(h.sinh, sin), damped_product(sin, h.sinh, h.factor));
    Pair result = {multiply(multiply(maths_cos(z.real), h.cosh), h.factor), negate(imaginary)};
    return pair_except(result, grows_without_angle(z), INFINITY, NAN);
}

static Pair hyperbolic_tangent(Pair z)
{
    /* Beyond this limit the real part is one, and the imaginary part has underflowed. */
    double limit = is_single(z.real) ? 44.5 : 355;
    Hyperbolic h = maths_hyperbolic(between(z.real, -limit, limit));
    KirValue *sinh = multiply(h.sinh, h.factor), *cosh = multiply(h.cosh, h.factor);
    KirValue *sin = maths_sin(z.imaginary), *cos = maths_cos(z.imaginary);
    KirValue *scale = multiply_add(sinh, sinh, multiply(cos, cos));
    Pair result = {divide(multiply(sinh, cosh), scale), divide(multiply(sin, cos), scale)};
    Pair level = {times_sign(number(sinh, 1), z.real), sign_bit(result.imaginary)};
    result = pair_choose(is_infinite(z.real), level, result);
    return (Pair){choose(is_equal(z.real, 0), z.real, result.real),
                  choose(is_equal(z.imaginary, 0), z.imaginary, result.imaginary)};
}

static Pair arc_tangent(Pair y, Pair x)
{
    Pair radius = square_root(pair_add(product(x, x), product(y, y)));
    return over_i(logarithm(quotient(pair_add(x, times_i(y)), radius)));
}

/* The order is lexicographic, and NaN wins. */
static Pair pair_extreme(bool maximum, Pair a, Pair b)
{
    KirValue *is_less =
        choose(compare(KIR_EQ, a.real, b.real), compare(KIR_LT, a.imaginary, b.imaginary),
               compare(KIR_LT, a.real, b.real));
    KirValue *takes_b = either(is_nan(b.real), maximum ? is_less : invert(is_less));
    return pair_choose(both(takes_b, invert(is_nan(a.real))), b, a);
}

/* These chain several functions, each of which magnifies the errors of the last. */
static Pair compute_in_double(HloOp op, Pair a, Pair b)
{
    KirScalar scalar = a.real->type.scalar;
    a = pair_convert(a, KIR_F64);
    b = op == HLO_CBRT ? (Pair){number(a.real, 1.0 / 3), number(a.real, 0)}
                       : pair_convert(b, KIR_F64);
    return pair_convert(op == HLO_ATAN2 ? arc_tangent(a, b) : power(a, b), scalar);
}

static Pair exponential_of_two(Pair z)
{
    Pair wide = pair_convert(z, KIR_F64);
    return pair_convert(exponential(pair_scale(wide, number(wide.real, M_LN2))),
                        z.real->type.scalar);
}

static Pair compute(HloOp op, Pair a, Pair b)
{
    switch (op) {
    case HLO_COSINE: return cosine(a);
    case HLO_EXP: return exponential(a);
    case HLO_EXP2: return exponential_of_two(a);
    case HLO_EXPM1: return exponential_minus_one(a);
    case HLO_LOG: return logarithm(a);
    case HLO_LOG1P: return logarithm_plus_one(a);
    case HLO_LOG2: return pair_scale(logarithm(a), number(a.real, M_LOG2E));
    case HLO_LOGISTIC: return logistic(a);
    case HLO_NEGATE: return pair_negate(a);
    case HLO_RSQRT: return reciprocal_root(a);
    case HLO_SIGN: return sign_of(a);
    case HLO_SINE: return sine(a);
    case HLO_SQRT: return square_root(a);
    case HLO_TAN: return over_i(hyperbolic_tangent(times_i(a)));
    case HLO_TANH: return hyperbolic_tangent(a);
    case HLO_ADD: return pair_add(a, b);
    case HLO_DIVIDE: return quotient(a, b);
    case HLO_MAXIMUM:
    case HLO_MINIMUM: return pair_extreme(op == HLO_MAXIMUM, a, b);
    case HLO_MULTIPLY: return product(a, b);
    case HLO_SUBTRACT: return (Pair){subtract(a.real, b.real), subtract(a.imaginary, b.imaginary)};
    case HLO_ATAN2:
    case HLO_CBRT:
    case HLO_POWER: return compute_in_double(op, a, b);
    default: hlo_op_missing(op, "the kernels' complex arithmetic");
    }
}

Element element_complex_op(HloOp op, Element a, Element b)
{
    Pair z = {a.parts[0], a.parts[1]};
    if (op == HLO_ABS)
        return element_of(type_real_part(a.type), modulus(z));
    z = compute(op, z, (Pair){b.parts[0], b.parts[1]});
    return (Element){a.type, {z.real, z.imaginary}};
}
