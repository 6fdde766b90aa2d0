/* Estimates the time on more threads than the machine may have. It offers a pool that has no
 * threads. The caller does every task of a loop, and times it. The loop is then dealt out, claimed
 * and stolen on paper, by the pool's rules. Cores are taken to share no cache and no bandwidth.
 *
 * One interrupt in any task would seem to hold up all the threads. So the same work may be done
 * again, and each task then counts with its best time so far. */
#pragma once

#include "base/thread_pool.h"

typedef struct Estimator Estimator;

/* In nanoseconds of a processor's time, so other processes hardly disturb them. */
typedef struct {
    int64_t work;
    int64_t critical_path; /* the work outside loops, and the longest task of each loop */
    int64_t estimate;      /* until the last thread is done, with the forks and joins */
} ThreadTimes;

/* A fork and a join cost `thread_cost` for each thread that takes part. */
Status estimator_create(int thread_count, int64_t thread_cost, Estimator **out_estimator);
/* NULL is allowed. */
void estimator_destroy(Estimator *estimator);
ThreadPool *estimator_pool(const Estimator *estimator);

/* Begins the same work again. */
void estimator_rewind(Estimator *estimator);
/* These time what the calling thread does between them. `label` tells one step from another. */
void estimator_start(Estimator *estimator, int label);
ThreadTimes estimator_stop(Estimator *estimator);

/* Measures that cost with real threads: `thread_count`, or as many as the machine has room for. */
Status estimator_measure_thread_cost(int thread_count, int64_t *out_thread_cost);
