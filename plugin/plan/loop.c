/* A while loop, as a thunk over the thunks of its condition and its body. */
#include "base/integer.h"
#include "base/memory.h"
#include "hlo/analysis/trip_count.h"
#include "plan/control.h"

enum {
    WORK_OF_A_TRIP = 16,         /* however little it does */
    LONGEST_UNWATCHED = 1 << 28, /* the work of a loop that ends before anybody would cancel it */
};

Status control_check_cancelled(const HloInstruction *loop, const Execution *execution)
{
    if (atomic_load_explicit(execution->host->cancelled, memory_order_relaxed))
        return execution->report_cancellation(loop);
    return STATUS_OK;
}

char **control_loop_tables(const Loop *loop, void **buffers, char ***out_stepped)
{
    size_t count = loop->body->result_count;
    void *const *state = buffers + count;
    char *scratch = state[count];
    char **tested = (char **)buffers + 2 * count + 2;
    char **stepped = *out_stepped = tested + count + 1 + EXTRA_ALLOCATIONS;
    for (size_t i = 0; i < count; i++) {
        tested[i] = stepped[i] = state[i];
        stepped[count + i] = loop->spares[i] < 0 ? state[i] : scratch + loop->spares[i];
    }
    tested[count] = scratch;
    char **extras[] = {tested + count + 1, stepped + 2 * count};
    for (int i = 0; i < 2; i++) {
        extras[i][ALLOCATION_TEMPORARY] = scratch + LOOP_TEMPORARY_OFFSET;
        extras[i][ALLOCATION_CONSTANTS] = state[count + 1];
    }
    return tested;
}

void control_loop_advance(const Loop *loop, char **tested, char **stepped)
{
    int count = loop->body->result_count;
    for (int i = 0; i < count; i++) {
        tested[i] = stepped[count + i];
        stepped[count + i] = stepped[i];
        stepped[i] = tested[i];
    }
}

static Status iterate(const Loop *loop, char **tested, char **stepped, const Execution *execution)
{
    Execution testing = *execution, stepping = *execution;
    testing.allocations = tested;
    stepping.allocations = stepped;
    for (;;) {
        TRY(sequence_run(&loop->condition->thunk, &testing));
        if (!*tested[loop->body->result_count])
            return STATUS_OK;
        TRY(control_check_cancelled(loop->instruction, execution));
        TRY(sequence_run(&loop->body->thunk, &stepping));
        control_loop_advance(loop, tested, stepped);
    }
}

OperationRun IN_RUNTIME(run_while);
Status run_while(const Operation *operation, void **buffers, const Execution *execution)
{
    const Loop *loop = (const Loop *)operation;
    size_t count = loop->body->result_count;
    void *const *state = buffers + count;
    char **stepped, **tested = control_loop_tables(loop, buffers, &stepped);
    Status status = iterate(loop, tested, stepped, execution);
    for (size_t i = 0; i < count; i++)
        if (stepped[i] != state[i])
            memcpy(state[i], stepped[i], loop->sizes[i]);
    return status;
}

static void freeze_loop(Image *image, void *place)
{
    Loop *loop = operation_adopt(image, place, sizeof *loop, "run_while");
    if (!loop)
        return;
    size_t size = loop->body->result_count * sizeof(int64_t);
    loop->instruction = NULL;
    image_adopt(image, &loop->spares, size);
    image_adopt(image, &loop->sizes, size);
    sequence_freeze(image, &loop->condition);
    sequence_freeze(image, &loop->body);
}

static bool passes_through(const HloComputation *body, int index)
{
    if (body->root->op != HLO_TUPLE)
        return body->root->op == HLO_PARAMETER;
    const HloInstruction *element = body->root->operands[index];
    return element->op == HLO_GET_TUPLE_ELEMENT && element->attributes.index == index &&
           element->operands[0]->op == HLO_PARAMETER;
}

Status control_plan_loop(Planner *planner, const HloInstruction *loop, bool in_place,
                         const Operation **out_operation)
{
    int count = loop->shape.rank;
    int *targets = ARENA_ARRAY(planner->arena, int, count);
    bool *is_unchanged = ARENA_ARRAY(planner->arena, bool, count);
    for (int i = 0; i < count; i++) {
        targets[i] = i;
        is_unchanged[i] = passes_through(loop->callees[1], i);
    }
    ThunkSequence *condition, *body;
    TRY(sequence_plan(planner, loop->callees[0], NULL, false, &condition));
    TRY(sequence_plan(planner, loop->callees[1], targets, !in_place, &body));

    int64_t size = LOOP_TEMPORARY_OFFSET + max_int(condition->temporary_size, body->temporary_size);
    int64_t *spares = ARENA_ARRAY(planner->arena, int64_t, count);
    int64_t *sizes = ARENA_ARRAY(planner->arena, int64_t, count);
    for (int i = 0; i < count; i++) {
        sizes[i] = shape_byte_size(loop->shape.elements[i]);
        spares[i] = body->aliases[i] < 0 ? size : -1;
        if (spares[i] >= 0)
            size += round_up(sizes[i], MEMORY_ALIGNMENT);
    }
    int64_t trips = trip_count(loop);
    int64_t work = capped_product(max_int(trips, 1), WORK_OF_A_TRIP + body->work);
    Operation operation = {run_while,
                           size,
                           work,
                           .may_block = trips == UNKNOWN_TRIPS || body->may_block ||
                                        work > LONGEST_UNWATCHED,
                           .has_thunks = true,
                           .targets = targets,
                           .is_unchanged = is_unchanged,
                           .nested_entries = (int)max_int(condition->table_size, body->table_size),
                           .spare_entries = 3 * count + 1 + 2 * EXTRA_ALLOCATIONS,
                           .freeze = freeze_loop};
    Loop *planned = ARENA_NEW(planner->arena, Loop);
    *planned = (Loop){operation, loop, condition, body, spares, sizes};
    *out_operation = &planned->operation;
    return STATUS_OK;
}
