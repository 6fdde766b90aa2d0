#include "support/layouts.h"

#include "base/integer.h"
#include "eval/eval.h"
#include "hlo/build/builder.h"
#include "runtime/memory/strided.h"

/* The dimensions from the outermost in memory to the innermost. */
static IntList major_to_minor(Arena *arena, const HloPort *port, int rank)
{
    int64_t *order = ARENA_ARRAY(arena, int64_t, rank);
    for (int d = 0; d < rank; d++)
        order[d] = port->layout.count ? port->layout.at[rank - 1 - d] : d;
    return (IntList){rank, order};
}

static Status transpose(Arena *arena, Literal from, IntList permutation, void *target)
{
    HloBuilder builder = hlo_builder(hlo_computation_create(hlo_module_create(arena, NULL), NULL));
    HloInstruction *parameter = hlo_parameter(&builder, from.shape);
    TRY(hlo_builder_finish(&builder, hlo_transpose(&builder, parameter, permutation)));
    return eval_computation(builder.computation, NULL, &from.data, &target);
}

static Status allocate_on_host(LayoutCrossing crossing, Shape shape, Guarded **out_block)
{
    return guarded_allocate(crossing.arena, shape_byte_size(shape),
                            max_int(type_size(type_real_part(shape.type)), 1), crossing.side,
                            out_block);
}

Status layouts_bring_in(LayoutCrossing crossing, const HloPort *declared, const HloPort *compiled,
                        Literal value, void *target)
{
    if (declared->layout.count) {
        Guarded *host;
        IntList order = major_to_minor(crossing.arena, declared, value.shape.rank);
        TRY(allocate_on_host(crossing, value.shape, &host));
        TRY(transpose(crossing.arena, value, order, host->data));
        value.data = host->data;
    }
    int64_t strides[MAX_RANK];
    strided_from_layout(value.shape, compiled->layout, strides);
    strided_copy(crossing.pool, value.shape, target, NULL, value.data, strides);
    return STATUS_OK;
}

Status layouts_take_out(LayoutCrossing crossing, const HloPort *declared, const HloPort *compiled,
                        Literal *value)
{
    if (!declared->layout.count && !compiled->layout.count)
        return STATUS_OK;
    Shape shape = value->shape;
    Guarded *host;
    int64_t strides[MAX_RANK], stored_dims[MAX_RANK], inverse[MAX_RANK];
    TRY(allocate_on_host(crossing, shape, &host));
    strided_from_layout(shape, compiled->layout, strides);
    strided_copy(crossing.pool, shape, host->data, strides, value->data, NULL);
    if (!guarded_is_intact(host))
        return status_error(CODE_INTERNAL, "memory beside the host's array was written");

    IntList order = major_to_minor(crossing.arena, declared, shape.rank);
    for (int d = 0; d < shape.rank; d++) {
        stored_dims[d] = shape.dims[order.at[d]];
        inverse[order.at[d]] = d;
    }
    Literal stored = {{shape.type, shape.rank, .dims = stored_dims}, host->data};
    *value = literal_create(crossing.arena, shape);
    return transpose(crossing.arena, stored, (IntList){shape.rank, inverse}, value->data);
}
