/* Compiled code as bytes: making it with NVRTC, and giving it to the driver. */
#pragma once

#include "base/text.h"
#include "base/thread_pool.h"
#include "gpu/cuda/libraries.h"
#include "gpu/module.h"

/* Loads a module into the current context. */
Status image_load(ModuleSpec spec, CUmodule *out_module);

/* The newest architecture that NVRTC knows and a card of `arch` can run. With `is_exact`, it fails
 * unless that is `arch` itself. NVRTC must be loaded. */
Status image_choose_arch(Arena *arena, int arch, bool is_exact, int *out_arch);
/* Compiles each source of CUDA C to both forms, on the pool's threads. The forms are in `arena`. */
Status image_compile(Arena *arena, ThreadPool *pool, int count, const char *const *sources,
                     int arch, ModuleSpec *out_specs);
