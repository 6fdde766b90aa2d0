/* Gaussian elimination: LU, Cholesky and triangular solves. Like the BLAS, these multiply by a
 * pivot's reciprocal. */
#include "cpu/algebra/methods.h"

void method_note_failure(LaneGrid info, KirValue *step, KirValue *fails)
{
    real_set_where(info, integer(step, 0), both(fails, is_equal(corner_get(info).real, 0)),
                   space_row(info.space, index_plus(step, 1)));
}

/* From each row of `a` but the first, takes the first times that row's entry of `factors`. */
static void eliminate_below(LaneGrid a, LaneGrid factors)
{
    FOR_EACH (a.space, passed, index_plus(a.rows, -1)) {
        KirValue *i = index_plus(passed, 1);
        vector_subtract_multiple(grid_row(a, i), vector_get(factors, i),
                                 grid_row(a, integer(i, 0)));
    }
}

void method_lu(const LaneGrid *grids, MethodOptions options)
{
    (void)options;
    LaneGrid a = grids[1], pivots = grids[2], info = grids[3];
    LaneSpace *space = a.space;
    GridEntry one = {space_number(space, 1)};
    corner_set(info, (GridEntry){space_number(space, 0)});
    FOR_EACH (space, k, pivots.rows) {
        LaneGrid rest = grid_from(a, k, k);
        KirValue *row = vector_find_greatest(rest, entry_size);
        real_set(pivots, k, add(row, space_row(space, index_plus(k, 1))));
        grid_swap_first_row(grid_from(a, k, integer(k, 0)), row);

        GridEntry pivot = corner_get(rest);
        KirValue *is_singular = is_equal(entry_size(pivot), 0);
        method_note_failure(info, k, is_singular);
        vector_scale(grid_without(rest, 1, 0),
                     entry_choose(is_singular, one, entry_reciprocal(pivot)));
        eliminate_below(grid_without(rest, 0, 1), rest);
    }
}

/* A matrix that is not positive definite gives NaN throughout. */
void method_cholesky(const LaneGrid *grids, MethodOptions options)
{
    LaneGrid a = options.triangular.lower ? grids[1] : grid_adjoint(grids[1]);
    LaneSpace *space = a.space;
    Cell *filler = cell_create(space, space_number(space, 0));
    FOR_EACH (space, k, a.rows) {
        LaneGrid rest = grid_from(a, k, k);
        KirValue *square = corner_get(rest).real, *root = unary(KIR_SQRT, square);
        cell_set_where(filler, invert(is_above(square, 0)), number(root, NAN));
        corner_set(rest, (GridEntry){root});
        vector_scale(grid_without(rest, 1, 0), (GridEntry){reciprocal(root)});
        FOR_EACH (space, passed, index_plus(rest.rows, -1)) {
            KirValue *j = index_plus(passed, 1);
            LaneGrid column = grid_from(rest, j, integer(j, 0));
            vector_subtract_multiple(grid_from(rest, j, j), entry_conjugate(corner_get(column)),
                                     column);
        }
    }

    KirValue *fill = cell_take(filler);
    GridEntry other = {fill, a.is_complex ? fill : NULL};
    FOR_EACH (space, i, a.rows) {
        FOR_EACH (space, j, i)
            grid_set(a, j, i, a.is_conjugated ? entry_conjugate(other) : other);
        FOR_EACH (space, j, index_plus(i, 1))
            grid_set(a, i, j, entry_choose(is_nan(fill), other, grid_get(a, i, j)));
    }
}

/* A solve from the right is one from the left with everything transposed, and an upper triangle is
 * a lower one read backwards. */
void method_triangular_solve(const LaneGrid *grids, MethodOptions options)
{
    HloTriangular given = options.triangular;
    bool is_transposed = (given.transpose != TRANSPOSE_NONE) == given.left_side;
    LaneGrid a = is_transposed ? grid_transposed(grids[0]) : grids[0];
    LaneGrid x = given.left_side ? grids[2] : grid_transposed(grids[2]);
    if (given.transpose == TRANSPOSE_ADJOINT)
        a = grid_conjugated(a);
    if (given.lower == is_transposed)
        a = grid_turned(a), x = grid_upside_down(x);
    FOR_EACH (a.space, k, a.rows) {
        if (!given.unit_diagonal)
            vector_scale(grid_row(x, k), entry_reciprocal(grid_get(a, k, k)));
        eliminate_below(grid_from(x, k, integer(k, 0)), grid_from(a, k, k));
    }
}
