/* Cholesky factorisation, of an upper triangle: a lower factor is the transpose of the upper factor
 * of the transpose. The triangle is copied into panels, each of which reaches down to the diagonal.
 * Once a panel is finished, it is the matrix that gives the next rows of all those to its right.
 *
 * Panels are counted from the right, so that only the first can be narrow, and it has least work.
 */
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "cpu/routines/triangular/substitution.h"

/* Wide panels are read fewer times, but narrow ones waste less at the diagonal and give the threads
 * more tasks. */
enum { MOST_PANEL_COLUMNS = 96, FEWEST_PANELS = 12 };

/* A matrix's work is the cube of its order, and an overhead for each column. Both numbers are
 * estimates. To fit them, find the batches of a few orders that take as long on one thread as on
 * two. */
enum { WORK_WORTH_A_THREAD = 400 * 1000, COLUMN_OVERHEAD = 5000 };

/* Threads wait for each other after every panel, which a smaller matrix does not repay. */
enum { SMALLEST_SHARED_ORDER = 160 };

typedef struct {
    Routine routine;
    Substitution substitution;
    PanelCopier copier;
    MatrixLayout array; /* the operand or the result, as an upper triangle */
    bool is_lower;
    bool threads_share_a_matrix; /* or else each takes whole ones */
    int64_t batch, order, width, panels;
    int64_t workspace_size;
} Cholesky;

/* The work on one matrix. */
typedef struct {
    const Cholesky *cholesky;
    char *input, *factor, *workspace;
    int64_t finished; /* how many panels are */
    bool is_definite;
} Factoring;

/* A panel's place. Its last rows have the numbers of its columns. */
typedef struct {
    int64_t begin, end;
    int64_t rows;            /* to copy */
    int64_t offset, address; /* in the array, and in the workspace */
} PanelPlace;

/* A narrow first panel is copied as a whole square. Its neighbour is unpacked later, and corrects
 * the excess. */
static PanelPlace place_of(const Cholesky *cholesky, int64_t panel)
{
    int64_t width = cholesky->width, end = cholesky->order - (cholesky->panels - 1 - panel) * width;
    int64_t begin = max_int(end - width, 0);
    int64_t rows_before = panel * (panel + 1) / 2 * width;
    return (PanelPlace){.begin = begin,
                        .end = end,
                        .rows = max_int(end, width),
                        .offset = matrix_offset(&cholesky->array, 0, begin),
                        .address = rows_before * cholesky->substitution.panel.layout.row_stride};
}

/* Also clears the other triangle in the result's rows that have the panel's numbers. */
static void unpack(const Factoring *factoring, PanelPlace place)
{
    const Cholesky *cholesky = factoring->cholesky;
    panel_copy(cholesky->copier.unpack, factoring->factor + place.offset,
               factoring->workspace + place.address, place.rows, cholesky->width);
    int64_t order = cholesky->order, size = type_size(cholesky->array.type);
    for (int64_t row = place.begin; row < place.end; row++) {
        int64_t first = cholesky->is_lower ? row + 1 : 0, limit = cholesky->is_lower ? order : row;
        memset(factoring->factor + (row * order + first) * size, 0, (limit - first) * size);
    }
}

/* The items are the panels that are not finished, and then the last one that is. */
static void advance_panels(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    Factoring *factoring = context;
    const Cholesky *cholesky = factoring->cholesky;
    PanelPlace source = place_of(cholesky, factoring->finished - 1);
    for (int64_t item = begin; item < end; item++) {
        if (factoring->finished + item == cholesky->panels) {
            unpack(factoring, source);
            continue;
        }
        PanelPlace place = place_of(cholesky, factoring->finished + item);
        char *panel = factoring->workspace + place.address;
        if (factoring->finished == 0)
            panel_copy(cholesky->copier.pack, panel, factoring->input + place.offset, place.rows,
                       cholesky->width);
        else
            substitution_solve(&cholesky->substitution, factoring->workspace + source.address,
                               panel, cholesky->width, source.begin, source.end);
        if (item == 0)
            factoring->is_definite =
                substitution_factor(&cholesky->substitution, panel, place.begin, place.end);
    }
}

static void fill_with_nan(const Cholesky *cholesky, void *factor)
{
    ElementType type = cholesky->array.type, part = type_real_part(type);
    for (int64_t i = 0; i < cholesky->order * cholesky->order * (part == type ? 1 : 2); i++) {
        if (part == TYPE_F64)
            ((double *)factor)[i] = NAN;
        else
            ((float *)factor)[i] = NAN;
    }
}

static void factor_matrix(Factoring *factoring, ThreadPool *pool)
{
    int64_t panels = factoring->cholesky->panels;
    for (; factoring->finished <= panels && factoring->is_definite; factoring->finished++)
        thread_pool_run(pool, panels - factoring->finished + (factoring->finished > 0), 1,
                        advance_panels, factoring);
    if (!factoring->is_definite)
        fill_with_nan(factoring->cholesky, factoring->factor);
}

typedef struct {
    const Cholesky *cholesky;
    char *inputs, *factors, *scratch;
    ThreadPool *pool; /* for one matrix */
} CholeskyCall;

static void factor_matrices(void *context, int64_t begin, int64_t end, int thread)
{
    const CholeskyCall *call = context;
    const Cholesky *cholesky = call->cholesky;
    int64_t size = cholesky->order * cholesky->order * type_size(cholesky->array.type);
    for (int64_t i = begin; i < end; i++)
        factor_matrix(&(Factoring){.cholesky = cholesky,
                                   .input = call->inputs + i * size,
                                   .factor = call->factors + i * size,
                                   .workspace = call->scratch + thread * cholesky->workspace_size,
                                   .is_definite = true},
                      call->pool);
}

RoutineRun IN_RUNTIME(run_cholesky);
void run_cholesky(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Cholesky *cholesky = (const Cholesky *)routine;
    CholeskyCall call = {cholesky, buffers[0], buffers[1], buffers[2]};
    int64_t order = cholesky->order, work = capped_product(order, order * order + COLUMN_OVERHEAD);
    if (cholesky->threads_share_a_matrix) {
        call.pool = pool;
        factor_matrices(&call, 0, cholesky->batch, 0);
    } else {
        thread_pool_run(pool, cholesky->batch, divide_up(WORK_WORTH_A_THREAD, work),
                        factor_matrices, &call);
    }
}

static void freeze_cholesky(Image *image, void *place)
{
    Cholesky *cholesky = routine_adopt(image, place, sizeof *cholesky, "run_cholesky");
    IMAGE_CLEAR_PADDING(cholesky);
    substitution_freeze(image, &cholesky->substitution, &cholesky->copier);
}

static int64_t choose_width(const CpuTarget *target, ElementType type, int64_t order)
{
    int64_t tile = panel_widest_tile(target, type);
    int64_t wanted = min_int(order / FEWEST_PANELS, MOST_PANEL_COLUMNS);
    return min_int(order, max_int(wanted / tile, 1) * tile);
}

Status routine_cholesky(const RoutineContext *context, const HloInstruction *instruction,
                        const Routine **out_routine)
{
    Shape shape = instruction->shape;
    int64_t order = shape.dims[shape.rank - 1], size = type_size(shape.type);
    int64_t batch = shape_element_count(shape) / (order * order);
    int64_t width = choose_width(context->target, shape.type, order);
    int64_t panels = divide_up(order, width), threads = context->target->thread_count;
    Panel panel = panel_in_rows(context->target, shape.type, width, panels == 1);
    MatrixLayout array = {shape.type, order * size, size}, matrix = matrix_transposed(panel.layout);
    matrix.is_conjugated = true;
    bool is_lower = instruction->attributes.triangular.lower;

    Cholesky *cholesky = ARENA_NEW(context->arena, Cholesky);
    *cholesky =
        (Cholesky){.substitution = {.panel = panel, .matrix = matrix, .factors = true},
                   .array = is_lower ? matrix_transposed(array) : array,
                   .is_lower = is_lower,
                   .threads_share_a_matrix = order >= SMALLEST_SHARED_ORDER && batch < 2 * threads,
                   .batch = batch,
                   .order = order,
                   .width = width,
                   .panels = panels,
                   .workspace_size = panel_size(&panel, panels * (panels + 1) / 2 * width)};
    int64_t workspaces = cholesky->threads_share_a_matrix || batch == 1 ? 1 : threads;
    cholesky->routine =
        (Routine){run_cholesky, workspaces * cholesky->workspace_size,
                  capped_product(shape_element_count(shape), order) / 3, freeze_cholesky};
    *out_routine = &cholesky->routine;
    TRY(panel_copier_create(context, &panel, cholesky->array, width, &cholesky->copier));
    return substitution_compile(context, &cholesky->substitution);
}
