/* Large factorisations and solves, as small ones and matrix products. The matrices are [batch,
 * rows, columns], and are halved until a kernel can take them. */
#include "base/integer.h"
#include "gpu/expand.h"
#include "gpu/routine.h"
#include "hlo/build/matrices.h"
#include "hlo/build/phrases.h"

typedef struct {
    int64_t start, limit;
} Interval;

static void halve(int64_t order, int64_t leaf, Interval halves[2])
{
    int64_t middle = round_up(order / 2, leaf);
    halves[0] = (Interval){0, middle};
    halves[1] = (Interval){middle, order};
}

static HloInstruction *block_of(HloBuilder *builder, HloInstruction *matrices, Interval rows,
                                Interval columns)
{
    HloSliceDimension slice[] = {{0, matrices->shape.dims[0], 1},
                                 {rows.start, rows.limit, 1},
                                 {columns.start, columns.limit, 1}};
    return hlo_slice(builder, matrices, slice);
}

static HloInstruction *minus_product(HloBuilder *builder, HloInstruction *rest, HloInstruction *lhs,
                                     int64_t lhs_depth, HloInstruction *rhs, int64_t rhs_depth)
{
    HloDot numbers = {INT_LIST(0), INT_LIST(0), INT_LIST(lhs_depth), INT_LIST(rhs_depth),
                      PRECISION_HIGHEST};
    return hlo_binary(builder, HLO_SUBTRACT, rest,
                      hlo_dot(builder, lhs, rhs, numbers, rest->shape.type));
}

static HloInstruction *join(HloBuilder *builder, HloInstruction *first, HloInstruction *second,
                            int64_t dimension)
{
    return hlo_concatenate(builder, 2, (HloInstruction *[]){first, second}, dimension);
}

/* Solves with the square of `a` that begins at `corner`, and is as large as `b` needs. */
static HloInstruction *solve(HloBuilder *builder, HloInstruction *a, int64_t corner,
                             HloInstruction *b, HloTriangular options)
{
    int along = options.left_side ? 1 : 2;
    int64_t order = b->shape.dims[along];
    if (order <= LARGEST_SOLVE) {
        Interval all = {corner, corner + order};
        HloInstruction *operands[] = {block_of(builder, a, all, all), b};
        return hlo_build(builder,
                         (HloInstruction){HLO_TRIANGULAR_SOLVE, .operand_count = 2,
                                          .operands = operands, .attributes.triangular = options});
    }
    Interval halves[2];
    HloInstruction *x[2];
    halve(order, LARGEST_SOLVE, halves);
    for (int i = 0; i < 2; i++) {
        x[i] = build_slice_along(builder, b, along, halves[i].start, halves[i].limit);
        halves[i] = (Interval){corner + halves[i].start, corner + halves[i].limit};
    }
    /* The stored block lies below the diagonal or above it. The half that it multiplies is first.
     */
    HloInstruction *block = block_of(builder, a, halves[options.lower], halves[!options.lower]);
    if (options.transpose == TRANSPOSE_ADJOINT)
        block = matrices_conjugate(builder, block);
    bool by_columns = (options.transpose == TRANSPOSE_NONE) == options.left_side;
    int first = by_columns != options.lower, depth = by_columns ? 2 : 1;

    x[first] = solve(builder, a, halves[first].start, x[first], options);
    HloInstruction *rest = options.left_side
                               ? minus_product(builder, x[!first], block, depth, x[first], 1)
                               : minus_product(builder, x[!first], x[first], 2, block, depth);
    x[!first] = solve(builder, a, halves[!first].start, rest, options);
    return join(builder, x[0], x[1], along);
}

static HloInstruction *factor_lower(HloBuilder *builder, HloInstruction *a)
{
    if (a->shape.dims[1] <= LARGEST_CHOLESKY)
        return hlo_build(builder, (HloInstruction){HLO_CHOLESKY, .operand_count = 1, .operands = &a,
                                                   .attributes.triangular.lower = true});
    Interval halves[2];
    halve(a->shape.dims[1], LARGEST_CHOLESKY, halves);
    HloInstruction *top = factor_lower(builder, block_of(builder, a, halves[0], halves[0]));
    HloInstruction *side = solve(builder, top, 0, block_of(builder, a, halves[1], halves[0]),
                                 (HloTriangular){.lower = true, .transpose = TRANSPOSE_ADJOINT});
    HloInstruction *rest = minus_product(builder, block_of(builder, a, halves[1], halves[1]), side,
                                         2, matrices_conjugate(builder, side), 2);
    HloPadDimension padding[3] = {[2].high = halves[1].limit - halves[1].start};
    top = hlo_pad(builder, top, build_zeros(builder, shape_scalar(a->shape.type)), padding);
    return join(builder, top, join(builder, side, factor_lower(builder, rest), 2), 1);
}

static int64_t order_of(const HloInstruction *matrices)
{
    return matrices->shape.dims[matrices->shape.rank - 1];
}

HloInstruction *gpu_expand_cholesky(HloBuilder *builder, HloInstruction *cholesky)
{
    if (order_of(cholesky) <= LARGEST_CHOLESKY)
        return NULL;
    IntList order = cholesky->attributes.triangular.lower ? INT_LIST(0, 1, 2) : INT_LIST(0, 2, 1);
    HloInstruction *a =
        hlo_transpose(builder, matrices_enter(builder, cholesky->operands[0], 2), order);
    HloInstruction *factor = factor_lower(builder, a);

    /* A block that is not positive definite gives NaN, which reaches the last one. */
    Interval last = {a->shape.dims[1] - 1, a->shape.dims[1]};
    HloInstruction *corner =
        hlo_reshape(builder, block_of(builder, factor, last, last), (IntList){1, a->shape.dims});
    HloInstruction *failed =
        matrices_spread(builder, hlo_compare(builder, COMPARE_NE, corner, corner), factor);
    factor = hlo_select(builder, failed, matrices_spread(builder, corner, factor), factor);
    return matrices_leave(builder, hlo_transpose(builder, factor, order), cholesky->shape);
}

HloInstruction *gpu_expand_solve(HloBuilder *builder, HloInstruction *instruction)
{
    if (order_of(instruction->operands[0]) <= LARGEST_SOLVE)
        return NULL;
    HloInstruction *a = matrices_enter(builder, instruction->operands[0], 2);
    HloInstruction *b = matrices_enter(builder, instruction->operands[1], 2);
    return matrices_leave(builder, solve(builder, a, 0, b, instruction->attributes.triangular),
                          instruction->shape);
}
