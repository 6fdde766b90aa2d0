/* The simplifier's rules. Together they push a program toward one form:
 * - Movement is ordered, from the outside in: broadcast, reshape, transpose, reverse, slice.
 * - A broadcast's operand has no dimension of size one, and an iota has one dimension.
 * - Elementwise ops work on the smallest shape that they can, with a constant on the right.
 * Every rule keeps integers and floats exact, up to the payload of a NaN and the flushing of a
 * subnormal. A rule may assume that no array that it sees is empty. */
#pragma once

#include "hlo/build/sweep.h"

Rule simplify_empty;

Rule simplify_arithmetic;
Rule simplify_compare, simplify_select, simplify_convert, simplify_bitcast;
Rule sink_broadcast, sink_reshape, sink_transpose;

Rule simplify_broadcast, simplify_iota, simplify_reshape, simplify_transpose, simplify_reverse;
Rule simplify_slice, simplify_pad, simplify_concatenate;
Rule simplify_dynamic_slice, simplify_dynamic_update;
Rule simplify_gather, simplify_scatter;
Rule gather_from_sort;

Rule simplify_reduce, simplify_reduce_window, simplify_cumulative, simplify_sort;
/* The one rule that is not exact: it makes a fold more accurate. */
Rule steady_fold;
Rule simplify_dot, simplify_convolution;

/* Whether reshaping `broadcast` to `dims` gives a broadcast again. */
bool reshape_keeps_broadcast(const HloInstruction *broadcast, IntList dims);
/* Whether folding in the initial value again changes nothing, so that it can serve as padding. */
bool can_repeat_initial(const HloInstruction *instruction);
