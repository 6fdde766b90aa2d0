/* A loop with fewer items than there are threads, whose items run parallel loops of their own. */
#pragma once

#include "base/thread_pool.h"

typedef struct {
    int count, size;
} Teams;

/* Does one item, and may run loops on `pool`, which has the team's threads or is NULL for a team of
 * one. No two items run at once with the same `team`. It must not block. */
typedef void TeamTask(void *context, int64_t item, int team, ThreadPool *pool);

typedef struct {
    TeamTask *task;
    void *context;
    int64_t count;
    Teams teams;
} TeamLoop;

/* Divides the pool's threads into teams until every item is done. Teams of one must be as many as
 * the pool's threads, or as the items. */
Status teams_run(ThreadPool *pool, const TeamLoop *loop);
