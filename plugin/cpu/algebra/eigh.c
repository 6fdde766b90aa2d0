/* Eigenvalues and eigenvectors of a Hermitian matrix: reflections make it tridiagonal, and implicit
 * QR steps with Wilkinson's shift make that diagonal. */
#include "cpu/algebra/band.h"

static BandBlock find_block(const Band *band, KirValue *bottom)
{
    LaneSpace *space = band->diagonal.space;
    Cell *top = cell_create(space, space_number(space, 0));
    Cell *top_entry = cell_create(space, corner_get(band->diagonal).real);
    KirValue *least =
        multiply_add(band->negligible, band->negligible,
                     space_number(space, ldexp(1, 1 - exponent_bias(band->negligible))));
    FOR_EACH (space, i, bottom) {
        KirValue *next = index_plus(i, 1), *beside = real_get(band->beside, i);
        KirValue *lower = real_get(band->diagonal, next);
        KirValue *scale = with_number(KIR_MUL, real_get(band->diagonal, i),
                                      ldexp(1, -2 * (mantissa_width(beside) + 1)));
        KirValue *limit = add(magnitude(multiply(scale, lower)), least);
        KirValue *splits = compare(KIR_LE, multiply(beside, beside), limit);
        real_set(band->beside, i, except(beside, splits, 0));
        cell_set_where(top, splits, space_row(space, next));
        cell_set_where(top_entry, splits, lower);
    }
    KirValue *row = cell_take(top);
    return (BandBlock){bottom, row, cell_take(top_entry)};
}

/* The eigenvalue of the last two rows that is nearer to the last entry. */
static KirValue *find_shift(const Band *band, KirValue *bottom)
{
    KirValue *above = index_plus(bottom, -1), *beside = real_get(band->beside, above);
    KirValue *last = real_get(band->diagonal, bottom);
    KirValue *ratio = divide(subtract(real_get(band->diagonal, above), last), add(beside, beside));
    KirValue *root = unary(KIR_SQRT, multiply_add(ratio, ratio, number(ratio, 1)));
    return subtract(last, divide(beside, add(ratio, times_sign(root, ratio))));
}

/* Each rotation clears the bulge that the last one made. */
static void sweep(const Band *band, BandBlock block, KirValue *mask)
{
    LaneSpace *space = band->diagonal.space;
    LaneGrid diagonal = band->diagonal, beside = band->beside;
    Cell *lead = cell_create(space, subtract(block.top_entry, find_shift(band, block.bottom)));
    Cell *cosine = cell_create(space, space_number(space, 1));
    Cell *sine = cell_create(space, space_number(space, 1));
    Cell *moved = cell_create(space, space_number(space, 0)); /* from this row to the one above */
    FOR_EACH (space, i, block.bottom) {
        KirValue *row = space_row(space, i), *entry = real_get(beside, i);
        KirValue *is_inside = both(mask, compare(KIR_LE, block.top, row));
        KirValue *kept = multiply(cell_get(cosine), entry);
        KirValue *bulge = multiply(cell_get(sine), entry);
        Rotation rotation = rotation_onto_axis(cell_get(lead), bulge);
        real_set_where(beside, index_plus(i, -1), both(mask, compare(KIR_LT, block.top, row)),
                       rotation.length);

        KirValue *own = subtract(real_get(diagonal, i), cell_get(moved));
        KirValue *gap = subtract(real_get(diagonal, index_plus(i, 1)), own);
        KirValue *mixed =
            multiply_add(gap, rotation.sine, multiply(add(kept, kept), rotation.cosine));
        KirValue *gain = multiply(rotation.sine, mixed);
        real_set_where(diagonal, i, is_inside, add(own, gain));
        cell_set_where(moved, is_inside, gain);
        cell_set_where(lead, is_inside, multiply_subtract(rotation.cosine, mixed, kept));
        cell_set_where(cosine, is_inside, rotation.cosine);
        cell_set_where(sine, is_inside, rotation.sine);
        rotate_columns(band->left, i, rotation, is_inside);
    }
    real_set_where(diagonal, block.bottom, mask,
                   subtract(real_get(diagonal, block.bottom), cell_take(moved)));
    real_set_where(beside, index_plus(block.bottom, -1), mask, cell_take(lead));
    cell_take(cosine), cell_take(sine);
}

/* The eigenvalue of greater magnitude comes first. The other is the determinant over it, which
 * cancels less than a difference would. */
static void solve_pair(KirValue **first, KirValue *beside, KirValue **second, Rotation out[2])
{
    KirValue *a = *first, *c = *second, *sum = add(a, c), *gap = subtract(a, c);
    KirValue *twice = add(beside, beside);
    KirValue *root = rotation_onto_axis(magnitude(gap), twice).length;
    KirValue *sum_is_negative = is_below(sum, 0), *gap_is_negative = is_below(gap, 0);
    *first = with_number(KIR_MUL, add(sum, choose(sum_is_negative, negate(root), root)), 0.5);
    KirValue *a_is_larger = compare(KIR_LT, magnitude(c), magnitude(a));
    KirValue *product =
        multiply(divide(choose(a_is_larger, a, c), *first), choose(a_is_larger, c, a));
    *second = choose(is_equal(sum, 0), negate(*first),
                     subtract_product(product, divide(beside, *first), beside));

    /* One eigenvector is (-twice, lean), signed so that its larger part is positive. */
    KirValue *lean = add(gap, choose(gap_is_negative, negate(root), root));
    Rotation unit = rotation_onto_axis(lean, negate(twice));
    KirValue *is_steep = compare(KIR_LT, magnitude(twice), magnitude(lean));
    KirValue *x = choose(is_steep, unit.sine, magnitude(unit.sine));
    KirValue *y = choose(is_steep, unit.cosine, times_sign(unit.cosine, unit.sine));
    KirValue *is_firsts = binary(KIR_XOR, sum_is_negative, gap_is_negative);
    out[0] = out[1] = (Rotation){choose(is_firsts, x, negate(y)), choose(is_firsts, y, x)};
}

/* Fills in what the lower triangle implies. */
static void complete(LaneGrid a)
{
    FOR_EACH (a.space, i, a.rows) {
        FOR_EACH (a.space, j, i)
            grid_set(a, j, i, entry_conjugate(grid_get(a, i, j)));
        grid_set(a, i, i, (GridEntry){grid_get(a, i, i).real});
    }
}

/* Reflects the lower triangle of `a` from both sides. With w = tau a v - |tau|^2 (v^H a v) v / 2,
 * that takes away v w^H + w v^H. `w` is a place to work in, and v's first entry is there. */
static void reflect_both_sides(LaneGrid v, GridEntry tau, LaneGrid a, LaneGrid w)
{
    LaneSpace *space = a.space;
    GridEntry zero = {space_number(space, 0), a.is_complex ? space_number(space, 0) : NULL};
    FOR_EACH (space, i, a.rows)
        vector_set(w, i, zero);
    FOR_EACH (space, j, a.rows) {
        KirValue *next = index_plus(j, 1), *first = integer(j, 0);
        LaneGrid column = grid_from(a, next, j);
        GridEntry own = vector_get(v, j), diagonal = {grid_get(a, j, j).real};
        GridEntry rest = entry_subtract_product(vector_get(w, j), diagonal, own);
        vector_set(w, j,
                   vector_subtract_dot(rest, grid_conjugated(column), grid_from(v, next, first)));
        vector_subtract_multiple(grid_from(w, next, first), own, column);
    }
    vector_scale(w, entry_product(tau, (GridEntry){space_number(space, -1)}));
    GridEntry overlap = entry_product(vector_subtract_dot(zero, grid_conjugated(w), v), tau);
    vector_subtract_multiple(w, (GridEntry){with_number(KIR_MUL, overlap.real, -0.5)}, v);
    FOR_EACH (space, j, a.rows) {
        LaneGrid column = grid_from(a, j, j);
        LaneGrid v_rest = grid_from(v, j, integer(j, 0)), w_rest = grid_from(w, j, integer(j, 0));
        GridEntry v_own = entry_conjugate(corner_get(v_rest));
        GridEntry w_own = entry_conjugate(corner_get(w_rest));
        FOR_EACH (space, i, column.rows) {
            GridEntry entry = vector_get(column, i);
            entry = entry_subtract_product(entry, vector_get(v_rest, i), w_own);
            vector_set(column, i, entry_subtract_product(entry, vector_get(w_rest, i), v_own));
        }
    }
}

static void make_tridiagonal(LaneGrid a, LaneGrid diagonal, LaneGrid beside, LaneGrid taus)
{
    LaneSpace *space = a.space;
    LaneGrid work = grid_create(space, taus.rows->bits, 1, a.is_complex);
    FOR_EACH (space, k, taus.rows) {
        LaneGrid v = grid_from(a, index_plus(k, 1), k);
        GridEntry tau = reflector_make(v);
        vector_set(taus, k, tau);
        real_set(beside, k, corner_get(v).real);
        corner_set(v, (GridEntry){space_number(space, 1)});
        reflect_both_sides(v, tau, grid_without(v, 0, 1), grid_from(work, k, integer(k, 0)));
    }
    FOR_EACH (space, k, a.rows)
        real_set(diagonal, k, grid_get(a, k, k).real);
}

static LaneGrid as_given(LaneGrid a)
{
    return a;
}

/* An upper triangle is a lower one read backwards. */
void method_eigh(const LaneGrid *grids, MethodOptions options)
{
    static const BandMethod method = {find_block, sweep, solve_pair};
    LaneGrid (*orient)(LaneGrid a) = options.triangular.lower ? as_given : grid_upside_down;
    LaneGrid a = options.triangular.lower ? grids[0] : grid_turned(grids[0]);
    LaneGrid vectors = grids[1], values = grids[2], info = grids[3];
    complete(a);
    KirValue *scale = band_normalise(a, info);
    Band band = band_create(values, info);
    LaneGrid taus = grid_create(a.space, band.beside.rows->bits, 1, a.is_complex);
    make_tridiagonal(a, orient(values), orient(band.beside), taus);
    if (options.has_vectors) {
        grid_set_identity(vectors);
        band.left = grid_real_square(vectors, a.rows);
    }

    /* The end with the smaller entry converges first. */
    KirValue *first = band_end_size(&band, false);
    band.is_mirrored = compare(KIR_LE, first, band_end_size(&band, true));
    band_diagonalise(&band, &method);
    band_sort(&band, false);
    vector_scale(values, (GridEntry){scale});
    if (options.has_vectors)
        reflectors_apply(grid_without(a, 1, 0), taus, grid_without(orient(vectors), 1, 0), false);
}
