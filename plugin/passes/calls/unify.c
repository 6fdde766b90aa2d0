/* Merges equal computations, so that the ops that call them can be found equal too. */
#include "base/table.h"
#include "passes/passes.h"

static bool equal_computations(const void *item, const void *key)
{
    return hlo_computation_equal(item, key);
}

Status pass_unify(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    HloComputation **chosen = ARENA_ARRAY(scratch, HloComputation *, module->next_computation_id);
    Table seen = {0};
    bool changed = false;
    for (int c = 0; c < module->computations.count; c++) {
        HloComputation *computation = module->computations.at[c];
        for (int i = 0; i < computation->instructions.count; i++) {
            HloInstruction *instruction = computation->instructions.at[i];
            for (int k = 0; k < instruction->callee_count; k++)
                instruction->callees[k] = chosen[instruction->callees[k]->id];
        }
        if (computation == module->entry)
            continue;
        uint64_t hash = hlo_computation_hash(computation);
        HloComputation *equal = table_find(&seen, hash, equal_computations, computation);
        if (!equal)
            table_insert(scratch, &seen, hash, computation);
        chosen[computation->id] = equal ? equal : computation;
        changed |= equal != NULL;
    }
    arena_destroy(scratch);
    if (changed) {
        hlo_module_prune(module);
        *out_changed = true;
    }
    return STATUS_OK;
}
