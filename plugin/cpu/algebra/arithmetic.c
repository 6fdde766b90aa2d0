#include "cpu/algebra/arithmetic.h"

KirValue *power_below(KirValue *size)
{
    double limit = ldexp(1, exponent_bias(size) - 1);
    size = extreme(KIR_MAX, extreme(KIR_MIN, size, number(size, limit)), number(size, 1 / limit));
    return binary(KIR_AND, size, number(size, INFINITY));
}

KirValue *power_inverse(KirValue *power)
{
    KirValue *bits = as_bits(power);
    int64_t twice_the_bias = (int64_t)(2 * exponent_bias(power)) << mantissa_width(power);
    return as_float(subtract(integer(bits, twice_the_bias), bits));
}

/* Entries */

GridEntry entry_conjugate(GridEntry a)
{
    return (GridEntry){a.real, a.imaginary ? negate(a.imaginary) : NULL};
}

static KirValue *imaginary_part(GridEntry a)
{
    return a.imaginary ? a.imaginary : number(a.real, 0);
}

GridEntry entry_choose(KirValue *mask, GridEntry on_true, GridEntry on_false)
{
    GridEntry chosen = {choose(mask, on_true.real, on_false.real)};
    if (on_true.imaginary || on_false.imaginary)
        chosen.imaginary = choose(mask, imaginary_part(on_true), imaginary_part(on_false));
    return chosen;
}

GridEntry entry_product(GridEntry a, GridEntry b)
{
    KirValue *real = multiply(a.real, b.real);
    if (!a.imaginary)
        return (GridEntry){real, b.imaginary ? multiply(a.real, b.imaginary) : NULL};
    if (!b.imaginary)
        return (GridEntry){real, multiply(a.imaginary, b.real)};
    return (GridEntry){subtract_product(real, a.imaginary, b.imaginary),
                       multiply_add(a.imaginary, b.real, multiply(a.real, b.imaginary))};
}

GridEntry entry_subtract_product(GridEntry c, GridEntry a, GridEntry b)
{
    c.real = subtract_product(c.real, a.real, b.real);
    if (a.imaginary && b.imaginary)
        c.real = multiply_add(a.imaginary, b.imaginary, c.real);
    if (a.imaginary)
        c.imaginary = subtract_product(imaginary_part(c), a.imaginary, b.real);
    if (b.imaginary)
        c.imaginary = subtract_product(imaginary_part(c), a.real, b.imaginary);
    return c;
}

/* By Smith's method, in which nothing overflows, and a real number has its usual reciprocal. */
GridEntry entry_reciprocal(GridEntry a)
{
    if (!a.imaginary)
        return (GridEntry){reciprocal(a.real)};
    KirValue *is_steep = compare(KIR_LT, magnitude(a.real), magnitude(a.imaginary));
    KirValue *larger = choose(is_steep, a.imaginary, a.real);
    KirValue *smaller = choose(is_steep, a.real, a.imaginary), *ratio = divide(smaller, larger);
    KirValue *major = reciprocal(multiply_add(smaller, ratio, larger));
    KirValue *minor = multiply(major, ratio);
    return (GridEntry){choose(is_steep, minor, major), negate(choose(is_steep, major, minor))};
}

KirValue *entry_size(GridEntry a)
{
    return a.imaginary ? add(magnitude(a.real), magnitude(a.imaginary)) : magnitude(a.real);
}

/* Vectors */

void vector_scale(LaneGrid x, GridEntry factor)
{
    FOR_EACH (x.space, i, x.rows)
        vector_set(x, i, entry_product(vector_get(x, i), factor));
}

void vector_subtract_multiple(LaneGrid y, GridEntry factor, LaneGrid x)
{
    FOR_EACH (y.space, i, y.rows) {
        GridEntry from = vector_get(y, i);
        vector_set(y, i, entry_subtract_product(from, factor, vector_get(x, i)));
    }
}

GridEntry vector_subtract_dot(GridEntry from, LaneGrid x, LaneGrid y)
{
    Cell *real = cell_create(x.space, from.real);
    Cell *imaginary = from.imaginary ? cell_create(x.space, from.imaginary) : NULL;
    FOR_EACH (x.space, i, x.rows) {
        GridEntry rest = {cell_get(real)}, factor = vector_get(x, i);
        rest.imaginary = imaginary ? cell_get(imaginary) : NULL;
        rest = entry_subtract_product(rest, factor, vector_get(y, i));
        cell_set(real, rest.real);
        if (imaginary)
            cell_set(imaginary, rest.imaginary);
    }
    from.real = cell_take(real);
    from.imaginary = imaginary ? cell_take(imaginary) : NULL;
    return from;
}

KirValue *vector_find_greatest(LaneGrid x, KirValue *(*measure)(GridEntry entry))
{
    LaneSpace *space = x.space;
    Cell *greatest = cell_create(space, measure(corner_get(x)));
    Cell *row = cell_create(space, space_number(space, 0));
    FOR_EACH (space, passed, index_plus(x.rows, -1)) {
        KirValue *i = index_plus(passed, 1), *size = measure(vector_get(x, i));
        KirValue *exceeds = compare(KIR_LT, cell_get(greatest), size);
        cell_set_where(greatest, exceeds, size);
        cell_set_where(row, exceeds, space_row(space, i));
    }
    cell_take(greatest);
    return cell_take(row);
}

/* Matrices */

void grid_set_identity(LaneGrid a)
{
    LaneSpace *space = a.space;
    FOR_EACH (space, i, a.rows)
        FOR_EACH (space, j, a.columns)
            grid_set(a, i, j, (GridEntry){space_number(space, 0)});
    FOR_EACH (space, i, binary(KIR_MIN, a.rows, a.columns))
        grid_set(a, i, i, (GridEntry){space_number(space, 1)});
}

void grid_swap_where(LaneGrid a, LaneGrid b, KirValue *mask)
{
    bool is_worth_a_branch = !a.space->is_unrolled;
    if (is_worth_a_branch)
        space_if_any(a.space, mask);
    FOR_EACH (a.space, i, a.rows) {
        FOR_EACH (a.space, j, a.columns) {
            GridEntry x = grid_get(a, i, j), y = grid_get(b, i, j);
            grid_set(a, i, j, entry_choose(mask, y, x));
            grid_set(b, i, j, entry_choose(mask, x, y));
        }
    }
    if (is_worth_a_branch)
        space_end(a.space);
}

void grid_swap_first_row(LaneGrid a, KirValue *row)
{
    LaneGrid first = a;
    first.rows = space_index(a.space, 1);
    FOR_EACH (a.space, passed, index_plus(a.rows, -1)) {
        KirValue *i = index_plus(passed, 1);
        grid_swap_where(first, grid_from(a, i, integer(i, 0)),
                        compare(KIR_EQ, row, space_row(a.space, i)));
    }
}
