/* The singular value decomposition: reflections from both sides make the matrix bidiagonal. A wide
 * matrix is the adjoint of a tall one, and a long one is first reduced to its triangular factor. */
#include "cpu/algebra/bidiagonal.h"

/* The matrix `a` is u values v^H, and has no fewer rows than columns. */
typedef struct {
    LaneGrid a, u, v, values, info;
    bool has_vectors; /* which begin as the identity */
    bool is_adjoint;  /* of the matrix that was given */
} Decomposition;

static Decomposition adjoint_of(Decomposition given)
{
    Decomposition adjoint = given;
    adjoint.a = grid_adjoint(given.a), adjoint.u = given.v, adjoint.v = given.u;
    adjoint.is_adjoint = !given.is_adjoint;
    return adjoint;
}

static void decompose(Decomposition svd)
{
    LaneSpace *space = svd.a.space;
    Band band = band_create(svd.values, svd.info);
    LaneGrid column_taus = grid_create(space, svd.values.rows->bits, 1, svd.a.is_complex);
    LaneGrid row_taus = grid_create(space, band.beside.rows->bits, 1, svd.a.is_complex);
    LaneGrid rows = grid_without(grid_adjoint(svd.a), 1, 0);
    FOR_EACH (space, k, row_taus.rows) {
        vector_set(column_taus, k, reflector_clear_column(grid_from(svd.a, k, k)));
        vector_set(row_taus, k, reflector_clear_column(grid_from(rows, k, k)));
        real_set(band.beside, k, grid_get(rows, k, k).real);
    }
    KirValue *last = row_taus.rows;
    vector_set(column_taus, last, reflector_make(grid_from(svd.a, last, last)));
    FOR_EACH (space, k, svd.values.rows)
        real_set(svd.values, k, grid_get(svd.a, k, k).real);

    if (svd.has_vectors) {
        band.left = grid_real_square(svd.is_adjoint ? svd.v : svd.u, svd.values.rows);
        band.right = grid_real_square(svd.is_adjoint ? svd.u : svd.v, svd.values.rows);
    }
    if (svd.is_adjoint)
        bidiagonal_from_lower(&band);
    bidiagonal_solve(band);
    if (svd.has_vectors) {
        reflectors_apply(svd.a, column_taus, svd.u, false);
        reflectors_apply(rows, row_taus, grid_without(svd.v, 1, 0), false);
    }
}

static void decompose_through_triangle(Decomposition svd)
{
    LaneSpace *space = svd.a.space;
    KirValue *order = svd.values.rows;
    LaneGrid taus = grid_create(space, order->bits, 1, svd.a.is_complex);
    reflectors_make(svd.a, taus);
    Decomposition square = svd;
    square.a = grid_create(space, order->bits, order->bits, svd.a.is_complex);
    square.u.rows = square.u.columns = order;
    grid_set_identity(square.a);
    FOR_EACH (space, j, order)
        FOR_EACH (space, i, index_plus(j, 1))
            grid_set(square.a, i, j, grid_get(svd.a, i, j));
    decompose(svd.is_adjoint ? adjoint_of(square) : square);
    if (svd.has_vectors)
        reflectors_apply(svd.a, taus, svd.u, false);
}

void method_svd(const LaneGrid *grids, MethodOptions options)
{
    Decomposition svd = {.a = grids[0],
                         .values = grids[2],
                         .u = grids[3],
                         .v = grid_adjoint(grids[4]),
                         .info = grids[5],
                         .has_vectors = options.has_vectors};
    if (svd.a.rows->bits < svd.a.columns->bits)
        svd = adjoint_of(svd);
    if (svd.has_vectors) {
        grid_set_identity(svd.u);
        grid_set_identity(svd.v);
    }
    KirValue *scale = band_normalise(svd.a, svd.info);
    /* The signs of the vectors depend on the way, so it is chosen where LAPACK chooses it. */
    int64_t rows = svd.a.rows->bits, order = svd.a.columns->bits;
    if (rows >= (svd.a.is_complex ? order * 17 / 9 : order * 11 / 6))
        decompose_through_triangle(svd);
    else
        decompose(svd);
    vector_scale(svd.values, (GridEntry){scale});
}
