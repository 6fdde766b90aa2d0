/* Leaves the runtime only the collectives that it has. A manual region that the partitioner did not
 * reach, and whose arrays are thus whole, slices them on the way in and gathers them on the way
 * out. */
#include <inttypes.h>

#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "hlo/collective.h"
#include "passes/spmd/reshard.h"
#include "passes/spmd/steps.h"

static HloInstruction *refuse(HloBuilder *builder, Status status)
{
    hlo_builder_complain(builder, status);
    return NULL;
}

static HloInstruction *cross_inner_border(HloBuilder *builder, HloInstruction *border)
{
    HloInstruction *value = border->operands[0];
    int count = builder->computation->module->partition_count;
    Sharding sharding;
    Status status = spmd_border_sharding(builder->arena, border, count, &sharding);
    if (status_failed(status))
        return refuse(builder, status);
    Sharding whole = sharding_whole(builder->arena, count, sharding.rank);
    whole.manual = sharding.manual;
    return spmd_calls(border, SPMD_ENTER) ? reshard(builder, value, value->shape, whole, sharding)
                                          : reshard(builder, value, border->shape, sharding, whole);
}

/* Folds the outermost dimension by neighbouring pairs, as an all-reduce does. */
static HloInstruction *fold_blocks(HloBuilder *builder, HloInstruction *blocks, int dimension,
                                   HloComputation *reducer)
{
    for (int64_t count; (count = blocks->shape.dims[dimension]) > 1;) {
        HloSliceDimension slice[MAX_RANK];
        HloInstruction *parts[2];
        build_whole_slice(blocks->shape, slice);
        for (int i = 0; i < 2; i++) {
            slice[dimension] = (HloSliceDimension){i, count - count % 2, 2};
            parts[i] = hlo_slice(builder, blocks, slice);
        }
        parts[0] =
            hlo_build(builder, (HloInstruction){HLO_MAP, .operand_count = 2, .operands = parts,
                                                .callee_count = 1, .callees = &reducer});
        parts[1] = build_slice_along(builder, blocks, dimension, count - count % 2, count);
        blocks = count % 2 ? hlo_concatenate(builder, 2, parts, dimension) : parts[0];
    }
    return blocks;
}

/* Sums of narrow floats are made in f32, and so is whatever else is exact there. */
static HloInstruction *widen(HloBuilder *builder, HloInstruction *operand, HloComputation **reducer)
{
    HloOp op = match_reducer_op(*reducer);
    if (op == HLO_OP_COUNT || !type_is_float(operand->shape.type) ||
        type_bits(operand->shape.type) >= 32)
        return operand;
    *reducer = hlo_reducer(builder, op, TYPE_F32);
    return hlo_convert(builder, operand, TYPE_F32);
}

/* Each device fetches its own block from all the others, and reduces them itself. */
static HloInstruction *expand_reduce_scatter(HloBuilder *builder, const HloInstruction *instruction,
                                             int index, IntList groups, int size)
{
    HloInstruction *operand = instruction->operands[index];
    Shape shape = match_result_shape(instruction, index);
    int64_t dimension = instruction->attributes.collective->dimension, outer = 1, inner = 1;
    for (int d = 0; d < shape.rank; d++)
        *(d < dimension ? &outer : &inner) *= shape.dims[d];

    HloCollective collective = {groups, .channel = 1, .has_global_ids = true, .dimension = 1};
    HloComputation *reducer = instruction->callees[0];
    HloInstruction *blocks = hlo_reshape(builder, operand, INT_LIST(outer, size, inner));
    blocks = hlo_collective(builder, HLO_ALL_TO_ALL, blocks, collective, blocks->shape, NULL);
    blocks = widen(builder, blocks, &reducer);
    blocks = hlo_convert(builder, fold_blocks(builder, blocks, 1, reducer), shape.type);
    return hlo_reshape(builder, blocks, (IntList){shape.rank, shape.dims});
}

static Status check_blocks(const HloInstruction *instruction, int index, int size)
{
    HloOp op = instruction->op;
    if (op != HLO_ALL_GATHER && op != HLO_ALL_TO_ALL && op != HLO_REDUCE_SCATTER)
        return STATUS_OK;
    int64_t dimension = instruction->attributes.collective->dimension;
    int64_t from = instruction->operands[index]->shape.dims[dimension];
    int64_t to = match_result_shape(instruction, index).dims[dimension];
    int64_t large = op == HLO_ALL_GATHER ? to : from, small = op == HLO_ALL_GATHER ? from : to;
    if (large % size == 0 && (op == HLO_ALL_TO_ALL || large / size == small))
        return STATUS_OK;
    return hlo_error(instruction, CODE_INVALID_ARGUMENT,
                     "groups of %d cannot take a dimension from size %" PRId64 " to size %" PRId64,
                     size, from, to);
}

/* Returns what stands for one of the results, or NULL if the runtime makes it as it is. */
static HloInstruction *expand_result(HloBuilder *builder, const HloInstruction *instruction,
                                     int index, IntList groups, int largest)
{
    const HloModule *module = builder->computation->module;
    HloInstruction *operand = instruction->operands[index];
    HloOp op = instruction->op;
    if (op == HLO_COLLECTIVE_BROADCAST || op == HLO_COLLECTIVE_PERMUTE) {
        if (!groups.count)
            return build_zeros(builder, operand->shape);
        return module->replica_count * module->partition_count == 1 ? operand : NULL;
    }
    if (op != HLO_RESHARD && largest == 1)
        return operand;
    if (op == HLO_REDUCE_SCATTER)
        return expand_reduce_scatter(builder, instruction, index, groups, largest);
    if (op != HLO_ALL_REDUCE)
        return NULL;
    HloComputation *reducer = instruction->callees[0];
    HloInstruction *wide = widen(builder, operand, &reducer);
    if (wide == operand)
        return NULL;
    wide = hlo_collective(builder, op, wide, *instruction->attributes.collective, wide->shape,
                          reducer);
    return hlo_convert(builder, wide, operand->shape.type);
}

static HloInstruction *expand_collective(HloBuilder *builder, HloInstruction *instruction)
{
    IntList groups = {0};
    Status status =
        collective_groups(builder->arena, instruction, builder->computation->module, &groups);
    int largest = 1, count = instruction->operand_count;
    for (IntList rest = groups, group; rows_next(&rest, &group);)
        largest = group.count > largest ? group.count : largest;
    for (int i = 0; i < count && !status_failed(status); i++)
        status = check_blocks(instruction, i, largest);
    if (status_failed(status))
        return refuse(builder, status);

    /* The operands are alike in all that decides this. */
    HloInstruction **results = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        if (!(results[i] = expand_result(builder, instruction, i, groups, largest)))
            return NULL;
    return build_results(builder, count, results);
}

static HloInstruction *expand(HloBuilder *builder, HloInstruction *instruction)
{
    if (spmd_is_border(instruction))
        return cross_inner_border(builder, instruction);
    return hlo_op_is(instruction->op, IS_COLLECTIVE) ? expand_collective(builder, instruction)
                                                     : NULL;
}

Status spmd_expand(HloModule *module, bool *out_changed)
{
    return sweep_module(module, expand, out_changed);
}
