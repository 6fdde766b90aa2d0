#include "runtime/memory/janitor.h"

#include "base/memory.h"
#include "base/os.h"
#include "runtime/memory/page_pool.h"
#include "runtime/platform.h"

enum {
    /* Memory goes back when it has lain unused from one sweep to the next. Taking it again costs a
     * fraction of a second for each gigabyte, which is little beside a pause of this length. */
    SWEEP_INTERVAL = 2 * SECOND,
    LITTER_SIZE = 4 << 20, /* what is worth a walk through the whole heap */
};

/* Returns whether a later sweep may find more. */
static bool sweep(Janitor *janitor)
{
    Platform *platform = janitor->platform;
    bool has_more = false, wants_heap_trimmed = janitor->litter_size >= LITTER_SIZE;
    for (int i = 0; i < platform->device_count; i++)
        has_more |= device_sweep(&platform->devices[i], &wants_heap_trimmed);
    if (wants_heap_trimmed) {
        janitor->litter_size = 0;
        memory_trim();
    }
    page_pool_sweep();
    return has_more || page_pool_idle_size() > 0;
}

/* Returns false if the janitor is closing. */
static bool await_next_sweep(Janitor *janitor)
{
    for (int64_t due = 0;;) {
        unsigned alarm = janitor->alarm;
        int64_t now = os_clock_now();
        due = due || !janitor->called_in ? due : now + SWEEP_INTERVAL;
        if (janitor->is_closing || (due && now >= due))
            return !janitor->is_closing;
        os_futex_wait(&janitor->alarm, alarm, due ? due - now : OS_FOREVER);
    }
}

static void *serve(void *argument)
{
    Janitor *janitor = argument;
    pthread_setname_np(pthread_self(), "xla-exec-sweep");
    while (await_next_sweep(janitor)) {
        janitor->called_in = 0;
        if (sweep(janitor))
            janitor->called_in = fork_generation();
    }
    return NULL;
}

static void wake(Janitor *janitor)
{
    janitor->alarm++;
    os_futex_wake(&janitor->alarm);
}

void janitor_call(Janitor *janitor)
{
    unsigned now = fork_generation();
    if (janitor->called_in == now)
        return;
    /* If the thread cannot start, the next call tries again. */
    pthread_mutex_lock(&janitor->lock.mutex);
    if (janitor->started_in == now || os_thread_start(&janitor->thread, serve, janitor) == 0)
        janitor->called_in = janitor->started_in = now;
    pthread_mutex_unlock(&janitor->lock.mutex);
    wake(janitor);
}

void janitor_count_litter(Janitor *janitor, int64_t size)
{
    if (atomic_fetch_add(&janitor->litter_size, size) + size >= LITTER_SIZE)
        janitor_call(janitor);
}

void janitor_open(Janitor *janitor, Platform *platform)
{
    *janitor = (Janitor){.platform = platform};
    fork_lock_create(&janitor->lock);
}

void janitor_close(Janitor *janitor)
{
    if (janitor->started_in == fork_generation()) {
        janitor->is_closing = true;
        wake(janitor);
        pthread_join(janitor->thread, NULL);
    }
    fork_lock_destroy(&janitor->lock);
}
