/* A dot is one product. */
#include "cpu/product/product.h"
#include "cpu/routine.h"

typedef struct {
    Routine routine;
    const Product *product;
} Dot;

bool routine_multiplies(ElementType lhs, ElementType rhs, ElementType result)
{
    return product_sum_type(lhs, rhs, result) != TYPE_COUNT;
}

static void run_dot(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    product_run(((const Dot *)routine)->product, buffers[0], buffers[1], buffers[2], buffers[3],
                pool);
}

/* Lists the result's dimensions in their order and then the contracted ones, in elements. */
static int list_dimensions(const HloInstruction *dot, DotStrides strides, Dimension *out)
{
    const HloDot *numbers = dot->attributes.dot;
    Shape lhs = dot->operands[0]->shape, rhs = dot->operands[1]->shape;
    int count = 0;
    for (; count < numbers->lhs_batch.count; count++) {
        int64_t left = numbers->lhs_batch.at[count], right = numbers->rhs_batch.at[count];
        out[count] = (Dimension){lhs.dims[left], {strides.lhs[left], strides.rhs[right]}};
    }
    for (int d = 0; d < lhs.rank; d++)
        if (int_list_find(numbers->lhs_batch, d) < 0 &&
            int_list_find(numbers->lhs_contracting, d) < 0)
            out[count++] = (Dimension){lhs.dims[d], {strides.lhs[d], 0}};
    for (int d = 0; d < rhs.rank; d++)
        if (int_list_find(numbers->rhs_batch, d) < 0 &&
            int_list_find(numbers->rhs_contracting, d) < 0)
            out[count++] = (Dimension){rhs.dims[d], {0, strides.rhs[d]}};
    for (int d = 0; d < count; d++)
        out[d].strides[ARRAY_RESULT] = strides.result[d];
    for (int i = 0; i < numbers->lhs_contracting.count; i++) {
        int64_t left = numbers->lhs_contracting.at[i], right = numbers->rhs_contracting.at[i];
        out[count++] = (Dimension){lhs.dims[left], {strides.lhs[left], strides.rhs[right]}};
    }
    return count;
}

Status routine_dot(const RoutineContext *context, const HloInstruction *dot, DotStrides strides,
                   const Routine **out_routine)
{
    Dimension dimensions[2 * MAX_RANK];
    ProductSpec spec = {
        .types = {dot->operands[0]->shape.type, dot->operands[1]->shape.type, dot->shape.type},
        .count = list_dimensions(dot, strides, dimensions),
        .dimensions = dimensions,
        .update = strides.accumulates ? UPDATE_ADD : UPDATE_STORE};
    if (!routine_multiplies(spec.types[0], spec.types[1], spec.types[2]))
        return hlo_error(dot, CODE_INTERNAL, "no routine multiplies these element types");
    for (int i = 0; i < spec.count; i++)
        for (int array = 0; array < ARRAY_COUNT; array++)
            dimensions[i].strides[array] *= type_size(spec.types[array]);

    Dot *planned = ARENA_NEW(context->arena, Dot);
    planned->product = product_plan(context->arena, context->target, &spec);
    planned->routine =
        (Routine){run_dot, planned->product->scratch_size, product_work(planned->product)};
    *out_routine = &planned->routine;
    return STATUS_OK;
}
