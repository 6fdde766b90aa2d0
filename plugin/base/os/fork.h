/* What lets a child of fork() go on. It inherits the plugin's memory, but none of its threads. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

/* Call this before anything else here. */
void fork_watch(void);

extern atomic_uint fork_count;

/* Never zero, and greater in a child than in its parent. What a thread owns is stamped with it. */
static inline unsigned fork_generation(void)
{
    return atomic_load_explicit(&fork_count, memory_order_relaxed) + 1;
}

/* A mutex that fork() waits for, so that a child finds it free and what it guards whole. Its holder
 * must take no other, and must not call the host. */
typedef struct ForkLock {
    pthread_mutex_t mutex;
    struct ForkLock *next, **link;
} ForkLock;

void fork_lock_create(ForkLock *lock);
void fork_lock_destroy(ForkLock *lock);
