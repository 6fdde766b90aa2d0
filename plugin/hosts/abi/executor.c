/* The executor: its table, and its entry points for memory and raw copies. */
#include "hosts/abi/streams.h"
#include "hosts/abi/tree.h"
#include "runtime/memory/host_memory.h"
#include "runtime/memory/transfer.h"

static Status read_array(const xp_shape *shape, Shape *out_shape)
{
    return abi_read_array(shape->type, shape->rank, shape->dims, out_shape);
}

/* A tuple's bytes only describe it, so writing them would change nothing. */
static Status writable_bytes(xp_buffer *buffer, Buffer **out_array)
{
    *out_array = buffer->array;
    return buffer->is_tuple ? status_error(CODE_INVALID_ARGUMENT, "the buffer is a tuple")
                            : STATUS_OK;
}

static xp_error *allocate(xp_device *device, const xp_shape *shape, xp_buffer **out_buffer)
{
    NEED(device);
    NEED(shape);
    NEED(out_buffer);
    Shape wanted;
    Buffer *array;
    ABI_TRY(read_array(shape, &wanted));
    ABI_TRY(buffer_allocate(device_of(device), wanted, &array));
    return abi_error(tree_leaf(device_of(device), array, out_buffer));
}

static xp_error *sub_buffer(xp_buffer *parent, int64_t offset, const xp_shape *shape,
                            xp_buffer **out_buffer)
{
    NEED(parent);
    NEED(shape);
    NEED(out_buffer);
    Shape wanted;
    Buffer *whole, *part;
    ABI_TRY(read_array(shape, &wanted));
    ABI_TRY(writable_bytes(parent, &whole));
    ABI_TRY(buffer_slice(whole, offset, wanted, &part));
    return abi_error(tree_leaf(parent->device, part, out_buffer));
}

static xp_error *address(xp_buffer *buffer, void **out_address)
{
    NEED(buffer);
    NEED(out_address);
    Buffer *array;
    ABI_TRY(tree_bytes(buffer, &array));
    return abi_error(buffer_address(array, out_address));
}

static xp_error *allocate_host_memory(xp_device *device, int64_t size, void **out_data)
{
    NEED(device);
    NEED(out_data);
    return abi_error(host_memory_allocate(device_of(device), size, out_data));
}

static xp_error *free_host_memory(xp_device *device, void *data)
{
    NEED(device);
    return data ? abi_error(host_memory_free(device_of(device), data)) : NULL;
}

static xp_error *register_host_memory(xp_device *device, void *data, int64_t size)
{
    NEED(device);
    NEED(data);
    return abi_error(host_memory_register(device_of(device), data, size));
}

static xp_error *unregister_host_memory(xp_device *device, void *data)
{
    NEED(device);
    NEED(data);
    return abi_error(host_memory_unregister(device_of(device), data));
}

static xp_error *map_host_memory(xp_device *device, void *data, const xp_shape *shape,
                                 xp_buffer **out_buffer)
{
    NEED(device);
    NEED(data);
    NEED(shape);
    NEED(out_buffer);
    Shape wanted;
    Buffer *array;
    ABI_TRY(read_array(shape, &wanted));
    ABI_TRY(host_memory_map(device_of(device), data, wanted, &array));
    return abi_error(tree_leaf(device_of(device), array, out_buffer));
}

static xp_error *can_access_peer(xp_device *device, xp_device *peer, bool *out_can)
{
    NEED(device);
    NEED(peer);
    NEED(out_can);
    *out_can = device_can_access_peer(device_of(device), device_of(peer));
    return NULL;
}

static xp_error *enable_peer_access(xp_device *device, xp_device *peer)
{
    NEED(device);
    NEED(peer);
    return abi_error(device_enable_peer_access(device_of(device), device_of(peer)));
}

static xp_error *copy_to_device(xp_stream *stream, xp_buffer *target, int64_t offset,
                                const void *source, int64_t size)
{
    NEED(target);
    Buffer *to;
    ABI_TRY(writable_bytes(target, &to));
    return abi_error(transfer_write(stream_of(stream), to, offset, source, size));
}

static xp_error *copy_from_device(xp_stream *stream, void *target, xp_buffer *source,
                                  int64_t offset, int64_t size)
{
    NEED(source);
    Buffer *from;
    ABI_TRY(tree_bytes(source, &from));
    return abi_error(transfer_read(stream_of(stream), target, from, offset, size));
}

static xp_error *copy_between(xp_stream *stream, xp_buffer *target, int64_t target_offset,
                              xp_buffer *source, int64_t source_offset, int64_t size)
{
    NEED(target);
    NEED(source);
    Buffer *to, *from;
    ABI_TRY(writable_bytes(target, &to));
    ABI_TRY(tree_bytes(source, &from));
    return abi_error(
        transfer_move(stream_of(stream), to, target_offset, from, source_offset, size));
}

static xp_error *fill(xp_stream *stream, xp_buffer *target, int64_t offset, int64_t size,
                      const void *pattern, int pattern_size)
{
    NEED(target);
    Buffer *to;
    ABI_TRY(writable_bytes(target, &to));
    return abi_error(transfer_fill(stream_of(stream), to, offset, size, pattern, pattern_size));
}

static xp_error *fill_8(xp_stream *stream, xp_buffer *target, int64_t offset, int64_t size,
                        uint8_t pattern)
{
    return fill(stream, target, offset, size, &pattern, sizeof pattern);
}

static xp_error *fill_32(xp_stream *stream, xp_buffer *target, int64_t offset, int64_t size,
                         uint32_t pattern)
{
    return fill(stream, target, offset, size, &pattern, sizeof pattern);
}

static xp_error *fill_zero(xp_stream *stream, xp_buffer *target, int64_t offset, int64_t size)
{
    return fill_8(stream, target, offset, size, 0);
}

const xp_executor_api abi_executor = {
    .size = sizeof abi_executor,
    .allocate = allocate,
    .sub_buffer = sub_buffer,
    .address = address,
    .allocate_host_memory = allocate_host_memory,
    .free_host_memory = free_host_memory,
    .register_host_memory = register_host_memory,
    .unregister_host_memory = unregister_host_memory,
    .map_host_memory = map_host_memory,
    .can_access_peer = can_access_peer,
    .enable_peer_access = enable_peer_access,
    .copy_to_device = copy_to_device,
    .copy_from_device = copy_from_device,
    .copy_between = copy_between,
    .fill_zero = fill_zero,
    .fill_8 = fill_8,
    .fill_32 = fill_32,
    .create_stream = abi_create_stream,
    .destroy_stream = abi_destroy_stream,
    .add_callback = abi_add_callback,
    .wait_for_event = abi_wait_for_event,
    .wait_for_stream = abi_wait_for_stream,
    .recover_stream = abi_recover_stream,
    .synchronize_stream = abi_synchronize_stream,
    .synchronize_device = abi_synchronize_device,
    .record_event = abi_record_event,
    .create_event = abi_create_event,
    .complete_event = abi_complete_event,
    .poll_event = abi_poll_event,
    .await_event = abi_await_event,
    .release_event = abi_release_event,
    .start_timer = abi_start_timer,
    .stop_timer = abi_stop_timer,
    .read_timer = abi_read_timer,
    .release_timer = abi_release_timer,
};
