/* The threads that follow the rules of shares.h. */
#include "base/thread_pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/os/fork.h"
#include "base/os/pause.h"
#include "base/shares.h"

enum {
    /* Long enough to bridge the serial steps of a program, and the gap to its next call. */
    SPIN_NANOSECONDS = 300 * 1000,
    SPINS_PER_YIELD = 512,
    MAX_UNITS = 1 << 29,
    PIECES_PER_THREAD = 4, /* of a loop that finds the pool busy */
    WAKES_PER_THREAD = 4,  /* each is a system call, so those who wake pass it on, as in a tree */
    SLEEPING = 1,          /* the low bit of a futex word: someone waits on it */
};

typedef struct {
    /* One cache line tells a worker both that there is work and what it is. The loop is read only
     * while holding a claim, which keeps the caller from replacing it. */
    _Alignas(MEMORY_ALIGNMENT) _Atomic Units units; /* unclaimed */
    ParallelLoop loop;
    atomic_int width; /* how many shares that loop has */

    _Alignas(MEMORY_ALIGNMENT) atomic_uint alarm; /* its worker sleeps on this */
    ThreadPool *pool;
    pthread_t thread;
    ProcessorSet home;
} Share;

struct ThreadPool {
    int size;
    ThreadPool *whole; /* or NULL */
    const atomic_int *users;
    const PoolStandIn *stand_in; /* or NULL */
    bool is_team;
    atomic_bool stopping;

    /* These are generations, so that a forked child finds the pool free and without workers. */
    _Alignas(MEMORY_ALIGNMENT) atomic_uint taken_in;
    unsigned started_in;
    int started; /* shares 1 to `started` have a thread */
    int widest;  /* of the loops for which threads were started */

    _Alignas(MEMORY_ALIGNMENT) atomic_uint unfinished; /* units << 1; the caller sleeps on this */
    Share shares[];
};

typedef struct {
    unsigned spins;
    int64_t deadline;
} Patience;

/* Waits a moment. Returns false once it is time to sleep instead. */
static bool spin(Patience *patience)
{
    if (++patience->spins % SPINS_PER_YIELD) {
        processor_pause();
        return true;
    }
    os_yield(); /* the thread that we wait for may need this processor */
    int64_t now = os_clock_now();
    if (!patience->deadline)
        patience->deadline = now + SPIN_NANOSECONDS;
    return now < patience->deadline;
}

/* Runs units of `share` until none is unclaimed, and returns how many. */
static unsigned drain(Share *share, bool is_stolen, int worker)
{
    unsigned done = 0;
    Units units = atomic_load_explicit(&share->units, memory_order_relaxed), left;
    while (units_count(units)) {
        Units claim = shares_claim(units, is_stolen, &left);
        if (!atomic_compare_exchange_weak(&share->units, &units, left))
            continue;
        shares_run(&share->loop, claim, worker);
        done += units_count(claim);
        units = left;
    }
    return done;
}

/* Returns whether `done` were the last units of the loop. */
static bool finish(ThreadPool *pool, unsigned done)
{
    if (!done)
        return false;
    unsigned left = atomic_fetch_sub(&pool->unfinished, done << 1) - (done << 1);
    if (left == SLEEPING)
        os_futex_wake(&pool->unfinished);
    return left <= SLEEPING;
}

static void take_part(ThreadPool *pool, int worker, int width)
{
    for (int step = 0, owner; (owner = shares_visit(width, worker, step)) != NO_SHARE; step++)
        if (finish(pool, drain(&pool->shares[owner], owner != worker, worker)))
            return;
}

static void wake(Share *share)
{
    if (share->alarm && atomic_exchange(&share->alarm, 0))
        os_futex_wake(&share->alarm);
}

static void wake_followers(ThreadPool *pool, int worker, int width)
{
    int first = worker * WAKES_PER_THREAD + 1;
    for (int i = first; i < first + WAKES_PER_THREAD && i < width; i++)
        wake(&pool->shares[i]);
}

/* Returns when the share has units, or had some when its worker was woken. */
static void await_work(Share *share)
{
    for (Patience patience = {0}; !share->pool->stopping;) {
        if (units_count(atomic_load_explicit(&share->units, memory_order_acquire)))
            return;
        if (spin(&patience))
            continue;
        share->alarm = SLEEPING;
        if (!share->pool->stopping && !units_count(share->units))
            os_futex_wait(&share->alarm, SLEEPING, OS_FOREVER);
        if (!atomic_exchange(&share->alarm, 0))
            return;
    }
}

void thread_pool_serve(ThreadPool *pool, int worker)
{
    Share *share = &pool->shares[worker];
    for (await_work(share); !pool->stopping; await_work(share)) {
        int width = atomic_load_explicit(&share->width, memory_order_relaxed);
        wake_followers(pool, worker, width);
        take_part(pool, worker, width);
    }
}

void thread_pool_dismiss(ThreadPool *pool)
{
    pool->stopping = true;
    for (int i = 1; i < pool->size; i++)
        wake(&pool->shares[i]);
}

static void *work(void *argument)
{
    Share *share = argument;
    float_mode_enter();
    os_thread_set_name(pthread_self(), "xla-exec");
    topology_move_to(&share->home);
    thread_pool_serve(share->pool, (int)(share - share->pool->shares));
    return NULL;
}

/* A thread that cannot be started costs speed alone. */
static void start_workers(ThreadPool *pool, int width)
{
    if (pool->started_in != fork_generation()) {
        for (int i = 0; i < pool->size; i++) {
            pool->shares[i].units = 0; /* a fork may have cut a loop short */
            pool->shares[i].alarm = 0;
        }
        pool->started_in = fork_generation();
        pool->started = pool->widest = 0;
    }
    for (pool->widest = width; pool->started + 1 < width; pool->started++) {
        Share *share = &pool->shares[pool->started + 1];
        if (os_thread_start(&share->thread, work, share) != 0)
            break;
    }
}

/* A worker gets its share before the thread that would wake it does, so none dozes off unseen. */
static void deal(ThreadPool *pool, const ParallelLoop *loop, int64_t unit_count, int width)
{
    atomic_store_explicit(&pool->unfinished, unit_count << 1, memory_order_relaxed);
    for (int i = width - 1; i >= 0; i--) {
        Share *share = &pool->shares[i];
        share->loop = *loop;
        atomic_store_explicit(&share->width, width, memory_order_relaxed);
        if (i > 0)
            atomic_store_explicit(&share->units, shares_deal(unit_count, width, i),
                                  memory_order_release);
    }
    pool->shares[0].units = shares_deal(unit_count, width, 0);
}

static void await_claims(ThreadPool *pool)
{
    Patience patience = {0};
    while (pool->unfinished > SLEEPING) {
        if (spin(&patience))
            continue;
        unsigned unfinished = atomic_fetch_or(&pool->unfinished, SLEEPING) | SLEEPING;
        if (unfinished > SLEEPING)
            os_futex_wait(&pool->unfinished, unfinished, OS_FOREVER);
    }
}

static void fork_and_join(ThreadPool *pool, const ParallelLoop *loop, unsigned generation)
{
    int64_t unit_count = shares_unit_count(loop);
    int width = (int)min_int(pool->size, unit_count);
    if (pool->stand_in) {
        pool->stand_in->run_loop(pool->stand_in->context, loop, width);
        return;
    }
    if (!pool->is_team && (pool->started_in != generation || width > pool->widest))
        start_workers(pool, width);
    deal(pool, loop, unit_count, width);
    wake_followers(pool, 0, width);
    take_part(pool, 0, width);
    await_claims(pool);
}

void thread_pool_run(ThreadPool *pool, int64_t count, int64_t grain, RangeTask *task, void *context)
{
    if (count <= 0)
        return;
    if (pool && pool->whole && atomic_load_explicit(pool->users, memory_order_relaxed) <= 1)
        pool = pool->whole;
    if (!pool || pool->size == 1 || count <= grain) {
        task(context, 0, count, 0);
        return;
    }
    int64_t begin = 0, unit = max_int(grain, 1);
    if (count > MAX_UNITS)
        unit *= divide_up(divide_up(count, unit), MAX_UNITS);

    /* While another loop has the workers, this one goes on alone, and asks again between pieces. */
    unsigned now = fork_generation();
    while (atomic_exchange(&pool->taken_in, now) == now) {
        int64_t piece = round_up(divide_up(count, (int64_t)PIECES_PER_THREAD * pool->size), unit);
        task(context, begin, min_int(begin + piece, count), 0);
        begin += piece;
        if (begin >= count)
            return;
    }
    fork_and_join(pool, &(ParallelLoop){task, context, begin, count, unit}, now);
    atomic_store_explicit(&pool->taken_in, 0, memory_order_release);
}

size_t thread_pool_footprint(int size)
{
    return sizeof(ThreadPool) + (size_t)size * sizeof(Share);
}

static void initialize(ThreadPool *pool, int size)
{
    memset(pool, 0, thread_pool_footprint(size));
    pool->size = size;
    for (int i = 0; i < size; i++)
        pool->shares[i].pool = pool;
}

Status thread_pool_create(int thread_count, ThreadPool **out_pool)
{
    fork_watch();
    int size = thread_count > 0 ? thread_count : os_cpu_count();
    ThreadPool *pool = memory_allocate_aligned(thread_pool_footprint(size));
    if (!pool)
        return status_out_of_memory();
    initialize(pool, size);
    *out_pool = pool;
    return STATUS_OK;
}

void thread_pool_destroy(ThreadPool *pool)
{
    if (pool && pool->started_in == fork_generation()) {
        thread_pool_dismiss(pool);
        for (int i = 1; i <= pool->started; i++)
            pthread_join(pool->shares[i].thread, NULL);
    }
    memory_free(pool);
}

int thread_pool_size(const ThreadPool *pool)
{
    return !pool ? 1 : pool->whole ? pool->whole->size : pool->size;
}

void thread_pool_share(ThreadPool *part, ThreadPool *whole, const atomic_int *users)
{
    part->whole = whole;
    part->users = users;
}

void thread_pool_place(ThreadPool *pool, const Topology *topology)
{
    for (int i = 1; i < pool->size; i++)
        pool->shares[i].home = topology_home(topology, pool->size, i);
}

void thread_pool_make_team(ThreadPool *pool, int size)
{
    initialize(pool, size);
    pool->is_team = true;
}

Status thread_pool_create_with(const PoolStandIn *stand_in, int size, ThreadPool **out_pool)
{
    TRY(thread_pool_create(size, out_pool));
    (*out_pool)->stand_in = stand_in;
    return STATUS_OK;
}

Status thread_pool_lend(const PoolStandIn *stand_in, int size,
                        Status (*use)(void *context, ThreadPool *pool), void *context)
{
    ThreadPool pool = {.size = size, .stand_in = stand_in};
    return use(context, &pool);
}

const PoolStandIn *thread_pool_stand_in(const ThreadPool *pool)
{
    return pool ? pool->stand_in : NULL;
}
