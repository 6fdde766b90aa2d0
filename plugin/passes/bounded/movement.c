/* Ops that move data, on arrays with bounded dimensions. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/bounded/bounded.h"

#define EVERY_DIMENSION (~(DimSet)0)

static void copy_sizes(const Padder *padder, const HloInstruction *value, Sizes sizes)
{
    memcpy(sizes, bounded_sizes(padder, value), value->shape.rank * sizeof *sizes);
}

HloInstruction *bounded_broadcast(const Padder *padder, HloInstruction *broadcast, Sizes sizes)
{
    IntList mapping = broadcast->attributes.dimensions;
    for (int d = 0; d < mapping.count; d++)
        sizes[mapping.at[d]] = bounded_sizes(padder, broadcast->operands[0])[d];
    return NULL;
}

HloInstruction *bounded_transpose(const Padder *padder, HloInstruction *transpose, Sizes sizes)
{
    IntList permutation = transpose->attributes.dimensions;
    for (int d = 0; d < permutation.count; d++)
        sizes[d] = bounded_sizes(padder, transpose->operands[0])[permutation.at[d]];
    return NULL;
}

/* A slice keeps as much of its range as the operand has. One that takes a part of a dimension, and
 * is declared static there, promises that the part exists. */
HloInstruction *bounded_slice(const Padder *padder, HloInstruction *slice, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    const HloInstruction *operand = slice->operands[0];
    for (int d = 0; d < slice->shape.rank; d++) {
        HloInstruction *size = bounded_sizes(padder, operand)[d];
        HloSliceDimension range = slice->attributes.slice[d];
        if (!size || (slice->shape.dims[d] < operand->shape.dims[d] &&
                      !dim_set_has(slice->shape.bounded, d)))
            continue;
        size = build_with_constant(builder, HLO_MINIMUM, size, range.limit);
        size = build_with_constant(builder, HLO_ADD, size, range.stride - 1 - range.start);
        size = build_with_constant(builder, HLO_DIVIDE, size, range.stride);
        sizes[d] = build_with_constant(builder, HLO_MAXIMUM, size, 0);
    }
    return NULL;
}

/* As s64, in which a u64 that is too large stays out of range. */
static HloInstruction *widen_indices(HloBuilder *builder, HloInstruction *indices)
{
    if (indices->shape.type == TYPE_U64)
        indices = build_with_constant(builder, HLO_MINIMUM, indices, INT64_MAX);
    return hlo_convert(builder, indices, TYPE_S64);
}

/* Clamps the starts of a block so that it ends within the sizes of `whole`. */
static void clamp_starts(const Padder *padder, const HloInstruction *whole,
                         const HloInstruction *block, HloInstruction **starts)
{
    HloBuilder *builder = padder->builder;
    for (int d = 0; d < whole->shape.rank; d++) {
        HloInstruction *room = hlo_binary(builder, HLO_SUBTRACT, bounded_size(padder, whole, d),
                                          bounded_size(padder, block, d));
        starts[d] = hlo_binary(builder, HLO_MINIMUM, widen_indices(builder, starts[d]),
                               hlo_convert(builder, room, TYPE_S64));
        starts[d] = build_with_constant(builder, HLO_MAXIMUM, starts[d], 0);
    }
}

HloInstruction *bounded_dynamic_slice(const Padder *padder, HloInstruction *slice, Sizes sizes)
{
    const HloInstruction *operand = slice->operands[0];
    clamp_starts(padder, operand, slice, slice->operands + 1);
    for (int d = 0; d < slice->shape.rank; d++)
        if (slice->shape.dims[d] == operand->shape.dims[d])
            sizes[d] = bounded_sizes(padder, operand)[d];
    return NULL;
}

/* The update's padding must neither be written nor push the update back from the end, so the array
 * gets room for it, and what it would cover is written back. */
HloInstruction *bounded_dynamic_update(const Padder *padder, HloInstruction *updated, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    HloInstruction *operand = updated->operands[0], *update = updated->operands[1];
    HloInstruction **starts = updated->operands + 2;
    copy_sizes(padder, operand, sizes);
    clamp_starts(padder, operand, update, starts);
    Sizes written = bounded_sizes(padder, update);
    HloInstruction *mask = bounded_mask(padder, hlo_dims(update), written, EVERY_DIMENSION);
    if (!mask)
        return NULL;
    HloPadDimension room[MAX_RANK] = {0};
    for (int d = 0; d < update->shape.rank; d++)
        room[d].high = written[d] ? update->shape.dims[d] : 0;
    HloSliceDimension whole[MAX_RANK];
    build_whole_slice(operand->shape, whole);
    operand =
        hlo_pad(builder, operand, build_zeros(builder, shape_scalar(operand->shape.type)), room);
    update = hlo_select(builder, mask, update,
                        hlo_dynamic_slice(builder, operand, starts, hlo_dims(update)));
    return hlo_slice(builder, hlo_dynamic_update(builder, operand, update, starts), whole);
}

HloInstruction *bounded_pad(const Padder *padder, HloInstruction *pad, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    Sizes given = bounded_sizes(padder, pad->operands[0]);
    for (int d = 0; d < pad->shape.rank; d++) {
        if (!given[d])
            continue;
        HloPadDimension padding = pad->attributes.padding[d];
        HloInstruction *size =
            build_with_constant(builder, HLO_MULTIPLY, given[d], padding.interior + 1);
        size = build_with_constant(builder, HLO_SUBTRACT, size, padding.interior);
        size = build_with_constant(builder, HLO_MAXIMUM, size, 0);
        size = build_with_constant(builder, HLO_ADD, size, padding.low + padding.high);
        sizes[d] = build_with_constant(builder, HLO_MAXIMUM, size, 0);
    }
    pad->operands[0] =
        bounded_cover(padder, pad->operands[0], given, EVERY_DIMENSION, pad->operands[1]);
    return NULL;
}

static void start_at(HloBuilder *builder, int rank, int64_t dimension, HloInstruction *offset,
                     HloInstruction **out_starts)
{
    for (int d = 0; d < rank; d++)
        out_starts[d] = d == dimension ? offset : build_scalar(builder, TYPE_S32, 0);
}

/* Each part is written over the padding of the one before. */
HloInstruction *bounded_concatenate(const Padder *padder, HloInstruction *concatenate, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    int64_t dimension = concatenate->attributes.dimension;
    for (int i = 0; i < concatenate->operand_count; i++)
        for (int d = 0; d < concatenate->shape.rank; d++)
            if (!sizes[d])
                sizes[d] = bounded_sizes(padder, concatenate->operands[i])[d];
    if (!sizes[dimension])
        return NULL;
    HloInstruction *joined = build_zeros(builder, concatenate->shape), *starts[MAX_RANK];
    sizes[dimension] = build_scalar(builder, TYPE_S32, 0);
    for (int i = 0; i < concatenate->operand_count; i++) {
        HloInstruction *part = concatenate->operands[i];
        start_at(builder, part->shape.rank, dimension, sizes[dimension], starts);
        joined = hlo_dynamic_update(builder, joined, part, starts);
        sizes[dimension] =
            hlo_binary(builder, HLO_ADD, sizes[dimension], bounded_size(padder, part, dimension));
    }
    return joined;
}

/* Reversing brings the padding to the front, and a shift takes it back. */
HloInstruction *bounded_reverse(const Padder *padder, HloInstruction *reverse, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    IntList dimensions = reverse->attributes.dimensions;
    copy_sizes(padder, reverse->operands[0], sizes);
    HloInstruction *reversed = hlo_append(builder, *reverse), *starts[MAX_RANK];
    for (int i = 0; i < dimensions.count; i++) {
        int64_t d = dimensions.at[i];
        if (!sizes[d])
            continue;
        HloInstruction *bound = build_scalar(builder, TYPE_S32, reverse->shape.dims[d]);
        start_at(builder, reverse->shape.rank, d,
                 hlo_binary(builder, HLO_SUBTRACT, bound, sizes[d]), starts);
        reversed = hlo_concatenate(builder, 2, (HloInstruction *[]){reversed, reversed}, d);
        reversed = hlo_dynamic_slice(builder, reversed, starts, hlo_dims(reverse));
    }
    return reversed;
}

/* For each dimension of the windows that counts them, the dimension of the indices that does. */
static void pair_batch_dims(const HloIndexing *numbers, int windows_rank, int64_t *out_of_indices)
{
    DimSet window_dims = dim_set_of(numbers->window_dims);
    for (int d = 0, next = 0; d < windows_rank; d++) {
        next += next == numbers->index_vector_dim;
        out_of_indices[d] = dim_set_has(window_dims, d) ? -1 : next++;
    }
}

/* The gather's indices, lowered so that each window ends within the operand's sizes. */
static HloInstruction *clamp_indices(const Padder *padder, const HloInstruction *gather)
{
    HloBuilder *builder = padder->builder;
    const HloIndexing *numbers = gather->attributes.indexing;
    HloInstruction *operand = gather->operands[0], *indices = gather->operands[1];
    bool is_bounded = false;
    for (int i = 0; i < numbers->index_map.count; i++)
        is_bounded |= bounded_sizes(padder, operand)[numbers->index_map.at[i]] != NULL;
    if (!is_bounded)
        return indices;

    HloInstruction *last_starts[MAX_RANK];
    for (int i = 0; i < numbers->index_map.count; i++) {
        int64_t d = numbers->index_map.at[i];
        HloInstruction *size = hlo_convert(builder, bounded_size(padder, operand, d), TYPE_S64);
        last_starts[i] =
            build_with_constant(builder, HLO_SUBTRACT, size, numbers->slice_sizes.at[d]);
    }
    HloInstruction *limits =
        numbers->index_vector_dim == indices->shape.rank
            ? build_splat(builder, last_starts[0], hlo_dims(indices))
            : hlo_broadcast(builder, build_stack(builder, numbers->index_map.count, last_starts, 0),
                            hlo_dims(indices), INT_LIST(numbers->index_vector_dim));
    return hlo_binary(builder, HLO_MINIMUM, widen_indices(builder, indices), limits);
}

HloInstruction *bounded_gather(const Padder *padder, HloInstruction *gather, Sizes sizes)
{
    const HloIndexing *numbers = gather->attributes.indexing;
    const HloInstruction *operand = gather->operands[0];
    int64_t of_indices[MAX_RANK];
    pair_batch_dims(numbers, gather->shape.rank, of_indices);
    for (int d = 0; d < gather->shape.rank; d++)
        if (of_indices[d] >= 0)
            sizes[d] = bounded_sizes(padder, gather->operands[1])[of_indices[d]];
    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    for (int d = 0, next = 0; d < operand->shape.rank; d++) {
        if (dim_set_has(absent, d))
            continue;
        if (numbers->slice_sizes.at[d] == operand->shape.dims[d])
            sizes[numbers->window_dims.at[next]] = bounded_sizes(padder, operand)[d];
        next++;
    }
    gather->operands[1] = clamp_indices(padder, gather);
    return NULL;
}

/* The padding of a window that spans its dimension lands on the operand's own padding. */
static bool writes_padding(const Padder *padder, const HloInstruction *scatter)
{
    const HloIndexing *numbers = scatter->attributes.indexing;
    const HloInstruction *updates = scatter->operands[scatter->operand_count / 2 + 1];
    Shape operand = scatter->operands[0]->shape;
    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    for (int d = 0, next = 0; d < operand.rank; d++) {
        if (dim_set_has(absent, d))
            continue;
        int64_t along = numbers->window_dims.at[next++];
        if (bounded_sizes(padder, updates)[along] && updates->shape.dims[along] < operand.dims[d])
            return true;
    }
    return false;
}

/* An index that is padding, or whose update is, goes out of range and is dropped. */
HloInstruction *bounded_scatter(const Padder *padder, HloInstruction *scatter, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    if (writes_padding(padder, scatter)) {
        sweep_refuse(
            builder, scatter,
            "its updates' windows must span each dimension whose size is known only at run time");
        return NULL;
    }
    int count = scatter->operand_count / 2;
    HloInstruction *indices = scatter->operands[count], *updates = scatter->operands[count + 1];
    HloInstruction *counts[MAX_RANK];
    int64_t of_indices[MAX_RANK];
    copy_sizes(padder, scatter->operands[0], sizes);
    copy_sizes(padder, indices, counts);
    pair_batch_dims(scatter->attributes.indexing, updates->shape.rank, of_indices);
    for (int d = 0; d < updates->shape.rank; d++)
        if (of_indices[d] >= 0 && !counts[of_indices[d]])
            counts[of_indices[d]] = bounded_sizes(padder, updates)[d];
    scatter->operands[count] =
        bounded_cover(padder, hlo_convert(builder, indices, TYPE_S64), counts, EVERY_DIMENSION,
                      build_scalar(builder, TYPE_S64, -1));

    HloIndexing *numbers = ARENA_COPY(builder->arena, scatter->attributes.indexing, 1);
    numbers->indices_are_sorted = numbers->unique_indices = false;
    scatter->attributes.indexing = numbers;
    return NULL;
}
