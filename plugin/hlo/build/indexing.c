#include "hlo/build/indexing.h"

#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"

IntList indexing_window_sizes(const HloInstruction *instruction, int64_t *storage)
{
    const HloIndexing *numbers = instruction->attributes.indexing;
    Shape windows = instruction->op == HLO_GATHER
                        ? instruction->shape
                        : instruction->operands[instruction->operand_count - 1]->shape;
    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    int rank = instruction->operands[0]->shape.rank;
    for (int d = 0, next = 0; d < rank; d++)
        storage[d] = dim_set_has(absent, d) ? 1 : windows.dims[numbers->window_dims.at[next++]];
    return (IntList){rank, storage};
}

void indexing_starts(HloBuilder *builder, const HloInstruction *instruction, HloInstruction *vector,
                     HloInstruction **out_starts)
{
    IntList index_map = instruction->attributes.indexing->index_map;
    Shape operand = instruction->operands[0]->shape;
    ElementType given = vector->shape.type;
    bool is_narrow = given == TYPE_S32 && shape_element_count(operand) <= INT32_MAX;
    ElementType type = is_narrow ? TYPE_S32 : TYPE_S64;

    HloInstruction *zero = build_scalar(builder, type, 0);
    for (int d = 0; d < operand.rank; d++)
        out_starts[d] = zero;
    vector = hlo_reshape(builder, vector, INT_LIST(index_map.count));
    for (int i = 0; i < index_map.count; i++) {
        HloInstruction *start =
            hlo_reshape(builder, build_slice_along(builder, vector, 0, i, i + 1), (IntList){0});
        if (given == TYPE_U64)
            start = build_with_constant(builder, HLO_MINIMUM, start, INT64_MAX);
        out_starts[index_map.at[i]] = hlo_convert(builder, start, type);
    }
}

void indexing_scatter_window(HloBuilder *builder, const HloInstruction *scatter,
                             HloInstruction *const *starts, HloInstruction *const *updates,
                             HloInstruction **arrays)
{
    int count = scatter->operand_count / 2;
    int64_t storage[MAX_RANK];
    IntList sizes = indexing_window_sizes(scatter, storage);
    HloInstruction *inside = build_scalar(builder, TYPE_PRED, true);
    for (int d = 0; d < sizes.count; d++) {
        int64_t room = arrays[0]->shape.dims[d] - sizes.at[d];
        inside = hlo_binary(builder, HLO_AND, inside,
                            build_compare_constant(builder, COMPARE_GE, starts[d], 0));
        inside = hlo_binary(builder, HLO_AND, inside,
                            build_compare_constant(builder, COMPARE_LE, starts[d], room));
    }
    inside = build_splat(builder, inside, sizes);

    HloInstruction **old = ARENA_ARRAY(builder->arena, HloInstruction *, 2 * (size_t)count);
    HloInstruction **combined = old + count;
    for (int i = 0; i < count; i++) {
        old[i] = hlo_dynamic_slice(builder, arrays[i], starts, sizes);
        combined[i] = hlo_reshape(builder, updates[i], sizes);
    }
    build_map(builder, scatter->callees[0], old, combined);
    for (int i = 0; i < count; i++)
        arrays[i] = hlo_dynamic_update(builder, arrays[i],
                                       hlo_select(builder, inside, combined[i], old[i]), starts);
}
