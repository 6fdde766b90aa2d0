#include "eval/frame.h"

#include <string.h>

/* The slots of one value's leaves, by number. */
typedef struct {
    int count;
    int *at;
} LeafSlots;

typedef struct {
    Arena *arena;
    Table *frames;
    EvalFrame *frame;
    int slot_count;
    EvalValue *slots;
    int64_t *sizes;
    bool *used;
} FramePlanner;

static bool only_renames(HloOp op)
{
    return op == HLO_TUPLE || op == HLO_GET_TUPLE_ELEMENT || op == HLO_COPY ||
           op == HLO_OPT_BARRIER || op == HLO_RESHAPE;
}

static FramePlanner planner_create(Arena *arena, Table *frames, size_t slot_count)
{
    return (FramePlanner){.arena = arena,
                          .frames = frames,
                          .frame = ARENA_NEW(arena, EvalFrame),
                          .slots = ARENA_ARRAY(arena, EvalValue, slot_count),
                          .sizes = ARENA_ARRAY(arena, int64_t, slot_count),
                          .used = ARENA_ARRAY(arena, bool, slot_count)};
}

static void add_slots(FramePlanner *planner, Shape shape)
{
    if (!shape_is_tuple(shape))
        planner->sizes[planner->slot_count++] = shape_byte_size(shape);
    else
        for (int i = 0; i < shape.rank; i++)
            add_slots(planner, shape.elements[i]);
}

static EvalDefinition slots_since(const FramePlanner *planner, int first)
{
    return (EvalDefinition){planner->slot_count - first, planner->slots + first,
                            planner->sizes + first, planner->used + first};
}

static LeafSlots leaves_since(const FramePlanner *planner, int first)
{
    int count = planner->slot_count - first;
    LeafSlots leaves = {count, ARENA_ARRAY(planner->arena, int, count)};
    for (int i = 0; i < count; i++)
        leaves.at[i] = first + i;
    return leaves;
}

static LeafSlots operand_leaves(Arena *arena, const HloInstruction *instruction,
                                const LeafSlots *values)
{
    if (instruction->operand_count == 1)
        return values[instruction->operands[0]->id];
    size_t count = 0;
    for (int i = 0; i < instruction->operand_count; i++)
        count += values[instruction->operands[i]->id].count;
    LeafSlots leaves = {0, ARENA_ARRAY(arena, int, count)};
    for (int i = 0; i < instruction->operand_count; i++) {
        LeafSlots operand = values[instruction->operands[i]->id];
        memcpy(leaves.at + leaves.count, operand.at, operand.count * sizeof(int));
        leaves.count += operand.count;
    }
    return leaves;
}

static LeafSlots renamed_leaves(const HloInstruction *instruction, LeafSlots operands)
{
    if (instruction->op != HLO_GET_TUPLE_ELEMENT)
        return operands;
    operands.at += shape_first_leaf(instruction->operands[0]->shape, instruction->attributes.index);
    return (LeafSlots){shape_leaf_count(instruction->shape), operands.at};
}

static EvalUse *uses_of(FramePlanner *planner, LeafSlots leaves)
{
    EvalUse *uses = ARENA_ARRAY(planner->arena, EvalUse, leaves.count);
    for (int i = 0; i < leaves.count; i++)
        uses[i].slot = &planner->slots[leaves.at[i]];
    return uses;
}

static LeafSlots add_step(FramePlanner *planner, const HloInstruction *instruction,
                          LeafSlots operands)
{
    Arena *arena = planner->arena;
    int first = planner->slot_count;
    add_slots(planner, instruction->shape);
    EvalStep step = {.instruction = instruction,
                     .operand_count = operands.count,
                     .uses = uses_of(planner, operands),
                     .operands = ARENA_ARRAY(arena, EvalValue, operands.count),
                     .results = slots_since(planner, first),
                     .callees = ARENA_ARRAY(arena, EvalFrame *, instruction->callee_count)};
    step.pointers = ARENA_ARRAY(arena, void *, (size_t)operands.count + step.results.count);
    for (int i = 0; i < instruction->callee_count; i++)
        step.callees[i] = eval_frame(arena, planner->frames, instruction->callees[i]);
    VECTOR_PUSH(arena, &planner->frame->steps, step);
    return leaves_since(planner, first);
}

/* Uses are met from last to first. */
static void mark_last_uses(FramePlanner *planner, EvalUse *uses, int count)
{
    for (int i = count - 1; i >= 0; i--) {
        bool *used = &planner->used[uses[i].slot - planner->slots];
        uses[i].is_last = !*used;
        *used = true;
    }
}

static EvalFrame *finish(FramePlanner *planner, LeafSlots results)
{
    EvalFrame *frame = planner->frame;
    frame->result_count = results.count;
    frame->result_uses = uses_of(planner, results);
    frame->results = ARENA_ARRAY(planner->arena, EvalValue, results.count);
    frame->result_sizes = ARENA_ARRAY(planner->arena, int64_t, results.count);
    for (int i = 0; i < results.count; i++)
        frame->result_sizes[i] = planner->sizes[results.at[i]];
    mark_last_uses(planner, frame->result_uses, results.count);
    for (int i = frame->steps.count - 1; i >= 0; i--)
        mark_last_uses(planner, frame->steps.at[i].uses, frame->steps.at[i].operand_count);
    return frame;
}

static const HloInstruction *find_single_op(const HloComputation *computation)
{
    const HloInstruction *root = computation->root;
    if (!hlo_op_is(root->op, ELEMENTWISE) || root->shape.rank != 0 ||
        computation->instructions.count != computation->parameters.count + 1 ||
        root->operand_count > computation->parameters.count)
        return NULL;
    for (int i = 0; i < root->operand_count; i++)
        if (root->operands[i] != computation->parameters.at[i])
            return NULL;
    return root;
}

static EvalFrame *plan_computation(Arena *arena, Table *frames, const HloComputation *computation)
{
    HloInstructions instructions = computation->instructions;
    size_t slot_count = 0;
    for (int i = 0; i < instructions.count; i++)
        if (!only_renames(instructions.at[i]->op))
            slot_count += shape_leaf_count(instructions.at[i]->shape);
    FramePlanner planner = planner_create(arena, frames, slot_count);

    LeafSlots *values = ARENA_ARRAY(arena, LeafSlots, instructions.count);
    for (int i = 0; i < computation->parameters.count; i++) {
        int first = planner.slot_count;
        add_slots(&planner, computation->parameters.at[i]->shape);
        values[computation->parameters.at[i]->id] = leaves_since(&planner, first);
    }
    planner.frame->parameters = slots_since(&planner, 0);
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *instruction = instructions.at[i];
        if (instruction->op == HLO_PARAMETER)
            continue;
        LeafSlots operands = operand_leaves(arena, instruction, values);
        values[i] = only_renames(instruction->op) ? renamed_leaves(instruction, operands)
                                                  : add_step(&planner, instruction, operands);
    }
    planner.frame->single_op = find_single_op(computation);
    return finish(&planner, values[computation->root->id]);
}

EvalFrame *eval_frame(Arena *arena, Table *frames, const HloComputation *computation)
{
    uint64_t key = hash_combine(0, (uintptr_t)computation);
    EvalFrame *frame = table_find(frames, key, NULL, NULL);
    if (!frame) {
        frame = plan_computation(arena, frames, computation);
        table_insert(arena, frames, key, frame);
    }
    return frame;
}

EvalFrame *eval_instruction_frame(Arena *arena, Table *frames, const HloInstruction *instruction)
{
    size_t slot_count =
        (size_t)shape_leaf_count(instruction->shape) + hlo_operand_leaf_count(instruction);
    FramePlanner planner = planner_create(arena, frames, slot_count);
    for (int i = 0; i < instruction->operand_count; i++)
        add_slots(&planner, instruction->operands[i]->shape);
    planner.frame->parameters = slots_since(&planner, 0);
    LeafSlots operands = leaves_since(&planner, 0);
    return finish(&planner, only_renames(instruction->op)
                                ? renamed_leaves(instruction, operands)
                                : add_step(&planner, instruction, operands));
}
