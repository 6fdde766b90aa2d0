#include "gpu/gpu.h"

const Backend gpu_backend = {
    .device_name = "GPU",
    .accelerator = &gpu_accelerator,
    .optimize = passes_optimize,
    .compile = gpu_compile,
    .has_listings = true,
    .platform_name = "xla_exec_gpu",
    .describe = gpu_describe,
};
