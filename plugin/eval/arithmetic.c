#include "eval/arithmetic.h"

#include <math.h>

static bool integer_less(bool is_signed, Number a, Number b)
{
    return is_signed ? a.integer < b.integer : a.bits < b.bits;
}

static uint64_t integer_divide(bool is_signed, Number a, Number b)
{
    if (b.bits == 0)
        return UINT64_MAX;
    if (!is_signed)
        return a.bits / b.bits;
    return b.integer == -1 ? -a.bits : (uint64_t)(a.integer / b.integer);
}

static uint64_t integer_power(bool is_signed, Number base, Number exponent)
{
    if (is_signed && exponent.integer < 0 && base.integer != 1 && base.integer != -1)
        return 0;
    uint64_t result = 1;
    for (; exponent.bits; exponent.bits >>= 1, base.bits *= base.bits)
        if (exponent.bits & 1)
            result *= base.bits;
    return result;
}

uint64_t eval_integer_op(HloOp op, ElementType type, Number a, Number b)
{
    bool is_signed = type_kind(type) == KIND_SIGNED;
    int bits = type_bits(type);
    uint64_t pattern = a.bits & number_mask(bits), shift = b.bits & number_mask(bits);
    bool shifts_out = shift >= (uint64_t)bits;
    switch (op) {
    case HLO_ABS: return is_signed && a.integer < 0 ? -a.bits : a.bits;
    case HLO_COUNT_LEADING_ZEROS: return pattern ? __builtin_clzll(pattern) - (64 - bits) : bits;
    case HLO_NEGATE: return -a.bits;
    case HLO_NOT: return pattern ^ number_mask(bits);
    case HLO_POPCNT: return __builtin_popcountll(pattern);
    case HLO_SIGN: return is_signed && a.integer < 0 ? UINT64_MAX : a.bits != 0;
    case HLO_ADD: return a.bits + b.bits;
    case HLO_AND: return a.bits & b.bits;
    case HLO_DIVIDE: return integer_divide(is_signed, a, b);
    case HLO_MAXIMUM: return integer_less(is_signed, a, b) ? b.bits : a.bits;
    case HLO_MINIMUM: return integer_less(is_signed, a, b) ? a.bits : b.bits;
    case HLO_MULTIPLY: return a.bits * b.bits;
    case HLO_OR: return a.bits | b.bits;
    case HLO_POWER: return integer_power(is_signed, a, b);
    case HLO_REMAINDER: return a.bits - integer_divide(is_signed, a, b) * b.bits;
    case HLO_SHIFT_LEFT: return shifts_out ? 0 : pattern << shift;
    case HLO_SHIFT_RIGHT_ARITHMETIC:
        return number_sign_extend(pattern, bits) >> (shifts_out ? 63 : shift);
    case HLO_SHIFT_RIGHT_LOGICAL: return shifts_out ? 0 : pattern >> shift;
    case HLO_SUBTRACT: return a.bits - b.bits;
    case HLO_XOR: return a.bits ^ b.bits;
    default: hlo_op_missing(op, "the evaluator's integer arithmetic");
    }
}

/* NaN wins, and -0 is less than +0. */
static double real_extreme(bool maximum, double a, double b)
{
    if (isnan(a) || isnan(b))
        return isnan(a) ? a : b;
    bool a_is_less = a == b ? signbit(a) : a < b;
    return a_is_less == maximum ? b : a;
}

/* log z - 1 / 2z - digamma(z), for a large z. */
static long double digamma_series(long double z)
{
    long double r = 1 / (z * z);
    return r * (1.0L / 12 - r * (1.0L / 120 - r * (1.0L / 252 - r * (1.0L / 240 - r / 132))));
}

/* The recurrence leads to where the asymptotic series is exact enough. Each term is taken less its
 * value at the positive root, so that nothing cancels there. */
static long double digamma(long double x)
{
    const double root = 1.4616321449683622, root_rest = 9.549995429965697e-17;
    if (x == 0 || x == INFINITY)
        return x == 0 ? -1 / x : x;
    long double pi = acosl(-1), rest = x - roundl(x), sum = 0;
    if (x < 0)
        return rest == 0 ? NAN : digamma(1 - x) - (fabsl(rest) == 0.5 ? 0 : pi / tanl(pi * rest));
    long double gap = x - root - root_rest, at_root = (long double)root + root_rest;
    for (int k = 63; k >= 0; k--)
        sum += gap / ((x + k) * (at_root + k));
    long double z = x + 64, z_root = at_root + 64;
    return log1pl(gap / z_root) + gap / (2 * z * z_root) -
           (digamma_series(z) - digamma_series(z_root)) + sum;
}

double eval_real_op(HloOp op, double a, double b)
{
    switch (op) {
    case HLO_ABS: return fabs(a);
    case HLO_ACOS: return acos(a);
    case HLO_ACOSH: return acosh(a);
    case HLO_ASIN: return asin(a);
    case HLO_ASINH: return asinh(a);
    case HLO_ATANH: return atanh(a);
    case HLO_CBRT: return cbrt(a);
    case HLO_CEIL: return ceil(a);
    case HLO_COSH: return cosh(a);
    case HLO_COSINE: return cos(a);
    case HLO_DIGAMMA: return (double)digamma(a);
    case HLO_ERF: return erf(a);
    case HLO_EXP: return exp(a);
    case HLO_EXP2: return exp2(a);
    case HLO_EXPM1: return expm1(a);
    case HLO_FLOOR: return floor(a);
    case HLO_LGAMMA: return (double)lgammal_r(a, &(int){0});
    case HLO_LOG: return log(a);
    case HLO_LOG1P: return log1p(a);
    case HLO_LOG2: return log2(a);
    case HLO_LOGISTIC: return 1 / (1 + exp(-a));
    case HLO_NEGATE: return -a;
    case HLO_ROUND_NEAREST_AFZ: return round(a);
    case HLO_ROUND_NEAREST_EVEN: return nearbyint(a);
    case HLO_RSQRT: return 1 / sqrt(a);
    case HLO_SIGN: return a == 0 || isnan(a) ? a : copysign(1, a);
    case HLO_SINE: return sin(a);
    case HLO_SINH: return sinh(a);
    case HLO_SQRT: return sqrt(a);
    case HLO_TAN: return tan(a);
    case HLO_TANH: return tanh(a);
    case HLO_ADD: return a + b;
    case HLO_ATAN2: return atan2(a, b);
    case HLO_DIVIDE: return a / b;
    case HLO_MAXIMUM: return real_extreme(true, a, b);
    case HLO_MINIMUM: return real_extreme(false, a, b);
    case HLO_MULTIPLY: return a * b;
    case HLO_POWER: return b == 0 || a == 1 ? 1 : pow(a, b); /* even beside a signalling NaN */
    case HLO_REMAINDER: return fmod(a, b);
    case HLO_SUBTRACT: return a - b;
    default: hlo_op_missing(op, "the evaluator's float arithmetic");
    }
}

static double complex complex_expm1(double complex z)
{
    double x = creal(z), y = cimag(z);
    if (y == 0)
        return number_pair(expm1(x), y);
    if (fabs(x) > 1)
        return cexp(z) - 1;
    double half_sine = sin(y / 2);
    return number_pair(expm1(x) * cos(y) - 2 * half_sine * half_sine, exp(x) * sin(y));
}

static double complex complex_log1p(double complex z)
{
    long double x = creal(z), y = cimag(z);
    if (!(cabs(z) < 0.5))
        return clog(number_pair(1 + creal(z), cimag(z)));
    return number_pair((double)log1pl(x * (2 + x) + y * y) / 2, (double)atan2l(y, 1 + x));
}

static double complex complex_rsqrt(double complex z)
{
    if (z == 0)
        return number_pair(INFINITY, NAN);
    if (isinf(creal(z)) || isinf(cimag(z)))
        return number_pair(0, -copysign(0, cimag(z)));
    return (double complex)(conj(csqrt(z)) / cabsl(z));
}

static double complex complex_power(double complex base, double complex exponent)
{
    if (exponent == 0 || base == 1)
        return 1;
    if (cimag(exponent) == 0 && base == 0 && creal(exponent) > 0)
        return 0;
    if (cimag(exponent) == 0 && base == INFINITY && !isnan(creal(exponent)))
        return creal(exponent) > 0 ? INFINITY : 0;
    if (base == 0)
        return number_pair(NAN, NAN);
    return (double complex)cexpl(exponent * clogl(base));
}

static double complex complex_atan2(double complex y, double complex x)
{
    double complex squares = number_multiply_pairs(x, x) + number_multiply_pairs(y, y);
    double complex turned = number_pair(creal(x) - cimag(y), cimag(x) + creal(y));
    double complex logarithm = clog(turned / csqrt(squares));
    return number_pair(cimag(logarithm), -creal(logarithm));
}

/* The order is lexicographic, and NaN wins. */
static double complex complex_extreme(bool maximum, double complex a, double complex b)
{
    if (isnan(creal(a)) || isnan(creal(b)))
        return isnan(creal(a)) ? a : b;
    bool a_is_less = creal(a) == creal(b) ? cimag(a) < cimag(b) : creal(a) < creal(b);
    return a_is_less == maximum ? b : a;
}

double complex eval_complex_op(HloOp op, double complex a, double complex b)
{
    switch (op) {
    case HLO_CBRT: return complex_power(a, 1.0 / 3);
    case HLO_COSINE: return ccos(a);
    case HLO_EXP: return cexp(a);
    case HLO_EXP2: return cexp(a * M_LN2);
    case HLO_EXPM1: return complex_expm1(a);
    case HLO_LOG: return clog(a);
    case HLO_LOG1P: return complex_log1p(a);
    case HLO_LOG2: return clog(a) * M_LOG2E;
    case HLO_LOGISTIC: return 1 / (1 + cexp(-a));
    case HLO_RSQRT: return complex_rsqrt(a);
    case HLO_SIGN: return a == 0 ? a : number_pair(creal(a) / cabs(a), cimag(a) / cabs(a));
    case HLO_SINE: return csin(a);
    case HLO_SQRT: return csqrt(a);
    case HLO_TAN: return ctan(a);
    case HLO_TANH: return ctanh(a);
    case HLO_ADD: return a + b;
    case HLO_ATAN2: return complex_atan2(a, b);
    case HLO_DIVIDE: return a / b;
    case HLO_MAXIMUM: return complex_extreme(true, a, b);
    case HLO_MINIMUM: return complex_extreme(false, a, b);
    case HLO_MULTIPLY: return number_multiply_pairs(a, b);
    case HLO_POWER: return complex_power(a, b);
    case HLO_SUBTRACT: return a - b;
    default: hlo_op_missing(op, "the evaluator's complex arithmetic");
    }
}
