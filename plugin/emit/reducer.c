/* Recognising reducers, and applying them. */
#include "emit/reducer.h"

#include <math.h>

#include "hlo/analysis/match.h"

/* Each factor adds its rounding error to a product in any order, so a long one takes more bits. */
enum { LONGEST_F32_PRODUCT = 16 };

static bool has_identity(HloOp op, ElementType type)
{
    switch (op) {
    case HLO_ADD:
    case HLO_AND:
    case HLO_OR:
    case HLO_XOR: return true;
    case HLO_MULTIPLY: return !type_is_complex(type); /* 1 times infinity has a NaN part */
    case HLO_MAXIMUM:
    case HLO_MINIMUM: return !type_is_complex(type);
    default: return false;
    }
}

static bool picks_one_of(const HloInstruction *pick, const HloInstruction *a,
                         const HloInstruction *b)
{
    if (pick->op != HLO_SELECT && pick->op != HLO_MAXIMUM && pick->op != HLO_MINIMUM)
        return false;
    HloInstruction *const *choices = pick->operands + (pick->op == HLO_SELECT);
    return (choices[0] == a && choices[1] == b) || (choices[0] == b && choices[1] == a);
}

static bool counts_along(const HloInstruction *array, int64_t dimension)
{
    if (array->op == HLO_BROADCAST) {
        dimension = int_list_find(array->attributes.dimensions, dimension);
        array = array->operands[0];
    }
    return array->op == HLO_IOTA && array->attributes.dimension == dimension;
}

static bool is_selection(const HloInstruction *reduce)
{
    if (reduce->op != HLO_REDUCE || reduce->operand_count != 4)
        return false;
    const HloInstruction *positions = reduce->operands[1], *root = reduce->callees[0]->root;
    IntList dimensions = reduce->attributes.dimensions;
    HloInstruction *const *parameters = reduce->callees[0]->parameters.at;
    return dimensions.count == 1 && counts_along(positions, dimensions.at[0]) &&
           (positions->shape.type == TYPE_S32 || positions->shape.type == TYPE_S64) &&
           root->op == HLO_TUPLE && picks_one_of(root->operands[0], parameters[0], parameters[2]) &&
           picks_one_of(root->operands[1], parameters[1], parameters[3]);
}

static ElementType accumulator_type(const HloInstruction *instruction, HloOp op)
{
    Shape shape = instruction->operands[0]->shape;
    if (!type_is_float(shape.type) || shape.type == TYPE_F64)
        return shape.type;
    bool is_long = hlo_fold_length(instruction) > LONGEST_F32_PRODUCT;
    return op == HLO_MULTIPLY && is_long ? TYPE_F64 : TYPE_F32;
}

Reducer reducer_of(const HloInstruction *instruction)
{
    Reducer reducer = {REDUCER_OPAQUE, instruction->callees[0], instruction->operand_count / 2};
    HloOp op = match_reducer_op(reducer.computation);
    ElementType type = reducer.computation->root->shape.type;
    if (has_identity(op, type) && type == instruction->operands[0]->shape.type) {
        reducer.kind = REDUCER_MONOID;
        reducer.op = op;
        reducer.type = accumulator_type(instruction, op);
    } else if (is_selection(instruction)) {
        reducer.kind = REDUCER_SELECTION;
    }
    return reducer;
}

static int64_t integer_identity(HloOp op, ElementType type)
{
    bool is_signed = type_kind(type) == KIND_SIGNED;
    int64_t lowest = is_signed ? (int64_t)(UINT64_MAX << (type_bits(type) - 1)) : 0;
    switch (op) {
    case HLO_MULTIPLY: return 1;
    case HLO_AND: return -1;
    case HLO_MAXIMUM: return lowest;
    case HLO_MINIMUM: return ~lowest;
    case HLO_ADD:
    case HLO_OR:
    case HLO_XOR: return 0;
    default: hlo_op_missing(op, "the identities of reducers");
    }
}

Literal reducer_identity(Arena *arena, const Reducer *reducer)
{
    HloOp op = reducer->op;
    ElementType part_type = type_real_part(reducer->type);
    Literal identity = literal_create(arena, shape_scalar(reducer->type));
    if (!type_is_float(part_type)) {
        literal_set_integer(identity, 0, integer_identity(op, part_type));
        return identity;
    }
    double value = op == HLO_ADD        ? -0.0
                   : op == HLO_MULTIPLY ? 1
                   : op == HLO_MAXIMUM  ? -INFINITY
                                        : INFINITY;
    for (int part = 0; part <= type_is_complex(reducer->type); part++)
        literal_set_float((Literal){shape_scalar(part_type), identity.data}, part, value);
    return identity;
}

Element reducer_widen(KirBuilder *builder, const Reducer *reducer, Element element)
{
    bool widens = reducer->kind == REDUCER_MONOID;
    return widens ? element_convert(builder, element, reducer->type) : element;
}

void reducer_step(Arena *arena, KirBuilder *builder, const Reducer *reducer, Element *accumulators,
                  const Element *elements, KirValue *mask)
{
    int count = reducer->count;
    Element *arguments = ARENA_ARRAY(arena, Element, 3 * (size_t)count);
    Element *results = arguments + 2 * (size_t)count;
    memcpy(arguments, accumulators, count * sizeof(Element));
    memcpy(arguments + count, elements, count * sizeof(Element));
    if (reducer->kind == REDUCER_MONOID && reducer->op == HLO_ADD)
        results[0] = element_add_term(arguments[0], arguments[1]);
    else if (reducer->kind == REDUCER_MONOID)
        results[0] = element_binary(reducer->op, arguments[0], arguments[1]);
    else
        element_call(builder, reducer->computation, arguments, results);
    for (int k = 0; k < count; k++)
        accumulators[k] =
            mask ? element_select(builder, mask, results[k], arguments[k]) : results[k];
}

void reducer_merge(Arena *arena, KirBuilder *builder, const Reducer *reducer, Element *accumulators,
                   const Element *others)
{
    if (reducer->kind == REDUCER_MONOID) {
        reducer_step(arena, builder, reducer, accumulators, others, NULL);
        return;
    }
    /* Ties must fall as they would in order, so the earlier position goes on the left. */
    KirValue *swap = kir_compare(builder, KIR_LT, others[1].parts[0], accumulators[1].parts[0]);
    Element later[2];
    for (int k = 0; k < 2; k++) {
        later[k] = element_select(builder, swap, accumulators[k], others[k]);
        accumulators[k] = element_select(builder, swap, others[k], accumulators[k]);
    }
    reducer_step(arena, builder, reducer, accumulators, later, NULL);
}
