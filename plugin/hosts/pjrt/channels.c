/* The host's callbacks for send and recv, which carry JAX's Python callbacks, and what else the
 * host lends to one run. */
#include <inttypes.h>

#include "base/memory.h"
#include "hosts/pjrt/adapter.h"

typedef struct {
    size_t sender_count, receiver_count;
    PjrtReceiver *receivers;
    PjrtSender senders[];
} Callbacks;

/* Where the host puts an array that the program waits for, a chunk at a time. The host owns it. */
typedef struct {
    char *data;
    size_t size, filled;
    Event *done;
} Intake;

static Status no_callback(int64_t channel)
{
    return status_error(CODE_FAILED_PRECONDITION, "the host has no callback for channel %" PRId64,
                        channel);
}

static PjrtError *make_error(int code, const char *message, size_t size)
{
    return pjrt_error_from(pjrt_host_status(code, message, size));
}

PjrtErrorMaker pjrt_error_maker = make_error;

static void free_chunk(void *data, void *context)
{
    (void)context;
    memory_free(data);
}

static Status send_array(void *context, int64_t channel, Literal array)
{
    const Callbacks *callbacks = context;
    for (size_t i = 0; i < callbacks->sender_count; i++) {
        const PjrtSender *sender = &callbacks->senders[i];
        if (sender->channel != channel || !sender->call)
            continue;
        /* The host may keep the chunk after the program has reused the array's memory. */
        size_t size = (size_t)shape_byte_size(array.shape);
        PjrtChunk chunk = {memory_allocate_aligned(size), size, free_chunk};
        if (!chunk.data)
            return status_out_of_memory();
        if (size > 0)
            memcpy(chunk.data, array.data, size);
        return pjrt_error_to_status(
            sender->call(&chunk, &pjrt_error_maker, size, true, sender->context));
    }
    return no_callback(channel);
}

static Status receive_array(void *context, int64_t channel, Literal array)
{
    const Callbacks *callbacks = context;
    for (size_t i = 0; i < callbacks->receiver_count; i++) {
        const PjrtReceiver *receiver = &callbacks->receivers[i];
        if (receiver->channel != channel || !receiver->call)
            continue;
        Event *done;
        Intake *intake = memory_allocate(sizeof *intake);
        if (!intake || status_failed(event_create(&done))) {
            memory_free(intake);
            return status_out_of_memory();
        }
        *intake = (Intake){array.data, (size_t)shape_byte_size(array.shape), 0, event_retain(done)};
        if (intake->size == 0)
            event_complete(done, STATUS_OK);
        receiver->call(intake, receiver->context);
        Status status = event_wait(done);
        event_release(done);
        return status;
    }
    return no_callback(channel);
}

/* The host may destroy its execute context as soon as the run has started. */
static const UserData *copy_user_data(const UserData *data, UserData *copies)
{
    for (UserData *copy = copies; data; data = data->next, copy++)
        *copy = (UserData){data->next ? copy + 1 : NULL, data->type_id, data->object};
    return copies;
}

Status pjrt_open_channels(const PjrtRunOptions *options, size_t index, Channels *out_channels)
{
    size_t sender_count = options->senders && options->senders[index] ? options->sender_count : 0;
    size_t receiver_count =
        options->receivers && options->receivers[index] ? options->receiver_count : 0;
    const UserData *data = pjrt_context_data(PJRT_HAS(options, context) ? options->context : NULL);
    size_t data_count = 0;
    for (const UserData *at = data; at; at = at->next)
        data_count++;
    if (sender_count + receiver_count + data_count == 0)
        return STATUS_OK;
    Callbacks *callbacks =
        memory_allocate(sizeof *callbacks + sender_count * sizeof(PjrtSender) +
                        receiver_count * sizeof(PjrtReceiver) + data_count * sizeof(UserData));
    if (!callbacks)
        return status_out_of_memory();
    *callbacks = (Callbacks){sender_count, receiver_count,
                             (PjrtReceiver *)(callbacks->senders + sender_count)};
    for (size_t i = 0; i < sender_count; i++)
        callbacks->senders[i] = options->senders[index][i];
    for (size_t i = 0; i < receiver_count; i++)
        callbacks->receivers[i] = options->receivers[index][i];
    if (data)
        data = copy_user_data(data, (UserData *)(callbacks->receivers + receiver_count));
    *out_channels = (Channels){send_array, receive_array, memory_free, callbacks, data};
    return STATUS_OK;
}

Status pjrt_intake_add(PjrtCombine *args)
{
    Intake *intake = args->object;
    const PjrtChunk *chunk = args->operand;
    if (!chunk || (!chunk->data && chunk->size > 0))
        return status_error(CODE_INVALID_ARGUMENT, "the chunk is null");

    Status status = STATUS_OK;
    if (chunk->size > intake->size - intake->filled) {
        status = status_error(CODE_INVALID_ARGUMENT,
                              "the host sent more than the array's %zu bytes", intake->size);
        event_complete(intake->done, status_copy(status));
    } else if (chunk->size > 0 && !event_is_ready(intake->done)) {
        memcpy(intake->data + intake->filled, chunk->data, chunk->size);
        intake->filled += chunk->size;
        if (intake->filled == intake->size)
            event_complete(intake->done, STATUS_OK);
    }
    if (chunk->destroy)
        chunk->destroy(chunk->data, chunk->context);
    args->result = event_completed(status);
    return STATUS_OK;
}

Status pjrt_intake_destroy(PjrtObject *args)
{
    Intake *intake = args->object;
    if (!intake)
        return STATUS_OK;
    if (intake->filled < intake->size)
        event_complete(intake->done, status_error(CODE_ABORTED, "the host sent %zu of %zu bytes",
                                                  intake->filled, intake->size));
    event_release(intake->done);
    memory_free(intake);
    return STATUS_OK;
}

Status pjrt_intake_size(PjrtGetWord *args)
{
    const Intake *intake = args->object;
    args->value = intake->size;
    return STATUS_OK;
}

Status pjrt_intake_filled(PjrtGetWord *args)
{
    const Intake *intake = args->object;
    args->value = intake->filled;
    return STATUS_OK;
}
