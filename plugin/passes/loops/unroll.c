/* Writes out a loop that runs once or never, and a short one of elementwise ops, which then fuse
 * into one kernel instead of going through memory on every trip. */
#include "hlo/analysis/match.h"
#include "hlo/analysis/trip_count.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

enum { MOST_TRIPS = 16, MOST_INSTRUCTIONS_WRITTEN = 768, LARGEST_ARRAY_MOVED = 16 };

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

static bool is_worth_unrolling(const HloComputation *body, int64_t trips)
{
    if (trips <= 1)
        return trips != UNKNOWN_TRIPS;
    if (trips > MOST_TRIPS || body->instructions.count > MOST_INSTRUCTIONS_WRITTEN / trips)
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
    int64_t trips = trip_count(loop);
    if (!is_worth_unrolling(loop->callees[1], trips))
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
