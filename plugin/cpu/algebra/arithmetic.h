/* Arithmetic on entries, and on whole vectors and matrices of them. Real and complex ones mix. */
#pragma once

#include "cpu/algebra/grid.h"

/* The power of two at or below `size`, which is not negative, and the reciprocal of such a power.
 * Both are always normal numbers. Scaling by them is exact, and keeps squares in range. */
KirValue *power_below(KirValue *size);
KirValue *power_inverse(KirValue *power);

GridEntry entry_conjugate(GridEntry a);
GridEntry entry_choose(KirValue *mask, GridEntry on_true, GridEntry on_false);
GridEntry entry_product(GridEntry a, GridEntry b);
/* c - a * b */
GridEntry entry_subtract_product(GridEntry c, GridEntry a, GridEntry b);
GridEntry entry_reciprocal(GridEntry a);
/* The sum of the magnitudes of its parts, by which LAPACK chooses pivots. */
KirValue *entry_size(GridEntry a);

void vector_scale(LaneGrid x, GridEntry factor);
/* y -= factor * x */
void vector_subtract_multiple(LaneGrid y, GridEntry factor, LaneGrid x);
/* `from`, less the sum of the products of x and y. */
GridEntry vector_subtract_dot(GridEntry from, LaneGrid x, LaneGrid y);
/* In each lane, the first row whose measure no later one exceeds. */
KirValue *vector_find_greatest(LaneGrid x, KirValue *(*measure)(GridEntry entry));

void grid_set_identity(LaneGrid a);
/* `b` is at least as large as `a`. */
void grid_swap_where(LaneGrid a, LaneGrid b, KirValue *mask);
/* Swaps the first row with one that differs between lanes. */
void grid_swap_first_row(LaneGrid a, KirValue *row);
