/* A loop is cut into units and dealt out as one contiguous share for each thread, the same from
 * call to call, so that a thread meets its own data again. A thread claims units from the front of
 * its share, and then from the back of the others'. The caller waits for claimed units alone: it
 * does the share of a worker that is asleep, descheduled or was never started. */
#include "base/thread_pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/os/fork.h"
#include "base/pause.h"

enum {
    /* Long enough to bridge the serial steps of a program, and the gap to its next call. */
    SPIN_NANOSECONDS = 300 * 1000,
    SPINS_PER_YIELD = 512,
    MAX_UNITS = 1 << 29,
    PIECES_PER_THREAD = 4, /* of a loop that finds the pool busy */
    SLEEPING = 1,          /* the low bit of a futex word: someone waits on it */
};

typedef struct {
    RangeTask *task;
    void *context;
    int64_t begin, end, unit;
} ParallelLoop;

/* One cache line tells a worker both that there is work and what it is. */
typedef struct {
    _Alignas(MEMORY_ALIGNMENT) _Atomic uint64_t units; /* unclaimed: first | end << 32 */
    ParallelLoop
        loop; /* read only while holding a claim, which keeps the caller from replacing it */
    ThreadPool *pool;
    pthread_t thread;
} Share;

struct ThreadPool {
    int size;
    ThreadPool *whole; /* or NULL */
    const atomic_int *users;
    atomic_bool stopping;
    atomic_uint alarm; /* idle workers sleep on this */

    /* These are generations, so that a forked child finds the pool free and without workers. */
    _Alignas(MEMORY_ALIGNMENT) atomic_uint taken_in;
    unsigned started_in;
    int started; /* shares 1 to `started` have a thread */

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

static unsigned unit_count(uint64_t units)
{
    return (uint32_t)(units >> 32) - (uint32_t)units;
}

/* Runs units of `share` until none is unclaimed, and returns how many. Taking half of what is left
 * keeps the claims few and the last ones small. */
static unsigned drain(Share *share, bool from_back, int worker)
{
    unsigned done = 0;
    uint64_t units = atomic_load_explicit(&share->units, memory_order_relaxed);
    while (unit_count(units)) {
        uint64_t taken = (unit_count(units) + 1) / 2;
        uint64_t left = from_back ? units - (taken << 32) : units + taken;
        if (!atomic_compare_exchange_weak(&share->units, &units, left))
            continue;
        int64_t first = (uint32_t)(from_back ? left >> 32 : units), end = first + (int64_t)taken;
        const ParallelLoop *loop = &share->loop;
        loop->task(loop->context, loop->begin + first * loop->unit,
                   min_int(loop->begin + end * loop->unit, loop->end), worker);
        done += taken;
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

static void take_part(ThreadPool *pool, int worker)
{
    for (int i = 0; i < pool->size; i++) {
        int owner = worker + i < pool->size ? worker + i : worker + i - pool->size;
        if (finish(pool, drain(&pool->shares[owner], owner != worker, worker)))
            return;
    }
}

static void *work(void *argument)
{
    Share *share = argument;
    ThreadPool *pool = share->pool;
    float_mode_enter();
    os_thread_set_name(pthread_self(), "xla-exec");

    for (Patience patience = {0}; !pool->stopping;) {
        if (unit_count(atomic_load_explicit(&share->units, memory_order_relaxed))) {
            take_part(pool, (int)(share - pool->shares));
            patience = (Patience){0};
        } else if (!spin(&patience)) {
            unsigned alarm = atomic_fetch_or(&pool->alarm, SLEEPING) | SLEEPING;
            if (!pool->stopping && !unit_count(share->units))
                os_futex_wait(&pool->alarm, alarm, OS_FOREVER);
            patience = (Patience){0};
        }
    }
    return NULL;
}

/* A worker that dozes off during this check misses one loop, which the others then do. */
static void wake_workers(ThreadPool *pool)
{
    if (pool->alarm & SLEEPING) {
        pool->alarm++;
        os_futex_wake(&pool->alarm);
    }
}

/* A thread that cannot be started costs speed alone. */
static void start_workers(ThreadPool *pool)
{
    for (int i = 0; i < pool->size; i++)
        pool->shares[i].units = 0; /* a fork may have cut a loop short */
    pool->started_in = fork_generation();
    for (pool->started = 0; pool->started + 1 < pool->size; pool->started++) {
        Share *share = &pool->shares[pool->started + 1];
        if (os_thread_start(&share->thread, work, share) != 0)
            break;
    }
}

static void deal(ThreadPool *pool, ParallelLoop loop)
{
    uint64_t units = divide_up(loop.end - loop.begin, loop.unit),
             shares = min_int(pool->size, units);
    atomic_store_explicit(&pool->unfinished, units << 1, memory_order_relaxed);
    for (uint64_t i = shares, end = units; i-- > 0;) {
        uint64_t first = (units * i + shares - 1) / shares;
        pool->shares[i].loop = loop;
        atomic_store_explicit(&pool->shares[i].units, first | end << 32, memory_order_release);
        end = first;
    }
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
    if (pool->started_in != now)
        start_workers(pool);
    deal(pool, (ParallelLoop){task, context, begin, count, unit});
    wake_workers(pool);
    take_part(pool, 0);
    await_claims(pool);
    atomic_store_explicit(&pool->taken_in, 0, memory_order_release);
}

Status thread_pool_create(int thread_count, ThreadPool **out_pool)
{
    fork_watch();
    int size = thread_count > 0 ? thread_count : os_cpu_count();
    size_t bytes = sizeof(ThreadPool) + (size_t)size * sizeof(Share);
    ThreadPool *pool = memory_allocate_aligned(bytes);
    if (!pool)
        return status_out_of_memory();
    memset(pool, 0, bytes);
    pool->size = size;
    for (int i = 0; i < size; i++)
        pool->shares[i].pool = pool;
    *out_pool = pool;
    return STATUS_OK;
}

void thread_pool_destroy(ThreadPool *pool)
{
    if (pool && pool->started_in == fork_generation()) {
        pool->stopping = true;
        wake_workers(pool);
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
