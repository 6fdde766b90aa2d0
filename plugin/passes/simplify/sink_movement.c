/* Moves a broadcast, reshape or transpose from the operands of an elementwise op to its result.
 * The op then works on fewer elements, or the movement meets another and merges with it. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

enum { MOST_OPERANDS = 3 };

HloInstruction *sink_broadcast(HloBuilder *builder, HloInstruction *instruction)
{
    DimSet varying = 0;
    for (int i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i]->op != HLO_BROADCAST)
            return NULL;
        varying |= dim_set_of(instruction->operands[i]->attributes.dimensions);
    }
    int64_t dims[MAX_RANK], kept[MAX_RANK], position[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < instruction->shape.rank; d++) {
        if (!dim_set_has(varying, d))
            continue;
        position[d] = rank;
        kept[rank] = d;
        dims[rank++] = instruction->shape.dims[d];
    }
    if (rank == instruction->shape.rank)
        return NULL;

    HloInstruction *operands[MOST_OPERANDS];
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *broadcast = instruction->operands[i];
        IntList old = broadcast->attributes.dimensions;
        int64_t mapping[MAX_RANK];
        for (int d = 0; d < old.count; d++)
            mapping[d] = position[old.at[d]];
        operands[i] = hlo_broadcast(builder, broadcast->operands[0], (IntList){rank, dims},
                                    (IntList){old.count, mapping});
    }
    return hlo_broadcast(builder, build_elementwise_like(builder, instruction, operands),
                         hlo_dims(instruction), (IntList){rank, kept});
}

static HloInstruction *first_operand_that_is(const HloInstruction *instruction, HloOp op)
{
    for (int i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i]->op == op)
            return instruction->operands[i];
    return NULL;
}

static bool reshapes_for_free(const HloInstruction *operand, const HloInstruction *source)
{
    if (operand->op == HLO_RESHAPE)
        return shape_same_dims(operand->operands[0]->shape, source->shape);
    return operand->op == HLO_CONSTANT ||
           (operand->op == HLO_BROADCAST && reshape_keeps_broadcast(operand, hlo_dims(source)));
}

HloInstruction *sink_reshape(HloBuilder *builder, HloInstruction *instruction)
{
    const HloInstruction *reshape = first_operand_that_is(instruction, HLO_RESHAPE);
    if (!reshape)
        return NULL;
    const HloInstruction *source = reshape->operands[0];
    if (__builtin_popcountll(dim_set_of_units(source->shape)) >
        __builtin_popcountll(dim_set_of_units(reshape->shape)))
        return NULL;
    for (int i = 0; i < instruction->operand_count; i++)
        if (!reshapes_for_free(instruction->operands[i], source))
            return NULL;

    HloInstruction *operands[MOST_OPERANDS];
    for (int i = 0; i < instruction->operand_count; i++) {
        HloInstruction *operand = instruction->operands[i];
        operands[i] = operand->op == HLO_RESHAPE ? operand->operands[0]
                                                 : hlo_reshape(builder, operand, hlo_dims(source));
    }
    return hlo_reshape(builder, build_elementwise_like(builder, instruction, operands),
                       hlo_dims(instruction));
}

/* A lone transpose stays where it is, next to the dot that may absorb it. */
HloInstruction *sink_transpose(HloBuilder *builder, HloInstruction *instruction)
{
    const HloInstruction *transpose = first_operand_that_is(instruction, HLO_TRANSPOSE);
    if (!transpose)
        return NULL;
    IntList permutation = transpose->attributes.dimensions;
    bool has_another = false;
    for (int i = 0; i < instruction->operand_count; i++) {
        HloInstruction *operand = instruction->operands[i];
        if (operand->op == HLO_TRANSPOSE &&
            int_list_equal(operand->attributes.dimensions, permutation))
            has_another |= operand != transpose;
        else if (!match_splat(operand))
            return NULL;
    }
    if (!has_another)
        return NULL;

    HloInstruction *operands[MOST_OPERANDS];
    for (int i = 0; i < instruction->operand_count; i++) {
        operands[i] = instruction->operands[i]->operands[0];
        if (instruction->operands[i]->op == HLO_BROADCAST)
            operands[i] = build_splat(builder, operands[i], hlo_dims(transpose->operands[0]));
    }
    return hlo_transpose(builder, build_elementwise_like(builder, instruction, operands),
                         permutation);
}
