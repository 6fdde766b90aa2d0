/* A gather or a scatter with one index, or with evenly spaced ones, is a slice or an update. */
#include <stdlib.h>

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "hlo/build/indexing.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Windows that are one element thick and evenly spaced along one dimension of the operand. */
typedef struct {
    int64_t dimension;
    bool backward;
    HloSliceDimension slice[MAX_RANK]; /* all of the windows */
    /* The slice's dimensions without the collapsed ones, and which of them each dimension of the
     * windows is. */
    int64_t dims[MAX_RANK], order[MAX_RANK];
} Comb;

static HloInstruction *indices_of(const HloInstruction *instruction)
{
    return instruction->operands[instruction->operand_count / 2];
}

static bool has_one_index(const HloInstruction *instruction)
{
    return shape_element_count(indices_of(instruction)->shape) ==
           instruction->attributes.indexing->index_map.count;
}

static bool find_comb(const HloInstruction *instruction, Shape windows, Comb *comb)
{
    const HloIndexing *numbers = instruction->attributes.indexing;
    Progression indices;
    if (numbers->index_map.count != 1 || numbers->operand_batching_dims.count > 0 ||
        windows.rank != numbers->window_dims.count + 1 ||
        int_list_find(numbers->collapsed_dims, numbers->index_map.at[0]) < 0 ||
        !range_progression(indices_of(instruction), &indices) || indices.step == 0)
        return false;
    int64_t count = shape_element_count(indices_of(instruction)->shape);
    int64_t last = indices.start + (count - 1) * indices.step, storage[MAX_RANK];
    int64_t low = min_int(indices.start, last), high = max_int(indices.start, last);
    comb->dimension = numbers->index_map.at[0];
    comb->backward = indices.step < 0;
    if (low < 0 || high >= instruction->operands[0]->shape.dims[comb->dimension])
        return false;

    IntList sizes = indexing_window_sizes(instruction, storage);
    int batch = __builtin_ctzll(~dim_set_of(numbers->window_dims));
    for (int d = 0, kept = 0, window = 0; d < sizes.count; d++) {
        comb->slice[d] = (HloSliceDimension){0, sizes.at[d], 1};
        if (d == comb->dimension) {
            comb->slice[d] = (HloSliceDimension){low, high + 1, llabs(indices.step)};
            comb->dims[kept] = count;
            comb->order[batch] = kept++;
        } else if (int_list_find(numbers->collapsed_dims, d) < 0) {
            comb->dims[kept] = sizes.at[d];
            comb->order[numbers->window_dims.at[window++]] = kept++;
        }
    }
    return true;
}

HloInstruction *simplify_gather(HloBuilder *builder, HloInstruction *gather)
{
    HloInstruction *operand = gather->operands[0];
    if (match_splat(operand))
        return build_splat(builder, match_splat(operand), hlo_dims(gather));
    if (has_one_index(gather)) {
        HloInstruction *starts[MAX_RANK];
        int64_t storage[MAX_RANK];
        indexing_starts(builder, gather, indices_of(gather), starts);
        IntList sizes = indexing_window_sizes(gather, storage);
        return hlo_reshape(builder, hlo_dynamic_slice(builder, operand, starts, sizes),
                           hlo_dims(gather));
    }
    Comb comb;
    if (!find_comb(gather, gather->shape, &comb))
        return NULL;
    HloInstruction *taken = hlo_slice(builder, operand, comb.slice);
    taken = build_reverse(builder, taken, (IntList){comb.backward, &comb.dimension});
    taken = hlo_reshape(builder, taken, (IntList){gather->shape.rank, comb.dims});
    return hlo_transpose(builder, taken, (IntList){gather->shape.rank, comb.order});
}

/* Updates the block that the comb spans, and keeps what lies between its teeth. */
static HloInstruction *scatter_comb(HloBuilder *builder, const HloInstruction *scatter,
                                    const Comb *comb)
{
    HloInstruction *operand = scatter->operands[0], *updates = scatter->operands[2];
    int64_t inverse[MAX_RANK];
    for (int d = 0; d < updates->shape.rank; d++)
        inverse[comb->order[d]] = d;
    HloInstruction *teeth[2] = {hlo_slice(builder, operand, comb->slice)};
    updates = hlo_transpose(builder, updates, (IntList){updates->shape.rank, inverse});
    updates = hlo_reshape(builder, updates, hlo_dims(teeth[0]));
    teeth[1] = build_reverse(builder, updates, (IntList){comb->backward, &comb->dimension});
    HloInstruction *block;
    build_map(builder, scatter->callees[0], teeth, &block);

    HloInstruction *starts[MAX_RANK];
    for (int d = 0; d < operand->shape.rank; d++)
        starts[d] = build_scalar(builder, TYPE_S64, comb->slice[d].start);
    HloPadDimension gaps[MAX_RANK] = {0};
    gaps[comb->dimension].interior = comb->slice[comb->dimension].stride - 1;
    if (gaps[comb->dimension].interior > 0) {
        HloInstruction *on_tooth =
            hlo_fill_integer(builder, shape_with_type(block->shape, TYPE_PRED), true);
        on_tooth = hlo_pad(builder, on_tooth, build_scalar(builder, TYPE_PRED, false), gaps);
        block =
            hlo_pad(builder, block, build_zeros(builder, shape_scalar(block->shape.type)), gaps);
        block = hlo_select(builder, on_tooth, block,
                           hlo_dynamic_slice(builder, operand, starts, hlo_dims(block)));
    }
    return hlo_dynamic_update(builder, operand, block, starts);
}

/* Whether each batch has one index, of one component, and its window spans all other dimensions.
 * If so, gives the operand dimension that each dimension of the indices and of the updates is, or
 * -1 for one that has size one and is none. */
static bool picks_one_of_each_row(const HloInstruction *scatter, int64_t *out_of_indices,
                                  int64_t *out_of_updates)
{
    const HloIndexing *numbers = scatter->attributes.indexing;
    Shape operand = scatter->operands[0]->shape, indices = scatter->operands[1]->shape;
    Shape updates = scatter->operands[2]->shape;
    if (numbers->index_map.count != 1 ||
        int_list_find(numbers->collapsed_dims, numbers->index_map.at[0]) < 0 ||
        numbers->collapsed_dims.count != 1)
        return false;
    DimSet window_dims = dim_set_of(numbers->window_dims);
    for (int d = 0, next = 0; d < indices.rank; d++) {
        int pair = int_list_find(numbers->indices_batching_dims, d);
        if (pair < 0 && indices.dims[d] > 1)
            return false;
        out_of_indices[d] = pair < 0 ? -1 : numbers->operand_batching_dims.at[pair];
        if (d == numbers->index_vector_dim)
            continue;
        while (dim_set_has(window_dims, next))
            next++;
        out_of_updates[next++] = out_of_indices[d];
    }
    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    for (int d = 0, next = 0; d < operand.rank; d++) {
        if (dim_set_has(absent, d))
            continue;
        if (updates.dims[numbers->window_dims.at[next]] != operand.dims[d])
            return false;
        out_of_updates[numbers->window_dims.at[next++]] = d;
    }
    return true;
}

static HloInstruction *spread(HloBuilder *builder, HloInstruction *value, const int64_t *places,
                              IntList dims)
{
    int64_t small[MAX_RANK], mapping[MAX_RANK];
    DimSet units = dim_set_of_units(value->shape);
    IntList kept = dim_list_without((IntList){value->shape.rank, places}, units, mapping);
    value = hlo_reshape(builder, value, dim_list_without(hlo_dims(value), units, small));
    return hlo_broadcast(builder, value, dims, kept);
}

/* Such a scatter into a constant, the gradient of picking labels, is a comparison with an iota.
 * That fuses into its users, where the scatter would need the whole array in memory. */
static HloInstruction *scatter_one_hot(HloBuilder *builder, const HloInstruction *scatter)
{
    HloInstruction *operand = scatter->operands[0], *indices = scatter->operands[1];
    int64_t of_indices[MAX_RANK], of_updates[MAX_RANK];
    if (!match_splat(operand) || !picks_one_of_each_row(scatter, of_indices, of_updates))
        return NULL;
    IntList dims = hlo_dims(operand);
    int64_t dimension = scatter->attributes.indexing->index_map.at[0];
    if (dims.at[dimension] > range_of_type(indices->shape.type).high)
        indices = hlo_convert(builder, indices, TYPE_S64);
    HloInstruction *places = build_iota(builder, indices->shape.type, dims, dimension);
    HloInstruction *is_picked =
        hlo_compare(builder, COMPARE_EQ, places, spread(builder, indices, of_indices, dims));
    HloInstruction *values[] = {operand, spread(builder, scatter->operands[2], of_updates, dims)};
    build_map(builder, scatter->callees[0], values, values);
    return hlo_select(builder, is_picked, values[0], operand);
}

HloInstruction *simplify_scatter(HloBuilder *builder, HloInstruction *scatter)
{
    /* Beyond this, rewriting the gaps costs more than scattering. */
    enum { WIDEST_SPACING = 4 };

    int count = scatter->operand_count / 2;
    if (!match_scalar_callee(scatter->callees[0]))
        return NULL;
    if (has_one_index(scatter)) {
        HloInstruction *starts[MAX_RANK];
        HloInstruction **arrays = ARENA_COPY(builder->arena, scatter->operands, count);
        indexing_starts(builder, scatter, indices_of(scatter), starts);
        indexing_scatter_window(builder, scatter, starts, scatter->operands + count + 1, arrays);
        return build_results(builder, count, arrays);
    }
    Comb comb;
    if (count > 1)
        return NULL;
    if (find_comb(scatter, scatter->operands[2]->shape, &comb) &&
        comb.slice[comb.dimension].stride <= WIDEST_SPACING)
        return scatter_comb(builder, scatter, &comb);
    return scatter_one_hot(builder, scatter);
}
