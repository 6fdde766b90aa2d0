#include "cpu/old/move.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

static ElementType signed_form(ElementType type)
{
    return type_is_integer(type) ? type_integer(type_bits(type), true) : type;
}

Mover mover_create(const Microkernels *kernels, ElementType from, ElementType to)
{
    Mover mover = {kernels, CONVERT_NOTHING, type_size(from), type_size(to)};
#define X(source, target, ...)                                     \
    if (from == TYPE_##source && signed_form(to) == TYPE_##target) \
        mover.conversion = CONVERT_##source##_##target;
    CONVERSIONS(X)
#undef X
    return mover;
}

void matrix_conjugate(Matrix matrix, int64_t rows, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            matrix_at(matrix, i, j + 1).base[-1] ^= (char)0x80; /* the imaginary part's sign */
}

static inline void copy_each(int size, Matrix to, Matrix from, int64_t rows, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            memcpy(matrix_at(to, i, j).base, matrix_at(from, i, j).base, size);
}

static void copy_elements(int size, Matrix to, Matrix from, int64_t rows, int64_t columns)
{
    if (columns < 4 && rows > columns) {
        copy_elements(size, matrix_transposed(to), matrix_transposed(from), columns, rows);
        return;
    }
    switch (size) {
    case 1: copy_each(1, to, from, rows, columns); break;
    case 2: copy_each(2, to, from, rows, columns); break;
    case 4: copy_each(4, to, from, rows, columns); break;
    case 8: copy_each(8, to, from, rows, columns); break;
    default: copy_each(16, to, from, rows, columns); break;
    }
}

static Lines rows_as_lines(Matrix to, Matrix from, int64_t rows, int64_t length)
{
    return (Lines){to.base, from.base, to.row_stride, from.row_stride, rows, length};
}

/* The rows of `from` are its better direction. */
static void copy_matrix(const Microkernels *kernels, int size, Matrix to, Matrix from, int64_t rows,
                        int64_t columns)
{
    bool reads_lines = from.column_stride == size;
    if (reads_lines && to.column_stride == size) {
        Lines lines = rows_as_lines(to, from, rows, columns * size);
        kernels->convert[CONVERT_NOTHING](&lines);
    } else if (reads_lines && to.row_stride == size && (size == 4 || size == 8) && rows > 2 &&
               columns > 2) {
        Lines lines = rows_as_lines(matrix_transposed(to), from, rows, columns);
        kernels->transpose[size == 8](&lines);
    } else {
        copy_elements(size, to, from, rows, columns);
    }
}

/* Conversions take contiguous rows, so a side that has none passes through a buffer. */
static void convert_matrix(const Mover *mover, Matrix to, Matrix from, int64_t rows,
                           int64_t columns)
{
    enum { ROWS = 16, COLUMNS = 64 };
    _Alignas(MEMORY_ALIGNMENT) char before[ROWS * COLUMNS * 4], after[ROWS * COLUMNS * 8];
    bool gathers = from.column_stride != mover->from_size;
    bool scatters = to.column_stride != mover->to_size;
    int64_t most_rows = gathers || scatters ? ROWS : rows;
    int64_t most_columns = gathers || scatters ? COLUMNS : columns;

    for (int64_t i = 0; i < rows; i += most_rows) {
        for (int64_t j = 0; j < columns; j += most_columns) {
            int64_t height = min_int(rows - i, most_rows);
            int64_t width = min_int(columns - j, most_columns);
            Matrix source = matrix_at(from, i, j), target = matrix_at(to, i, j);
            Matrix input = gathers ? (Matrix){before, COLUMNS * 4, mover->from_size} : source;
            Matrix output = scatters ? (Matrix){after, COLUMNS * 8, mover->to_size} : target;
            if (gathers)
                copy_matrix(mover->kernels, mover->from_size, matrix_transposed(input),
                            matrix_transposed(source), width, height);
            Lines lines = rows_as_lines(output, input, height, width);
            mover->kernels->convert[mover->conversion](&lines);
            if (scatters)
                copy_matrix(mover->kernels, mover->to_size, target, output, height, width);
        }
    }
}

/* Whether to walk down the columns. Narrowing follows the target, as only words transpose fast. */
static bool prefers_columns(const Mover *mover, Matrix to, Matrix from, int64_t rows,
                            int64_t columns)
{
    if (rows == 1 || columns == 1)
        return rows > 1;
    if (mover->to_size < mover->from_size)
        return llabs(to.row_stride) < llabs(to.column_stride);
    return from.column_stride != mover->from_size && from.row_stride == mover->from_size;
}

static Matrix upside_down(Matrix matrix, int64_t rows)
{
    return (Matrix){matrix_at(matrix, rows - 1, 0).base, -matrix.row_stride, matrix.column_stride};
}

void move_matrix(const Mover *mover, Matrix to, Matrix from, int64_t rows, int64_t columns)
{
    /* Lines are read and written forwards, in whichever order they come. */
    if (from.row_stride == -mover->from_size || to.row_stride == -mover->to_size)
        to = upside_down(to, rows), from = upside_down(from, rows);
    if (prefers_columns(mover, to, from, rows, columns)) {
        int64_t old_rows = rows;
        to = matrix_transposed(to), from = matrix_transposed(from);
        rows = columns, columns = old_rows;
    }
    if (mover->conversion == CONVERT_NOTHING)
        copy_matrix(mover->kernels, mover->to_size, to, from, rows, columns);
    else
        convert_matrix(mover, to, from, rows, columns);
}

/* How many indices of `span`, after `done`, are evenly spaced. */
static int64_t run_length(Span span, int64_t run, int64_t done)
{
    int64_t left = span.count - done;
    return run == span.axis->size ? left : min_int(left, run - (span.first + done) % run);
}

bool block_as_matrix(const Block *block, Matrix *out_matrix)
{
    Span rows = block->rows, columns = block->columns;
    ArrayRole array = block->array;
    *out_matrix = (Matrix){block->base + axis_offset(rows.axis, array, rows.first) +
                               axis_offset(columns.axis, array, columns.first),
                           axis_stride(rows.axis, array), axis_stride(columns.axis, array)};
    return run_length(rows, axis_run(rows.axis, array), 0) == rows.count &&
           run_length(columns, axis_run(columns.axis, array), 0) == columns.count;
}

/* Cuts the block into pieces that are plain matrices. */
static void move_block(const Mover *mover, const Block *block, Matrix matrix, bool into_block)
{
    Span rows = block->rows, columns = block->columns;
    ArrayRole array = block->array;
    int64_t row_run = axis_run(rows.axis, array), column_run = axis_run(columns.axis, array);
    Matrix piece = {NULL, axis_stride(rows.axis, array), axis_stride(columns.axis, array)};
    for (int64_t i = 0, height; i < rows.count; i += height) {
        height = run_length(rows, row_run, i);
        char *row = block->base + axis_offset(rows.axis, array, rows.first + i);
        for (int64_t j = 0, width; j < columns.count; j += width) {
            width = run_length(columns, column_run, j);
            piece.base = row + axis_offset(columns.axis, array, columns.first + j);
            if (into_block)
                move_matrix(mover, piece, matrix_at(matrix, i, j), height, width);
            else
                move_matrix(mover, matrix_at(matrix, i, j), piece, height, width);
        }
    }
}

void move_from_block(const Mover *mover, Matrix to, const Block *from)
{
    move_block(mover, from, to, false);
}

void move_to_block(const Mover *mover, const Block *to, Matrix from)
{
    move_block(mover, to, from, true);
}
