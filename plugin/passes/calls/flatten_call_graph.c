/* Gives each while and each conditional callees and operand tuples of its own, so that a pass may
 * change them in place and each can have its own buffers. */
#include "base/table.h"
#include "hlo/analysis/match.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

typedef struct {
    Arena *scratch;
    Table taken; /* computations, by id */
    VECTOR(HloComputation *) queue;
    bool changed;
} Flattener;

static void claim_callees(Flattener *flattener, HloInstruction *caller)
{
    for (int i = 0; i < caller->callee_count; i++) {
        HloComputation **callee = &caller->callees[i];
        bool was_taken = table_find(&flattener->taken, (*callee)->id, NULL, NULL);
        if (was_taken && !match_control_flow(caller))
            continue;
        if (was_taken) {
            *callee = hlo_computation_clone(*callee);
            flattener->changed = true;
        }
        table_insert(flattener->scratch, &flattener->taken, (*callee)->id, *callee);
        VECTOR_PUSH(flattener->scratch, &flattener->queue, *callee);
    }
}

static HloInstruction *copy_shared_tuples(HloBuilder *builder, HloInstruction *instruction,
                                          void *context)
{
    (void)context;
    if (!match_control_flow(instruction))
        return NULL;
    for (int i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i]->op == HLO_TUPLE)
            instruction->operands[i] = hlo_append(builder, *instruction->operands[i]);
    return hlo_append(builder, *instruction);
}

static bool shares_a_tuple(Arena *scratch, const HloComputation *computation)
{
    if (!sweep_contains(computation, HLO_WHILE) && !sweep_contains(computation, HLO_CONDITIONAL))
        return false;
    int *uses = hlo_count_uses(scratch, computation);
    for (int i = 0; i < computation->instructions.count; i++)
        if (computation->instructions.at[i]->op == HLO_TUPLE && uses[i] > 1)
            return true;
    return false;
}

Status pass_flatten_call_graph(HloModule *module, bool *out_changed)
{
    Flattener flattener = {arena_create_child(module->arena)};
    VECTOR_PUSH(flattener.scratch, &flattener.queue, module->entry);
    for (int next = 0; next < flattener.queue.count; next++) {
        HloComputation *computation = flattener.queue.at[next];
        if (shares_a_tuple(flattener.scratch, computation)) {
            TRY(hlo_rewrite(computation, copy_shared_tuples, NULL, &flattener.changed));
            hlo_remove_dead(computation);
        }
        for (int i = 0; i < computation->instructions.count; i++)
            claim_callees(&flattener, computation->instructions.at[i]);
    }
    arena_destroy(flattener.scratch);
    if (flattener.changed) {
        hlo_module_prune(module);
        *out_changed = true;
    }
    return STATUS_OK;
}
