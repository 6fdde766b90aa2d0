/* The CPU's compiler: from optimised HLO to a plan. */
#pragma once

#include "cpu/target.h"
#include "passes/pipeline.h"
#include "plan/plan.h"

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
