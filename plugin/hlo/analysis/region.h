/* Loops and branches once tuples are flat: each callee takes a tuple, which only
 * get-tuple-element reads, from a `tuple` instruction in its caller. */
#pragma once

#include "hlo/build/builder.h"

static inline HloInstruction *region_parameter(const HloComputation *callee)
{
    return callee->parameters.at[0];
}

/* The tuple that callee number `index` of a while or a conditional is first given. */
static inline HloInstruction *region_operand(const HloInstruction *caller, int index)
{
    return caller->operands[caller->op == HLO_WHILE ? 0 : 1 + index];
}

/* Which element of its computation's parameter `instruction` is, or -1. */
static inline int region_element(const HloInstruction *instruction)
{
    bool reads_parameter =
        instruction->op == HLO_GET_TUPLE_ELEMENT && instruction->operands[0]->op == HLO_PARAMETER;
    return reads_parameter ? (int)instruction->attributes.index : -1;
}

/* Whether a loop's body hands element `index` of its state on untouched. */
static inline bool region_is_invariant(const HloInstruction *loop, int index)
{
    return region_element(loop->callees[1]->root->operands[index]) == index;
}
