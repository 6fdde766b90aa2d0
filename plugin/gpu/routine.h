/* A routine is what the GPU makes of an instruction that only computes: a list of commands, each a
 * kernel or a library call, to put on one stream. It never waits for the card, so it can be part of
 * a graph. */
#pragma once

#include "base/table.h"
#include "gpu/cuda/card.h"
#include "plan/thunk.h"

/* Something that an executable makes on the card when it is first run, such as a library's plan.
 * Runs that overlap have slots of their own. */
typedef struct {
    void *contents;
    void (*empty)(void *contents); /* called with the card's context current */
} Slot;

/* One run of a GPU's plan. Its operations are given a pointer to the first member. */
typedef struct {
    Execution execution;
    Queues *queues;
    int stream; /* which of the queues' streams the current step is on */
    const CUfunction *kernels;
    Slot *slots;
    bool uses_graphs;
} GpuRun;

static inline CUstream run_stream(const GpuRun *run)
{
    return run->queues->streams[run->stream];
}

/* A slot's `size` bytes, which begin as zeros. `empty` releases what they hold, but not them. */
Status run_open_slot(const GpuRun *run, int slot, size_t size, void (*empty)(void *contents),
                     void **out_contents);

typedef struct {
    int number, threads;
    const char *name;
    const char *text; /* its parameters and its body, in CUDA C */
} KernelSource;

/* What the routines of one program share while they are planned. */
typedef struct {
    Arena *arena; /* the executable's */
    HloModule *module;
    Text *listing; /* if not NULL, receives each kernel's IR */
    VECTOR(const KernelSource *) kernels;
    Table known_kernels;
    int slot_count;
    bool needs[LIBRARY_COUNT];
} GpuGenerator;

/* An address in one of an operation's buffers. With no buffer, the offset is simply a number. */
typedef struct {
    int buffer;
    int64_t offset;
} KernelArgument;

enum { NO_BUFFER = -1 };

/* Each kind of command begins with this. */
typedef struct Command {
    /* `arguments` points to the value of each, as the driver likes it. */
    Status (*enqueue)(const struct Command *command, const GpuRun *run, CUdeviceptr **arguments);
    VECTOR(KernelArgument) arguments;
} Command;

typedef struct Enclosure Enclosure;

typedef struct {
    Operation operation;
    VECTOR(const Command *) commands;

    /* For planning only. */
    GpuGenerator *generator;
    int operand_count, result_count;
    int64_t scratch_used; /* set it back to use that memory again */
    Enclosure *enclosure; /* if not NULL, its kernels are written inside another: see kernel.h */
} GpuRoutine;

GpuRoutine *routine_create(GpuGenerator *generator, const HloInstruction *instruction);
void routine_add(GpuRoutine *routine, const Command *command);
/* NULL for another kind of operation. */
const GpuRoutine *routine_of(const Operation *operation);

static inline KernelArgument routine_result(const GpuRoutine *routine, int index)
{
    return (KernelArgument){routine->operand_count + index};
}

/* Room for `count` elements in the scratch block. */
KernelArgument routine_scratch(GpuRoutine *routine, int64_t count, ElementType type);

static inline KernelArgument argument_at(KernelArgument array, int64_t index, ElementType type)
{
    return (KernelArgument){array.buffer, array.offset + index * type_size(type)};
}

/* Each adds the commands for its op to a new routine. No array is empty. */
typedef Status GpuRoutinePlanner(GpuRoutine *routine, const HloInstruction *instruction);

GpuRoutinePlanner gpu_plan_fusion, gpu_plan_concatenate, gpu_plan_convolution, gpu_plan_fft;
GpuRoutinePlanner gpu_plan_sort, gpu_plan_cholesky, gpu_plan_triangular_solve;

/* The largest matrices that the last two take. */
enum { LARGEST_CHOLESKY = 32, LARGEST_SOLVE = 64 };
