/* Matrices in kernel IR that hold one problem of a batch in each vector lane, and the control flow
 * to work on them. A method is written once, with loops. For the smallest matrices those are
 * unrolled and the entries are values in registers, and for the rest the entries are vectors in
 * scratch memory.
 *
 * An index is a one-lane i64, which is the same for every problem. A row that differs between them,
 * such as a pivot's, is a float in each lane, so that all masks have one width. */
#pragma once

#include "emit/element/element.h"
#include "kir/notation.h"

typedef struct Cell Cell;

/* Start from the first four members. */
typedef struct {
    KirBuilder *builder;
    KirType word; /* a real number in each lane */
    bool is_unrolled;
    KirValue *scratch;
    int64_t scratch_size; /* so far */
    int stretch;          /* counts the runs of straight code */
    VECTOR(Cell *) changed;
} LaneSpace;

/* Cells are variables that cost nothing in straight code. Control flow that a cell or a grid lives
 * across must be made with the functions below. */

Cell *cell_create(LaneSpace *space, KirValue *initial);
KirValue *cell_get(Cell *cell);
void cell_set(Cell *cell, KirValue *value);
void cell_set_where(Cell *cell, KirValue *mask, KirValue *value);
/* Gets its value for the last time. */
KirValue *cell_take(Cell *cell);

void space_loop(LaneSpace *space);
void space_break_if(LaneSpace *space, KirValue *predicate);
void space_if_any(LaneSpace *space, KirValue *mask);
void space_else(LaneSpace *space);
void space_end(LaneSpace *space);

/* For FOR_EACH. Each gives the counter for the body, or NULL if there is no more to emit. */
KirValue *space_first(LaneSpace *space, KirValue *count);
KirValue *space_next(LaneSpace *space, KirValue *counter, KirValue *count);

/* Emits its body for each `counter` from zero up to the index `count`. */
#define FOR_EACH(space, counter, count)                               \
    for (KirValue * (counter) = space_first(space, count); (counter); \
         (counter) = space_next(space, counter, count))

static inline KirValue *space_index(const LaneSpace *space, int64_t index)
{
    return kir_integer(space->builder, KIR_I64, index);
}

static inline KirValue *space_number(const LaneSpace *space, double value)
{
    return kir_float(space->builder, space->word.scalar, value);
}

/* An index as a number, to compare with one that differs between lanes. */
static inline KirValue *space_row(const LaneSpace *space, KirValue *index)
{
    return convert(index, space->word.scalar);
}

static inline KirValue *index_plus(KirValue *index, int64_t step)
{
    return with_bits(KIR_ADD, index, step);
}

/* A real or complex number in each lane. */
typedef struct {
    KirValue *real, *imaginary; /* the second is NULL for a real number */
} GridEntry;

/* A view of a matrix. A vector is a matrix of one column. */
typedef struct {
    LaneSpace *space;
    Cell **cells;      /* for each word, or */
    KirValue *address; /* of the words */
    KirValue *rows, *columns;
    KirValue *offset;                  /* in words, */
    int64_t row_stride, column_stride; /* as these are */
    bool is_complex, is_conjugated;
} LaneGrid;

/* Row-major, and not yet set. */
LaneGrid grid_create(LaneSpace *space, int64_t rows, int64_t columns, bool is_complex);
/* An entry of a real grid has no imaginary part, and one of a complex grid has, whatever was set.
 */
GridEntry grid_get(LaneGrid grid, KirValue *row, KirValue *column);
void grid_set(LaneGrid grid, KirValue *row, KirValue *column, GridEntry entry);

GridEntry vector_get(LaneGrid vector, KirValue *row);
void vector_set(LaneGrid vector, KirValue *row, GridEntry entry);
/* The entry in the top left corner. */
GridEntry corner_get(LaneGrid grid);
void corner_set(LaneGrid grid, GridEntry entry);
/* For a real vector. */
KirValue *real_get(LaneGrid vector, KirValue *row);
void real_set(LaneGrid vector, KirValue *row, KirValue *value);
void real_set_where(LaneGrid vector, KirValue *row, KirValue *mask, KirValue *value);

/* Other views of the same entries */

/* All from that row down and that column on. */
LaneGrid grid_from(LaneGrid grid, KirValue *row, KirValue *column);
/* The same, for constants. */
LaneGrid grid_without(LaneGrid grid, int rows, int columns);
LaneGrid grid_column(LaneGrid grid, KirValue *column);
/* As a vector. */
LaneGrid grid_row(LaneGrid grid, KirValue *row);
LaneGrid grid_transposed(LaneGrid grid);
LaneGrid grid_conjugated(LaneGrid grid);
LaneGrid grid_adjoint(LaneGrid grid);
LaneGrid grid_upside_down(LaneGrid grid);
LaneGrid grid_mirrored(LaneGrid grid);
/* Both of those. */
LaneGrid grid_turned(LaneGrid grid);
/* For a grid as it was created: its words in order, as the columns of a real one. If it is unrolled
 * or is a vector, there is one column. */
LaneGrid grid_words(LaneGrid grid);
/* The real parts of the top left square. */
LaneGrid grid_real_square(LaneGrid grid, KirValue *order);
