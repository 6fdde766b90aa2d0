/* A module's code, for an object file. Offsets count from its first kernel, so those of the
 * constants and the veneers are negative. */
#pragma once

#include "cpu/codegen.h"
#include "cpu/machine/assembler.h"

enum { CODE_ALIGNMENT = 64 };

typedef struct {
    Kernel *kernel;
    const char *name; /* only for the perf map and for object files */
    int begin, end;
    int rule_count;
    FrameRule *rules; /* the epilogue's, and then the prologue's */
} Placement;

typedef struct ExportedCode {
    uint8_t *bytes;
    int size, origin; /* the second is where offset zero lies among the bytes */
    int kernel_count, veneer_count;
    const Placement *kernels;
    const Veneer *veneers;
    bool has_byte_dots;
} ExportedCode;
