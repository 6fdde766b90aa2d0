/* A communicator is the processes that run one program together. They find each other through the
 * host's key-value store, and MPI carries their messages. Any thread may call these functions.
 *
 * Nothing here waits for longer than the time limit. After a failure, messages are in flight that
 * no one will take, so the communicator is broken for good, in all its processes. */
#pragma once

#include <stdatomic.h>

#include "base/options.h"

typedef struct Communicator Communicator;

enum { STORE_VALUE_SIZE = 512 };

/* What the host tells a process about its communicator. Values are terminated strings. */
typedef struct {
    int process, process_count;
    Status (*put)(void *context, const char *key, const char *value);
    Status (*get)(void *context, const char *key, int seconds, char out_value[STORE_VALUE_SIZE]);
    void *context;
} KeyValueStore;

/* MPI starts once, so a process has one communicator, which lasts until it exits. */
Status communicator_join(const KeyValueStore *store, const Options *options,
                         Communicator **out_communicator);

/* Devices are numbered through the communicator, process by process. A NULL communicator is one
 * process, whose number is 0. The first device of the process after the last is how many there are.
 */
int communicator_process(const Communicator *communicator);
int communicator_process_count(const Communicator *communicator);
int communicator_first_device(const Communicator *communicator, int process);
int communicator_process_of(const Communicator *communicator, int device_id);

typedef struct {
    int process, tag; /* those with one tag arrive in their order */
    bool is_sent;
    void *data;
    int size;
    const void *expected; /* or NULL; what must arrive, if the processes run the same program */
    void *request;        /* the communicator's own */
} Message;

/* Sends and receives them all at once. */
Status communicator_exchange(Communicator *communicator, int count, Message *messages,
                             const atomic_bool *cancelled);
/* Breaks the communicator, and tells the other processes why. It borrows `cause`. */
void communicator_abort(Communicator *communicator, Status cause);
