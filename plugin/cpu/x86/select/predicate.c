/* Preds, in their three forms: flags, a boolean in a general register, and a mask. Each is made in
 * the form that suits its source, and converted where a user needs another. */
#include "cpu/x86/select/select.h"
#include "kir/rewrite.h"

static const KirType boolean_type = {KIR_I32, 1};

static bool is_boolean(const Selector *selector, const KirValue *predicate)
{
    return is_general(selector->values[predicate->id].operand);
}

/* Comparisons */

/* Equality of floats takes two flags. */
static bool compares_into_flags(const KirValue *value)
{
    return value->op == KIR_COMPARE && value->type.lanes == 1 &&
           (value->bits > KIR_NE || !kir_scalar_is_float(value->operands[0]->type.scalar));
}

static Condition compare_into_flags(Selector *selector, const KirValue *comparison)
{
    /* As written, and with the operands exchanged. */
    static const Condition conditions[][2] = {
        [KIR_EQ] = {IF_EQUAL, IF_EQUAL},
        [KIR_NE] = {IF_NOT_EQUAL, IF_NOT_EQUAL},
        [KIR_LT] = {IF_LESS, IF_GREATER},
        [KIR_LE] = {IF_LESS_OR_EQUAL, IF_GREATER_OR_EQUAL},
        [KIR_UNSIGNED_LT] = {IF_BELOW, IF_ABOVE},
        [KIR_UNSIGNED_LE] = {IF_BELOW_OR_EQUAL, IF_ABOVE_OR_EQUAL},
    };
    const KirValue *a = comparison->operands[0], *b = comparison->operands[1];
    if (kir_scalar_is_float(a->type.scalar)) {
        /* NaN reads as "below", so ask whether b is above a. */
        machine_compare(selector->program, is_wide(a->type) ? X86(VUCOMISD) : X86(VUCOMISS),
                        operand_of(selector, b), operand_of(selector, a));
        return comparison->bits == KIR_UNORDERED ? IF_UNORDERED
               : comparison->bits == KIR_LT      ? IF_ABOVE
                                                 : IF_ABOVE_OR_EQUAL;
    }
    bool exchanged = a->op == KIR_CONSTANT;
    machine_compare(selector->program, X86(CMP), operand_of(selector, exchanged ? b : a),
                    immediate_or_operand(selector, exchanged ? a : b));
    return conditions[comparison->bits][exchanged];
}

static int natural_width(const Selector *selector, const KirValue *predicate)
{
    return selector->values[predicate->id].width == 8 ? 8 : 4;
}

static Condition test_any(Selector *selector, const KirValue *predicate)
{
    KirType type = integer_type(natural_width(selector, predicate), predicate->type.lanes);
    return x86_test_mask(selector, type,
                         x86_as_mask(selector, predicate, kir_scalar_size(type.scalar)));
}

/* From form to form */

Condition x86_as_flags(Selector *selector, const KirValue *predicate)
{
    if (predicate->op == KIR_CONSTANT)
        return predicate->bits ? ALWAYS : NEVER;
    if (is_fresh(selector, predicate)) {
        if (predicate->op == KIR_XOR && kir_equals(predicate->operands[1], 1))
            return opposite(x86_as_flags(selector, predicate->operands[0]));
        if (predicate->op == KIR_ANY)
            return test_any(selector, predicate->operands[0]);
        if (compares_into_flags(predicate))
            return compare_into_flags(selector, predicate);
    }
    if (!is_boolean(selector, predicate))
        return test_any(selector, predicate);
    Operand boolean = selector->values[predicate->id].operand;
    machine_compare(selector->program, X86(TEST), boolean, boolean);
    return IF_NOT_EQUAL;
}

static Operand extract_lane(Selector *selector, const KirValue *predicate, int lane)
{
    int width = natural_width(selector, predicate);
    Operand bits = x86_mask_bits(selector, integer_type(width, predicate->type.lanes),
                                 x86_as_mask(selector, predicate, width));
    if (lane)
        bits = x86_scalar_arithmetic(selector, KIR_SHR, boolean_type, bits, immediate(lane));
    return x86_scalar_arithmetic(selector, KIR_AND, boolean_type, bits, immediate(1));
}

Operand x86_as_boolean(Selector *selector, const KirValue *predicate)
{
    if (predicate->op == KIR_CONSTANT)
        return x86_uniform(selector, boolean_type, predicate->bits);
    if (is_boolean(selector, predicate))
        return selector->values[predicate->id].operand;
    if (compares_into_flags(predicate) && is_fresh(selector, predicate))
        return x86_boolean_from_flags(selector, compare_into_flags(selector, predicate));
    return extract_lane(selector, predicate, 0);
}

static Operand spread_boolean(Selector *selector, KirType type, Operand boolean)
{
    if (type.lanes > 1 || !has_avx512(selector))
        boolean = machine_update(selector->program, X86(NEG), boolean, 0, 0);
    if (has_avx512(selector))
        return emit(selector, X86(KMOVW), OPMASK, boolean, 0);
    if (bytes_in(type) == 4)
        return emit(selector, X86(VMOVD), XMM, boolean, 0);
    return x86_splat(selector, integer_type(4, bytes_in(type) / 4), boolean);
}

Operand x86_as_mask(Selector *selector, const KirValue *predicate, int width)
{
    KirType type = integer_type(width, predicate->type.lanes);
    if (kir_is_known(predicate)) {
        unsigned bits = 0;
        for (int i = 0; i < type.lanes; i++)
            bits |= (unsigned)kir_known_lane(predicate, i) << i;
        return x86_constant_mask(selector, type, bits);
    }
    Selected selected = selector->values[predicate->id];
    if (is_boolean(selector, predicate))
        return spread_boolean(selector, type, selected.operand);
    if (has_avx512(selector) || selected.width == width)
        return selected.operand;
    return x86_convert(selector, type.scalar, mask_type(integer_type(selected.width, type.lanes)),
                       selected.operand);
}

/* Values */

static Selected select_logic(Selector *selector, const KirValue *value)
{
    const KirValue *a = value->operands[0], *b = value->operands[1];
    if (is_boolean(selector, a) || is_boolean(selector, b)) {
        Operand x = x86_as_boolean(selector, a);
        Operand y = b->op == KIR_CONSTANT && value->op != KIR_AND_NOT ? immediate(b->bits)
                                                                      : x86_as_boolean(selector, b);
        return (Selected){x86_scalar_arithmetic(selector, value->op, boolean_type, x, y)};
    }
    int width = natural_width(selector, kir_is_known(a) || a->op == KIR_SPLAT ? b : a);
    Operand x = x86_as_mask(selector, a, width), y = x86_as_mask(selector, b, width);
    KirType type = integer_type(width, value->type.lanes);
    return (Selected){x86_mask_logic(selector, value->op, type, x, y), width};
}

static Selected select_comparison(Selector *selector, const KirValue *value)
{
    KirType type = value->operands[0]->type;
    if (value->bits == KIR_UNORDERED && !kir_scalar_is_float(type.scalar)) {
        selector->unsupported = value;
        return (Selected){0};
    }
    if (in_general_register(type))
        return (Selected){x86_boolean_from_flags(selector, compare_into_flags(selector, value))};
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = operand_of(selector, value->operands[1]);
    return (Selected){x86_compare_lanes(selector, (KirCondition)value->bits, type, a, b),
                      kir_scalar_size(type.scalar)};
}

Selected x86_select_predicate(Selector *selector, const KirValue *value)
{
    const KirValue *source = value->operands[0];
    switch (value->op) {
    case KIR_COMPARE: return select_comparison(selector, value);
    case KIR_ANY: return (Selected){x86_boolean_from_flags(selector, test_any(selector, source))};
    case KIR_EXTRACT: return (Selected){extract_lane(selector, source, (int)value->bits)};
    case KIR_SPLAT:
        return (Selected){spread_boolean(selector, integer_type(4, value->type.lanes),
                                         x86_as_boolean(selector, source)),
                          4};
    case KIR_AND:
    case KIR_OR:
    case KIR_XOR:
    case KIR_AND_NOT: return select_logic(selector, value);
    default: selector->unsupported = value; return (Selected){0};
    }
}

Operand x86_select_choice(Selector *selector, const KirValue *value)
{
    const KirValue *predicate = value->operands[0];
    Operand on_true = operand_of(selector, value->operands[1]);
    Operand on_false = operand_of(selector, value->operands[2]);
    if (value->type.scalar == KIR_I32 && value->type.lanes == 1 &&
        kir_equals(value->operands[1], 1) && kir_equals(value->operands[2], 0))
        return x86_as_boolean(selector, predicate);
    if (in_general_register(value->type))
        return x86_move_if(selector, x86_as_flags(selector, predicate), on_true, on_false);
    Operand mask = x86_as_mask(selector, predicate, kir_scalar_size(value->type.scalar));
    return x86_blend(selector, value->type, mask, on_true, on_false);
}
