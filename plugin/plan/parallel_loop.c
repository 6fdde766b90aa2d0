/* A loop whose trips are independent, with the trips shared among teams of threads. They all update
 * the same arrays, in different places. Each team has a counter and temporaries of its own. */
#include "base/integer.h"
#include "base/memory.h"
#include "plan/control.h"

/* A team's part of the scratch block holds its counter, its tables, and then its temporaries. */
typedef struct {
    Operation operation;
    const Loop *loop;
    int64_t trips;
    Teams teams;
    int64_t temporary_offset, part_size;
} ParallelWhile;

typedef struct {
    const ParallelWhile *plan;
    void *const *state;
    const Execution *execution;
    _Atomic Status failure;
} ParallelRun;

static void run_trip(void *context, int64_t trip, int team, ThreadPool *pool)
{
    ParallelRun *run = context;
    if (run->failure)
        return;
    const Loop *loop = run->plan->loop;
    size_t count = loop->body->result_count;
    char *part = (char *)run->state[count] + team * run->plan->part_size;
    char **table = (char **)(part + LOOP_TEMPORARY_OFFSET);
    for (size_t i = 0; i < count; i++)
        table[i] = table[count + i] = i == count - 1 ? part : run->state[i];
    table[2 * count + ALLOCATION_TEMPORARY] = part + run->plan->temporary_offset;
    table[2 * count + ALLOCATION_CONSTANTS] = run->state[count + 1];

    Execution execution = {.allocations = table,
                           .pool = pool,
                           .host = run->execution->host,
                           .table = (void **)table + 2 * count + EXTRA_ALLOCATIONS,
                           .report_cancellation = run->execution->report_cancellation};
    memcpy(part, &trip, sizeof trip);
    Status status = control_check_cancelled(loop->instruction, &execution), none = STATUS_OK;
    if (!status_failed(status))
        status = sequence_run(&loop->body->thunk, &execution);
    if (status_failed(status) && !atomic_compare_exchange_strong(&run->failure, &none, status))
        status_free(status);
}

OperationRun IN_RUNTIME(run_parallel_while);
Status run_parallel_while(const Operation *operation, void **buffers, const Execution *execution)
{
    const ParallelWhile *plan = (const ParallelWhile *)operation;
    int count = plan->loop->body->result_count;
    ParallelRun run = {plan, buffers + count, execution};
    TRY(teams_run(execution->pool, &(TeamLoop){.task = run_trip,
                                               .context = &run,
                                               .count = plan->trips,
                                               .teams = plan->teams}));
    memcpy(run.state[count - 1], &plan->trips, sizeof plan->trips);
    return run.failure;
}

static void freeze_parallel(Image *image, void *place)
{
    ParallelWhile *plan = operation_adopt(image, place, sizeof *plan, "run_parallel_while");
    if (plan)
        plan->loop->operation.freeze(image, &plan->loop);
}

Status control_plan_parallel_loop(Planner *planner, const HloInstruction *loop, Teams teams,
                                  const Operation **out_operation)
{
    const Operation *in_order;
    TRY(control_plan_loop(planner, loop, true, &in_order));
    ParallelWhile *plan = ARENA_NEW(planner->arena, ParallelWhile);
    *plan = (ParallelWhile){*in_order, (const Loop *)in_order, loop->attributes.independent_trips,
                            teams};
    int entries = 2 * loop->shape.rank + EXTRA_ALLOCATIONS + plan->loop->body->table_size;
    int64_t table_size = entries * (int64_t)sizeof(char *);
    plan->temporary_offset = LOOP_TEMPORARY_OFFSET + round_up(table_size, MEMORY_ALIGNMENT);
    plan->part_size =
        plan->temporary_offset + round_up(plan->loop->body->temporary_size, MEMORY_ALIGNMENT);
    plan->operation.run = run_parallel_while;
    plan->operation.freeze = freeze_parallel;
    plan->operation.scratch_size = plan->part_size * teams.count;
    plan->operation.has_thunks = false; /* a listener hears one thread */
    *out_operation = &plan->operation;
    return STATUS_OK;
}
