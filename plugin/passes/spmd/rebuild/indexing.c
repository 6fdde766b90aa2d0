/* Cuts the ops whose places are known only as they run. Each partition counts the indices from the
 * start of its piece, and serves those that fall inside it. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/reshard.h"

/* A u64 that is too large for an s64 stays out of range. */
static HloInstruction *widen_index(HloBuilder *builder, HloInstruction *index)
{
    if (index->shape.type == TYPE_U64)
        index = build_with_constant(builder, HLO_MINIMUM, index, INT64_MAX);
    return hlo_convert(builder, index, TYPE_S64);
}

/* Clamps an s64 index of the first operand to [low, high], and counts it from the piece's start. */
static HloInstruction *localize(CutOp *op, HloInstruction *index, int dimension, int64_t low,
                                int64_t high)
{
    HloBuilder *builder = op->builder;
    HloInstruction *offset = own_offset(builder, op->shardings[0].dims[dimension],
                                        op->local.operands[0]->shape.dims[dimension]);
    index = build_with_constant(builder, HLO_MAXIMUM, index, low);
    index = build_with_constant(builder, HLO_MINIMUM, index, high);
    return hlo_binary(builder, HLO_SUBTRACT, index, build_splat(builder, offset, hlo_dims(index)));
}

static HloInstruction *both(HloBuilder *builder, HloInstruction *a, HloInstruction *b)
{
    return a ? hlo_binary(builder, HLO_AND, a, b) : b;
}

static HloInstruction *as_bits(HloBuilder *builder, HloInstruction *value)
{
    return hlo_bitcast(builder, value, type_integer(type_bits(value->shape.type), false));
}

/* One partition has each element of `bits`, and the others have zero. */
static HloInstruction *collect_picked(CutOp *op, HloInstruction *bits)
{
    return hlo_bitcast(op->builder, cut_add_terms(op, bits, false), op->original->shape.type);
}

/* Localizes the components of a gather's or a scatter's indices that are along a split. Returns
 * which index vectors fall in the piece, or NULL if nothing is split. */
static HloInstruction *localize_indices(CutOp *op, int operand, HloIndexing *indexing)
{
    HloBuilder *builder = op->builder;
    HloInstruction *indices = op->local.operands[operand], *parts[MAX_RANK], *is_inside = NULL;
    int64_t vector = indexing->index_vector_dim;
    int count = indexing->index_map.count;
    for (int i = 0; i < count; i++) {
        int d = (int)indexing->index_map.at[i];
        parts[i] = count > 1 ? build_slice_along(builder, indices, vector, i, i + 1) : indices;
        parts[i] = widen_index(builder, parts[i]);
        if (!op->shardings[0].dims[d])
            continue;
        /* A gather clamps an index that is out of range, and a scatter drops it. */
        int64_t margin = op->local.op == HLO_SCATTER, size = op->local.operands[0]->shape.dims[d];
        parts[i] = localize(op, parts[i], d, -margin, op->factors->shapes[0].dims[d] - 1 + margin);
        is_inside =
            both(builder, is_inside, build_compare_constant(builder, COMPARE_GE, parts[i], 0));
        is_inside =
            both(builder, is_inside, build_compare_constant(builder, COMPARE_LT, parts[i], size));
    }
    if (is_inside)
        op->local.operands[operand] =
            count > 1 ? hlo_concatenate(builder, count, parts, vector) : parts[0];
    return is_inside;
}

/* Padding and localizing may break what the program promises of its indices. */
static HloIndexing *own_indexing(CutOp *op)
{
    HloIndexing *indexing = ARENA_COPY(op->builder->arena, op->local.attributes.indexing, 1);
    indexing->indices_are_sorted = indexing->unique_indices = false;
    op->local.attributes.indexing = indexing;
    return indexing;
}

HloInstruction *cut_gather(CutOp *op)
{
    HloBuilder *builder = op->builder;
    HloIndexing *indexing = own_indexing(op);
    Shape piece = op->local.operands[0]->shape;
    int64_t *sizes = ARENA_ARRAY(builder->arena, int64_t, piece.rank);
    for (int d = 0; d < piece.rank; d++)
        sizes[d] = min_int(indexing->slice_sizes.at[d], piece.dims[d]);
    indexing->slice_sizes.at = sizes;
    HloInstruction *is_inside = localize_indices(op, 1, indexing);
    HloInstruction *result = hlo_build(builder, op->local);
    if (!is_inside)
        return result;

    int64_t dims[MAX_RANK], places[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < result->shape.rank; d++) {
        if (int_list_find(indexing->window_dims, d) < 0) {
            dims[rank] = result->shape.dims[d];
            places[rank++] = d;
        }
    }
    is_inside = hlo_broadcast(builder, hlo_reshape(builder, is_inside, (IntList){rank, dims}),
                              hlo_dims(result), (IntList){rank, places});
    result = as_bits(builder, result);
    return collect_picked(
        op, hlo_select(builder, is_inside, result, build_zeros(builder, result->shape)));
}

HloInstruction *cut_scatter(CutOp *op)
{
    HloBuilder *builder = op->builder;
    localize_indices(op, op->local.operand_count / 2, own_indexing(op));
    Sharding *sharding = &op->shardings[op->local.operand_count];
    if (!sharding->terms)
        return hlo_build(builder, op->local);
    if (match_reducer_op(op->local.callees[0]) == HLO_ADD) {
        if (!match_number(op->original->operands[0], 0))
            op->local.operands[0] =
                reshard_into_terms(builder, op->local.operands[0], sharding->terms);
        cut_mask_padding(op, 2, build_zeros(builder, shape_scalar(op->factors->shapes[0].type)));
        return hlo_build(builder, op->local);
    }
    HloInstruction *result =
        reshard_fold_terms(builder, hlo_build(builder, op->local), *sharding, op->local.callees[0]);
    sharding->terms = NULL;
    return result;
}

HloInstruction *cut_dynamic_slice(CutOp *op)
{
    HloBuilder *builder = op->builder;
    Shape piece = op->local.operands[0]->shape, shape = op->local.shape;
    if (!op->shardings[op->local.operand_count].terms)
        return hlo_build(builder, op->local);
    HloInstruction *starts[MAX_RANK] = {0}, *own[MAX_RANK] = {0};
    int64_t sizes[MAX_RANK] = {0};
    for (int d = 0; d < shape.rank; d++) {
        starts[d] = widen_index(builder, op->local.operands[1 + d]);
        if (cut_split(op, 0, d, FACTOR_PICKED))
            own[d] = localize(op, starts[d], d, 0, op->factors->shapes[0].dims[d] - shape.dims[d]);
        sizes[d] = own[d] ? piece.dims[d] : shape.dims[d];
    }
    HloInstruction *bits =
        as_bits(builder, hlo_dynamic_slice(builder, op->local.operands[0], starts,
                                           (IntList){shape.rank, sizes}));
    for (int d = 0; d < shape.rank; d++)
        bits = own[d] ? build_padded_slice(builder, bits, d, own[d], shape.dims[d]) : bits;
    return collect_picked(op, bits);
}

/* Along one dimension, shifts the update so that it covers a part of the piece from `*start` on.
 * Returns the index in the whole update of what is then its first element. */
static HloInstruction *align_update(CutOp *op, int d, const Split *split, HloInstruction **start)
{
    HloBuilder *builder = op->builder;
    HloInstruction **update = &op->local.operands[1];
    int64_t held = op->local.shape.dims[d], length = op->factors->shapes[1].dims[d];
    int64_t room = op->factors->shapes[0].dims[d] - length, known;
    if (op->shardings[1].dims[d] && match_integer(op->original->operands[2 + d], &known)) {
        const int64_t *starts =
            halo_starts(builder->arena, split, -clamp_int(known, 0, room), held);
        *update = halo_fetch(builder, *update, cut_axis(op, 1, d, split), starts, held);
        *start = build_scalar(builder, TYPE_S64, 0);
        return own_entry(builder, split, starts);
    }
    int64_t size = min_int(length, held);
    HloInstruction *wanted = localize(op, *start, d, 0, room);
    *start = build_with_constant(builder, HLO_MAXIMUM, wanted, 0);
    *start = build_with_constant(builder, HLO_MINIMUM, *start, held - size);
    HloInstruction *first = hlo_binary(builder, HLO_SUBTRACT, *start, wanted);
    *update = length > 1 ? build_padded_slice(builder, *update, d, first, size) : *update;
    return first;
}

HloInstruction *cut_dynamic_update(CutOp *op)
{
    HloBuilder *builder = op->builder;
    int rank = op->local.shape.rank;
    HloInstruction *starts[MAX_RANK], *firsts[MAX_RANK], *is_new = NULL;
    for (int d = 0; d < rank; d++) {
        const Split *split = cut_split(op, 0, d, FACTOR_SHIFTED);
        starts[d] = widen_index(builder, op->local.operands[2 + d]);
        firsts[d] = split ? align_update(op, d, split, &starts[d]) : NULL;
    }
    HloInstruction *target = op->local.operands[0], *update = op->local.operands[1];
    for (int d = 0; d < rank; d++)
        if (firsts[d])
            is_new = both(builder, is_new,
                          build_within(builder, hlo_dims(update), d, firsts[d],
                                       op->factors->shapes[1].dims[d]));
    if (!is_new)
        return hlo_build(builder, op->local);
    HloInstruction *old = hlo_dynamic_slice(builder, target, starts, hlo_dims(update));
    return hlo_dynamic_update(builder, target, hlo_select(builder, is_new, update, old), starts);
}
