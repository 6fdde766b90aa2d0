#include "cpu/product/copy.h"

#include <string.h>

#include "base/integer.h"

enum { BYTES_WORTH_A_THREAD = 32 * 1024, PART_ROWS = 256 };

/* Removes the dimension that is innermost in `array`. */
static Dimension take_innermost(Dimension *dimensions, int *count, ArrayRole array)
{
    if (!*count)
        return (Dimension){.size = 1};
    int best = 0;
    for (int i = 1; i < *count; i++)
        if (dimensions[i].strides[array] < dimensions[best].strides[array])
            best = i;
    Dimension taken = dimensions[best];
    dimensions[best] = dimensions[--*count];
    return taken;
}

const Copy *copy_plan(Arena *arena, Mover mover, const Dimension *dimensions, int count)
{
    Dimension *left = ARENA_ARRAY(arena, Dimension, count + 1);
    memcpy(left, dimensions, count * sizeof *left);
    count = axis_arrange(left, count).count;

    Copy *copy = ARENA_NEW(arena, Copy);
    copy->mover = mover;
    copy->columns = take_innermost(left, &count, ARRAY_RESULT);
    copy->rows = take_innermost(left, &count, ARRAY_LHS);
    copy->others = axis_arrange(left, count);
    copy->row_parts = divide_up(copy->rows.size, PART_ROWS);
    return copy;
}

typedef struct {
    const Copy *copy;
    char *to, *from;
} CopyCall;

static Matrix matrix_in(const Copy *copy, char *base, ArrayRole array, int64_t index)
{
    return (Matrix){base + axis_offset(&copy->others, array, index), copy->rows.strides[array],
                    copy->columns.strides[array]};
}

static void copy_parts(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const CopyCall *call = context;
    const Copy *copy = call->copy;
    for (int64_t part = begin; part < end; part++) {
        int64_t index = part / copy->row_parts, row = part % copy->row_parts * PART_ROWS;
        move_matrix(&copy->mover, matrix_at(matrix_in(copy, call->to, ARRAY_RESULT, index), row, 0),
                    matrix_at(matrix_in(copy, call->from, ARRAY_LHS, index), row, 0),
                    min_int(copy->rows.size - row, PART_ROWS), copy->columns.size);
    }
}

void copy_run(const Copy *copy, void *to, const void *from, ThreadPool *pool)
{
    int64_t size = min_int(copy->rows.size, PART_ROWS) * copy->columns.size * copy->mover.to_size;
    thread_pool_run(pool, copy->others.size * copy->row_parts,
                    divide_up(BYTES_WORTH_A_THREAD, size), copy_parts,
                    &(CopyCall){copy, to, (char *)from});
}

static void zero_bytes(void *to, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    memset((char *)to + begin, 0, end - begin);
}

void fill_with_zeros(void *to, int64_t size, ThreadPool *pool)
{
    thread_pool_run(pool, size, 2 * BYTES_WORTH_A_THREAD, zero_bytes, to);
}
