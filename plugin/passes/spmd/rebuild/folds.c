/* Cuts the ops that fold a dimension. A sum is left as its terms, which may yet be added to others
 * or be scattered. Any other fold is finished at once, and so is one of narrow floats, whose
 * terms stay in f32 so that the result is rounded once. */
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/reshard.h"

static bool is_narrow_float(ElementType type)
{
    return type_is_float(type) && type_bits(type) < 32;
}

HloInstruction *build_product(CutOp *op)
{
    ElementType type = op->local.shape.type;
    if (!op->shardings[2].terms || !is_narrow_float(type))
        return hlo_build(op->builder, op->local);
    op->local.shape.type = contraction_sum_type(op->original);
    return hlo_convert(op->builder, cut_add_terms(op, hlo_build(op->builder, op->local), true),
                       type);
}

HloInstruction *cut_dot(CutOp *op)
{
    for (int i = 0; i < 2; i++)
        cut_mask_padding(op, i,
                         build_zeros(op->builder, shape_scalar(op->factors->shapes[i].type)));
    return build_product(op);
}

/* Every partition gets the choices of all, in order, and chooses among those. */
static HloInstruction *finish_selection(CutOp *op, HloInstruction *partial, Sharding sharding)
{
    HloBuilder *builder = op->builder;
    HloInstruction second = op->local;
    second.attributes.dimensions = int_list_copy(builder->arena, INT_LIST(0));
    for (int i = 0; i < second.operand_count / 2; i++) {
        HloInstruction *choice = build_result(builder, partial, i);
        second.operands[i] = reshard_gather(builder, build_stack(builder, 1, &choice, 0),
                                            sharding_without_terms(sharding), sharding.terms, 0);
    }
    return hlo_build(builder, second);
}

static HloInstruction *reduce_by_selection(CutOp *op)
{
    int count = op->local.operand_count / 2;
    Sharding sharding = op->shardings[2 * count];
    for (int i = 0; i < count; i++) {
        cut_mask_padding(op, i, op->local.operands[count + i]);
        op->shardings[2 * count + i].terms = NULL;
    }
    return finish_selection(op, hlo_build(op->builder, op->local), sharding);
}

HloInstruction *cut_reduce(CutOp *op)
{
    HloBuilder *builder = op->builder;
    Sharding *sharding = &op->shardings[op->local.operand_count];
    if (!sharding->terms)
        return hlo_build(builder, op->local);
    HloOp fold = match_reducer_op(op->local.callees[0]);
    if (fold == HLO_OP_COUNT)
        return reduce_by_selection(op);

    /* The initial value counts once, so unless it may be repeated it is applied at the end. */
    ElementType type = op->local.operands[0]->shape.type;
    ElementType wide = is_narrow_float(type) ? TYPE_F32 : type;
    bool applies_last = !can_repeat_initial(op->original);
    HloInstruction *initial = hlo_convert(builder, op->local.operands[1], wide);
    HloInstruction *start =
        applies_last ? build_scalar(builder, wide, fold == HLO_MULTIPLY) : initial;
    op->local.operands[0] = hlo_convert(builder, op->local.operands[0], wide);
    cut_mask_padding(op, 0, start);
    HloInstruction *value =
        hlo_reduce(builder, fold, op->local.operands[0], start, op->local.attributes.dimensions);
    if (fold != HLO_ADD) {
        value = reshard_fold_terms(builder, value, *sharding, hlo_reducer(builder, fold, wide));
        sharding->terms = NULL;
    } else if (applies_last || wide != type) {
        value = cut_add_terms(op, value, !applies_last);
    }
    if (applies_last)
        value = hlo_binary(builder, fold, build_splat(builder, initial, hlo_dims(value)), value);
    return hlo_convert(builder, value, type);
}

static HloInstruction *gather_along(CutOp *op, HloInstruction *value, int dimension)
{
    Sharding sharding = op->shardings[0];
    return reshard_gather(op->builder, value,
                          sharding_with_split(op->builder->arena, sharding, dimension, NULL),
                          sharding.dims[dimension], dimension);
}

/* Each piece is folded alone, and then with the fold of the pieces before it. */
HloInstruction *cut_cumulative(CutOp *op)
{
    HloBuilder *builder = op->builder;
    int d = (int)op->local.attributes.cumulative.dimension;
    const Split *split = op->cut.dims[d];
    HloInstruction *own = hlo_build(builder, op->local), *initial = op->local.operands[1];
    if (!split)
        return own;
    bool is_reversed = op->local.attributes.cumulative.reverse;
    int64_t last = is_reversed ? 0 : own->shape.dims[d] - 1;
    HloInstruction *totals =
        gather_along(op, build_slice_along(builder, own, d, last, last + 1), d);
    HloPadDimension shift[MAX_RANK] = {0};
    shift[d] = is_reversed ? (HloPadDimension){-1, 1} : (HloPadDimension){1, -1};
    totals = build_like(builder, &op->local,
                        (HloInstruction *[]){hlo_pad(builder, totals, initial, shift), initial});
    HloInstruction *before = build_take(builder, totals, d, own_offset(builder, split, 1));
    return hlo_binary(builder, match_reducer_op(op->local.callees[0]),
                      build_repeat(builder, before, hlo_dims(own), d), own);
}

/* rows[..., places[..., i]] */
static HloInstruction *take_along_rows(HloBuilder *builder, HloInstruction *rows,
                                       HloInstruction *places)
{
    int rank = rows->shape.rank;
    int64_t *numbers = ARENA_ARRAY(builder->arena, int64_t, 2 * (size_t)rank);
    for (int d = 0; d < rank; d++) {
        numbers[d] = d;
        numbers[rank + d] = 1;
    }
    IntList batch = {rank - 1, numbers}, last = {1, numbers + rank - 1};
    HloIndexing indexing = {.collapsed_dims = last,
                            .operand_batching_dims = batch,
                            .indices_batching_dims = batch,
                            .index_map = last,
                            .index_vector_dim = rank,
                            .slice_sizes = {rank, numbers + rank}};
    return hlo_build(
        builder, (HloInstruction){HLO_GATHER, .operand_count = 2,
                                  .operands = (HloInstruction *[]){rows, places},
                                  .attributes.indexing = ARENA_COPY(builder->arena, &indexing, 1)});
}

/* The best of all are among the best of each piece. */
HloInstruction *cut_top_k(CutOp *op)
{
    HloBuilder *builder = op->builder;
    Shape piece = op->local.operands[0]->shape;
    int d = piece.rank - 1;
    HloInstruction *own = hlo_build(builder, op->local);
    if (!op->cut.dims[d])
        return own;
    HloInstruction *values = gather_along(op, build_result(builder, own, 0), d);
    HloInstruction *indices = build_result(builder, own, 1);
    HloInstruction *offset =
        hlo_convert(builder, own_offset(builder, op->cut.dims[d], piece.dims[d]), TYPE_S32);
    indices =
        hlo_binary(builder, HLO_ADD, indices, build_splat(builder, offset, hlo_dims(indices)));
    indices = gather_along(op, indices, d);
    HloInstruction *best = build_like(builder, &op->local, &values);
    values = build_result(builder, best, 0);
    indices = take_along_rows(builder, indices, build_result(builder, best, 1));
    return hlo_tuple(builder, 2, (HloInstruction *[]){values, indices});
}
