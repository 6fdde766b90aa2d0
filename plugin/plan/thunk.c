/* Running thunk sequences and their steps. */
#include "plan/thunk.h"
#include "base/memory.h"

enum { BUFFERS_ON_STACK = 64, COPY_GRAIN = 128 << 10 };

static void copy_range(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    char *const *buffers = context;
    memcpy(buffers[1] + begin, buffers[0] + begin, end - begin);
}

Status step_run(const Thunk *thunk, const Execution *execution)
{
    const Step *step = (const Step *)thunk;
    int count = step->operand_count + step->result_count + 2;
    void *on_stack[BUFFERS_ON_STACK];
    void **buffers =
        count < BUFFERS_ON_STACK ? on_stack : memory_allocate((count + 1) * sizeof(void *));
    if (!buffers)
        return status_out_of_memory();
    for (int i = 0; i < count; i++) {
        char *allocation = execution->allocations[step->slices[i].allocation];
        buffers[i] = allocation ? allocation + step->slices[i].offset : NULL;
    }

    Status status = STATUS_OK;
    if (step->operation)
        status = step->operation->run(step->operation, buffers, execution);
    else
        thread_pool_run(execution->pool, step->slices[0].size, COPY_GRAIN, copy_range, buffers);
    if (buffers != on_stack)
        memory_free(buffers);
    return status;
}

Status sequence_run(const Thunk *thunk, const Execution *execution)
{
    const ThunkSequence *sequence = (const ThunkSequence *)thunk;
    for (int i = 0; i < sequence->steps.count; i++) {
        const Step *step = &sequence->steps.at[i];
        bool is_leaf = !step->operation || !step->operation->has_thunks;
        const ThunkListener *listener = is_leaf ? execution->listener : NULL;
        if (listener)
            listener->begin(listener->context, &step->thunk);
        Status status = step_run(&step->thunk, execution);
        if (listener)
            listener->end(listener->context, &step->thunk);
        TRY(status);
    }
    return STATUS_OK;
}
