#include "cpu/algebra/band.h"

enum {
    BAD_MATRIX = -4, /* LAPACK's status for NaN or infinity */
    /* For one value, which usually takes two or three. After the first number of sweeps it gets
     * only the accuracy of the largest, and after the second it has failed. */
    MOST_CAREFUL_SWEEPS = 30,
    MOST_SWEEPS = 300,
};

Rotation rotation_onto_axis(KirValue *x, KirValue *y)
{
    KirValue *larger = extreme(KIR_MAX, magnitude(x), magnitude(y));
    KirValue *power = power_below(larger), *scale = power_inverse(power);
    KirValue *is_nothing = is_equal(larger, 0), *is_negative = is_below(x, 0);
    x = except(multiply(x, scale), is_nothing, 1), y = multiply(y, scale);
    KirValue *norm = unary(KIR_SQRT, multiply_add(x, x, multiply(y, y)));
    power = except(choose(is_negative, negate(power), power), is_nothing, 0);
    return (Rotation){divide(magnitude(x), norm), divide(choose(is_negative, negate(y), y), norm),
                      multiply(norm, power)};
}

void rotate_columns(LaneGrid a, KirValue *column, Rotation rotation, KirValue *mask)
{
    LaneGrid first = grid_column(a, column), second = grid_column(a, index_plus(column, 1));
    FOR_EACH (a.space, i, a.rows) {
        KirValue *x = real_get(first, i), *y = real_get(second, i);
        KirValue *new_x = multiply_add(rotation.sine, y, multiply(rotation.cosine, x));
        KirValue *new_y = subtract_product(multiply(rotation.cosine, y), rotation.sine, x);
        real_set(first, i, choose(mask, new_x, x));
        real_set(second, i, choose(mask, new_y, y));
    }
}

/* As integers, NaN is greater than any other magnitude. */
static KirValue *greater_magnitude(KirValue *size, KirValue *value)
{
    return value ? as_float(binary(KIR_MAX, as_bits(size), as_bits(magnitude(value)))) : size;
}

KirValue *band_normalise(LaneGrid a, LaneGrid info)
{
    LaneSpace *space = a.space;
    GridEntry zero = {space_number(space, 0)};
    Cell *largest = cell_create(space, zero.real);
    FOR_EACH (space, i, a.rows) {
        FOR_EACH (space, j, a.columns) {
            GridEntry entry = grid_get(a, i, j);
            KirValue *size = greater_magnitude(cell_get(largest), entry.real);
            cell_set(largest, greater_magnitude(size, entry.imaginary));
        }
    }
    KirValue *size = cell_take(largest), *is_good = is_finite(size), *power = power_below(size);
    KirValue *wanted = between(power, 1, ldexp(1, exponent_bias(power) * 2 / 5));
    GridEntry scale = {multiply(wanted, power_inverse(power))};
    FOR_EACH (space, i, a.rows)
        FOR_EACH (space, j, a.columns)
            grid_set(a, i, j, entry_choose(is_good, entry_product(grid_get(a, i, j), scale), zero));
    corner_set(info, (GridEntry){choose(is_good, zero.real, number(size, BAD_MATRIX))});
    return power_inverse(scale.real);
}

Band band_create(LaneGrid diagonal, LaneGrid info)
{
    LaneSpace *space = diagonal.space;
    LaneGrid padded = grid_create(space, diagonal.rows->bits + 1, 1, false);
    corner_set(padded, (GridEntry){space_number(space, 0)});
    real_set(padded, diagonal.rows, space_number(space, 0));
    LaneGrid beside = grid_without(padded, 1, 0), none = grid_create(space, 0, 0, false);
    beside.rows = index_plus(diagonal.rows, -1);
    return (Band){diagonal, beside, none, none, info, .negligible = space_number(space, 0)};
}

/* Iterating */

KirValue *band_end_size(const Band *band, bool is_last)
{
    LaneGrid diagonal = is_last ? band->diagonal : grid_upside_down(band->diagonal);
    LaneGrid beside = is_last ? band->beside : grid_upside_down(band->beside);
    Cell *entry = cell_create(diagonal.space, space_number(diagonal.space, 0));
    FOR_EACH (diagonal.space, i, beside.rows)
        cell_set_where(entry, invert(is_equal(real_get(beside, i), 0)),
                       real_get(diagonal, index_plus(i, 1)));
    return magnitude(cell_take(entry));
}

static void reverse_where(LaneGrid a, KirValue *mask)
{
    LaneGrid half = a;
    half.rows = with_bits(KIR_SHR, a.rows, 1);
    grid_swap_where(half, grid_upside_down(a), mask);
}

/* An upper band that is turned over must also be transposed, which exchanges its two sides. */
static void mirror(const Band *band)
{
    reverse_where(band->diagonal, band->is_mirrored);
    reverse_where(band->beside, band->is_mirrored);
    if (band->right.rows->bits > 0)
        grid_swap_where(band->left, grid_mirrored(band->right), band->is_mirrored);
    else
        reverse_where(grid_transposed(band->left), band->is_mirrored);
}

/* Which of a pair's values comes first, and with which signs, is decided as if unmirrored. */
static void finish_pair(const Band *band, const BandMethod *method, KirValue *bottom)
{
    KirValue *above = index_plus(bottom, -1), *is_mirrored = band->is_mirrored;
    KirValue *beside = real_get(band->beside, above), *is_pair = invert(is_equal(beside, 0));
    space_if_any(band->diagonal.space, is_pair);
    KirValue *upper = real_get(band->diagonal, above), *lower = real_get(band->diagonal, bottom);
    KirValue *first = choose(is_mirrored, lower, upper),
             *second = choose(is_mirrored, upper, lower);
    Rotation sides[2];
    method->solve_pair(&first, beside, &second, sides);
    real_set(band->diagonal, above, choose(is_pair, choose(is_mirrored, second, first), upper));
    real_set(band->diagonal, bottom, choose(is_pair, choose(is_mirrored, first, second), lower));
    real_set(band->beside, above, number(beside, 0));
    for (int side = 0; side < 2; side++) {
        Rotation own = sides[side], other = sides[!side];
        Rotation rotation = {choose(is_mirrored, other.cosine, own.cosine),
                             choose(is_mirrored, negate(other.sine), own.sine)};
        rotate_columns(side ? band->right : band->left, above, rotation, is_pair);
    }
    space_end(band->diagonal.space);
}

/* What adding to the largest entry would lose. */
static KirValue *rounding_error(const Band *band)
{
    Cell *largest = cell_create(band->diagonal.space, magnitude(corner_get(band->diagonal).real));
    FOR_EACH (band->diagonal.space, i, band->beside.rows) {
        KirValue *size = greater_magnitude(cell_get(largest), real_get(band->beside, i));
        cell_set(largest, greater_magnitude(size, real_get(band->diagonal, index_plus(i, 1))));
    }
    KirValue *size = cell_take(largest);
    return with_number(KIR_MUL, size, ldexp(1, -mantissa_width(size) - 1));
}

/* Until the last block has at most two rows. Where entries differ by most of the range of floats, a
 * sweep may underflow on its way and achieve nothing, so in the end the smallest are given up. */
static void sweep_repeatedly(const Band *band, const BandMethod *method, KirValue *bottom,
                             KirValue *error)
{
    LaneSpace *space = band->diagonal.space;
    KirBuilder *builder = space->builder;
    Cell *sweeps = cell_create(space, space_number(space, 0));
    Cell *negligible = cell_create(space, band->negligible);
    space_loop(space);
    Band current = *band;
    current.negligible = cell_get(negligible);
    BandBlock block = method->find_block(&current, bottom);
    KirValue *is_long = compare(KIR_LT, block.top, space_row(space, index_plus(bottom, -1)));
    KirValue *has_time = is_below(cell_get(sweeps), MOST_SWEEPS);
    cell_set_where(negligible, both(is_long, is_equal(cell_get(sweeps), MOST_CAREFUL_SWEEPS)),
                   add(error, band->negligible));
    cell_set(sweeps, with_number(KIR_ADD, cell_get(sweeps), 1));
    method_note_failure(band->info, bottom, both(is_long, invert(has_time)));
    space_break_if(space, invert(kir_any(builder, both(is_long, has_time))));
    method->sweep(band, block, is_long);
    space_end(space);
}

void band_diagonalise(const Band *band, const BandMethod *method)
{
    KirValue *last = band->beside.rows, *one = integer(last, 1);
    if (last->bits == 0)
        return;
    mirror(band);
    KirValue *error = rounding_error(band);
    FOR_EACH (band->diagonal.space, step, index_plus(last, -1)) {
        sweep_repeatedly(band, method, subtract(last, step), error);
        finish_pair(band, method, subtract(last, step));
    }
    method->find_block(band, one);
    finish_pair(band, method, one);
    mirror(band);
}

/* Sorting */

static KirValue *negated(GridEntry entry)
{
    return negate(entry.real);
}

/* Either way it selects the smallest first, which decides the order of equal values. */
void band_sort(const Band *band, bool descending)
{
    LaneGrid lists[] = {band->diagonal, grid_transposed(band->left), grid_transposed(band->right)};
    for (int side = 0; side < 3 && descending; side++)
        lists[side] = grid_upside_down(lists[side]);
    FOR_EACH (band->diagonal.space, i, band->beside.rows) {
        KirValue *zero = integer(i, 0);
        KirValue *row = vector_find_greatest(grid_from(lists[0], i, zero), negated);
        for (int side = 0; side < 3; side++)
            if (lists[side].rows->bits > 0)
                grid_swap_first_row(grid_from(lists[side], i, zero), row);
    }
}
