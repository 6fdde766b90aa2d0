/* Every triangular solve is a forward substitution from the left, seen through strides: a solve
 * from the right transposes everything, and an upper triangle is a lower one read backwards. Each
 * panel of right-hand sides is a task. */
#include "base/integer.h"
#include "cpu/routines/triangular/substitution.h"

/* A wider panel reads the matrix fewer times, but beyond this it crowds the caches. */
enum { MOST_PANEL_TILES = 4 };

/* Taking columns one by one saves multiply-adds in the products, and adds some in the triangles. It
 * pays with this many lanes and this many rows for each real column. */
enum { LANES_FOR_A_COLUMN = 4, ROWS_FOR_A_COLUMN = 64 };

/* These are estimates. To fit them, find the sizes at which a solve in bench/routines.py takes as
 * long on one thread as on two. */
enum {
    WORK_WORTH_A_THREAD = 400 * 1000, /* in multiplications and additions */
    ROW_OVERHEAD = 50,                /* the same, for each lane of each row */
};

typedef struct {
    Routine routine;
    Substitution substitution;
    PanelCopier copier;
    MatrixLayout unknowns; /* as they are given, and in the result */
    int64_t order, columns, panels, task_count, grain;
    int64_t matrix_start, panel_start; /* the offsets of the elements to begin with */
    int64_t workspace_size, workspace_count;
} TriangularSolve;

typedef struct {
    const TriangularSolve *solve;
    char *matrices, *given, *result, *scratch;
} SolveCall;

/* A last panel that is narrower than a vector moves back. The columns that it repeats come out the
 * same. */
static void solve_panels(void *context, int64_t begin, int64_t end, int thread)
{
    const SolveCall *call = context;
    const TriangularSolve *solve = call->solve;
    int64_t order = solve->order, size = type_size(solve->unknowns.type);
    const Panel *shape = &solve->substitution.panel;
    int64_t workspace = solve->workspace_count == solve->task_count ? begin : thread;
    char *panel = call->scratch + workspace * solve->workspace_size;
    for (int64_t task = begin; task < end; task++) {
        int64_t batch = task / solve->panels;
        int64_t column = min_int(task % solve->panels * shape->columns,
                                 max_int(solve->columns - shape->lanes, 0));
        int64_t columns = min_int(solve->columns - column, shape->columns);
        int64_t offset =
            batch * order * solve->columns * size + matrix_offset(&solve->unknowns, 0, column);
        panel_copy(solve->copier.pack, panel, call->given + offset, order, columns);
        substitution_solve(&solve->substitution,
                           call->matrices + batch * order * order * size + solve->matrix_start,
                           panel + solve->panel_start, columns, 0, order);
        panel_copy(solve->copier.unpack, call->result + offset, panel, order, columns);
    }
}

RoutineRun IN_RUNTIME(run_triangular_solve);
void run_triangular_solve(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const TriangularSolve *solve = (const TriangularSolve *)routine;
    thread_pool_run(pool, solve->task_count, solve->grain, solve_panels,
                    &(SolveCall){solve, buffers[0], buffers[1], buffers[2], buffers[3]});
}

static void freeze_solve(Image *image, void *place)
{
    TriangularSolve *solve = routine_adopt(image, place, sizeof *solve, "run_triangular_solve");
    IMAGE_CLEAR_PADDING(solve);
    substitution_freeze(image, &solve->substitution, &solve->copier);
}

static bool has_few_columns(const CpuTarget *target, const MatrixLayout *matrix, int64_t order,
                            int64_t columns)
{
    int64_t cost = columns * (type_is_complex(matrix->type) ? 2 : 1);
    cost *= matrix_lies_in_rows(matrix) ? 1 : 2;
    return columns == 1 ||
           (cost <= panel_widest_vector(target, matrix->type) / LANES_FOR_A_COLUMN &&
            cost <= order / ROWS_FOR_A_COLUMN);
}

/* A column's bits do not depend on the width of its panel, so the threads may have a say in it. */
static Panel choose_panel(const CpuTarget *target, ElementType type, int64_t batch, int64_t columns)
{
    int64_t lanes = panel_widest_vector(target, type);
    int64_t widest = (int64_t)MOST_PANEL_TILES * panel_widest_tile(target, type);
    int64_t sharers = divide_up(target->thread_count, batch);
    int64_t panels = round_up(divide_up(columns, widest), sharers);
    int64_t width = min_int(round_up(divide_up(columns, panels), lanes), columns);
    Panel panel = panel_in_rows(target, type, width, columns <= lanes);
    panel.columns = min_int(round_up(width, panel_tile_columns(&panel)), columns);
    return panel;
}

static MatrixLayout orient_matrix(ElementType type, int64_t order, HloTriangular options)
{
    bool transposed = (options.transpose != TRANSPOSE_NONE) == options.left_side;
    int64_t step = options.lower != transposed ? type_size(type) : -type_size(type);
    MatrixLayout matrix = {.type = type,
                           .row_stride = order * step,
                           .column_stride = step,
                           .is_conjugated = options.transpose == TRANSPOSE_ADJOINT};
    return transposed ? matrix_transposed(matrix) : matrix;
}

Status routine_triangular_solve(const RoutineContext *context, const HloInstruction *instruction,
                                const Routine **out_routine)
{
    HloTriangular options = instruction->attributes.triangular;
    Shape shape = instruction->shape;
    int64_t order = shape.dims[shape.rank - 1 - options.left_side], size = type_size(shape.type);
    int64_t columns = shape.dims[shape.rank - 2 + options.left_side];
    int64_t batch = shape_element_count(shape) / (order * columns);
    MatrixLayout matrix = orient_matrix(shape.type, order, options);
    Panel panel = has_few_columns(context->target, &matrix, order, columns)
                      ? panel_in_columns(context->target, shape.type, order, columns)
                      : choose_panel(context->target, shape.type, batch, columns);
    int64_t panels = divide_up(columns, panel.columns);
    int64_t lanes = max_int(panel.columns * size, context->target->vector_bytes) / 4;

    TriangularSolve *solve = ARENA_NEW(context->arena, TriangularSolve);
    *solve = (TriangularSolve){
        .substitution = {.panel = panel, .matrix = matrix, .unit_diagonal = options.unit_diagonal},
        .unknowns = options.left_side && columns > 1
                        ? (MatrixLayout){shape.type, columns * size, size}
                        : (MatrixLayout){shape.type, size, order * size},
        .order = order,
        .columns = columns,
        .panels = panels,
        .task_count = batch * panels,
        .grain =
            divide_up(WORK_WORTH_A_THREAD, capped_product(order * (order + ROW_OVERHEAD), lanes)),
        .workspace_size = panel_size(&panel, order),
        .workspace_count = min_int(batch * panels, context->target->thread_count)};
    if (matrix.row_stride < 0) {
        solve->matrix_start = (order * order - 1) * size;
        solve->panel_start = matrix_offset(&panel.layout, order - 1, 0);
        solve->substitution.panel.layout.row_stride *= -1;
    }
    solve->routine = (Routine){run_triangular_solve, solve->workspace_count * solve->workspace_size,
                               capped_product(shape_element_count(shape), order), freeze_solve};
    *out_routine = &solve->routine;
    TRY(panel_copier_create(context, &panel, solve->unknowns, order, &solve->copier));
    return substitution_compile(context, &solve->substitution);
}
