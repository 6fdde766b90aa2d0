#include "cpu/routines/substitution.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"

Substitution substitution_create(const CpuTarget *target, ElementType type, int64_t columns)
{
    const Microkernels *kernels = target->microkernels;
    Substitution substitution = {
        .mover = mover_create(kernels, type, type),
        .arithmetic = type_real_part(type) == TYPE_F64 ? ARITHMETIC_F64 : ARITHMETIC_F32,
        .parts = type_is_complex(type) ? 2 : 1,
        .line_size = round_up(columns * type_size(type), kernels->vector_bytes)};
    substitution.row_size = substitution.parts * substitution.line_size;

    int vectors = (int)min_int(substitution.line_size / kernels->vector_bytes, MAX_PANEL_VECTORS);
    for (; !substitution.tiling.rows; vectors--)
        substitution.tiling =
            tiling_create(kernels, substitution.arithmetic, METHOD_OUTER, vectors);
    return substitution;
}

void substitution_set_matrix(Arena *arena, Substitution *substitution, int64_t order,
                             int64_t row_stride, int64_t column_stride)
{
    /* Complex factors that are not neighbours are a run each. */
    bool real = substitution->parts == 1;
    bool even = real || column_stride == substitution->mover.to_size;
    int count = even ? 1 : (int)min_int(order, MAX_TERMS / 2);
    TermRun *runs = ARENA_ARRAY(arena, TermRun, count);
    for (int k = 0; k < count; k++)
        runs[k] = (TermRun){k * column_stride, k * substitution->row_size, even ? MAX_TERMS : 2};
    substitution->terms =
        (Terms){runs, real ? column_stride : substitution->tiling.word, substitution->line_size};
    substitution->row_stride = row_stride, substitution->column_stride = column_stride;
    for (int i = 0; i < MAX_STRIP_ROWS; i++) {
        substitution->matrix_rows[i] = i * row_stride;
        substitution->panel_rows[i] = i * substitution->row_size;
    }
}

typedef struct {
    const Substitution *substitution;
    Matrix matrix, panel;
    int64_t words; /* in a line of the panel */
} PanelSolve;

static PanelSolve start_solve(const Substitution *substitution, const char *matrix, char *panel,
                              int64_t columns)
{
    return (PanelSolve){substitution,
                        {(char *)matrix, substitution->row_stride, substitution->column_stride},
                        {panel, substitution->row_size, substitution->mover.to_size},
                        columns * substitution->parts};
}

static void multiply(const PanelSolve *solve, const char *lhs, int64_t first_known, int64_t known,
                     int64_t row, int count, Update update)
{
    const Substitution *substitution = solve->substitution;
    const Tiling *tiling = &substitution->tiling;
    Strips strips = {lhs,
                     matrix_at(solve->panel, first_known, 0).base,
                     matrix_at(solve->panel, row, 0).base,
                     substitution->matrix_rows,
                     substitution->panel_rows,
                     substitution->terms,
                     tiling->vectors * tiling->vector_bytes,
                     known * substitution->parts,
                     solve->words,
                     update};
    strips_multiply(tiling, &strips, count);
}

/* Takes the known unknowns [begin, end) out of `count` rows. */
static void eliminate(const PanelSolve *solve, int64_t row, int count, int64_t begin, int64_t end)
{
    int most = solve->substitution->parts == 2 ? MAX_TERMS / 2 : MAX_TERMS;
    for (int64_t k = begin; k < end; k += most)
        multiply(solve, matrix_at(solve->matrix, row, k).base, k, min_int(end - k, most), row,
                 count, UPDATE_SUBTRACT);
}

/* Turning a row by -i instead of i conjugates whatever multiplies it. */
static void rotate_row(const PanelSolve *solve, char *row)
{
    const Substitution *substitution = solve->substitution;
    Lines line = {row + substitution->line_size, row, .count = 1, .length = solve->words};
    substitution->mover.kernels->rotate[substitution->arithmetic](
        &line, substitution->conjugated ? -1 : 1);
}

static double load_word(Arithmetic arithmetic, const char *from)
{
    return arithmetic == ARITHMETIC_F64 ? *(const double *)from : *(const float *)from;
}

static void store_word(Arithmetic arithmetic, char *to, double value)
{
    float narrow = (float)value;
    if (arithmetic == ARITHMETIC_F64)
        memcpy(to, &value, sizeof value);
    else
        memcpy(to, &narrow, sizeof narrow);
}

static void finish_complex_row(const PanelSolve *solve, int64_t index)
{
    Arithmetic arithmetic = solve->substitution->arithmetic;
    int word = arithmetic_word(arithmetic);
    char *row = matrix_at(solve->panel, index, 0).base;
    rotate_row(solve, row);
    if (solve->substitution->unit_diagonal)
        return;
    const char *diagonal = matrix_at(solve->matrix, index, index).base;
    double complex inverse =
        1 / (load_word(arithmetic, diagonal) + I * load_word(arithmetic, diagonal + word));
    char factor[2 * sizeof(double)];
    store_word(arithmetic, factor, creal(inverse));
    store_word(arithmetic, factor + word, cimag(inverse));
    multiply(solve, factor, index, 1, index, 1, UPDATE_STORE);
    rotate_row(solve, row);
}

void substitution_solve(const Substitution *substitution, const char *matrix, Matrix to,
                        Matrix from, int64_t order, int64_t columns, char *panel)
{
    PanelSolve solve = start_solve(substitution, matrix, panel, columns);
    move_matrix(&substitution->mover, solve.panel, from, order, columns);
    for (int64_t row = 0; row < order; row += substitution->tiling.rows) {
        int count = (int)min_int(order - row, substitution->tiling.rows);
        eliminate(&solve, row, count, 0, row);
        if (substitution->parts == 1) {
            substitution->mover.kernels->substitute[substitution->arithmetic](&(Triangle){
                matrix_at(solve.matrix, row, row).base, matrix_at(solve.panel, row, 0).base,
                solve.matrix.row_stride, solve.matrix.column_stride, solve.panel.row_stride, count,
                columns, substitution->unit_diagonal});
            continue;
        }
        for (int64_t i = row; i < row + count; i++) {
            eliminate(&solve, i, 1, row, i);
            finish_complex_row(&solve, i);
        }
    }
    move_matrix(&substitution->mover, to, solve.panel, order, columns);
}

static bool divide_by_pivot(const PanelSolve *solve, int64_t index)
{
    const Substitution *substitution = solve->substitution;
    Arithmetic arithmetic = substitution->arithmetic;
    char *row = matrix_at(solve->panel, index, 0).base;
    char *diagonal = matrix_at(solve->panel, index, index).base, pivot[2 * sizeof(double)] = {0};
    double square = load_word(arithmetic, diagonal);
    if (!(square > 0))
        return false;
    store_word(arithmetic, pivot, sqrt(square));
    substitution->mover.kernels->divide[arithmetic](row, solve->words, pivot);
    memcpy(diagonal, pivot, substitution->mover.to_size);
    if (substitution->parts == 2)
        rotate_row(solve, row);
    return true;
}

bool substitution_factor(const Substitution *substitution, Matrix block, int64_t order, char *panel)
{
    PanelSolve solve = start_solve(substitution, panel, panel, order);
    move_matrix(&substitution->mover, solve.panel, matrix_transposed(block), order, order);
    for (int64_t row = 0; row < order; row += substitution->tiling.rows) {
        int count = (int)min_int(order - row, substitution->tiling.rows);
        eliminate(&solve, row, count, 0, row);
        for (int64_t i = row; i < row + count; i++) {
            eliminate(&solve, i, 1, row, i);
            if (!divide_by_pivot(&solve, i))
                return false;
        }
    }
    move_matrix(&substitution->mover, matrix_transposed(block), solve.panel, order, order);
    return true;
}
