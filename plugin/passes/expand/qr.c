/* QR factorisation by Householder reflections, one column on each trip of a loop, in the packed
 * form and with the signs of LAPACK's geqrf and orgqr. A reflection is I - tau v v^H. Its vector v
 * is zero above the diagonal and one on it, and the rest is stored in the column that it clears. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "hlo/build/matrices.h"
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"

enum { PACKED, TAUS, PRODUCT };

/* Compares each element's index along the last dimension of `model` with the scalar `index`. */
static HloInstruction *index_is(HloBuilder *builder, HloDirection direction,
                                const HloInstruction *model, HloInstruction *index)
{
    HloInstruction *own = build_iota(builder, TYPE_S64, hlo_dims(model), model->shape.rank - 1);
    return hlo_compare(builder, direction, own, matrices_spread(builder, index, model));
}

/* Zero above the diagonal, `middle` on it, and `column` below it. */
static HloInstruction *from_diagonal(HloBuilder *builder, HloInstruction *column,
                                     HloInstruction *index, HloInstruction *middle)
{
    HloInstruction *below = hlo_select(builder, index_is(builder, COMPARE_GT, column, index),
                                       column, build_zeros(builder, column->shape));
    return hlo_select(builder, index_is(builder, COMPARE_EQ, column, index),
                      matrices_spread(builder, middle, column), below);
}

static HloInstruction *reflect(HloBuilder *builder, HloInstruction *matrix, HloInstruction *packed,
                               HloInstruction *index, HloInstruction *tau)
{
    ElementType type = matrix->shape.type;
    HloInstruction *v = from_diagonal(builder, packed, index, build_scalar(builder, type, 1));
    HloDot down_columns = {INT_LIST(0), INT_LIST(0), INT_LIST(1), INT_LIST(1), PRECISION_HIGHEST};
    HloInstruction *row =
        hlo_dot(builder, matrices_conjugate(builder, v), matrix, down_columns, type);
    row =
        build_repeat(builder, matrices_apply(builder, HLO_MULTIPLY, row, tau), hlo_dims(matrix), 1);
    return hlo_binary(builder, HLO_SUBTRACT, matrix, matrices_apply(builder, HLO_MULTIPLY, row, v));
}

static void clear_column(HloBuilder *builder, HloInstruction *index, HloInstruction **state,
                         const void *context)
{
    (void)context;
    HloInstruction *matrix = state[PACKED], *column = build_take(builder, matrix, 2, index);
    HloInstruction *alpha = build_take(builder, column, 1, index);
    HloInstruction *zero = build_zeros(builder, alpha->shape);

    /* The column becomes beta on the diagonal, unless it is real there and clear already. */
    HloInstruction *norm = matrices_norm(builder, from_diagonal(builder, column, index, alpha));
    HloInstruction *is_negative =
        build_compare_constant(builder, COMPARE_LT, hlo_unary(builder, HLO_REAL, alpha), 0);
    HloInstruction *beta =
        hlo_select(builder, is_negative, norm, hlo_unary(builder, HLO_NEGATE, norm));
    beta = hlo_convert(builder, beta, alpha->shape.type);
    HloInstruction *imaginary =
        hlo_convert(builder, hlo_unary(builder, HLO_IMAG, alpha), alpha->shape.type);
    HloInstruction *stray =
        hlo_unary(builder, HLO_ABS, from_diagonal(builder, column, index, imaginary));
    HloInstruction *is_clear =
        build_compare_constant(builder, COMPARE_EQ, matrices_fold(builder, HLO_MAXIMUM, stray), 0);

    HloInstruction *gap = hlo_binary(builder, HLO_SUBTRACT, alpha, beta);
    HloInstruction *tau =
        hlo_unary(builder, HLO_NEGATE, hlo_binary(builder, HLO_DIVIDE, gap, beta));
    tau = hlo_select(builder, is_clear, zero, tau);
    gap = hlo_select(builder, is_clear, hlo_fill_integer(builder, gap->shape, 1), gap);
    HloInstruction *packed =
        from_diagonal(builder, matrices_apply(builder, HLO_DIVIDE, column, gap), index,
                      hlo_select(builder, is_clear, alpha, beta));
    packed = hlo_select(builder, index_is(builder, COMPARE_LT, column, index), column, packed);

    HloInstruction *reflected =
        reflect(builder, matrix, packed, index, matrices_conjugate(builder, tau));
    matrix = hlo_select(builder, index_is(builder, COMPARE_GT, matrix, index), reflected, matrix);
    state[PACKED] = build_put(builder, matrix, 2, index, packed);
    state[TAUS] = build_put(builder, state[TAUS], 1, index, tau);
}

HloInstruction *expand_qr(HloBuilder *builder, HloInstruction *call)
{
    if (call->operand_count != 1 || !matrices_accept(call->operands[0]->shape, 2))
        return expand_refuse(builder, call, "takes one array of matrices");
    Shape shape = call->operands[0]->shape;
    int64_t count = min_int(shape.dims[shape.rank - 2], shape.dims[shape.rank - 1]);
    int64_t *dims = ARENA_COPY(builder->arena, shape.dims, shape.rank);
    dims[shape.rank - 2] = count;
    Shape taus = {shape.type, shape.rank - 1, .dims = dims};

    HloInstruction *state[] = {[PACKED] = matrices_enter(builder, call->operands[0], 2),
                               [TAUS] = matrices_enter(builder, build_zeros(builder, taus), 1)};
    if (!match_empty(shape))
        build_loop(builder, count, 2, state, clear_column, NULL);
    state[PACKED] = matrices_leave(builder, state[PACKED], shape);
    state[TAUS] = matrices_leave(builder, state[TAUS], taus);
    return hlo_tuple(builder, 2, state);
}

static void apply_reflection(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                             const void *context)
{
    (void)context;
    HloInstruction *last = build_scalar(builder, TYPE_S64, state[TAUS]->shape.dims[1] - 1);
    HloInstruction *index = hlo_binary(builder, HLO_SUBTRACT, last, counter);
    HloInstruction *packed = build_take(builder, state[PACKED], 2, index);
    state[PRODUCT] =
        reflect(builder, state[PRODUCT], packed, index, build_take(builder, state[TAUS], 1, index));
}

static bool taus_fit(Shape matrices, Shape taus)
{
    int batch_rank = matrices.rank - 2;
    return taus.type == matrices.type && taus.rank == batch_rank + 1 &&
           int_list_equal((IntList){batch_rank, taus.dims}, (IntList){batch_rank, matrices.dims}) &&
           taus.dims[batch_rank] <= matrices.dims[batch_rank + 1];
}

HloInstruction *expand_householder_product(HloBuilder *builder, HloInstruction *call)
{
    if (call->operand_count != 2 || !matrices_accept(call->operands[0]->shape, 2) ||
        !taus_fit(call->operands[0]->shape, call->operands[1]->shape))
        return expand_refuse(builder, call, "takes matrices, and at most a tau for each column");
    HloInstruction *state[3] = {[PACKED] = matrices_enter(builder, call->operands[0], 2),
                                [TAUS] = matrices_enter(builder, call->operands[1], 1)};
    state[PRODUCT] = matrices_identity(builder, state[PACKED]->shape);
    if (!match_empty(state[PACKED]->shape) && !match_empty(state[TAUS]->shape))
        build_loop(builder, state[TAUS]->shape.dims[1], 3, state, apply_reflection, NULL);
    return matrices_leave(builder, state[PRODUCT], call->operands[0]->shape);
}
