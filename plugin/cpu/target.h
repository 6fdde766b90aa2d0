/* The processor that code is made for, and all that depends on its instruction set.
 *
 * A build has one folder that implements this header, base/float_mode.h and base/os/pause.h: x86/,
 * arm64/native/, or else generic/. Nothing else includes that folder's headers. */
#pragma once

#include "base/options.h"
#include "kir/builder.h"

typedef struct {
    Isa isa;          /* never ISA_NATIVE */
    const char *name; /* as the option `isa` spells it */
    int vector_bytes, vector_registers;
    int thread_count; /* the size of the pool that will run the code */
    bool is_foreign;  /* its code can be listed or written to a file here, but not run */

    /* For generated code. */
    const struct Machine *machine;
    KirHasOp *has_op;

    /* The routines' inner loops, which are templates in C that are compiled for each target. */
    const char *family; /* with which their names end */
    const struct FftKernels *fft_f32, *fft_f64;
    const struct OrderKernels *order;
} CpuTarget;

/* Fails with CODE_UNAVAILABLE if this processor lacks `isa`, or has none that we generate. */
Status cpu_target_detect(Isa isa, int thread_count, CpuTarget *out_target);

/* A target that does not depend on this processor, for an object file. ISA_NATIVE stands for the
 * oldest of this build's architecture. */
Status cpu_target_fixed(Isa isa, int thread_count, CpuTarget *out_target);

/* Whether this processor runs a fixed target's code. It is cheap, and makes no system call. */
bool cpu_target_is_here(Isa isa, bool has_byte_dots);

/* The foreign target for ISA_NEON or a later one, which every build has. */
CpuTarget cpu_target_arm64(Isa isa, int thread_count);
