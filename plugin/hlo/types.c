/* The table of element types, and conversions between double and every float format. */
#include "hlo/types.h"

#include <math.h>
#include <string.h>

const TypeInfo type_table[TYPE_COUNT] = {
#define TYPE(id, name, kind, bits, exponent, mantissa, bias, specials, xla, pjrt)              \
    {name, KIND_##kind, bits, exponent, mantissa, bias, SPECIALS_##specials, ((bits) + 7) / 8, \
     xla,  pjrt},
#include "hlo/types.def"
#undef TYPE
};

enum { DOUBLE_MANTISSA_BITS = 52, DOUBLE_BIAS = 1023, DOUBLE_TOP_EXPONENT = 0x7ff };

bool type_from_name(const char *name, size_t length, ElementType *out_type)
{
    for (int type = TYPE_COUNT - 1; length && type >= 0; type--) {
        const char *known = type_table[type].name;
        if (known[0] == name[0] && strlen(known) == length && memcmp(known, name, length) == 0) {
            *out_type = (ElementType)type;
            return true;
        }
    }
    return false;
}

bool type_from_xla_number(int number, ElementType *out_type)
{
    switch (number) {
#define TYPE(id, name, kind, bits, exponent, mantissa, bias, specials, xla, pjrt) \
    case xla:                                                                     \
        *out_type = TYPE_##id;                                                    \
        return true;
#include "hlo/types.def"
#undef TYPE
    default: return false;
    }
}

bool type_from_pjrt_number(int number, ElementType *out_type)
{
    switch (number) {
#define TYPE(id, name, kind, bits, exponent, mantissa, bias, specials, xla, pjrt) \
    case pjrt:                                                                    \
        *out_type = TYPE_##id;                                                    \
        return number != 0;
#include "hlo/types.def"
#undef TYPE
    default: return false;
    }
}

ElementType type_integer(int bits, bool is_signed)
{
    return (ElementType)((is_signed ? TYPE_S1 : TYPE_U1) + __builtin_ctz((unsigned)bits));
}

static uint64_t ones(int count)
{
    return (UINT64_C(1) << count) - 1;
}

static double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

double float_decode(ElementType type, uint64_t bits)
{
    const TypeInfo *format = &type_table[type_real_part(type)];
    if (format->bits == 64)
        return double_from_bits(bits);

    int width = format->exponent_bits + format->mantissa_bits;
    uint64_t sign = width < format->bits ? (bits >> width & 1) << 63 : 0;
    uint64_t magnitude = bits & ones(width);
    uint64_t exponent = magnitude >> format->mantissa_bits;
    uint64_t mantissa = magnitude & ones(format->mantissa_bits);
    uint64_t fraction = mantissa << (DOUBLE_MANTISSA_BITS - format->mantissa_bits);

    if (format->specials == SPECIALS_IEEE && exponent == ones(format->exponent_bits))
        return double_from_bits(sign | (uint64_t)DOUBLE_TOP_EXPONENT << 52 | fraction);
    if (format->specials == SPECIALS_NAN_ALL_ONES && magnitude == ones(width))
        return sign ? -NAN : NAN;
    if (format->specials == SPECIALS_NAN_NEGATIVE_ZERO && sign && !magnitude)
        return -NAN;
    if (exponent == 0 && format->mantissa_bits) {
        double subnormal = ldexp((double)mantissa, 1 - format->bias - format->mantissa_bits);
        return sign ? -subnormal : subnormal;
    }
    return double_from_bits(sign | (exponent + DOUBLE_BIAS - format->bias) << 52 | fraction);
}

static uint64_t shift_right_to_even(uint64_t value, int shift)
{
    if (shift >= 64)
        return 0;
    return (value + ones(shift - 1) + (value >> shift & 1)) >> shift;
}

/* Rounds a double's magnitude to the format's, as if its exponent had no upper limit. */
static uint64_t round_magnitude(const TypeInfo *format, uint64_t magnitude)
{
    int exponent = (int)(magnitude >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS + format->bias;
    uint64_t significand = (magnitude & ones(DOUBLE_MANTISSA_BITS)) | UINT64_C(1) << 52;
    int shift = DOUBLE_MANTISSA_BITS - format->mantissa_bits;
    if (exponent < 1)
        return shift_right_to_even(significand, shift + 1 - exponent);
    /* The leading one, and any carry out of the mantissa, add themselves to the exponent. */
    return ((uint64_t)(exponent - 1) << format->mantissa_bits) +
           shift_right_to_even(significand, shift);
}

uint64_t float_encode(ElementType type, double value)
{
    const TypeInfo *format = &type_table[type_real_part(type)];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (format->bits == 64)
        return bits;

    int width = format->exponent_bits + format->mantissa_bits;
    uint64_t sign_bit = UINT64_C(1) << width, sign = bits >> 63 ? sign_bit : 0;
    uint64_t wide = bits & ones(63);
    bool is_nan = wide > (uint64_t)DOUBLE_TOP_EXPONENT << DOUBLE_MANTISSA_BITS;
    uint64_t magnitude = round_magnitude(format, wide), largest = ones(width);

    switch (format->specials) {
    case SPECIALS_IEEE: {
        uint64_t infinity = ones(format->exponent_bits) << format->mantissa_bits;
        if (!is_nan)
            return sign | (magnitude < infinity ? magnitude : infinity);
        uint64_t payload = wide >> (DOUBLE_MANTISSA_BITS - format->mantissa_bits) & largest;
        return sign | infinity | payload | UINT64_C(1) << (format->mantissa_bits - 1);
    }
    case SPECIALS_NAN_ALL_ONES:
        if (!format->mantissa_bits && (sign || !wide))
            return largest; /* a format of exponents alone has no sign and no zero */
        if (type_is_unsigned_float(type) && sign)
            return wide ? largest : 0;
        return sign | (magnitude < largest ? magnitude : largest);
    case SPECIALS_NAN_NEGATIVE_ZERO:
        return magnitude > largest ? sign_bit : magnitude ? sign | magnitude : 0;
    case SPECIALS_NONE: break;
    }
    /* XLA turns NaN into -0 in a format that has none. */
    return is_nan ? sign_bit : sign | (magnitude < largest ? magnitude : largest);
}
