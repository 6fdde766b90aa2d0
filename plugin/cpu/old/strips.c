#include "cpu/old/strips.h"

static StripKernel *kernel_of_size(const Tiling *tiling, int rows, int vectors)
{
    return tiling->kernels->of_size[rows][vectors];
}

Tiling tiling_create(const Microkernels *kernels, Arithmetic arithmetic, Method method, int vectors)
{
    Tiling tiling = {&kernels->strips[arithmetic][method],
                     method,
                     MAX_STRIP_ROWS,
                     vectors,
                     kernels->vector_bytes,
                     arithmetic_word(arithmetic)};
    while (tiling.rows && !kernel_of_size(&tiling, tiling.rows, vectors))
        tiling.rows--;
    return tiling;
}

/* A taller kernel repeats the last row. That is harmless, since it reads all of a tile before it
 * writes any. */
static void multiply_odd_strip(const Tiling *tiling, Strips strips, int begin, int end, int vectors)
{
    int64_t lhs_rows[MAX_STRIP_ROWS], result_rows[MAX_STRIP_ROWS];
    for (int i = 0; i < MAX_STRIP_ROWS; i++) {
        lhs_rows[i] = strips.lhs_rows[begin + i < end ? begin + i : end - 1];
        result_rows[i] = strips.result_rows[begin + i < end ? begin + i : end - 1];
    }
    strips.lhs_rows = lhs_rows, strips.result_rows = result_rows;
    int rows = end - begin;
    while (!kernel_of_size(tiling, rows, vectors))
        rows++;
    kernel_of_size(tiling, rows, vectors)(&strips, 0, rows);
}

static void multiply_rows(const Tiling *tiling, const Strips *strips, int rows, int vectors)
{
    int most = tiling->rows, row = 0;
    /* A strip of one or two rows is slow, so it is evened out with the one before it. */
    if (rows >= most + 3)
        row = kernel_of_size(tiling, most, vectors)(strips, 0, rows - 3);
    while (row < rows) {
        int left = rows - row, height = left <= most ? left : (left + 3) / 4 * 2;
        StripKernel *kernel = kernel_of_size(tiling, height, vectors);
        if (kernel)
            kernel(strips, row, row + height);
        else
            multiply_odd_strip(tiling, *strips, row, row + height, vectors);
        row += height;
    }
}

/* Small products have no time for a division instruction. */
static int64_t divide_by_small(int64_t number, int divisor)
{
    return divisor == 3 ? number / 3 : number >> __builtin_ctz(divisor);
}

void strips_multiply(const Tiling *tiling, const Strips *strips, int rows)
{
    if (tiling->method == METHOD_INNER) {
        for (int row = 0, height = tiling->rows; row < rows; height /= 2)
            if (rows - row >= height)
                row = kernel_of_size(tiling, height, 1)(strips, row, rows);
        return;
    }
    int64_t bytes = strips->columns * tiling->word;
    int64_t needed = divide_by_small(bytes + tiling->vector_bytes - 1, tiling->vector_bytes);
    int64_t panels = divide_by_small(needed, tiling->vectors);
    int rest = (int)(needed - panels * tiling->vectors);
    if (!rest || !panels) {
        multiply_rows(tiling, strips, rows, rest ? rest : tiling->vectors);
        return;
    }
    Strips part = *strips;
    int64_t done = panels * tiling->vectors * tiling->vector_bytes;
    part.columns = divide_by_small(done, tiling->word);
    multiply_rows(tiling, &part, rows, tiling->vectors);
    part.lhs += tiling->method == METHOD_LANEWISE ? done : 0;
    part.rhs += panels * part.rhs_stride;
    part.result += done;
    part.columns = strips->columns - part.columns;
    multiply_rows(tiling, &part, rows, rest);
}
