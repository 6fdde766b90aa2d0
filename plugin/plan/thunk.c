/* Running thunk sequences and their steps, and freezing them. */
#include "plan/thunk.h"

enum { COPY_GRAIN = 128 << 10 };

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
    const Operation *operation = step->operation;
    void **buffers = execution->table + (operation ? operation->nested_entries : 0);
    for (int i = 0; i < count; i++) {
        char *allocation = execution->allocations[step->slices[i].allocation];
        buffers[i] = allocation ? allocation + step->slices[i].offset : NULL;
    }
    if (operation)
        return operation->run(operation, buffers, execution);
    thread_pool_run(execution->pool, step->slices[0].size, COPY_GRAIN, copy_range, buffers);
    return STATUS_OK;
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

void *operation_adopt(Image *image, void *place, size_t size, const char *run)
{
    Operation *operation = image_adopt(image, place, size);
    if (!operation)
        return NULL;
    *operation = (Operation){.nested_entries = operation->nested_entries};
    IMAGE_CLEAR_PADDING(operation);
    image_name(image, &operation->run, run);
    return operation;
}

static void freeze_step(Image *image, Step *step)
{
    int count = step->operand_count + step->result_count + 2;
    step->thunk = (Thunk){0};
    step->shapes = NULL;
    IMAGE_CLEAR_PADDING(step);
    BufferSlice *slices = image_adopt(image, &step->slices, count * sizeof *slices);
    for (int i = 0; i < count; i++)
        IMAGE_CLEAR_PADDING(&slices[i]);
    if (step->operation)
        step->operation->freeze(image, &step->operation);
}

void sequence_freeze(Image *image, void *place)
{
    ThunkSequence *sequence = image_adopt(image, place, sizeof *sequence);
    if (!sequence)
        return;
    IMAGE_CLEAR_PADDING(sequence);
    image_name(image, &sequence->thunk.run, "sequence_run");
    sequence->aliases = NULL;
    Step *steps = image_adopt(image, &sequence->steps.at, sequence->steps.count * sizeof *steps);
    for (int i = 0; i < sequence->steps.count; i++)
        freeze_step(image, &steps[i]);
}
