#include "eval/walk.h"

#include <string.h>

void walk_start(Walk *walk)
{
    walk->rank = 0;
    walk->count = 1;
    walk->offset = 0;
}

void walk_add(Walk *walk, int64_t size, int64_t stride)
{
    walk->dims[walk->rank] = size;
    walk->strides[walk->rank] = stride;
    walk->index[walk->rank++] = 0;
    walk->count *= size;
}

void walk_add_listed(Walk *walk, Shape shape, IntList dimensions)
{
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    for (int i = 0; i < dimensions.count; i++)
        walk_add(walk, shape.dims[dimensions.at[i]], strides[dimensions.at[i]]);
}

void walk_add_others(Walk *walk, Shape shape, DimSet left_out)
{
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    for (int d = 0; d < shape.rank; d++)
        if (!(left_out >> d & 1))
            walk_add(walk, shape.dims[d], strides[d]);
}

void walk_array(Walk *walk, Shape shape)
{
    walk_start(walk);
    walk_add_others(walk, shape, 0);
}

static inline void copy_elements(int size, Walk *to, char *target, Walk *from, const char *source)
{
    for (int64_t i = 0; i < to->count; i++, walk_next(to), walk_next(from))
        memcpy(target + to->offset * size, source + from->offset * size, size);
}

void walk_copy(ElementType type, Walk *to, void *target, Walk *from, const void *source)
{
    /* A constant size turns each memcpy into a move. */
    switch (type_size(type)) {
    case 1: copy_elements(1, to, target, from, source); break;
    case 2: copy_elements(2, to, target, from, source); break;
    case 4: copy_elements(4, to, target, from, source); break;
    case 8: copy_elements(8, to, target, from, source); break;
    default: copy_elements(type_size(type), to, target, from, source); break;
    }
}

int64_t walk_window_offset(HloWindow window, const Walk *input, const int64_t *position,
                           const int64_t *tap)
{
    int64_t offset = 0;
    for (int d = 0; d < window.count; d++) {
        const HloWindowDimension *dimension = &window.at[d];
        int64_t index = position[d] * dimension->stride + tap[d] * dimension->window_dilation -
                        dimension->pad_low;
        if (dimension->base_dilation > 1) {
            if (index % dimension->base_dilation)
                return -1;
            index /= dimension->base_dilation;
        }
        if (index < 0 || index >= input->dims[d])
            return -1;
        offset += index * input->strides[d];
    }
    return offset;
}
