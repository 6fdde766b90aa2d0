/* Copies a rectangle of elements between any two layouts, converting their type on the way. */
#pragma once

#include "cpu/old/axis.h"
#include "cpu/old/kernels/microkernels.h"
#include "hlo/types.h"

typedef struct {
    const Microkernels *kernels;
    Conversion conversion;
    int from_size, to_size;
} Mover;

/* The types are equal, integers of one size, or among the CONVERSIONS up to the target's sign. */
Mover mover_create(const Microkernels *kernels, ElementType from, ElementType to);

typedef struct {
    char *base;
    int64_t row_stride, column_stride;
} Matrix;

static inline Matrix matrix_at(Matrix matrix, int64_t row, int64_t column)
{
    matrix.base += row * matrix.row_stride + column * matrix.column_stride;
    return matrix;
}

static inline Matrix matrix_transposed(Matrix matrix)
{
    return (Matrix){matrix.base, matrix.column_stride, matrix.row_stride};
}

/* The elements are complex numbers, each `column_stride` bytes long. */
void matrix_conjugate(Matrix matrix, int64_t rows, int64_t columns);

void move_matrix(const Mover *mover, Matrix to, Matrix from, int64_t rows, int64_t columns);

typedef struct {
    const ProductAxis *axis;
    int64_t first, count;
} Span;

/* A rectangle of an array whose rows and columns may each be several dimensions. */
typedef struct {
    char *base;
    ArrayRole array;
    Span rows, columns;
} Block;

static inline Span span_part(Span span, int64_t skipped, int64_t most)
{
    int64_t left = span.count - skipped;
    return (Span){span.axis, span.first + skipped, left < most ? left : most};
}

/* Fails if its rows or its columns are not evenly spaced. */
bool block_as_matrix(const Block *block, Matrix *out_matrix);

void move_from_block(const Mover *mover, Matrix to, const Block *from);
void move_to_block(const Mover *mover, const Block *to, Matrix from);
