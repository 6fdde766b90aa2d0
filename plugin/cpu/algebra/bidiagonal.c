/* The singular values of an upper bidiagonal matrix, by Demmel and Kahan's method, which finds even
 * the smallest to high relative accuracy. */
#include "cpu/algebra/bidiagonal.h"

static double rounding_unit(const KirValue *like)
{
    return ldexp(1, -mantissa_width(like) - 1);
}

/* The relative accuracy that is asked for. */
static double tolerance(const KirValue *like)
{
    return fmax(10, pow(rounding_unit(like), -0.125)) * rounding_unit(like);
}

/* Takes an estimate of a block's least singular value one row further. */
static KirValue *extend_estimate(KirValue *estimate, KirValue *beside_size, KirValue *next_size)
{
    return multiply(next_size, divide(estimate, add(estimate, beside_size)));
}

static KirValue *find_negligible(const Band *band)
{
    LaneSpace *space = band->diagonal.space;
    KirValue *first = magnitude(corner_get(band->diagonal).real);
    Cell *estimate = cell_create(space, first), *least = cell_create(space, first);
    FOR_EACH (space, i, band->beside.rows) {
        KirValue *beside = magnitude(real_get(band->beside, i));
        KirValue *next = magnitude(real_get(band->diagonal, index_plus(i, 1)));
        cell_set(estimate, extend_estimate(cell_get(estimate), beside, next));
        cell_set(least, extreme(KIR_MIN, cell_get(estimate), cell_get(least)));
    }
    cell_take(estimate);
    double order = (double)band->diagonal.rows->bits;
    return at_least(with_number(KIR_MUL, cell_take(least), tolerance(first) / sqrt(order)),
                    ldexp(6 * order * order, 1 - exponent_bias(first)));
}

static BandBlock find_block(const Band *band, KirValue *bottom)
{
    LaneSpace *space = band->diagonal.space;
    KirValue *first = corner_get(band->diagonal).real, *size = magnitude(first);
    Cell *top = cell_create(space, number(first, 0)), *top_entry = cell_create(space, first);
    Cell *estimate = cell_create(space, size), *least = cell_create(space, size);
    Cell *greatest = cell_create(space, size);
    KirValue *above = space_row(space, index_plus(bottom, -1));
    FOR_EACH (space, i, bottom) {
        KirValue *beside = real_get(band->beside, i), *beside_size = magnitude(beside);
        KirValue *next = real_get(band->diagonal, index_plus(i, 1)), *next_size = magnitude(next);
        /* A block of two rows is solved directly, however small the entry between them. */
        KirValue *scale = except(next_size, compare(KIR_LT, space_row(space, i), above), 0);
        scale = extreme(KIR_MAX, scale, cell_get(estimate));
        scale = except(scale, compare(KIR_EQ, cell_get(top), above), 0);
        KirValue *limit = with_number(KIR_MUL, scale, tolerance(scale));
        KirValue *splits = compare(KIR_LE, beside_size, extreme(KIR_MAX, limit, band->negligible));

        real_set(band->beside, i, except(beside, splits, 0));
        cell_set_where(top, splits, space_row(space, index_plus(i, 1)));
        cell_set_where(top_entry, splits, next);
        KirValue *extended = extend_estimate(cell_get(estimate), beside_size, next_size);
        KirValue *largest = extreme(KIR_MAX, beside_size, next_size);
        cell_set(estimate, choose(splits, next_size, extended));
        cell_set(least, choose(splits, next_size, extreme(KIR_MIN, extended, cell_get(least))));
        cell_set(greatest,
                 choose(splits, next_size, extreme(KIR_MAX, largest, cell_get(greatest))));
    }
    cell_take(estimate);
    BandBlock block = {bottom, cell_take(top)};
    block.top_entry = cell_take(top_entry);
    block.least = cell_take(least);
    block.greatest = cell_take(greatest);
    return block;
}

/* Sweeps */

/* The smaller singular value of the last two rows, or zero if a shift would cost accuracy. */
static KirValue *find_shift(const Band *band, BandBlock block)
{
    KirValue *above = index_plus(block.bottom, -1), *beside = real_get(band->beside, above);
    KirValue *a = magnitude(real_get(band->diagonal, above));
    KirValue *b = magnitude(real_get(band->diagonal, block.bottom));
    KirValue *outer = rotation_onto_axis(add(a, b), beside).length;
    KirValue *inner = rotation_onto_axis(magnitude(subtract(a, b)), beside).length;
    KirValue *shift = multiply(add(a, a), divide(b, add(outer, inner)));

    double unit = rounding_unit(a), order = (double)band->diagonal.rows->bits;
    double ratio = fmax(unit, tolerance(a) / 100) / (order * tolerance(a));
    KirValue *is_graded = compare(KIR_LE, block.least, with_number(KIR_MUL, block.greatest, ratio));
    KirValue *is_slight =
        compare(KIR_LT, shift, with_number(KIR_MUL, magnitude(block.top_entry), sqrt(unit)));
    return except(shift, either(is_graded, is_slight), 0);
}

static KirValue *rotated_first(Rotation rotation, KirValue *x, KirValue *y)
{
    return multiply_add(rotation.sine, y, multiply(rotation.cosine, x));
}

static KirValue *rotated_second(Rotation rotation, KirValue *x, KirValue *y)
{
    return subtract_product(multiply(rotation.cosine, y), rotation.sine, x);
}

/* A rotation of two columns makes a bulge under the diagonal, and one of two rows moves it on. */
static void sweep_shifted(const Band *band, BandBlock block, KirValue *shift, KirValue *mask)
{
    LaneSpace *space = band->diagonal.space;
    LaneGrid diagonal = band->diagonal, beside = band->beside;
    KirValue *first = block.top_entry, *zero = number(first, 0);
    KirValue *factor = add(times_sign(number(first, 1), first), divide(shift, first));
    Cell *lead = cell_create(space, multiply(subtract(magnitude(first), shift), factor));
    Cell *bulge = cell_create(space, zero);
    FOR_EACH (space, i, block.bottom) {
        KirValue *next = index_plus(i, 1), *row = space_row(space, i);
        KirValue *is_inside = both(mask, compare(KIR_LE, block.top, row));
        KirValue *is_later = both(mask, compare(KIR_LT, block.top, row));
        KirValue *own = real_get(diagonal, i), *entry = real_get(beside, i);
        KirValue *lower = real_get(diagonal, next), *onward = real_get(beside, next);
        KirValue *stray = choose(is_later, cell_get(bulge), entry);
        Rotation right = rotation_onto_axis(cell_get(lead), stray);
        real_set_where(beside, index_plus(i, -1), is_later, right.length);

        KirValue *under = multiply(right.sine, lower);
        Rotation left = rotation_onto_axis(rotated_first(right, own, entry), under);
        entry = rotated_second(right, own, entry), lower = multiply(right.cosine, lower);
        real_set_where(diagonal, i, is_inside, left.length);
        real_set_where(diagonal, next, is_inside, rotated_second(left, entry, lower));
        real_set_where(beside, next, is_inside, multiply(left.cosine, onward));
        cell_set_where(lead, is_inside, rotated_first(left, entry, lower));
        cell_set(bulge, multiply(left.sine, onward));
        rotate_columns(band->right, i, right, is_inside);
        rotate_columns(band->left, i, left, is_inside);
    }
    real_set_where(beside, index_plus(block.bottom, -1), mask, cell_take(lead));
    cell_take(bulge);
}

/* With no shift, the same step needs no subtraction. */
static void sweep_unshifted(const Band *band, BandBlock block, KirValue *mask)
{
    LaneSpace *space = band->diagonal.space;
    LaneGrid diagonal = band->diagonal, beside = band->beside;
    Cell *right_cosine = cell_create(space, space_number(space, 1));
    Cell *left_cosine = cell_create(space, space_number(space, 1));
    Cell *left_sine = cell_create(space, space_number(space, 0));
    FOR_EACH (space, i, block.bottom) {
        KirValue *row = space_row(space, i);
        KirValue *is_inside = both(mask, compare(KIR_LE, block.top, row));
        KirValue *own = multiply(real_get(diagonal, i), cell_get(right_cosine));
        Rotation right = rotation_onto_axis(own, real_get(beside, i));
        real_set_where(beside, index_plus(i, -1), both(mask, compare(KIR_LT, block.top, row)),
                       multiply(cell_get(left_sine), right.length));
        KirValue *under = multiply(real_get(diagonal, index_plus(i, 1)), right.sine);
        Rotation left = rotation_onto_axis(multiply(cell_get(left_cosine), right.length), under);
        real_set_where(diagonal, i, is_inside, left.length);
        cell_set_where(right_cosine, is_inside, right.cosine);
        cell_set_where(left_cosine, is_inside, left.cosine);
        cell_set(left_sine, left.sine);
        rotate_columns(band->right, i, right, is_inside);
        rotate_columns(band->left, i, left, is_inside);
    }
    KirValue *last = multiply(real_get(diagonal, block.bottom), cell_take(right_cosine));
    real_set_where(diagonal, block.bottom, mask, multiply(last, cell_take(left_cosine)));
    real_set_where(beside, index_plus(block.bottom, -1), mask,
                   multiply(last, cell_take(left_sine)));
}

static void sweep(const Band *band, BandBlock block, KirValue *mask)
{
    LaneSpace *space = band->diagonal.space;
    KirValue *shift = find_shift(band, block), *is_shifted = is_above(shift, 0);
    KirValue *shifted = both(mask, is_shifted), *unshifted = both(mask, invert(is_shifted));
    space_if_any(space, shifted);
    sweep_shifted(band, block, shift, shifted);
    space_end(space);
    space_if_any(space, unshifted);
    sweep_unshifted(band, block, unshifted);
    space_end(space);
}

/* Two rows */

typedef struct {
    KirValue *greater, *lesser;
    Rotation left, right;
} PairSolution;

/* For the matrix (f, g; 0, h), where f is at least as large as h. Nothing cancels. */
static PairSolution solve_ordered_pair(KirValue *f, KirValue *g, KirValue *h)
{
    KirValue *one = number(f, 1), *two = number(f, 2);
    KirValue *f_size = magnitude(f), *g_size = magnitude(g), *h_size = magnitude(h);
    KirValue *gap = divide(subtract(f_size, h_size), f_size), *sum = subtract(two, gap);
    KirValue *slope = divide(g, f), *square = multiply(slope, slope), *is_level = is_equal(gap, 0);
    KirValue *outer = unary(KIR_SQRT, multiply_add(sum, sum, square));
    KirValue *inner =
        choose(is_level, magnitude(slope), unary(KIR_SQRT, multiply_add(gap, gap, square)));
    KirValue *stretch = with_number(KIR_MUL, add(outer, inner), 0.5);
    KirValue *lean = choose(is_level, times_sign(one, slope), divide(slope, add(inner, gap)));
    lean = multiply(add(divide(slope, add(outer, sum)), lean), add(one, stretch));
    KirValue *norm = unary(KIR_SQRT, multiply_add(lean, lean, number(f, 4)));
    KirValue *cosine = divide(two, norm), *sine = divide(lean, norm);

    KirValue *ratio = divide(f, g), *g_is_all = is_below(magnitude(ratio), rounding_unit(g));
    PairSolution solution = {choose(g_is_all, g_size, multiply(f_size, stretch))};
    solution.lesser = choose(g_is_all, multiply(magnitude(ratio), h_size), divide(h_size, stretch));
    solution.left.cosine =
        choose(g_is_all, one, divide(multiply_add(sine, slope, cosine), stretch));
    solution.left.sine =
        choose(g_is_all, divide(h, g), divide(multiply(divide(h, f), sine), stretch));
    solution.right = (Rotation){choose(g_is_all, ratio, cosine), choose(g_is_all, one, sine)};
    return solution;
}

static Rotation either_way(KirValue *is_swapped, Rotation own, Rotation other)
{
    return (Rotation){choose(is_swapped, other.sine, own.cosine),
                      choose(is_swapped, other.cosine, own.sine)};
}

/* The greater value's sign follows from the largest entry, and the other's from the determinant. */
static void solve_pair(KirValue **first, KirValue *beside, KirValue **second, Rotation out[2])
{
    KirValue *is_swapped = compare(KIR_LT, magnitude(*first), magnitude(*second));
    KirValue *f = choose(is_swapped, *second, *first), *h = choose(is_swapped, *first, *second);
    PairSolution pair = solve_ordered_pair(f, beside, h);
    out[0] = either_way(is_swapped, pair.left, pair.right);
    out[1] = either_way(is_swapped, pair.right, pair.left);
    KirValue *sign = choose(compare(KIR_LT, magnitude(f), magnitude(beside)),
                            times_sign(beside, pair.right.sine), times_sign(f, pair.right.cosine));
    *first = times_sign(pair.greater, sign);
    *second = times_sign(times_sign(times_sign(pair.lesser, sign), f), h);
}

void bidiagonal_from_lower(const Band *band)
{
    KirValue *everywhere = kir_integer(band->diagonal.space->builder, KIR_PRED, true);
    FOR_EACH (band->diagonal.space, i, band->beside.rows) {
        KirValue *next = index_plus(i, 1), *lower = real_get(band->diagonal, next);
        KirValue *own = real_get(band->diagonal, i);
        Rotation rotation = rotation_onto_axis(own, real_get(band->beside, i));
        real_set(band->diagonal, i, rotation.length);
        real_set(band->beside, i, multiply(rotation.sine, lower));
        real_set(band->diagonal, next, multiply(rotation.cosine, lower));
        rotate_columns(band->left, i, rotation, everywhere);
    }
}

void bidiagonal_solve(Band band)
{
    static const BandMethod method = {find_block, sweep, solve_pair};
    LaneGrid values = band.diagonal;
    KirValue *first = band_end_size(&band, false);
    band.is_mirrored = compare(KIR_LT, first, band_end_size(&band, true));
    band.negligible = find_negligible(&band);
    band_diagonalise(&band, &method);

    LaneGrid takes_signs = values.rows->bits == 1 ? band.left : band.right;
    FOR_EACH (values.space, i, values.rows) {
        KirValue *value = real_get(values, i);
        real_set(values, i, magnitude(value));
        vector_scale(grid_column(takes_signs, i),
                     (GridEntry){except(number(value, 1), is_below(value, 0), -1)});
    }
    band_sort(&band, true);
}
