/* A program's kernels, compiled. NVRTC takes most of a compile's time, so they are dealt into
 * several modules, which the pool's threads compile at once. */
#pragma once

#include "gpu/gpu.h"
#include "gpu/module.h"
#include "gpu/routine.h"

typedef struct {
    int count;
    ModuleSpec *modules;
    const int *homes; /* by kernel: which module has it */
} Code;

/* The architecture that the options name, or else one that all the platform's cards can run. */
Status code_find_arch(const GpuCompileOptions *options, int *out_arch);
/* Gives the same code in two forms, both in the generator's arena: one to load, and one to show and
 * to save. */
Status code_compile(const Generator *generator, const GpuCompileOptions *options, int arch,
                    Code *out_code, GpuCode *out_record);
