/* The module loader: a host's own compiled code on a card, with its kernels and its globals. */
#pragma once

#include "runtime/device/stream.h"
#include "runtime/memory/buffer.h"

/* One module, in either form or both. The cubin is tried first. A cubin of no bytes, and PTX that
 * is NULL or empty, count as absent. */
typedef struct {
    const void *cubin;
    size_t cubin_size;
    const char *ptx;
} ModuleSpec;

typedef struct GpuModule GpuModule;
typedef struct GpuFunction GpuFunction;

/* Keeps no pointer into `spec`. The caller releases the module. */
Status gpu_module_load(Device *device, ModuleSpec spec, GpuModule **out_module);
/* Its globals' buffers and its launches in flight keep it loaded. NULL is allowed. */
void gpu_module_release(GpuModule *module);

/* The function belongs to the module. */
Status gpu_module_find_function(GpuModule *module, const char *name, GpuFunction **out_function);
/* A u8 array over the variable's memory. The caller releases it. */
Status gpu_module_find_global(GpuModule *module, const char *name, Buffer **out_buffer);

/* A buffer, which the kernel receives as a pointer, or else the bytes of a value. */
typedef struct {
    Buffer *buffer;
    const void *value;
    size_t size;
} LaunchArgument;

typedef struct {
    uint32_t grid[3], block[3];
    uint32_t shared_size; /* of dynamic shared memory, in bytes */
    int argument_count;
    const LaunchArgument *arguments; /* they are copied */
} Launch;

/* Runs a kernel once its buffers are ready: in the order of `stream`, or for NULL before the call
 * returns. */
Status gpu_launch(Stream *stream, GpuFunction *function, const Launch *launch);
