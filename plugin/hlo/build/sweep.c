#include "hlo/build/sweep.h"

/* The id of a replaced instruction. Its first operand is then its replacement. */
enum { REPLACED = -1 };

typedef struct {
    HloInstruction *instruction;
    int generation;
} Pending;

typedef struct {
    HloBuilder builder;
    SweepVisitor *visitor;
    void *context;
    bool changed;
} Sweep;

static HloInstruction *resolve(HloInstruction *instruction)
{
    while (instruction->id == REPLACED)
        instruction = instruction->operands[0];
    return instruction;
}

static void forward(Arena *arena, HloInstruction *instruction, HloInstruction *replacement)
{
    if (instruction->operand_count == 0)
        instruction->operands = ARENA_NEW(arena, HloInstruction *);
    instruction->operands[0] = replacement;
    instruction->id = REPLACED;
}

static void visit_all(void *context)
{
    Sweep *sweep = context;
    HloBuilder *builder = &sweep->builder;
    Arena *scratch = arena_create_child(builder->arena);
    HloInstructions *placed = &builder->computation->instructions;
    VECTOR(Pending) stack = {ARENA_ARRAY(scratch, Pending, placed->count), 0, placed->count};
    int mark = 0, generation = 0;
    for (;;) {
        while (placed->count > mark)
            VECTOR_PUSH(scratch, &stack, (Pending){placed->at[--placed->count], generation});
        if (stack.count == 0)
            break;

        Pending next = stack.at[--stack.count];
        HloInstruction *instruction = next.instruction, *replacement = NULL;
        for (int i = 0; i < instruction->operand_count; i++)
            instruction->operands[i] = resolve(instruction->operands[i]);
        builder->location = instruction->location;
        if (instruction->op != HLO_PARAMETER)
            replacement = sweep->visitor(builder, instruction, next.generation, sweep->context);
        if (replacement) {
            forward(builder->arena, instruction, replacement);
            generation = next.generation + 1;
            sweep->changed = true;
        } else {
            instruction->id = mark++;
            VECTOR_PUSH(builder->arena, placed, instruction);
        }
    }
    arena_destroy(scratch);
}

Status sweep_until_stable(HloComputation *computation, SweepVisitor *visitor, void *context,
                          bool *out_changed)
{
    Sweep sweep = {hlo_builder(computation), visitor, context};
    TRY(hlo_builder_guard(&sweep.builder, visit_all, &sweep));
    computation->root = resolve(computation->root);
    if (sweep.changed)
        *out_changed = true;
    return STATUS_OK;
}

static HloInstruction *visit_with_rule(HloBuilder *builder, HloInstruction *instruction,
                                       int generation, void *context)
{
    (void)generation;
    Rule **rule = context;
    return (*rule)(builder, instruction);
}

Status sweep_module(HloModule *module, Rule *rule, bool *out_changed)
{
    bool any_changed = false;
    for (int i = 0; i < module->computations.count; i++) {
        HloComputation *computation = module->computations.at[i];
        bool changed = false;
        TRY(sweep_until_stable(computation, visit_with_rule, (void *)&rule, &changed));
        if (changed)
            hlo_remove_dead(computation);
        any_changed |= changed;
    }
    if (any_changed) {
        hlo_module_prune(module);
        *out_changed = true;
    }
    return STATUS_OK;
}

void sweep_refuse(HloBuilder *builder, const HloInstruction *instruction, const char *reason)
{
    hlo_builder_complain(builder, hlo_error(instruction, CODE_INVALID_ARGUMENT, "%s", reason));
}

bool sweep_contains(const HloComputation *computation, HloOp op)
{
    for (int i = 0; i < computation->instructions.count; i++)
        if (computation->instructions.at[i]->op == op)
            return true;
    return false;
}
