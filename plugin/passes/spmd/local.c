/* Runs an op outside the manual regions on the partitions' pieces, where nothing has to move. */
#include "hlo/analysis/dimension_map.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/collective.h"
#include "passes/spmd/partitioner.h"
#include "passes/spmd/reshard.h"

/* Below this many elements, doing an op on every device costs less than meeting the leader. */
enum { SMALL_SIZE = 1 << 12 };

typedef struct {
    Partitioner *partitioner;
    const HloInstruction *instruction;
    const Split *kept_terms; /* that the operands have, and the results keep */
    Sharding result, *operands;
} DividedOp;

static Held *operand_of(const DividedOp *division, int index)
{
    return division->partitioner->values[division->instruction->operands[index]->id][0];
}

/* A sum need not be added up before an op that is linear in all its operands. */
static const Split *find_kept_terms(const DividedOp *division)
{
    HloOp op = division->instruction->op;
    if (op != HLO_ADD && op != HLO_SUBTRACT && op != HLO_NEGATE && op != HLO_RESHAPE &&
        op != HLO_TRANSPOSE)
        return NULL;
    const Split *terms = operand_of(division, 0)->sharding.terms;
    int last = division->instruction->operand_count - 1;
    return split_equal(terms, operand_of(division, last)->sharding.terms) ? terms : NULL;
}

/* Dimensions that no operand has split are split as the result's users want, where that fits. */
static void follow_users(DividedOp *division, DimSet mixed)
{
    const Partitioner *partitioner = division->partitioner;
    const Sharding *wanted = chosen_shardings(partitioner, division->instruction)[0];
    Sharding *result = &division->result;
    for (int d = 0; d < result->rank; d++) {
        if (result->dims[d] || !wanted->dims[d] || mixed >> d & 1)
            continue;
        result->dims[d] = wanted->dims[d];
        if (!sharding_is_valid(partitioner->scratch, *result))
            result->dims[d] = NULL;
    }
}

static bool divide_by_map(DividedOp *division, DimensionMap map)
{
    Arena *scratch = division->partitioner->scratch;
    int count = division->instruction->operand_count;
    const Split *splits[MAP_TARGETS] = {0};
    for (int i = 0; i < count; i++) {
        Sharding held = operand_of(division, i)->sharding;
        for (int d = 0; d < held.rank; d++) {
            int target = map.targets[i][d];
            if (target != UNMAPPED && (target >= SUMMED || !(map.mixed >> target & 1)) &&
                split_count(held.dims[d]) > split_count(splits[target]))
                splits[target] = held.dims[d];
        }
    }
    Sharding *result = &division->result;
    memcpy(result->dims, splits, result->rank * sizeof *splits);
    result->terms = division->kept_terms;
    for (int k = SUMMED; k < MAP_TARGETS; k++) {
        if (split_count(splits[k]) > result->partition_count / split_count(result->terms))
            return false;
        result->terms = split_join(scratch, result->terms, splits[k]);
    }
    if (!sharding_is_valid(scratch, *result))
        return false;
    follow_users(division, map.mixed);

    for (int i = 0; i < count; i++) {
        Sharding *operand = &division->operands[i];
        for (int d = 0; d < operand->rank; d++) {
            int target = map.targets[i][d];
            operand->dims[d] = target == UNMAPPED ? NULL
                               : target < SUMMED  ? result->dims[target]
                                                  : splits[target];
        }
    }
    return true;
}

static bool divide_reshape(DividedOp *division)
{
    const Held *held = operand_of(division, 0);
    division->operands[0] = held->sharding;
    division->result = sharding_reshape(division->partitioner->scratch, held->sharding, held->shape,
                                        division->instruction->shape);
    return sharding_piece_count(division->result) == sharding_piece_count(held->sharding);
}

static bool is_small(const HloInstruction *instruction)
{
    for (int i = 0; i < instruction->operand_count; i++)
        if (shape_element_count(instruction->operands[i]->shape) > SMALL_SIZE)
            return false;
    return shape_element_count(match_result_shape(instruction, 0)) <= SMALL_SIZE;
}

/* An op that costs about as much as copying its result may as well be done for each copy. */
static bool is_cheap(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    return hlo_op_is(op, ELEMENTWISE) || hlo_op_is(op, MOVES_DATA) || op == HLO_BITCAST_CONVERT ||
           op == HLO_REDUCE || is_small(instruction);
}

static bool divide(DividedOp *division)
{
    const HloInstruction *instruction = division->instruction;
    Arena *scratch = division->partitioner->scratch;
    int partition_count =
        instruction->operand_count ? operand_of(division, 0)->sharding.partition_count : 0;
    DimensionMap map = dimension_map(scratch, instruction);
    if (!map.targets && instruction->op != HLO_RESHAPE)
        return false;

    division->result =
        sharding_whole(scratch, partition_count, match_result_shape(instruction, 0).rank);
    division->operands = ARENA_ARRAY(scratch, Sharding, instruction->operand_count);
    division->kept_terms = find_kept_terms(division);
    for (int i = 0; i < instruction->operand_count; i++) {
        const Held *held = operand_of(division, i);
        if (held->holding != HELD_IN_PIECES || held->shape.bounded)
            return false;
        division->operands[i] = sharding_whole(scratch, partition_count, held->shape.rank);
        division->operands[i].terms = division->kept_terms;
    }
    if (!(map.targets ? divide_by_map(division, map) : divide_reshape(division)))
        return false;
    for (int i = 0; i < instruction->operand_count; i++)
        if (!reshard_is_local(operand_of(division, i)->sharding, division->operands[i]))
            return false;
    return sharding_piece_count(division->result) == partition_count || is_cheap(instruction);
}

Held **partition_locally(Partitioner *partitioner, const HloInstruction *instruction)
{
    for (int i = 0; i < instruction->operand_count; i++)
        if (!shape_is_array(instruction->operands[i]->shape))
            return NULL;
    DividedOp division = {partitioner, instruction};
    if (!divide(&division))
        return NULL;

    HloBuilder *builder = &partitioner->builder;
    HloInstruction local = *instruction;
    local.sharding = NULL;
    local.operands = ARENA_ARRAY(partitioner->scratch, HloInstruction *, local.operand_count);
    for (int i = 0; i < local.operand_count; i++)
        local.operands[i] = held_piece(partitioner, operand_of(&division, i), division.operands[i]);
    if (shape_is_array(local.shape))
        local.shape = sharding_local_shape(builder->arena, division.result, local.shape);
    if (local.op == HLO_SLICE) {
        HloSliceDimension *slice =
            ARENA_COPY(builder->arena, local.attributes.slice, local.shape.rank);
        for (int d = 0; d < local.shape.rank; d++)
            slice[d].limit /= split_count(division.result.dims[d]);
        local.attributes.slice = slice;
    }
    HloInstruction *built = hlo_build(builder, local);
    /* Only a sum can be held as its terms. */
    if (local.op == HLO_REDUCE && division.result.terms &&
        match_reducer_op(local.callees[0]) != HLO_ADD) {
        built = reshard_fold_terms(builder, built, division.result, local.callees[0]);
        division.result.terms = NULL;
    }

    int count = shape_leaf_count(instruction->shape);
    Held **leaves = ARENA_ARRAY(partitioner->scratch, Held *, count);
    for (int i = 0; i < count; i++)
        leaves[i] = held_in_pieces(partitioner, match_result_shape(instruction, i), division.result,
                                   build_result(builder, built, i));
    return leaves;
}
