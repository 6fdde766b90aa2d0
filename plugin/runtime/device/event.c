#include "runtime/device/event.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/os/fork.h"

/* Going to sleep and being woken takes about this long, so a shorter wait is better spent awake. */
enum { SPIN_TIME = 50 * MICROSECOND };

struct Event {
    atomic_int references;
    atomic_bool is_claimed;
    atomic_uint generation;         /* of the process that promised it, or zero */
    atomic_uint has_sleepers;       /* they sleep on this */
    EventWatcher *_Atomic watchers; /* newest first; &closed once complete */
    Status status;
    int64_t time;
};

static EventWatcher closed;
static Event success = {.is_claimed = true, .watchers = &closed};
static Event exhaustion = {.is_claimed = true, .watchers = &closed};

static Status borrow_status(const Event *event)
{
    return event == &exhaustion ? status_out_of_memory() : event->status;
}

static bool is_counted(const Event *event)
{
    return event && event != &success && event != &exhaustion;
}

Status event_create(Event **out_event)
{
    *out_event = memory_allocate(sizeof(Event));
    if (!*out_event)
        return status_out_of_memory();
    **out_event = (Event){.references = 1};
    return STATUS_OK;
}

Status event_promise(Event **out_event)
{
    TRY(event_create(out_event));
    atomic_init(&(*out_event)->generation, fork_generation());
    return STATUS_OK;
}

Event *event_completed(Status status)
{
    if (!status_failed(status))
        return &success;
    Event *event;
    if (status_failed(event_create(&event))) {
        status_free(status);
        return &exhaustion;
    }
    event_complete(event, status);
    return event;
}

Event *event_retain(Event *event)
{
    if (is_counted(event))
        atomic_fetch_add(&event->references, 1);
    return event;
}

void event_release(Event *event)
{
    if (is_counted(event) && atomic_fetch_sub(&event->references, 1) == 1) {
        status_free(event->status);
        memory_free(event);
    }
}

static void announce(Event *event, Status status)
{
    event->status = status;
    event->time = os_clock_now();

    /* Whoever sees the event complete may drop what was its last reference. */
    event_retain(event);
    EventWatcher *oldest = NULL;
    for (EventWatcher *at = atomic_exchange(&event->watchers, &closed), *next; at; at = next) {
        next = at->next;
        at->next = oldest;
        oldest = at;
    }
    if (atomic_load(&event->has_sleepers) && atomic_exchange(&event->has_sleepers, 0))
        os_futex_wake(&event->has_sleepers);
    for (EventWatcher *at = oldest, *next; at; at = next) {
        next = at->next;
        at->notify(at, status);
    }
    event_release(event);
}

bool event_complete(Event *event, Status status)
{
    if (atomic_exchange(&event->is_claimed, true)) {
        status_free(status);
        return false;
    }
    announce(event, status);
    return true;
}

/* The parent's thread may have claimed the event already, so the generation settles who fails it.
 */
static void fail_if_orphaned(Event *event)
{
    unsigned promised = atomic_load_explicit(&event->generation, memory_order_relaxed);
    if (promised == 0 || promised == fork_generation() ||
        !atomic_compare_exchange_strong(&event->generation, &promised, fork_generation()))
        return;
    atomic_store(&event->is_claimed, true);
    announce(event, status_error(CODE_FAILED_PRECONDITION,
                                 "the process forked while this was being computed, and only the "
                                 "parent gets the result: wait for it before forking"));
}

bool event_is_ready(Event *event)
{
    if (atomic_load(&event->watchers) == &closed)
        return true;
    fail_if_orphaned(event);
    return atomic_load(&event->watchers) == &closed;
}

bool event_succeeded(Event *event)
{
    return event_is_ready(event) && !status_failed(borrow_status(event));
}

int64_t event_time(const Event *event)
{
    return event->time;
}

void event_watch(Event *event, EventWatcher *watcher)
{
    EventWatcher *newest = event_is_ready(event) ? &closed : atomic_load(&event->watchers);
    while (newest != &closed) {
        watcher->next = newest;
        if (atomic_compare_exchange_weak(&event->watchers, &newest, watcher))
            return;
    }
    watcher->notify(watcher, borrow_status(event));
}

bool event_spin_for(Event *event, int64_t nanoseconds)
{
    for (int64_t deadline = os_clock_now() + nanoseconds; os_clock_now() < deadline; os_yield())
        if (event_is_ready(event))
            return true;
    return false;
}

bool event_wait_for(Event *event, int64_t nanoseconds)
{
    if (event_spin_for(event, SPIN_TIME))
        return true;
    atomic_store(&event->has_sleepers, 1);
    if (!event_is_ready(event))
        os_futex_wait(&event->has_sleepers, 1, nanoseconds);
    return event_is_ready(event);
}

Status event_wait(Event *event)
{
    while (!event_is_ready(event))
        event_wait_for(event, OS_FOREVER);
    return status_copy(borrow_status(event));
}
