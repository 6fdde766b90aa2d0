/* The operations that run generated code. */
#pragma once

#include "base/table.h"
#include "cpu/codegen.h"
#include "runtime/frame.h"

typedef struct {
    Arena *arena; /* the executable's */
    const CpuTarget *target;
    CodeModule *code;
} KernelContext;

/* For any fusion but a dot. */
Status fusion_kernel_create(const KernelContext *context, const HloComputation *body,
                            const Operation **out_operation);

/* Whether a while is small enough to be one kernel, with all the loops and branches inside it. */
bool loop_kernel_suits(const HloInstruction *loop);
Status loop_kernel_create(const KernelContext *context, Planner *planner,
                          const HloInstruction *loop, const Operation **out_operation);
