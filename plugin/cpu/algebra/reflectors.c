/* Householder reflections, and the QR factorisation. */
#include "cpu/algebra/methods.h"

static KirValue *add_square(KirValue *sum, GridEntry entry)
{
    sum = multiply_add(entry.real, entry.real, sum);
    return entry.imaginary ? multiply_add(entry.imaginary, entry.imaginary, sum) : sum;
}

/* A column that is clear already gets a tau of zero, which stands for no reflection. */
GridEntry reflector_make(LaneGrid a)
{
    LaneSpace *space = a.space;
    LaneGrid tail = grid_without(a, 1, 0);
    GridEntry alpha = corner_get(a), zero = {space_number(space, 0)};
    Cell *sum = cell_create(space, alpha.imaginary ? magnitude(alpha.imaginary) : zero.real);
    FOR_EACH (space, i, tail.rows)
        cell_set(sum, add(cell_get(sum), entry_size(vector_get(tail, i))));
    KirValue *is_clear = is_equal(cell_get(sum), 0);
    KirValue *power = power_below(add(cell_get(sum), magnitude(alpha.real)));

    GridEntry scale = {power_inverse(power)}, gap = entry_product(alpha, scale);
    cell_set(sum, add_square(zero.real, gap));
    FOR_EACH (space, i, tail.rows)
        cell_set(sum, add_square(cell_get(sum), entry_product(vector_get(tail, i), scale)));
    KirValue *norm = times_sign(unary(KIR_SQRT, cell_take(sum)), alpha.real);
    gap.real = add(gap.real, norm);

    vector_scale(tail, entry_choose(is_clear, zero, entry_product(entry_reciprocal(gap), scale)));
    corner_set(a, (GridEntry){choose(is_clear, alpha.real, negate(multiply(norm, power)))});
    GridEntry tau = {divide(gap.real, norm), gap.imaginary ? divide(gap.imaginary, norm) : NULL};
    return entry_choose(is_clear, zero, tau);
}

void reflector_apply(LaneGrid v, GridEntry tau, LaneGrid a)
{
    GridEntry zero = {number(tau.real, 0)}, minus_one = {number(tau.real, -1)};
    GridEntry minus_tau = entry_product(tau, minus_one);
    KirValue *does_nothing = is_equal(entry_size(tau), 0);
    v = grid_without(v, 1, 0);
    FOR_EACH (a.space, j, a.columns) {
        LaneGrid column = grid_column(a, j), tail = grid_without(column, 1, 0);
        GridEntry first = corner_get(column);
        GridEntry minus_dot =
            vector_subtract_dot(entry_product(first, minus_one), grid_conjugated(v), tail);
        GridEntry weight = entry_choose(does_nothing, zero, entry_product(minus_dot, minus_tau));
        corner_set(column, entry_subtract_product(first, weight, (GridEntry){number(tau.real, 1)}));
        vector_subtract_multiple(tail, weight, v);
    }
}

GridEntry reflector_clear_column(LaneGrid a)
{
    GridEntry tau = reflector_make(a);
    reflector_apply(a, entry_conjugate(tau), grid_without(a, 0, 1));
    return tau;
}

void reflectors_make(LaneGrid a, LaneGrid taus)
{
    FOR_EACH (a.space, k, taus.rows)
        vector_set(taus, k, reflector_clear_column(grid_from(a, k, k)));
}

void reflectors_apply(LaneGrid packed, LaneGrid taus, LaneGrid a, bool is_identity)
{
    FOR_EACH (a.space, step, taus.rows) {
        KirValue *k = subtract(index_plus(taus.rows, -1), step);
        reflector_apply(grid_from(packed, k, k), vector_get(taus, k),
                        grid_from(a, k, is_identity ? k : integer(k, 0)));
    }
}

void method_qr(const LaneGrid *grids, MethodOptions options)
{
    (void)options;
    reflectors_make(grids[1], grids[2]);
}

void method_reflector_product(const LaneGrid *grids, MethodOptions options)
{
    (void)options;
    grid_set_identity(grids[2]);
    reflectors_apply(grids[0], grids[1], grids[2], true);
}
