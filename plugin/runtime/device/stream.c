#include "runtime/device/stream.h"

#include <string.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/os/fork.h"
#include "runtime/platform.h"

/* A host that waits for each result sends the next task about this soon. Staying awake for it
 * spares the host a system call, and the task the time that waking up takes. */
enum { SPIN_TIME = 200 * MICROSECOND };

struct Stream {
    Device *device;
    Stream *sibling; /* the next in the device's list, under the device's lock */
    Status failure;  /* only its thread touches this */

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    StreamTask *first, *last;
    atomic_int unfinished_count;
    bool is_closing, is_abandoned;

    pthread_t thread;
    atomic_uint generation; /* the process's when the thread started, and zero before */
};

static THREAD_LOCAL Stream *current;

/* A child of fork() inherits streams, but not their threads. */
static bool has_thread(const Stream *stream)
{
    return atomic_load(&stream->generation) == fork_generation();
}

Status stream_create(Device *device, Stream **out_stream)
{
    Stream *stream = memory_allocate_zeroed(1, sizeof *stream);
    if (!stream)
        return status_out_of_memory();
    stream->device = device;
    platform_retain(device->platform);
    pthread_mutex_lock(&device->lock.mutex);
    stream->sibling = device->streams;
    device->streams = stream;
    pthread_mutex_unlock(&device->lock.mutex);
    *out_stream = stream;
    return STATUS_OK;
}

static void free_stream(Stream *stream)
{
    Platform *platform = stream->device->platform;
    status_free(stream->failure);
    memory_free(stream);
    platform_release(platform);
}

/* Returns NULL when the stream is closing and has no more. */
static StreamTask *next_task(Stream *stream)
{
    int64_t deadline = os_clock_now() + SPIN_TIME;
    while (atomic_load(&stream->unfinished_count) == 0 && os_clock_now() < deadline)
        os_yield();

    pthread_mutex_lock(&stream->lock);
    while (!stream->first && !stream->is_closing)
        pthread_cond_wait(&stream->has_work, &stream->lock);
    StreamTask *task = stream->first;
    if (task)
        stream->first = task->next;
    pthread_mutex_unlock(&stream->lock);
    return task;
}

static void *serve(void *argument)
{
    Stream *stream = current = argument;
    for (StreamTask *task; (task = next_task(stream));) {
        Status status = task->run(task, stream->failure);
        if (status_failed(stream->failure))
            status_free(status);
        else
            stream->failure = status;

        stream->unfinished_count--;
    }
    if (stream->is_abandoned)
        free_stream(stream);
    return NULL;
}

static Status start_thread(Stream *stream)
{
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->has_work, NULL);
    stream->first = NULL;
    stream->unfinished_count = 0;

    int error = os_thread_start(&stream->thread, serve, stream);
    if (error)
        return status_error(CODE_RESOURCE_EXHAUSTED, "cannot start a thread: %s", strerror(error));
    os_thread_set_name(stream->thread, "xla-exec-stream");
    atomic_store(&stream->generation, fork_generation());
    return STATUS_OK;
}

Status stream_start(Stream *stream)
{
    if (has_thread(stream))
        return STATUS_OK;
    pthread_mutex_lock(&stream->device->lock.mutex);
    Status status = has_thread(stream) ? STATUS_OK : start_thread(stream);
    pthread_mutex_unlock(&stream->device->lock.mutex);
    return status;
}

void stream_add(Stream *stream, StreamTask *task)
{
    task->next = NULL;
    pthread_mutex_lock(&stream->lock);
    *(stream->first ? &stream->last->next : &stream->first) = task;
    stream->last = task;
    stream->unfinished_count++;
    /* Once the lock is free, the task may run and destroy the stream. */
    pthread_cond_signal(&stream->has_work);
    pthread_mutex_unlock(&stream->lock);
}

static void leave_device(Stream *stream)
{
    pthread_mutex_lock(&stream->device->lock.mutex);
    Stream **link = &stream->device->streams;
    while (*link != stream)
        link = &(*link)->sibling;
    *link = stream->sibling;
    pthread_mutex_unlock(&stream->device->lock.mutex);
}

void stream_destroy(Stream *stream)
{
    if (!stream)
        return;
    leave_device(stream);
    if (has_thread(stream)) {
        pthread_mutex_lock(&stream->lock);
        stream->is_closing = true;
        stream->is_abandoned = current == stream;
        pthread_cond_signal(&stream->has_work);
        pthread_mutex_unlock(&stream->lock);
        if (current == stream) {
            pthread_detach(stream->thread);
            return;
        }
        pthread_join(stream->thread, NULL);
    }
    free_stream(stream);
}

Device *stream_device(const Stream *stream)
{
    return stream->device;
}

Stream *stream_current(void)
{
    return current;
}

typedef enum { CHORE_WAIT, CHORE_RECORD, CHORE_RECOVER } ChoreKind;

/* The stream's own kinds of task. */
typedef struct {
    StreamTask task;
    ChoreKind kind;
    Event *event;
} Chore;

static Status run_chore(StreamTask *task, Status failure)
{
    Chore chore = *(Chore *)task;
    memory_free(task);
    Status status = STATUS_OK;
    switch (chore.kind) {
    case CHORE_WAIT: status = event_wait(chore.event); break;
    case CHORE_RECORD: event_complete(chore.event, status_copy(failure)); break;
    case CHORE_RECOVER:
        status_free(failure);
        current->failure = STATUS_OK;
        event_complete(chore.event, STATUS_OK);
        break;
    }
    event_release(chore.event);
    return status;
}

static Status add_chore(Stream *stream, Chore prototype)
{
    TRY(stream_start(stream));
    Chore *chore = memory_allocate(sizeof *chore);
    if (!chore)
        return status_out_of_memory();
    *chore = prototype;
    chore->task.run = run_chore;
    event_retain(chore->event);
    stream_add(stream, &chore->task);
    return STATUS_OK;
}

static Status record(Stream *stream, Chore chore, Event **out_event)
{
    TRY(event_promise(&chore.event));
    Status status = add_chore(stream, chore);
    if (status_failed(status))
        event_release(chore.event);
    else
        *out_event = chore.event;
    return status;
}

Status stream_recover(Stream *stream)
{
    return add_chore(stream, (Chore){.kind = CHORE_RECOVER, .event = event_completed(STATUS_OK)});
}

Status stream_record(Stream *stream, Event **out_event)
{
    return record(stream, (Chore){.kind = CHORE_RECORD}, out_event);
}

Status stream_wait_event(Stream *stream, Event *event)
{
    return add_chore(stream, (Chore){.kind = CHORE_WAIT, .event = event});
}

Status stream_wait_stream(Stream *stream, Stream *other)
{
    Event *event = NULL;
    TRY(stream_record(other, &event));
    Status status = stream_wait_event(stream, event);
    event_release(event);
    return status;
}

static Status refuse_deadlock(void)
{
    return status_error(CODE_FAILED_PRECONDITION, "a stream's task cannot wait for its stream");
}

Status stream_synchronize(Stream *stream)
{
    if (stream == current)
        return refuse_deadlock();
    if (!has_thread(stream))
        return STATUS_OK;
    Event *event = NULL;
    TRY(stream_record(stream, &event));
    Status status = event_wait(event);
    event_release(event);
    return status;
}

/* The caller frees `*out_events` and releases those in it, even after a failure. */
static Status record_all(Device *device, ChoreKind kind, Event ***out_events)
{
    size_t count = 0;
    for (const Stream *stream = device->streams; stream; stream = stream->sibling)
        count++;
    Event **next = *out_events = memory_allocate_zeroed(count + 1, sizeof *next);
    if (!next)
        return status_out_of_memory();
    for (Stream *stream = device->streams; stream; stream = stream->sibling)
        if (has_thread(stream))
            TRY(record(stream, (Chore){.kind = kind}, next++));
    return STATUS_OK;
}

static Status wait_for_all(Device *device, ChoreKind kind)
{
    if (current && current->device == device)
        return refuse_deadlock();
    Event **events;
    pthread_mutex_lock(&device->lock.mutex);
    Status status = record_all(device, kind, &events);
    pthread_mutex_unlock(&device->lock.mutex);
    for (Event **event = events; event && *event; event++) {
        Status outcome = event_wait(*event);
        if (status_failed(status))
            status_free(outcome);
        else
            status = outcome;
        event_release(*event);
    }
    memory_free(events);
    return status;
}

Status stream_synchronize_all(Device *device)
{
    return wait_for_all(device, CHORE_RECORD);
}

Status stream_recover_all(Device *device)
{
    return wait_for_all(device, CHORE_RECOVER);
}
