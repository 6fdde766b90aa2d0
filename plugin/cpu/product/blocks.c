/* The second half of planning a product: blocks for the caches, and tasks for the threads.
 *
 * The numbers suit a core with 32 KiB or more of first-level cache, and 16 KiB of second-level
 * cache for each byte of its vectors. To fit one, vary it alone while timing the dots of
 * bench/routines.py: on one core for a block's size, and on all for a task's. */
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "cpu/product/plan.h"

enum { KIB = 1024 };

/* Blocks */
enum {
    LINE_VECTORS = 40,          /* a row's terms in one block, which are summed one after another */
    INNER_LINE_BYTES = 8 * KIB, /* the same for an inner product of several rows */
    MOST_INNER_STEPS = 512,
    STREAMED_WORDS = 32, /* the lines of a right side that are open at once, with few rows */
    SEVERAL_ROWS = 256,
    SHALLOW_WORDS = 128, /* the same for several rows */
    RIGHT_BLOCK_VECTORS = 5 * KIB,
    MOST_SUMS_BYTES = 1024 * KIB,
    GROUP_ROWS = 48,
};

/* Slices of the depth */
enum {
    MOST_SLICES = 256,
    LARGEST_SLICED_RESULT = 128 * KIB,
    SLICE_DEPTH_PER_SIDE = 64, /* a slice is so many times as deep as the result's shorter side, */
    AMPLE_SLICE_DEPTH = 1024,  /* or this deep */
    MANY_INNER_COLUMNS = 64,
};

/* Tasks */
enum {
    TASK_START_CYCLES = 500,
    MOST_TASKS_PER_THREAD = 8,
    FORK_CYCLES_PER_THREAD = 800, /* as `xla-host profile --estimate` measures it */
    LARGEST_SHARED_PANELS = 32 * KIB * KIB,
};

/* The part of a task's time for which the other threads wait for the last one, for each doubling
 * of the threads. */
static const double straggling = 0.15;

static Parts parts_of_size(int64_t total, int64_t size)
{
    return (Parts){total, min_int(size, total), divide_up(total, size)};
}

/* The fewest equal parts that are at most `most`, and multiples of `unit`. */
static Parts even_parts(int64_t total, int64_t most, int64_t unit)
{
    most = max_int(most / unit, 1) * unit;
    return parts_of_size(total, round_up(divide_up(total, divide_up(total, most)), unit));
}

static double bytes_of(const ProductPlan *plan, Side side)
{
    int parameter = plan_operand(plan, side)->parameter;
    if (parameter < 0)
        return 0;
    double lines = (double)(side == LEFT ? plan_row_count(plan) : plan->levels[LEVEL_COLUMNS].size);
    double read = lines * (double)plan->levels[LEVEL_BATCH].size * (double)plan_depth(plan) *
                  type_size(plan_operand(plan, side)->stored);
    return fmin(
        read, (double)shape_byte_size(plan->product->fusion.body->parameters.at[parameter]->shape));
}

/* The depth */

/* With few rows the time goes in reading the right side, which comes fastest in long lines. So its
 * blocks are shallow and wide. */
static int64_t most_block_words(const CpuTarget *target, const ProductPlan *plan)
{
    int size = type_size(plan->arithmetic.word);
    int64_t rows = plan_row_count(plan);
    if (plan->method == METHOD_INNER)
        return rows == 1 ? MOST_INNER_STEPS * plan->lanes : INNER_LINE_BYTES / size;
    bool has_long_lines = plan->method == METHOD_OUTER && plan->is_large[RIGHT] &&
                          !plan->is_packed_ahead && plan->packings[RIGHT] != PACK_TRANSPOSED &&
                          plan->panels.count > 2;
    /* A ragged dot's runs share out its rows. Every strip looks at every block, so none is tiny. */
    if (plan->skips_terms && plan->levels[LEVEL_DEPTH_RUNS].size > 1)
        rows = max_int(rows / plan->levels[LEVEL_DEPTH_RUNS].size, min_int(rows, MANY_ROWS));
    if (has_long_lines && rows <= SEVERAL_ROWS)
        return rows < MANY_ROWS ? STREAMED_WORDS : SHALLOW_WORDS;
    return LINE_VECTORS * target->vector_bytes / size;
}

static void cut_depth(const CpuTarget *target, ProductPlan *plan)
{
    int64_t most = most_block_words(target, plan);
    int64_t words = divide_up(plan->levels[LEVEL_DEPTH].size, plan->arithmetic.terms);
    plan->pieces = even_parts(words, most, KIR_MAX_LANES);
    plan->blocks = even_parts(plan->levels[LEVEL_DEPTH_RUNS].size * plan->pieces.count,
                              plan->pieces.count > 1 || plan->skips_terms ? 1 : most / words, 1);
}

/* A small result with a long sum has work for several threads only along the depth. */
static void slice_depth(ProductPlan *plan)
{
    int64_t rows = plan_row_count(plan), columns = plan->levels[LEVEL_COLUMNS].size;
    int64_t batch = plan->levels[LEVEL_BATCH].size, slices = 1;
    int64_t size = batch * plan->levels[LEVEL_ROW_RUNS].size * plan->strips.count *
                   plan->panels.count * plan_tile_size(plan);
    int64_t least_depth = min_int(AMPLE_SLICE_DEPTH, SLICE_DEPTH_PER_SIDE * min_int(rows, columns));
    double most = fmin(plan->cycles / (double)batch / CYCLES_WORTH_A_TASK, MOST_SLICES);
    while (size <= LARGEST_SLICED_RESULT && 2 * slices * size <= MOST_SUMS_BYTES &&
           2 * slices * least_depth <= plan_depth(plan) && 2 * (double)slices <= most)
        slices *= 2;
    /* Each column of an inner product is a stream of its own. */
    if (plan->method == METHOD_INNER && columns >= MANY_INNER_COLUMNS)
        slices = 1;
    plan->slices = parts_of_size(plan->blocks.count, divide_up(plan->blocks.count, slices));
}

/* Tasks */

static void cut_tasks(const CpuTarget *target, ProductPlan *plan, int64_t row_tasks,
                      int64_t column_tasks)
{
    int64_t panel_size = plan->blocks.size * plan->pieces.size * plan_panel_columns(plan) *
                         type_size(plan->arithmetic.word);
    int64_t strips = plan->levels[LEVEL_ROW_RUNS].size * plan->strips.count;
    int64_t most = RIGHT_BLOCK_VECTORS * target->vector_bytes / panel_size;
    if (strips == 1 && plan->packings[RIGHT] == PACK_NOTHING) /* nothing is read twice */
        most = MOST_SUMS_BYTES / plan_tile_size(plan) / 8;
    int64_t parts = round_up(divide_up(plan->panels.count, max_int(most, 1)), column_tasks);
    plan->column_tasks = parts_of_size(plan->panels.count, divide_up(plan->panels.count, parts));

    /* A ragged dot touches few of its sums in each block, and every task must look at every block.
     */
    int64_t room =
        MOST_SUMS_BYTES * (plan->skips_terms ? min_int(plan->levels[LEVEL_DEPTH_RUNS].size, 4) : 1);
    most =
        plan->slices.size == 1 ? strips : room / (plan->column_tasks.size * plan_tile_size(plan));
    parts = round_up(divide_up(strips, max_int(most, 1)), row_tasks);
    plan->row_tasks = parts_of_size(strips, divide_up(strips, parts));
}

/* Cycles for each element of the right side to be packed and, if terms are skipped, checked. */
static double preparing_cycles(const ProductPlan *plan, Side side)
{
    bool is_checked = side == RIGHT && plan->skips_terms && !plan->is_packed_ahead;
    return plan_packing_cycles(plan, side) + (is_checked ? 1.0 / plan->lanes : 0);
}

/* Of the loop that reads the right side, and writes it out in blocks for all the tasks. */
static double sharing_time(const ProductPlan *plan, int threads)
{
    ProductPlan unshared = *plan;
    unshared.is_packed_ahead = false;
    double elements = (double)(plan->column_tasks.size * plan_panel_columns(plan)) *
                      (double)plan_depth(plan) / (double)plan->blocks.count;
    double cycles = preparing_cycles(&unshared, RIGHT) +
                    plan_fetch_cycles * (type_size(plan_operand(plan, RIGHT)->stored) +
                                         type_size(plan->factors[RIGHT]));
    return elements * cycles * (double)divide_up(plan_block_count(plan), threads) +
           FORK_CYCLES_PER_THREAD * threads;
}

/* Cutting the rows makes more tasks read the right side, and cutting the columns the left. */
static double finishing_time(const ProductPlan *plan, int threads)
{
    const Parts *parts[] = {&plan->row_tasks, &plan->column_tasks};
    double rounds = (double)divide_up(plan_task_count(plan), threads);
    double task = plan->cycles / (double)plan->levels[LEVEL_BATCH].size, reading = 0;
    for (Side side = LEFT; side < SIDE_COUNT; side++) {
        task *= (double)parts[side]->size / (double)parts[side]->total;
        double lines =
            (double)(parts[side]->size * (side == LEFT ? plan->rows : plan_panel_columns(plan)));
        double cycles = plan_fetch_cycles * type_size(plan_operand(plan, side)->stored);
        if (side == RIGHT && plan->packings[side] == PACK_NOTHING && !plan->is_large[side])
            cycles /= rounds; /* it is still in the cache from the previous task */
        if (side == RIGHT && plan->skips_terms && plan->is_packed_ahead)
            cycles /= (double)plan->levels[LEVEL_DEPTH_RUNS].size; /* dead blocks are not read */
        reading += lines * (double)plan_depth(plan) * (cycles + preparing_cycles(plan, side));
    }
    return ((task + reading) / (double)plan->slices.count + TASK_START_CYCLES) *
               (rounds + straggling * log2(threads)) +
           (plan->shares_panels ? sharing_time(plan, threads) : 0);
}

/* Returns the time that they would take. */
static double choose_tasks(const CpuTarget *target, ProductPlan *plan)
{
    int threads = target->thread_count;
    int64_t best_rows = 1, best_columns = 1;
    int64_t given = plan->levels[LEVEL_BATCH].size * plan->slices.count;
    double best = INFINITY, most = plan->cycles / CYCLES_WORTH_A_TASK;
    if (threads > 1 && most >= 2) {
        int64_t wanted = (double)threads < most ? threads : (int64_t)most;
        for (; wanted <= MOST_TASKS_PER_THREAD * threads && (double)wanted <= most; wanted *= 2) {
            int64_t parts = divide_up(wanted, given);
            for (int64_t columns = 1; columns <= min_int(parts, plan->panels.count); columns++) {
                int64_t rows = parts / columns;
                cut_tasks(target, plan, rows, columns);
                double time = finishing_time(plan, threads);
                if (time < best)
                    best = time, best_rows = rows, best_columns = columns;
            }
        }
    }
    cut_tasks(target, plan, best_rows, best_columns);
    return best;
}

/* Two threads that both pack a panel do no more than to write it to memory and read it back. */
static bool may_share_panels(const CpuTarget *target, const ProductPlan *plan)
{
    double size = (double)plan->levels[LEVEL_BATCH].size * (double)plan_depth(plan) *
                  (double)(plan->panels.count * plan_panel_columns(plan)) *
                  type_size(plan->factors[RIGHT]);
    return target->thread_count > 2 && plan->method == METHOD_OUTER && !plan->is_packed_ahead &&
           plan->packings[RIGHT] != PACK_NOTHING && size <= LARGEST_SHARED_PANELS;
}

static void choose_tasks_and_sharing(const CpuTarget *target, ProductPlan *plan)
{
    double time = choose_tasks(target, plan);
    if (!may_share_panels(target, plan))
        return;
    ProductPlan shared = *plan;
    shared.is_packed_ahead = shared.shares_panels = true;
    if (choose_tasks(target, &shared) < time)
        *plan = shared;
}

void plan_choose_blocks(const CpuTarget *target, ProductPlan *plan)
{
    plan->strips = parts_of_size(plan->levels[LEVEL_ROWS].size, plan->rows);
    bool has_groups = plan->packings[LEFT] == PACK_PANELS ||
                      (plan->skips_terms && plan->packings[LEFT] == PACK_NOTHING &&
                       plan_stride(plan, LEFT, LEVEL_ROWS) == 1);
    plan->groups = parts_of_size(plan->strips.count, has_groups ? GROUP_ROWS / plan->rows : 1);
    plan->panels = parts_of_size(plan->levels[LEVEL_COLUMNS].size, plan_panel_columns(plan));
    for (Side side = LEFT; side < SIDE_COUNT; side++)
        plan->is_large[side] = bytes_of(plan, side) > LARGEST_CACHED;
    if (plan->is_large[RIGHT])
        plan->cycles += bytes_of(plan, RIGHT) * plan_fetch_cycles;

    cut_depth(target, plan);
    slice_depth(plan);
    choose_tasks_and_sharing(target, plan);
    if (plan->method == METHOD_OUTER) {
        plan->fetches[LEFT] = plan->is_large[LEFT];
        plan->fetches[RIGHT] =
            plan->is_large[RIGHT] && plan_task_count(plan) * plan->slices.size > 1;
    }
}
