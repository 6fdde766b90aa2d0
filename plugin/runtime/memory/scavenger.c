#include "runtime/memory/scavenger.h"

#include "base/memory.h"
#include "base/os.h"
#include "runtime/memory/page_pool.h"
#include "runtime/platform.h"

enum {
    /* Memory goes back when it has lain unused from one sweep to the next. Taking it again costs a
     * fraction of a second for each gigabyte, which is little beside a pause of this length. */
    SWEEP_INTERVAL = 2 * SECOND,
    LEAST_SIZE_TO_TRIM = 4 << 20, /* what is worth a walk through the whole heap */
};

/* Returns whether a later sweep may find more. */
static bool sweep(Scavenger *scavenger)
{
    Platform *platform = scavenger->platform;
    bool has_more = false, wants_heap_trimmed = scavenger->freed_size >= LEAST_SIZE_TO_TRIM;
    for (int i = 0; i < platform->device_count; i++)
        has_more |= device_sweep(&platform->devices[i], &wants_heap_trimmed);
    if (wants_heap_trimmed) {
        scavenger->freed_size = 0;
        memory_trim();
    }
    page_pool_sweep();
    return has_more || page_pool_idle_size() > 0;
}

/* Returns false if the scavenger is closing. */
static bool await_next_sweep(Scavenger *scavenger)
{
    for (int64_t due = 0;;) {
        unsigned alarm = scavenger->alarm;
        int64_t now = os_clock_now();
        due = due || !scavenger->woken_in ? due : now + SWEEP_INTERVAL;
        if (scavenger->is_closing || (due && now >= due))
            return !scavenger->is_closing;
        os_futex_wait(&scavenger->alarm, alarm, due ? due - now : OS_FOREVER);
    }
}

static void *serve(void *argument)
{
    Scavenger *scavenger = argument;
    os_thread_set_name(pthread_self(), "xla-exec-sweep");
    while (await_next_sweep(scavenger)) {
        scavenger->woken_in = 0;
        if (sweep(scavenger))
            scavenger->woken_in = fork_generation();
    }
    return NULL;
}

static void sound_alarm(Scavenger *scavenger)
{
    scavenger->alarm++;
    os_futex_wake(&scavenger->alarm);
}

void scavenger_wake(Scavenger *scavenger)
{
    unsigned now = fork_generation();
    if (scavenger->woken_in == now)
        return;
    /* If the thread cannot start, the next call tries again. */
    pthread_mutex_lock(&scavenger->lock.mutex);
    if (scavenger->started_in == now || os_thread_start(&scavenger->thread, serve, scavenger) == 0)
        scavenger->woken_in = scavenger->started_in = now;
    pthread_mutex_unlock(&scavenger->lock.mutex);
    sound_alarm(scavenger);
}

void scavenger_count_freed(Scavenger *scavenger, int64_t size)
{
    if (atomic_fetch_add(&scavenger->freed_size, size) + size >= LEAST_SIZE_TO_TRIM)
        scavenger_wake(scavenger);
}

void scavenger_open(Scavenger *scavenger, Platform *platform)
{
    *scavenger = (Scavenger){.platform = platform};
    fork_lock_create(&scavenger->lock);
}

void scavenger_close(Scavenger *scavenger)
{
    if (scavenger->started_in == fork_generation()) {
        scavenger->is_closing = true;
        sound_alarm(scavenger);
        pthread_join(scavenger->thread, NULL);
    }
    fork_lock_destroy(&scavenger->lock);
}
