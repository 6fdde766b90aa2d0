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

/* The constant that the body adds to element `index` of the state, or 0 if there is none. */
static WideInt find_step(const HloComputation *body, int index)
{
    if (body->root->op != HLO_TUPLE)
        return 0;
    const HloInstruction *next = body->root->operands[index];
    int64_t amount;
    if ((next->op != HLO_ADD && next->op != HLO_SUBTRACT) || !type_is_integer(next->shape.type) ||
        region_element(next->operands[0]) != index || !match_integer(next->operands[1], &amount))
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
    HloInstruction *test = condition->root;
    if (match_number(test, 0))
        return 0;
    if (test->op != HLO_COMPARE || loop->operands[0]->op != HLO_TUPLE)
        return UNKNOWN_TRIPS;

    int side = region_element(test->operands[0]) < 0, index = region_element(test->operands[side]);
    int64_t start, limit;
    if (index < 0 || !match_integer(loop->operands[0]->operands[index], &start) ||
        !match_integer(test->operands[!side], &limit))
        return UNKNOWN_TRIPS;

    /* The condition compares its left operand less its right one with zero. */
    HloDirection direction = test->attributes.compare.direction;
    int sign = side == 0 ? 1 : -1;
    WideInt difference = sign * ((WideInt)start - limit);
    if (!holds(direction, difference))
        return 0;
    WideInt step = find_step(loop->callees[1], index);
    WideInt trips = step ? count_steps(direction, difference, sign * step) : UNKNOWN_TRIPS;
    if (trips == UNKNOWN_TRIPS || trips > INT64_MAX)
        return UNKNOWN_TRIPS;

    Range range = range_of_type(test->operands[side]->shape.type);
    WideInt last = start + trips * step;
    return last >= range.low && last <= range.high ? (int64_t)trips : UNKNOWN_TRIPS;
}
