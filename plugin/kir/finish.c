/* The one optimisation that must see every use of a value: removing it. */
#include "kir/rewrite.h"

static bool is_needed(const KirValue *value, const int *uses)
{
    if (value->op == KIR_FOR || value->op == KIR_IF)
        return value->bodies[0]->values.count ||
               (value->bodies[1] && value->bodies[1]->values.count);
    return uses[value->id] || kir_op_is(value->op, KIR_EFFECT);
}

/* Users follow what they use, so going backward meets all of them first. */
static void remove_unused(KirBlock *block, int *uses)
{
    int first_kept = block->values.count;
    for (int i = block->values.count - 1; i >= 0; i--) {
        KirValue *value = block->values.at[i];
        for (int j = 0; j < 2 && value->bodies[j]; j++)
            remove_unused(value->bodies[j], uses);
        if (!is_needed(value, uses))
            continue;
        for (int j = 0; j < 3; j++)
            if (value->operands[j])
                uses[value->operands[j]->id]++;
        block->values.at[--first_kept] = value;
    }
    if (first_kept) {
        block->values.at += first_kept;
        block->values.count -= first_kept;
        block->values.capacity -= first_kept;
    }
}

void kir_finish(KirFunction *function)
{
    int *uses = ARENA_ARRAY(function->arena, int, function->value_count);
    remove_unused(function->body, uses);
}
