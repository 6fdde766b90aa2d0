/* While a side is multiplied, what it will need next is brought to the second-level cache, a little
 * at a time and in the order of its memory. So the wait passes behind the arithmetic. */
#include "base/integer.h"
#include "cpu/product/generator.h"
#include "kir/notation.h"

enum {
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

/* The lines of one segment, for a group's rows or a task's columns. Nothing, if it has none. */
static Fetcher measure(const Generator *generator, Side side)
{
    const ProductPlan *plan = generator->plan;
    if (side == RIGHT && plan->is_packed_ahead && plan->fetches[side])
        return (Fetcher){.lines = {1},
                         .cache_lines = {divide_up(generator->workspace.block_size,
                                                   CACHE_LINE * plan->blocks.size)}};
    LevelName across = plan_side_level(side);
    LevelName along = plan_stride(plan, side, across) == 1 ? across : LEVEL_DEPTH;
    if (!plan->fetches[side] || plan_stride(plan, side, along) != 1)
        return (Fetcher){0};
    int64_t sizes[LEVEL_COUNT] = {[LEVEL_ROWS] = plan->groups.size * plan->rows,
                                  [LEVEL_COLUMNS] = plan->column_tasks.size * plan->panels.size,
                                  [LEVEL_DEPTH] = plan->pieces.size * plan->arithmetic.terms};
    Fetcher fetcher = {.line_level = along == across ? LEVEL_DEPTH : across};
    int64_t length =
        min_int(sizes[along], plan->levels[along].size) * plan_byte_stride(plan, side, along);
    bool is_aligned = plan_byte_stride(plan, side, fetcher.line_level) % CACHE_LINE == 0;
    fetcher.lines.total = min_int(sizes[fetcher.line_level], plan->levels[fetcher.line_level].size);
    fetcher.cache_lines.total = divide_up(length, CACHE_LINE) + !is_aligned;
    return fetcher;
}

/* How many tiles there are to share the fetching. */
static int64_t tile_count(const ProductPlan *plan, Side side)
{
    int64_t strips = side == LEFT ? plan->groups.size : plan->row_tasks.size;
    if (side == RIGHT && plan->skips_terms) /* the runs of a ragged dot share out its rows */
        strips = divide_up(strips, max_int(plan->levels[LEVEL_DEPTH_RUNS].size, 2));
    return strips * plan->column_tasks.size;
}

void fetch_plan(Generator *generator)
{
    const ProductPlan *plan = generator->plan;
    int64_t words = plan->pieces.size, steps = words;
    for (Side side = LEFT; side < SIDE_COUNT; side++) {
        Fetcher *fetcher = &generator->fetchers[side];
        *fetcher = measure(generator, side);
        if (fetcher->lines.total > 0 && !plan_is_unrolled(plan))
            steps = min_int(steps, tile_count(plan, side) * words * USUAL_PATCH /
                                       (fetcher->lines.total * fetcher->cache_lines.total));
    }
    steps = round_up(parts_near(words, max_int(steps, FEWEST_STEPS)).size, FEWEST_STEPS);
    generator->chunk_steps = steps = plan_is_unrolled(plan) ? words : min_int(steps, words);

    for (Side side = LEFT; side < SIDE_COUNT; side++) {
        Fetcher *fetcher = &generator->fetchers[side];
        if (fetcher->lines.total == 0)
            continue;
        int64_t patch = divide_up(fetcher->lines.total * fetcher->cache_lines.total,
                                  tile_count(plan, side) * divide_up(words, steps));
        patch = min_int(patch, LARGEST_PATCH);
        fetcher->cache_lines =
            parts_near(fetcher->cache_lines.total, min_int(patch + patch / 2, LARGEST_PATCH));
        fetcher->lines =
            parts_near(fetcher->lines.total, divide_up(patch, fetcher->cache_lines.size));
    }
}

void fetch_aim(Generator *generator, Side side, const Index *block, Position position,
               const Index *share)
{
    Fetcher *fetcher = &generator->fetchers[side];
    if (fetcher->lines.total == 0)
        return;
    const ProductPlan *plan = generator->plan;
    int64_t turns = plan->column_tasks.size * plan->blocks.size *
                    divide_up(plan->pieces.size, generator->chunk_steps);
    fetcher->block = block;
    fetcher->position = position;
    fetcher->cursor = kir_variable(generator->builder,
                                   with_bits(KIR_MUL, generator_value(generator, share), turns));
}

/* The first line of patch number `patch` across the lines. */
static KirValue *find_line(Generator *generator, Side side, const Fetcher *fetcher,
                           const Index *patch)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    if (side == RIGHT && plan->is_packed_ahead)
        return generator_step(generator, fetcher->packed, patch,
                              fetcher->cache_lines.total * CACHE_LINE);
    Division across = index_divide(space, patch, fetcher->lines.count);
    const Index *segment = generator_at_most(
        generator, index_add(space, across.quotient, fetcher->block, plan->blocks.size),
        plan->blocks.total - 1);
    Division place = index_divide(space, segment, plan->pieces.count);
    Position position = fetcher->position;
    position.at[LEVEL_DEPTH_RUNS] = place.quotient;
    position.at[LEVEL_DEPTH] =
        index_scale(space, place.remainder, plan->pieces.size * plan->arithmetic.terms, 0);
    const Index **line = &position.at[fetcher->line_level];
    *line =
        generator_at_most(generator, index_add(space, *line, across.remainder, fetcher->lines.size),
                          plan->levels[fetcher->line_level].size - 1);
    return generator_address(generator, side, position);
}

/* Past the end, it fetches the last patch again. */
static void fetch_patch(Generator *generator, Side side, const Fetcher *fetcher)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    KirBuilder *builder = generator->builder;
    int64_t count = plan->blocks.size * fetcher->lines.count * fetcher->cache_lines.count;
    KirValue *cursor = with_bits(KIR_MIN, kir_read(builder, fetcher->cursor), count - 1);
    kir_write(builder, fetcher->cursor, with_bits(KIR_ADD, cursor, 1));
    Division patch =
        index_divide(space, index_opaque(space, cursor, count, 1, 0), fetcher->cache_lines.count);
    KirValue *address =
        generator_step(generator, find_line(generator, side, fetcher, patch.quotient),
                       patch.remainder, fetcher->cache_lines.size * CACHE_LINE);
    int64_t stride = plan_byte_stride(plan, side, fetcher->line_level);
    for (int64_t i = 0; i < fetcher->lines.size; i++)
        for (int64_t j = 0; j < fetcher->cache_lines.size; j++)
            kir_prefetch_far(builder, with_bits(KIR_ADD, address, i * stride + j * CACHE_LINE));
}

void fetch_patches(Generator *generator)
{
    for (Side side = LEFT; side < SIDE_COUNT; side++)
        if (generator->fetchers[side].cursor)
            fetch_patch(generator, side, &generator->fetchers[side]);
}
