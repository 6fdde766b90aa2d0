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

Status routine_dot(const RoutineContext *context, const HloInstruction *dot, DotStrides strides,
                   const Routine **out_routine)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    Dimension dimensions[MAX_CONTRACTION_AXES];
    ProductSpec spec = {
        .types = {dot->operands[0]->shape.type, dot->operands[1]->shape.type, dot->shape.type},
        .count = contraction.count,
        .dimensions = dimensions,
        .update = strides.accumulates ? UPDATE_ADD : UPDATE_STORE};
    if (!routine_multiplies(spec.types[0], spec.types[1], spec.types[2]))
        return hlo_error(dot, CODE_INTERNAL, "no routine multiplies these element types");

    const int64_t *layouts[ARRAY_COUNT] = {strides.lhs, strides.rhs, strides.result};
    for (int i = 0; i < contraction.count; i++) {
        const ContractionAxis *axis = &contraction.axes[i];
        dimensions[i].size = axis->size;
        for (ArrayRole array = 0; array < ARRAY_COUNT; array++)
            dimensions[i].strides[array] =
                contraction_stride(axis, array, layouts[array]) * type_size(spec.types[array]);
    }

    Dot *planned = ARENA_NEW(context->arena, Dot);
    planned->product = product_plan(context->arena, context->target, &spec);
    planned->routine =
        (Routine){run_dot, planned->product->scratch_size, product_work(planned->product)};
    *out_routine = &planned->routine;
    return STATUS_OK;
}
