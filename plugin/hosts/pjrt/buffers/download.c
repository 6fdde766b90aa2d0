/* The ways from a buffer to the host's memory. */
#include "base/memory.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/memory/transfer.h"

/* How many bytes an array with these strides spans. */
static Status measure_extent(Shape shape, const int64_t *strides, size_t *out_extent)
{
    size_t span;
    *out_extent = shape_byte_size(shape) > 0 ? (size_t)type_size(shape.type) : 0;
    for (int d = 0; d<shape.rank && * out_extent> 0; d++)
        if (strides[d] < 0 || __builtin_mul_overflow(strides[d], shape.dims[d] - 1, &span) ||
            __builtin_add_overflow(*out_extent, span, out_extent))
            return status_error(CODE_INVALID_ARGUMENT, "the array does not fit the host's memory: "
                                                       "a stride is negative or too large");
    return STATUS_OK;
}

Status pjrt_download(PjrtDownload *args)
{
    Buffer *buffer = args->object;
    int64_t dims[MAX_RANK], strides[MAX_RANK];
    TRY(buffer_dimensions(buffer, dims));
    Shape shape = {buffer->shape.type, buffer->shape.rank, .dims = dims};
    if (args->layout)
        TRY(pjrt_read_strides(args->layout, shape, strides));
    else
        pjrt_own_strides(buffer, shape, strides);
    size_t extent;
    TRY(measure_extent(shape, strides, &extent));
    if (!args->data) {
        args->size = extent;
        args->done = event_completed(STATUS_OK);
        return STATUS_OK;
    }
    Event *done;
    if (extent > args->size)
        return status_error(CODE_INVALID_ARGUMENT, "the array does not fit the host's %zu bytes",
                            args->size);
    TRY(transfer_to_host(buffer, args->data, strides, &done));
    args->done = done;
    return STATUS_OK;
}

/* Raw bytes on their way to the host, out of a copy of the whole array in its own layout. */
typedef struct {
    EventWatcher watcher;
    PjrtReadBytes request;
    char array[];
} Excerpt;

static void finish_excerpt(EventWatcher *watcher, Status status)
{
    Excerpt *excerpt = (Excerpt *)watcher;
    const PjrtReadBytes *request = &excerpt->request;
    if (!status_failed(status))
        memcpy(request->data, excerpt->array + request->offset, (size_t)request->size);
    event_complete(request->done, status_copy(status));
    event_release(request->done);
    memory_free(excerpt);
}

/* The range has been checked. */
static Status read_excerpt(PjrtReadBytes *args)
{
    Buffer *buffer = args->object;
    int64_t strides[MAX_RANK];
    pjrt_own_strides(buffer, buffer->shape, strides);
    Excerpt *excerpt =
        memory_allocate_zeroed(1, sizeof *excerpt + (size_t)shape_byte_size(buffer->shape));
    Event *done = NULL, *copied = NULL;
    Status status = excerpt ? event_create(&done) : status_out_of_memory();
    if (!status_failed(status))
        status = transfer_to_host(buffer, excerpt->array, strides, &copied);
    if (!status_failed(status)) {
        args->done = event_retain(done);
        excerpt->watcher = (EventWatcher){finish_excerpt};
        excerpt->request = *args;
        event_watch(copied, &excerpt->watcher);
    } else {
        event_release(done);
        memory_free(excerpt);
    }
    event_release(copied);
    return status;
}

Status pjrt_read_bytes(PjrtReadBytes *args)
{
    Buffer *part;
    Event *done = NULL;
    TRY(buffer_slice(args->object, args->offset, (Shape){TYPE_U8, 1, .dims = &args->size}, &part));
    if (args->data && pjrt_is_relabelled(args->object)) {
        buffer_release(part);
        return read_excerpt(args);
    }
    Status status = transfer_to_host(part, args->data, NULL, &done);
    buffer_release(part);
    args->done = done;
    return status;
}
