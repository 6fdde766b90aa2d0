/* A team is a pool that borrows its threads. They get their places in the order in which they
 * arrive, the leaders first, so nobody waits for a thread that is asleep or was never started. */
#include "base/teams.h"

#include <alloca.h>

#include "base/memory.h"
#include "base/shares.h"

typedef struct {
    const TeamLoop *loop;
    char *pools;
    atomic_int arrived;
    _Atomic int64_t next_item;
} TeamRun;

static ThreadPool *pool_of(const TeamRun *run, int team)
{
    return (ThreadPool *)(run->pools + team * thread_pool_footprint(run->loop->teams.size));
}

static void run_alone(void *context, int64_t begin, int64_t end, int worker)
{
    const TeamLoop *loop = ((const TeamRun *)context)->loop;
    for (int64_t item = begin; item < end; item++)
        loop->task(loop->context, item, loop->count <= loop->teams.count ? (int)item : worker,
                   NULL);
}

static void join_team(void *context, int64_t begin, int64_t end, int worker)
{
    (void)begin, (void)end, (void)worker;
    TeamRun *run = context;
    const TeamLoop *loop = run->loop;
    int place = run->arrived++, team = place % loop->teams.count;
    if (place >= loop->teams.count) {
        thread_pool_serve(pool_of(run, team), place / loop->teams.count);
        return;
    }
    for (int64_t item; (item = run->next_item++) < loop->count;)
        loop->task(loop->context, item, team, pool_of(run, team));
    thread_pool_dismiss(pool_of(run, team));
}

Status teams_run(ThreadPool *pool, const TeamLoop *loop)
{
    TeamRun run = {.loop = loop};
    Teams teams = loop->teams;
    if (teams.size == 1 || !pool) {
        thread_pool_run(pool, loop->count, 1, run_alone, &run);
        return STATUS_OK;
    }
    const PoolStandIn *stand_in = thread_pool_stand_in(pool);
    if (stand_in)
        return stand_in->run_teams(stand_in->context, loop);

    /* A few hundred bytes for each thread, so that a run allocates nothing. */
    size_t room = teams.count * thread_pool_footprint(teams.size) + MEMORY_ALIGNMENT;
    char *stack = alloca(room);
    run.pools = stack + -(uintptr_t)stack % MEMORY_ALIGNMENT;
    for (int i = 0; i < teams.count; i++)
        thread_pool_make_team(pool_of(&run, i), teams.size);
    thread_pool_run(pool, (int64_t)teams.count * teams.size, 1, join_team, &run);
    return STATUS_OK;
}
