#include "plan/buffer_assignment.h"

#include "base/integer.h"

/* A result of fewer bytes is always copied into the parameter that it aliases. */
enum { SMALLEST_DECLINED = 256 };

typedef struct {
    Arena *arena;
    const Dataflow *dataflow;
    ThunkSequence *sequence;
    AssignedBuffer **parameters;
    VECTOR(AssignedBuffer *) buffers;
    StepDrafts steps;
} Assigner;

static AssignedBuffer *new_buffer(Assigner *assigner, int64_t size, int time)
{
    AssignedBuffer *buffer = ARENA_NEW(assigner->arena, AssignedBuffer);
    *buffer = (AssignedBuffer){{size, time, time}, NOWHERE, true};
    VECTOR_PUSH(assigner->arena, &assigner->buffers, buffer);
    return buffer;
}

static void move_in(LeafValue *value, AssignedBuffer *buffer)
{
    value->buffer = buffer;
    buffer->interval.end = (int)max_int(buffer->interval.end, value->last_use);
}

static void assign_constants_and_tokens(Assigner *assigner)
{
    HloInstructions instructions = assigner->dataflow->computation->instructions;
    for (int i = 0; i < instructions.count; i++) {
        HloOp op = instructions.at[i]->op;
        if (op != HLO_CONSTANT && op != HLO_AFTER_ALL)
            continue;
        LeafValue *value = assigner->dataflow->values[i].at[0];
        AssignedBuffer *buffer = value->buffer =
            new_buffer(assigner, shape_byte_size(value->shape), 0);
        if (op == HLO_CONSTANT) {
            buffer->allocation =
                sequence_extra_allocation(assigner->sequence, ALLOCATION_CONSTANTS);
            buffer->is_writable = false;
            buffer->interval.offset = value->constant_offset;
        }
    }
}

static void assign_parameters(Assigner *assigner)
{
    HloInstructions parameters = assigner->dataflow->computation->parameters;
    for (int k = 0, next = 0; k < parameters.count; k++) {
        LeafValues values = assigner->dataflow->values[parameters.at[k]->id];
        for (int i = 0; i < values.count; i++, next++) {
            AssignedBuffer *buffer = new_buffer(assigner, shape_byte_size(values.at[i]->shape), 0);
            buffer->allocation = next;
            buffer->is_writable = false;
            move_in(values.at[i], assigner->parameters[next] = buffer);
        }
    }
    for (int i = 0; i < assigner->sequence->result_count; i++)
        if (assigner->sequence->aliases[i] != NOWHERE)
            assigner->parameters[assigner->sequence->aliases[i]]->is_writable = true;
}

static LeafValue *add_copy(Assigner *assigner, LeafValue *source, AssignedBuffer *buffer)
{
    StepDraft copy = {.operands = dataflow_new_values(assigner->arena, 1),
                      .results = dataflow_new_values(assigner->arena, 1)};
    copy.operands.at[0] = source;
    copy.results.at[0] = dataflow_new_value(assigner->arena, source->shape, 0);
    copy.results.at[0]->buffer = buffer;
    if (buffer->interval.size > 0)
        VECTOR_PUSH(assigner->arena, &assigner->steps, copy);
    return copy.results.at[0];
}

/* Filling an array again reads no memory, so it is cheaper than copying it. */
static LeafValue *add_duplicate(Assigner *assigner, LeafValue *source, int time)
{
    AssignedBuffer *buffer = new_buffer(assigner, source->buffer->interval.size, time);
    if (!source->fill)
        return add_copy(assigner, source, buffer);
    StepDraft fill = *source->fill;
    fill.results = dataflow_new_values(assigner->arena, 1);
    fill.results.at[0] = dataflow_new_value(assigner->arena, source->shape, time);
    fill.results.at[0]->buffer = buffer;
    fill.scratch = new_buffer(assigner, fill.operation->scratch_size, time);
    VECTOR_PUSH(assigner->arena, &assigner->steps, fill);
    return fill.results.at[0];
}

static bool can_be_overwritten(const LeafValue *operand, int time)
{
    return operand->last_use == time && operand->readings == 1 && operand->buffer->is_writable;
}

static void assign_in_place(Assigner *assigner, LeafValue **target, LeafValue *result, int time)
{
    bool in_place = can_be_overwritten(*target, time);
    (*target)->readings--;
    if (!in_place)
        *target = add_duplicate(assigner, *target, time);
    move_in(result, (*target)->buffer);
}

/* A buffer that ends as a parameter's alias suits that result alone, and the other way round. */
static bool is_good_buffer(const Assigner *assigner, const AssignedBuffer *buffer,
                           const LeafValue *result)
{
    int wanted =
        result->destination == NOWHERE ? NOWHERE : assigner->sequence->aliases[result->destination];
    return buffer->allocation == wanted && buffer->interval.size == shape_byte_size(result->shape);
}

static void assign_result(Assigner *assigner, const StepDraft *draft, LeafValue *result)
{
    int time = draft->instruction->id;
    for (uint64_t left = draft->operation->overwritable; left; left &= left - 1) {
        LeafValue *operand = draft->operands.at[__builtin_ctzll(left)];
        if (can_be_overwritten(operand, time) &&
            is_good_buffer(assigner, operand->buffer, result)) {
            operand->readings = 0;
            move_in(result, operand->buffer);
            return;
        }
    }
    move_in(result, new_buffer(assigner, shape_byte_size(result->shape), time));
}

static void assign_operation(Assigner *assigner, StepDraft draft)
{
    const Operation *operation = draft.operation;
    int time = draft.instruction->id;
    for (int i = 0; i < draft.operands.count; i++)
        draft.operands.at[i]->readings = 0;
    for (int i = 0; i < draft.operands.count; i++)
        draft.operands.at[i]->readings += operation_reads(operation, i);
    for (int i = 0; i < draft.results.count; i++) {
        int target = operation_target(operation, i);
        if (target == NOWHERE)
            assign_result(assigner, &draft, draft.results.at[i]);
        else if (!operation_leaves_unchanged(operation, i))
            assign_in_place(assigner, &draft.operands.at[target], draft.results.at[i], time);
    }
    draft.scratch = new_buffer(assigner, operation->scratch_size, time);
    VECTOR_PUSH(assigner->arena, &assigner->steps, draft);
}

/* Returns the buffer that the result must still be copied to, if it cannot be computed there. */
static AssignedBuffer *pin_result(Assigner *assigner, int result, AssignedBuffer *buffer,
                                  bool may_decline)
{
    ThunkSequence *sequence = assigner->sequence;
    if (sequence->aliases[result] != NOWHERE) {
        AssignedBuffer *parameter = assigner->parameters[sequence->aliases[result]];
        if (buffer->allocation == NOWHERE && parameter->interval.end < buffer->interval.start)
            buffer->allocation = parameter->allocation;
        if (buffer->allocation == parameter->allocation)
            return NULL;
        if (!may_decline || buffer->interval.size < SMALLEST_DECLINED)
            return parameter;
        sequence->aliases[result] = NOWHERE;
    }
    AssignedBuffer *own =
        buffer->allocation == NOWHERE
            ? buffer
            : new_buffer(assigner, buffer->interval.size, assigner->dataflow->end);
    own->allocation = sequence->parameter_count + result;
    return own == buffer ? NULL : own;
}

static void assign_results(Assigner *assigner, LeafValues results, bool may_decline)
{
    const ThunkSequence *sequence = assigner->sequence;
    AssignedBuffer **copies = ARENA_ARRAY(assigner->arena, AssignedBuffer *, results.count);
    bool *is_overwritten = ARENA_ARRAY(assigner->arena, bool, sequence->parameter_count);
    for (int i = 0; i < results.count; i++) {
        copies[i] = pin_result(assigner, i, results.at[i]->buffer, may_decline);
        if (copies[i] && sequence->aliases[i] != NOWHERE)
            is_overwritten[sequence->aliases[i]] = true;
    }
    /* The copies are simultaneous: one result may be the parameter that another replaces. */
    LeafValue **sources = ARENA_COPY(assigner->arena, results.at, results.count);
    for (int i = 0; i < results.count; i++) {
        const AssignedBuffer *buffer = sources[i]->buffer;
        if (copies[i] && buffer->allocation != NOWHERE &&
            buffer->allocation < sequence->parameter_count && is_overwritten[buffer->allocation])
            sources[i] =
                add_copy(assigner, sources[i],
                         new_buffer(assigner, buffer->interval.size, assigner->dataflow->end));
    }
    for (int i = 0; i < results.count; i++)
        if (copies[i])
            add_copy(assigner, sources[i], copies[i]);
}

static void place_temporaries(Assigner *assigner)
{
    VECTOR(BufferInterval *) intervals = {0};
    for (int i = 0; i < assigner->buffers.count; i++) {
        AssignedBuffer *buffer = assigner->buffers.at[i];
        if (buffer->allocation == NOWHERE) {
            buffer->allocation =
                sequence_extra_allocation(assigner->sequence, ALLOCATION_TEMPORARY);
            VECTOR_PUSH(assigner->arena, &intervals, &buffer->interval);
        }
    }
    assigner->sequence->temporary_size =
        heap_simulate(assigner->arena, intervals.at, intervals.count, assigner->dataflow->end + 1);
}

StepDrafts buffer_assign(const Dataflow *dataflow, ThunkSequence *sequence, bool may_decline)
{
    Assigner assigner = {
        .arena = dataflow->arena,
        .dataflow = dataflow,
        .sequence = sequence,
        .parameters = ARENA_ARRAY(dataflow->arena, AssignedBuffer *, sequence->parameter_count),
    };
    assign_constants_and_tokens(&assigner);
    assign_parameters(&assigner);
    for (int i = 0; i < dataflow->operations.count; i++)
        assign_operation(&assigner, dataflow->operations.at[i]);
    assign_results(&assigner, dataflow->results, may_decline);
    place_temporaries(&assigner);
    return assigner.steps;
}
