/* Forward substitution on a panel: a few right-hand sides, copied side by side so that each row of
 * unknowns is a few vectors. The triangular matrix is read where it lies, with any strides. */
#pragma once

#include "base/arena.h"
#include "cpu/old/move.h"
#include "cpu/old/strips.h"

typedef struct {
    Mover mover;
    Arithmetic arithmetic;
    int parts; /* of an element: 2 if it is complex, and a row is then followed by itself times i */
    Tiling tiling;
    int64_t line_size, row_size; /* in the panel */
    /* The matrix is lower triangular, and nothing above its diagonal is read. */
    int64_t row_stride, column_stride;
    bool conjugated, unit_diagonal;
    Terms terms;
    int64_t matrix_rows[MAX_STRIP_ROWS], panel_rows[MAX_STRIP_ROWS];
} Substitution;

/* For panels of at most `columns` right-hand sides. */
Substitution substitution_create(const CpuTarget *target, ElementType type, int64_t columns);
/* Says where the matrix's elements lie, and that it has at most `order` rows. */
void substitution_set_matrix(Arena *arena, Substitution *substitution, int64_t order,
                             int64_t row_stride, int64_t column_stride);

/* Solves matrix * to = from, where both are `order` by `columns` and may be the same. `panel` has
 * room for `order` rows. */
void substitution_solve(const Substitution *substitution, const char *matrix, Matrix to,
                        Matrix from, int64_t order, int64_t columns, char *panel);

/* Replaces the lower triangle of `block` by its Cholesky factor, and the upper by garbage. The
 * substitution's matrix is the panel itself, transposed and conjugated. Returns whether the block
 * is positive definite. */
bool substitution_factor(const Substitution *substitution, Matrix block, int64_t order,
                         char *panel);
