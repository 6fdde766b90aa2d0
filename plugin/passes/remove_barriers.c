/* Drops optimisation barriers. They stay until the end so that what a program recomputes on
 * purpose, to save memory, is not merged with the first computation of it, and so that a product
 * behind one stays rounded. */
#include "hlo/build/sweep.h"
#include "passes/passes.h"

static HloInstruction *remove_barrier(HloBuilder *builder, HloInstruction *instruction)
{
    (void)builder;
    return instruction->op == HLO_OPT_BARRIER ? instruction->operands[0] : NULL;
}

Status pass_remove_barriers(HloModule *module, bool *out_changed)
{
    return sweep_module(module, remove_barrier, out_changed);
}
