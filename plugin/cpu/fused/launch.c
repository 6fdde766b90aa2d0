#include "cpu/fused/launch.h"

#include "base/integer.h"
#include "base/memory.h"

/* A thread's part of the scratch block begins with a table of its own: the buffers, and then these.
 */
enum { SHARED_SCRATCH, CONSTANTS, OWN_SCRATCH, EXTRA_COUNT };

static int64_t table_size(const KernelLaunch *launch)
{
    return round_up((launch->buffer_count + EXTRA_COUNT) * (int64_t)sizeof(void *),
                    MEMORY_ALIGNMENT);
}

int64_t launch_reserve(KernelLaunch *launch, int thread_count)
{
    launch->part_size = launch->own_size > 0 ? table_size(launch) + launch->own_size : 0;
    launch->has_part_for_each = launch->count < thread_count;
    return launch->shared_size + launch->part_size * min_int(launch->count, thread_count);
}

typedef struct {
    const KernelLaunch *launch;
    void **buffers;
} LaunchCall;

static void run_range(void *context, int64_t begin, int64_t end, int worker)
{
    const LaunchCall *call = context;
    const KernelLaunch *launch = call->launch;
    void **buffers = call->buffers;
    if (launch->part_size > 0) {
        char *own = (char *)buffers[launch->buffer_count] + launch->shared_size +
                    (launch->has_part_for_each ? begin : worker) * launch->part_size;
        buffers =
            memcpy(own, (void *)buffers, (launch->buffer_count + OWN_SCRATCH) * sizeof(void *));
        buffers[launch->buffer_count + OWN_SCRATCH] = own + table_size(launch);
    }
    launch->kernel->code(buffers, begin, end);
}

void launch_run(const KernelLaunch *launch, void **buffers, ThreadPool *pool)
{
    LaunchCall call = {launch, buffers};
    if (launch->count <= launch->grain)
        run_range(&call, 0, launch->count, 0);
    else
        thread_pool_run(pool, launch->count, launch->grain, run_range, &call);
}

void launch_freeze(Image *image, KernelLaunch *launch)
{
    IMAGE_CLEAR_PADDING(launch);
    kernel_freeze(image, &launch->kernel);
}

Array **launch_arrays(KirBuilder *builder, const KernelLaunch *launch)
{
    Array **arrays = ARENA_ARRAY(kir_arena(builder), Array *, launch->buffer_count);
    for (int i = 0; i < launch->buffer_count; i++) {
        arrays[i] = ARENA_NEW(kir_arena(builder), Array);
        arrays[i]->address = kir_buffer(builder, i);
    }
    return arrays;
}

KirValue *launch_own_scratch(KirBuilder *builder, const KernelLaunch *launch)
{
    return kir_buffer(builder, launch->buffer_count + OWN_SCRATCH);
}

KirValue *launch_shared_scratch(KirBuilder *builder, const KernelLaunch *launch)
{
    return kir_buffer(builder, launch->buffer_count + SHARED_SCRATCH);
}

KirValue *launch_constants(KirBuilder *builder, const KernelLaunch *launch)
{
    return kir_buffer(builder, launch->buffer_count + CONSTANTS);
}
