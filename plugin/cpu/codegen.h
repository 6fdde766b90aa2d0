/* Kernel IR to machine code. machine/ implements this, with the target's Machine. */
#pragma once

#include "cpu/target.h"
#include "kir/builder.h"
#include "plan/image.h"

typedef void KernelCode(void *const *buffers, int64_t begin, int64_t end);

typedef struct {
    KernelCode *code; /* set by code_module_finish() */
    int64_t offset;   /* set by code_module_export() */
} Kernel;

/* Adopts the kernel at `place`, if there is one. */
void kernel_freeze(Image *image, void *place);

/* The kernels of one executable, which share their pages and their constants. */
typedef struct CodeModule CodeModule;

/* The code is unmapped when `arena` is destroyed. `listing`, if not NULL, receives each kernel's
 * IR and disassembly. */
CodeModule *code_module_create(Arena *arena, const CpuTarget *target, Text *listing, bool perf_map);
/* A builder in `arena` that knows which optional ops the module's target has. */
KirBuilder *code_module_builder(CodeModule *module, Arena *arena, const char *name);
/* Generates code for `function`, which may be freed afterwards. */
Status code_module_add(CodeModule *module, KirFunction *function, const Kernel **out_kernel);
/* Makes the code executable, and no longer writable. */
Status code_module_finish(CodeModule *module, int64_t *out_code_size);

/* For an object file. Such a module ends with code_module_export(), and has no pages. */
CodeModule *code_module_create_for_object(Arena *arena, const CpuTarget *target, Text *listing);
/* See machine/exported.h. It lives in the module's arena. */
struct ExportedCode code_module_export(CodeModule *module);
