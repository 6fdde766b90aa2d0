/* How an element is held in the IR's types, which all the other files build on. */
#include "emit/element/parts.h"

KirScalar element_scalar(ElementType type)
{
    switch (type) {
    case TYPE_PRED: return KIR_PRED;
    case TYPE_S64:
    case TYPE_U64: return KIR_I64;
    case TYPE_F32:
    case TYPE_C64: return KIR_F32;
    case TYPE_F64:
    case TYPE_C128: return KIR_F64;
    default: return KIR_I32;
    }
}

KirValue *element_extend(KirValue *value, int bits, bool is_signed)
{
    int spare = bit_width(value) - bits;
    if (!is_signed)
        return with_bits(KIR_AND, value, low_bits(bits));
    return with_bits(KIR_SAR, with_bits(KIR_SHL, value, spare), spare);
}

Element element_wrap(ElementType type, KirValue *value)
{
    return element_of(type, element_extend(value, type_bits(type), type_kind(type) == KIND_SIGNED));
}

KirValue *element_bits(Element element)
{
    KirValue *value = element.parts[0];
    if (element.type == TYPE_PRED) {
        KirBuilder *builder = builder_of(value);
        return choose(value, kir_integer(builder, KIR_I32, 1), kir_integer(builder, KIR_I32, 0));
    }
    if (type_kind(element.type) == KIND_SIGNED)
        return element_extend(value, type_bits(element.type), false);
    return as_bits(value);
}

Element element_from_bits(ElementType type, KirValue *bits)
{
    if (type == TYPE_PRED)
        return element_of(type, compare(KIR_NE, bits, integer(bits, 0)));
    if (type_kind(type) == KIND_SIGNED)
        return element_wrap(type, bits);
    return element_of(type, kir_scalar_is_float(element_scalar(type)) ? as_float(bits) : bits);
}

Element element_select(KirBuilder *builder, KirValue *predicate, Element on_true, Element on_false)
{
    for (int i = 0; i < 2 && on_true.parts[i]; i++)
        on_true.parts[i] = kir_select(builder, predicate, on_true.parts[i], on_false.parts[i]);
    return on_true;
}
