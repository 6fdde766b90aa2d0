/* Tridiagonal systems, by elimination with partial pivoting. Swapping two rows gives the upper
 * factor a third diagonal, which takes the place of the lower one. */
#include "cpu/algebra/methods.h"

typedef struct {
    LaneGrid below, diagonal, above, x, info; /* the first entry of `below` is the second row's */
} TridiagonalSystem;

/* An entry that goes from one row to the next without waiting for memory. */
typedef struct {
    Cell *real, *imaginary;
} Carried;

static Carried carry(LaneSpace *space, GridEntry entry)
{
    Carried carried = {cell_create(space, entry.real)};
    carried.imaginary = entry.imaginary ? cell_create(space, entry.imaginary) : NULL;
    return carried;
}

static GridEntry carried_get(Carried carried)
{
    GridEntry entry = {cell_get(carried.real)};
    entry.imaginary = carried.imaginary ? cell_get(carried.imaginary) : NULL;
    return entry;
}

static void carried_set(Carried carried, GridEntry entry)
{
    cell_set(carried.real, entry.real);
    if (carried.imaginary)
        cell_set(carried.imaginary, entry.imaginary);
}

static GridEntry quotient(GridEntry a, GridEntry b)
{
    return b.imaginary ? entry_product(a, entry_reciprocal(b))
                       : (GridEntry){divide(a.real, b.real)};
}

/* Clears the entry under the diagonal in column `i`, whose own entry is in `pivot`. */
static void eliminate_row(const TridiagonalSystem *system, KirValue *i, Carried pivot,
                          KirValue *swaps, bool is_last)
{
    KirValue *next = index_plus(i, 1);
    GridEntry zero = {space_number(system->x.space, 0)};
    GridEntry upper[] = {carried_get(pivot), vector_get(system->above, i), zero};
    GridEntry lower[] = {vector_get(system->below, i), vector_get(system->diagonal, next),
                         is_last ? zero : vector_get(system->above, next)};
    GridEntry kept[3], other[3];
    for (int d = 0; d < 3; d++) {
        kept[d] = entry_choose(swaps, lower[d], upper[d]);
        other[d] = entry_choose(swaps, upper[d], lower[d]);
    }
    method_note_failure(system->info, i, is_equal(entry_size(kept[0]), 0));
    GridEntry factor = quotient(other[0], kept[0]);
    carried_set(pivot, entry_subtract_product(other[1], factor, kept[1]));
    vector_set(system->diagonal, i, kept[0]);
    vector_set(system->above, i, kept[1]);
    if (!is_last) {
        vector_set(system->below, i, kept[2]);
        vector_set(system->above, next,
                   entry_choose(swaps, entry_subtract_product(zero, factor, kept[2]), other[2]));
    }
    FOR_EACH (system->x.space, j, system->x.columns) {
        GridEntry first = grid_get(system->x, i, j), second = grid_get(system->x, next, j);
        GridEntry known = entry_choose(swaps, second, first);
        grid_set(system->x, i, j, known);
        grid_set(system->x, next, j,
                 entry_subtract_product(entry_choose(swaps, first, second), factor, known));
    }
}

/* Each row waits for the last. Most systems need no swap, and then no row waits for the choice. */
static void eliminate(const TridiagonalSystem *system, KirValue *i, Carried pivot, bool is_last)
{
    LaneSpace *space = system->x.space;
    KirValue *size = entry_size(carried_get(pivot));
    KirValue *swaps = invert(compare(KIR_LE, entry_size(vector_get(system->below, i)), size));
    if (space->is_unrolled || is_last) {
        eliminate_row(system, i, pivot, swaps, is_last);
        return;
    }
    space_if_any(space, swaps);
    eliminate_row(system, i, pivot, swaps, false);
    space_else(space);
    eliminate_row(system, i, pivot, kir_integer(space->builder, KIR_PRED, false), false);
    space_end(space);
}

/* The last two rows have fewer terms. */
static void substitute(const TridiagonalSystem *system, LaneGrid x)
{
    KirValue *last = index_plus(x.rows, -1);
    GridEntry end =
        entry_product(vector_get(x, last), entry_reciprocal(vector_get(system->diagonal, last)));
    vector_set(x, last, end);
    Carried next = carry(x.space, end), after_next = carry(x.space, end);
    for (int is_whole = 0; is_whole < 2; is_whole++) {
        KirValue *count = is_whole ? index_plus(last, -1) : with_bits(KIR_MIN, last, 1);
        FOR_EACH (x.space, step, count) {
            KirValue *i = subtract(index_plus(last, -1 - is_whole), step);
            GridEntry rest = vector_get(x, i), known = carried_get(next);
            if (is_whole)
                rest = entry_subtract_product(rest, vector_get(system->below, i),
                                              carried_get(after_next));
            rest = entry_subtract_product(rest, vector_get(system->above, i), known);
            rest = entry_product(rest, entry_reciprocal(vector_get(system->diagonal, i)));
            vector_set(x, i, rest);
            carried_set(after_next, known);
            carried_set(next, rest);
        }
    }
}

void method_tridiagonal_solve(const LaneGrid *grids, MethodOptions options)
{
    (void)options;
    TridiagonalSystem system = {grid_without(grids[4], 1, 0), grids[5], grids[6], grids[7],
                                grids[8]};
    LaneSpace *space = system.x.space;
    KirValue *last = system.below.rows;
    corner_set(system.info, (GridEntry){space_number(space, 0)});
    Carried pivot = carry(space, corner_get(system.diagonal));
    FOR_EACH (space, i, index_plus(last, -1))
        eliminate(&system, i, pivot, false);
    if (last->bits > 0)
        eliminate(&system, index_plus(last, -1), pivot, true);
    vector_set(system.diagonal, last, carried_get(pivot));
    method_note_failure(system.info, last, is_equal(entry_size(carried_get(pivot)), 0));
    FOR_EACH (space, j, system.x.columns)
        substitute(&system, grid_column(system.x, j));
}
