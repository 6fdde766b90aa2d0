/* Hands each value to the file that selects it. That gives zero for what it has no code for. */
#include "cpu/arm64/select/select.h"

static Operand select_number(Selector *selector, const KirValue *value)
{
    KirValue *const *operands = value->operands;
    switch (value->op) {
    case KIR_CALL: return arm64_select_call(selector, value);
    case KIR_SELECT: return arm64_select_choice(selector, value);
    case KIR_CONVERT:
    case KIR_ZERO_EXTEND:
    case KIR_BITCAST:
    case KIR_FROM_HALF:
    case KIR_TO_HALF:
    case KIR_TO_BFLOAT: return arm64_select_cast(selector, value);
    case KIR_SPLAT: return arm64_splat(selector, value->type, operand_of(selector, operands[0]));
    case KIR_EXTRACT:
        return arm64_extract(selector, operands[0]->type, operand_of(selector, operands[0]),
                             (int)value->bits);
    case KIR_SHUFFLE:
        return arm64_shuffle(selector, value->type, operand_of(selector, operands[0]),
                             operand_of(selector, operands[1]), value->lanes);
    case KIR_LOAD:
    case KIR_GATHER: return arm64_select_load(selector, value);
    default:
        if (!in_general_register(value->type))
            return arm64_select_vector(selector, value);
        if (!operands[1])
            return 0;
        return arm64_scalar(selector, value->op, value->type, operand_of(selector, operands[0]),
                            operand_of(selector, operands[1]));
    }
}

static void select_value(Selector *selector, const KirValue *value)
{
    int start = selector->program->code.count;
    Selected selected = value->type.scalar == KIR_PRED ? arm64_select_predicate(selector, value)
                                                       : (Selected){select_number(selector, value)};
    selector->values[value->id] = selected;
    if (!selected.operand)
        selector->unsupported = value;
    else if (virtual_of(selector->program, selected.operand)->defined_at >= start)
        fit_to_type(selector, selected.operand, value->type);
}

static int select_at(Selector *selector, const KirBlock *block, int index)
{
    const KirValue *value = block->values.at[index];
    if (value->op == KIR_STORE)
        arm64_select_store(selector, value);
    else if (value->op == KIR_PREFETCH)
        arm64_select_prefetch(selector, value);
    else
        select_value(selector, value);
    return index;
}

/* For variables and loops */

static Selected hold(Selector *selector, const KirValue *value)
{
    if (value->type.scalar != KIR_PRED)
        return (Selected){operand_of(selector, value)};
    if (value->type.lanes == 1)
        return (Selected){arm64_as_boolean(selector, value)};
    return (Selected){arm64_as_mask(selector, value, 4), 4};
}

static Operand add_to_counter(Selector *selector, Operand a, int64_t b)
{
    return arm64_add_constant(selector, address_type, a, b);
}

static Operand multiply_counter(Selector *selector, Operand a, int64_t b)
{
    bool shifts = b > 0 && !(b & (b - 1));
    return arm64_scalar(selector, shifts ? KIR_SHL : KIR_MUL, address_type, a,
                        uniform(selector, address_type, shifts ? __builtin_ctzll(b) : b));
}

static void compare_counter(Selector *selector, Operand counter, Operand limit)
{
    arm64_compare(selector, address_type, counter, limit);
}

const MachineSelection arm64_selection = {
    .select = select_at,
    .hold = hold,
    .test = arm64_as_flags,
    .add = add_to_counter,
    .multiply = multiply_counter,
    .compare = compare_counter,
    .largest_index_shift = 0,
};
