/* A stream does work in order, on a thread of its own that starts with the first task.
 *
 * When a task fails, the stream is failed until stream_recover(): later tasks are told so and do
 * nothing, and the failure reaches everyone who waits for the stream or for an event of it. */
#pragma once

#include "runtime/device/device.h"
#include "runtime/device/event.h"

/* The start of a task's own state. */
typedef struct StreamTask {
    /* Called exactly once, and frees the task. It borrows the stream's `failure`, if any. */
    Status (*run)(struct StreamTask *task, Status failure);
    struct StreamTask *next;
} StreamTask;

Status stream_create(Device *device, Stream **out_stream);
/* Waits for its tasks, unless one of them is the caller. NULL is allowed. */
void stream_destroy(Stream *stream);
Device *stream_device(const Stream *stream);

/* None of these four blocks. */
Status stream_recover(Stream *stream);
/* The event completes when all earlier work has. The caller releases it. */
Status stream_record(Stream *stream, Event **out_event);
/* Holds later work back until the event completes, and fails the stream if the event fails. */
Status stream_wait_event(Stream *stream, Event *event);
/* Holds later work back until the work that is now on `other` is done. */
Status stream_wait_stream(Stream *stream, Stream *other);

/* Blocks until all earlier work is done. */
Status stream_synchronize(Stream *stream);
/* The same for every stream of a device. The second recovers them, and so reports no failure. */
Status stream_synchronize_all(Device *device);
Status stream_recover_all(Device *device);

/* Makes sure that the stream has its thread. After that, adding a task cannot fail. */
Status stream_start(Stream *stream);
void stream_add(Stream *stream, StreamTask *task);

/* The stream whose task the calling thread is in, or NULL. A task must not wait for its stream. */
Stream *stream_current(void);
