/* PJRT's errors and events. */
#include <limits.h>

#include "base/memory.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/device/interrupt.h"

struct PjrtError {
    const PjrtErrorMethods *methods;
    Status status; /* none in the error that stands in when memory has run out */
};

static Status status_of(const PjrtError *error)
{
    return error->status ? error->status : status_out_of_memory();
}

static void destroy_error(PjrtError *error)
{
    status_free(pjrt_error_to_status(error));
}

static void read_message(const PjrtError *error, const char **out_message, size_t *out_size)
{
    *out_message = error ? status_message(status_of(error)) : "";
    *out_size = strlen(*out_message);
}

static int read_code(const PjrtError *error)
{
    return status_code(status_of(error));
}

static void visit_no_payloads(const PjrtError *error, void *visitor, void *context)
{
    (void)error, (void)visitor, (void)context;
}

static const PjrtErrorMethods error_methods = {sizeof error_methods, sizeof(PjrtError), NULL,
                                               destroy_error,        read_message,      read_code,
                                               visit_no_payloads};

PjrtError *pjrt_error_from(Status status)
{
    static PjrtError exhaustion = {&error_methods};
    if (!status_failed(status))
        return NULL;
    PjrtError *error = memory_allocate(sizeof *error);
    if (!error) {
        status_free(status);
        return &exhaustion;
    }
    *error = (PjrtError){&error_methods, status};
    return error;
}

Status pjrt_error_to_status(PjrtError *error)
{
    if (!error)
        return STATUS_OK;
    Status status = status_of(error);
    if (error->status)
        memory_free(error);
    return status;
}

Status pjrt_host_status(int code, const char *message, size_t size)
{
    if (code == CODE_OK)
        return STATUS_OK;
    return status_error(code > 0 && code <= CODE_DATA_LOSS ? (StatusCode)code : CODE_UNKNOWN,
                        "%.*s", message && size < INT_MAX ? (int)size : 0, message ? message : "");
}

Status pjrt_error_destroy(PjrtObject *args)
{
    destroy_error(args->object);
    return STATUS_OK;
}

Status pjrt_error_message(PjrtGetList *args)
{
    const char *message;
    read_message(args->object, &message, &args->count);
    args->items = message;
    return STATUS_OK;
}

Status pjrt_error_code(PjrtGetInt *args)
{
    args->value = read_code(args->object);
    return STATUS_OK;
}

Status pjrt_event_create(PjrtObject *args)
{
    Event *event;
    TRY(event_create(&event));
    args->object = event;
    return STATUS_OK;
}

Status pjrt_event_set(PjrtSetEvent *args)
{
    if (event_complete(args->object,
                       pjrt_host_status(args->code, args->message, args->message_size)))
        return STATUS_OK;
    return status_error(CODE_FAILED_PRECONDITION, "the event is already complete");
}

Status pjrt_event_destroy(PjrtObject *args)
{
    event_release(args->object);
    return STATUS_OK;
}

Status pjrt_event_is_ready(PjrtGetFlag *args)
{
    args->flag = event_is_ready(args->object);
    return STATUS_OK;
}

Status pjrt_event_await(PjrtObject *args)
{
    return event_wait(args->object);
}

static THREAD_LOCAL Event *interrupted;

Status pjrt_await_interruptibly(Event *event)
{
    if (event_is_ready(event) || !interrupt_is_possible())
        return STATUS_OK;
    while (!event_wait_for(event, INTERRUPT_INTERVAL)) {
        if (interrupt_is_pending() && interrupt_acknowledge()) {
            dispatcher_leave_behind(false);
            event_release(interrupted);
            interrupted = event_retain(event);
            return status_error(CODE_CANCELLED, "the wait for the array was interrupted");
        }
    }
    return STATUS_OK;
}

bool pjrt_wait_was_abandoned(void)
{
    bool is_abandoned = interrupted && !event_is_ready(interrupted);
    event_release(interrupted);
    interrupted = NULL;
    return is_abandoned;
}

typedef struct {
    EventWatcher watcher;
    PjrtWatch request;
} Watch;

static void tell_host(EventWatcher *watcher, Status status)
{
    PjrtWatch request = ((Watch *)watcher)->request;
    memory_free(watcher);
    request.call(pjrt_error_from(status_copy(status)), request.context);
}

Status pjrt_event_watch(PjrtWatch *args)
{
    if (!args->call)
        return status_error(CODE_INVALID_ARGUMENT, "the callback is null");
    if (event_succeeded(args->object)) {
        args->call(NULL, args->context);
        return STATUS_OK;
    }
    Watch *watch = memory_allocate(sizeof *watch);
    if (!watch)
        return status_out_of_memory();
    *watch = (Watch){{tell_host}, *args};
    event_watch(args->object, &watch->watcher);
    return STATUS_OK;
}
