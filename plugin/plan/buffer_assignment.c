/* Buffer assignment. Values that follow one another in place share a home. A home is a parameter, a
 * constant, a result if its last value is one, and otherwise a stretch of the temporary block. */
#include "plan/thunk.h"

#include "base/integer.h"
#include "base/memory.h"
#include "plan/packing.h"

enum { NOWHERE = -1, SMALLEST_DECLINED = 256 };

typedef struct {
    Lifetime life;
    int allocation; /* or NOWHERE, while it is a temporary */
    bool is_writable;
} BufferHome;

typedef struct StepDraft StepDraft;

/* One leaf. Tuples and reshapes only give it other names. */
typedef struct {
    Shape shape;
    BufferHome *home;
    int last_use;
    int destination;       /* a result that it becomes, in place, or NOWHERE */
    int readings;          /* how many operands of the current instruction it is */
    const StepDraft *fill; /* the step that makes it from nothing, if one does */
} LeafValue;

typedef struct {
    int count;
    LeafValue **at;
} LeafValues;

/* A step whose homes have no addresses yet. */
struct StepDraft {
    const HloInstruction *instruction;
    const Operation *operation;
    LeafValues operands, results;
    BufferHome *scratch;
};

typedef struct {
    Planner *planner;
    Arena *arena;
    const HloComputation *computation;
    ThunkSequence *sequence;
    LeafValues *values; /* by id */
    BufferHome **parameters;
    VECTOR(StepDraft) operations, steps;
    VECTOR(BufferHome *) homes;
    int end; /* the time after the last instruction */
} Assigner;

static LeafValues new_values(Assigner *assigner, int count)
{
    return (LeafValues){count, ARENA_ARRAY(assigner->arena, LeafValue *, count)};
}

static LeafValue *new_value(Assigner *assigner, Shape shape, int time)
{
    LeafValue value = {shape, .last_use = time, .destination = NOWHERE};
    return ARENA_COPY(assigner->arena, &value, 1);
}

static BufferHome *new_home(Assigner *assigner, int64_t size, int time)
{
    BufferHome *home = ARENA_NEW(assigner->arena, BufferHome);
    *home = (BufferHome){{size, time, time}, NOWHERE, true};
    VECTOR_PUSH(assigner->arena, &assigner->homes, home);
    return home;
}

static void move_in(LeafValue *value, BufferHome *home)
{
    value->home = home;
    home->life.end = (int)max_int(home->life.end, value->last_use);
}

static int extra_allocation(const ThunkSequence *sequence, int which)
{
    return sequence->parameter_count + sequence->result_count + which;
}

/* Naming the values, and finding their last uses */

static LeafValues fresh_values(Assigner *assigner, const HloInstruction *instruction)
{
    Shape leaves = shape_flatten(assigner->arena, instruction->shape);
    LeafValues values = new_values(assigner, leaves.rank);
    for (int i = 0; i < values.count; i++)
        values.at[i] = new_value(assigner, leaves.elements[i], instruction->id);
    return values;
}

static LeafValues operand_values(Assigner *assigner, const HloInstruction *instruction)
{
    int count = 0;
    for (int k = 0; k < instruction->operand_count; k++)
        count += assigner->values[instruction->operands[k]->id].count;
    LeafValues all = new_values(assigner, count);
    for (int k = 0, next = 0; k < instruction->operand_count; k++) {
        LeafValues values = assigner->values[instruction->operands[k]->id];
        for (int i = 0; i < values.count; i++)
            all.at[next++] = values.at[i];
    }
    return all;
}

static int target_of(const Operation *operation, int result)
{
    return operation->targets ? operation->targets[result] : NOWHERE;
}

static bool is_unchanged(const Operation *operation, int result)
{
    return operation->is_unchanged && operation->is_unchanged[result];
}

static bool is_read(const Operation *operation, int operand)
{
    return !operation->is_unread || !operation->is_unread[operand];
}

static Status name_operation(Assigner *assigner, const HloInstruction *instruction)
{
    StepDraft draft = {instruction, NULL, operand_values(assigner, instruction),
                       fresh_values(assigner, instruction)};
    TRY(assigner->planner->lower(assigner->planner, instruction, &draft.operation));
    for (int i = 0; i < draft.operands.count; i++)
        draft.operands.at[i]->last_use = instruction->id;
    for (int i = 0; i < draft.results.count; i++)
        if (is_unchanged(draft.operation, i))
            draft.results.at[i] = draft.operands.at[target_of(draft.operation, i)];
    if (instruction->op == HLO_FUSION && draft.operands.count == 0 && draft.results.count == 1)
        draft.results.at[0]->fill = ARENA_COPY(assigner->arena, &draft, 1);
    assigner->values[instruction->id] = draft.results;
    VECTOR_PUSH(assigner->arena, &assigner->operations, draft);
    return STATUS_OK;
}

static LeafValues name_constant(Assigner *assigner, const HloInstruction *constant)
{
    Planner *planner = assigner->planner;
    LeafValues values = fresh_values(assigner, constant);
    BufferHome *home = values.at[0]->home = new_home(assigner, shape_byte_size(constant->shape), 0);
    home->allocation = extra_allocation(assigner->sequence, ALLOCATION_CONSTANTS);
    home->is_writable = false;
    home->life.offset = planner->constants_size;
    planner->constants_size += round_up(home->life.size, MEMORY_ALIGNMENT);
    VECTOR_PUSH(planner->arena, &planner->constants, constant->attributes.literal);
    return values;
}

static Status name_values(Assigner *assigner)
{
    HloInstructions instructions = assigner->computation->instructions;
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *instruction = instructions.at[i];
        LeafValues *values = &assigner->values[i];
        switch (instruction->op) {
        case HLO_PARAMETER:
        case HLO_AFTER_ALL: *values = fresh_values(assigner, instruction); break;
        case HLO_CONSTANT: *values = name_constant(assigner, instruction); break;
        case HLO_RESHAPE:
        case HLO_TUPLE: *values = operand_values(assigner, instruction); break;
        case HLO_GET_TUPLE_ELEMENT:
            *values = assigner->values[instruction->operands[0]->id];
            *values = (LeafValues){1, values->at + instruction->attributes.index};
            break;
        default: TRY(name_operation(assigner, instruction));
        }
        if (instruction->op == HLO_AFTER_ALL)
            values->at[0]->home = new_home(assigner, 0, 0);
    }
    return STATUS_OK;
}

static void find_destinations(Assigner *assigner, LeafValues results)
{
    for (int i = results.count - 1; i >= 0; i--) {
        results.at[i]->last_use = assigner->end;
        if (results.at[i]->destination == NOWHERE || assigner->sequence->aliases[i] != NOWHERE)
            results.at[i]->destination = i;
    }
    for (int i = assigner->operations.count - 1; i >= 0; i--) {
        const StepDraft *draft = &assigner->operations.at[i];
        for (int k = 0; k < draft->results.count; k++) {
            int target = target_of(draft->operation, k);
            if (target != NOWHERE && draft->operands.at[target]->last_use == draft->instruction->id)
                draft->operands.at[target]->destination = draft->results.at[k]->destination;
        }
    }
}

/* Finding homes */

static void house_parameters(Assigner *assigner)
{
    HloInstructions parameters = assigner->computation->parameters;
    for (int k = 0, next = 0; k < parameters.count; k++) {
        LeafValues values = assigner->values[parameters.at[k]->id];
        for (int i = 0; i < values.count; i++, next++) {
            BufferHome *home = new_home(assigner, shape_byte_size(values.at[i]->shape), 0);
            home->allocation = next;
            home->is_writable = false;
            move_in(values.at[i], assigner->parameters[next] = home);
        }
    }
    for (int i = 0; i < assigner->sequence->result_count; i++)
        if (assigner->sequence->aliases[i] != NOWHERE)
            assigner->parameters[assigner->sequence->aliases[i]]->is_writable = true;
}

static LeafValue *add_copy(Assigner *assigner, LeafValue *source, BufferHome *home)
{
    StepDraft copy = {.operands = new_values(assigner, 1), .results = new_values(assigner, 1)};
    copy.operands.at[0] = source;
    copy.results.at[0] = new_value(assigner, source->shape, 0);
    copy.results.at[0]->home = home;
    if (home->life.size > 0)
        VECTOR_PUSH(assigner->arena, &assigner->steps, copy);
    return copy.results.at[0];
}

/* Filling an array again reads no memory, so it is cheaper than copying it. */
static LeafValue *add_duplicate(Assigner *assigner, LeafValue *source, int time)
{
    BufferHome *home = new_home(assigner, source->home->life.size, time);
    if (!source->fill)
        return add_copy(assigner, source, home);
    StepDraft fill = *source->fill;
    fill.results = new_values(assigner, 1);
    fill.results.at[0] = new_value(assigner, source->shape, time);
    fill.results.at[0]->home = home;
    fill.scratch = new_home(assigner, fill.operation->scratch_size, time);
    VECTOR_PUSH(assigner->arena, &assigner->steps, fill);
    return fill.results.at[0];
}

static bool can_be_overwritten(const LeafValue *operand, int time)
{
    return operand->last_use == time && operand->readings == 1 && operand->home->is_writable;
}

static void house_in_target(Assigner *assigner, LeafValue **target, LeafValue *result, int time)
{
    bool in_place = can_be_overwritten(*target, time);
    (*target)->readings--;
    if (!in_place)
        *target = add_duplicate(assigner, *target, time);
    move_in(result, (*target)->home);
}

/* A home that ends as a parameter's alias is of use to that result alone, and the other way round.
 */
static bool is_good_home(const Assigner *assigner, const BufferHome *home, const LeafValue *result)
{
    int wanted =
        result->destination == NOWHERE ? NOWHERE : assigner->sequence->aliases[result->destination];
    return home->allocation == wanted && home->life.size == shape_byte_size(result->shape);
}

static void house_result(Assigner *assigner, const StepDraft *draft, LeafValue *result)
{
    int time = draft->instruction->id;
    for (uint64_t left = draft->operation->overwritable; left; left &= left - 1) {
        LeafValue *operand = draft->operands.at[__builtin_ctzll(left)];
        if (can_be_overwritten(operand, time) && is_good_home(assigner, operand->home, result)) {
            operand->readings = 0;
            move_in(result, operand->home);
            return;
        }
    }
    move_in(result, new_home(assigner, shape_byte_size(result->shape), time));
}

static void house_operation(Assigner *assigner, StepDraft draft)
{
    const Operation *operation = draft.operation;
    int time = draft.instruction->id;
    for (int i = 0; i < draft.operands.count; i++)
        draft.operands.at[i]->readings = 0;
    for (int i = 0; i < draft.operands.count; i++)
        draft.operands.at[i]->readings += is_read(operation, i);
    for (int i = 0; i < draft.results.count; i++) {
        int target = target_of(operation, i);
        if (target == NOWHERE)
            house_result(assigner, &draft, draft.results.at[i]);
        else if (!is_unchanged(operation, i))
            house_in_target(assigner, &draft.operands.at[target], draft.results.at[i], time);
    }
    draft.scratch = new_home(assigner, operation->scratch_size, time);
    VECTOR_PUSH(assigner->arena, &assigner->steps, draft);
}

/* Returns the home that `value` must still be copied to, if it cannot be computed there. */
static BufferHome *pin_result(Assigner *assigner, int result, BufferHome *home, bool may_decline)
{
    ThunkSequence *sequence = assigner->sequence;
    if (sequence->aliases[result] != NOWHERE) {
        BufferHome *parameter = assigner->parameters[sequence->aliases[result]];
        if (home->allocation == NOWHERE && parameter->life.end < home->life.start)
            home->allocation = parameter->allocation;
        if (home->allocation == parameter->allocation)
            return NULL;
        if (!may_decline || home->life.size < SMALLEST_DECLINED)
            return parameter;
        sequence->aliases[result] = NOWHERE;
    }
    BufferHome *own =
        home->allocation == NOWHERE ? home : new_home(assigner, home->life.size, assigner->end);
    own->allocation = sequence->parameter_count + result;
    return own == home ? NULL : own;
}

static void house_results(Assigner *assigner, LeafValues results, bool may_decline)
{
    const ThunkSequence *sequence = assigner->sequence;
    BufferHome **copies = ARENA_ARRAY(assigner->arena, BufferHome *, results.count);
    bool *is_overwritten = ARENA_ARRAY(assigner->arena, bool, sequence->parameter_count);
    for (int i = 0; i < results.count; i++) {
        copies[i] = pin_result(assigner, i, results.at[i]->home, may_decline);
        if (copies[i] && sequence->aliases[i] != NOWHERE)
            is_overwritten[sequence->aliases[i]] = true;
    }
    /* The copies are simultaneous: one result may be the parameter that another replaces. */
    LeafValue **sources = ARENA_COPY(assigner->arena, results.at, results.count);
    for (int i = 0; i < results.count; i++) {
        const BufferHome *home = sources[i]->home;
        if (copies[i] && home->allocation != NOWHERE &&
            home->allocation < sequence->parameter_count && is_overwritten[home->allocation])
            sources[i] =
                add_copy(assigner, sources[i], new_home(assigner, home->life.size, assigner->end));
    }
    for (int i = 0; i < results.count; i++)
        if (copies[i])
            add_copy(assigner, sources[i], copies[i]);
}

/* Addresses */

static void pack_temporaries(Assigner *assigner)
{
    VECTOR(Lifetime *) lifetimes = {0};
    for (int i = 0; i < assigner->homes.count; i++) {
        BufferHome *home = assigner->homes.at[i];
        if (home->allocation == NOWHERE) {
            home->allocation = extra_allocation(assigner->sequence, ALLOCATION_TEMPORARY);
            VECTOR_PUSH(assigner->arena, &lifetimes, &home->life);
        }
    }
    assigner->sequence->temporary_size =
        packing_place(assigner->arena, lifetimes.at, lifetimes.count, assigner->end + 1);
}

static BufferSlice slice_of(const BufferHome *home)
{
    return (BufferSlice){home->allocation, home->life.offset, home->life.size};
}

static void add_step(Assigner *assigner, const StepDraft *draft)
{
    Planner *planner = assigner->planner;
    ThunkSequence *sequence = assigner->sequence;
    int count = draft->operands.count + draft->results.count;
    Step step = {{step_run, draft->instruction, planner->thunk_count++},
                 draft->operation,
                 draft->operands.count,
                 draft->results.count,
                 ARENA_ARRAY(planner->arena, BufferSlice, count + 2),
                 ARENA_ARRAY(planner->arena, Shape, count)};
    for (int i = 0; i < count; i++) {
        const LeafValue *value = i < step.operand_count ? draft->operands.at[i]
                                                        : draft->results.at[i - step.operand_count];
        step.slices[i] = slice_of(value->home);
        step.shapes[i] = value->shape;
    }
    step.slices[count + 1].allocation = extra_allocation(sequence, ALLOCATION_CONSTANTS);
    if (draft->operation) {
        step.slices[count] = slice_of(draft->scratch);
        sequence->may_block |= draft->operation->may_block;
    }
    int64_t work = draft->operation ? draft->operation->work : step.slices[0].size / 4;
    sequence->work = min_int(sequence->work, INT64_MAX / 2) + min_int(work, INT64_MAX / 2);
    VECTOR_PUSH(planner->arena, &sequence->steps, step);
}

static ThunkSequence *sequence_create(Planner *planner, const HloComputation *computation,
                                      const int *aliases)
{
    ThunkSequence *sequence = ARENA_NEW(planner->arena, ThunkSequence);
    sequence->thunk = (Thunk){sequence_run, NULL, planner->thunk_count++};
    for (int k = 0; k < computation->parameters.count; k++)
        sequence->parameter_count += shape_leaf_count(computation->parameters.at[k]->shape);
    sequence->result_count = shape_leaf_count(computation->root->shape);
    sequence->aliases = ARENA_ARRAY(planner->arena, int, sequence->result_count);
    for (int i = 0; i < sequence->result_count; i++)
        sequence->aliases[i] = aliases ? aliases[i] : NOWHERE;
    return sequence;
}

Status sequence_plan(Planner *planner, const HloComputation *computation, const int *aliases,
                     bool may_decline, ThunkSequence **out_sequence)
{
    Arena *arena = arena_create_child(planner->arena);
    ThunkSequence *sequence = *out_sequence = sequence_create(planner, computation, aliases);
    Assigner assigner = {planner,
                         arena,
                         computation,
                         sequence,
                         ARENA_ARRAY(arena, LeafValues, computation->instructions.count),
                         ARENA_ARRAY(arena, BufferHome *, sequence->parameter_count),
                         .end = computation->instructions.count};
    TRY(name_values(&assigner));
    LeafValues results = assigner.values[computation->root->id];
    find_destinations(&assigner, results);

    house_parameters(&assigner);
    for (int i = 0; i < assigner.operations.count; i++)
        house_operation(&assigner, assigner.operations.at[i]);
    house_results(&assigner, results, may_decline);

    pack_temporaries(&assigner);
    for (int i = 0; i < assigner.steps.count; i++)
        add_step(&assigner, &assigner.steps.at[i]);
    arena_destroy(arena);
    if (planner->listing)
        sequence_print(planner->listing, computation, sequence);
    return STATUS_OK;
}
