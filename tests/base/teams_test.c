#include <pthread.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/teams.h"
#include "support/check.h"

TestSuite(teams, .timeout = 120);

enum { THREADS = 64, ITEMS = 20, CELLS = 50, LOOPS = 4 };

typedef struct {
    Teams teams;
    int cells[ITEMS][CELLS];
    atomic_bool inside[THREADS], broke_contract;
} Grid;

static void count_cells(void *cells, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (int64_t i = begin; i < end; i++)
        ((int *)cells)[i]++;
}

static void fill_row(void *context, int64_t item, int team, ThreadPool *pool)
{
    Grid *grid = context;
    if (team >= grid->teams.count || thread_pool_size(pool) != grid->teams.size ||
        atomic_exchange(&grid->inside[team], true))
        grid->broke_contract = true;
    for (int i = 0; i < LOOPS; i++)
        thread_pool_run(pool, CELLS, 1, count_cells, grid->cells[item]);
    grid->inside[team] = false;
}

/* Returns NULL if some loop went wrong. */
static void *fill_grids(void *pool)
{
    static const Teams choices[] = {{ITEMS, 1}, {ITEMS, 3}, {2, 32}, {7, 9}};
    for (int round = 0; round < 3 * COUNT_OF(choices); round++) {
        Grid grid = {.teams = choices[round % COUNT_OF(choices)]};
        ASSERT_OK(teams_run(pool, &(TeamLoop){fill_row, &grid, ITEMS, grid.teams}));
        for (int i = 0; i < ITEMS * CELLS; i++)
            if (grid.broke_contract || grid.cells[i / CELLS][i % CELLS] != LOOPS)
                return NULL;
    }
    return pool;
}

Test(teams, do_each_item_once_however_few_threads_come)
{
    static const int sizes[] = {1, 3, THREADS};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        ThreadPool *pool;
        ASSERT_OK(thread_pool_create(sizes[i], &pool));
        pthread_t rival;
        void *rival_passed;
        cr_assert_eq(pthread_create(&rival, NULL, fill_grids, pool), 0);
        cr_assert(fill_grids(pool));
        pthread_join(rival, &rival_passed);
        cr_assert(rival_passed);
        thread_pool_destroy(pool);
    }
}

static void meet(void *arrived, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (*(atomic_int *)arrived += (int)(end - begin); *(atomic_int *)arrived < THREADS;)
        usleep(1000);
}

static void gather_team(void *arrived, int64_t item, int team, ThreadPool *pool)
{
    (void)item, (void)team;
    usleep(20 * 1000); /* so that the members fall asleep */
    thread_pool_run(pool, thread_pool_size(pool), 1, meet, arrived);
}

Test(teams, keep_every_thread_busy_at_once)
{
    ThreadPool *pool;
    ASSERT_OK(thread_pool_create(THREADS, &pool));
    atomic_int arrived = 0;
    ASSERT_OK(teams_run(pool, &(TeamLoop){gather_team, &arrived, 4, {4, THREADS / 4}}));
    cr_assert_eq(arrived, THREADS);
    thread_pool_destroy(pool);
}
