/* Routines are the ops that the CPU runs as written C instead of generated code. Each is planned
 * once for its shapes, in an arena, and may then run on many threads at once. No array is empty,
 * no result overlaps an operand, and a result is the same on any number of threads. */
#pragma once

#include "base/thread_pool.h"
#include "cpu/codegen.h"
#include "hlo/module.h"

typedef struct Routine Routine;

/* `buffers` holds the operands, then the results' leaves, then the scratch block. */
typedef void RoutineRun(const Routine *routine, void *const *buffers, ThreadPool *pool);

/* Each kind of routine begins with this. */
struct Routine {
    RoutineRun *run;
    int64_t scratch_size;
    int64_t work; /* roughly how many arithmetic operations */
    void (*freeze)(Image *image, void *place);
};

/* image_adopt(), which also deals with the Routine itself. `run` is its function's name. */
static inline void *routine_adopt(Image *image, void *place, size_t size, const char *run)
{
    Routine *routine = image_adopt(image, place, size);
    *routine = (Routine){0};
    image_name(image, &routine->run, run);
    return routine;
}

typedef struct {
    Arena *arena;
    const CpuTarget *target;
    CodeModule *code; /* for routines that generate a part of themselves */
} RoutineContext;

/* All take dense row-major arrays. Cholesky and triangular solve take f32, f64, c64 and c128. */
typedef Status RoutinePlanner(const RoutineContext *context, const HloInstruction *instruction,
                              const Routine **out_routine);

RoutinePlanner routine_cholesky, routine_triangular_solve;
RoutinePlanner routine_concatenate, routine_csr_dot, routine_fft, routine_sort, routine_top_k;
