#include "cpu/old/axis.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/integer.h"

static int64_t least_stride(const Dimension *dimension)
{
    int64_t least = INT64_MAX;
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (dimension->strides[array])
            least = min_int(least, llabs(dimension->strides[array]));
    return least;
}

static bool lies_inside(const Dimension *a, const Dimension *b)
{
    if (least_stride(a) != least_stride(b))
        return least_stride(a) < least_stride(b);
    if (a->strides[ARRAY_RESULT] != b->strides[ARRAY_RESULT])
        return a->strides[ARRAY_RESULT] < b->strides[ARRAY_RESULT];
    return a->size > b->size;
}

static bool continues(const Dimension *inner, const Dimension *outer)
{
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (outer->strides[array] != inner->strides[array] * inner->size)
            return false;
    return true;
}

ProductAxis axis_arrange(Dimension *dimensions, int count)
{
    int sorted = 0;
    for (int i = 0; i < count; i++) {
        Dimension next = dimensions[i];
        if (next.size == 1)
            continue;
        int place = sorted++;
        for (; place > 0 && lies_inside(&next, &dimensions[place - 1]); place--)
            dimensions[place] = dimensions[place - 1];
        dimensions[place] = next;
    }
    if (!sorted)
        dimensions[0] = (Dimension){.size = 1};

    ProductAxis axis = {dimensions[0].size, 1, dimensions};
    for (int i = 1; i < sorted; i++) {
        axis.size *= dimensions[i].size;
        if (continues(&dimensions[axis.count - 1], &dimensions[i]))
            dimensions[axis.count - 1].size *= dimensions[i].size;
        else
            dimensions[axis.count++] = dimensions[i];
    }
    return axis;
}

int64_t axis_run(const ProductAxis *axis, ArrayRole array)
{
    int64_t run = axis->at[0].size, stride = axis_stride(axis, array);
    for (int i = 1; i < axis->count && axis->at[i].strides[array] == run * stride; i++)
        run *= axis->at[i].size;
    return run;
}

void axis_offsets(const ProductAxis *axis, ArrayRole array, int64_t first, int64_t count,
                  int64_t *out_offsets)
{
    int64_t run = axis_run(axis, array), stride = axis_stride(axis, array);
    int64_t left_in_run = run - (first < run ? first : first % run);
    for (int64_t done = 0; done < count; left_in_run = run) {
        int64_t offset = axis_offset(axis, array, first + done);
        for (int64_t end = min_int(count, done + left_in_run); done < end; done++, offset += stride)
            out_offsets[done] = offset;
    }
}
