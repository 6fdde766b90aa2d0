/* How an element is held in the IR's types, which all the other files build on. */
#include "emit/element/parts.h"
#include "hlo/analysis/range.h"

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

/* Bounds on an i32, as far as its last few ops tell: enough to see that unpacked nibbles fit. */
static Range bounds_of(const KirValue *value, int patience)
{
    Range any = {INT32_MIN, INT32_MAX};
    if (value->op == KIR_LOAD && value->access.size < 4 && !value->access.is_signed)
        return (Range){0, low_bits(8 * value->access.size)};
    int64_t bits;
    if (patience == 0 || (value->op != KIR_AND && value->op != KIR_SHR && value->op != KIR_ADD) ||
        !kir_is_constant(value->operands[1], &bits))
        return any;
    Range a = bounds_of(value->operands[0], patience - 1);
    if (value->op == KIR_AND)
        return bits < 0 ? any : (Range){0, a.low >= 0 && a.high < bits ? a.high : bits};
    if (value->op == KIR_SHR)
        return a.low >= 0 ? (Range){0, a.high >> (bits & 31)} : any;
    a = (Range){a.low + bits, a.high + bits};
    return range_within(a, any) ? a : any;
}

/* What element_extend() made `value` from, if it kept at least `bits`; or else `value`. */
static KirValue *before_extension(KirValue *value, int bits)
{
    int64_t constant, other;
    if (value->op == KIR_AND && kir_is_constant(value->operands[1], &constant) &&
        !(low_bits(bits) & ~constant))
        return value->operands[0];
    KirValue *shifted = value->operands[0];
    bool is_extension = value->op == KIR_SAR && kir_is_constant(value->operands[1], &constant) &&
                        shifted->op == KIR_SHL && kir_is_constant(shifted->operands[1], &other) &&
                        constant == other && constant >= 0 && constant <= bit_width(value) - bits;
    return is_extension ? shifted->operands[0] : value;
}

KirValue *element_extend(KirValue *value, int bits, bool is_signed)
{
    enum { PATIENCE = 4 };
    int spare = bit_width(value) - bits;
    Range fits = {~low_bits(bits - 1), low_bits(bits - 1)};
    if (is_signed && bit_width(value) == 32 && range_within(bounds_of(value, PATIENCE), fits))
        return value;
    /* The low bits of a sum depend only on those of its terms, so a long sum is cut short once. */
    if (value->op == KIR_ADD || value->op == KIR_SUB || value->op == KIR_MUL)
        value = binary(value->op, before_extension(value->operands[0], bits),
                       before_extension(value->operands[1], bits));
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
