/* Arithmetic on batches, for the expanders of factorisations. Matrices are [batch, rows, columns],
 * vectors [batch, length] and numbers [batch]; all may be real or complex. */
#pragma once

#include "hlo/build/builder.h"

/* Whether `shape` is of floats or complex numbers, and has at least `rank` dimensions. */
bool matrices_accept(Shape shape, int rank);
/* Merges all but the last `rank` dimensions into one, and widens narrow floats to f32. */
HloInstruction *matrices_enter(HloBuilder *builder, HloInstruction *array, int rank);
HloInstruction *matrices_leave(HloBuilder *builder, HloInstruction *array, Shape shape);

/* Broadcasts a scalar, or a batch of lower rank, to the dimensions of `model`. */
HloInstruction *matrices_spread(HloBuilder *builder, HloInstruction *value,
                                const HloInstruction *model);
/* `op` of `lhs` and the spread `rhs`. */
HloInstruction *matrices_apply(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                               HloInstruction *rhs);
HloInstruction *matrices_conjugate(HloBuilder *builder, HloInstruction *value);
/* Folds the last dimension with `op`, from zero. */
HloInstruction *matrices_fold(HloBuilder *builder, HloOp op, HloInstruction *value);
HloInstruction *matrices_identity(HloBuilder *builder, Shape shape);
/* The 2-norm of each vector, without overflow or underflow on the way. */
HloInstruction *matrices_norm(HloBuilder *builder, HloInstruction *vectors);
