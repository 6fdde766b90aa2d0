/* A device's dispatcher runs the work for which no stream is named, each task once its inputs are
 * ready. A task that fails holds up nothing but the users of its results.
 *
 * The tasks of different threads run at the same time. Those of one thread take turns, oldest
 * first, since each may want all the processors and much of the memory. But nobody can tell how
 * long a loop or a callback will take, so another kind of task starts beside one that drags on. */
#pragma once

#include <stdatomic.h>

#include "runtime/device/event.h"

typedef struct Dispatcher Dispatcher;

/* Of one thread's tasks, those that share one of these never overlap or change places. */
enum { ORDER_EFFECTS = 1, ORDER_COLLECTIVES = 2 };

/* The start of a heap block, which the dispatcher frees. */
typedef struct DispatchedTask {
    EventWatcher watcher; /* private */
    /* Called once, and lets go of all that the block holds. The status completes `done`. */
    Status (*run)(struct DispatchedTask *task);
    Event *done;           /* from event_promise(); the dispatcher releases it */
    Event *const *awaited; /* it starts when these are complete, whether they failed or not */
    int awaited_count;
    unsigned orders;
    const void *kind;  /* the same for the runs of one program */
    bool is_unbounded; /* in time */
    bool is_light;     /* it needs so little memory that it may start beside another */

    /* The rest is private. */
    struct TaskQueue *queue;
    struct DispatchedTask *next;
    enum { TASK_WAITING, TASK_READY, TASK_RUNNING } state;
    atomic_bool is_finishing;
    unsigned epoch, effect_epoch;
    int64_t start_time;
} DispatchedTask;

/* Starts no thread. */
Status dispatcher_create(Dispatcher **out_dispatcher);
/* Waits for the tasks and refuses further ones. A task that is the caller ends later. */
void dispatcher_close(Dispatcher *dispatcher);
/* It must be closed. NULL is allowed. */
void dispatcher_release(Dispatcher *dispatcher);

/* Does all that can fail. After it, the same thread must call one of the next two. If `limit` is
 * not zero, it first waits until the thread has fewer unfinished tasks, or for an interrupt. */
Status dispatcher_reserve(Dispatcher *dispatcher, DispatchedTask *task, int limit);
void dispatcher_add(DispatchedTask *task);
void dispatcher_withdraw(DispatchedTask *task);

/* Of a task that is reserved: whether no other is at work or waiting ahead of it. */
bool dispatcher_is_next(const DispatchedTask *task);
/* Whether the calling thread has no unfinished task. */
bool dispatcher_is_idle(Dispatcher *dispatcher);
/* Waits until no thread has one. A task must not call this. */
void dispatcher_drain(Dispatcher *dispatcher);
/* The event of the calling thread's last unfinished task with effects, to release, or NULL. */
Event *dispatcher_last_effect(Dispatcher *dispatcher);

/* For a thread that has given up waiting: its tasks so far go on, on every device, but hold up none
 * of its later ones. Effects stay in order unless they are left `with_effects`. */
void dispatcher_leave_behind(bool with_effects);

/* In a child of fork(), takes out a task of the parent's and gives its event, to release, or NULL.
 */
Event *dispatcher_take_inherited(Dispatcher *dispatcher);
