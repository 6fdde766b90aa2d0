/* A platform's janitor returns freed memory to the system, once nobody has wanted it for a few
 * seconds. Its thread starts when there first is some, and sleeps while there is none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/os/fork.h"

/* Its members are private. */
typedef struct {
    struct Platform *platform;
    atomic_uint called_in; /* the generation of the process that has work for it, or zero */
    atomic_uint alarm;     /* the thread sleeps on this */
    _Atomic int64_t litter_size;
    atomic_bool is_closing;

    ForkLock lock; /* around these */
    unsigned started_in;
    pthread_t thread;
} Janitor;

void janitor_open(Janitor *janitor, struct Platform *platform);
void janitor_close(Janitor *janitor);

/* Says that a device or the pool of pages holds freed memory. It is cheap to say so again. */
void janitor_call(Janitor *janitor);
/* Says that `size` bytes of the heap, which no device counts, have been freed. */
void janitor_count_litter(Janitor *janitor, int64_t size);
