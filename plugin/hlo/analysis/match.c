#include "hlo/analysis/match.h"

#include <math.h>

DimSet dim_set_of_units(Shape shape)
{
    DimSet set = 0;
    for (int d = 0; d < shape.rank; d++)
        set |= (DimSet)(shape.dims[d] == 1) << d;
    return set;
}

IntList dim_list_without(IntList list, DimSet dropped, int64_t *storage)
{
    int count = 0;
    for (int i = 0; i < list.count; i++)
        if (!dim_set_has(dropped, i))
            storage[count++] = list.at[i];
    return (IntList){count, storage};
}

bool match_empty(Shape shape)
{
    if (shape_is_tuple(shape))
        return false;
    for (int d = 0; d < shape.rank; d++)
        if (shape.dims[d] == 0)
            return true;
    return false;
}

HloInstruction *match_splat(HloInstruction *value)
{
    if (value->op == HLO_BROADCAST)
        value = value->operands[0];
    return value->shape.rank == 0 && shape_is_array(value->shape) ? value : NULL;
}

static const Literal *splat_literal(HloInstruction *value)
{
    value = match_splat(value);
    return value && value->op == HLO_CONSTANT ? &value->attributes.literal : NULL;
}

bool match_integer(HloInstruction *value, int64_t *out_integer)
{
    ElementType type = value->shape.type;
    const Literal *literal = splat_literal(value);
    if (!literal || !(type_is_integer(type) || type == TYPE_PRED))
        return false;
    *out_integer = literal_get_integer(*literal, 0);
    return type != TYPE_U64 || *out_integer >= 0;
}

bool match_float(HloInstruction *value, double *out_float)
{
    const Literal *literal = splat_literal(value);
    if (!literal || !type_is_float(value->shape.type))
        return false;
    *out_float = literal_get_float(*literal, 0);
    return true;
}

bool match_number(HloInstruction *value, int64_t number)
{
    int64_t integer;
    double real;
    if (match_integer(value, &integer))
        return integer == number;
    return match_float(value, &real) && real == (double)number && !signbit(real) == (number >= 0);
}

bool match_elementwise(const HloInstruction *instruction)
{
    if (instruction->op == HLO_BITCAST_CONVERT)
        return instruction->shape.rank == instruction->operands[0]->shape.rank;
    return hlo_op_is(instruction->op, ELEMENTWISE);
}

bool match_scalar_callee(const HloComputation *computation)
{
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        if (instruction->op == HLO_TUPLE && instruction == computation->root)
            continue;
        bool is_source = instruction->op == HLO_PARAMETER || instruction->op == HLO_CONSTANT;
        if (instruction->shape.rank > 0 || type_kind(instruction->shape.type) == KIND_OTHER ||
            !(is_source || match_elementwise(instruction)))
            return false;
    }
    return true;
}

HloOp match_reducer_op(const HloComputation *reducer)
{
    const HloInstruction *root = reducer->root;
    bool is_one_op = hlo_op_is(root->op, COMMUTATIVE) && root->operands[0] != root->operands[1] &&
                     root->operands[0]->op == HLO_PARAMETER &&
                     root->operands[1]->op == HLO_PARAMETER;
    return is_one_op ? root->op : HLO_OP_COUNT;
}

bool match_positions(const HloInstruction *value, int64_t dimension)
{
    if (value->op == HLO_BROADCAST) {
        dimension = int_list_find(value->attributes.dimensions, dimension);
        value = value->operands[0];
    }
    return value->op == HLO_IOTA && value->attributes.dimension == dimension &&
           (value->shape.type == TYPE_S64 ||
            (value->shape.type == TYPE_S32 && value->shape.dims[dimension] <= INT32_MAX));
}

bool match_control_flow(const HloInstruction *instruction)
{
    return instruction->op == HLO_WHILE || instruction->op == HLO_CONDITIONAL;
}

bool match_known(const HloInstruction *value)
{
    if (value->op == HLO_BROADCAST)
        value = value->operands[0];
    return value->op == HLO_CONSTANT || value->op == HLO_IOTA;
}

static bool is_mask(const HloInstruction *value, int patience)
{
    HloOp op = value->op;
    if (op == HLO_BROADCAST)
        return true;
    if (patience == 0 || hlo_op_is(op, COSTLY) ||
        !(match_elementwise(value) || op == HLO_IOTA || op == HLO_RESHAPE || op == HLO_TRANSPOSE))
        return false;
    for (int k = 0; k < value->operand_count; k++)
        if (!is_mask(value->operands[k], patience - 1))
            return false;
    return true;
}

bool match_mask(const HloInstruction *value)
{
    enum { DEEPEST_MASK = 5 };
    return is_mask(value, DEEPEST_MASK);
}
