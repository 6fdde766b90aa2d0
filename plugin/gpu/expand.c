#include "gpu/expand.h"

#include "base/integer.h"
#include "gpu/routine.h"
#include "hlo/collective.h"
#include "passes/emit.h"
#include "passes/matrices.h"
#include "passes/sweep.h"

/* Top-k */

static HloComputation *create_ranking(HloModule *module, ElementType type, ElementType index_type,
                                      bool largest)
{
    HloBuilder builder = hlo_builder(hlo_computation_create(module, "ranking"));
    HloInstruction *parameters[4];
    for (int i = 0; i < 4; i++)
        parameters[i] = hlo_parameter(&builder, shape_scalar(i < 2 ? type : index_type));
    HloInstruction *test =
        hlo_compare(&builder, largest ? COMPARE_GT : COMPARE_LT, parameters[0], parameters[1]);
    test->attributes.compare.total_order = type_is_float(type);
    builder.computation->root = test;
    return builder.computation;
}

static HloInstruction *expand_top_k(HloBuilder *builder, HloInstruction *top_k)
{
    HloInstruction *values = top_k->operands[0];
    ElementType index_type = top_k->shape.elements[1].type;
    int last = values->shape.rank - 1;
    HloInstruction *arrays[] = {values, emit_iota(builder, index_type, hlo_dims(values), last)};
    HloComputation *ranking = create_ranking(builder->computation->module, values->shape.type,
                                             index_type, top_k->attributes.top_k.largest);
    HloInstruction *sort =
        hlo_build(builder, (HloInstruction){HLO_SORT, .operand_count = 2, .callee_count = 1,
                                            .operands = arrays, .callees = &ranking,
                                            .attributes.dimension = last});
    for (int i = 0; i < 2; i++)
        arrays[i] = emit_slice_along(builder, hlo_tuple_element(builder, sort, i), last, 0,
                                     top_k->attributes.top_k.k);
    return hlo_tuple(builder, 2, arrays);
}

/* All-reduce, as a reduce-scatter and an all-gather, which leave the runtime only data to move. */

/* Zero if they differ. Then the host has to do the sums. */
static int64_t size_of_groups(IntList groups)
{
    int64_t size = 0;
    for (IntList group; rows_next(&groups, &group); size = group.count)
        if (size && group.count != size)
            return 0;
    return size;
}

static HloInstruction *expand_all_reduce(HloBuilder *builder, HloInstruction *reduce)
{
    HloCollective collective = {.channel = 1, .has_global_ids = true};
    status_free(
        collective_groups(builder->arena, reduce, builder->computation->module, &collective.rows));
    int64_t size = size_of_groups(collective.rows);
    if (size == 0)
        return NULL;
    int count = reduce->operand_count;
    HloInstruction **parts = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        parts[i] = hlo_reshape(builder, reduce->operands[i],
                               INT_LIST(shape_element_count(reduce->operands[i]->shape)));
    HloInstruction *all = hlo_concatenate(builder, count, parts, 0);
    int64_t share = divide_up(all->shape.dims[0], size);
    all = hlo_pad(builder, all, emit_zeros(builder, shape_scalar(all->shape.type)),
                  &(HloPadDimension){.high = share * size - all->shape.dims[0]});
    HloInstruction *own =
        hlo_collective(builder, HLO_REDUCE_SCATTER, all, collective,
                       shape_with_size(builder->arena, all->shape, 0, share), reduce->callees[0]);
    all = hlo_collective(builder, HLO_ALL_GATHER, own, collective, all->shape, NULL);
    for (int64_t i = 0, start = 0; i < count; i++) {
        int64_t limit = start + parts[i]->shape.dims[0];
        parts[i] = hlo_reshape(builder, emit_slice_along(builder, all, 0, start, limit),
                               hlo_dims(reduce->operands[i]));
        start = limit;
    }
    return emit_results(builder, count, parts);
}

/* Blocked matrices. They are [batch, rows, columns], and are halved until they are small. */

typedef struct {
    int64_t start, limit;
} Span;

static void halve(int64_t order, int64_t leaf, Span halves[2])
{
    int64_t middle = round_up(order / 2, leaf);
    halves[0] = (Span){0, middle};
    halves[1] = (Span){middle, order};
}

static HloInstruction *block_of(HloBuilder *builder, HloInstruction *matrices, Span rows,
                                Span columns)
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
        Span all = {corner, corner + order};
        HloInstruction *operands[] = {block_of(builder, a, all, all), b};
        return hlo_build(builder,
                         (HloInstruction){HLO_TRIANGULAR_SOLVE, .operand_count = 2,
                                          .operands = operands, .attributes.triangular = options});
    }
    Span halves[2];
    HloInstruction *x[2];
    halve(order, LARGEST_SOLVE, halves);
    for (int i = 0; i < 2; i++) {
        x[i] = emit_slice_along(builder, b, along, halves[i].start, halves[i].limit);
        halves[i] = (Span){corner + halves[i].start, corner + halves[i].limit};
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
    Span halves[2];
    halve(a->shape.dims[1], LARGEST_CHOLESKY, halves);
    HloInstruction *top = factor_lower(builder, block_of(builder, a, halves[0], halves[0]));
    HloInstruction *side = solve(builder, top, 0, block_of(builder, a, halves[1], halves[0]),
                                 (HloTriangular){.lower = true, .transpose = TRANSPOSE_ADJOINT});
    HloInstruction *rest = minus_product(builder, block_of(builder, a, halves[1], halves[1]), side,
                                         2, matrices_conjugate(builder, side), 2);
    HloPadDimension padding[3] = {[2].high = halves[1].limit - halves[1].start};
    top = hlo_pad(builder, top, emit_zeros(builder, shape_scalar(a->shape.type)), padding);
    return join(builder, top, join(builder, side, factor_lower(builder, rest), 2), 1);
}

static HloInstruction *expand_cholesky_by_blocks(HloBuilder *builder, HloInstruction *cholesky)
{
    IntList order = cholesky->attributes.triangular.lower ? INT_LIST(0, 1, 2) : INT_LIST(0, 2, 1);
    HloInstruction *a =
        hlo_transpose(builder, matrices_enter(builder, cholesky->operands[0], 2), order);
    HloInstruction *factor = factor_lower(builder, a);

    /* A block that is not positive definite gives NaN, which reaches the last one. */
    Span last = {a->shape.dims[1] - 1, a->shape.dims[1]};
    HloInstruction *corner =
        hlo_reshape(builder, block_of(builder, factor, last, last), (IntList){1, a->shape.dims});
    HloInstruction *failed =
        matrices_spread(builder, hlo_compare(builder, COMPARE_NE, corner, corner), factor);
    factor = hlo_select(builder, failed, matrices_spread(builder, corner, factor), factor);
    return matrices_leave(builder, hlo_transpose(builder, factor, order), cholesky->shape);
}

/* These become more launches the larger they are, so that planning one could take hours. */
static bool is_beyond_any_card(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    if (op != HLO_CHOLESKY && op != HLO_TRIANGULAR_SOLVE && op != HLO_CONVOLUTION)
        return false;
    int64_t size = shape_byte_size(instruction->shape);
    return max_int(size, shape_byte_size(instruction->operands[0]->shape)) > INT64_C(1) << 40;
}

static HloInstruction *expand(HloBuilder *builder, HloInstruction *instruction)
{
    HloInstruction *const *operands = instruction->operands;
    if (is_beyond_any_card(instruction)) {
        sweep_refuse(builder, instruction, "it needs an array of more than 2^40 bytes on one card");
        return NULL;
    }
    if (instruction->op == HLO_ALL_REDUCE)
        return expand_all_reduce(builder, instruction);
    if (instruction->op == HLO_TOP_K)
        return expand_top_k(builder, instruction);
    if (instruction->op != HLO_CHOLESKY && instruction->op != HLO_TRIANGULAR_SOLVE)
        return NULL;
    int64_t order = operands[0]->shape.dims[operands[0]->shape.rank - 1];
    if (instruction->op == HLO_CHOLESKY)
        return order > LARGEST_CHOLESKY ? expand_cholesky_by_blocks(builder, instruction) : NULL;
    if (order <= LARGEST_SOLVE)
        return NULL;
    HloInstruction *a = matrices_enter(builder, operands[0], 2),
                   *b = matrices_enter(builder, operands[1], 2);
    return matrices_leave(builder, solve(builder, a, 0, b, instruction->attributes.triangular),
                          instruction->shape);
}

Status gpu_expand(HloModule *module, bool *out_changed)
{
    return sweep_module(module, expand, out_changed);
}
