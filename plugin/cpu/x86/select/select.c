/* Hands each value to the file that selects it. */
#include "cpu/x86/select/select.h"

static Operand select_number(Selector *selector, const KirValue *value)
{
    KirValue *const *operands = value->operands;
    switch (value->op) {
    case KIR_CALL: return x86_select_call(selector, value);
    case KIR_SELECT: return x86_select_choice(selector, value);
    case KIR_CONVERT:
    case KIR_ZERO_EXTEND:
    case KIR_BITCAST:
    case KIR_FROM_HALF:
    case KIR_TO_HALF:
    case KIR_TO_BFLOAT: return x86_select_cast(selector, value);
    case KIR_SPLAT: return x86_splat(selector, value->type, operand_of(selector, operands[0]));
    case KIR_EXTRACT:
        return x86_extract(selector, operands[0]->type, operand_of(selector, operands[0]),
                           (int)value->bits);
    case KIR_SHUFFLE:
        return x86_shuffle(selector, value->type, operand_of(selector, operands[0]),
                           operand_of(selector, operands[1]), value->lanes);
    case KIR_LOOKUP:
        return emit(selector, X86(VPERMPS), kind_for(value->type),
                    operand_of(selector, operands[1]), operand_of(selector, operands[0]));
    case KIR_LOAD:
    case KIR_GATHER: return x86_select_load(selector, value);
    default:
        return in_general_register(value->type) ? x86_select_scalar(selector, value)
                                                : x86_select_vector(selector, value);
    }
}

static inline void select_value(Selector *selector, const KirValue *value)
{
    Program *program = selector->program;
    KirType type = value->type;
    if (type.scalar == KIR_PRED) {
        selector->values[value->id] = x86_select_predicate(selector, value);
        return;
    }
    int start = program->code.count;
    Operand result = select_number(selector, value);
    selector->values[value->id].operand = result;
    if (virtual_of(program, result)->defined_at >= start)
        fit_to_type(selector, result, type);
}

/* The store that follows the one at `index`, if only its address is computed between them. */
static int following_store(const KirBlock *block, int index)
{
    for (int i = index + 1; i < block->values.count && i <= index + 2; i++) {
        const KirValue *value = block->values.at[i];
        if (value->op == KIR_STORE)
            return i;
        if (value->op != KIR_ADD || !in_general_register(value->type))
            break;
    }
    return 0;
}

/* Returns the index of the last value that it has dealt with. */
static int select_stores(Selector *selector, const KirBlock *block, int index)
{
    KirValue *const *values = block->values.at;
    int second = values[index]->access.stride == 2 ? following_store(block, index) : 0;
    if (!second || !x86_select_store_pair(selector, values[index], values[second])) {
        x86_select_store(selector, values[index]);
        return index;
    }
    if (second > index + 1)
        select_value(selector, values[index + 1]);
    return second;
}

static int select_at(Selector *selector, const KirBlock *block, int index)
{
    const KirValue *value = block->values.at[index];
    if (value->op == KIR_STORE)
        return select_stores(selector, block, index);
    if (value->op == KIR_PREFETCH)
        machine_store(selector->program, value->bits > 1 ? X86(PREFETCHT1) : X86(PREFETCHT0),
                      x86_address_of(selector, value->operands[0]), 1, NO_OPERAND, NO_OPERAND);
    else
        select_value(selector, value);
    return index;
}

/* For variables and loops */

/* A pred takes one form in every variable, whichever form its sources have. */
static Selected hold(Selector *selector, const KirValue *value)
{
    if (value->type.scalar != KIR_PRED)
        return (Selected){operand_of(selector, value)};
    if (value->type.lanes == 1)
        return (Selected){x86_as_boolean(selector, value)};
    return (Selected){x86_as_mask(selector, value, 4), 4};
}

static Operand multiply_counter(Selector *selector, Operand a, int64_t b)
{
    return x86_scalar_arithmetic(selector, KIR_MUL, (KirType){KIR_I64, 1}, a, immediate(b));
}

static void compare_counter(Selector *selector, Operand counter, Operand limit)
{
    const Virtual *value = virtual_of(selector->program, limit);
    bool is_small = value->home == HOME_PATTERN && fits_immediate(value->bits);
    machine_compare(selector->program, X86(CMP), counter,
                    is_small ? immediate(value->bits) : limit);
}

const MachineSelection x86_selection = {
    .select = select_at,
    .hold = hold,
    .test = x86_as_flags,
    .add = x86_add_constant,
    .multiply = multiply_counter,
    .compare = compare_counter,
    .largest_index_shift = 3,
};
