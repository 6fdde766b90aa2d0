/* What launch.c, which makes crews, shares with member.c. */
#pragma once

#include <semaphore.h>

#include "runtime/collectives/crew.h"

/* What the members on one device hand on to each other. */
typedef struct {
    atomic_bool is_taken; /* by a member, which alone touches the pool and its size */
    ThreadPool *pool;
    int size;
    Event *last_afar; /* or NULL; the latest run that other processes take part in */
} Berth;

struct Fleet {
    /* Messages do not say which run they belong to, so runs that span processes go one by one, in
     * the order in which they got this lock. */
    pthread_mutex_t launch_lock;
    int device_count;
    Berth berths[]; /* by ordinal */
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
    Berth *berth; /* if it has taken its device's */
    ThreadPool *pool;
    atomic_bool *cancelled; /* its run's, while that lasts */
    const Collective *awaited;
    Status outcome; /* of a meeting that another held */
    pthread_cond_t wake;
};

struct Crew {
    Platform *platform;
    bool is_awaited_afar; /* other processes depend on it */
    int member_count;
    Party *parties;        /* by place */
    Member **by_place;     /* NULL in another process */
    atomic_int busy_count; /* members that could use a thread */
    sem_t turns; /* one for each of the platform's threads; a member computes while it holds one */
    atomic_int references;

    pthread_mutex_t lock; /* around these, and the members' states and flags */
    int64_t arrivals;     /* at a collective or at the end: a sign of progress */
    Status failure;
    Member members[];
};

void crew_release(Crew *crew);
