/* What clique.c, which makes cliques, shares with participant.c. */
#pragma once

#include <semaphore.h>

#include "runtime/collectives/clique.h"

/* What the participants on one device hand on to each other. */
typedef struct {
    atomic_bool is_taken; /* by a participant, which alone touches the pool and its size */
    ThreadPool *pool;
    int size;
    Event *last_distributed; /* or NULL; the latest run that other processes take part in */
} DeviceSlot;

struct CliqueResources {
    /* Messages do not say which run they belong to, so runs that span processes go one by one, in
     * the order in which they got this lock. */
    pthread_mutex_t launch_lock;
    int device_count;
    DeviceSlot slots[]; /* by ordinal */
};

typedef enum {
    PARTICIPANT_QUEUED,
    PARTICIPANT_COMPUTING,
    PARTICIPANT_IN_CALL,       /* to the host, which may block */
    PARTICIPANT_WAITING,       /* for the rest of its group */
    PARTICIPANT_IN_RENDEZVOUS, /* its group is all there, and one of them is doing the work */
    PARTICIPANT_GONE,
} ParticipantState;

typedef struct Clique Clique;

struct Participant {
    Clique *clique;
    int place;
    _Atomic ParticipantState state;
    bool has_turn, is_alone;
    DeviceSlot *slot; /* if it has taken its device's */
    ThreadPool *pool;
    atomic_bool *cancelled; /* its run's, while that lasts */
    const Collective *awaited;
    Status outcome; /* of a rendezvous that another held */
    pthread_cond_t wake;
};

struct Clique {
    Platform *platform;
    bool spans_processes; /* other processes depend on it */
    int participant_count;
    GlobalDevice *devices;  /* by place */
    Participant **by_place; /* NULL in another process */
    atomic_int busy_count;  /* participants that could use a thread */
    /* One for each of the platform's threads. A participant computes while it holds one. */
    sem_t turns;
    atomic_int references;

    pthread_mutex_t lock; /* around these, and the participants' states and flags */
    int64_t arrivals;     /* at a collective or at the end: a sign of progress */
    Status failure;
    Participant participants[];
};

void clique_release(Clique *clique);
