/* Replaces each call by its callee's body, and drops copies, which mean nothing to values. */
#include "hlo/build/sweep.h"
#include "passes/passes.h"

typedef struct {
    Arena *scratch;
    bool *is_queued; /* by computation id */
    VECTOR(HloComputation *) queue;
} Inliner;

static HloInstruction *inline_call(HloBuilder *builder, HloInstruction *instruction, int generation,
                                   void *context)
{
    (void)generation;
    Inliner *inliner = context;
    if (instruction->op == HLO_COPY)
        return instruction->operands[0];
    if (instruction->op == HLO_CALL || instruction->op == HLO_FUSION)
        return hlo_inline(builder, instruction->callees[0], instruction->operands);
    for (int i = 0; i < instruction->callee_count; i++) {
        HloComputation *callee = instruction->callees[i];
        if (!inliner->is_queued[callee->id])
            VECTOR_PUSH(inliner->scratch, &inliner->queue, callee);
        inliner->is_queued[callee->id] = true;
    }
    return NULL;
}

/* Working down from the entry copies each instruction once, however deep its calls are nested. */
Status pass_inline(HloModule *module, bool *out_changed)
{
    Inliner inliner = {arena_create_child(module->arena)};
    inliner.is_queued = ARENA_ARRAY(inliner.scratch, bool, module->next_computation_id);
    VECTOR_PUSH(inliner.scratch, &inliner.queue, module->entry);
    for (int i = 0; i < inliner.queue.count; i++) {
        HloComputation *computation = inliner.queue.at[i];
        TRY(sweep_until_stable(computation, inline_call, &inliner, out_changed));
        if (hlo_remove_dead(computation))
            *out_changed = true;
    }
    arena_destroy(inliner.scratch);
    hlo_module_prune(module);
    return STATUS_OK;
}
