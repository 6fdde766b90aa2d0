/* Fork-join parallelism for kernels. Workers start on first use, spin briefly and then sleep. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/status.h"

typedef struct ThreadPool ThreadPool;

/* `thread_count` includes the caller's thread; 0 asks for what affinity and the cgroup allow. */
Status thread_pool_create(int thread_count, ThreadPool **out_pool);
void thread_pool_destroy(ThreadPool *pool);
int thread_pool_size(const ThreadPool *pool);
/* Makes `part` the share of `whole` that one of `*users` threads has. While that count is one, its
 * loops go to the whole pool. Nothing may be running on `part`. */
void thread_pool_share(ThreadPool *part, ThreadPool *whole, const atomic_int *users);

/* Does items [begin, end). No two ranges of one loop run at once with the same `worker`, which is
 * below thread_pool_size(). It must not block. */
typedef void RangeTask(void *context, int64_t begin, int64_t end, int worker);

/* Covers [0, count) with ranges that start at multiples of `grain`, and returns when all are done.
 * The caller works too, and alone if one grain is enough, `pool` is NULL or while the workers are
 * busy, so any thread may call this at any time. Workers flush subnormals. */
void thread_pool_run(ThreadPool *pool, int64_t count, int64_t grain, RangeTask *task,
                     void *context);
