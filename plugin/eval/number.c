#include "eval/number.h"

#include <math.h>
#include <string.h>

uint64_t number_load_bits(ElementType type, const void *element)
{
    uint64_t bits = 0;
    switch (type_size(type)) {
    case 1:
        bits = *(const uint8_t *)element;
        return type == TYPE_PRED ? bits != 0 : bits & number_mask(type_bits(type));
    case 2: memcpy(&bits, element, 2); return bits;
    case 4: memcpy(&bits, element, 4); return bits;
    default: memcpy(&bits, element, 8); return bits;
    }
}

void number_store_bits(ElementType type, void *element, uint64_t bits)
{
    switch (type_size(type)) {
    case 1: *(uint8_t *)element = bits & number_mask(type_bits(type)); break;
    case 2: memcpy(element, &bits, 2); break;
    case 4: memcpy(element, &bits, 4); break;
    default: memcpy(element, &bits, 8); break;
    }
}

static double load_real(ElementType type, const void *element)
{
    if (type == TYPE_F32) {
        float value;
        memcpy(&value, element, sizeof value);
        return value;
    }
    if (type == TYPE_F64) {
        double value;
        memcpy(&value, element, sizeof value);
        return fabs(value) < 0x1p-1022 ? copysign(0, value) : value;
    }
    double value = float_decode(type, number_load_bits(type, element));
    return fabs(value) < 0x1p-126 ? copysign(0, value) : value;
}

static void store_real(ElementType type, void *element, double value)
{
    float single = (float)value;
    if (type == TYPE_F32)
        memcpy(element, &single, sizeof single);
    else if (type == TYPE_F64)
        memcpy(element, &value, sizeof value);
    else
        number_store_bits(type, element, float_encode(type, single));
}

Number number_load(ElementType type, const void *element)
{
    switch (type_kind(type)) {
    case KIND_FLOAT: return (Number){.real = load_real(type, element)};
    case KIND_COMPLEX: return (Number){.pair = number_load_inexact(type, element)};
    case KIND_SIGNED:
        return (Number){.integer =
                            number_sign_extend(number_load_bits(type, element), type_bits(type))};
    default: return (Number){.bits = number_load_bits(type, element)};
    }
}

void number_store(ElementType type, void *element, Number number)
{
    switch (type_kind(type)) {
    case KIND_FLOAT: store_real(type, element, number.real); break;
    case KIND_COMPLEX: number_store_inexact(type, element, number.pair); break;
    case KIND_PRED: number_store_bits(type, element, number.bits != 0); break;
    default: number_store_bits(type, element, number.bits); break;
    }
}

double complex number_load_inexact(ElementType type, const void *element)
{
    ElementType part = type_real_part(type);
    double imaginary = part == type ? 0 : load_real(part, (const char *)element + type_size(part));
    return number_pair(load_real(part, element), imaginary);
}

void number_store_inexact(ElementType type, void *element, double complex value)
{
    ElementType part = type_real_part(type);
    store_real(part, element, creal(value));
    if (part != type)
        store_real(part, (char *)element + type_size(part), cimag(value));
}

/* Truncates and saturates. NaN becomes zero. */
static uint64_t real_to_integer(double value, ElementType type)
{
    bool is_signed = type_kind(type) == KIND_SIGNED;
    uint64_t highest = number_mask(type_bits(type)) >> is_signed;
    double limit = ldexp(1, type_bits(type) - is_signed);
    if (isnan(value))
        return 0;
    if (value >= limit)
        return highest;
    if (!is_signed)
        return value > 0 ? (uint64_t)value : 0;
    return value <= -limit ? ~highest : (uint64_t)(int64_t)value;
}

static void convert_integer(ElementType from, Number number, ElementType to, void *out_element)
{
    bool is_signed = type_kind(from) == KIND_SIGNED;
    if (to == TYPE_F64)
        number.real = is_signed ? (double)number.integer : (double)number.bits;
    else if (type_is_float(to))
        number.real = is_signed ? (float)number.integer : (float)number.bits;
    number_store(to, out_element, number);
}

static void convert_real(ElementType from, const void *element, ElementType to, void *out_element)
{
    if (!type_is_float(to)) {
        double value = load_real(from, element);
        number_store_bits(to, out_element,
                          to == TYPE_PRED ? value != 0 : real_to_integer(value, to));
    } else if (to == TYPE_F64 || (from == TYPE_F64 && type_bits(to) >= 16)) {
        /* XLA:CPU takes these through the processor's conversion between f32 and f64. */
        store_real(to, out_element, load_real(from, element));
    } else {
        double value = float_decode(from, number_load_bits(from, element));
        number_store_bits(to, out_element, float_encode(to, value));
    }
}

void number_convert(ElementType from, const void *element, ElementType to, void *out_element)
{
    if (from == to) {
        memmove(out_element, element, type_size(to));
    } else if (type_is_complex(to)) {
        ElementType from_part = type_real_part(from), to_part = type_real_part(to);
        char *imaginary = (char *)out_element + type_size(to_part);
        number_convert(from_part, element, to_part, out_element);
        if (type_is_complex(from))
            number_convert(from_part, (const char *)element + type_size(from_part), to_part,
                           imaginary);
        else
            number_store_bits(to_part, imaginary, 0);
    } else if (type_is_complex(from)) {
        number_convert(type_real_part(from), element, to, out_element);
    } else if (type_is_float(from)) {
        convert_real(from, element, to, out_element);
    } else {
        convert_integer(from, number_load(from, element), to, out_element);
    }
}

uint64_t number_order_key(ElementType type, const void *element)
{
    const TypeInfo *info = &type_table[type];
    uint64_t bits = number_load_bits(type, element);
    uint64_t sign = (uint64_t)1 << (info->bits - 1);
    if (info->kind == KIND_SIGNED)
        return bits ^ sign;
    if (info->kind != KIND_FLOAT || type_is_unsigned_float(type))
        return bits;
    if (!(bits & sign))
        return bits | sign;
    /* Where NaN is spelled as a negative zero, it has the sign bit, and so comes first. */
    return (info->specials == SPECIALS_NAN_NEGATIVE_ZERO ? -bits : ~bits) & (sign - 1);
}

int64_t number_load_index(ElementType type, const void *element)
{
    Number number = number_load(type, element);
    return type == TYPE_U64 && number.bits > INT64_MAX ? INT64_MAX : number.integer;
}
