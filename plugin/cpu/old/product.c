/* Runs a planned product. A block of the rhs stays in the second-level cache while strips of the
 * lhs, a few rows each, sweep across it. */
#include "cpu/old/product.h"

#include "cpu/old/lookahead.h"
#include "cpu/old/pack.h"

typedef struct {
    const Product *product;
    char *arrays[ARRAY_COUNT];
    char *scratch;
} ProductCall;

/* A thread's view of one index of the batch. */
typedef struct {
    const Product *product;
    char *arrays[ARRAY_COUNT];
    char *workspace;
    Block packed_rhs;     /* what the workspace holds */
    Lookahead *lookahead; /* or NULL */
} ProductWorker;

static char *packed(const ProductWorker *worker, ArrayRole array)
{
    return worker->workspace + worker->product->packed_offsets[array];
}

/* Multiplies `rows` by the block of the rhs that `strips` describes. Unless the sums go to the
 * result itself, they start at the first of the rows. */
static void sweep_rows(const ProductWorker *worker, Strips *strips, Span rows, Span depth,
                       char *sums)
{
    const Product *product = worker->product;
    int64_t lhs_rows[PACKED_ROWS], result_rows[PACKED_ROWS];
    const char *lhs = strips->lhs;
    strips->lhs_rows = product->lhs_rows ? product->lhs_rows : lhs_rows;
    strips->result_rows = product->sums_rows ? product->sums_rows : result_rows;
    strips->result = sums;
    for (int64_t i = 0; i < rows.count; i += PACKED_ROWS) {
        Span part = span_part(rows, i, PACKED_ROWS);
        if (product->packs[ARRAY_LHS])
            old_pack_lines(product, packed(worker, ARRAY_LHS),
                       &(Block){worker->arrays[ARRAY_LHS], ARRAY_LHS, part, depth});
        else if (product->lhs_rows)
            strips->lhs = lhs + part.first * axis_stride(rows.axis, ARRAY_LHS);
        else
            axis_offsets(rows.axis, ARRAY_LHS, part.first, part.count, lhs_rows);
        if (product->sums_rows)
            strips->result = sums + i * product->sums_rows[1];
        else
            axis_offsets(rows.axis, ARRAY_RESULT, part.first, part.count, result_rows);
        if (worker->lookahead)
            lookahead_begin_rows(worker->lookahead, i);
        strips_multiply(&product->tiling, strips, (int)part.count);
    }
}

static void pack_rhs(ProductWorker *worker, Span columns, Span depth)
{
    Block block = {worker->arrays[ARRAY_RHS], ARRAY_RHS, depth, columns};
    const Block *held = &worker->packed_rhs;
    if (held->base == block.base && held->rows.first == depth.first &&
        held->columns.first == columns.first)
        return;
    worker->packed_rhs = block;
    if (worker->product->tiling.method == METHOD_INNER)
        old_pack_lines(worker->product, packed(worker, ARRAY_RHS),
                   &(Block){block.base, ARRAY_RHS, columns, depth});
    else
        old_pack_panels(worker->product, packed(worker, ARRAY_RHS), &block);
}

/* Says where the factors of one block are, packing those of the rhs. */
static void locate_factors(ProductWorker *worker, Span columns, Span depth, Strips *strips)
{
    const Product *product = worker->product;
    bool inner = product->tiling.method == METHOD_INNER;
    /* Runs that are found for this block count from the start of the depth. */
    int64_t skipped = product->terms.runs ? depth.first : 0;
    strips->depth = product_depth_words(product, depth.count);
    strips->columns = columns.count * product->parts;
    if (product->packs[ARRAY_LHS])
        strips->lhs = packed(worker, ARRAY_LHS);
    else
        strips->lhs = worker->arrays[ARRAY_LHS] + axis_offset(depth.axis, ARRAY_LHS, skipped) +
                      columns.first * axis_stride(columns.axis, ARRAY_LHS);
    if (product->packs[ARRAY_RHS]) {
        pack_rhs(worker, columns, depth);
        strips->rhs = packed(worker, ARRAY_RHS);
        strips->rhs_stride =
            inner ? pack_line_size(product) : pack_panel_size(product, depth.count);
    } else {
        strips->rhs = worker->arrays[ARRAY_RHS] + axis_offset(depth.axis, ARRAY_RHS, skipped) +
                      columns.first * axis_stride(columns.axis, ARRAY_RHS);
        strips->rhs_stride = product_rhs_stride(product);
    }
}

static void sum_blocks(ProductWorker *worker, const Box *box, char *sums)
{
    const Product *product = worker->product;
    Update first = box->depth.first ? UPDATE_STORE : product->update;
    TermRun runs[MAX_RUNS];
    for (int64_t k = 0; k < box->depth.count; k += product->block_depth) {
        Span depth = span_part(box->depth, k, product->block_depth);
        Strips strips;
        locate_factors(worker, box->columns, depth, &strips);
        strips.terms = product->terms.runs ? product->terms : pack_find_terms(product, depth, runs);
        strips.update = k && first == UPDATE_STORE ? UPDATE_ADD : first;
        strips.lookahead = worker->lookahead;
        if (worker->lookahead)
            lookahead_begin_block(worker->lookahead, &(Box){box->rows, box->columns, depth});
        sweep_rows(worker, &strips, box->rows, depth, sums);
    }
}

/* `slice_sums` is the whole matrix of this slice's sums, if the depth is sliced. */
static void run_box(ProductWorker *worker, const Box *box, char *slice_sums)
{
    const Product *product = worker->product;
    const Mover *mover = &product->movers[ARRAY_RESULT];
    bool is_packed = product->packs[ARRAY_RESULT];
    Block result = {worker->arrays[ARRAY_RESULT], ARRAY_RESULT, box->rows, box->columns};
    Matrix sums = {slice_sums ? slice_sums : result.base,
                   product->sums_rows ? product->sums_rows[1] : 0, product_sum_size(product)};
    sums.base = is_packed ? packed(worker, ARRAY_RESULT)
                          : matrix_at(sums, box->rows.first, box->columns.first).base;
    if (product->update == UPDATE_ADD && (is_packed || slice_sums) && !box->depth.first)
        move_from_block(mover, sums, &result);
    sum_blocks(worker, box, sums.base);
    if (is_packed)
        move_to_block(mover, &result, sums);
}

static void run_task(ProductWorker *worker, const Box *task, char *slice_sums)
{
    const Product *product = worker->product;
    Lookahead lookahead;
    if (product->prefetches[ARRAY_LHS] || product->prefetches[ARRAY_RHS]) {
        lookahead = (Lookahead){product, worker->arrays, task};
        worker->lookahead = &lookahead;
    }
    for (int64_t j = 0; j < task->columns.count; j += product->block_columns) {
        for (int64_t i = 0; i < task->rows.count; i += product->block_rows) {
            Box box = {span_part(task->rows, i, product->block_rows),
                       span_part(task->columns, j, product->block_columns), task->depth};
            run_box(worker, &box, slice_sums);
        }
    }
    worker->lookahead = NULL;
}

/* Removes and returns the lowest digit of `*number`. Small products have no time to divide. */
static int64_t take_digit(int64_t *number, int64_t base)
{
    if (base == 1 || *number == 0)
        return 0;
    int64_t digit = *number % base;
    *number /= base;
    return digit;
}

static Span part_of(const ProductAxis *axis, int64_t first, int64_t most)
{
    return span_part((Span){axis, 0, axis->size}, first, most);
}

static char *sums_of_slice(const ProductCall *call, int64_t batch, int64_t slice)
{
    const Product *product = call->product;
    int64_t size = product->rows.size * product->columns.size * product_sum_size(product);
    return call->scratch + (batch * product->slices + slice) * size;
}

/* Tasks that differ only in their rows are done as one, to pack the rhs once. */
static void run_tasks(void *context, int64_t begin, int64_t end, int thread)
{
    const ProductCall *call = context;
    const Product *product = call->product;
    int64_t workspace = product->workspace_count == product->task_count ? begin : thread;
    ProductWorker worker = {product};
    worker.workspace = call->scratch + product->sums_size + workspace * product->workspace_size;
    for (int64_t task = begin, merged; task < end; task += merged) {
        int64_t batch = task;
        int64_t row = take_digit(&batch, product->row_tasks);
        int64_t column = take_digit(&batch, product->column_tasks);
        int64_t slice = take_digit(&batch, product->slices);
        merged = min_int(end - task, product->row_tasks - row);
        for (int array = 0; array < ARRAY_COUNT; array++)
            worker.arrays[array] = call->arrays[array] + axis_offset(&product->batch, array, batch);
        Box box = {
            part_of(&product->rows, row * product->task_rows, merged * product->task_rows),
            part_of(&product->columns, column * product->task_columns, product->task_columns),
            part_of(&product->depth, slice * product->slice_depth, product->slice_depth)};
        run_task(&worker, &box, product->slices > 1 ? sums_of_slice(call, batch, slice) : NULL);
    }
}

/* The items are whole matrices. They are too small to hide the cost of cutting them up. */
static void run_plain_tasks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const ProductCall *call = context;
    const Product *product = call->product;
    Strips strips = product->whole;
    for (int64_t batch = begin; batch < end; batch++) {
        strips.lhs = call->arrays[ARRAY_LHS] + axis_offset(&product->batch, ARRAY_LHS, batch);
        strips.rhs = call->arrays[ARRAY_RHS] + axis_offset(&product->batch, ARRAY_RHS, batch);
        strips.result =
            call->arrays[ARRAY_RESULT] + axis_offset(&product->batch, ARRAY_RESULT, batch);
        strips_multiply(&product->tiling, &strips, (int)product->rows.size);
    }
}

/* Adds the slices pairwise. The items are the rows of the whole batch. */
static void add_slices(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const ProductCall *call = context;
    const Product *product = call->product;
    int64_t size = product_sum_size(product), row_size = product->columns.size * size;
    int64_t slice_size = product->rows.size * row_size;
    while (begin < end) {
        int64_t batch = begin / product->rows.size;
        Span rows = part_of(&product->rows, begin % product->rows.size, end - begin);
        char *sums = sums_of_slice(call, batch, 0) + rows.first * row_size;
        for (int64_t apart = 1; apart < product->slices; apart *= 2)
            product->kernels->add[product->arithmetic](
                &(Lines){sums, sums + apart * slice_size, 2 * apart * slice_size,
                         2 * apart * slice_size, divide_up(product->slices - apart, 2 * apart),
                         rows.count * product->columns.size * product->parts});
        Block result = {call->arrays[ARRAY_RESULT] +
                            axis_offset(&product->batch, ARRAY_RESULT, batch),
                        ARRAY_RESULT, rows, part_of(&product->columns, 0, INT64_MAX)};
        move_to_block(&product->movers[ARRAY_RESULT], &result, (Matrix){sums, row_size, size});
        begin += rows.count;
    }
}

void old_run(const Product *product, const void *lhs, const void *rhs, void *result,
                 void *scratch, ThreadPool *pool)
{
    enum { BYTES_WORTH_A_THREAD = 64 * 1024 };
    ProductCall call = {product, {(char *)lhs, (char *)rhs, result}, scratch};
    if (product->swapped)
        call.arrays[ARRAY_LHS] = (char *)rhs, call.arrays[ARRAY_RHS] = (char *)lhs;
    RangeTask *run = product->whole.columns ? run_plain_tasks : run_tasks;
    if (product->task_count == 1) {
        run(&call, 0, 1, 0);
        return;
    }
    thread_pool_run(pool, product->task_count, product->grain, run, &call);
    if (product->slices > 1) {
        int64_t rows = product->batch.size * product->rows.size;
        thread_pool_run(pool, rows, divide_up(rows * BYTES_WORTH_A_THREAD, product->sums_size),
                        add_slices, &call);
    }
}
