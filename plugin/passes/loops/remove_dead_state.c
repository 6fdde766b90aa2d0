/* Removes the elements that nothing needs from a loop's state, from a conditional's results and
 * operands, and from a sort. Loops and branches change in place. */
#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

/* Which elements of a tuple are kept. Once numbered, each holds its new position, or -1. */
typedef struct {
    int count;
    int *at;
} Kept;

static Kept kept_create(Arena *scratch, int count)
{
    return (Kept){count, ARENA_ARRAY(scratch, int, count)};
}

/* Returns whether any element goes. */
static bool kept_number(Kept kept)
{
    int next = 0;
    for (int i = 0; i < kept.count; i++)
        kept.at[i] = kept.at[i] ? next++ : -1;
    return next < kept.count;
}

static Shape shrink_shape(Arena *arena, Shape shape, Kept kept)
{
    Shape *elements = ARENA_ARRAY(arena, Shape, kept.count);
    int count = 0;
    for (int i = 0; i < kept.count; i++)
        if (kept.at[i] >= 0)
            elements[count++] = shape.elements[i];
    return (Shape){TYPE_TUPLE, count, .elements = elements};
}

static void shrink_operands(Arena *arena, HloInstruction *instruction, Kept kept)
{
    for (int i = 0; i < kept.count; i++)
        if (kept.at[i] >= 0)
            instruction->operands[kept.at[i]] = instruction->operands[i];
    instruction->shape = shrink_shape(arena, instruction->shape, kept);
    instruction->operand_count = instruction->shape.rank;
}

static void mark_elements_read(const HloComputation *callee, Kept kept)
{
    for (int i = 0; i < callee->instructions.count; i++)
        if (region_element(callee->instructions.at[i]) >= 0)
            kept.at[region_element(callee->instructions.at[i])] = true;
}

static void shrink_parameter(HloComputation *callee, Kept kept)
{
    HloInstruction *parameter = region_parameter(callee);
    parameter->shape = shrink_shape(callee->module->arena, parameter->shape, kept);
    for (int i = 0; i < callee->instructions.count; i++) {
        HloInstruction *instruction = callee->instructions.at[i];
        if (region_element(instruction) >= 0)
            instruction->attributes.index = kept.at[instruction->attributes.index];
    }
}

/* Adds the state that the body needs for its effects, and to compute what is already kept. */
static void mark_state_needed(Arena *scratch, const HloComputation *body, Kept kept)
{
    bool *is_seen = ARENA_ARRAY(scratch, bool, body->instructions.count);
    HloInstructions stack = {0};
    for (int i = 0; i < kept.count; i++)
        if (kept.at[i])
            VECTOR_PUSH(scratch, &stack, body->root->operands[i]);
    for (int i = 0; i < body->instructions.count; i++)
        if (hlo_has_effect(body->instructions.at[i]))
            VECTOR_PUSH(scratch, &stack, body->instructions.at[i]);
    while (stack.count > 0) {
        const HloInstruction *needed = stack.at[--stack.count];
        if (is_seen[needed->id])
            continue;
        is_seen[needed->id] = true;
        int element = region_element(needed);
        if (element >= 0) {
            kept.at[element] = true;
            VECTOR_PUSH(scratch, &stack, body->root->operands[element]);
        }
        for (int k = 0; k < needed->operand_count; k++)
            VECTOR_PUSH(scratch, &stack, needed->operands[k]);
    }
}

static bool shrink_loop(Arena *scratch, HloInstruction *loop, Kept kept)
{
    HloComputation *condition = loop->callees[0], *body = loop->callees[1];
    hlo_remove_dead(condition);
    mark_elements_read(condition, kept);
    mark_state_needed(scratch, body, kept);
    if (!kept_number(kept))
        return false;
    shrink_operands(body->module->arena, loop->operands[0], kept);
    shrink_operands(body->module->arena, body->root, kept);
    hlo_remove_dead(body);
    shrink_parameter(condition, kept);
    shrink_parameter(body, kept);
    loop->shape = body->root->shape;
    return true;
}

static bool shrink_conditional(Arena *scratch, HloInstruction *conditional, Kept results)
{
    bool changed = kept_number(results);
    for (int i = 0; i < conditional->callee_count; i++) {
        HloComputation *branch = conditional->callees[i];
        shrink_operands(branch->module->arena, branch->root, results);
        conditional->shape = branch->root->shape;
        hlo_remove_dead(branch);

        Kept read = kept_create(scratch, region_parameter(branch)->shape.rank);
        mark_elements_read(branch, read);
        changed |= kept_number(read);
        shrink_parameter(branch, read);
        shrink_operands(branch->module->arena, region_operand(conditional, i), read);
    }
    return changed;
}

/* The comparator may have other callers, so a new one takes its place. */
static bool shrink_sort(Arena *scratch, HloInstruction *sort, Kept kept)
{
    const HloComputation *comparator = sort->callees[0];
    const int *uses = hlo_count_uses(scratch, comparator);
    for (int i = 0; i < comparator->parameters.count; i++)
        kept.at[i / 2] |= uses[comparator->parameters.at[i]->id] > 0;
    if (!kept_number(kept))
        return false;

    HloBuilder builder = hlo_builder(hlo_computation_create(comparator->module, comparator->name));
    HloInstruction **arguments = ARENA_ARRAY(scratch, HloInstruction *, 2 * (size_t)kept.count);
    for (int i = 0; i < 2 * kept.count; i++) {
        Shape shape = comparator->parameters.at[i]->shape;
        arguments[i] =
            kept.at[i / 2] >= 0 ? hlo_parameter(&builder, shape) : build_zeros(&builder, shape);
    }
    builder.computation->root = hlo_inline(&builder, comparator, arguments);
    hlo_remove_dead(builder.computation);
    sort->callees[0] = builder.computation;
    shrink_operands(builder.arena, sort, kept);
    if (sort->operand_count == 1)
        sort->shape = sort->shape.elements[0];
    return true;
}

/* A sort that is down to one operand no longer gives a tuple. */
static HloInstruction *unwrap_lone_result(HloBuilder *builder, HloInstruction *instruction,
                                          void *context)
{
    (void)builder, (void)context;
    bool is_lone = instruction->op == HLO_GET_TUPLE_ELEMENT &&
                   !shape_is_tuple(instruction->operands[0]->shape);
    return is_lone ? instruction->operands[0] : NULL;
}

static bool can_shrink(const HloInstruction *instruction)
{
    return match_control_flow(instruction) ||
           (instruction->op == HLO_SORT && shape_is_tuple(instruction->shape));
}

static bool has_any_to_shrink(const HloComputation *computation)
{
    for (int i = 0; i < computation->instructions.count; i++)
        if (can_shrink(computation->instructions.at[i]))
            return true;
    return false;
}

/* Goes from users to operands, so what one loop stops reading the loop before it need not give. */
static bool shrink_all(Arena *scratch, HloComputation *computation)
{
    int count = computation->instructions.count;
    Kept *kept = ARENA_ARRAY(scratch, Kept, count);
    bool *is_live = ARENA_ARRAY(scratch, bool, count), changed = false;
    is_live[computation->root->id] = true;
    for (int i = 0; i < count; i++)
        if (can_shrink(computation->instructions.at[i]))
            kept[i] = kept_create(scratch, computation->instructions.at[i]->shape.rank);
    for (int i = count - 1; i >= 0; i--) {
        HloInstruction *instruction = computation->instructions.at[i];
        if (!is_live[i] && !hlo_has_effect(instruction))
            continue;
        if (instruction->op == HLO_GET_TUPLE_ELEMENT && can_shrink(instruction->operands[0]))
            kept[instruction->operands[0]->id].at[instruction->attributes.index] = true;
        else if (instruction->op == HLO_WHILE)
            changed |= shrink_loop(scratch, instruction, kept[i]);
        else if (instruction->op == HLO_CONDITIONAL)
            changed |= shrink_conditional(scratch, instruction, kept[i]);
        else if (can_shrink(instruction))
            changed |= shrink_sort(scratch, instruction, kept[i]);
        for (int k = 0; k < instruction->operand_count; k++)
            is_live[instruction->operands[k]->id] = true;
    }
    for (int i = 0; i < count; i++) {
        HloInstruction *instruction = computation->instructions.at[i];
        if (is_live[i] && instruction->op == HLO_GET_TUPLE_ELEMENT &&
            kept[instruction->operands[0]->id].at)
            instruction->attributes.index =
                kept[instruction->operands[0]->id].at[instruction->attributes.index];
    }
    return changed;
}

Status pass_remove_dead_state(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    bool changed = false;
    for (int c = module->computations.count - 1; c >= 0; c--) {
        HloComputation *computation = module->computations.at[c];
        if (!has_any_to_shrink(computation) || !shrink_all(scratch, computation))
            continue;
        hlo_remove_dead(computation);
        TRY(hlo_rewrite(computation, unwrap_lone_result, NULL, NULL));
        changed = true;
    }
    arena_destroy(scratch);
    if (changed) {
        hlo_module_prune(module);
        *out_changed = true;
    }
    return STATUS_OK;
}
