#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/shares.h"
#include "support/check.h"

TestSuite(thread_pool, .timeout = 60);

enum { THREADS = 64, MOST_ITEMS = 300 };

typedef struct {
    int64_t grain;
    int visits[MOST_ITEMS];
    atomic_bool inside[THREADS], broke_contract;
} Tally;

static void visit(void *context, int64_t begin, int64_t end, int worker)
{
    Tally *tally = context;
    if (atomic_exchange(&tally->inside[worker], true) || begin % tally->grain || begin >= end)
        tally->broke_contract = true;
    for (int64_t i = begin; i < end; i++)
        tally->visits[i]++;
    tally->inside[worker] = false;
}

/* Returns NULL if some loop went wrong. */
static void *run_loops(void *pool)
{
    Random random = {1};
    for (int loop = 0; loop < 1000; loop++) {
        Tally tally = {.grain = random_between(&random, 1, 9)};
        int64_t count = random_between(&random, 0, MOST_ITEMS);
        thread_pool_run(pool, count, tally.grain, visit, &tally);
        for (int i = 0; i < MOST_ITEMS; i++)
            if (tally.broke_contract || tally.visits[i] != (i < count))
                return NULL;
    }
    return pool;
}

static ThreadPool *create_pool(void)
{
    ThreadPool *pool;
    ASSERT_OK(thread_pool_create(THREADS, &pool));
    return pool;
}

Test(thread_pool, visits_each_item_once_for_callers_that_compete)
{
    ThreadPool *pool = create_pool();
    pthread_t rival;
    void *rival_passed;
    cr_assert_eq(pthread_create(&rival, NULL, run_loops, pool), 0);
    cr_assert(run_loops(pool));
    pthread_join(rival, &rival_passed);
    cr_assert(rival_passed);
    thread_pool_destroy(pool);
}

/* Returns only once every thread of the pool is in here. */
static void meet(void *arrived, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    *(atomic_int *)arrived += (int)(end - begin);
    while (*(atomic_int *)arrived < THREADS)
        usleep(1000);
}

static void gather_all_threads(ThreadPool *pool)
{
    atomic_int arrived = 0;
    thread_pool_run(pool, THREADS, 1, meet, &arrived);
}

typedef struct {
    ThreadPool *pool;
    pthread_t holder;
    atomic_bool is_held, may_go, was_helped;
} Rivalry;

static void hold(void *context, int64_t begin, int64_t end, int worker)
{
    (void)begin, (void)end, (void)worker;
    Rivalry *rivalry = context;
    for (rivalry->is_held = true; !rivalry->may_go;)
        usleep(1000);
}

static void *hold_pool(void *rivalry)
{
    thread_pool_run(((Rivalry *)rivalry)->pool, THREADS, 1, hold, rivalry);
    return NULL;
}

/* The first range lets the holder go, and the next ones wait for a worker. */
static void await_help(void *context, int64_t begin, int64_t end, int worker)
{
    (void)end;
    Rivalry *rivalry = context;
    if (begin == 0) {
        rivalry->may_go = true;
        pthread_join(rivalry->holder, NULL);
    } else if (worker > 0) {
        rivalry->was_helped = true;
    }
    while (begin > 0 && !rivalry->was_helped)
        usleep(1000);
}

Test(thread_pool, a_loop_starts_while_the_pool_is_held_and_gets_it_when_it_is_free)
{
    Rivalry rivalry = {create_pool()};
    cr_assert_eq(pthread_create(&rivalry.holder, NULL, hold_pool, &rivalry), 0);
    while (!rivalry.is_held)
        usleep(1000);
    thread_pool_run(rivalry.pool, 1000, 1, await_help, &rivalry);
    cr_assert(rivalry.was_helped);
    thread_pool_destroy(rivalry.pool);
}

Test(thread_pool, sleeps_when_idle_and_wakes_for_work)
{
    ThreadPool *pool = create_pool();
    gather_all_threads(pool);
    usleep(100 * 1000);
    clock_t before = clock();
    usleep(100 * 1000);
    cr_assert_lt(clock() - before, CLOCKS_PER_SEC / 50);
    gather_all_threads(pool);
    thread_pool_destroy(pool);
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

Test(thread_pool, starts_no_thread_for_a_single_grain)
{
    int before = count_threads();
    ThreadPool *pool = create_pool();
    thread_pool_run(pool, 8, 8, visit, &(Tally){.grain = 8});
    cr_assert_eq(count_threads(), before);
    thread_pool_destroy(pool);
}

Test(thread_pool, starts_only_as_many_threads_as_a_loop_has_shares)
{
    ThreadPool *pool = create_pool();
    thread_pool_run(pool, 16, 8, visit, &(Tally){.grain = 8});
    int before = count_threads();
    thread_pool_run(pool, 40, 8, visit, &(Tally){.grain = 8});
    cr_assert_eq(count_threads(), before + 3);
    thread_pool_destroy(pool);
}

Test(thread_pool, a_worker_looks_at_a_few_shares_and_the_nearest_first)
{
    static const int owners[] = {1, 2, 0, 3, 11, 5, 9, NO_SHARE};
    for (int step = 0; step < COUNT_OF(owners); step++)
        cr_expect_eq(shares_visit(12, 1, step), owners[step]);
}

static void add_length(void *total, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    *(_Atomic int64_t *)total += end - begin;
}

Test(thread_pool, counts_beyond_32_bits)
{
    ThreadPool *pool = create_pool();
    _Atomic int64_t total = 0;
    thread_pool_run(pool, INT64_C(1) << 40, 3, add_length, &total);
    cr_assert_eq(total, INT64_C(1) << 40);
    thread_pool_destroy(pool);
}

/* ThreadSanitizer cannot follow threads that start after a fork. */
#if !defined(__SANITIZE_THREAD__)
Test(thread_pool, has_workers_again_after_a_fork)
{
    ThreadPool *pool = create_pool();
    gather_all_threads(pool);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        gather_all_threads(pool);
        thread_pool_destroy(pool);
        _exit(0);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    thread_pool_destroy(pool);
}
#endif
