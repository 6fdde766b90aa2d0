/* Removes empty arrays from every op that computes, so that no later code meets one. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

static bool has_empty_operand(const HloInstruction *instruction)
{
    for (int i = 0; i < instruction->operand_count; i++)
        if (match_empty(instruction->operands[i]->shape))
            return true;
    return false;
}

/* Each result is its initial value, or zero if `initial` is NULL. */
static HloInstruction *fill_results(HloBuilder *builder, const HloInstruction *instruction,
                                    HloInstruction *const *initial)
{
    int count = shape_leaf_count(instruction->shape);
    HloInstruction **results = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    for (int i = 0; i < count; i++) {
        Shape shape = match_result_shape(instruction, i);
        results[i] = initial ? build_splat(builder, initial[i], (IntList){shape.rank, shape.dims})
                             : build_zeros(builder, shape);
    }
    return shape_is_tuple(instruction->shape) ? hlo_tuple(builder, count, results) : results[0];
}

static IntList list_with(Arena *arena, IntList list, int64_t last)
{
    int64_t *longer = ARENA_ARRAY(arena, int64_t, list.count + 1);
    for (int i = 0; i < list.count; i++)
        longer[i] = list.at[i];
    longer[list.count] = last;
    return (IntList){list.count + 1, longer};
}

/* Index vectors of no components become a zero each, into a new last dimension of size one. */
static HloInstruction *index_a_unit_dimension(HloBuilder *builder, HloInstruction *instruction)
{
    Arena *arena = builder->arena;
    int count = instruction->operand_count / 2;
    HloInstruction **operands = instruction->operands;
    HloIndexing *numbers = ARENA_COPY(arena, instruction->attributes.indexing, 1);
    IntList dims = hlo_dims(operands[0]);
    numbers->index_map = list_with(arena, numbers->index_map, dims.count);
    numbers->collapsed_dims = list_with(arena, numbers->collapsed_dims, dims.count);
    if (instruction->op == HLO_GATHER)
        numbers->slice_sizes = list_with(arena, numbers->slice_sizes, 1);
    instruction->attributes.indexing = numbers;

    for (int i = 0; i < count; i++)
        operands[i] = hlo_reshape(builder, operands[i], list_with(arena, dims, 1));
    Shape indices = operands[count]->shape;
    int64_t *index_dims = ARENA_COPY(arena, indices.dims, indices.rank);
    index_dims[numbers->index_vector_dim] = 1;
    indices.dims = index_dims;
    operands[count] = build_zeros(builder, indices);

    HloInstruction *indexed = build_like(builder, instruction, operands);
    if (instruction->op == HLO_GATHER)
        return indexed;
    HloInstruction **results = ARENA_ARRAY(arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        results[i] = hlo_reshape(builder, build_result(builder, indexed, i), dims);
    return build_results(builder, count, results);
}

static HloInstruction *drop_empty_parts(HloBuilder *builder, HloInstruction *concatenate)
{
    int count = 0;
    for (int i = 0; i < concatenate->operand_count; i++)
        if (!match_empty(concatenate->operands[i]->shape))
            concatenate->operands[count++] = concatenate->operands[i];
    return hlo_concatenate(builder, count, concatenate->operands,
                           concatenate->attributes.dimension);
}

static HloInstruction *without_empty_operands(HloBuilder *builder, HloInstruction *instruction)
{
    HloInstruction **operands = instruction->operands;
    int half = instruction->operand_count / 2;
    switch (instruction->op) {
    case HLO_CONCATENATE: return drop_empty_parts(builder, instruction);
    case HLO_DYNAMIC_UPDATE_SLICE: return operands[0];
    case HLO_PAD:
    case HLO_REDUCE:
    case HLO_REDUCE_WINDOW: return fill_results(builder, instruction, operands + half);
    case HLO_SELECT_AND_SCATTER: return fill_results(builder, instruction, operands + 2);
    case HLO_GATHER:
        if (match_empty(operands[0]->shape))
            return fill_results(builder, instruction, NULL);
        return index_a_unit_dimension(builder, instruction);
    case HLO_SCATTER:
        if (match_empty(operands[half + 1]->shape))
            return build_results(builder, half, operands);
        return index_a_unit_dimension(builder, instruction);
    case HLO_CONVOLUTION:
    case HLO_CSR_DOT:
    case HLO_DOT:
    case HLO_FFT: return fill_results(builder, instruction, NULL);
    default: return NULL;
    }
}

HloInstruction *simplify_empty(HloBuilder *builder, HloInstruction *instruction)
{
    if (instruction->op == HLO_TUPLE || match_control_flow(instruction) ||
        hlo_op_is(instruction->op, ON_HOST))
        return NULL;
    if (match_empty(match_result_shape(instruction, 0)))
        return fill_results(builder, instruction, NULL);
    return has_empty_operand(instruction) ? without_empty_operands(builder, instruction) : NULL;
}
