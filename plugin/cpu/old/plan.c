/* The second half of planning a product: blocks for the caches, and tasks for the threads.
 *
 * The numbers here are estimates for a core with 32 KiB or more of first-level cache and up to 1
 * MiB of second-level cache. No fit to timings is on record. To fit one, vary it alone while timing
 * the dots of bench/routines.py: on one core for a block's size, and on all for a task's. The
 * slices and a block's depth fix the order of a sum, so they must never depend on the number of
 * threads. */
#include <math.h>

#include "cpu/old/method.h"
#include "cpu/old/pack.h"

enum { KIB = 1024 };

/* Blocks */
enum {
    LARGEST_CACHED_RHS =
        256 * KIB, /* a larger one is taken to come from beyond the core's caches */
    STREAMS = 4,
    FEWEST_INTERLEAVED = 256 * KIB, /* elements of the rhs */
    DEPTH_UNIT = 16,
    INNER_DEPTH_UNIT = 32,
    INNER_LINE_BYTES = 8 * KIB, /* of a row's terms in one block */
    FEW_ROWS = 8,
    STREAMED_DEPTH = 32, /* the rows of a streamed rhs that are open at once; half for few rows */
    CYCLES_WORTH_PREFETCHING = 50000,
    RHS_BLOCK_VECTORS = 8 * KIB,
    TRANSIENT_BLOCK_BYTES = 16 * KIB,
    SUMS_BLOCK_BYTES = 256 * KIB,
    MOST_COLUMNS = 4096,
    MOST_COLUMNS_OF_SUMS = 256,
};

/* Slices of the depth */
enum {
    MOST_SLICES = 256,
    LARGEST_SLICED_RESULT = 128 * KIB,
    MOST_SLICED_BYTES = 1024 * KIB, /* of all the slices' sums */
    SLICE_DEPTH_PER_SIDE = 64, /* a slice is so many times as deep as the result's shorter side, */
    AMPLE_SLICE_DEPTH = 1024,  /* or this deep */
    MANY_INNER_COLUMNS = 64,
};

/* Tasks */
enum { CYCLES_WORTH_A_TASK = 10000, TASK_START_CYCLES = 500, MOST_TASKS_PER_THREAD = 8 };

/* The part of a task's time for which the other threads wait for the last one. */
static const double straggling = 0.15;

/* What it costs to bring a byte from the last-level cache. */
static const double fetch_cycles = 0.12;

/* The size of the fewest equal parts of `total` that are at most `most`, a multiple of `unit`. */
static int64_t even_part(int64_t total, int64_t most, int64_t unit)
{
    most = max_int(most / unit, 1) * unit;
    return round_up(divide_up(total, divide_up(total, most)), unit);
}

static double operand_bytes(const Product *product, ArrayRole array, int64_t width)
{
    return (double)width * (double)product->depth.size * product->movers[array].from_size;
}

/* With few rows and a large rhs, the time goes in reading the rhs once. */
static bool streams_rhs(const Product *product)
{
    return product->rows.size < MANY_ROWS &&
           operand_bytes(product, ARRAY_RHS, product->columns.size) > LARGEST_CACHED_RHS;
}

/* Whether the rhs is read once, from one row of its memory to the next. */
static bool streams_rows(const Product *product)
{
    return streams_rhs(product) && product->tiling.method <= METHOD_WIDENING &&
           axis_stride(&product->columns, ARRAY_RHS) == product->movers[ARRAY_RHS].from_size &&
           product->columns.size > product->panel_columns;
}

/* Memory comes fastest as a few streams that each run straight on, which neighbouring rows are not.
 * So the depth is cut into equal parts, and a block takes a row from each. */
static void interleave_depth(Arena *arena, Product *product)
{
    Dimension whole = product->depth.at[0];
    if (product->rows.size > 1 || product->depth.count > 1 || whole.size % STREAMS ||
        product->packs[ARRAY_RHS] || whole.size * product->columns.size < FEWEST_INTERLEAVED)
        return;
    Dimension parts[] = {whole, whole};
    parts[0].size = STREAMS, parts[1].size /= STREAMS;
    for (int array = 0; array < ARRAY_COUNT; array++)
        parts[0].strides[array] *= parts[1].size;
    product->depth =
        (ProductAxis){whole.size, COUNT_OF(parts), ARENA_COPY(arena, parts, COUNT_OF(parts))};
    product->is_interleaved = true;
}

/* A small result with a long sum has work for several threads only along the depth. */
static void slice_depth(Product *product)
{
    int64_t rows = product->rows.size, columns = product->columns.size;
    int64_t size = product->batch.size * rows * columns * product_sum_size(product);
    int64_t least_depth = min_int(AMPLE_SLICE_DEPTH, SLICE_DEPTH_PER_SIDE * min_int(rows, columns));
    double most =
        fmin(product->cycles / (double)product->batch.size / CYCLES_WORTH_A_TASK, MOST_SLICES);
    int64_t slices = 1;
    while (product->update != UPDATE_SUBTRACT && size <= LARGEST_SLICED_RESULT &&
           2 * slices * size <= MOST_SLICED_BYTES &&
           2 * slices * least_depth <= product->depth.size && 2 * (double)slices <= most)
        slices *= 2;
    /* Each column of an inner product is a stream of its own. */
    if (product->tiling.method == METHOD_INNER && columns >= MANY_INNER_COLUMNS)
        slices = 1;

    product->slice_depth = round_up(divide_up(product->depth.size, slices), DEPTH_UNIT);
    product->slices = divide_up(product->depth.size, product->slice_depth);
    if (product->slices > 1) {
        product->sums_size = round_up(product->slices * size, MEMORY_ALIGNMENT);
        product->packs[ARRAY_RESULT] = false;
    }
}

static void choose_block_depth(Product *product)
{
    int64_t most = MAX_TERMS / product->parts, unit = DEPTH_UNIT;
    if (product->tiling.method == METHOD_INNER)
        most = (product->rows.size == 1 ? MAX_TERMS * product->kernels->vector_bytes
                                        : INNER_LINE_BYTES) /
               product->movers[ARRAY_LHS].to_size,
        unit = INNER_DEPTH_UNIT;
    else if (product->is_interleaved)
        most = unit = STREAMS;
    else if (streams_rows(product))
        most = product->rows.size <= FEW_ROWS ? STREAMED_DEPTH / 2 : STREAMED_DEPTH;
    else if (product->arithmetic == ARITHMETIC_BYTE_QUADS)
        most *= 2;
    else if (product->kernels->vector_bytes < 64 || product->arithmetic == ARITHMETIC_F64)
        most /= 2;

    int64_t run = pack_run_length(product);
    if (run < product->depth.size) {
        most = min_int(most, (MAX_RUNS - 1) * run);
        unit = run <= most && arithmetic_terms(product->arithmetic) == 1 ? run : 2;
    }
    product->block_depth =
        min_int(even_part(product->slice_depth, most, unit), product->depth.size);
}

/* A small product's operands are likely in the cache. An rhs that one strip reads where it lies is
 * already in the order that the processor's own prefetcher does best with. */
static void choose_prefetches(Product *product)
{
    bool is_large = product->cycles > CYCLES_WORTH_PREFETCHING * (double)product->batch.size;
    bool is_in_streams = product->tiling.method == METHOD_INNER
                             ? product->rows.size <= product->tiling.rows
                             : product->rows.size == 1;
    product->prefetches[ARRAY_LHS] =
        is_large && !streams_rhs(product) &&
        (product->packs[ARRAY_LHS] || product->columns.size > 2 * product->panel_columns);
    product->prefetches[ARRAY_RHS] = is_large && (product->packs[ARRAY_RHS] || !is_in_streams);
}

static int64_t most_block_columns(const Product *product)
{
    /* Processors with narrower vectors have smaller caches. A block that one strip reads once need
     * not outlive the first-level cache. */
    int64_t bytes = product->kernels->vector_bytes * RHS_BLOCK_VECTORS;
    if (product->packs[ARRAY_RHS] && product->rows.size <= product->tiling.rows)
        bytes = TRANSIENT_BLOCK_BYTES;
    else if (product->rows.size == 1 && !product->packs[ARRAY_RHS])
        return MOST_COLUMNS;
    int64_t words = product_depth_words(product, product->block_depth);
    int64_t columns = min_int(bytes / (words * product_sum_size(product)), MOST_COLUMNS);
    if (product->packs[ARRAY_RESULT] && product->rows.size > PACKED_ROWS)
        columns = min_int(columns, MOST_COLUMNS_OF_SUMS);
    return columns;
}

static void cut_tasks(Product *product, int64_t row_tasks, int64_t column_tasks)
{
    /* Two threads should not write one cache line. */
    int64_t unit = max_int(product->panel_columns, MEMORY_ALIGNMENT / 4);
    unit = round_up(unit, product->panel_columns);
    product->task_rows = round_up(divide_up(product->rows.size, row_tasks), product->tiling.rows);
    product->task_columns = round_up(divide_up(product->columns.size, column_tasks), unit);
    product->row_tasks = divide_up(product->rows.size, product->task_rows);
    product->column_tasks = divide_up(product->columns.size, product->task_columns);
    product->task_count =
        product->batch.size * product->slices * product->row_tasks * product->column_tasks;
    product->block_columns =
        even_part(product->task_columns, most_block_columns(product), product->panel_columns);
}

/* Cutting the rows makes more tasks read the rhs, and cutting the columns the lhs. */
static double finishing_time(const Product *product, int threads)
{
    double rows = (double)min_int(product->task_rows, product->rows.size);
    double columns = (double)min_int(product->task_columns, product->columns.size);
    double reads[] = {rows * ceil(columns / (double)product->block_columns), columns};
    double task = product->cycles * rows / (double)product->rows.size * columns /
                  (double)(product->columns.size * product->batch.size);
    double rounds = (double)divide_up(product->task_count, threads);
    for (int array = ARRAY_LHS; array <= ARRAY_RHS; array++) {
        double cycles = fetch_cycles * product->movers[array].from_size;
        if (product->packs[array])
            cycles += old_move_cycles(product, array);
        else if (array == ARRAY_RHS && !streams_rhs(product))
            cycles /= rounds; /* it is still in the cache from the previous task */
        task += reads[array] * (double)product->depth.size * cycles;
    }
    return (task / (double)product->slices + TASK_START_CYCLES) * (rounds + straggling);
}

static void choose_tasks(Product *product, int threads)
{
    int64_t best_rows = 1, best_columns = 1, given = product->batch.size * product->slices;
    if (threads > 1 && product->cycles >= 2 * CYCLES_WORTH_A_TASK) {
        double best = INFINITY, most = product->cycles / CYCLES_WORTH_A_TASK;
        int64_t wanted = (double)threads < most ? threads : (int64_t)most;
        for (; wanted <= MOST_TASKS_PER_THREAD * threads && (double)wanted <= most; wanted *= 2) {
            int64_t parts = divide_up(wanted, given);
            for (int64_t power = 1; power < 2 * parts; power *= 2) {
                int64_t columns = min_int(power, parts), rows = parts / columns;
                cut_tasks(product, rows, columns);
                double time = finishing_time(product, threads);
                if (time < best)
                    best = time, best_rows = rows, best_columns = columns;
            }
        }
    }
    cut_tasks(product, best_rows, best_columns);
    product->grain =
        (int64_t)ceil((double)product->task_count * CYCLES_WORTH_A_TASK / product->cycles);
    if (product->cycles < 2 * CYCLES_WORTH_A_TASK)
        product->grain = product->task_count;
}

static void lay_out_scratch(Product *product, int threads)
{
    int64_t row_size = product->block_columns * product_sum_size(product);
    product->block_rows = product->rows.size;
    if (product->packs[ARRAY_RESULT]) {
        /* Sums that are complete after one block leave while they are in the nearest cache. */
        int64_t most = product->depth.size > product->block_depth ? SUMS_BLOCK_BYTES / row_size : 0;
        product->block_rows =
            min_int(even_part(product->rows.size, most, PACKED_ROWS), product->rows.size);
    }
    int64_t sizes[ARRAY_COUNT] = {
        min_int(product->rows.size, PACKED_ROWS) * pack_line_size(product),
        product->tiling.method == METHOD_INNER ? product->block_columns * pack_line_size(product)
                                               : product->block_columns / product->panel_columns *
                                                     pack_panel_size(product, product->block_depth),
        product->block_rows * row_size,
    };
    for (int array = 0; array < ARRAY_COUNT; array++) {
        product->packed_offsets[array] = product->workspace_size;
        if (product->packs[array])
            product->workspace_size += round_up(sizes[array], MEMORY_ALIGNMENT);
    }
    product->workspace_count = min_int(product->task_count, threads);
    product->scratch_size = product->sums_size + product->workspace_count * product->workspace_size;
}

static const int64_t *space_rows(Arena *arena, int64_t stride)
{
    int64_t *offsets = ARENA_ARRAY(arena, int64_t, PACKED_ROWS);
    for (int i = 0; i < PACKED_ROWS; i++)
        offsets[i] = i * stride;
    return offsets;
}

/* Works out now what is the same for every block. */
static void tabulate_offsets(Arena *arena, Product *product)
{
    const ProductAxis *rows = &product->rows;
    if (product->depth.count == 1 || product->depth.size == product->block_depth ||
        product->is_interleaved) {
        TermRun *runs =
            ARENA_ARRAY(arena, TermRun, product->block_depth / pack_run_length(product) + 1);
        product->terms =
            pack_find_terms(product, (Span){&product->depth, 0, product->block_depth}, runs);
    }
    if (product->packs[ARRAY_LHS])
        product->lhs_rows = space_rows(arena, pack_line_size(product));
    else if (axis_run(rows, ARRAY_LHS) == rows->size)
        product->lhs_rows = space_rows(arena, axis_stride(rows, ARRAY_LHS));

    if (product->slices > 1)
        product->sums_rows = space_rows(arena, product->columns.size * product_sum_size(product));
    else if (product->packs[ARRAY_RESULT])
        product->sums_rows = space_rows(arena, product->block_columns * product_sum_size(product));
    else if (axis_run(rows, ARRAY_RESULT) == rows->size)
        product->sums_rows = space_rows(arena, axis_stride(rows, ARRAY_RESULT));
}

static void describe_whole(Product *product)
{
    if (product->workspace_size || product->task_count > product->batch.size ||
        product->rows.size > PACKED_ROWS || !product->lhs_rows || !product->sums_rows ||
        product->block_depth < product->depth.size || product->prefetches[ARRAY_RHS])
        return;
    product->whole = (Strips){.lhs_rows = product->lhs_rows,
                              .result_rows = product->sums_rows,
                              .terms = product->terms,
                              .rhs_stride = product_rhs_stride(product),
                              .depth = product_depth_words(product, product->depth.size),
                              .columns = product->columns.size * product->parts,
                              .update = product->update};
}

const Product *old_plan(Arena *arena, const CpuTarget *target, const ProductSpec *spec)
{
    Product *product = ARENA_NEW(arena, Product);
    *product = old_choose_method(arena, target, spec);
    double bytes = operand_bytes(product, ARRAY_RHS, product->columns.size * product->batch.size);
    if (bytes > LARGEST_CACHED_RHS)
        product->cycles += bytes * fetch_cycles;

    if (streams_rows(product))
        interleave_depth(arena, product);
    slice_depth(product);
    choose_block_depth(product);
    choose_prefetches(product);
    choose_tasks(product, target->thread_count);
    lay_out_scratch(product, target->thread_count);
    tabulate_offsets(arena, product);
    describe_whole(product);
    return product;
}
