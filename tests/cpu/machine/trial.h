/* Builds a kernel, runs its machine code between guard pages, and compares with the interpreter. */
#pragma once

#include "base/integer.h"
#include "cpu/codegen.h"
#include "support/check.h"

/* The input is a page in four equal parts: of i32, i64, f32 and f64. The output is another. */
enum { INPUT, OUTPUT, TRIAL_BYTES = 4096, TRIAL_BEGIN = 2, TRIAL_END = 5 };

typedef struct {
    CpuTarget target;
    Arena *arena;
    CodeModule *module;
    KirBuilder *builder;
    Random random;
    int output_size;
    bool is_tame; /* its input has no infinities, NaNs or huge floats */
} Trial;

/* Calls `test` for each instruction set that this processor has. */
void for_each_target(void (*test)(Trial *trial));
/* The same, for every type of number that fits in a register. */
void for_each_type(void (*test)(Trial *trial, KirType type));

/* Starts a kernel, whose name should say enough to find the case again. */
KirBuilder *trial_begin(Trial *trial, const char *format, ...) PRINTF_LIKE(2);
/* Compiles it. The code lasts until the next kernel begins. */
KernelCode *trial_compile(Trial *trial, KirFunction *function);
/* Compiles it, and returns its IR and disassembly. */
const char *trial_listing(Trial *trial, KirFunction *function);
/* Asserts that it does what the interpreter does. Returns how many bytes of what was added by
 * trial_output() were specified. */
int trial_check(Trial *trial);

KirValue *trial_address(Trial *trial, int buffer, int64_t offset);
/* Some numbers from the input, edge cases among them. */
KirValue *trial_input(Trial *trial, KirType type);
/* Appends a value to the output; a pred as i32. */
void trial_output(Trial *trial, KirValue *value);

static inline KirAccess whole_access(KirType type)
{
    return (KirAccess){kir_scalar_size(type.scalar), .count = type.lanes, .stride = 1};
}

static inline bool trial_fits(const Trial *trial, KirType type)
{
    return type.lanes * kir_scalar_size(type.scalar) <= trial->target.vector_bytes;
}
