#include "runtime/calls/linked_call.h"

#include "base/integer.h"
#include "base/memory.h"
#include "base/text.h"
#include "passes/pipeline.h"
#include "runtime/calls/lapack/lapack.h"
#include "runtime/calls/staging.h"

/* Its scratch block holds its arrays' descriptions, the staging block and the workspace. */
typedef struct {
    Operation operation;
    const LinkedTargets *targets;
    CustomCallRun *run; /* only in the image */
    Staging staging;
    void *state;
    int64_t staging_offset, workspace_offset;
} LinkedCall;

static CustomCall describe_call(const LinkedCall *linked, const Literal *arrays)
{
    return (CustomCall){.operand_count = linked->staging.operand_count,
                        .result_count = linked->staging.result_count,
                        .operands = arrays,
                        .results = arrays + linked->staging.operand_count,
                        .state = linked->state};
}

OperationRun IN_RUNTIME(run_linked_call);
Status run_linked_call(const Operation *operation, void **buffers, const Execution *execution)
{
    const LinkedCall *linked = (const LinkedCall *)operation;
    const Staging *staging = &linked->staging;
    int count = staging->operand_count + staging->result_count;
    char *scratch = buffers[count];
    Literal *arrays = buffers[count];
    for (int i = 0; i < count; i++)
        arrays[i] = (Literal){staging->arrays[i].shape, buffers[i]};
    CustomCall call = describe_call(linked, arrays);
    call.pool = execution->pool;
    call.workspace = scratch + linked->workspace_offset;

    staging_begin(staging, call.pool, arrays, scratch + linked->staging_offset);
    TRY(linked->run(NULL, &call));
    staging_end(staging, call.pool, arrays, buffers + staging->operand_count);
    return STATUS_OK;
}

static void freeze_call(Image *image, void *place)
{
    LinkedCall *linked = operation_adopt(image, place, sizeof *linked, "run_linked_call");
    if (!linked)
        return;
    staging_freeze(image, &linked->staging);
    image_name(image, &linked->run, linked->targets->run);
    linked->targets->freeze(image, &linked->state);
    linked->targets = NULL;
}

static Status check_linkable(Arena *arena, const HloInstruction *instruction)
{
    const char *need = hlo_op_is(instruction->op, IS_COLLECTIVE) ? "other devices" : "a device";
    if (instruction->op == HLO_CUSTOM_CALL) {
        const char *target = instruction->attributes.custom_call->target;
        if (strcmp(target, RANDOM_STATE_TARGET) == 0)
            need = "the global state of the op rng";
        else if (strstr(target, "python") && strstr(target, "callback"))
            need = text_format(arena, "the callback %s", target);
        else
            return STATUS_OK;
    }
    return status_error(CODE_UNIMPLEMENTED,
                        "it cannot be compiled into an object file, since it needs %s", need);
}

static Status plan(Arena *arena, const HloInstruction *instruction, const LinkedTargets *hosts,
                   int thread_count, LinkedCall *linked)
{
    TRY(check_linkable(arena, instruction));
    const HloCustomCall *attributes = instruction->attributes.custom_call;
    linked->targets = lapack_find_target(attributes->target, &(CustomCallTarget){0})
                          ? &lapack_linked_targets
                          : hosts;
    Staging *staging = &linked->staging;
    staging_list(arena, staging, instruction);
    TRY(staging_plan(arena, staging, attributes));

    CustomCall call = describe_call(linked, staging->arrays);
    call.instruction = instruction;
    int64_t count = staging->operand_count + staging->result_count, workspace_size = 0;
    TRY(linked->targets->plan(&call, arena, thread_count, &linked->state, &workspace_size));
    linked->staging_offset = round_up(count * (int64_t)sizeof(Literal) + 1, MEMORY_ALIGNMENT);
    linked->workspace_offset = linked->staging_offset + staging->size;
    linked->operation = (Operation){run_linked_call, linked->workspace_offset + workspace_size,
                                    .may_block = true, .freeze = freeze_call};
    return STATUS_OK;
}

Status linked_call_plan(Arena *arena, const HloInstruction *instruction, const LinkedTargets *hosts,
                        int thread_count, const Operation **out_operation)
{
    LinkedCall *linked = ARENA_NEW(arena, LinkedCall);
    *out_operation = &linked->operation;
    return hlo_annotate(instruction, plan(arena, instruction, hosts, thread_count, linked));
}
