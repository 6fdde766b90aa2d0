/* Conversions between element types. The narrow float formats are in format.c. */
#include "emit/element/parts.h"

static KirScalar integer_scalar(ElementType type)
{
    return type_bits(type) == 64 ? KIR_I64 : KIR_I32;
}

static Element integer_to_integer(Element element, ElementType type)
{
    KirValue *value = element.parts[0];
    bool is_signed = type_kind(element.type) == KIND_SIGNED;
    if (!is_signed && value->type.scalar == KIR_I32 && integer_scalar(type) == KIR_I64)
        return element_of(type, kir_cast(builder_of(value), KIR_ZERO_EXTEND, value, KIR_I64));
    value = convert(value, integer_scalar(type));
    bool fits =
        type_bits(type) > type_bits(element.type) && (!is_signed || type_kind(type) == KIND_SIGNED);
    return fits ? element_of(type, value) : element_wrap(type, value);
}

/* The IR converts only signed integers. Each of these detours rounds once. */
static KirValue *integer_to_float(Element element, KirScalar scalar)
{
    KirValue *value = element.parts[0];
    if (element.type == TYPE_U32) {
        KirValue *high = convert(with_bits(KIR_SHR, value, 16), scalar);
        KirValue *low = convert(with_bits(KIR_AND, value, 0xffff), scalar);
        return multiply_add(high, number(high, 65536), low);
    }
    if (element.type != TYPE_U64)
        return convert(value, scalar);
    KirValue *is_large = compare(KIR_LT, value, integer(value, 0));
    KirValue *half = either(with_bits(KIR_SHR, value, 1), with_bits(KIR_AND, value, 1));
    KirValue *result = convert(choose(is_large, half, value), scalar);
    return choose(is_large, add(result, result), result);
}

/* Truncates and saturates. NaN becomes zero. */
static KirValue *float_to_integer(KirValue *value, ElementType type)
{
    bool is_signed = type_kind(type) == KIND_SIGNED;
    int digits = type_bits(type) - is_signed;
    KirScalar scalar = integer_scalar(type);
    double limit = ldexp(1, digits);
    KirValue *bounded = extreme(KIR_MAX, value, number(value, is_signed ? -limit : 0));
    if (is_signed)
        bounded = except(bounded, is_nan(value), 0);
    if (digits <= mantissa_width(value) && digits < 32)
        return convert(extreme(KIR_MIN, bounded, number(value, limit - 1)), scalar);

    KirValue *result = convert(bounded, scalar);
    if (!is_signed) {
        KirValue *upper = convert(with_number(KIR_SUB, bounded, limit / 2), scalar);
        result = choose(is_below(bounded, limit / 2), result,
                        with_bits(KIR_XOR, upper, kir_sign_bit(scalar)));
    }
    return choose(is_below(bounded, limit), result, integer(result, low_bits(digits)));
}

static Element convert_real(Element element, ElementType type)
{
    if (element.type == type)
        return element;
    if (type_is_float(element.type)) {
        KirValue *value = element_decode(element);
        if (type_is_float(type))
            return element_encode(type, value);
        return element_of(type, type == TYPE_PRED ? compare(KIR_NE, value, number(value, 0))
                                                  : float_to_integer(value, type));
    }
    if (element.type == TYPE_PRED) {
        KirBuilder *builder = builder_of(element.parts[0]);
        Element one = element_of(TYPE_S32, kir_integer(builder, KIR_I32, 1));
        Element zero = element_of(TYPE_S32, kir_integer(builder, KIR_I32, 0));
        return element_select(builder, element.parts[0], convert_real(one, type),
                              convert_real(zero, type));
    }
    if (type == TYPE_PRED)
        return element_from_bits(type, element.parts[0]);
    if (type_is_integer(type))
        return integer_to_integer(element, type);
    KirValue *value = integer_to_float(element, type == TYPE_F64 ? KIR_F64 : KIR_F32);
    if (type == TYPE_BF16 && type_bits(element.type) <= 8) /* there is nothing to round */
        return element_of(type, with_bits(KIR_SHR, element_bits(element_of(TYPE_F32, value)), 16));
    return element_encode(type, value);
}

Element element_convert(KirBuilder *builder, Element element, ElementType type)
{
    ElementType part = type_real_part(type);
    Element result = {type, {convert_real(element_part(element, 0), part).parts[0]}};
    if (part != type)
        result.parts[1] = element.parts[1] ? convert_real(element_part(element, 1), part).parts[0]
                                           : kir_float(builder, element_scalar(type), 0);
    return result;
}

Element element_from_index(KirBuilder *builder, ElementType type, KirValue *index)
{
    ElementType source = index->type.scalar == KIR_I32 ? TYPE_S32 : TYPE_S64;
    return element_convert(builder, element_of(source, index), type);
}

Element element_reduce_precision(Element element, int exponent_bits, int mantissa_bits)
{
    KirBuilder *builder = builder_of(element.parts[0]);
    ElementType type = element.type;
    if (type_bits(type) < 16)
        type = type_is_unsigned_float(type) ? TYPE_F32 : TYPE_F16;
    KirValue *bits = element_bits(element_convert(builder, element, type));
    bits = element_reduce_bits(&type_table[type], bits, exponent_bits, mantissa_bits);
    return element_convert(builder, element_from_bits(type, bits), element.type);
}
