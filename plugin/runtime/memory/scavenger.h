/* A platform's scavenger returns freed memory to the system, once nobody has wanted it for a few
 * seconds. Its thread starts when there first is some, and sleeps while there is none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/os/fork.h"

/* Its members are private. */
typedef struct {
    struct Platform *platform;
    atomic_uint woken_in; /* the generation of the process that has work for it, or zero */
    atomic_uint alarm;    /* the thread sleeps on this */
    _Atomic int64_t freed_size;
    atomic_bool is_closing;

    ForkLock lock; /* around these */
    unsigned started_in;
    pthread_t thread;
} Scavenger;

void scavenger_open(Scavenger *scavenger, struct Platform *platform);
void scavenger_close(Scavenger *scavenger);

/* Says that a device or the pool of pages holds freed memory. It is cheap to say so again. */
void scavenger_wake(Scavenger *scavenger);
/* Says that `size` bytes of the heap, which no device counts, have been freed. */
void scavenger_count_freed(Scavenger *scavenger, int64_t size);
