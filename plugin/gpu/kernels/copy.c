#include "gpu/kernels/copy.h"

#include "gpu/kernels/kernel.h"

Status copy_strided(GpuRoutine *routine, ElementType type, KernelArgument target,
                    KernelArgument source, int axis_count, const CopyAxis *axes)
{
    int64_t dims[MAX_RANK];
    for (int i = 0; i < axis_count; i++)
        dims[i] = axes[i].size;
    Shape shape = {type, axis_count, .dims = dims};

    const Index *item;
    GpuKernel *kernel = kernel_for_each(routine, "copy", shape_element_count(shape), &item);
    IndexSpace *space = kernel->space;
    const Index **indices = index_unflatten(space, shape, item);
    const Index *to = index_constant(space, 0), *from = to;
    for (int i = 0; i < axis_count; i++) {
        to = index_add(space, to, indices[i], axes[i].target_stride);
        from = index_add(space, from, indices[i], axes[i].source_stride);
    }
    Element element = kernel_load(kernel_take(kernel, source), type, index_value(space, from));
    kernel_store(kernel_take(kernel, target), index_value(space, to), element);
    return kernel_launch_each(kernel);
}

/* For more operands than a fusion takes. Those of one shape share their kernels. */
Status gpu_plan_concatenate(GpuRoutine *routine, const HloInstruction *instruction)
{
    Shape shape = instruction->shape;
    int64_t rows = 1, start = 0;
    for (int d = 0; d < instruction->attributes.dimension; d++)
        rows *= shape.dims[d];
    for (int k = 0; k < instruction->operand_count; k++) {
        int64_t length = shape_element_count(instruction->operands[k]->shape) / rows;
        CopyAxis axes[] = {{rows, shape_element_count(shape) / rows, length}, {length, 1, 1}};
        TRY(copy_strided(routine, shape.type,
                         argument_at(routine_result(routine, 0), start, shape.type),
                         (KernelArgument){k}, 2, axes));
        start += length;
    }
    return STATUS_OK;
}
