#include "gpu/gpu.h"

#include "base/integer.h"
#include "passes/passes.h"

/* Expanded this early, what depends only on a matrix's pattern can be hoisted out of a loop. */
static const Pass early_expansion[] = {{"expand-csr-dots", pass_expand_csr_dots}};

static Status optimize(HloModule *module, const PassObserver *observer)
{
    TRY(passes_run(module, early_expansion, COUNT_OF(early_expansion), observer));
    return passes_optimize(module, observer);
}

const Backend gpu_backend = {
    .device_name = "GPU",
    .accelerator = &gpu_accelerator,
    .optimize = optimize,
    .compile = gpu_compile,
    .has_listings = true,
    .platform_name = "xla_exec_gpu",
    .describe = gpu_describe,
};
