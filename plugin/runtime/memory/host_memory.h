/* Host memory that a device can reach, so that buffers may lie over it with no copy. */
#pragma once

#include "runtime/memory/buffer.h"

/* A block is freed or unregistered by its start, and not while a buffer lies over it. */
Status host_memory_allocate(Device *device, int64_t size, void **out_data);
Status host_memory_free(Device *device, void *data);
Status host_memory_register(Device *device, void *data, int64_t size);
Status host_memory_unregister(Device *device, void *data);

/* A buffer over part of one block. The caller releases it. */
Status host_memory_map(Device *device, void *data, Shape shape, Buffer **out_buffer);

/* Forgets every block, and frees those that were allocated here. */
void host_memory_clear(Device *device);
