/* While one block is multiplied, the right side of the next is brought to the second-level cache, a
 * little at a time and in the order of its memory. So the wait passes behind the arithmetic. */
#include <stdlib.h>

#include "base/integer.h"
#include "cpu/product/generator.h"
#include "cpu/product/tune.h"
#include "kir/notation.h"

enum {
    CACHE_LINE = 64,
    /* In cache lines. A core has only so many misses in flight, and would stall on any more. */
    USUAL_PATCH = 8,
    LARGEST_PATCH = 16,
    FEWEST_STEPS = 8,
};

static Parts parts_near(int64_t total, int64_t most)
{
    int64_t count = divide_up(total, most);
    return (Parts){total, divide_up(total, count), count};
}

Fetcher fetch_begin(Generator *generator, ProductBlock next)
{
    const ProductPlan *plan = generator->plan;
    int64_t sizes[LEVEL_COUNT] = {
        [LEVEL_COLUMNS] = min_int(plan->column_tasks.size * plan->panels.size, plan->panels.total),
        [LEVEL_DEPTH] =
            min_int(plan->pieces.size * plan->arithmetic.terms, plan->levels[LEVEL_DEPTH].size)};
    LevelName along = plan_stride(plan, RIGHT, LEVEL_COLUMNS) == 1 ? LEVEL_COLUMNS : LEVEL_DEPTH;
    if (plan_stride(plan, RIGHT, along) != 1)
        return (Fetcher){0};

    Fetcher fetcher = {next, along == LEVEL_COLUMNS ? LEVEL_DEPTH : LEVEL_COLUMNS};
    int64_t length = sizes[along] * plan_byte_stride(plan, RIGHT, along);
    bool is_aligned = plan_byte_stride(plan, RIGHT, fetcher.line_level) % CACHE_LINE == 0;
    int64_t lines = sizes[fetcher.line_level];
    int64_t cache_lines = divide_up(length, CACHE_LINE) + !is_aligned;
    int64_t tiles = plan->row_tasks.size * plan->column_tasks.size, words = plan->pieces.size;

    int64_t steps = tiles * words * TUNE(USUAL_PATCH) / (lines * cache_lines);
    fetcher.steps = parts_near(words, max_int(steps, FEWEST_STEPS)).size;
    int64_t patch = divide_up(lines * cache_lines, tiles * divide_up(words, fetcher.steps));
    patch = min_int(patch, LARGEST_PATCH);
    fetcher.cache_lines = parts_near(cache_lines, min_int(patch + patch / 2, LARGEST_PATCH));
    fetcher.lines = parts_near(lines, divide_up(patch, fetcher.cache_lines.size));
    fetcher.cursor = kir_variable(generator->builder, kir_integer(generator->builder, KIR_I64, 0));
    return fetcher;
}

/* Past the end of the block, it fetches the last patch again. */
void fetch_patch(Generator *generator, const Fetcher *fetcher)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    KirBuilder *builder = generator->builder;
    int64_t count = plan->blocks.size * fetcher->lines.count * fetcher->cache_lines.count;
    KirValue *cursor = kir_read(builder, fetcher->cursor);
    kir_write(builder, fetcher->cursor,
              with_bits(KIR_MIN, with_bits(KIR_ADD, cursor, 1), count - 1));
    Division along =
        index_divide(space, index_opaque(space, cursor, count, 1, 0), fetcher->cache_lines.count);
    Division across = index_divide(space, along.quotient, fetcher->lines.count);

    const Index *segment = generator_at_most(
        generator, index_add(space, across.quotient, fetcher->block.block, plan->blocks.size),
        plan->blocks.total - 1);
    Division place = index_divide(space, segment, plan->pieces.count);
    Position position = {{
        [LEVEL_BATCH] = fetcher->block.batch,
        [LEVEL_COLUMNS] = index_scale(space, fetcher->block.column_task,
                                      plan->column_tasks.size * plan->panels.size, 0),
        [LEVEL_DEPTH_RUNS] = place.quotient,
        [LEVEL_DEPTH] =
            index_scale(space, place.remainder, plan->pieces.size * plan->arithmetic.terms, 0),
    }};
    const Index **line = &position.at[fetcher->line_level];
    *line = generator_at_most(generator,
                              index_add(space, *line, across.remainder, fetcher->lines.size),
                              plan->levels[fetcher->line_level].size - 1);

    KirValue *address = generator_step(generator, generator_address(generator, RIGHT, position),
                                       along.remainder, fetcher->cache_lines.size * CACHE_LINE);
    int64_t stride = plan_byte_stride(plan, RIGHT, fetcher->line_level);
    for (int64_t i = 0; i < fetcher->lines.size; i++)
        for (int64_t j = 0; j < fetcher->cache_lines.size; j++)
            kir_prefetch_far(builder, with_bits(KIR_ADD, address, i * stride + j * CACHE_LINE));
}
