/* What the bits of the ABI's floating-point types mean: conversions between double and any format,
 * which do not depend on the thread's floating-point mode. The plugin and xla-host both compile
 * this file, so it needs only the C library. It is not installed, and is no part of the stable ABI.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How a float format spells infinity and NaN. Only IEEE has infinities. */
typedef enum {
    SPECIALS_NONE,
    SPECIALS_IEEE,
    SPECIALS_NAN_ALL_ONES,
    SPECIALS_NAN_NEGATIVE_ZERO,
} FloatSpecials;

/* A format whose exponent and mantissa take all of its bits has no sign. */
typedef struct {
    int bits, exponent_bits, mantissa_bits, bias;
    FloatSpecials specials;
} FloatFormat;

enum { DOUBLE_MANTISSA_BITS = 52, DOUBLE_BIAS = 1023, DOUBLE_TOP_EXPONENT = 0x7ff };

static inline uint64_t low_ones(int count)
{
    return (UINT64_C(1) << count) - 1;
}

static inline double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double float_format_decode(const FloatFormat *format, uint64_t bits)
{
    if (format->bits == 64)
        return double_from_bits(bits);

    int width = format->exponent_bits + format->mantissa_bits;
    uint64_t sign = width < format->bits ? (bits >> width & 1) << 63 : 0;
    uint64_t magnitude = bits & low_ones(width);
    uint64_t exponent = magnitude >> format->mantissa_bits;
    uint64_t mantissa = magnitude & low_ones(format->mantissa_bits);
    uint64_t fraction = mantissa << (DOUBLE_MANTISSA_BITS - format->mantissa_bits);

    if (format->specials == SPECIALS_IEEE && exponent == low_ones(format->exponent_bits))
        return double_from_bits(sign | (uint64_t)DOUBLE_TOP_EXPONENT << 52 | fraction);
    if (format->specials == SPECIALS_NAN_ALL_ONES && magnitude == low_ones(width))
        return sign ? -NAN : NAN;
    if (format->specials == SPECIALS_NAN_NEGATIVE_ZERO && sign && !magnitude)
        return -NAN;
    if (exponent == 0 && format->mantissa_bits) {
        double subnormal = ldexp((double)mantissa, 1 - format->bias - format->mantissa_bits);
        return sign ? -subnormal : subnormal;
    }
    return double_from_bits(sign | (exponent + DOUBLE_BIAS - format->bias) << 52 | fraction);
}

static inline uint64_t shift_right_to_even(uint64_t value, int shift)
{
    if (shift >= 64)
        return 0;
    return (value + low_ones(shift - 1) + (value >> shift & 1)) >> shift;
}

/* Rounds a double's magnitude to the format's, as if its exponent had no upper limit. */
static inline uint64_t round_magnitude(const FloatFormat *format, uint64_t magnitude)
{
    int exponent = (int)(magnitude >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS + format->bias;
    uint64_t significand = (magnitude & low_ones(DOUBLE_MANTISSA_BITS)) | UINT64_C(1) << 52;
    int shift = DOUBLE_MANTISSA_BITS - format->mantissa_bits;
    if (exponent < 1)
        return shift_right_to_even(significand, shift + 1 - exponent);
    /* The leading one, and any carry out of the mantissa, add themselves to the exponent. */
    return ((uint64_t)(exponent - 1) << format->mantissa_bits) +
           shift_right_to_even(significand, shift);
}

/* Rounds to nearest even, and overflows as XLA's convert does. */
static inline uint64_t float_format_encode(const FloatFormat *format, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (format->bits == 64)
        return bits;

    int width = format->exponent_bits + format->mantissa_bits;
    uint64_t sign_bit = UINT64_C(1) << width, sign = bits >> 63 ? sign_bit : 0;
    uint64_t wide = bits & low_ones(63);
    bool is_nan = wide > (uint64_t)DOUBLE_TOP_EXPONENT << DOUBLE_MANTISSA_BITS;
    uint64_t magnitude = round_magnitude(format, wide), largest = low_ones(width);

    switch (format->specials) {
    case SPECIALS_IEEE: {
        uint64_t infinity = low_ones(format->exponent_bits) << format->mantissa_bits;
        if (!is_nan)
            return sign | (magnitude < infinity ? magnitude : infinity);
        uint64_t payload = wide >> (DOUBLE_MANTISSA_BITS - format->mantissa_bits) & largest;
        return sign | infinity | payload | UINT64_C(1) << (format->mantissa_bits - 1);
    }
    case SPECIALS_NAN_ALL_ONES:
        if (!format->mantissa_bits && (sign || !wide))
            return largest; /* a format of exponents alone has no sign and no zero */
        if (width == format->bits && sign)
            return wide ? largest : 0;
        return sign | (magnitude < largest ? magnitude : largest);
    case SPECIALS_NAN_NEGATIVE_ZERO:
        return magnitude > largest ? sign_bit : magnitude ? sign | magnitude : 0;
    case SPECIALS_NONE: break;
    }
    /* XLA turns NaN into -0 in a format that has none. */
    return is_nan ? sign_bit : sign | (magnitude < largest ? magnitude : largest);
}
