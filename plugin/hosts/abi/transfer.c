/* The transfer manager: literals and tuples to and from a device, and its queues. */
#include "runtime/memory/transfer.h"

#include "base/memory.h"
#include "hosts/abi/feeds.h"
#include "hosts/abi/tree.h"
#include "runtime/shape_label.h"

/* Makes the buffer of one node. A tuple takes its elements off the top of the stack. */
static Status upload_node(Device *device, const xp_literal *literal, xp_buffer **stack, int *height)
{
    xp_buffer *buffer = NULL;
    if (literal->type == XP_TUPLE) {
        TRY(tree_tuple(device, literal->rank, &buffer));
        for (int i = 0; i < literal->rank; i++)
            buffer->elements[i] = stack[--*height];
    } else {
        Shape shape;
        Buffer *array;
        TRY(abi_read_array(literal->type, literal->rank, literal->dims, &shape));
        TRY(transfer_to_device(device, shape, literal->data, literal->strides, &array));
        TRY(tree_leaf(device, array, &buffer));
    }
    stack[(*height)++] = buffer;
    return STATUS_OK;
}

static Status upload(Device *device, Nodes literals, xp_buffer **out_buffer)
{
    xp_buffer **stack = memory_allocate_zeroed((size_t)literals.count, sizeof *stack);
    if (!stack)
        return status_out_of_memory();
    int height = 0;
    Status status = STATUS_OK;
    for (int i = literals.count - 1; i >= 0 && !status_failed(status); i--)
        status = upload_node(device, literals.at[i], stack, &height);
    if (!status_failed(status))
        *out_buffer = stack[--height];
    while (height > 0)
        tree_release(stack[--height]);
    memory_free(stack);
    return status;
}

static xp_error *to_device(xp_device *device, const xp_literal *literal, xp_buffer **out_buffer)
{
    NEED(device);
    NEED(literal);
    NEED(out_buffer);
    Nodes literals = {0};
    Status status = tree_list_literals(literal, &literals);
    if (!status_failed(status))
        status = upload(device_of(device), literals, out_buffer);
    memory_free(literals.at);
    return abi_error(status);
}

static ShapeLabel label_of(Shape shape)
{
    ShapeLabel label;
    if (!shape_is_tuple(shape))
        return shape_label(shape);
    snprintf(label.text, sizeof label.text, "a tuple of %d", shape.rank);
    return label;
}

static Status check_fit(const xp_buffer *buffer, const xp_literal *literal)
{
    int64_t dims[MAX_RANK];
    Shape held = {TYPE_TUPLE, buffer->element_count}, wanted = {TYPE_TUPLE, literal->rank};
    if (!buffer->is_tuple) {
        Buffer *array = buffer->array;
        TRY(buffer_dimensions(array, dims));
        held = (Shape){array->shape.type, array->shape.rank, .dims = dims};
    }
    if (literal->type != XP_TUPLE)
        TRY(abi_read_array(literal->type, literal->rank, literal->dims, &wanted));
    bool are_tuples = shape_is_tuple(held) && shape_is_tuple(wanted);
    if (are_tuples ? held.rank == wanted.rank
                   : held.type == wanted.type && shape_equal(held, wanted))
        return STATUS_OK;
    return status_error(CODE_INVALID_ARGUMENT, "the buffer holds %s where the literal has %s",
                        label_of(held).text, label_of(wanted).text);
}

/* While the nodes fit, the two lists stay in step. Nothing is written unless all of them do. */
static Status download(Nodes buffers, Nodes literals)
{
    for (int i = 0; i < buffers.count; i++)
        TRY(check_fit(buffers.at[i], literals.at[i]));
    for (int i = 0; i < buffers.count; i++) {
        const xp_buffer *buffer = buffers.at[i];
        const xp_literal *literal = literals.at[i];
        if (!buffer->is_tuple)
            TRY(transfer_to_host(buffer->array, literal->data, literal->strides, NULL));
    }
    return STATUS_OK;
}

static xp_error *from_device(xp_buffer *buffer, const xp_literal *literal)
{
    NEED(buffer);
    NEED(literal);
    Nodes buffers = {0}, literals = {0};
    Status status = tree_list_buffers(buffer, &buffers);
    if (!status_failed(status))
        status = tree_list_literals(literal, &literals);
    if (!status_failed(status))
        status = download(buffers, literals);
    memory_free(buffers.at);
    memory_free(literals.at);
    return abi_error(status);
}

static xp_error *describe_buffer(xp_buffer *buffer, xp_buffer_info *out_info)
{
    NEED(buffer);
    NEED(out_info);
    xp_buffer_info info = {
        .device = (xp_device *)buffer->device,
        .type = XP_TUPLE,
        .rank = buffer->element_count,
        .byte_size = buffer->element_count * (int64_t)sizeof(void *),
    };
    if (!buffer->is_tuple) {
        Buffer *array = buffer->array;
        ABI_TRY(buffer_dimensions(array, info.dims));
        info.type = abi_type(array->shape.type);
        info.rank = array->shape.rank;
        info.byte_size = shape_byte_size(array->shape);
        info.is_donated = buffer_is_deleted(array);
    }
    return abi_error(WRITE_STRUCT(out_info, info));
}

static xp_error *byte_size(xp_device *device, const xp_shape *shape, int64_t *out_size)
{
    NEED(device);
    NEED(shape);
    NEED(out_size);
    if (shape->type == XP_TUPLE) {
        NEED_LIST(shape->elements, shape->rank);
        *out_size = shape->rank * (int64_t)sizeof(void *);
        return NULL;
    }
    Shape array;
    ABI_TRY(abi_read_array(shape->type, shape->rank, shape->dims, &array));
    *out_size = shape_byte_size(array);
    return NULL;
}

static xp_error *make_tuple(xp_device *device, int32_t count, xp_buffer *const *elements,
                            xp_buffer **out_tuple)
{
    NEED(device);
    NEED_LIST(elements, count);
    NEED(out_tuple);
    for (int i = 0; i < count; i++) {
        NEED(elements[i]);
        if (!device_can_read(device_of(device), elements[i]->device))
            return abi_error(
                status_error(CODE_INVALID_ARGUMENT, "element %d is on another device", i));
    }
    ABI_TRY(tree_tuple(device_of(device), count, out_tuple));
    for (int i = 0; i < count; i++)
        (*out_tuple)->elements[i] = tree_retain(elements[i]);
    return NULL;
}

static xp_error *tuple_elements(xp_buffer *tuple, int32_t count, xp_buffer **out_elements)
{
    NEED(tuple);
    NEED_LIST(out_elements, count);
    if (!tuple->is_tuple || tuple->element_count != count)
        return abi_error(
            status_error(CODE_INVALID_ARGUMENT, "the buffer is not a tuple of %d", count));
    for (int i = 0; i < count; i++)
        out_elements[i] = tree_retain(tuple->elements[i]);
    return NULL;
}

static xp_error *gather_buffers(xp_buffer *buffer, int32_t capacity, xp_buffer **out_buffers,
                                int32_t *out_count)
{
    NEED(buffer);
    NEED_LIST(out_buffers, capacity);
    NEED(out_count);
    Nodes nodes = {0};
    Status status = tree_list_distinct(buffer, &nodes);
    for (int i = 0; i < nodes.count && i < capacity; i++)
        out_buffers[i] = nodes.at[i];
    *out_count = nodes.count;
    memory_free(nodes.at);
    return abi_error(status);
}

static xp_error *to_infeed(xp_device *device, const xp_literal *literal)
{
    NEED(device);
    NEED(literal);
    return abi_error(feeds_push_literal(device_of(device), literal));
}

static xp_error *bytes_to_infeed(xp_device *device, const void *bytes, int64_t size)
{
    xp_literal literal = {XP_U8, 1, &size, (void *)bytes};
    NEED(device);
    ABI_TRY(feeds_check_array(&literal, &(Shape){0}));
    return abi_error(feed_push_bytes(&device_of(device)->infeed, bytes, size));
}

/* The platform is held, since destroying it is one way to end the wait. */
static xp_error *from_outfeed(xp_device *device, const xp_literal *literal, int64_t timeout)
{
    NEED(device);
    NEED(literal);
    platform_retain(device_of(device)->platform);
    Status status = feeds_pop_literal(device_of(device), literal, timeout);
    platform_release(device_of(device)->platform);
    return abi_error(status);
}

static xp_error *bytes_from_outfeed(xp_device *device, void *bytes, int64_t size, int64_t timeout)
{
    xp_literal literal = {XP_U8, 1, &size, bytes};
    NEED(device);
    ABI_TRY(feeds_check_array(&literal, &(Shape){0}));
    platform_retain(device_of(device)->platform);
    Status status =
        feed_pop_bytes(&device_of(device)->outfeed, bytes, size, (FeedPatience){NULL, timeout});
    platform_release(device_of(device)->platform);
    return abi_error(status);
}

static xp_error *reset_device(xp_device *device)
{
    NEED(device);
    return abi_error(device_reset(device_of(device)));
}

const xp_transfer_api abi_transfer = {
    .size = sizeof abi_transfer,
    .to_device = to_device,
    .from_device = from_device,
    .describe_buffer = describe_buffer,
    .release_buffer = tree_release,
    .byte_size = byte_size,
    .make_tuple = make_tuple,
    .tuple_elements = tuple_elements,
    .gather_buffers = gather_buffers,
    .to_infeed = to_infeed,
    .bytes_to_infeed = bytes_to_infeed,
    .from_outfeed = from_outfeed,
    .bytes_from_outfeed = bytes_from_outfeed,
    .reset_device = reset_device,
};
