/* The parts of an object file that no backend bears on: its weights, its names and its header. */
#pragma once

#include "compiler/compiler.h"

/* Checks the executable's recipe, and makes its weights constants. `module` has just been through
 * passes_prepare(). */
Status object_prepare(HloModule *module, Executable *executable);

/* The function that stands for a custom call's target. */
const char *object_kernel_symbol(Arena *arena, const char *target);

typedef struct {
    const char *target, *symbol;
} ObjectKernel;
typedef VECTOR(ObjectKernel) ObjectKernels;

/* Each target of the module's custom calls, once. */
ObjectKernels object_list_kernels(Arena *arena, const HloModule *module);

/* For C and C++: object_header.c */
void object_print_header(Text *text, const Executable *executable);
