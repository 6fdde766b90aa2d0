/* The GPU device of a build that found no CUDA headers. No card is ever opened and no module
 * loaded, so nothing reaches the functions that take one. */
#include "gpu/gpu.h"
#include "gpu/module.h"

static Status absent(void)
{
    return status_error(CODE_UNAVAILABLE,
                        "this xla-exec was built without GPU support: install the CUDA Toolkit, "
                        "and configure with --with-cuda");
}

static Status count_devices(const Options *options, int *out_count)
{
    (void)options;
    *out_count = 0;
    return absent();
}

const Accelerator gpu_accelerator = {.count_devices = count_devices};

DeviceDescription gpu_describe(const Device *device)
{
    (void)device;
    return (DeviceDescription){0};
}

Status gpu_compile(HloModule *module, const BackendRequest *request, BackendOutput *output)
{
    (void)module, (void)request, (void)output;
    return absent();
}

Status gpu_module_load(Device *device, ModuleSpec spec, GpuModule **out_module)
{
    (void)device, (void)spec, (void)out_module;
    return absent();
}

void gpu_module_release(GpuModule *module)
{
    (void)module;
}

Status gpu_module_find_function(GpuModule *module, const char *name, GpuFunction **out_function)
{
    (void)module, (void)name, (void)out_function;
    return absent();
}

Status gpu_module_find_global(GpuModule *module, const char *name, Buffer **out_buffer)
{
    (void)module, (void)name, (void)out_buffer;
    return absent();
}

Status gpu_launch(Stream *stream, GpuFunction *function, const Launch *launch)
{
    (void)stream, (void)function, (void)launch;
    return absent();
}
