/* Conversions that change nothing, and index arithmetic done in a wider type than is kept. */
#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

enum { DEEPEST_INDEX_EXPRESSION = 8 };

/* Whether converting to `to` keeps every value of `from`. */
static bool keeps_every_value(ElementType from, ElementType to)
{
    const TypeInfo *a = &type_table[from], *b = &type_table[to];
    if (from == TYPE_PRED)
        return b->bits >= 8 && to != TYPE_F8E8M0FNU;
    if (type_is_integer(from) && type_is_integer(to))
        return from != TYPE_U64 && range_within(range_of_type(from), range_of_type(to));
    return a->kind == KIND_FLOAT && b->kind == KIND_FLOAT && b->bits >= 32 && b->bits > a->bits;
}

/* Sums and products of iotas and constants, whose low bits depend on their operands' low bits. */
static bool is_index_expression(const HloInstruction *value, int depth)
{
    switch (value->op) {
    case HLO_IOTA:
    case HLO_CONSTANT: return true;
    case HLO_ADD:
    case HLO_MULTIPLY:
    case HLO_BROADCAST:
    case HLO_RESHAPE:
        for (int i = 0; i < value->operand_count; i++)
            if (depth == DEEPEST_INDEX_EXPRESSION ||
                !is_index_expression(value->operands[i], depth + 1))
                return false;
        return true;
    default: return false;
    }
}

static HloInstruction *narrow_integers(HloBuilder *builder, HloInstruction *wide, ElementType type)
{
    if (wide->op == HLO_IOTA) {
        Range indices = {0, wide->shape.dims[wide->attributes.dimension] - 1};
        if (!range_within(indices, range_of_type(type)) ||
            !range_within(indices, range_of_type(wide->shape.type)))
            return NULL;
        return build_iota(builder, type, hlo_dims(wide), wide->attributes.dimension);
    }
    if (wide->op != HLO_ADD && wide->op != HLO_MULTIPLY)
        return NULL;
    if (type_bits(type) >= type_bits(wide->shape.type) || !is_index_expression(wide, 0))
        return NULL;
    HloInstruction *lhs = hlo_convert(builder, wide->operands[0], type);
    return hlo_binary(builder, wide->op, lhs, hlo_convert(builder, wide->operands[1], type));
}

HloInstruction *simplify_convert(HloBuilder *builder, HloInstruction *convert)
{
    HloInstruction *operand = convert->operands[0];
    ElementType from = operand->shape.type, to = convert->shape.type;
    if (from == to)
        return operand;
    if (operand->op == HLO_CONVERT && keeps_every_value(operand->operands[0]->shape.type, from)) {
        /* Where `to` lacks a value, a float on the way matters: it saturates where an integer
         * would wrap, and may be rounded twice between two narrow formats. */
        HloInstruction *source = operand->operands[0];
        if (source->shape.type == to || type_is_integer(from) ||
            keeps_every_value(source->shape.type, to))
            return hlo_convert(builder, source, to);
    }
    if (type_is_integer(from) && type_is_integer(to))
        return narrow_integers(builder, operand, to);
    return NULL;
}

HloInstruction *simplify_bitcast(HloBuilder *builder, HloInstruction *bitcast)
{
    HloInstruction *operand = bitcast->operands[0];
    if (operand->shape.type == bitcast->shape.type)
        return operand;
    if (operand->op != HLO_BITCAST_CONVERT || operand->shape.type == TYPE_PRED)
        return NULL;
    if (shape_equal(operand->operands[0]->shape, bitcast->shape))
        return operand->operands[0];
    if (match_elementwise(bitcast) && match_elementwise(operand))
        return hlo_bitcast(builder, operand->operands[0], bitcast->shape.type);
    return NULL;
}
