#include "gpu/routine.h"

#include "base/integer.h"
#include "base/memory.h"

enum {
    ARGUMENTS_ON_STACK = 64,
    COMMAND_WORK = 20000, /* operations that a CPU does in the time that one launch takes */
};

Status run_open_slot(const GpuRun *run, int slot, size_t size, void (*empty)(void *contents),
                     void **out_contents)
{
    if (!run->slots[slot].contents)
        run->slots[slot] = (Slot){memory_allocate_zeroed(1, size), empty};
    *out_contents = run->slots[slot].contents;
    return *out_contents ? STATUS_OK : status_out_of_memory();
}

static Status enqueue_with(const Command *command, void *const *buffers, const GpuRun *run,
                           CUdeviceptr *values, CUdeviceptr **pointers)
{
    for (int i = 0; i < command->arguments.count; i++) {
        KernelArgument argument = command->arguments.at[i];
        CUdeviceptr base = argument.buffer == NO_BUFFER ? 0 : (CUdeviceptr)buffers[argument.buffer];
        values[i] = base + (CUdeviceptr)argument.offset;
        pointers[i] = &values[i];
    }
    return command->enqueue(command, run, pointers);
}

static Status enqueue(const Command *command, void *const *buffers, const GpuRun *run)
{
    size_t count = (size_t)command->arguments.count;
    if (count <= ARGUMENTS_ON_STACK) {
        CUdeviceptr values[ARGUMENTS_ON_STACK], *pointers[ARGUMENTS_ON_STACK];
        return enqueue_with(command, buffers, run, values, pointers);
    }
    CUdeviceptr *values = memory_allocate(count * (sizeof(CUdeviceptr) + sizeof(void *)));
    if (!values)
        return status_out_of_memory();
    Status status = enqueue_with(command, buffers, run, values, (CUdeviceptr **)(values + count));
    memory_free(values);
    return status;
}

static Status run_routine(const Operation *operation, void **buffers, const Execution *execution)
{
    const GpuRoutine *routine = (const GpuRoutine *)operation;
    for (int i = 0; i < routine->commands.count; i++)
        TRY(enqueue(routine->commands.at[i], buffers, (const GpuRun *)execution));
    return STATUS_OK;
}

GpuRoutine *routine_create(GpuGenerator *generator, const HloInstruction *instruction)
{
    GpuRoutine *routine = ARENA_NEW(generator->arena, GpuRoutine);
    *routine = (GpuRoutine){{run_routine},
                            .generator = generator,
                            .result_count = shape_leaf_count(instruction->shape)};
    for (int i = 0; i < instruction->operand_count; i++)
        routine->operand_count += shape_leaf_count(instruction->operands[i]->shape);
    return routine;
}

void routine_add(GpuRoutine *routine, const Command *command)
{
    VECTOR_PUSH(routine->generator->arena, &routine->commands, command);
    routine->operation.work += COMMAND_WORK;
}

const GpuRoutine *routine_of(const Operation *operation)
{
    return operation->run == run_routine ? (const GpuRoutine *)operation : NULL;
}

KernelArgument routine_scratch(GpuRoutine *routine, int64_t count, ElementType type)
{
    /* The size stops growing where no card could allocate it. */
    KernelArgument room = {routine->operand_count + routine->result_count, routine->scratch_used};
    int64_t size =
        round_up(min_int(count, MAX_ELEMENT_COUNT / 16) * type_size(type), MEMORY_ALIGNMENT);
    routine->scratch_used = min_int(room.offset + size, MAX_ELEMENT_COUNT);
    routine->operation.scratch_size =
        max_int(routine->operation.scratch_size, routine->scratch_used);
    return room;
}
