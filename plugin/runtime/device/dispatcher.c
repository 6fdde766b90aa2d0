/* A lane holds the unfinished tasks of one host thread, in the order in which they came, and has
 * threads of its own to run them: one, unless tasks have had to overlap. An empty lane goes to
 * whichever thread needs it, so there are only as many as were ever busy at once. */
#include "runtime/device/dispatcher.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/os/fork.h"
#include "runtime/device/interrupt.h"

enum {
    /* A host that waits for each result sends the next task about this soon. Staying awake for it
     * spares the host a system call, and the task the time that waking up takes. */
    SPIN_TIME = 200 * MICROSECOND,
    /* A task that has run for this long drags on. A person does not yet notice the delay. */
    PATIENCE = 50 * MILLISECOND,
};

typedef struct Worker {
    struct Worker *next;
    struct Lane *lane;
    pthread_t thread;
    DispatchedTask *finished; /* or NULL; it is yet to be freed */
} Worker;

typedef struct Lane {
    struct Lane *next;
    Dispatcher *dispatcher;
    unsigned generation;
    uint64_t owner;
    DispatchedTask *first, *last;
    int ready_count;
    unsigned era;  /* of the newest task */
    int era_count; /* of the tasks of that era */

    Worker *workers;
    const Worker *closer; /* the worker in whose task the dispatcher was closed, or NULL */
    int spinning_count, sleeping_count;
    bool has_standby; /* a worker is sleeping until a task may overtake */
    pthread_cond_t has_work, made_progress;
    _Alignas(MEMORY_ALIGNMENT) atomic_uint call_count; /* spinning workers watch this */
} Lane;

struct Dispatcher {
    ForkLock lock; /* around the lanes and their tasks */
    Lane *lanes;
    bool is_closed;
    atomic_int references;
};

static THREAD_LOCAL uint64_t identity;
static THREAD_LOCAL unsigned era, effect_era; /* how often this thread has left its tasks behind */
static THREAD_LOCAL Worker *current;

static void lock(Dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock.mutex);
}

static void unlock(Dispatcher *dispatcher)
{
    pthread_mutex_unlock(&dispatcher->lock.mutex);
}

static void sleep_until(Lane *lane, pthread_cond_t *condition, int64_t time)
{
    os_condition_wait(condition, &lane->dispatcher->lock.mutex, time);
}

/* A lane that came through fork() has no workers, and its tasks will never run. */
static bool is_alive(const Lane *lane)
{
    return lane->generation == fork_generation();
}

/* Which task is next */

/* Only earlier tasks hold a task up. A later one may be waiting for it, in a collective. */
static int64_t earliest_start(const DispatchedTask *task)
{
    int64_t time = 0;
    for (const DispatchedTask *earlier = task->lane->first; earlier != task;
         earlier = earlier->next) {
        unsigned orders = earlier->orders & task->orders;
        if (orders & ORDER_EFFECTS && earlier->effect_era == task->effect_era)
            return OS_FOREVER;
        if (earlier->era != task->era)
            continue;
        if (orders & ORDER_COLLECTIVES)
            return OS_FOREVER;
        if (earlier->state != TASK_RUNNING)
            continue;
        if (!earlier->is_unbounded || !task->is_light || earlier->kind == task->kind ||
            earlier->is_finishing)
            return OS_FOREVER;
        time = max_int(time, earlier->start_time + PATIENCE);
    }
    return time;
}

/* The oldest task that may start now. If there is none, `*out_time` says when to look again. */
static DispatchedTask *find_next(const Lane *lane, int64_t *out_time)
{
    *out_time = OS_FOREVER;
    int unseen_count = lane->ready_count;
    for (DispatchedTask *task = lane->first; unseen_count > 0; task = task->next) {
        if (task->state != TASK_READY)
            continue;
        unseen_count--;
        int64_t time = earliest_start(task);
        if (time == 0 || (time != OS_FOREVER && time <= os_clock_now()))
            return task;
        *out_time = min_int(*out_time, time);
    }
    return NULL;
}

/* Workers */

static void *serve(void *argument);

static Status start_worker(Lane *lane)
{
    Worker *worker = memory_allocate(sizeof *worker);
    if (!worker)
        return status_out_of_memory();
    *worker = (Worker){.next = lane->workers, .lane = lane};
    int error = os_thread_start(&worker->thread, serve, worker);
    if (error) {
        memory_free(worker);
        return status_error(CODE_RESOURCE_EXHAUSTED, "cannot start a thread: %s", strerror(error));
    }
    lane->workers = worker;
    lane->spinning_count++; /* it will look for work without being called */
    return STATUS_OK;
}

/* Sees to it that a worker will look at the lane. If no more can start, the busy ones will. */
static void call_worker(Lane *lane)
{
    /* Whatever comes behind a running task must wait for it, or for the standby. */
    const DispatchedTask *first = lane->first;
    if (lane->has_standby && first->state == TASK_RUNNING && first->era == lane->era)
        return;
    int64_t time;
    if (!find_next(lane, &time) && (time == OS_FOREVER || lane->has_standby))
        return;
    if (lane->spinning_count > 0)
        lane->call_count++;
    else if (lane->sleeping_count > 0)
        pthread_cond_signal(&lane->has_work);
    else if (!lane->dispatcher->is_closed)
        status_free(start_worker(lane));
}

/* The heap is slow to take back another thread's block, so it is done while the lock is free. */
static void bury(Worker *worker)
{
    if (worker->finished)
        event_release(worker->finished->done);
    memory_free(worker->finished);
    worker->finished = NULL;
}

static void spin(Worker *worker)
{
    Lane *lane = worker->lane;
    unsigned call_count = lane->call_count;
    lane->spinning_count++;
    unlock(lane->dispatcher);
    bury(worker);
    for (int64_t end = os_clock_now() + SPIN_TIME;
         lane->call_count == call_count && os_clock_now() < end;)
        os_yield();
    lock(lane->dispatcher);
    lane->spinning_count--;
}

static bool is_dismissed(const Worker *worker)
{
    const Lane *lane = worker->lane;
    return lane->dispatcher->is_closed &&
           (!lane->first || (lane->closer && lane->closer != worker));
}

/* Returns NULL when the worker is to end. */
static DispatchedTask *await_task(Worker *worker)
{
    Lane *lane = worker->lane;
    for (bool has_spun = false; !is_dismissed(worker); has_spun = true) {
        int64_t time;
        DispatchedTask *task = find_next(lane, &time);
        if (task)
            return task;
        if (!has_spun) {
            spin(worker);
            continue;
        }
        bool stands_by = time != OS_FOREVER && !lane->has_standby;
        lane->has_standby |= stands_by;
        lane->sleeping_count++;
        sleep_until(lane, &lane->has_work, stands_by ? time : OS_FOREVER);
        lane->sleeping_count--;
        lane->has_standby &= !stands_by;
    }
    return NULL;
}

static void remove_task(Lane *lane, const DispatchedTask *task)
{
    DispatchedTask *previous = NULL;
    for (DispatchedTask *at = lane->first; at != task; at = at->next)
        previous = at;
    *(previous ? &previous->next : &lane->first) = task->next;
    if (lane->last == task)
        lane->last = previous;
    lane->era_count -= task->era == lane->era;
    pthread_cond_broadcast(&lane->made_progress);
    if (lane->dispatcher->is_closed)
        pthread_cond_broadcast(&lane->has_work);
}

static void perform(Worker *worker, DispatchedTask *task)
{
    Lane *lane = worker->lane;
    task->state = TASK_RUNNING;
    task->start_time = task->is_unbounded ? os_clock_now() : 0;
    lane->ready_count--;
    call_worker(lane);
    unlock(lane->dispatcher);

    bury(worker);
    Status status = task->run(task);
    /* The tasks that this makes ready need no other worker. */
    atomic_store_explicit(&task->is_finishing, true, memory_order_relaxed);
    event_complete(task->done, status);

    lock(lane->dispatcher);
    remove_task(lane, task);
    worker->finished = task;
}

static void *serve(void *argument)
{
    Worker *worker = current = argument;
    Lane *lane = worker->lane;
    pthread_setname_np(pthread_self(), "xla-exec-run");
    lock(lane->dispatcher);
    lane->spinning_count--;
    for (DispatchedTask *task; (task = await_task(worker));)
        perform(worker, task);
    bool is_detached = lane->closer == worker;
    unlock(lane->dispatcher);
    bury(worker);
    if (is_detached)
        dispatcher_release(lane->dispatcher);
    return NULL;
}

/* Adding tasks */

static Lane *find_own_lane(const Dispatcher *dispatcher)
{
    Lane *lane = dispatcher->lanes;
    while (lane && !(lane->owner == identity && is_alive(lane)))
        lane = lane->next;
    return lane;
}

static Lane *adopt_lane(Dispatcher *dispatcher)
{
    static _Atomic uint64_t last_identity;
    identity = identity ? identity : ++last_identity;
    Lane *lane = dispatcher->lanes;
    while (lane && (lane->first || !is_alive(lane)))
        lane = lane->next;
    if (!lane && (lane = memory_allocate_aligned(sizeof *lane))) {
        *lane = (Lane){.next = dispatcher->lanes,
                       .dispatcher = dispatcher,
                       .generation = fork_generation(),
                       .has_work = PTHREAD_COND_INITIALIZER,
                       .made_progress = PTHREAD_COND_INITIALIZER};
        dispatcher->lanes = lane;
    }
    if (lane)
        lane->owner = identity;
    return lane;
}

/* Tasks that only wait for other threads or devices do not keep back one that could start. */
static bool is_full(const Lane *lane, const DispatchedTask *task, int limit)
{
    if (lane->era_count <= limit)
        return false;
    const DispatchedTask *earlier = lane->first;
    while (earlier != task && (earlier->state == TASK_WAITING || earlier->era != task->era) &&
           !(earlier->orders & task->orders))
        earlier = earlier->next;
    return earlier != task || task->awaited_count > 0;
}

static void await_room(Lane *lane, const DispatchedTask *task, int limit)
{
    for (int64_t next_look = 0; is_full(lane, task, limit) && !interrupt_was_seen();) {
        int64_t now = os_clock_now();
        if (now < next_look) {
            sleep_until(lane, &lane->made_progress, next_look);
            continue;
        }
        if (next_look) {
            unlock(lane->dispatcher);
            interrupt_is_pending();
            lock(lane->dispatcher);
        }
        next_look = now + INTERRUPT_INTERVAL;
    }
}

static Status reserve(Dispatcher *dispatcher, DispatchedTask *task, int limit)
{
    if (dispatcher->is_closed)
        return status_error(CODE_FAILED_PRECONDITION, "the device has been shut down");
    Lane *lane = find_own_lane(dispatcher);
    if (!lane && !(lane = adopt_lane(dispatcher)))
        return status_out_of_memory();
    if (!lane->workers)
        TRY(start_worker(lane));
    task->lane = lane;
    task->era = era;
    task->effect_era = effect_era;
    *(lane->last ? &lane->last->next : &lane->first) = task;
    lane->last = task;
    lane->era_count = lane->era == era ? lane->era_count + 1 : 1;
    lane->era = era;
    /* What a worker would wait for may be waiting for that worker. */
    if (limit > 0 && !current)
        await_room(lane, task, limit);
    return STATUS_OK;
}

Status dispatcher_reserve(Dispatcher *dispatcher, DispatchedTask *task, int limit)
{
    lock(dispatcher);
    Status status = reserve(dispatcher, task, limit);
    unlock(dispatcher);
    return status;
}

void dispatcher_withdraw(DispatchedTask *task)
{
    lock(task->lane->dispatcher);
    remove_task(task->lane, task);
    unlock(task->lane->dispatcher);
}

/* Goes on to the next event that the task awaits. */
static void advance(EventWatcher *watcher, Status status)
{
    (void)status;
    DispatchedTask *task = (DispatchedTask *)watcher;
    if (!is_alive(task->lane))
        return;
    while (task->awaited_count > 0) {
        Event *event = task->awaited[--task->awaited_count];
        if (!event_is_ready(event)) {
            event_watch(event, watcher);
            return;
        }
    }
    Dispatcher *dispatcher = task->lane->dispatcher;
    lock(dispatcher);
    task->state = TASK_READY;
    task->lane->ready_count++;
    call_worker(task->lane);
    unlock(dispatcher);
}

void dispatcher_add(DispatchedTask *task)
{
    task->watcher.notify = advance;
    advance(&task->watcher, STATUS_OK);
}

void dispatcher_leave_behind(bool with_effects)
{
    era++;
    effect_era += with_effects;
}

/* Questions and waits */

bool dispatcher_is_idle(Dispatcher *dispatcher)
{
    lock(dispatcher);
    const Lane *lane = find_own_lane(dispatcher);
    bool is_idle = !lane || lane->era != era || lane->era_count == 0;
    unlock(dispatcher);
    return is_idle;
}

Event *dispatcher_last_effect(Dispatcher *dispatcher)
{
    Event *last = NULL;
    lock(dispatcher);
    const Lane *lane = find_own_lane(dispatcher);
    for (const DispatchedTask *task = lane ? lane->first : NULL; task; task = task->next)
        if (task->orders & ORDER_EFFECTS && task->effect_era == effect_era && !task->is_finishing)
            last = task->done;
    event_retain(last);
    unlock(dispatcher);
    return last;
}

void dispatcher_drain(Dispatcher *dispatcher)
{
    lock(dispatcher);
    for (Lane *lane = dispatcher->lanes; lane; lane = lane->next)
        while (is_alive(lane) && lane->first && !(current && current->lane == lane))
            sleep_until(lane, &lane->made_progress, OS_FOREVER);
    unlock(dispatcher);
}

Event *dispatcher_take_inherited(Dispatcher *dispatcher)
{
    lock(dispatcher);
    Lane *lane = dispatcher->lanes;
    while (lane && (is_alive(lane) || !lane->first))
        lane = lane->next;
    const DispatchedTask *task = lane ? lane->first : NULL;
    if (task)
        lane->first = task->next;
    unlock(dispatcher);
    return task ? task->done : NULL;
}

/* The dispatcher's life */

Status dispatcher_create(Dispatcher **out_dispatcher)
{
    Dispatcher *dispatcher = *out_dispatcher = memory_allocate_zeroed(1, sizeof *dispatcher);
    if (!dispatcher)
        return status_out_of_memory();
    fork_lock_create(&dispatcher->lock);
    dispatcher->references = 1;
    return STATUS_OK;
}

void dispatcher_close(Dispatcher *dispatcher)
{
    lock(dispatcher);
    dispatcher->is_closed = true;
    if (current && current->lane->dispatcher == dispatcher && is_alive(current->lane)) {
        current->lane->closer = current;
        dispatcher->references++;
    }
    for (Lane *lane = dispatcher->lanes; lane; lane = lane->next) {
        lane->call_count++;
        if (is_alive(lane))
            pthread_cond_broadcast(&lane->has_work);
    }
    unlock(dispatcher);
    for (const Lane *lane = dispatcher->lanes; lane; lane = lane->next) {
        for (const Worker *at = is_alive(lane) ? lane->workers : NULL; at; at = at->next) {
            if (at == current)
                pthread_detach(at->thread);
            else
                pthread_join(at->thread, NULL);
        }
    }
}

void dispatcher_release(Dispatcher *dispatcher)
{
    if (!dispatcher || atomic_fetch_sub(&dispatcher->references, 1) != 1)
        return;
    for (Lane *lane; (lane = dispatcher->lanes); memory_free(lane)) {
        dispatcher->lanes = lane->next;
        for (Worker *worker; (worker = lane->workers); memory_free(worker))
            lane->workers = worker->next;
    }
    fork_lock_destroy(&dispatcher->lock);
    memory_free(dispatcher);
}
