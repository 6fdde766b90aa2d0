/* Writes out a loop that runs once or never, and a short one of elementwise ops, which then fuse
 * into one kernel instead of going through memory on every trip. */
#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "hlo/analysis/region.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

enum { MOST_TRIPS = 16, MOST_INSTRUCTIONS_WRITTEN = 768, LARGEST_ARRAY_MOVED = 16 };

static bool holds(HloDirection direction, int64_t a, int64_t b)
{
    switch (direction) {
    case COMPARE_EQ: return a == b;
    case COMPARE_NE: return a != b;
    case COMPARE_LT: return a < b;
    case COMPARE_LE: return a <= b;
    case COMPARE_GT: return a > b;
    case COMPARE_GE: return a >= b;
    }
    hlo_op_missing(HLO_COMPARE, "the counting of trips, for this direction");
}

/* The constant that the body adds to element `index` of the state. */
static bool find_step(const HloInstruction *loop, int index, int64_t *out_step)
{
    const HloInstruction *next = loop->callees[1]->root->operands[index];
    return (next->op == HLO_ADD || next->op == HLO_SUBTRACT) &&
           region_element(next->operands[0]) == index && type_is_integer(next->shape.type) &&
           match_integer(next->operands[1], out_step) &&
           (next->op == HLO_ADD || !__builtin_sub_overflow(0, *out_step, out_step));
}

/* How many trips the loop makes, or -1 if that is unknown or many. */
static int count_trips(const HloInstruction *loop)
{
    HloInstruction *test = loop->callees[0]->root;
    if (match_number(test, 0))
        return 0;
    if (test->op != HLO_COMPARE)
        return -1;
    int side = region_element(test->operands[0]) < 0, index = region_element(test->operands[side]);
    int64_t values[2], *counter = &values[side], step;
    if (index < 0 || !match_integer(loop->operands[0]->operands[index], counter) ||
        !match_integer(test->operands[!side], &values[!side]))
        return -1;
    for (int trips = 0; trips <= MOST_TRIPS; trips++) {
        if (!holds(test->attributes.compare.direction, values[0], values[1]))
            return trips;
        if (!find_step(loop, index, &step) || __builtin_add_overflow(*counter, step, counter) ||
            !range_within((Range){*counter, *counter},
                          range_of_type(test->operands[0]->shape.type)))
            break;
    }
    return -1;
}

/* Moving large arrays about, as a stencil does, would multiply the work of the fused trips. */
static bool fuses_across_trips(const HloInstruction *instruction)
{
    switch (instruction->op) {
    case HLO_BROADCAST:
    case HLO_CONSTANT:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_IOTA:
    case HLO_PARAMETER:
    case HLO_RESHAPE:
    case HLO_TUPLE: return true;
    case HLO_DYNAMIC_SLICE:
    case HLO_SLICE:
        return shape_element_count(instruction->operands[0]->shape) <= LARGEST_ARRAY_MOVED;
    default: return match_elementwise(instruction);
    }
}

static bool is_worth_unrolling(const HloComputation *body, int trips)
{
    if (trips <= 1)
        return trips >= 0;
    if (body->instructions.count > MOST_INSTRUCTIONS_WRITTEN / trips)
        return false;
    for (int i = 0; i < body->instructions.count; i++)
        if (!fuses_across_trips(body->instructions.at[i]))
            return false;
    return true;
}

static HloInstruction *unroll(HloBuilder *builder, HloInstruction *loop)
{
    if (loop->op != HLO_WHILE)
        return NULL;
    int trips = count_trips(loop);
    if (!is_worth_unrolling(loop->callees[1], trips))
        return NULL;
    const HloComputation *condition = loop->callees[0];
    for (int i = 0; i < condition->instructions.count; i++)
        if (hlo_has_effect(condition->instructions.at[i]))
            return NULL;
    HloInstruction *state = loop->operands[0];
    for (int trip = 0; trip < trips; trip++)
        state = hlo_inline(builder, loop->callees[1], &state);
    return state;
}

Status pass_unroll_loops(HloModule *module, bool *out_changed)
{
    return sweep_module(module, unroll, out_changed);
}
