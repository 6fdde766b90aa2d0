/* What communicator.c, which starts a communicator, shares with communicator_messages.c. */
#pragma once

#include <pthread.h>

#include "runtime/collectives/communicator.h"
#include "runtime/collectives/mpi.h"

/* The last word of a process: why it failed, or nothing if it is only leaving. */
typedef struct {
    char cause[1024];
} Notice;

typedef struct {
    int rank; /* MPI's number for it */
    int first_device;
    Notice notice;
    void *notice_request; /* NULL once that has come */
    void *farewell_request;
} ProcessState;

struct Communicator {
    Mpi mpi;
    bool owns_mpi;
    int pid;
    void *handle; /* MPI's */
    int process, process_count;
    int timeout;

    pthread_mutex_t lock; /* around the rest, and each call of MPI */
    Status failure;
    Notice farewell;
    ProcessState processes[]; /* and one more, for its first device */
};

/* Starts to listen for the other processes' notices. */
Status communicator_listen(Communicator *communicator);
/* Tells the others that this process is leaving, and returns whether they all did the same. */
bool communicator_leave(Communicator *communicator);
