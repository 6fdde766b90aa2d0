/* An event is completed once, with a status, and any number of threads may wait for it. */
#pragma once

#include <stdint.h>

#include "base/os.h"
#include "base/status.h"

typedef struct Event Event;

/* The caller holds the one reference. */
Status event_create(Event **out_event);
/* The same, for work on one of the plugin's threads. A child of fork() does not have that thread,
 * so there the event fails as soon as it is looked at, unless it was complete. */
Status event_promise(Event **out_event);
/* An event that is already complete. It consumes `status`, and success costs nothing. */
Event *event_completed(Status status);
Event *event_retain(Event *event);
/* NULL is allowed. */
void event_release(Event *event);

/* Consumes `status` and calls the watchers. Only the first completion counts, and returns true. */
bool event_complete(Event *event, Status status);

bool event_is_ready(Event *event);
/* Whether it is complete, and without failure. */
bool event_succeeded(Event *event);
/* Blocks until the event is complete, and returns a copy of its status. */
Status event_wait(Event *event);
/* Blocks for at most about `nanoseconds`, and returns whether the event is complete. */
bool event_wait_for(Event *event, int64_t nanoseconds);
/* The same, but it stays awake. */
bool event_spin_for(Event *event, int64_t nanoseconds);
/* When a complete event from event_create() was completed, by os_clock_now(). Two make a timer. */
int64_t event_time(const Event *event);

/* Part of the watcher's own state, so that watching cannot fail. */
typedef struct EventWatcher {
    /* Borrows `status`. It may free the watcher. */
    void (*notify)(struct EventWatcher *watcher, Status status);
    struct EventWatcher *next;
} EventWatcher;

/* Notifies the watcher now if the event is complete, and else on the thread that completes it. */
void event_watch(Event *event, EventWatcher *watcher);
