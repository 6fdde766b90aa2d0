/* The operations that run generated code. */
#pragma once

#include "base/table.h"
#include "cpu/codegen.h"
#include "plan/thunk.h"

typedef struct {
    Arena *arena; /* the executable's */
    const CpuTarget *target;
    CodeModule *code;
    CodeModule *packers; /* for the kernels that run as the program compiles, or NULL */
} KernelContext;

/* For any fusion but a product. */
Status fusion_kernel_create(const KernelContext *context, const HloComputation *body,
                            const Operation **out_operation);

/* For a while that loop_kernel_suits(). */
Status loop_kernel_create(const KernelContext *context, Planner *planner,
                          const HloInstruction *loop, const Operation **out_operation);
