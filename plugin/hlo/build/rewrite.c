/* The two sweeps that every pass is made of. Neither allocates unless something changes. */
#include "hlo/build/builder.h"

typedef struct {
    HloBuilder builder;
    HloRewriter *rewriter;
    void *context;
    HloInstructions old;           /* never written to during the sweep */
    Arena *scratch;                /* NULL until something is replaced */
    HloInstruction **replacements; /* by old position */
} RewriteSweep;

static HloInstruction *current_version(const RewriteSweep *sweep, HloInstruction *instruction)
{
    /* A replaced instruction still has its old id. One that was kept may have another's. */
    int id = instruction->id;
    if (id < sweep->old.count && sweep->replacements[id] && sweep->old.at[id] == instruction)
        return sweep->replacements[id];
    return instruction;
}

static void keep(RewriteSweep *sweep, int position)
{
    HloInstructions *list = &sweep->builder.computation->instructions;
    HloInstruction *instruction = sweep->old.at[position];
    if (list->at == sweep->old.at && list->count == position) {
        list->count = list->capacity = position + 1;
        return;
    }
    Arena *arena = sweep->builder.arena;
    if (list->capacity < sweep->old.count) {
        int capacity = sweep->old.count + sweep->old.count / 8;
        HloInstruction **room = ARENA_ARRAY(arena, HloInstruction *, (size_t)capacity);
        list->at = memcpy(room, list->at, (size_t)list->count * sizeof *room);
        list->capacity = capacity;
    }
    instruction->id = list->count;
    VECTOR_PUSH(arena, list, instruction);
}

static bool is_listed_parameter(const HloComputation *computation,
                                const HloInstruction *instruction)
{
    return instruction->op == HLO_PARAMETER &&
           instruction->attributes.index < computation->parameters.count &&
           computation->parameters.at[instruction->attributes.index] == instruction;
}

static void replace(RewriteSweep *sweep, int position, HloInstruction *replacement)
{
    HloBuilder *builder = &sweep->builder;
    if (!sweep->scratch) {
        sweep->scratch = arena_create_child(builder->arena);
        sweep->replacements =
            ARENA_ARRAY(sweep->scratch, HloInstruction *, (size_t)sweep->old.count);
    }
    sweep->replacements[position] = replacement;
    /* Its uses go to the replacement, but the signature stays as it is. */
    if (is_listed_parameter(builder->computation, sweep->old.at[position]))
        hlo_append(builder, *sweep->old.at[position]);
}

static void visit_all(void *context)
{
    RewriteSweep *sweep = context;
    for (int i = 0; i < sweep->old.count; i++) {
        HloInstruction *instruction = sweep->old.at[i];
        for (int j = 0; sweep->scratch && j < instruction->operand_count; j++)
            instruction->operands[j] = current_version(sweep, instruction->operands[j]);
        sweep->builder.location = instruction->location;
        HloInstruction *replacement = sweep->rewriter(&sweep->builder, instruction, sweep->context);
        if (replacement && replacement != instruction)
            replace(sweep, i, replacement);
        else
            keep(sweep, i);
    }
}

Status hlo_rewrite(HloComputation *computation, HloRewriter *rewriter, void *context,
                   bool *out_changed)
{
    RewriteSweep sweep = {hlo_builder(computation), rewriter, context, computation->instructions};
    /* The new list shares the old one's array, with no room to spare, until the two differ. */
    computation->instructions.count = computation->instructions.capacity = 0;
    TRY(hlo_builder_guard(&sweep.builder, visit_all, &sweep));

    if (computation->instructions.at == sweep.old.at)
        computation->instructions.capacity = sweep.old.capacity;
    if (sweep.scratch) {
        computation->root = current_version(&sweep, computation->root);
        arena_destroy(sweep.scratch);
        if (out_changed)
            *out_changed = true;
    }
    return STATUS_OK;
}

/* Keeps the order, except that an operand is brought forward to just before its first user. */
static void sort_instructions(HloComputation *computation)
{
    Arena *scratch = arena_create_child(computation->module->arena);
    HloInstructions *list = &computation->instructions;
    HloInstruction **old = ARENA_COPY(scratch, list->at, list->count);
    HloInstruction **stack = ARENA_ARRAY(scratch, HloInstruction *, list->count);
    int *seen = ARENA_ARRAY(scratch, int, list->count); /* operands, plus one once it is reached */
    for (int i = 0, depth = 0, placed = 0; i < list->count; i++) {
        if (seen[i] == 0)
            stack[depth++] = old[i];
        while (depth > 0) {
            HloInstruction *top = stack[depth - 1];
            int next = seen[top->id]++;
            if (next == top->operand_count)
                list->at[placed++] = stack[--depth];
            else if (seen[top->operands[next]->id] == 0)
                stack[depth++] = top->operands[next];
        }
    }
    for (int i = 0; i < list->count; i++)
        list->at[i]->id = i;
    arena_destroy(scratch);
}

static void substitute(HloInstruction **use, int count, HloInstruction *const *replacements)
{
    if ((*use)->id < count && replacements[(*use)->id])
        *use = replacements[(*use)->id];
}

void hlo_substitute(HloComputation *computation, int count, HloInstruction *const *replacements)
{
    for (int i = 0; i < computation->instructions.count; i++) {
        HloInstruction *user = computation->instructions.at[i];
        for (int k = 0; k < user->operand_count; k++)
            substitute(&user->operands[k], count, replacements);
    }
    substitute(&computation->root, count, replacements);
    sort_instructions(computation);
    hlo_remove_dead(computation);
}

bool hlo_remove_dead(HloComputation *computation)
{
    enum { LIVE = -1 }; /* marked in the ids, which are given out afresh */
    HloInstructions *list = &computation->instructions;
    computation->root->id = LIVE;
    for (int i = list->count - 1; i >= 0; i--) {
        HloInstruction *instruction = list->at[i];
        if (instruction->id != LIVE && instruction->op != HLO_PARAMETER &&
            !hlo_has_effect(instruction))
            continue;
        instruction->id = LIVE;
        for (int j = 0; j < instruction->operand_count; j++)
            instruction->operands[j]->id = LIVE;
    }

    int old_count = list->count;
    list->count = 0;
    for (int i = 0; i < old_count; i++) {
        if (list->at[i]->id == LIVE) {
            list->at[i]->id = list->count;
            list->at[list->count++] = list->at[i];
        }
    }
    return list->count < old_count;
}
