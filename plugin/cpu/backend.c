#include "cpu/backend.h"

#include <stdio.h>

#include "cpu/compile.h"
#include "runtime/platform.h"

/* An object file's bytes must not depend on the machine, so it is for so many threads by default.
 */
enum { OBJECT_THREADS = 8 };

static Status compile(HloModule *module, const BackendRequest *request, BackendOutput *output)
{
    Isa isa = request->options->isa;
    CpuCompileOptions options = {
        .observer = request->observer,
        .perf_map = request->options->perf_map,
        .memory_listing = request->memory_listing,
        .code_listing = request->code_listing,
    };
    if (request->object.name) {
        int asked = request->options->threads;
        TRY(cpu_target_fixed(isa, asked ? asked : OBJECT_THREADS, &options.target));
        return cpu_compile_object(module, &options, request->object, output);
    }
    int thread_count = thread_pool_size(request->platform->pool);
    Status status = cpu_target_detect(isa, thread_count, &options.target);
    output->needs_evaluator = status_failed(status) && isa == ISA_NATIVE;
    if (status_failed(status)) {
        if (isa < ISA_NEON)
            return status;
        status_free(status);
        options.target = cpu_target_arm64(isa, thread_count);
    }
    status = cpu_compile(module, &options, &output->plan);
    output->needs_evaluator = status_code(status) == CODE_PERMISSION_DENIED;
    return status;
}

static DeviceDescription describe(const Device *device)
{
    DeviceDescription description = description_of_cpu();
    CpuTarget target;
    Status status = cpu_target_detect(device->platform->options.isa, 1, &target);
    if (!status_failed(status))
        snprintf(description.architecture, sizeof description.architecture, "%s", target.name);
    status_free(status);
    return description;
}

const Backend cpu_backend = {
    .device_name = "CPU",
    .optimize = passes_optimize,
    .compile = compile,
    .has_listings = true,
    .has_objects = true,
    .platform_name = "xla_exec",
    .describe = describe,
};
