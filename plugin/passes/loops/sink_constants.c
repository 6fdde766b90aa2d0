/* Tells a loop's body or a branch what its caller knows: that an element of its parameter is a
 * constant, or the same as another element. The caller learns that a loop's invariants come out as
 * they went in. That leaves the elements unread, for pass_remove_dead_state(). */
#include "base/table.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

typedef struct {
    const HloInstruction *constant; /* in the caller; or NULL */
    int same_as;                    /* the first element with this value */
} Fact;

static bool same_constant(const HloInstruction *a, const HloInstruction *b)
{
    return match_known(a) && hlo_same_operation(a, b) &&
           (a->op != HLO_BROADCAST || hlo_same_operation(a->operands[0], b->operands[0]));
}

static bool never_changes(const HloInstruction *loop, int index)
{
    return region_is_invariant(loop, index) ||
           same_constant(loop->operands[0]->operands[index],
                         loop->callees[1]->root->operands[index]);
}

static Fact *gather_facts(Arena *scratch, const HloInstruction *caller, int callee)
{
    const HloInstruction *given = region_operand(caller, callee);
    Fact *facts = ARENA_ARRAY(scratch, Fact, given->operand_count);
    Table seen = {0};
    for (int i = 0; i < given->operand_count; i++) {
        const HloInstruction *value = given->operands[i];
        facts[i].same_as = i;
        if (caller->op == HLO_WHILE && !never_changes(caller, i))
            continue;
        const Fact *first = table_find(&seen, (uintptr_t)value, NULL, NULL);
        if (match_known(value))
            facts[i].constant = value;
        else if (first)
            facts[i] = *first;
        else
            table_insert(scratch, &seen, (uintptr_t)value, &facts[i]);
    }
    return facts;
}

static HloInstruction *apply_facts(HloBuilder *builder, HloInstruction *instruction, void *context)
{
    int index = region_element(instruction);
    if (index < 0)
        return NULL;
    Fact fact = ((const Fact *)context)[index];
    if (!fact.constant)
        return fact.same_as == index
                   ? NULL
                   : hlo_tuple_element(builder, instruction->operands[0], fact.same_as);
    HloInstruction copy = *fact.constant, *source = NULL;
    if (copy.op == HLO_BROADCAST) {
        source = hlo_append(builder, *copy.operands[0]);
        copy.operands = &source;
    }
    return hlo_append(builder, copy);
}

static HloInstruction *forward_invariant(HloBuilder *builder, HloInstruction *instruction,
                                         void *context)
{
    (void)builder, (void)context;
    if (instruction->op != HLO_GET_TUPLE_ELEMENT || instruction->operands[0]->op != HLO_WHILE)
        return NULL;
    const HloInstruction *loop = instruction->operands[0];
    int index = (int)instruction->attributes.index;
    return never_changes(loop, index) ? loop->operands[0]->operands[index] : NULL;
}

/* Callers come first, so a constant sinks through nested loops in one pass. */
Status pass_sink_constants(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    for (int c = module->computations.count - 1; c >= 0; c--) {
        HloComputation *computation = module->computations.at[c];
        if (sweep_contains(computation, HLO_WHILE))
            TRY(hlo_rewrite(computation, forward_invariant, NULL, out_changed));
        for (int i = 0; i < computation->instructions.count; i++) {
            const HloInstruction *caller = computation->instructions.at[i];
            for (int k = 0; match_control_flow(caller) && k < caller->callee_count; k++)
                TRY(hlo_rewrite(caller->callees[k], apply_facts, gather_facts(scratch, caller, k),
                                out_changed));
        }
    }
    arena_destroy(scratch);
    return STATUS_OK;
}
