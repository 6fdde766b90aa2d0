/* A panel is a copy of some columns of a matrix, laid out for tiles to work on. A strip is as many
 * of its rows as a tile has. Strides are in bytes. */
#pragma once

#include "cpu/product/tile.h"
#include "cpu/routine.h"

typedef struct {
    ElementType type;
    int64_t row_stride, column_stride;
    int64_t imaginary;  /* as for Words */
    bool is_conjugated; /* when it is read */
} MatrixLayout;

static inline int64_t matrix_offset(const MatrixLayout *layout, int64_t row, int64_t column)
{
    return row * layout->row_stride + column * layout->column_stride;
}

MatrixLayout matrix_transposed(MatrixLayout layout);
/* Whether neighbours in a row are neighbours in memory. If not, those in a column are. */
bool matrix_lies_in_rows(const MatrixLayout *layout);
/* Element (row, column) of the matrix at `address`. */
Words matrix_words(const MatrixLayout *layout, KirValue *address, KirValue *row, KirValue *column);

/* So many sums hide the latency of a multiply-add, even with one vector in a row. A strip of
 * complex numbers has half as many rows. */
enum { MOST_STRIP_ROWS = 8, MOST_STRIP_BYTES = MOST_STRIP_ROWS * sizeof(double) };

typedef struct {
    MatrixLayout layout;
    int64_t columns;
    int rows, vectors, lanes; /* of a tile */
    int widest;               /* the lanes of the target's vectors */
    bool is_thin;             /* all the columns that there are would fit one of them */
} Panel;

/* A panel that lies in rows, which are padded to whole tiles. If `is_only_one`, there are no more
 * columns than these. Otherwise the rows of a tile do not depend on how many there are. */
Panel panel_in_rows(const CpuTarget *target, ElementType type, int64_t columns, bool is_only_one);
/* For too few columns to fill a vector. Its tiles have one lane. */
Panel panel_in_columns(const CpuTarget *target, ElementType type, int64_t rows, int64_t columns);

static inline int64_t panel_tile_columns(const Panel *panel)
{
    return (int64_t)panel->vectors * panel->lanes;
}

int panel_widest_vector(const CpuTarget *target, ElementType type);
/* The columns of the fastest tile, which are a multiple of its rows. */
int panel_widest_tile(const CpuTarget *target, ElementType type);
int64_t panel_size(const Panel *panel, int64_t rows);

/* Copies between a panel and an array: at least `fewest_rows`, and at least a vector's columns if
 * the panel has so many. */
typedef struct {
    const Kernel *pack, *unpack;
} PanelCopier;

Status panel_copier_create(const RoutineContext *context, const Panel *panel, MatrixLayout array,
                           int64_t fewest_rows, PanelCopier *out_copier);

static inline void panel_copy(const Kernel *kernel, char *to, char *from, int64_t rows,
                              int64_t columns)
{
    kernel->code((void *[]){to, from, &columns}, 0, rows);
}
