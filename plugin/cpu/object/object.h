/* A compiled program as an object file: its kernels, its constants, and the image of its plan. */
#pragma once

#include "base/pieces.h"
#include "cpu/codegen.h"
#include "plan/plan.h"

/* What the image begins with. */
typedef struct {
    Plan plan;
    Isa isa;
    bool has_byte_dots;
    int thread_count;
} FrozenModel;

/* The file defines NAME_run() and NAME_run_parallel(). It borrows the plan's constants. */
Pieces object_write(Arena *arena, const char *name, const CpuTarget *target, CodeModule *code,
                    Plan *plan);
