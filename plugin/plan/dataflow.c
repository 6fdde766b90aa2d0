#include "plan/dataflow.h"

#include "base/integer.h"
#include "base/memory.h"

LeafValues dataflow_new_values(Arena *arena, int count)
{
    return (LeafValues){count, ARENA_ARRAY(arena, LeafValue *, count)};
}

LeafValue *dataflow_new_value(Arena *arena, Shape shape, int time)
{
    LeafValue value = {shape, .last_use = time, .destination = NOWHERE};
    return ARENA_COPY(arena, &value, 1);
}

static LeafValues fresh_values(Dataflow *dataflow, const HloInstruction *instruction)
{
    Shape leaves = shape_flatten(dataflow->arena, instruction->shape);
    LeafValues values = dataflow_new_values(dataflow->arena, leaves.rank);
    for (int i = 0; i < values.count; i++)
        values.at[i] = dataflow_new_value(dataflow->arena, leaves.elements[i], instruction->id);
    return values;
}

static LeafValues operand_values(Dataflow *dataflow, const HloInstruction *instruction)
{
    int count = 0;
    for (int k = 0; k < instruction->operand_count; k++)
        count += dataflow->values[instruction->operands[k]->id].count;
    LeafValues all = dataflow_new_values(dataflow->arena, count);
    for (int k = 0, next = 0; k < instruction->operand_count; k++) {
        LeafValues values = dataflow->values[instruction->operands[k]->id];
        for (int i = 0; i < values.count; i++)
            all.at[next++] = values.at[i];
    }
    return all;
}

static Status name_operation(Dataflow *dataflow, Planner *planner,
                             const HloInstruction *instruction)
{
    StepDraft draft = {instruction, NULL, operand_values(dataflow, instruction),
                       fresh_values(dataflow, instruction)};
    TRY(planner->lower(planner, instruction, &draft.operation));
    for (int i = 0; i < draft.operands.count; i++) {
        draft.operands.at[i]->last_use = instruction->id;
        draft.operands.at[i]->is_needed |=
            instruction->op != HLO_FUSION || operation_reads(draft.operation, i);
    }
    for (int i = 0; i < draft.results.count; i++)
        if (operation_leaves_unchanged(draft.operation, i))
            draft.results.at[i] = draft.operands.at[operation_target(draft.operation, i)];
    if (instruction->op == HLO_FUSION && draft.operands.count == 0 && draft.results.count == 1)
        draft.results.at[0]->fill = ARENA_COPY(dataflow->arena, &draft, 1);
    dataflow->values[instruction->id] = draft.results;
    VECTOR_PUSH(dataflow->arena, &dataflow->operations, draft);
    return STATUS_OK;
}

static Status name_values(Dataflow *dataflow, Planner *planner)
{
    HloInstructions instructions = dataflow->computation->instructions;
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *instruction = instructions.at[i];
        LeafValues *values = &dataflow->values[i];
        switch (instruction->op) {
        case HLO_PARAMETER:
        case HLO_CONSTANT:
        case HLO_AFTER_ALL: *values = fresh_values(dataflow, instruction); break;
        case HLO_RESHAPE:
        case HLO_TUPLE: *values = operand_values(dataflow, instruction); break;
        case HLO_GET_TUPLE_ELEMENT:
            *values = dataflow->values[instruction->operands[0]->id];
            *values = (LeafValues){1, values->at + instruction->attributes.index};
            break;
        default: TRY(name_operation(dataflow, planner, instruction));
        }
    }
    return STATUS_OK;
}

static void find_destinations(Dataflow *dataflow, const int *aliases)
{
    LeafValues results = dataflow->results;
    for (int i = results.count - 1; i >= 0; i--) {
        results.at[i]->last_use = dataflow->end;
        results.at[i]->is_needed = true;
        if (results.at[i]->destination == NOWHERE || aliases[i] != NOWHERE)
            results.at[i]->destination = i;
    }
    for (int i = dataflow->operations.count - 1; i >= 0; i--) {
        const StepDraft *draft = &dataflow->operations.at[i];
        for (int k = 0; k < draft->results.count; k++) {
            int target = operation_target(draft->operation, k);
            if (target != NOWHERE && draft->operands.at[target]->last_use == draft->instruction->id)
                draft->operands.at[target]->destination = draft->results.at[k]->destination;
        }
    }
}

/* One that its fusions have their own copies of takes no room. */
static void place_constants(Dataflow *dataflow, Planner *planner)
{
    HloInstructions instructions = dataflow->computation->instructions;
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *constant = instructions.at[i];
        if (constant->op != HLO_CONSTANT || !dataflow->values[i].at[0]->is_needed)
            continue;
        dataflow->values[i].at[0]->constant_offset = planner->constants_size;
        planner->constants_size += round_up(shape_byte_size(constant->shape), MEMORY_ALIGNMENT);
        VECTOR_PUSH(planner->arena, &planner->constants, constant->attributes.literal);
    }
}

Status dataflow_analyse(Arena *arena, Planner *planner, const HloComputation *computation,
                        const int *aliases, Dataflow *out_dataflow)
{
    int count = computation->instructions.count;
    *out_dataflow = (Dataflow){
        .arena = arena,
        .computation = computation,
        .values = ARENA_ARRAY(arena, LeafValues, count),
        .end = count,
    };
    TRY(name_values(out_dataflow, planner));
    out_dataflow->results = out_dataflow->values[computation->root->id];
    find_destinations(out_dataflow, aliases);
    place_constants(out_dataflow, planner);
    return STATUS_OK;
}
