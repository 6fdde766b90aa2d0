/* The layouts extension. The bytes of every buffer lie in row-major order, so any other layout that
 * a program or the host asks for is a label. Whatever gives the host the bytes of such a buffer
 * puts them in the label's order, and it is not viewed in place.
 *
 * A layout is its dimensions from minor to major, and then END. It lasts for ever. */
#include <stdio.h>

#include "base/memory.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/memory/strided.h"

enum { END = -1 };

/* The last n + 1 are the row-major layout of n dimensions. */
#define DOWN_8(n) n + 7, n + 6, n + 5, n + 4, n + 3, n + 2, n + 1, n
static const int64_t countdown[MAX_RANK + 1] = {DOWN_8(56), DOWN_8(48), DOWN_8(40),
                                                DOWN_8(32), DOWN_8(24), DOWN_8(16),
                                                DOWN_8(8),  DOWN_8(0),  END};

typedef struct LayoutLabel {
    struct LayoutLabel *older;
    IntList order;
    int64_t layout[];
} LayoutLabel;

/* The list only grows, so readers need no lock. */
static LayoutLabel *_Atomic newest;

static const int64_t *row_major(int rank)
{
    return countdown + MAX_RANK - rank;
}

Status pjrt_find_layout(int rank, IntList order, const int64_t **out_layout)
{
    *out_layout = row_major(rank);
    if (order.count == 0 || int_list_equal(order, (IntList){rank, *out_layout}))
        return STATUS_OK;
    LayoutLabel *label = atomic_load(&newest);
    while (label && !int_list_equal(label->order, order))
        label = label->older;
    if (!label) {
        label = memory_allocate(sizeof *label + (size_t)(order.count + 1) * sizeof(int64_t));
        if (!label)
            return status_out_of_memory();
        *label = (LayoutLabel){atomic_load(&newest), {order.count, label->layout}};
        memcpy(label->layout, order.at, (size_t)order.count * sizeof(int64_t));
        label->layout[order.count] = END;
        while (!atomic_compare_exchange_weak(&newest, &label->older, label))
            continue;
    }
    *out_layout = label->layout;
    return STATUS_OK;
}

/* The dimensions by rising stride. Where sizes of one leave it open, they keep row-major order. */
static IntList order_of_strides(Shape shape, const int64_t *strides, int64_t *order)
{
    for (int i = 0; i < shape.rank; i++) {
        int at = i, d = shape.rank - 1 - i;
        for (; at > 0 && strides[order[at - 1]] > strides[d]; at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
    return (IntList){shape.rank, order};
}

Status pjrt_read_layout(const PjrtLayout *layout, Shape shape, const int64_t **out_layout)
{
    int64_t strides[MAX_RANK], dense[MAX_RANK], order[MAX_RANK];
    *out_layout = row_major(shape.rank);
    if (!layout || shape.rank == 0)
        return STATUS_OK;
    TRY(pjrt_read_strides(layout, shape, strides));
    if (layout->kind == PJRT_LAYOUT_ORDER)
        return pjrt_find_layout(shape.rank, (IntList){shape.rank, layout->body.values}, out_layout);
    if (strided_is_row_major(shape, strides))
        return STATUS_OK;
    IntList sorted = order_of_strides(shape, strides, order);
    strided_from_layout(shape, sorted, dense);
    for (int d = 0; d < shape.rank; d++)
        if (shape.dims[d] > 1 && strides[d] != dense[d])
            return status_error(CODE_UNIMPLEMENTED,
                                "the strides of a device layout must leave no gap and no overlap");
    return pjrt_find_layout(shape.rank, sorted, out_layout);
}

void pjrt_label_buffer(Buffer *buffer, const int64_t *layout)
{
    buffer->layout_label = layout == row_major(buffer->shape.rank) ? NULL : layout;
}

static const int64_t *layout_of(const Buffer *buffer)
{
    return buffer->layout_label ? buffer->layout_label : row_major(buffer->shape.rank);
}

void pjrt_own_strides(const Buffer *buffer, Shape shape, int64_t *out_strides)
{
    strided_from_layout(shape, (IntList){shape.rank, layout_of(buffer)}, out_strides);
}

bool pjrt_is_relabelled(const Buffer *buffer)
{
    int64_t strides[MAX_RANK];
    if (!buffer->layout_label)
        return false;
    pjrt_own_strides(buffer, buffer->shape, strides);
    return !strided_is_row_major(buffer->shape, strides);
}

Status pjrt_buffer_order(PjrtGetLayout *args)
{
    const Buffer *buffer = args->object;
    args->layout.header = (PjrtHeader){PJRT_END_OF(PjrtLayout, kind)};
    args->layout.body =
        (PjrtLayoutBody){{sizeof(PjrtLayoutBody)}, layout_of(buffer), buffer->shape.rank};
    args->layout.kind = PJRT_LAYOUT_ORDER;
    return STATUS_OK;
}

Status pjrt_buffer_layout(PjrtGetObject *args)
{
    args->result = layout_of(args->object);
    return STATUS_OK;
}

Status pjrt_default_layout(PjrtDefaultLayout *args)
{
    if (args->rank > MAX_RANK)
        return status_error(CODE_INVALID_ARGUMENT, "an array has at most %d dimensions", MAX_RANK);
    args->layout = row_major((int)args->rank);
    return STATUS_OK;
}

/* As in HLO text: {2,1,0}. */
Status pjrt_layout_text(PjrtGetOwned *args)
{
    enum { ROOM = 3 * MAX_RANK + 3 };
    char *text = memory_allocate(ROOM);
    if (!text)
        return status_out_of_memory();
    size_t length = 0;
    text[length++] = '{';
    for (const int64_t *at = args->object; *at != END; at++)
        length +=
            (size_t)snprintf(text + length, ROOM - length, at[1] == END ? "%d" : "%d,", (int)*at);
    text[length++] = '}';
    *args = (PjrtGetOwned){args->header, args->object, text, length, text, memory_free};
    return STATUS_OK;
}
