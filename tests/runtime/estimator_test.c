/* A fork is made to cost a second for each thread, so the estimate's whole seconds count them. */
#include "base/os.h"
#include "base/teams.h"
#include "runtime/estimator.h"
#include "support/check.h"

enum { THREADS = 32, ITEMS = 1000 };

static void visit(void *visits, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (int64_t i = begin; i < end; i++)
        ((int *)visits)[i]++;
}

static Estimator *start_estimator(void)
{
    Estimator *estimator;
    ASSERT_OK(estimator_create(THREADS, SECOND, &estimator));
    estimator_start(estimator, 0);
    return estimator;
}

Test(estimator, does_each_item_once_and_charges_for_the_threads_that_have_work)
{
    Estimator *estimator = start_estimator();
    int visits[ITEMS] = {0};
    thread_pool_run(estimator_pool(estimator), ITEMS, 1, visit, visits);
    thread_pool_run(estimator_pool(estimator), ITEMS, 300, visit, visits);
    thread_pool_run(estimator_pool(estimator), ITEMS, ITEMS, visit, visits);
    ThreadTimes times = estimator_stop(estimator);
    for (int i = 0; i < ITEMS; i++)
        cr_assert_eq(visits[i], 3);
    int64_t tasks = times.estimate - (int64_t)(THREADS + 4) * SECOND;
    cr_expect(times.critical_path <= tasks && tasks <= times.work);
    cr_expect_geq(tasks * THREADS, times.work);
    estimator_destroy(estimator);
}

static void visit_all(void *visits, int64_t item, int team, ThreadPool *pool)
{
    (void)item, (void)team;
    thread_pool_run(pool, ITEMS, 1, visit, visits);
}

Test(estimator, runs_teams_side_by_side_and_their_items_in_turn)
{
    Estimator *estimator = start_estimator();
    int visits[ITEMS] = {0};
    ASSERT_OK(teams_run(estimator_pool(estimator), &(TeamLoop){visit_all, visits, 9, {4, 8}}));
    cr_expect_eq(estimator_stop(estimator).estimate / SECOND, THREADS + 3 * 8);
    cr_expect_eq(visits[ITEMS - 1], 9);
    estimator_destroy(estimator);
}

Test(estimator, never_counts_a_task_as_slower_than_it_has_been)
{
    Estimator *estimator = start_estimator();
    int visits[ITEMS] = {0};
    int64_t best = INT64_MAX;
    for (int run = 0; run < 20; run++) {
        estimator_rewind(estimator);
        estimator_start(estimator, 0);
        thread_pool_run(estimator_pool(estimator), ITEMS, 1, visit, visits);
        int64_t work = estimator_stop(estimator).work;
        cr_assert_leq(work, best);
        best = work;
    }
    estimator_destroy(estimator);
}
