/* Types, shapes and strides in PJRT's terms. */
#include "base/integer.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/memory/strided.h"

Status pjrt_read_shape(int number, const int64_t *dims, size_t rank, Shape *out_shape)
{
    ElementType type;
    if (!type_from_pjrt_number(number, &type))
        return status_error(CODE_INVALID_ARGUMENT, "%d is not an element type that we know",
                            number);
    *out_shape = (Shape){type, rank < INT32_MAX ? (int)rank : INT32_MAX, .dims = dims};
    return buffer_check_shape(*out_shape);
}

Status pjrt_read_strides(const PjrtLayout *layout, Shape shape, int64_t *out_strides)
{
    if (!layout || shape.rank == 0) {
        strided_from_layout(shape, (IntList){0}, out_strides);
        return STATUS_OK;
    }
    if (layout->body.count != (size_t)shape.rank || !layout->body.values)
        return status_error(CODE_INVALID_ARGUMENT, "a layout of %zu dimensions, for an array of %d",
                            layout->body.count, shape.rank);
    if (layout->kind == PJRT_LAYOUT_STRIDES) {
        memcpy(out_strides, layout->body.values, layout->body.count * sizeof *out_strides);
        return STATUS_OK;
    }
    if (layout->kind != PJRT_LAYOUT_ORDER)
        return status_error(CODE_INVALID_ARGUMENT, "%d is not a kind of layout", layout->kind);
    if (layout->body.tile_count > 0)
        return status_error(CODE_UNIMPLEMENTED, "xla_exec has no tiled layouts");
    IntList order = {shape.rank, layout->body.values};
    TRY(strided_check_layout(shape, order));
    strided_from_layout(shape, order, out_strides);
    return STATUS_OK;
}

Status pjrt_check_row_major(const PjrtLayout *layout, Shape shape)
{
    int64_t strides[MAX_RANK];
    TRY(pjrt_read_strides(layout, shape, strides));
    if (!strided_is_row_major(shape, strides))
        return status_error(CODE_UNIMPLEMENTED, "an array's raw bytes must be row-major");
    return STATUS_OK;
}
