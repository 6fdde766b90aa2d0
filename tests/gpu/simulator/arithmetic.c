/* Where a card's arithmetic differs from the host's. */
#include "gpu/simulator/arithmetic.h"

#include <math.h>

#include "base/float_mode.h"

/* One sign bit, and the rest of 16 for the exponent. */
static int bias_of(int mantissa_bits)
{
    return (1 << (14 - mantissa_bits)) - 1;
}

double half_to_double(uint16_t bits, int mantissa_bits)
{
    int bias = bias_of(mantissa_bits), one = 1 << mantissa_bits;
    int exponent = (bits & 0x7fff) >> mantissa_bits, mantissa = bits & (one - 1);
    double magnitude = exponent == 2 * bias + 1 ? (mantissa ? NAN : INFINITY)
                       : exponent == 0          ? ldexp(mantissa, 1 - bias - mantissa_bits)
                                       : ldexp(one + mantissa, exponent - bias - mantissa_bits);
    return bits >> 15 ? -magnitude : magnitude;
}

uint16_t half_from_double(double value, int mantissa_bits)
{
    int bias = bias_of(mantissa_bits), infinity = (2 * bias + 1) << mantissa_bits;
    if (isnan(value))
        return 0x7fff;
    double magnitude = fmin(fabs(value), ldexp(2, bias));
    int exponent = magnitude < ldexp(1, 1 - bias) ? 1 - bias : ilogb(magnitude);
    int bits = ((exponent + bias - 1) << mantissa_bits) +
               (int)rint(ldexp(magnitude, mantissa_bits - exponent));
    return (uint16_t)((signbit(value) ? 0x8000 : 0) | (bits < infinity ? bits : infinity));
}

static float canonical(float value)
{
    static const union {
        uint32_t bits;
        float value;
    } nan = {0x7fffffff};
    return isnan(value) ? nan.value : value;
}

static float single(char operation, float a, float b, float c)
{
    switch (operation) {
    case '+': return canonical(a + b);
    case '-': return canonical(a - b);
    case '*': return canonical(a * b);
    case '/': return canonical(a / b);
    case 'r': return canonical(sqrtf(a));
    default: return canonical(fmaf(a, b, c));
    }
}

static double twice_as_is(char operation, double a, double b, double c)
{
    switch (operation) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case 'r': return sqrt(a);
    default: return fma(a, b, c);
    }
}

static double twice(char operation, double a, double b, double c)
{
    /* Called through a pointer, it cannot be moved across the changes of mode. */
    static double (*volatile const compute)(char, double, double, double) = twice_as_is;
    FloatMode saved = float_mode_switch(false);
    double result = compute(operation, a, b, c);
    float_mode_restore(saved);
    return result;
}

static long long truncate_saturating(double value, int bits)
{
    long long most = bits == 32 ? INT32_MAX : INT64_MAX;
    if (isnan(value))
        return bits == 32 ? 0 : INT64_MIN;
    return value >= (double)most          ? most
           : value <= (double)(-most - 1) ? -most - 1
                                          : (long long)value;
}

static float from_half(unsigned short bits)
{
    return canonical((float)half_to_double(bits, F16_MANTISSA_BITS));
}

static unsigned short to_half(float value)
{
    return half_from_double(value, F16_MANTISSA_BITS);
}

void arithmetic_install(Machine *machine)
{
    machine->single = single;
    machine->twice = twice;
    machine->truncate = truncate_saturating;
    machine->from_half = from_half;
    machine->to_half = to_half;
}
