/* Preds. One of a single lane is a boolean in a general register, though a user that stands near
 * its comparison takes the flags instead. One of several lanes is a mask, whose lanes are as wide
 * as those that were compared. */
#include "cpu/arm64/select/select.h"

/* Masks */

static int natural_width(const Selector *selector, const KirValue *predicate)
{
    return selector->values[predicate->id].width == 8 ? 8 : 4;
}

Operand arm64_as_mask(Selector *selector, const KirValue *predicate, int width)
{
    KirType type = integer_type(width, predicate->type.lanes);
    if (predicate->op == KIR_CONSTANT)
        return uniform(selector, type, -predicate->bits);
    if (predicate->op == KIR_LANE_CONSTANT) {
        int64_t lanes[KIR_MAX_LANES];
        for (int i = 0; i < type.lanes; i++)
            lanes[i] = -predicate->lanes[i];
        return machine_lane_constant(selector, type, lanes);
    }
    Selected selected = selector->values[predicate->id];
    if (selected.width == width || predicate->op == KIR_SPLAT)
        return selected.operand;
    return emit_vector(selector, width == 8 ? A64(V_SXTL_S) : A64(V_XTN_S), selected.operand, 0, 0);
}

/* All ones or all zeros, in a general register. */
static Operand lane_bits(Selector *selector, const KirValue *predicate, int lane)
{
    int width = natural_width(selector, predicate);
    return arm64_extract(selector, word_type, arm64_as_mask(selector, predicate, width),
                         lane * width / 4);
}

/* Flags */

static Condition test_for_bits(Selector *selector, KirType type, Operand bits)
{
    arm64_compare(selector, type, bits, uniform(selector, type, 0));
    return IF_NOT_EQUAL;
}

static Condition test_any(Selector *selector, const KirValue *predicate)
{
    if (predicate->type.lanes == 1)
        return arm64_as_flags(selector, predicate);
    int width = natural_width(selector, predicate);
    Operand mask = arm64_as_mask(selector, predicate, width);
    if (width * predicate->type.lanes > 8)
        mask = emit_vector(selector, A64(V_UMAXP), mask, mask, 0);
    return test_for_bits(selector, address_type, arm64_extract(selector, address_type, mask, 0));
}

static Condition compare_into_flags(Selector *selector, const KirValue *comparison)
{
    /* For integers as written, for integers exchanged, and for floats. */
    static const Condition conditions[][3] = {
        [KIR_EQ] = {IF_EQUAL, IF_EQUAL, IF_EQUAL},
        [KIR_NE] = {IF_NOT_EQUAL, IF_NOT_EQUAL, IF_NOT_EQUAL},
        [KIR_LT] = {IF_LESS, IF_GREATER, IF_BELOW},
        [KIR_LE] = {IF_LESS_OR_EQUAL, IF_GREATER_OR_EQUAL, IF_BELOW_OR_EQUAL},
        [KIR_UNSIGNED_LT] = {IF_BELOW, IF_ABOVE},
        [KIR_UNSIGNED_LE] = {IF_BELOW_OR_EQUAL, IF_ABOVE_OR_EQUAL},
        [KIR_UNORDERED] = {[2] = IF_UNORDERED},
    };
    KirValue *const *operands = comparison->operands;
    bool is_float = kir_scalar_is_float(operands[0]->type.scalar);
    bool exchanged = !is_float && operands[0]->op == KIR_CONSTANT;
    arm64_compare(selector, operands[0]->type, operand_of(selector, operands[exchanged]),
                  operand_of(selector, operands[!exchanged]));
    return conditions[comparison->bits][is_float ? 2 : exchanged];
}

Condition arm64_as_flags(Selector *selector, const KirValue *predicate)
{
    if (predicate->op == KIR_CONSTANT)
        return predicate->bits ? ALWAYS : NEVER;
    if (is_fresh(selector, predicate)) {
        if (predicate->op == KIR_XOR && kir_equals(predicate->operands[1], 1))
            return opposite(arm64_as_flags(selector, predicate->operands[0]));
        if (predicate->op == KIR_ANY)
            return test_any(selector, predicate->operands[0]);
        if (predicate->op == KIR_COMPARE)
            return compare_into_flags(selector, predicate);
    }
    return test_for_bits(selector, word_type, selector->values[predicate->id].operand);
}

Condition arm64_test_lane(Selector *selector, const KirValue *predicate, int lane)
{
    if (kir_is_known(predicate))
        return kir_known_lane(predicate, lane) ? ALWAYS : NEVER;
    if (predicate->type.lanes == 1)
        return arm64_as_flags(selector, predicate);
    if (predicate->op == KIR_SPLAT)
        return arm64_as_flags(selector, predicate->operands[0]);
    return test_for_bits(selector, word_type, lane_bits(selector, predicate, lane));
}

/* Booleans */

static Operand boolean_from_flags(Selector *selector, Condition condition)
{
    if (condition >= ALWAYS)
        return uniform(selector, word_type, condition == ALWAYS);
    Operand result = emit_general(selector, A64(CSET), number(arm64_condition(condition)), 0, 0);
    machine_set_flags(selector->program, READS_FLAGS);
    return result;
}

Operand arm64_as_boolean(Selector *selector, const KirValue *predicate)
{
    return predicate->op == KIR_CONSTANT ? uniform(selector, word_type, predicate->bits)
                                         : selector->values[predicate->id].operand;
}

/* Values */

static Selected select_logic(Selector *selector, const KirValue *value)
{
    const KirValue *a = value->operands[0], *b = value->operands[1];
    if (value->type.lanes == 1)
        return (Selected){arm64_scalar(selector, value->op, word_type,
                                       arm64_as_boolean(selector, a),
                                       arm64_as_boolean(selector, b))};
    int width = natural_width(selector, kir_is_known(a) || a->op == KIR_SPLAT ? b : a);
    Operand x = arm64_as_mask(selector, a, width), y = arm64_as_mask(selector, b, width);
    return (Selected){arm64_bitwise(selector, value->op, x, y), width};
}

static Selected select_comparison(Selector *selector, const KirValue *value)
{
    KirType type = value->operands[0]->type;
    if (value->bits == KIR_UNORDERED && !kir_scalar_is_float(type.scalar))
        return (Selected){0};
    if (type.lanes == 1)
        return (Selected){boolean_from_flags(selector, compare_into_flags(selector, value))};
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = operand_of(selector, value->operands[1]);
    return (Selected){arm64_compare_lanes(selector, (KirCondition)value->bits, type, a, b),
                      kir_scalar_size(type.scalar)};
}

Selected arm64_select_predicate(Selector *selector, const KirValue *value)
{
    const KirValue *source = value->operands[0];
    switch (value->op) {
    case KIR_COMPARE: return select_comparison(selector, value);
    case KIR_ANY: return (Selected){boolean_from_flags(selector, test_any(selector, source))};
    case KIR_EXTRACT: {
        Operand bits = lane_bits(selector, source, (int)value->bits);
        return (Selected){emit_general(selector, A64(LOW_BITS), bits, number(1), 0)};
    }
    case KIR_SPLAT: {
        Operand bits = emit_general(selector, A64(NEG), arm64_as_boolean(selector, source), 0, 0);
        return (Selected){arm64_splat(selector, word_type, bits), 4};
    }
    case KIR_AND:
    case KIR_OR:
    case KIR_XOR:
    case KIR_AND_NOT: return select_logic(selector, value);
    default: return (Selected){0};
    }
}

Operand arm64_select_choice(Selector *selector, const KirValue *value)
{
    KirValue *const *operands = value->operands;
    KirType type = value->type;
    Operand on_true = operand_of(selector, operands[1]);
    Operand on_false = operand_of(selector, operands[2]);
    if (type.lanes > 1)
        return arm64_blend(selector,
                           arm64_as_mask(selector, operands[0], kir_scalar_size(type.scalar)),
                           on_true, on_false);
    if (type.scalar == KIR_I32 && kir_equals(operands[1], 1) && kir_equals(operands[2], 0))
        return arm64_as_boolean(selector, operands[0]);
    return arm64_choose(selector, type, arm64_as_flags(selector, operands[0]), on_true, on_false);
}
