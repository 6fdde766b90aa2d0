/* Cholesky and triangular solve. Narrow floats go through f32. A small real one in a loop or a
 * branch is written out element by element, so that it can be part of the loop's own code. */
#include <math.h>

#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"

enum { LARGEST_ORDER_WRITTEN_OUT = 8 };

static bool is_narrow(const HloInstruction *instruction)
{
    return type_bits(instruction->shape.type) < 32;
}

static HloInstruction *through_f32(HloBuilder *builder, const HloInstruction *instruction)
{
    HloInstruction *operands[2];
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = hlo_convert(builder, instruction->operands[i], TYPE_F32);
    return hlo_convert(builder, build_like(builder, instruction, operands),
                       instruction->shape.type);
}

static int64_t order_of(const HloInstruction *instruction)
{
    Shape shape = instruction->operands[0]->shape;
    return shape.dims[shape.rank - 1];
}

static bool is_worth_writing_out(const HloBuilder *builder, const HloInstruction *instruction)
{
    bool runs_once = builder->computation == builder->computation->module->entry;
    return type_is_float(instruction->shape.type) &&
           order_of(instruction) <= (runs_once ? 1 : LARGEST_ORDER_WRITTEN_OUT);
}

/* One element of each matrix in the batch. */
static HloInstruction *element(HloBuilder *builder, HloInstruction *matrices, int row, int column,
                               bool transposed)
{
    int batch_rank = matrices->shape.rank - 2;
    HloSliceDimension slice[MAX_RANK];
    build_whole_slice(matrices->shape, slice);
    slice[batch_rank + transposed] = (HloSliceDimension){row, row + 1, 1};
    slice[batch_rank + !transposed] = (HloSliceDimension){column, column + 1, 1};
    return hlo_reshape(builder, hlo_slice(builder, matrices, slice),
                       (IntList){batch_rank, matrices->shape.dims});
}

static HloInstruction *subtract_product(HloBuilder *builder, HloInstruction *rest,
                                        HloInstruction *a, HloInstruction *b)
{
    return hlo_binary(builder, HLO_SUBTRACT, rest, hlo_binary(builder, HLO_MULTIPLY, a, b));
}

HloInstruction *expand_cholesky(HloBuilder *builder, HloInstruction *cholesky)
{
    if (is_narrow(cholesky))
        return through_f32(builder, cholesky);
    if (!is_worth_writing_out(builder, cholesky))
        return NULL;
    int n = (int)order_of(cholesky), batch_rank = cholesky->shape.rank - 2;
    bool upper = !cholesky->attributes.triangular.lower;
    HloInstruction *factor[LARGEST_ORDER_WRITTEN_OUT][LARGEST_ORDER_WRITTEN_OUT];
    HloInstruction *definite = NULL;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
            HloInstruction *rest = element(builder, cholesky->operands[0], i, j, upper);
            for (int k = 0; k < j; k++)
                rest = subtract_product(builder, rest, factor[i][k], factor[j][k]);
            if (j < i) {
                factor[i][j] = hlo_binary(builder, HLO_DIVIDE, rest, factor[j][j]);
                continue;
            }
            HloInstruction *positive = build_compare_constant(builder, COMPARE_GT, rest, 0);
            definite = definite ? hlo_binary(builder, HLO_AND, definite, positive) : positive;
            factor[i][i] = hlo_unary(builder, HLO_SQRT, rest);
        }
    }

    /* A matrix that is not positive definite gives NaN throughout. */
    Shape batch = {cholesky->shape.type, batch_rank, .dims = cholesky->shape.dims};
    HloInstruction *zero = build_zeros(builder, batch), *nan = hlo_fill_float(builder, batch, NAN);
    HloInstruction *rows[LARGEST_ORDER_WRITTEN_OUT], *row[LARGEST_ORDER_WRITTEN_OUT];
    for (int r = 0; r < n; r++) {
        for (int c = 0; c < n; c++) {
            int i = upper ? c : r, j = upper ? r : c;
            row[c] = hlo_select(builder, definite, j <= i ? factor[i][j] : zero, nan);
        }
        rows[r] = build_stack(builder, n, row, batch_rank);
    }
    return build_stack(builder, n, rows, batch_rank);
}

/* A solve from the right is one from the left with everything transposed. */
HloInstruction *expand_triangular_solve(HloBuilder *builder, HloInstruction *solve)
{
    if (is_narrow(solve))
        return through_f32(builder, solve);
    if (!is_worth_writing_out(builder, solve))
        return NULL;
    HloTriangular options = solve->attributes.triangular;
    bool transposed = (options.transpose != TRANSPOSE_NONE) == options.left_side;
    bool lower = options.lower != transposed;
    int n = (int)order_of(solve), batch_rank = solve->shape.rank - 2;
    int along = batch_rank + !options.left_side;

    HloInstruction *x[LARGEST_ORDER_WRITTEN_OUT];
    for (int step = 0; step < n; step++) {
        int i = lower ? step : n - 1 - step;
        x[i] = build_take(builder, solve->operands[1], along, build_scalar(builder, TYPE_S64, i));
        for (int earlier = 0; earlier < step + !options.unit_diagonal; earlier++) {
            int k = lower ? earlier : n - 1 - earlier;
            HloInstruction *a = element(builder, solve->operands[0], i, k, transposed);
            a = build_repeat(builder, a, hlo_dims(x[i]), batch_rank);
            x[i] = k == i ? hlo_binary(builder, HLO_DIVIDE, x[i], a)
                          : subtract_product(builder, x[i], a, x[k]);
        }
    }
    return build_stack(builder, n, x, along);
}
