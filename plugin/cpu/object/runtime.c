/* Where an object file's entries lead, and the threads that its caller may lend. */
#include <xla_exec_runtime.h>

#include "base/float_mode.h"
#include "base/memory.h"
#include "base/shares.h"
#include "cpu/object/object.h"

/* A loop on the caller's threads. Each task is a worker, which takes units until none is left. */

typedef struct {
    const ParallelLoop *loop;
    int width;
    _Atomic int64_t next;
} LentLoop;

static void take_units(void *data, int worker)
{
    LentLoop *lent = data;
    int64_t count = shares_unit_count(lent->loop), first = lent->next;
    FloatMode saved = float_mode_enter();
    while (first < count) {
        int64_t end = first + divide_up(count - first, 2 * (int64_t)lent->width);
        if (atomic_compare_exchange_weak(&lent->next, &first, end)) {
            shares_run(lent->loop, (Units)first | (Units)end << 32, worker);
            first = lent->next;
        }
    }
    float_mode_restore(saved);
}

static void run_loop(void *context, const ParallelLoop *loop, int width)
{
    const xla_exec_threads *threads = context;
    threads->parallel_for(threads->context, width, take_units, &(LentLoop){loop, width});
}

static void run_items(void *context, int64_t begin, int64_t end, int team)
{
    const TeamLoop *loop = context;
    for (int64_t item = begin; item < end; item++)
        loop->task(loop->context, item, team, NULL);
}

/* Tasks cannot count on each other, so each team is one thread. */
static Status run_teams(void *context, const TeamLoop *loop)
{
    const xla_exec_threads *threads = context;
    run_loop(context, &(ParallelLoop){run_items, (void *)loop, 0, loop->count, 1},
             (int)min_int(loop->teams.count, threads->count));
    return STATUS_OK;
}

/* Our pool */

typedef struct {
    void (*task)(void *data, int index);
    void *data;
} PoolTasks;

static void run_tasks(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const PoolTasks *tasks = context;
    for (int64_t index = begin; index < end; index++)
        tasks->task(tasks->data, (int)index);
}

static void run_on_pool(void *pool, int count, void (*task)(void *data, int index), void *data)
{
    thread_pool_run(pool, count, 1, run_tasks, &(PoolTasks){task, data});
}

xla_exec_threads *xla_exec_pool_create(int count)
{
    ThreadPool *pool = NULL;
    status_free(thread_pool_create(count, &pool));
    xla_exec_threads *threads = pool ? memory_allocate(sizeof *threads) : NULL;
    if (threads)
        *threads = (xla_exec_threads){thread_pool_size(pool), run_on_pool, pool};
    else
        thread_pool_destroy(pool);
    return threads;
}

void xla_exec_pool_destroy(xla_exec_threads *pool)
{
    thread_pool_destroy(pool ? pool->context : NULL);
    memory_free(pool);
}

/* A call */

typedef struct {
    const Plan *plan;
    Execution execution;
} ModelCall;

static Status run_with(void *context, ThreadPool *pool)
{
    ModelCall *call = context;
    call->execution.pool = pool;
    return plan_enter(call->plan, &call->execution);
}

static Status run_on(const xla_exec_threads *threads, int most, ModelCall *call)
{
    if (!threads || threads->count < 2)
        return run_with(call, NULL);
    if (threads->parallel_for == run_on_pool && thread_pool_size(threads->context) <= most)
        return run_with(call, threads->context);
    return thread_pool_lend(&(PoolStandIn){run_loop, run_teams, (void *)threads},
                            (int)min_int(threads->count, most), run_with, call);
}

typedef int ModelRun(const void *const *arguments, void *const *results, void *workspace,
                     const xla_exec_threads *threads, const FrozenModel *model);
ModelRun IN_RUNTIME(run_model);

int run_model(const void *const *arguments, void *const *results, void *workspace,
              const xla_exec_threads *threads, const FrozenModel *model)
{
    static const atomic_bool never;
    static const HostOps host = {.cancelled = &never};
    if (!cpu_target_is_here(model->isa, model->has_byte_dots))
        return XLA_EXEC_WRONG_PROCESSOR;
    if (!workspace || !plan_can_bind(&model->plan, arguments, results, workspace))
        return XLA_EXEC_BAD_POINTER;
    ModelCall call = {&model->plan, {.host = &host}};
    plan_bind(&model->plan, arguments, results, workspace, &call.execution);
    Status status = run_on(threads, model->thread_count, &call);
    if (!status_failed(status))
        return 0;
    StatusCode code = status_code(status);
    status_free(status);
    return (int)code;
}
