/* Questions that rewrites ask about instructions. */
#pragma once

#include "hlo/module.h"

/* The dimensions whose size is one. */
DimSet dim_set_of_units(Shape shape);
/* The elements of `list` whose positions are not in `dropped`. */
IntList dim_list_without(IntList list, DimSet dropped, int64_t *storage);

/* An array with no elements. */
bool match_empty(Shape shape);

/* The scalar that every element of `value` is a copy of, or NULL. */
HloInstruction *match_splat(HloInstruction *value);
/* These match a scalar constant, broadcast or not. A pred counts as an integer, and a u64 that an
 * int64_t cannot hold does not. Complex numbers are not floats. */
bool match_integer(HloInstruction *value, int64_t *out_integer);
bool match_float(HloInstruction *value, double *out_float);
/* An integer or a float equal to `number`. -0 is not 0 here. */
bool match_number(HloInstruction *value, int64_t number);

/* Whether each result element depends only on the operands' elements at the same index. */
bool match_elementwise(const HloInstruction *instruction);
/* Whether the computation is nothing but elementwise ops on scalars. */
bool match_scalar_callee(const HloComputation *computation);
/* The commutative op that is all that a reducer applies to its two parameters, or HLO_OP_COUNT. */
HloOp match_reducer_op(const HloComputation *reducer);
/* Whether each element is its own index along `dimension`. */
bool match_positions(const HloInstruction *value, int64_t dimension);
bool match_control_flow(const HloInstruction *instruction);
/* A constant or an iota, broadcast or not: free to repeat, and made of nothing else. */
bool match_known(const HloInstruction *value);
/* Such as a causal mask: a few cheap ops on broadcasts and iotas, so made from almost nothing. */
bool match_mask(const HloInstruction *value);

/* The shape of result `index` of an op that gives an array or a tuple of them. */
static inline Shape match_result_shape(const HloInstruction *instruction, int index)
{
    Shape shape = instruction->shape;
    return shape_is_tuple(shape) ? shape.elements[index] : shape;
}
