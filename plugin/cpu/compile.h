/* The CPU's compiler: from optimised HLO to a plan. */
#pragma once

#include "cpu/target.h"
#include "runtime/backend.h"

typedef struct {
    CpuTarget target;
    const PassObserver *observer; /* or NULL */
    bool perf_map;
    Text *memory_listing; /* if not NULL, receives the buffer assignment */
    Text *code_listing;   /* if not NULL, receives each kernel's IR and machine code */
} CpuCompileOptions;

/* Takes a module that has been through passes_optimize(), and fuses it. The plan and its code live
 * in the module's arena. */
Status cpu_compile(HloModule *module, const CpuCompileOptions *options, Plan *out_plan);
/* The same for a fixed target. It gives the object file, and a plan that only describes it. */
Status cpu_compile_object(HloModule *module, const CpuCompileOptions *options,
                          ObjectRequest request, BackendOutput *output);
