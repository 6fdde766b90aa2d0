#include "hlo/analysis/trip_count.h"

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "hlo/analysis/region.h"

static bool holds(HloDirection direction, WideInt difference)
{
    switch (direction) {
    case COMPARE_EQ: return difference == 0;
    case COMPARE_NE: return difference != 0;
    case COMPARE_LT: return difference < 0;
    case COMPARE_LE: return difference <= 0;
    case COMPARE_GT: return difference > 0;
    case COMPARE_GE: return difference >= 0;
    }
    hlo_op_missing(HLO_COMPARE, "the counting of trips, for this direction");
}

/* An op of two operands, which may stand in a fusion. The operands are as the fusion's caller sees
 * them. */
typedef struct {
    const HloInstruction *instruction; /* NULL if it has some other number of operands */
    HloInstruction *operands[2];
} BinaryOp;

static BinaryOp find_binary_op(const HloInstruction *value)
{
    const HloInstruction *fusion = value->op == HLO_GET_TUPLE_ELEMENT ? value->operands[0] : value;
    bool is_fused = fusion->op == HLO_FUSION;
    if (is_fused) {
        const HloInstruction *root = fusion->callees[0]->root;
        bool is_one_of_several = value != fusion && root->op == HLO_TUPLE;
        value = is_one_of_several ? root->operands[value->attributes.index] : root;
    }
    if (value->operand_count != 2)
        return (BinaryOp){0};
    BinaryOp found = {.instruction = value, .operands = {value->operands[0], value->operands[1]}};
    for (int k = 0; k < 2; k++)
        if (is_fused && found.operands[k]->op == HLO_PARAMETER)
            found.operands[k] = fusion->operands[found.operands[k]->attributes.index];
    return found;
}

/* The constant that the body adds to element `index` of the state, or 0 if there is none. */
static WideInt find_step(const HloComputation *body, int index)
{
    if (body->root->op != HLO_TUPLE)
        return 0;
    BinaryOp step = find_binary_op(body->root->operands[index]);
    const HloInstruction *next = step.instruction;
    int64_t amount;
    if (!next || (next->op != HLO_ADD && next->op != HLO_SUBTRACT) ||
        !type_is_integer(next->shape.type) || region_element(step.operands[0]) != index ||
        !match_integer(step.operands[1], &amount))
        return 0;
    return next->op == HLO_ADD ? amount : -(WideInt)amount;
}

/* The first step after which the comparison of `difference` with zero fails. Its outcome can change
 * only as it reaches zero or passes it. */
static WideInt count_steps(HloDirection direction, WideInt difference, WideInt step)
{
    WideInt to_zero = -difference / step;
    for (WideInt count = to_zero; count <= to_zero + 1; count++)
        if (count > 0 && !holds(direction, difference + count * step))
            return count;
    return UNKNOWN_TRIPS;
}

int64_t trip_count(const HloInstruction *loop)
{
    const HloComputation *condition = loop->callees[0];
    for (int i = 0; i < condition->instructions.count; i++)
        if (hlo_has_effect(condition->instructions.at[i]))
            return UNKNOWN_TRIPS;
    if (match_number(condition->root, 0))
        return 0;
    BinaryOp test = find_binary_op(condition->root);
    if (!test.instruction || test.instruction->op != HLO_COMPARE ||
        loop->operands[0]->op != HLO_TUPLE)
        return UNKNOWN_TRIPS;

    int side = region_element(test.operands[0]) < 0, index = region_element(test.operands[side]);
    int64_t start, limit;
    if (index < 0 || !match_integer(loop->operands[0]->operands[index], &start) ||
        !match_integer(test.operands[!side], &limit))
        return UNKNOWN_TRIPS;

    /* The condition compares its left operand less its right one with zero. */
    HloDirection direction = test.instruction->attributes.compare.direction;
    int sign = side == 0 ? 1 : -1;
    WideInt difference = sign * ((WideInt)start - limit);
    if (!holds(direction, difference))
        return 0;
    WideInt step = find_step(loop->callees[1], index);
    WideInt trips = step ? count_steps(direction, difference, sign * step) : UNKNOWN_TRIPS;
    if (trips == UNKNOWN_TRIPS || trips > INT64_MAX)
        return UNKNOWN_TRIPS;

    Range range = range_of_type(test.operands[side]->shape.type);
    WideInt last = start + trips * step;
    return last >= range.low && last <= range.high ? (int64_t)trips : UNKNOWN_TRIPS;
}
