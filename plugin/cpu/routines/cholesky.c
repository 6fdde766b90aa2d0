/* Left-looking blocked Cholesky, in place in the result. For each block of columns, a product
 * subtracts what the columns to its left contribute, the square on the diagonal is factored, and
 * the rows below are solved against it. An upper factor is the transpose of the lower factor of
 * the transpose. */
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "cpu/old/product.h"
#include "cpu/routine.h"
#include "cpu/routines/substitution.h"

enum { REAL_BLOCK = 64, COMPLEX_BLOCK = 32 };

/* A matrix's work is the cube of its order, and an overhead for each column. Both numbers are
 * estimates. To fit them, find the batches of a few orders that take as long on one thread as on
 * two. */
enum { WORK_WORTH_A_THREAD = 400 * 1000, COLUMN_OVERHEAD = 10000 };

typedef struct {
    Routine routine;
    int64_t batch, order, block;
    bool upper;
    bool threads_share_a_matrix; /* or else each takes whole ones */
    Substitution diagonal, below;
    const Product **updates; /* for each block of columns but the first */
    int64_t panel_size, workspace_size;
} Cholesky;

/* The work on one matrix. */
typedef struct {
    const Cholesky *cholesky;
    Matrix input, factor;
    char *scratch;
    int64_t column; /* the first of the current block */
} Factoring;

static void copy_lower_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Factoring *factoring = context;
    const Cholesky *cholesky = factoring->cholesky;
    for (int64_t row = begin; row < end; row += cholesky->block) {
        int64_t rows = min_int(end - row, cholesky->block);
        move_matrix(&cholesky->below.mover, matrix_at(factoring->factor, row, 0),
                    matrix_at(factoring->input, row, 0), rows, row + rows);
    }
}

/* The items are the rows below the diagonal block. */
static void solve_rows(void *context, int64_t begin, int64_t end, int thread)
{
    const Factoring *factoring = context;
    const Cholesky *cholesky = factoring->cholesky;
    Matrix diagonal = matrix_at(factoring->factor, factoring->column, factoring->column);
    for (int64_t row = begin; row < end; row += cholesky->block) {
        Matrix rows = matrix_transposed(matrix_at(diagonal, cholesky->block + row, 0));
        substitution_solve(&cholesky->below, diagonal.base, rows, rows, cholesky->block,
                           min_int(end - row, cholesky->block),
                           factoring->scratch + thread * cholesky->panel_size);
    }
}

static void clear_other_triangle(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Factoring *factoring = context;
    const Cholesky *cholesky = factoring->cholesky;
    for (int64_t row = begin; row < end; row++) {
        int64_t count = cholesky->upper ? row : cholesky->order - 1 - row;
        memset(matrix_at(factoring->factor, row, cholesky->upper ? 0 : row + 1).base, 0,
               count * factoring->factor.column_stride);
    }
}

static void mirror_lower_blocks(const Factoring *factoring)
{
    const Cholesky *cholesky = factoring->cholesky;
    const Mover *mover = &cholesky->below.mover;
    Matrix factor = factoring->factor, mirrored = matrix_transposed(factor);
    Matrix square = {factoring->scratch, cholesky->below.line_size, mover->to_size};
    for (int64_t row = 0; row < cholesky->order; row += cholesky->block) {
        int64_t rows = min_int(cholesky->order - row, cholesky->block);
        move_matrix(mover, matrix_at(mirrored, row, 0), matrix_at(factor, row, 0), rows, row);
        move_matrix(mover, square, matrix_at(factor, row, row), rows, rows);
        move_matrix(mover, matrix_at(mirrored, row, row), square, rows, rows);
    }
}

static void fill_with_nan(const Factoring *factoring)
{
    const Cholesky *cholesky = factoring->cholesky;
    for (int64_t i = 0; i < cholesky->order * cholesky->order * cholesky->below.parts; i++) {
        if (cholesky->below.arithmetic == ARITHMETIC_F64)
            ((double *)factoring->factor.base)[i] = NAN;
        else
            ((float *)factoring->factor.base)[i] = NAN;
    }
}

static void factor_matrix(Factoring *factoring, ThreadPool *pool)
{
    const Cholesky *cholesky = factoring->cholesky;
    int64_t order = cholesky->order, block = cholesky->block;
    thread_pool_run(pool, order, block, copy_lower_blocks, factoring);
    for (int64_t column = 0, step = 0; column < order; column += block, step++) {
        Matrix diagonal = matrix_at(factoring->factor, column, column);
        const char *left = matrix_at(factoring->factor, column, 0).base;
        if (step)
            old_run(cholesky->updates[step], left, left, diagonal.base, factoring->scratch,
                        pool);
        if (!substitution_factor(&cholesky->diagonal, diagonal, min_int(order - column, block),
                                 factoring->scratch)) {
            fill_with_nan(factoring);
            return;
        }
        factoring->column = column;
        thread_pool_run(pool, order - column - block, block, solve_rows, factoring);
    }
    if (cholesky->upper)
        mirror_lower_blocks(factoring);
    thread_pool_run(pool, order, block, clear_other_triangle, factoring);
}

typedef struct {
    const Cholesky *cholesky;
    void *const *buffers;
    ThreadPool *pool; /* for one matrix */
} CholeskyCall;

static void factor_matrices(void *context, int64_t begin, int64_t end, int thread)
{
    const CholeskyCall *call = context;
    const Cholesky *cholesky = call->cholesky;
    int64_t size = cholesky->below.mover.to_size, row_size = cholesky->order * size;
    for (int64_t i = begin; i < end; i++) {
        int64_t start = i * cholesky->order * row_size;
        Matrix input = {(char *)call->buffers[0] + start, row_size, size};
        Factoring factoring = {cholesky,
                               cholesky->upper ? matrix_transposed(input) : input,
                               {(char *)call->buffers[1] + start, row_size, size},
                               (char *)call->buffers[2] + thread * cholesky->workspace_size};
        factor_matrix(&factoring, call->pool);
    }
}

static void run_cholesky(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Cholesky *cholesky = (const Cholesky *)routine;
    int64_t order = cholesky->order;
    if (cholesky->threads_share_a_matrix)
        factor_matrices(&(CholeskyCall){cholesky, buffers, pool}, 0, cholesky->batch, 0);
    else
        thread_pool_run(
            pool, cholesky->batch,
            divide_up(WORK_WORTH_A_THREAD, capped_product(order, order * order + COLUMN_OVERHEAD)),
            factor_matrices, &(CholeskyCall){cholesky, buffers});
}

static const Product *plan_update(Arena *arena, const CpuTarget *target, ElementType type,
                                  const Cholesky *cholesky, int64_t column)
{
    int64_t size = type_size(type), row_size = cholesky->order * size;
    int64_t rows = cholesky->order - column;
    Dimension dimensions[] = {
        {rows, {row_size, 0, row_size}},
        {min_int(rows, cholesky->block), {0, row_size, size}},
        {column, {size, size, 0}},
    };
    return old_plan(arena, target,
                        &(ProductSpec){{type, type, type},
                                       COUNT_OF(dimensions),
                                       dimensions,
                                       .update = UPDATE_SUBTRACT,
                                       .conjugates_rhs = type_is_complex(type)});
}

Status routine_cholesky(const RoutineContext *context, const HloInstruction *instruction,
                        const Routine **out_routine)
{
    Arena *arena = context->arena;
    Shape shape = instruction->shape;
    int64_t order = shape.dims[shape.rank - 1], size = type_size(shape.type);
    int64_t block = min_int(order, type_is_complex(shape.type) ? COMPLEX_BLOCK : REAL_BLOCK);
    Cholesky *cholesky = ARENA_NEW(arena, Cholesky);
    *cholesky = (Cholesky){.batch = shape_element_count(shape) / (order * order),
                           .order = order,
                           .block = block,
                           .upper = !instruction->attributes.triangular.lower,
                           .below = substitution_create(context->target, shape.type, block),
                           .updates = ARENA_ARRAY(arena, const Product *, divide_up(order, block))};
    cholesky->below.conjugated = true;
    cholesky->diagonal = cholesky->below;
    substitution_set_matrix(arena, &cholesky->below, block, order * size, size);
    substitution_set_matrix(arena, &cholesky->diagonal, block, size, cholesky->below.row_size);

    int threads = context->target->thread_count;
    CpuTarget target = *context->target;
    cholesky->threads_share_a_matrix = order > 2 * block && cholesky->batch < 2 * threads;
    target.thread_count = cholesky->threads_share_a_matrix ? threads : 1;
    cholesky->panel_size = round_up(block * cholesky->below.row_size, MEMORY_ALIGNMENT);
    cholesky->workspace_size = target.thread_count * cholesky->panel_size;
    for (int64_t step = 1; step * block < order; step++) {
        const Product *update = plan_update(arena, &target, shape.type, cholesky, step * block);
        cholesky->updates[step] = update;
        cholesky->workspace_size = max_int(cholesky->workspace_size, update->scratch_size);
    }
    int workspaces = cholesky->threads_share_a_matrix || cholesky->batch == 1 ? 1 : threads;
    cholesky->routine = (Routine){run_cholesky, workspaces * cholesky->workspace_size,
                                  capped_product(shape_element_count(shape), order) / 3};
    *out_routine = &cholesky->routine;
    return STATUS_OK;
}
