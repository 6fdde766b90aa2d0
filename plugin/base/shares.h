/* How the threads of a pool share a loop, and where they run. The pool follows these rules, and so
 * does the estimate of its speed.
 *
 * A loop is cut into units and dealt out as one contiguous share for each thread, the same from
 * call to call, so that a thread meets its own data again. A thread claims units from the front of
 * its share, and then from the back of a few others, the nearest first. The caller looks at them
 * all, and waits for claimed units alone: it does the share of a worker that is asleep, descheduled
 * or was never started. */
#pragma once

#include "base/integer.h"
#include "base/os/topology.h"
#include "base/teams.h"

typedef struct {
    RangeTask *task;
    void *context;
    int64_t begin, end, unit;
} ParallelLoop;

/* A range of units in one word, which can be exchanged atomically: first | end << 32. */
typedef uint64_t Units;

static inline unsigned units_count(Units units)
{
    return (uint32_t)(units >> 32) - (uint32_t)units;
}

static inline int64_t shares_unit_count(const ParallelLoop *loop)
{
    return divide_up(loop->end - loop->begin, loop->unit);
}

/* Share `index` of `width`. */
static inline Units shares_deal(int64_t unit_count, int width, int index)
{
    return (Units)divide_up(unit_count * index, width) |
           (Units)divide_up(unit_count * (index + 1), width) << 32;
}

/* Returns what a thread takes of a share. Half of it keeps the claims few and the last ones small.
 */
static inline Units shares_claim(Units units, bool is_stolen, Units *out_left)
{
    Units half = (units_count(units) + 1) / 2, rest = units_count(units) - half;
    *out_left = is_stolen ? units - (half << 32) : units + half;
    return is_stolen ? units + rest : units - (rest << 32);
}

static inline void shares_run(const ParallelLoop *loop, Units units, int worker)
{
    loop->task(loop->context, loop->begin + (uint32_t)units * loop->unit,
               min_int(loop->begin + (int64_t)(units >> 32) * loop->unit, loop->end), worker);
}

enum { NO_SHARE = -1 };

/* The share to which a thread turns at each step: its own, and then those at distances of 1, 2, 4
 * and so on to either side, until there is NO_SHARE. The caller is thread 0. */
static inline int shares_visit(int width, int worker, int step)
{
    if (worker == 0 || step == 0)
        return step < width ? worker + step : NO_SHARE;
    int distance = 1 << (step - 1) / 2;
    if (2 * distance > width)
        return NO_SHARE;
    int owner = worker + (step % 2 ? distance : width - distance);
    return owner < width ? owner : owner - width;
}

/* Gives the workers their homes, so that those with neighbouring shares have one cache and node.
 * Call it before the pool's first loop. */
void thread_pool_place(ThreadPool *pool, const Topology *topology);

/* A pool that starts no thread. Others serve as its workers, from 1 up, until it is dismissed.
 * It is made in the caller's memory, which is aligned, and needs no destroying. */
size_t thread_pool_footprint(int size);
void thread_pool_make_team(ThreadPool *pool, int size);
void thread_pool_serve(ThreadPool *pool, int worker);
void thread_pool_dismiss(ThreadPool *pool);

/* What does a pool's loops in place of its threads. */
typedef struct {
    void (*run_loop)(void *context, const ParallelLoop *loop, int width);
    Status (*run_teams)(void *context, const TeamLoop *loop);
    void *context;
} PoolStandIn;

/* The pool borrows `stand_in`. */
Status thread_pool_create_with(const PoolStandIn *stand_in, int size, ThreadPool **out_pool);
/* Returns `use(context, pool)` for such a pool, which needs no allocation and lasts for the call.
 */
Status thread_pool_lend(const PoolStandIn *stand_in, int size,
                        Status (*use)(void *context, ThreadPool *pool), void *context);
/* Or NULL. */
const PoolStandIn *thread_pool_stand_in(const ThreadPool *pool);
