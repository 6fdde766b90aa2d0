/* Types, shapes and strides in PJRT's terms. */
#include "base/integer.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/memory/strided.h"

/* In the order of PJRT's numbers, which start at one. */
static const ElementType types[] = {
    TYPE_PRED,   TYPE_S8,       TYPE_S16,           TYPE_S32,        TYPE_S64,
    TYPE_U8,     TYPE_U16,      TYPE_U32,           TYPE_U64,        TYPE_F16,
    TYPE_F32,    TYPE_F64,      TYPE_BF16,          TYPE_C64,        TYPE_C128,
    TYPE_F8E5M2, TYPE_F8E4M3FN, TYPE_F8E4M3B11FNUZ, TYPE_F8E5M2FNUZ, TYPE_F8E4M3FNUZ,
    TYPE_S4,     TYPE_U4,       TYPE_TOKEN,         TYPE_S2,         TYPE_U2,
    TYPE_F8E4M3, TYPE_F8E3M4,   TYPE_F8E8M0FNU,     TYPE_F4E2M1FN,   TYPE_S1,
    TYPE_U1,     TYPE_F6E2M3FN, TYPE_F6E3M2FN,      TYPE_F8E5M3FNU,
};

int pjrt_type_number(ElementType type)
{
    for (int i = 0; i < COUNT_OF(types); i++)
        if (types[i] == type)
            return i + 1;
    return 0;
}

Status pjrt_read_shape(int type, const int64_t *dims, size_t rank, Shape *out_shape)
{
    if (type < 1 || type > COUNT_OF(types))
        return status_error(CODE_INVALID_ARGUMENT, "%d is not an element type that we know", type);
    *out_shape = (Shape){types[type - 1], rank < INT32_MAX ? (int)rank : INT32_MAX, .dims = dims};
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
