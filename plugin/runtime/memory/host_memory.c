#include "runtime/memory/host_memory.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/memory.h"
#include "runtime/memory/budget.h"
#include "runtime/memory/page_pool.h"

typedef struct HostBlock {
    struct HostBlock *next;
    char *data;
    uintptr_t size;
    bool is_ours;
    atomic_int buffer_count;
} HostBlock;

/* The link to a block that shares a byte with the range, or to the end. The lock is held. */
static HostBlock **find_overlap(Device *device, const void *data, uintptr_t size)
{
    HostBlock **link = &device->host_blocks;
    for (uintptr_t start = (uintptr_t)data; *link; link = &(*link)->next) {
        uintptr_t other = (uintptr_t)(*link)->data;
        if (start >= other ? start - other < (*link)->size : other - start < size)
            break;
    }
    return link;
}

static Status add_block(Device *device, void *data, int64_t size, bool is_ours)
{
    HostBlock *block = memory_allocate(sizeof *block);
    if (!block)
        return status_out_of_memory();
    *block = (HostBlock){.data = data, .size = (uintptr_t)max_int(size, 1), .is_ours = is_ours};
    pthread_mutex_lock(&device->lock.mutex);
    HostBlock **link = find_overlap(device, data, block->size);
    bool is_new = !*link;
    if (is_new)
        *link = block;
    pthread_mutex_unlock(&device->lock.mutex);
    if (is_new)
        return STATUS_OK;
    memory_free(block);
    return status_error(CODE_ALREADY_EXISTS, "part of the host memory is registered already");
}

static void drop_block(HostBlock **link)
{
    HostBlock *block = *link;
    *link = block->next;
    if (block->is_ours)
        memory_free(block->data);
    memory_free(block);
}

static Status remove_block(Device *device, void *data, bool is_ours)
{
    Status status = STATUS_OK;
    pthread_mutex_lock(&device->lock.mutex);
    HostBlock **link = find_overlap(device, data, 1);
    if (!*link || (*link)->data != data || (*link)->is_ours != is_ours)
        status = status_error(CODE_NOT_FOUND, "no host memory was %s at that address",
                              is_ours ? "allocated" : "registered");
    else if ((*link)->buffer_count > 0)
        status = status_error(CODE_FAILED_PRECONDITION, "a buffer still lies over the host memory");
    else
        drop_block(link);
    pthread_mutex_unlock(&device->lock.mutex);
    return status;
}

static Status check_size(int64_t size)
{
    if (size < 0)
        return status_error(CODE_INVALID_ARGUMENT, "the size %" PRId64 " is negative", size);
    return STATUS_OK;
}

Status host_memory_allocate(Device *device, int64_t size, void **out_data)
{
    TRY(check_size(size));
    void *data = size <= memory_budget_total() && page_pool_make_room(size)
                     ? memory_allocate_aligned((size_t)size)
                     : NULL;
    if (!data)
        return status_error(CODE_RESOURCE_EXHAUSTED,
                            "Out of memory allocating %" PRId64 " bytes on the host", size);
    Status status = add_block(device, data, size, true);
    if (status_failed(status))
        memory_free(data);
    else
        *out_data = data;
    return status;
}

Status host_memory_free(Device *device, void *data)
{
    return remove_block(device, data, true);
}

Status host_memory_register(Device *device, void *data, int64_t size)
{
    TRY(check_size(size));
    return add_block(device, data, size, false);
}

Status host_memory_unregister(Device *device, void *data)
{
    return remove_block(device, data, false);
}

static void release_block(void *block)
{
    ((HostBlock *)block)->buffer_count--;
}

Status host_memory_map(Device *device, void *data, Shape shape, Buffer **out_buffer)
{
    TRY(buffer_check_shape(shape));
    if (device->accelerator)
        return status_error(CODE_UNIMPLEMENTED,
                            "a buffer of this device cannot lie in host memory");
    uintptr_t size = (uintptr_t)shape_byte_size(shape);
    pthread_mutex_lock(&device->lock.mutex);
    HostBlock *block = *find_overlap(device, data, 1);
    bool fits = block && size <= block->size - (uintptr_t)((char *)data - block->data);
    if (fits)
        block->buffer_count++;
    pthread_mutex_unlock(&device->lock.mutex);
    if (!fits)
        return status_error(CODE_FAILED_PRECONDITION,
                            "the %" PRIuPTR " bytes do not lie in one block of registered memory",
                            size);
    Status status =
        buffer_wrap(device, shape, (ForeignMemory){data, true, release_block, block}, out_buffer);
    if (status_failed(status))
        release_block(block);
    return status;
}

void host_memory_clear(Device *device)
{
    while (device->host_blocks)
        drop_block(&device->host_blocks);
}
