/* Phrases of several instructions that rewrites build again and again. None tries to be clever:
 * the simplifier tidies up after them. */
#pragma once

#include "hlo/build/builder.h"

/* The same operation on other operands, with its shape worked out anew. */
HloInstruction *build_like(HloBuilder *builder, const HloInstruction *model,
                           HloInstruction **operands);
/* The same elementwise operation on operands of other dimensions. */
HloInstruction *build_elementwise_like(HloBuilder *builder, const HloInstruction *model,
                                       HloInstruction **operands);
/* The result of an op that gives an array if `count` is one, and else a tuple. */
HloInstruction *build_results(HloBuilder *builder, int count, HloInstruction *const *results);
HloInstruction *build_result(HloBuilder *builder, HloInstruction *results, int index);

/* A constant whose bytes are all zero, for any type. */
HloInstruction *build_zeros(HloBuilder *builder, Shape shape);
HloInstruction *build_scalar(HloBuilder *builder, ElementType type, int64_t value);
HloInstruction *build_splat(HloBuilder *builder, HloInstruction *scalar, IntList dims);
HloInstruction *build_iota(HloBuilder *builder, ElementType type, IntList dims, int64_t dimension);
/* Broadcasts `value` along the one dimension of `dims` that it lacks. */
HloInstruction *build_repeat(HloBuilder *builder, HloInstruction *value, IntList dims,
                             int dimension);

HloInstruction *build_with_constant(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                                    int64_t rhs);
HloInstruction *build_compare_constant(HloBuilder *builder, HloDirection direction,
                                       HloInstruction *lhs, int64_t rhs);
HloInstruction *build_reverse(HloBuilder *builder, HloInstruction *operand, IntList dimensions);

/* Fills `out_slice` with the slice that takes everything. */
void build_whole_slice(Shape shape, HloSliceDimension *out_slice);
HloInstruction *build_slice_along(HloBuilder *builder, HloInstruction *operand, int64_t dimension,
                                  int64_t start, int64_t limit);
/* The elements at the s64 scalar `index` along `dimension`, which the result lacks. */
HloInstruction *build_take(HloBuilder *builder, HloInstruction *operand, int dimension,
                           HloInstruction *index);
/* The reverse: `operand` with those elements replaced. */
HloInstruction *build_put(HloBuilder *builder, HloInstruction *operand, int dimension,
                          HloInstruction *index, HloInstruction *value);
/* Joins arrays along a new dimension. */
HloInstruction *build_stack(HloBuilder *builder, int count, HloInstruction *const *parts,
                            int dimension);
/* Splits an s64 scalar into its row-major coordinates within `dims`. */
void build_coordinates(HloBuilder *builder, HloInstruction *position, IntList dims,
                       HloInstruction **out_coordinates);

/* Appends the leaves of `value`, depth first. */
void build_leaves(HloBuilder *builder, HloInstruction *value, HloInstructions *leaves);
/* Builds a value of `shape` from the leaves at `*cursor`, and moves the cursor past them. */
HloInstruction *build_nested(HloBuilder *builder, Shape shape, HloInstruction ***cursor);
