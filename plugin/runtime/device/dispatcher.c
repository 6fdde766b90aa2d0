/* A queue holds the unfinished tasks of one host thread, in the order in which they came, and has
 * threads of its own to run them: one, unless tasks have had to overlap. An empty queue goes to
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
    struct TaskQueue *queue;
    pthread_t thread;
    DispatchedTask *finished; /* or NULL; it is yet to be freed */
} Worker;

typedef struct TaskQueue {
    struct TaskQueue *next;
    Dispatcher *dispatcher;
    unsigned generation;
    uint64_t owner;
    DispatchedTask *first, *last;
    int ready_count;
    unsigned epoch;  /* of the newest task */
    int epoch_count; /* of the tasks of that epoch */

    Worker *workers;
    const Worker *closer; /* the worker in whose task the dispatcher was closed, or NULL */
    int spinning_count, sleeping_count;
    bool has_standby; /* a worker is sleeping until a task may overtake */
    pthread_cond_t has_work, made_progress;
    _Alignas(MEMORY_ALIGNMENT) atomic_uint call_count; /* spinning workers watch this */
} TaskQueue;

struct Dispatcher {
    ForkLock lock; /* around the queues and their tasks */
    TaskQueue *queues;
    bool is_closed;
    atomic_int references;
};

static THREAD_LOCAL uint64_t identity;
/* How often this thread has left its tasks behind. */
static THREAD_LOCAL unsigned epoch, effect_epoch;
static THREAD_LOCAL Worker *current;

static void lock(Dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock.mutex);
}

static void unlock(Dispatcher *dispatcher)
{
    pthread_mutex_unlock(&dispatcher->lock.mutex);
}

static void sleep_until(TaskQueue *queue, pthread_cond_t *condition, int64_t time)
{
    os_condition_wait(condition, &queue->dispatcher->lock.mutex, time);
}

/* A queue that came through fork() has no workers, and its tasks will never run. */
static bool is_alive(const TaskQueue *queue)
{
    return queue->generation == fork_generation();
}

/* Which task is next */

/* Only earlier tasks hold a task up. A later one may be waiting for it, in a collective. */
static int64_t earliest_start(const DispatchedTask *task)
{
    int64_t time = 0;
    for (const DispatchedTask *earlier = task->queue->first; earlier != task;
         earlier = earlier->next) {
        unsigned orders = earlier->orders & task->orders;
        if (orders & ORDER_EFFECTS && earlier->effect_epoch == task->effect_epoch)
            return OS_FOREVER;
        if (earlier->epoch != task->epoch)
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
static DispatchedTask *find_next(const TaskQueue *queue, int64_t *out_time)
{
    *out_time = OS_FOREVER;
    int unseen_count = queue->ready_count;
    for (DispatchedTask *task = queue->first; unseen_count > 0; task = task->next) {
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

static Status start_worker(TaskQueue *queue)
{
    Worker *worker = memory_allocate(sizeof *worker);
    if (!worker)
        return status_out_of_memory();
    *worker = (Worker){.next = queue->workers, .queue = queue};
    int error = os_thread_start(&worker->thread, serve, worker);
    if (error) {
        memory_free(worker);
        return status_error(CODE_RESOURCE_EXHAUSTED, "cannot start a thread: %s", strerror(error));
    }
    queue->workers = worker;
    queue->spinning_count++; /* it will look for work without being called */
    return STATUS_OK;
}

/* Sees to it that a worker will look at the queue. If no more can start, the busy ones will. */
static void wake_worker(TaskQueue *queue)
{
    /* Whatever comes behind a running task must wait for it, or for the standby. */
    const DispatchedTask *first = queue->first;
    if (queue->has_standby && first->state == TASK_RUNNING && first->epoch == queue->epoch)
        return;
    int64_t time;
    if (!find_next(queue, &time) && (time == OS_FOREVER || queue->has_standby))
        return;
    if (queue->spinning_count > 0)
        queue->call_count++;
    else if (queue->sleeping_count > 0)
        pthread_cond_signal(&queue->has_work);
    else if (!queue->dispatcher->is_closed)
        status_free(start_worker(queue));
}

/* The heap is slow to take back another thread's block, so it is done while the lock is free. */
static void free_finished(Worker *worker)
{
    if (worker->finished)
        event_release(worker->finished->done);
    memory_free(worker->finished);
    worker->finished = NULL;
}

static void spin(Worker *worker)
{
    TaskQueue *queue = worker->queue;
    unsigned call_count = queue->call_count;
    queue->spinning_count++;
    unlock(queue->dispatcher);
    free_finished(worker);
    for (int64_t end = os_clock_now() + SPIN_TIME;
         queue->call_count == call_count && os_clock_now() < end;)
        os_yield();
    lock(queue->dispatcher);
    queue->spinning_count--;
}

static bool is_dismissed(const Worker *worker)
{
    const TaskQueue *queue = worker->queue;
    return queue->dispatcher->is_closed &&
           (!queue->first || (queue->closer && queue->closer != worker));
}

/* Returns NULL when the worker is to end. */
static DispatchedTask *await_task(Worker *worker)
{
    TaskQueue *queue = worker->queue;
    for (bool has_spun = false; !is_dismissed(worker); has_spun = true) {
        int64_t time;
        DispatchedTask *task = find_next(queue, &time);
        if (task)
            return task;
        if (!has_spun) {
            spin(worker);
            continue;
        }
        bool stands_by = time != OS_FOREVER && !queue->has_standby;
        queue->has_standby |= stands_by;
        queue->sleeping_count++;
        sleep_until(queue, &queue->has_work, stands_by ? time : OS_FOREVER);
        queue->sleeping_count--;
        queue->has_standby &= !stands_by;
    }
    return NULL;
}

static void remove_task(TaskQueue *queue, const DispatchedTask *task)
{
    DispatchedTask *previous = NULL;
    for (DispatchedTask *at = queue->first; at != task; at = at->next)
        previous = at;
    *(previous ? &previous->next : &queue->first) = task->next;
    if (queue->last == task)
        queue->last = previous;
    queue->epoch_count -= task->epoch == queue->epoch;
    pthread_cond_broadcast(&queue->made_progress);
    if (queue->dispatcher->is_closed)
        pthread_cond_broadcast(&queue->has_work);
}

static void perform(Worker *worker, DispatchedTask *task)
{
    TaskQueue *queue = worker->queue;
    task->state = TASK_RUNNING;
    task->start_time = task->is_unbounded ? os_clock_now() : 0;
    queue->ready_count--;
    wake_worker(queue);
    unlock(queue->dispatcher);

    free_finished(worker);
    Status status = task->run(task);
    /* The tasks that this makes ready need no other worker. */
    atomic_store_explicit(&task->is_finishing, true, memory_order_relaxed);
    event_complete(task->done, status);

    lock(queue->dispatcher);
    remove_task(queue, task);
    worker->finished = task;
}

static void *serve(void *argument)
{
    Worker *worker = current = argument;
    TaskQueue *queue = worker->queue;
    os_thread_set_name(pthread_self(), "xla-exec-run");
    lock(queue->dispatcher);
    queue->spinning_count--;
    for (DispatchedTask *task; (task = await_task(worker));)
        perform(worker, task);
    bool is_detached = queue->closer == worker;
    unlock(queue->dispatcher);
    free_finished(worker);
    if (is_detached)
        dispatcher_release(queue->dispatcher);
    return NULL;
}

/* Adding tasks */

static TaskQueue *find_own_queue(const Dispatcher *dispatcher)
{
    TaskQueue *queue = dispatcher->queues;
    while (queue && !(queue->owner == identity && is_alive(queue)))
        queue = queue->next;
    return queue;
}

static TaskQueue *adopt_queue(Dispatcher *dispatcher)
{
    static _Atomic uint64_t last_identity;
    identity = identity ? identity : ++last_identity;
    TaskQueue *queue = dispatcher->queues;
    while (queue && (queue->first || !is_alive(queue)))
        queue = queue->next;
    if (!queue && (queue = memory_allocate_aligned(sizeof *queue))) {
        *queue = (TaskQueue){.next = dispatcher->queues,
                             .dispatcher = dispatcher,
                             .generation = fork_generation(),
                             .has_work = PTHREAD_COND_INITIALIZER,
                             .made_progress = PTHREAD_COND_INITIALIZER};
        dispatcher->queues = queue;
    }
    if (queue)
        queue->owner = identity;
    return queue;
}

/* Tasks that only wait for other threads or devices do not keep back one that could start. */
static bool is_full(const TaskQueue *queue, const DispatchedTask *task, int limit)
{
    if (queue->epoch_count <= limit)
        return false;
    const DispatchedTask *earlier = queue->first;
    while (earlier != task && (earlier->state == TASK_WAITING || earlier->epoch != task->epoch) &&
           !(earlier->orders & task->orders))
        earlier = earlier->next;
    return earlier != task || task->awaited_count > 0;
}

static void await_room(TaskQueue *queue, const DispatchedTask *task, int limit)
{
    for (int64_t next_look = 0; is_full(queue, task, limit) && !interrupt_was_seen();) {
        int64_t now = os_clock_now();
        if (now < next_look) {
            sleep_until(queue, &queue->made_progress, next_look);
            continue;
        }
        if (next_look) {
            unlock(queue->dispatcher);
            interrupt_is_pending();
            lock(queue->dispatcher);
        }
        next_look = now + INTERRUPT_INTERVAL;
    }
}

static Status reserve(Dispatcher *dispatcher, DispatchedTask *task, int limit)
{
    if (dispatcher->is_closed)
        return status_error(CODE_FAILED_PRECONDITION, "the device has been shut down");
    TaskQueue *queue = find_own_queue(dispatcher);
    if (!queue && !(queue = adopt_queue(dispatcher)))
        return status_out_of_memory();
    if (!queue->workers)
        TRY(start_worker(queue));
    task->queue = queue;
    task->epoch = epoch;
    task->effect_epoch = effect_epoch;
    *(queue->last ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    queue->epoch_count = queue->epoch == epoch ? queue->epoch_count + 1 : 1;
    queue->epoch = epoch;
    /* What a worker would wait for may be waiting for that worker. */
    if (limit > 0 && !current)
        await_room(queue, task, limit);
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
    lock(task->queue->dispatcher);
    remove_task(task->queue, task);
    unlock(task->queue->dispatcher);
}

/* Goes on to the next event that the task awaits. */
static void advance(EventWatcher *watcher, Status status)
{
    (void)status;
    DispatchedTask *task = (DispatchedTask *)watcher;
    if (!is_alive(task->queue))
        return;
    while (task->awaited_count > 0) {
        Event *event = task->awaited[--task->awaited_count];
        if (!event_is_ready(event)) {
            event_watch(event, watcher);
            return;
        }
    }
    Dispatcher *dispatcher = task->queue->dispatcher;
    lock(dispatcher);
    task->state = TASK_READY;
    task->queue->ready_count++;
    wake_worker(task->queue);
    unlock(dispatcher);
}

void dispatcher_add(DispatchedTask *task)
{
    task->watcher.notify = advance;
    advance(&task->watcher, STATUS_OK);
}

void dispatcher_leave_behind(bool with_effects)
{
    epoch++;
    effect_epoch += with_effects;
}

/* Questions and waits */

bool dispatcher_is_next(const DispatchedTask *task)
{
    lock(task->queue->dispatcher);
    const DispatchedTask *first = task->queue->first;
    bool is_next = first == task || (first->is_finishing && first->next == task);
    unlock(task->queue->dispatcher);
    return is_next;
}

bool dispatcher_is_idle(Dispatcher *dispatcher)
{
    lock(dispatcher);
    const TaskQueue *queue = find_own_queue(dispatcher);
    bool is_idle = !queue || queue->epoch != epoch || queue->epoch_count == 0;
    unlock(dispatcher);
    return is_idle;
}

Event *dispatcher_last_effect(Dispatcher *dispatcher)
{
    Event *last = NULL;
    lock(dispatcher);
    const TaskQueue *queue = find_own_queue(dispatcher);
    for (const DispatchedTask *task = queue ? queue->first : NULL; task; task = task->next)
        if (task->orders & ORDER_EFFECTS && task->effect_epoch == effect_epoch &&
            !task->is_finishing)
            last = task->done;
    event_retain(last);
    unlock(dispatcher);
    return last;
}

void dispatcher_drain(Dispatcher *dispatcher)
{
    lock(dispatcher);
    for (TaskQueue *queue = dispatcher->queues; queue; queue = queue->next)
        while (is_alive(queue) && queue->first && !(current && current->queue == queue))
            sleep_until(queue, &queue->made_progress, OS_FOREVER);
    unlock(dispatcher);
}

Event *dispatcher_take_inherited(Dispatcher *dispatcher)
{
    lock(dispatcher);
    TaskQueue *queue = dispatcher->queues;
    while (queue && (is_alive(queue) || !queue->first))
        queue = queue->next;
    const DispatchedTask *task = queue ? queue->first : NULL;
    if (task)
        queue->first = task->next;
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
    if (current && current->queue->dispatcher == dispatcher && is_alive(current->queue)) {
        current->queue->closer = current;
        dispatcher->references++;
    }
    for (TaskQueue *queue = dispatcher->queues; queue; queue = queue->next) {
        queue->call_count++;
        if (is_alive(queue))
            pthread_cond_broadcast(&queue->has_work);
    }
    unlock(dispatcher);
    for (const TaskQueue *queue = dispatcher->queues; queue; queue = queue->next) {
        for (const Worker *at = is_alive(queue) ? queue->workers : NULL; at; at = at->next) {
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
    for (TaskQueue *queue; (queue = dispatcher->queues); memory_free(queue)) {
        dispatcher->queues = queue->next;
        for (Worker *worker; (worker = queue->workers); memory_free(worker))
            queue->workers = worker->next;
    }
    fork_lock_destroy(&dispatcher->lock);
    memory_free(dispatcher);
}
