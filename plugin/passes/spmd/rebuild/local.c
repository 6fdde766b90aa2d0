/* Builds an op on the pieces that its cut gives each partition. Along free factors that is the op
 * itself, and a cutter adds what the other kinds need. */
#include "hlo/analysis/reshape_map.h"
#include "hlo/build/phrases.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/reshard.h"

const Split *cut_split(const CutOp *op, int array, int dimension, FactorKind kind)
{
    int factor = op->factors->of[array][dimension];
    return factor != NO_FACTOR && op->factors->list.at[factor].kind == kind ? op->cut.dims[factor]
                                                                            : NULL;
}

/* A cutter may have sliced the array already along a factor that it lacks, so halos pass only
 * between partitions that agree on those too. */
HaloAxis cut_axis(const CutOp *op, int array, int dimension, const Split *split)
{
    Arena *scratch = op->partitioner->scratch;
    Sharding sharding = op->shardings[array], lacking = sharding_copy(scratch, op->cut);
    for (int d = 0; d < sharding.rank; d++)
        if (op->factors->of[array][d] != NO_FACTOR)
            lacking.dims[op->factors->of[array][d]] = NULL;
    for (int f = 0; f < lacking.rank; f++)
        sharding.manual = split_join(scratch, sharding.manual, lacking.dims[f]);
    return (HaloAxis){sharding, dimension, op->factors->shapes[array].dims[dimension], split};
}

void cut_mask_padding(CutOp *op, int operand, HloInstruction *fill)
{
    HloInstruction **value = &op->local.operands[operand];
    for (int d = 0; d < (*value)->shape.rank; d++) {
        const Split *split = cut_split(op, operand, d, FACTOR_FOLDED);
        if (split)
            *value =
                halo_mask(op->builder, *value, cut_axis(op, operand, d, split),
                          halo_starts(op->builder->arena, split, 0, (*value)->shape.dims[d]), fill);
    }
}

HloInstruction *cut_add_terms(CutOp *op, HloInstruction *value, bool may_keep_terms)
{
    Sharding *sharding = &op->shardings[op->factors->operand_count];
    Sharding wanted = *decision_for(op->partitioner, op->original)->leaves[0];
    wanted = may_keep_terms ? wanted : sharding_without_terms(wanted);
    value = reshard(op->builder, value, shape_with_type(op->original->shape, value->shape.type),
                    *sharding, wanted);
    *sharding = wanted;
    return value;
}

static HloInstruction *cut_iota(CutOp *op)
{
    HloBuilder *builder = op->builder;
    int64_t dimension = op->local.attributes.dimension;
    if (!op->cut.dims[dimension])
        return hlo_build(builder, op->local);
    IntList line = {1, &op->local.shape.dims[dimension]};
    ElementType type = op->original->shape.dims[dimension] <= INT32_MAX ? TYPE_S32 : TYPE_S64;
    HloInstruction *offset = own_offset(builder, op->cut.dims[dimension], line.at[0]);
    offset = build_splat(builder, hlo_convert(builder, offset, type), line);
    HloInstruction *index =
        hlo_binary(builder, HLO_ADD, build_iota(builder, type, line, 0), offset);
    return hlo_broadcast(builder, hlo_convert(builder, index, op->local.shape.type),
                         hlo_dims(&op->local), INT_LIST(dimension));
}

static OpCutter *const cutters[HLO_OP_COUNT] = {
    [HLO_CONCATENATE] = cut_concatenate,
    [HLO_CONVOLUTION] = cut_convolution,
    [HLO_CUMULATIVE] = cut_cumulative,
    [HLO_DOT] = cut_dot,
    [HLO_DYNAMIC_SLICE] = cut_dynamic_slice,
    [HLO_DYNAMIC_UPDATE_SLICE] = cut_dynamic_update,
    [HLO_GATHER] = cut_gather,
    [HLO_IOTA] = cut_iota,
    [HLO_PAD] = cut_pad,
    [HLO_REDUCE] = cut_reduce,
    [HLO_REDUCE_WINDOW] = cut_reduce_window,
    [HLO_REVERSE] = cut_reverse,
    [HLO_SCATTER] = cut_scatter,
    [HLO_SLICE] = cut_slice,
    [HLO_TOP_K] = cut_top_k,
};

Held **build_cut(Partitioner *partitioner, const HloInstruction *instruction, Sharding cut)
{
    Arena *scratch = partitioner->scratch;
    HloBuilder *builder = &partitioner->builder;
    const OpFactors *factors = &decision_for(partitioner, instruction)->factors;
    int operands = factors->operand_count, results = factors->array_count - operands;
    CutOp op = {partitioner, builder, instruction,
                factors,     cut,     ARENA_ARRAY(scratch, Sharding, factors->array_count),
                *instruction};
    op.local.sharding = NULL;
    op.local.operands = ARENA_ARRAY(scratch, HloInstruction *, operands);
    Shape *shapes = ARENA_ARRAY(scratch, Shape, results);
    for (int i = 0; i < factors->array_count; i++) {
        Sharding sharding = op.shardings[i] = factors_project(scratch, factors, i, cut);
        if (i < operands)
            op.local.operands[i] =
                held_piece(partitioner, held_operand(partitioner, instruction, i), sharding);
        else
            shapes[i - operands] =
                sharding_local_shape(builder->arena, sharding, factors->shapes[i]);
    }
    op.local.shape =
        shape_is_tuple(instruction->shape) ? shape_tuple(builder->arena, results, shapes) : *shapes;

    OpCutter *cutter = sharding_is_tiled(cut) ? cutters[instruction->op] : NULL;
    HloInstruction *built = cutter ? cutter(&op) : hlo_build(builder, op.local);
    Held **leaves = ARENA_ARRAY(scratch, Held *, results);
    for (int i = 0; i < results; i++)
        leaves[i] = held_create(partitioner, factors->shapes[operands + i],
                                op.shardings[operands + i], build_result(builder, built, i));
    return leaves;
}

static int64_t size_along(Shape shape, DimSet dims)
{
    int64_t size = 1;
    for (; dims; dims &= dims - 1)
        size *= shape.dims[__builtin_ctzll(dims)];
    return size;
}

/* Each group of dimensions is taken as one. If its pieces are not as long on both sides, because of
 * their padding, elements pass between neighbours. */
Held **build_reshape(Partitioner *partitioner, const HloInstruction *reshape, ReshapeCut cut)
{
    Arena *scratch = partitioner->scratch;
    HloBuilder *builder = &partitioner->builder;
    HloInstruction *value =
        held_piece(partitioner, held_operand(partitioner, reshape, 0), cut.from);
    Shape to = sharding_local_shape(scratch, cut.to, reshape->shape);
    ReshapeGroup groups[MAX_RANK];
    int64_t sizes[MAX_RANK];
    const Split *splits[MAX_RANK] = {0};
    Sharding merged = cut.from;
    merged.rank = reshape_groups(hlo_dims(reshape->operands[0]), hlo_dims(reshape), groups);
    merged.dims = splits;
    for (int g = 0; g < merged.rank; g++) {
        sizes[g] = size_along(value->shape, groups[g].from);
        for (DimSet dims = groups[g].from; dims; dims &= dims - 1)
            splits[g] = split_join(scratch, splits[g], cut.from.dims[__builtin_ctzll(dims)]);
    }
    for (int g = 0; g < merged.rank; g++) {
        int64_t size = size_along(to, groups[g].to);
        if (size == sizes[g])
            continue;
        HaloAxis axis = {merged, g, size_along(reshape->shape, groups[g].to), splits[g]};
        value = hlo_reshape(builder, value, (IntList){merged.rank, sizes});
        value = halo_fetch(builder, value, axis, halo_starts(scratch, splits[g], 0, size), size);
        sizes[g] = size;
    }
    value = hlo_reshape(builder, value, (IntList){to.rank, to.dims});
    Held *held = held_create(partitioner, reshape->shape, cut.to, value);
    return ARENA_COPY(scratch, &held, 1);
}
