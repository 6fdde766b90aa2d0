/* The GPU device, as the compiler's driver sees it. In a build without CUDA, each use of it fails
 * and says so. */
#pragma once

#include "passes/pipeline.h"
#include "runtime/device/description.h"
#include "runtime/executable.h"

extern const Accelerator gpu_accelerator;

DeviceDescription gpu_describe(const Device *device);

typedef struct {
    const Options *options;
    const Platform *platform; /* whose cards it is for, unless the options name an architecture */
    const PassObserver *observer; /* or NULL */
    Text *memory_listing;         /* if not NULL, receives the buffer assignment and the schedule */
    Text *code_listing; /* if not NULL, receives each kernel's IR, the CUDA C and the PTX */
    /* The image of an earlier compile, which saves running NVRTC if it is of the same source. */
    const void *image;
    size_t image_size;
} GpuCompileOptions;

/* Takes a module that has been through passes_optimize(), and fuses it. It needs no card. The plan
 * and the code live in the module's arena. */
Status gpu_compile(HloModule *module, const GpuCompileOptions *options, Plan *out_plan,
                   GpuCode *out_code);
