/* A copy is reduced to as few axes as it can be, and ends in a plane of rows and columns. When the
 * two arrays disagree about which axis is innermost, the plane is walked in cache-sized tiles. */
#include "runtime/memory/strided.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "runtime/shape_label.h"

enum { TILE = 32, GRAIN_SIZE = 256 << 10 };

typedef struct {
    int64_t count, target_stride, source_stride;
} StridedAxis;

typedef struct {
    char *target;
    const char *source;
    int64_t run_size; /* bytes that are adjacent in both arrays */
    StridedAxis rows, columns;
    int outer_count;
    StridedAxis outer[MAX_RANK]; /* innermost first */
} StridedCopy;

static inline __attribute__((always_inline)) void copy_band_of(size_t run_size, char *target,
                                                               const char *source, StridedAxis rows,
                                                               StridedAxis columns)
{
    for (int64_t first = 0; first < columns.count; first += TILE) {
        int64_t last = min_int(first + TILE, columns.count);
        for (int64_t row = 0; row < rows.count; row++)
            for (int64_t column = first; column < last; column++)
                memcpy(target + row * rows.target_stride + column * columns.target_stride,
                       source + row * rows.source_stride + column * columns.source_stride,
                       run_size);
    }
}

/* A constant size makes each memcpy() a single move. */
static void copy_band(int64_t run_size, char *target, const char *source, StridedAxis rows,
                      StridedAxis columns)
{
    switch (run_size) {
    case 1: copy_band_of(1, target, source, rows, columns); break;
    case 2: copy_band_of(2, target, source, rows, columns); break;
    case 4: copy_band_of(4, target, source, rows, columns); break;
    case 8: copy_band_of(8, target, source, rows, columns); break;
    case 16: copy_band_of(16, target, source, rows, columns); break;
    default: copy_band_of((size_t)run_size, target, source, rows, columns); break;
    }
}

/* A band is up to TILE rows of one plane. */
static void copy_bands(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const StridedCopy *copy = context;
    int64_t bands_per_plane = divide_up(copy->rows.count, TILE);
    for (int64_t band = begin; band < end; band++) {
        int64_t row = band % bands_per_plane * TILE, plane = band / bands_per_plane;
        int64_t to = row * copy->rows.target_stride, from = row * copy->rows.source_stride;
        for (const StridedAxis *axis = copy->outer; axis < copy->outer + copy->outer_count;
             axis++) {
            to += plane % axis->count * axis->target_stride;
            from += plane % axis->count * axis->source_stride;
            plane /= axis->count;
        }
        StridedAxis rows = copy->rows;
        rows.count = min_int(TILE, rows.count - row);
        copy_band(copy->run_size, copy->target + to, copy->source + from, rows, copy->columns);
    }
}

static StridedAxis remove_axis(StridedCopy *copy, int index)
{
    if (copy->outer_count == 0)
        return (StridedAxis){.count = 1};
    StridedAxis axis = copy->outer[index];
    copy->outer_count--;
    memmove(&copy->outer[index], &copy->outer[index + 1],
            (size_t)(copy->outer_count - index) * sizeof axis);
    return axis;
}

/* Keeps the axes in the order in which the target lays them out. */
static void insert_axis(StridedCopy *copy, StridedAxis axis)
{
    int at = copy->outer_count++;
    for (; at > 0 && llabs(copy->outer[at - 1].target_stride) > llabs(axis.target_stride); at--)
        copy->outer[at] = copy->outer[at - 1];
    copy->outer[at] = axis;
}

static void choose_plane(StridedCopy *copy)
{
    for (int i = copy->outer_count - 1; i > 0; i--) {
        StridedAxis *inner = &copy->outer[i - 1], *outer = &copy->outer[i];
        if (outer->target_stride == inner->count * inner->target_stride &&
            outer->source_stride == inner->count * inner->source_stride)
            inner->count *= remove_axis(copy, i).count;
    }
    if (copy->outer_count > 0 && copy->outer[0].target_stride == copy->run_size &&
        copy->outer[0].source_stride == copy->run_size)
        copy->run_size *= remove_axis(copy, 0).count;

    copy->columns = remove_axis(copy, 0);
    int nearest = 0;
    for (int i = 1; i < copy->outer_count; i++)
        if (llabs(copy->outer[i].source_stride) < llabs(copy->outer[nearest].source_stride))
            nearest = i;
    copy->rows = remove_axis(copy, nearest);
}

void strided_copy(ThreadPool *pool, Shape shape, void *target, const int64_t *target_strides,
                  const void *source, const int64_t *source_strides)
{
    if (shape_byte_size(shape) == 0)
        return;
    StridedCopy copy = {target, source, .run_size = type_size(shape.type)};
    int64_t dense = copy.run_size;
    for (int d = shape.rank - 1; d >= 0; dense *= shape.dims[d--])
        if (shape.dims[d] > 1)
            insert_axis(&copy,
                        (StridedAxis){shape.dims[d], target_strides ? target_strides[d] : dense,
                                      source_strides ? source_strides[d] : dense});
    choose_plane(&copy);

    int64_t band_count = divide_up(copy.rows.count, TILE);
    for (int i = 0; i < copy.outer_count; i++)
        band_count *= copy.outer[i].count;
    int64_t grain = divide_up(GRAIN_SIZE, divide_up(dense, band_count));
    thread_pool_run(pool, band_count, grain, copy_bands, &copy);
}

void strided_from_layout(Shape shape, IntList minor_to_major, int64_t *out_strides)
{
    int64_t stride = type_size(shape.type);
    for (int i = 0; i < shape.rank; i++) {
        int64_t d = minor_to_major.count ? minor_to_major.at[i] : shape.rank - 1 - i;
        out_strides[d] = stride;
        stride *= shape.dims[d];
    }
}

Status strided_check_layout(Shape shape, IntList minor_to_major)
{
    bool is_valid = minor_to_major.count == 0 || minor_to_major.count == shape.rank;
    for (int d = 0; is_valid && d < minor_to_major.count; d++)
        is_valid = int_list_find(minor_to_major, d) >= 0;
    if (is_valid)
        return STATUS_OK;
    return status_error(CODE_INVALID_ARGUMENT, "the layout of %s must name each dimension once",
                        shape_label(shape).text);
}

bool strided_is_row_major(Shape shape, const int64_t *strides)
{
    if (!strides || shape_byte_size(shape) == 0)
        return true;
    int64_t dense = type_size(shape.type);
    for (int d = shape.rank - 1; d >= 0; dense *= shape.dims[d--])
        if (shape.dims[d] > 1 && strides[d] != dense)
            return false;
    return true;
}
