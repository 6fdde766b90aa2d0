/* What launch.c, which makes crews, shares with member.c. */
#pragma once

#include <semaphore.h>

#include "runtime/collectives/crew.h"

typedef struct {
    ThreadPool *pool;
    int size;
} ThreadShare;

struct Fleet {
    /* Crews that share devices must lie in the same order on all their streams. */
    pthread_mutex_t launch_lock;
    sem_t turns; /* one for each of the platform's threads; a member computes while it holds one */
    int device_count;
    ThreadShare shares[]; /* by ordinal; only the device's own stream touches one */
};

typedef enum {
    MEMBER_QUEUED,
    MEMBER_COMPUTING,
    MEMBER_IN_CALL, /* to the host, which may block */
    MEMBER_WAITING, /* for the rest of its group */
    MEMBER_MEETING, /* its group is all there, and one of them is doing the work */
    MEMBER_GONE,
} MemberState;

typedef struct Crew Crew;

struct Member {
    Crew *crew;
    int place;
    _Atomic MemberState state;
    bool has_turn, is_alone;
    ThreadPool *pool;
    atomic_bool *cancelled; /* its run's, while that lasts */
    const Collective *awaited;
    Status outcome; /* of a meeting that another held */
    pthread_cond_t wake;
};

struct Crew {
    Platform *platform;
    bool is_nested; /* a callback launched it, and the devices' streams may be waiting for that */
    bool is_awaited_afar; /* other processes depend on it */
    int member_count;
    Party *parties;        /* by place */
    Member **by_place;     /* NULL in another process */
    atomic_int busy_count; /* members that could use a thread */
    atomic_int references;

    pthread_mutex_t lock; /* around these, and the members' states and flags */
    int64_t arrivals;     /* at a collective or at the end: a sign of progress */
    Status failure;
    Member members[];
};

void crew_release(Crew *crew);
