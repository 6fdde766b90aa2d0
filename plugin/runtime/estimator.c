#include "runtime/estimator.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/os/pause.h"
#include "base/shares.h"

enum {
    TASKS_PER_THREAD = 8, /* a loop with more units is timed in equal parts */
    MOST_LAPS = 1 << 20,  /* later ones are not remembered */
};

typedef struct {
    Units units; /* of its share */
    int step;    /* for shares_visit() */
    int64_t busy_until;
} ModelThread;

typedef struct {
    int label;
    int64_t time;
} BestLap;

struct Estimator {
    PoolStandIn stand_in;
    ThreadPool *pool;
    int64_t thread_cost;
    int64_t clock_cost, last_reading;
    int label, lap, lap_count;
    BestLap *laps;
    ThreadTimes times;
    ModelThread *threads;
    int64_t *ends; /* of each task of the latest loop, were they done one after another */
};

/* Laps */

static int64_t read_clock(Estimator *estimator)
{
    int64_t before = estimator->last_reading;
    estimator->last_reading = os_clock_of_thread();
    return max_int(estimator->last_reading - before - estimator->clock_cost, 0);
}

/* The best time so far of what was done since the clock was last read. */
static int64_t take_lap(Estimator *estimator)
{
    int64_t time = read_clock(estimator);
    if (estimator->lap == MOST_LAPS)
        return time;
    BestLap *best = &estimator->laps[estimator->lap++];
    if (estimator->lap > estimator->lap_count || best->label != estimator->label) {
        *best = (BestLap){.label = estimator->label, .time = time};
        estimator->lap_count = estimator->lap;
    }
    return best->time = min_int(best->time, time);
}

static void add_serial_lap(Estimator *estimator)
{
    int64_t time = take_lap(estimator);
    estimator->times.work += time;
    estimator->times.critical_path += time;
    estimator->times.estimate += time;
}

void estimator_rewind(Estimator *estimator)
{
    estimator->lap = 0;
}

void estimator_start(Estimator *estimator, int label)
{
    estimator->times = (ThreadTimes){0};
    estimator->label = label;
    read_clock(estimator);
}

ThreadTimes estimator_stop(Estimator *estimator)
{
    add_serial_lap(estimator);
    return estimator->times;
}

/* Loops */

/* The first to be free of the threads that still look for work, or NO_SHARE. */
static int next_thread(const ModelThread *threads, int width)
{
    int next = NO_SHARE;
    for (int i = 0; i < width; i++)
        if (threads[i].step != NO_SHARE &&
            (next == NO_SHARE || threads[i].busy_until < threads[next].busy_until))
            next = i;
    return next;
}

/* Returns no units if it finds none. */
static Units claim(ModelThread *threads, int width, int worker)
{
    ModelThread *thread = &threads[worker];
    for (int owner; (owner = shares_visit(width, worker, thread->step)) != NO_SHARE; thread->step++)
        if (units_count(threads[owner].units))
            return shares_claim(threads[owner].units, owner != worker, &threads[owner].units);
    thread->step = NO_SHARE;
    return 0;
}

/* When the last thread would be done with the tasks that were just timed. */
static int64_t play_out(Estimator *estimator, int task_count, int width)
{
    ModelThread *threads = estimator->threads;
    for (int i = 0; i < width; i++)
        threads[i] = (ModelThread){.units = shares_deal(task_count, width, i)};
    int64_t last = 0;
    for (int worker; (worker = next_thread(threads, width)) != NO_SHARE;) {
        Units tasks = claim(threads, width, worker);
        threads[worker].busy_until +=
            estimator->ends[tasks >> 32] - estimator->ends[(uint32_t)tasks];
        last = max_int(last, threads[worker].busy_until);
    }
    return last;
}

static void run_loop(void *context, const ParallelLoop *loop, int width)
{
    Estimator *estimator = context;
    int64_t unit_count = shares_unit_count(loop), longest = 0;
    int task_count = (int)min_int(unit_count, (int64_t)TASKS_PER_THREAD * width);
    add_serial_lap(estimator);
    for (int i = 0; i < task_count; i++) {
        /* On a core of its own, each thread would find its scratch memory in cache. */
        shares_run(loop, shares_deal(unit_count, task_count, i), 0);
        int64_t time = take_lap(estimator);
        estimator->ends[i + 1] = estimator->ends[i] + time;
        longest = max_int(longest, time);
    }
    estimator->times.work += estimator->ends[task_count];
    estimator->times.critical_path += longest;
    estimator->times.estimate +=
        play_out(estimator, task_count, width) + width * estimator->thread_cost;
    read_clock(estimator);
}

/* Each item goes to the team that is free first. */
static void time_items(Estimator *estimator, const TeamLoop *loop, ModelThread *teams,
                       ThreadPool *pool)
{
    ThreadTimes total = estimator_stop(estimator);
    int64_t longest = 0, last = 0;
    for (int64_t item = 0; item < loop->count; item++) {
        ModelThread *team = &teams[next_thread(teams, loop->teams.count)];
        estimator_start(estimator, estimator->label);
        loop->task(loop->context, item, 0, pool);
        ThreadTimes times = estimator_stop(estimator);
        total.work += times.work;
        team->busy_until += times.estimate;
        longest = max_int(longest, times.critical_path);
        last = max_int(last, team->busy_until);
    }
    total.critical_path += longest;
    total.estimate += last + estimator->thread_cost * loop->teams.count * loop->teams.size;
    estimator->times = total;
}

static Status run_teams(void *context, const TeamLoop *loop)
{
    Estimator *estimator = context;
    ModelThread *teams = memory_allocate_zeroed((size_t)loop->teams.count, sizeof *teams);
    if (!teams)
        return status_out_of_memory();
    ThreadPool *pool = NULL;
    int size = (int)min_int(loop->teams.size, thread_pool_size(estimator->pool));
    Status status = thread_pool_create_with(&estimator->stand_in, size, &pool);
    if (!status_failed(status))
        time_items(estimator, loop, teams, pool);
    thread_pool_destroy(pool);
    memory_free(teams);
    return status;
}

Status estimator_create(int thread_count, int64_t thread_cost, Estimator **out_estimator)
{
    enum { CLOCK_READINGS = 32 };
    Estimator *estimator = memory_allocate(sizeof *estimator);
    if (!estimator)
        return status_out_of_memory();
    *estimator = (Estimator){
        .stand_in = {.run_loop = run_loop, .run_teams = run_teams, .context = estimator},
        .thread_cost = thread_cost,
        .laps = memory_allocate(MOST_LAPS * sizeof(BestLap)),
        .threads = memory_allocate_zeroed((size_t)thread_count, sizeof(ModelThread)),
        .ends =
            memory_allocate_zeroed((size_t)thread_count * TASKS_PER_THREAD + 1, sizeof(int64_t)),
    };
    Status status =
        estimator->laps && estimator->threads && estimator->ends
            ? thread_pool_create_with(&estimator->stand_in, thread_count, &estimator->pool)
            : status_out_of_memory();
    if (status_failed(status)) {
        estimator_destroy(estimator);
        return status;
    }
    int64_t least = INT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++)
        least = min_int(least, read_clock(estimator));
    estimator->clock_cost = least;
    *out_estimator = estimator;
    return STATUS_OK;
}

void estimator_destroy(Estimator *estimator)
{
    if (!estimator)
        return;
    thread_pool_destroy(estimator->pool);
    memory_free(estimator->laps);
    memory_free(estimator->threads);
    memory_free(estimator->ends);
    memory_free(estimator);
}

ThreadPool *estimator_pool(const Estimator *estimator)
{
    return estimator->pool;
}

/* The cost of a thread */

enum {
    LOOPS_PER_BATCH = 16,
    ENOUGH_BATCHES = 256,
    LONGEST_MEASUREMENT = 2 * SECOND,
    LONGEST_WAIT = 100 * MICROSECOND,
};

typedef struct {
    _Alignas(MEMORY_ALIGNMENT) atomic_int arrived;
    int expected;
} Meeting;

/* The caller waits for the workers, or it would do their units before they could. */
static void meet(void *context, int64_t begin, int64_t end, int worker)
{
    Meeting *meeting = context;
    if (worker > 0) {
        meeting->arrived += (int)(end - begin);
    } else if (begin == 0) {
        int64_t deadline = os_clock_now() + LONGEST_WAIT;
        while (meeting->arrived < meeting->expected && os_clock_now() < deadline)
            processor_pause();
    }
}

/* Returns zero unless the workers were running all along. */
static int64_t time_batch(ThreadPool *pool, int width)
{
    int64_t start = os_clock_now();
    for (int i = 0; i < LOOPS_PER_BATCH; i++) {
        Meeting meeting = {.expected = width - 1};
        thread_pool_run(pool, width, 1, meet, &meeting);
        if (meeting.arrived < meeting.expected)
            return 0;
    }
    return os_clock_now() - start;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

Status estimator_measure_thread_cost(int thread_count, int64_t *out_thread_cost)
{
    int width = (int)clamp_int(thread_count, 2, max_int(os_cpu_count(), 2)), count = 0;
    ThreadPool *pool;
    TRY(thread_pool_create(width, &pool));
    int64_t times[ENOUGH_BATCHES], deadline = os_clock_now() + LONGEST_MEASUREMENT;
    while (count < ENOUGH_BATCHES && os_clock_now() < deadline) {
        times[count] = time_batch(pool, width);
        if (times[count] > 0)
            count++;
        else
            os_sleep(MILLISECOND); /* the system may then find a processor for each */
    }
    thread_pool_destroy(pool);
    if (count == 0)
        return status_error(CODE_UNAVAILABLE,
                            "cannot time a fork and a join: %d threads never ran at once", width);
    qsort(times, (size_t)count, sizeof *times, compare_times);
    *out_thread_cost = divide_up(times[count / 2], (int64_t)LOOPS_PER_BATCH * width);
    return STATUS_OK;
}
