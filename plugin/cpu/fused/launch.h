/* How the threads share a kernel's range, and where each finds its part of the scratch block. */
#pragma once

#include "base/thread_pool.h"
#include "cpu/codegen.h"
#include "emit/emitter.h"

typedef struct {
    const Kernel *kernel;
    int64_t count, grain;
    int buffer_count;              /* before the scratch block */
    int64_t shared_size, own_size; /* of the scratch: for all the threads, and for each */
    int64_t part_size;             /* from launch_reserve() */
    bool has_part_for_each;        /* of the range, which is shorter than the threads are many */
} KernelLaunch;

/* Lays out the scratch block, and returns its size. */
int64_t launch_reserve(KernelLaunch *launch, int thread_count);
void launch_run(const KernelLaunch *launch, void **buffers, ThreadPool *pool);
/* `launch` lies in a copy that the image has adopted. */
void launch_freeze(Image *image, KernelLaunch *launch);

/* What the kernel sees. */
Array **launch_arrays(KirBuilder *builder, const KernelLaunch *launch);
KirValue *launch_own_scratch(KirBuilder *builder, const KernelLaunch *launch);
KirValue *launch_shared_scratch(KirBuilder *builder, const KernelLaunch *launch);
/* The entry after the scratch block in the table that launch_run() is given. */
KirValue *launch_constants(KirBuilder *builder, const KernelLaunch *launch);
