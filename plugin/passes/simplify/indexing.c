/* A gather or a scatter with one index, or with evenly spaced ones, is a slice or an update. */
#include <stdlib.h>

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/progression.h"
#include "hlo/analysis/range.h"
#include "hlo/build/indexing.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Windows that together make a strided slice of the operand. */
typedef struct {
    HloSliceDimension slice[MAX_RANK];
    DimSet backward;
    int64_t places[MAX_RANK]; /* for each dimension of the windows, the operand's, or else -1 */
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

/* Each dimension of the windows must move along a dimension of the operand that is its alone. */
static bool find_comb(const HloInstruction *instruction, Shape windows, Comb *comb)
{
    comb->backward = 0;
    memset(comb->places, -1, sizeof comb->places);
    for (int d = 0; d < instruction->operands[0]->shape.rank; d++) {
        Progression places;
        if (!progression_of_windows(instruction, d, &places))
            return false;
        int64_t step = 1, count = 1;
        for (int k = 0; k < windows.rank; k++) {
            if (places.steps[k] == 0)
                continue;
            if (count > 1 || comb->places[k] >= 0)
                return false;
            step = places.steps[k];
            count = windows.dims[k];
            comb->places[k] = d;
        }
        int64_t last = places.start + (count - 1) * step;
        comb->slice[d] = (HloSliceDimension){min_int(places.start, last),
                                             max_int(places.start, last) + 1, llabs(step)};
        comb->backward |= (DimSet)(step < 0) << d;
    }
    for (int k = 0; k < windows.rank; k++)
        if (comb->places[k] < 0 && windows.dims[k] > 1)
            return false;
    return true;
}

/* Broadcasts `value` to `dims`, where its dimensions stand at `places`, unless their size is one.
 */
static HloInstruction *spread(HloBuilder *builder, HloInstruction *value, const int64_t *places,
                              IntList dims)
{
    int64_t small[MAX_RANK], mapping[MAX_RANK];
    DimSet units = dim_set_of_units(value->shape);
    IntList kept = dim_list_without((IntList){value->shape.rank, places}, units, mapping);
    value = hlo_reshape(builder, value, dim_list_without(hlo_dims(value), units, small));
    return hlo_broadcast(builder, value, dims, kept);
}

static HloInstruction *turn_round(HloBuilder *builder, HloInstruction *teeth, const Comb *comb)
{
    int64_t dimensions[MAX_RANK];
    int count = 0;
    for (int d = 0; d < teeth->shape.rank; d++)
        if (dim_set_has(comb->backward, d))
            dimensions[count++] = d;
    return build_reverse(builder, teeth, (IntList){count, dimensions});
}

/* A list of indices that is a few evenly spaced runs, as that of each cell's neighbour is, gathers
 * a few slices. */
static HloInstruction *gather_runs(HloBuilder *builder, const HloInstruction *gather)
{
    enum { MOST_RUNS = 4, FEWEST_INDICES = 32 };
    const HloIndexing *numbers = gather->attributes.indexing;
    HloInstruction *operand = gather->operands[0], *indices = gather->operands[1],
                   *parts[MOST_RUNS];
    int64_t length = shape_element_count(indices->shape);
    Progression places;
    if (length < FEWEST_INDICES || indices->shape.dims[0] != length ||
        numbers->index_vector_dim == 0 || numbers->operand_batching_dims.count > 0 ||
        progression_of_windows(gather, (int)numbers->index_map.at[0], &places))
        return NULL;
    IndexRun runs[MOST_RUNS];
    int count = progression_runs(indices, MOST_RUNS, runs);
    int64_t dimension = numbers->index_map.at[0];
    Range starts = {0, operand->shape.dims[dimension] - numbers->slice_sizes.at[dimension]};
    for (int i = 0; i < count; i++) {
        int64_t last = runs[i].start + (runs[i].count - 1) * runs[i].step;
        if (!range_within((Range){min_int(runs[i].start, last), max_int(runs[i].start, last)},
                          starts))
            return NULL;
    }

    for (int i = 0; i < count; i++) {
        Shape shape = shape_with_size(builder->arena, shape_with_type(indices->shape, TYPE_S32), 0,
                                      runs[i].count);
        HloInstruction *run =
            build_with_constant(builder, HLO_MULTIPLY, hlo_iota(builder, shape, 0), runs[i].step);
        run = build_with_constant(builder, HLO_ADD, run, runs[i].start);
        parts[i] = build_like(builder, gather, (HloInstruction *[]){operand, run});
    }
    return count > 0 ? hlo_concatenate(builder, count, parts,
                                       __builtin_ctzll(~dim_set_of(numbers->window_dims)))
                     : NULL;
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
        return gather_runs(builder, gather);
    int64_t inverse[MAX_RANK] = {0};
    for (int d = 0; d < gather->shape.rank; d++)
        if (gather->shape.dims[d] > 1)
            inverse[comb.places[d]] = d;
    HloInstruction *teeth = turn_round(builder, hlo_slice(builder, operand, comb.slice), &comb);
    return spread(builder, teeth, inverse, hlo_dims(gather));
}

/* Whether to rewrite the gaps between the teeth too, which can fuse with other ops. If not, the
 * scatter becomes a strided update in place (fusion/strided.h). That wins sooner if the target is
 * already in memory and free to be overwritten, as a loop's state is likely to be. */
static bool is_fine(const HloInstruction *scatter, const Comb *comb)
{
    enum { SMALL_COUNT = 256, WIDEST_STRIDE = 8, WIDEST_SPACING = 16, WIDEST_IN_PLACE = 4 };
    HloInstruction *target = scatter->operands[0];
    int last = target->shape.rank - 1;
    if (shape_element_count(target->shape) <= SMALL_COUNT || match_splat(target))
        return true;
    int64_t rows = 1, stride = comb->slice[last].stride;
    for (int d = 0; d < last; d++)
        rows = capped_product(rows, comb->slice[d].stride);
    if (target->op == HLO_GET_TUPLE_ELEMENT || target->op == HLO_SCATTER)
        return rows == 1 && stride <= WIDEST_IN_PLACE;
    return stride <= WIDEST_STRIDE && rows * stride <= WIDEST_SPACING;
}

/* Updates the block that the comb spans, and keeps what lies between its teeth. */
static HloInstruction *scatter_comb(HloBuilder *builder, const HloInstruction *scatter,
                                    const Comb *comb)
{
    HloInstruction *operand = scatter->operands[0], *filler = match_splat(operand);
    HloInstruction *teeth[2] = {hlo_slice(builder, operand, comb->slice)}, *block;
    teeth[1] = turn_round(
        builder, spread(builder, scatter->operands[2], comb->places, hlo_dims(teeth[0])), comb);
    build_map(builder, scatter->callees[0], teeth, &block);

    HloInstruction *starts[MAX_RANK];
    HloPadDimension gaps[MAX_RANK];
    for (int d = 0; d < operand->shape.rank; d++) {
        starts[d] = build_scalar(builder, TYPE_S64, comb->slice[d].start);
        gaps[d] = (HloPadDimension){.interior = comb->slice[d].stride - 1};
    }
    HloInstruction *on_tooth =
        hlo_fill_integer(builder, shape_with_type(block->shape, TYPE_PRED), true);
    block = hlo_pad(builder, block,
                    filler ? filler : build_zeros(builder, shape_scalar(block->shape.type)), gaps);
    if (!filler) {
        on_tooth = hlo_pad(builder, on_tooth, build_scalar(builder, TYPE_PRED, false), gaps);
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
    if (find_comb(scatter, scatter->operands[2]->shape, &comb) && is_fine(scatter, &comb))
        return scatter_comb(builder, scatter, &comb);
    return scatter_one_hot(builder, scatter);
}
