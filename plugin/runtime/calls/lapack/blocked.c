#include "runtime/calls/lapack/blocked.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "eval/number.h"

/* Fitted with OpenBLAS, as the fastest on one thread that leave several tiles to share. */
enum {
    LU_PANEL = 128,
    LU_TILE = 256,
    SMALLEST_LU = 512,
    QR_PANEL = 32,
    NARROW_QR_TILE = 64,
    WIDE_QR_TILE = 256,
    MOST_QR_TILES = 4, /* before they are made wider */
    SMALLEST_QR = 32,
    FEWEST_QR_ELEMENTS = 1 << 16,
};

#define INT(value) (&(int){(int)(value)})

static void *at(const LapackArguments *args, const void *matrix, int64_t row, int64_t column)
{
    return (char *)matrix + (column * args->m + row) * type_size(args->type);
}

/* Factoring, a panel of columns at a time */

typedef struct BlockedFactoring BlockedFactoring;

struct BlockedFactoring {
    const LapackArguments *args;
    int panel, tile; /* widths */
    void (*factor)(const BlockedFactoring *factoring, int first, int width);
    /* Applies the panel at `first` to other columns. */
    void (*update)(const BlockedFactoring *factoring, int first, int width, int column, int count);
    int first; /* of the current panel */
};

static int panel_width(const BlockedFactoring *factoring, int first)
{
    return (int)min_int(factoring->panel, factoring->args->k - first);
}

/* The first item is the next panel, which is factored while the other threads do the tiles. */
static void update_tiles(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const BlockedFactoring *factoring = context;
    int first = factoring->first, width = panel_width(factoring, first);
    int next = first + width, next_width = panel_width(factoring, next);
    for (int64_t item = begin; item < end; item++) {
        int column = item == 0 ? next : next + next_width + (int)(item - 1) * factoring->tile;
        int count =
            item == 0 ? next_width : (int)min_int(factoring->tile, factoring->args->n - column);
        if (count > 0)
            factoring->update(factoring, first, width, column, count);
        if (count > 0 && item == 0)
            factoring->factor(factoring, next, next_width);
    }
}

static void factor_panels(BlockedFactoring factoring)
{
    const LapackArguments *args = factoring.args;
    factoring.factor(&factoring, 0, panel_width(&factoring, 0));
    for (; factoring.first < args->k; factoring.first += factoring.panel) {
        int64_t rest = args->n - min_int(factoring.first + 2 * (int64_t)factoring.panel, args->k);
        lapack_share(args->pool, 1 + divide_up(rest, factoring.tile), 1, update_tiles, &factoring);
    }
}

/* LU */

enum { LASWP, TRSM, GEMM };

static void factor_lu_panel(const BlockedFactoring *factoring, int first, int width)
{
    const LapackArguments *args = factoring->args;
    int *pivots = (int *)args->results[1] + first, *info = args->results[2], own_info;
    FORTRAN(args->function, INT(args->m - first), &width, at(args, args->results[0], first, first),
            &args->m, pivots, &own_info);
    for (int i = 0; i < width; i++)
        pivots[i] += first;
    if (first == 0 || *info == 0)
        *info = own_info ? first + own_info : 0;
}

static void swap_rows(const LapackArguments *args, int first, int end, int column, int count)
{
    FORTRAN(args->helpers[LASWP], &count, at(args, args->results[0], 0, column), &args->m,
            INT(first + 1), &end, args->results[1], INT(1));
}

static void eliminate(const BlockedFactoring *factoring, int first, int width, int column,
                      int count)
{
    const LapackArguments *args = factoring->args;
    void *a = args->results[0], *upper = at(args, a, first, column);
    int below = first + width;
    Number one, minus_one;
    number_store_inexact(args->type, &one, 1);
    number_store_inexact(args->type, &minus_one, -1);
    swap_rows(args, first, below, column, count);
    FORTRAN(args->helpers[TRSM], "L", "L", "N", "U", &width, &count, &one,
            at(args, a, first, first), &args->m, upper, &args->m);
    FORTRAN(args->helpers[GEMM], "N", "N", INT(args->m - below), &count, &width, &minus_one,
            at(args, a, below, first), &args->m, upper, &args->m, &one, at(args, a, below, column),
            &args->m);
}

static void swap_earlier_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const LapackArguments *args = context;
    for (int first = (int)begin * LU_PANEL; first < end * LU_PANEL; first += LU_PANEL)
        swap_rows(args, first + LU_PANEL, args->k, first, LU_PANEL);
}

static bool run_getrf(LapackArguments *args)
{
    factor_panels((BlockedFactoring){args, LU_PANEL, LU_TILE, factor_lu_panel, eliminate});
    lapack_share(args->pool, (args->k - 1) / LU_PANEL, 1, swap_earlier_panels, args);
    return true;
}

static bool prepare_getrf(LapackArguments *args)
{
    return args->k >= SMALLEST_LU;
}

const LapackBlocking blocked_getrf = {prepare_getrf, run_getrf, {"laswp", "trsm", "gemm"}};

/* QR. A panel's reflectors are applied together, through a triangular matrix T. `spare` holds a
 * row of those, and then a workspace of the same height for each column of the matrix. */

enum { LARFB, GEQRT3, LARFT = GEQRT3 };

static int qr_tile(const LapackArguments *args)
{
    int tile = NARROW_QR_TILE;
    while (tile < WIDE_QR_TILE && args->n > tile * MOST_QR_TILES)
        tile *= 2;
    return tile;
}

static void *spare_column(const LapackArguments *args, int64_t column)
{
    return (char *)args->spare + column * QR_PANEL * type_size(args->type);
}

static void reflect(const LapackArguments *args, const void *reflectors, const char *transpose,
                    int first, int width, int column, int count)
{
    FORTRAN(args->helpers[LARFB], "L", transpose, "F", "C", INT(args->m - first), &count, &width,
            at(args, reflectors, first, first), &args->m, spare_column(args, first), INT(QR_PANEL),
            at(args, args->results[0], first, column), &args->m,
            spare_column(args, (int64_t)args->n + column), &count);
}

static void factor_qr_panel(const BlockedFactoring *factoring, int first, int width)
{
    const LapackArguments *args = factoring->args;
    int64_t size = type_size(args->type);
    FORTRAN(args->helpers[GEQRT3], INT(args->m - first), &width,
            at(args, args->results[0], first, first), &args->m, spare_column(args, first),
            &factoring->panel, INT(0));
    for (int i = 0; i < width; i++)
        memcpy((char *)args->results[1] + (first + i) * size,
               (char *)spare_column(args, first + i) + i * size, size);
}

static void reflect_later_columns(const BlockedFactoring *factoring, int first, int width,
                                  int column, int count)
{
    const LapackArguments *args = factoring->args;
    reflect(args, args->results[0], type_is_complex(args->type) ? "C" : "T", first, width, column,
            count);
}

static bool run_geqrf(LapackArguments *args)
{
    factor_panels(
        (BlockedFactoring){args, QR_PANEL, qr_tile(args), factor_qr_panel, reflect_later_columns});
    return true;
}

static bool prepare_geqrf(LapackArguments *args)
{
    if (args->k < SMALLEST_QR || (int64_t)args->m * args->n < FEWEST_QR_ELEMENTS)
        return false;
    args->spare_size = 2 * (int64_t)args->n * QR_PANEL;
    return true;
}

const LapackBlocking blocked_geqrf = {prepare_geqrf, run_geqrf, {"larfb", "geqrt3"}};

/* The product of the reflectors. They are copied after the rest of `spare`, and each tile of the
 * identity then goes through those that reach it. */

static void *copied_reflectors(const LapackArguments *args)
{
    return spare_column(args, 2 * (int64_t)args->n);
}

static void gather_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const LapackArguments *args = context;
    int64_t size = type_size(args->type);
    void *copy = copied_reflectors(args);
    for (int64_t first = begin; first < end; first += QR_PANEL) {
        int width = (int)min_int(QR_PANEL, end - first);
        memcpy(at(args, copy, 0, first), at(args, args->results[0], 0, first),
               size * width * args->m);
        FORTRAN(args->helpers[LARFT], "F", "C", INT(args->m - first), &width,
                at(args, copy, first, first), &args->m, (char *)args->operands[1] + first * size,
                spare_column(args, first), INT(QR_PANEL));
    }
}

static void multiply_tiles(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const LapackArguments *args = context;
    int tile = qr_tile(args);
    for (int64_t column = begin; column < end; column += tile) {
        int stop = (int)min_int(column + tile, end);
        memset(at(args, args->results[0], 0, column), 0,
               (stop - column) * args->m * type_size(args->type));
        for (int64_t j = column; j < stop; j++)
            number_store_inexact(args->type, at(args, args->results[0], j, j), 1);
        for (int first = (int)(min_int(stop, args->p) - 1) / QR_PANEL * QR_PANEL; first >= 0;
             first -= QR_PANEL) {
            int start = (int)max_int(column, first);
            reflect(args, copied_reflectors(args), "N", first,
                    (int)min_int(QR_PANEL, args->p - first), start, stop - start);
        }
    }
}

static bool run_orgqr(LapackArguments *args)
{
    lapack_share(args->pool, args->p, QR_PANEL, gather_panels, args);
    lapack_share(args->pool, args->n, qr_tile(args), multiply_tiles, args);
    return true;
}

static bool prepare_orgqr(LapackArguments *args)
{
    if (args->p < SMALLEST_QR || !prepare_geqrf(args))
        return false;
    args->spare_size += (int64_t)args->m * args->p;
    return true;
}

const LapackBlocking blocked_orgqr = {prepare_orgqr, run_orgqr, {"larfb", "larft"}};

/* The SVD of a tall matrix, from that of its triangular factor. After QR's part of `spare`, which
 * has room to work on each column of U, come the triangle and the reflectors' taus. */

static void *triangle_of(const LapackArguments *args)
{
    return spare_column(args, (int64_t)args->n + max_int(args->n, args->p));
}

/* Whether no square of a large entry overflows or underflows. LAPACK would scale such a matrix. */
static bool is_well_scaled(const LapackArguments *args)
{
    bool is_single = type_real_part(args->type) == TYPE_F32, is_in_range = true, is_tiny = true;
    double limit = is_single ? 0x1p40 : 0x1p400;
    const void *words = args->results[0];
    for (int64_t i = 0, count = (int64_t)args->m * args->n << type_is_complex(args->type);
         i < count; i++) {
        double size = fabs(is_single ? ((const float *)words)[i] : ((const double *)words)[i]);
        is_in_range &= size < limit;
        is_tiny &= size < 1 / limit;
    }
    return is_in_range && !is_tiny;
}

/* The first columns of U have the triangle's vectors at their top, and the rest are the identity's.
 */
static void extend_vectors(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const LapackArguments *args = context;
    LapackArguments product = *args;
    void *u = product.results[0] = args->results[2];
    int tile = qr_tile(args);
    for (int64_t j = begin; j < end; j++) {
        int64_t known = j < args->n ? args->n : 0;
        memset(at(args, u, known, j), 0, (args->m - known) * type_size(args->type));
        if (!known)
            number_store_inexact(args->type, at(args, u, j, j), 1);
    }
    for (int64_t column = begin; column < end; column += tile)
        for (int first = (args->n - 1) / QR_PANEL * QR_PANEL; first >= 0; first -= QR_PANEL)
            reflect(&product, args->results[0], "N", first, (int)min_int(QR_PANEL, args->n - first),
                    (int)column, (int)min_int(tile, end - column));
}

static bool run_gesdd(LapackArguments *args)
{
    if (!is_well_scaled(args))
        return false;
    int64_t size = type_size(args->type), n = args->n;
    void **r = args->results;
    char *triangle = triangle_of(args);
    LapackArguments factoring = *args;
    factoring.results[1] = triangle + n * n * size;
    run_geqrf(&factoring);
    memset(triangle, 0, n * n * size);
    for (int64_t j = 0; j < n; j++)
        memcpy(triangle + j * n * size, at(args, r[0], 0, j), (j + 1) * size);
    FORTRAN(args->function, &args->letters[0], &args->n, &args->n, triangle, &args->n, r[1], r[2],
            &args->m, r[3], &args->n, args->work, &args->work_size,
            type_is_complex(args->type) ? args->real_work : NULL, args->integer_work, r[4]);
    if (args->letters[0] != 'N')
        lapack_share(args->pool, args->p, qr_tile(args), extend_vectors, args);
    return true;
}

static bool prepare_gesdd(LapackArguments *args)
{
    int64_t n = args->n;
    if (args->m < 2 * n || !prepare_geqrf(args))
        return false;
    args->spare_size = (n + max_int(n, args->p)) * QR_PANEL + n * n + n;
    return true;
}

const LapackBlocking blocked_gesdd = {prepare_gesdd, run_gesdd, {"larfb", "geqrt3"}};
