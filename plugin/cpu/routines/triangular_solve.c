/* Every triangular solve is a forward substitution from the left, seen through strides: a solve
 * from the right transposes everything, and an upper triangle is a lower one read backwards. Each
 * panel of right-hand sides is a task. */
#include "base/integer.h"
#include "base/memory.h"
#include "cpu/routine.h"
#include "cpu/routines/substitution.h"

enum { PANEL_BYTES = 256, COPIED_ROWS = 32 };

/* These are estimates. To fit them, find the sizes at which a solve in bench/routines.py takes as
 * long on one thread as on two, and as long with its matrix transposed as without. */
enum {
    WORK_WORTH_A_THREAD = 400 * 1000, /* in multiplications and additions */
    ROW_OVERHEAD = 100,               /* the same, for each lane of each row */
    FEWEST_PANELS_TO_TRANSPOSE = 4,
    SHORTEST_ROW_TO_TRANSPOSE = 1024, /* in bytes */
};

typedef struct {
    Routine routine;
    Substitution substitution;
    int64_t order, columns, panel_columns, panels, task_count, grain;
    int64_t matrix_start, unknowns_start; /* the offsets of their first elements */
    int64_t row_stride, column_stride;    /* of the unknowns */
    int64_t workspace_size, workspace_count;
    /* A matrix whose columns are contiguous, and that many panels read, is worth transposing. */
    int64_t batch, copy_row_size, copy_size;
    bool lower; /* as it is stored */
} TriangularSolve;

typedef struct {
    const TriangularSolve *solve;
    char *matrices, *given, *result, *scratch;
} SolveCall;

static void solve_panels(void *context, int64_t begin, int64_t end, int thread)
{
    const SolveCall *call = context;
    const TriangularSolve *solve = call->solve;
    int64_t order = solve->order, size = solve->substitution.mover.to_size;
    int64_t workspace = solve->workspace_count == solve->task_count ? begin : thread;
    for (int64_t task = begin; task < end; task++) {
        int64_t batch = task / solve->panels, column = task % solve->panels * solve->panel_columns;
        int64_t start = batch * order * solve->columns * size + solve->unknowns_start +
                        column * solve->column_stride;
        substitution_solve(&solve->substitution,
                           call->matrices + batch * order * order * size + solve->matrix_start,
                           (Matrix){call->result + start, solve->row_stride, solve->column_stride},
                           (Matrix){call->given + start, solve->row_stride, solve->column_stride},
                           order, min_int(solve->columns - column, solve->panel_columns),
                           call->scratch + solve->copy_size + workspace * solve->workspace_size);
    }
}

/* The items are the stored matrix's rows. */
static void transpose_triangle(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const SolveCall *call = context;
    const TriangularSolve *solve = call->solve;
    int64_t order = solve->order, size = solve->substitution.mover.to_size;
    Matrix from = {call->matrices, order * size, size},
           to = {call->scratch, size, solve->copy_row_size};
    for (int64_t row = begin; row < end; row += COPIED_ROWS) {
        int64_t rows = min_int(end - row, COPIED_ROWS), first = solve->lower ? 0 : row;
        move_matrix(&solve->substitution.mover, matrix_at(to, row, first),
                    matrix_at(from, row, first), rows, solve->lower ? row + rows : order - row);
    }
}

static void run_triangular_solve(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const TriangularSolve *solve = (const TriangularSolve *)routine;
    SolveCall call = {solve, buffers[0], buffers[1], buffers[2], buffers[3]};
    if (!solve->copy_size) {
        thread_pool_run(pool, solve->task_count, solve->grain, solve_panels, &call);
        return;
    }
    int64_t row_size = solve->order * solve->substitution.mover.to_size;
    for (int64_t i = 0; i < solve->batch; i++) {
        call.matrices = (char *)buffers[0] + i * solve->order * row_size;
        thread_pool_run(pool, solve->order, COPIED_ROWS, transpose_triangle, &call);
        call.matrices = call.scratch;
        thread_pool_run(pool, solve->task_count, solve->grain, solve_panels, &call);
        call.given += solve->columns * row_size, call.result += solve->columns * row_size;
    }
}

static void orient(Arena *arena, TriangularSolve *solve, HloTriangular options)
{
    int64_t order = solve->order, size = solve->substitution.mover.to_size;
    bool transposed = (options.transpose != TRANSPOSE_NONE) == options.left_side;
    int64_t direction = options.lower != transposed ? 1 : -1;
    solve->row_stride = direction * (options.left_side ? solve->columns * size : size);
    solve->column_stride = options.left_side ? size : order * size;
    int64_t row_size = order * size;
    if (transposed && solve->panels >= FEWEST_PANELS_TO_TRANSPOSE &&
        row_size >= SHORTEST_ROW_TO_TRANSPOSE) {
        solve->lower = options.lower, transposed = false;
        solve->copy_row_size = row_size =
            (divide_up(row_size, MEMORY_ALIGNMENT) | 1) * MEMORY_ALIGNMENT;
        solve->copy_size = order * row_size;
        solve->task_count = solve->panels;
    }
    if (direction < 0) {
        solve->matrix_start = (order - 1) * (row_size + size);
        solve->unknowns_start = -(order - 1) * solve->row_stride;
    }
    solve->substitution.conjugated = options.transpose == TRANSPOSE_ADJOINT;
    solve->substitution.unit_diagonal = options.unit_diagonal;
    substitution_set_matrix(arena, &solve->substitution, order,
                            direction * (transposed ? size : row_size),
                            direction * (transposed ? row_size : size));
}

Status routine_triangular_solve(const RoutineContext *context, const HloInstruction *instruction,
                                const Routine **out_routine)
{
    HloTriangular options = instruction->attributes.triangular;
    Shape shape = instruction->shape;
    int size = type_size(shape.type), threads = context->target->thread_count;
    TriangularSolve *solve = ARENA_NEW(context->arena, TriangularSolve);
    solve->order = shape.dims[shape.rank - 1 - options.left_side];
    solve->columns = shape.dims[shape.rank - 2 + options.left_side];
    int64_t batch = solve->batch = shape_element_count(shape) / (solve->order * solve->columns);

    /* Narrow panels are slower, but a few right-hand sides would leave threads idle. */
    int width = batch * solve->columns * size < 2 * PANEL_BYTES ? PANEL_BYTES / 2 : PANEL_BYTES;
    solve->panel_columns = min_int(width / size, solve->columns);
    solve->panels = divide_up(solve->columns, solve->panel_columns);
    solve->task_count = batch * solve->panels;
    solve->substitution = substitution_create(context->target, shape.type, solve->panel_columns);
    orient(context->arena, solve, options);

    int64_t lanes = solve->substitution.row_size / 4;
    solve->grain =
        divide_up(WORK_WORTH_A_THREAD, solve->order * (solve->order + ROW_OVERHEAD) * lanes);
    solve->workspace_size = round_up(solve->order * solve->substitution.row_size, MEMORY_ALIGNMENT);
    solve->workspace_count = min_int(solve->task_count, threads);
    solve->routine = (Routine){run_triangular_solve,
                               solve->copy_size + solve->workspace_count * solve->workspace_size,
                               capped_product(shape_element_count(shape), solve->order)};
    *out_routine = &solve->routine;
    return STATUS_OK;
}
