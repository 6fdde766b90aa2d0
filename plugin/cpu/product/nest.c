/* The loops of plan.h. */
#include "base/integer.h"
#include "cpu/product/generator.h"
#include "cpu/product/tune.h"
#include "kir/notation.h"

enum {
    STEPS_AHEAD = 8,     /* a large tile fetches its right words from the second-level cache */
    LARGE_TILE = 12,     /* in vectors */
    MOST_UNROLLED = 96,  /* multiply-adds, in the steps of a whole run */
    INNER_AHEAD = 1,
};

typedef struct {
    Generator *generator;
    ProductBlock block;
    bool adds_slices;
    Fetcher fetcher;
    const Index *row_in_group;
} ProductNest;

/* Tiles */

static Factors find_in_place(Generator *generator, Side side, Position position)
{
    const ProductPlan *plan = generator->plan;
    bool has_words = plan->arithmetic.terms > 1;
    int64_t across = plan_byte_stride(plan, side, LEVEL_COLUMNS);
    return (Factors){
        {generator_address(generator, side, position),
         has_words ? plan->arithmetic.word : plan_operand(plan, side)->stored, .is_invariant = true},
        .row_stride = plan_byte_stride(plan, side, LEVEL_ROWS),
        .vector_stride = plan->method == METHOD_INNER ? across : across * plan->lanes,
        .step_stride = plan_byte_stride(plan, side, LEVEL_DEPTH) * plan->arithmetic.terms};
}

static Factors find_factors(ProductNest *nest, Side side, TileSite site, Segment segment)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    Factors factors;
    if (plan->packings[side] == PACK_NOTHING) {
        site.position.at[LEVEL_DEPTH_RUNS] = segment.run;
        site.position.at[LEVEL_DEPTH] = index_scale(&generator->emitter.space, segment.piece,
                                                    plan->pieces.size * plan->arithmetic.terms, 0);
        factors = find_in_place(generator, side, site.position);
    } else {
        factors = pack_find(generator, side,
                            side == LEFT ? nest->row_in_group
                                         : generator_within(generator, site.panel,
                                                            nest->block.column_task,
                                                            plan->column_tasks));
        factors.words.address = generator_step(generator, factors.words.address, segment.slot,
                                               plan->pieces.size * factors.step_stride);
    }
    factors.fills_lanes = plan->method == METHOD_INNER || factors.vector_stride != 0;
    if (plan->method == METHOD_INNER)
        factors.step_stride *= plan->lanes;
    return factors;
}

static Factors after_steps(Generator *generator, Factors factors, const Index *count, int64_t unit)
{
    factors.words.address =
        generator_step(generator, factors.words.address, count, unit * factors.step_stride);
    return factors;
}

static KirValue *range_length(Generator *generator, IndexRange range)
{
    return subtract(range.limit, generator_value(generator, range.first));
}

static void add_inner_terms(ProductNest *nest, Tile *tile, Segment segment, Factors left,
                            Factors right)
{
    Generator *generator = nest->generator;
    IndexSpace *space = &generator->emitter.space;
    Parts pieces = generator->plan->pieces;
    int64_t whole = pieces.total / tile->lanes, size = divide_up(pieces.size, tile->lanes);
    if (generator->plan->packings[RIGHT] == PACK_NOTHING)
        right.ahead = TUNE2(IA, 0) ? TUNE2(IA, 0) : TUNE(INNER_AHEAD) * generator->plan->vectors * right.vector_stride;
    if (whole > 0)
        tile_add_steps(
            tile, left, right,
            range_length(generator, generator_part(generator, segment.piece, size, whole)), 1);
    if (pieces.total % tile->lanes) {
        const Index *done = index_constant(space, whole - (pieces.count - 1) * size);
        generator_if_last(generator, segment.piece, pieces);
        tile_add_part(tile, after_steps(generator, left, done, 1),
                      after_steps(generator, right, done, 1), (int)(pieces.total % tile->lanes));
        generator_end(generator);
    }
}

static void add_terms(ProductNest *nest, Tile *tile, Segment segment, Factors left, Factors right)
{
    Generator *generator = nest->generator;
    Parts pieces = generator->plan->pieces;
    int sums = tile->rows * tile->vectors;
    int unroll = pieces.total * sums <= TUNE(MOST_UNROLLED) && pieces.count == 1 ? (int)pieces.total : 1;
    if (generator->plan->method == METHOD_OUTER && sums >= LARGE_TILE && unroll == 1)
        right.ahead = TUNE(STEPS_AHEAD) * right.step_stride;
    KirValue *count =
        range_length(generator, generator_part(generator, segment.piece, pieces.size, pieces.total));
    int64_t steps = nest->fetcher.steps;
    if (steps == 0 || steps == pieces.size || unroll > 1) {
        if (steps > 0)
            fetch_patch(generator, &nest->fetcher);
        tile_add_steps(tile, left, right, count, unroll);
        return;
    }
    IndexRange chunks = generator_range(generator, divide_up(pieces.size, steps));
    chunks.limit = with_bits(KIR_UDIV, with_bits(KIR_ADD, count, steps - 1), steps);
    const Index *chunk = generator_for(generator, chunks);
    fetch_patch(generator, &nest->fetcher);
    KirValue *rest = generator_step(generator, count, chunk, -steps);
    bool is_even = pieces.size % steps == 0 && pieces.total % steps == 0;
    tile_add_steps(tile, after_steps(generator, left, chunk, steps),
                   after_steps(generator, right, chunk, steps),
                   is_even ? integer(count, steps) : with_bits(KIR_MIN, rest, steps), 1);
    generator_end(generator);
}

static void emit_tile(ProductNest *nest, TileSite site)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    bool is_inner = plan->method == METHOD_INNER;
    int vectors = is_inner ? site.columns : (int)divide_up(site.columns, plan->lanes);
    bool is_padded = is_inner || plan->packings[RIGHT] != PACK_NOTHING;
    Tile tile = {generator->builder, plan->arithmetic, plan->rows, vectors, plan->lanes,
                 is_padded ? plan->lanes : site.columns - (vectors - 1) * plan->lanes};
    Words start;
    if (plan->offsets_left)
        start = pack_find_start(generator, generator_within(generator, site.panel,
                                                            nest->block.column_task,
                                                            plan->column_tasks));
    tile_open(&tile, plan->offsets_left ? &start : NULL);

    Segment segment = generator_for_segments(generator, nest->block.block);
    Factors left = find_factors(nest, LEFT, site, segment);
    Factors right = find_factors(nest, RIGHT, site, segment);
    (is_inner ? add_inner_terms : add_terms)(nest, &tile, segment, left, right);
    generator_end(generator);
    store_tile(generator, nest->block, site, &tile);
}

/* Strips and panels */

/* The last panel has code of its own, if it is narrower. */
static void emit_panels(ProductNest *nest, TileSite site)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    int64_t width = plan_panel_columns(plan);
    int64_t whole = plan->panels.total / width, rest = plan->panels.total % width;
    const Index *task = nest->block.column_task;
    for (int is_last = !whole; is_last <= (rest > 0); is_last++) {
        site.panel = index_constant(space, whole);
        if (is_last)
            generator_if_last(generator, task, plan->column_tasks);
        else
            site.panel = generator_for(
                generator, generator_part(generator, task, plan->column_tasks.size, whole));
        site.position.at[LEVEL_COLUMNS] = index_scale(space, site.panel, width, 0);
        site.columns = (int)(is_last ? rest : width);
        if (nest->adds_slices)
            store_slices(generator, nest->block, site);
        else
            emit_tile(nest, site);
        generator_end(generator);
    }
}

/* Packs the strip's group, if it is the first of that group or of the task. */
static void begin_strip(ProductNest *nest, TileSite site, const Index *strip_in_run)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    const Index *row = site.position.at[LEVEL_ROWS], *first = row;
    KirValue *is_first = kir_integer(generator->builder, KIR_PRED, true);
    if (plan->groups.size > 1) {
        Division group = index_divide(space, strip_in_run, plan->groups.size);
        int64_t rows = plan->groups.size * plan->rows;
        first = generator_at_most(generator, index_scale(space, group.quotient, rows, 0),
                                  max_int(plan->strips.total - rows, 0));
        const Index *in_task =
            generator_within(generator, site.strip, nest->block.row_task, plan->row_tasks);
        is_first = either(has_bits(generator_value(generator, group.remainder), 0),
                          has_bits(generator_value(generator, in_task), 0));
    }
    nest->row_in_group = index_add(space, row, first, -1);
    site.position.at[LEVEL_ROWS] = first;
    generator_if(generator, is_first);
    pack_left(generator, nest->block.block, site.position);
    generator_end(generator);
}

static void emit_strips(ProductNest *nest)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    const Index *strip = generator_for_part(generator, nest->block.row_task, plan->row_tasks);
    Division place = index_divide(space, strip, plan->strips.count);
    const Index *wanted = index_scale(space, place.remainder, plan->rows, 0);
    const Index *row = generator_at_most(generator, wanted, plan->strips.total - plan->rows);
    TileSite site = {{{[LEVEL_BATCH] = nest->block.batch, place.quotient, row}},
                     strip,
                     .repeated = generator_value(generator, index_add(space, wanted, row, -1))};
    if (plan->packings[LEFT] != PACK_NOTHING && !nest->adds_slices)
        begin_strip(nest, site, place.remainder);
    emit_panels(nest, site);
    generator_end(generator);
}

/* Tasks and blocks */

/* An index that is computed now, and not wherever it is first wanted. */
static const Index *settled(Generator *generator, const Index *index)
{
    return index_opaque(&generator->emitter.space, generator_value(generator, index),
                        index->high + 1, 1, 0);
}

static ProductBlock first_block(Generator *generator, const Index *task, int64_t slices)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    Division columns = index_divide(space, task, plan->column_tasks.count);
    Division rows = index_divide(space, columns.quotient, plan->row_tasks.count);
    Division slice = index_divide(space, rows.quotient, slices);
    return (ProductBlock){settled(generator, slice.quotient), settled(generator, slice.remainder),
                          settled(generator, rows.remainder), settled(generator, columns.remainder),
                          index_scale(space, slice.remainder, plan->slices.size, 0)};
}

static ProductBlock next_block(Generator *generator, const Index *task, ProductBlock block)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    KirValue *following = with_bits(KIR_ADD, generator_value(generator, block.block), 1);
    KirValue *goes_on =
        compare(KIR_LT, following,
                generator_part(generator, block.slice, plan->slices.size, plan->slices.total).limit);
    KirValue *number = generator_value(generator, task);
    number = choose(goes_on, number,
                    with_bits(KIR_MIN, with_bits(KIR_ADD, number, 1), task->high));
    ProductBlock next = first_block(generator, index_opaque(space, number, task->high + 1, 1, 0),
                                    plan->slices.count);
    following = choose(goes_on, following, generator_value(generator, next.block));
    next.block = index_opaque(space, following, plan->blocks.count, 1, 0);
    return next;
}

static const Index *for_tasks(Generator *generator, int64_t count)
{
    KirBuilder *builder = generator->builder;
    if (count == 1)
        return generator_for(generator, generator_range(generator, 1));
    const Index *first =
        index_opaque(&generator->emitter.space, kir_range_begin(builder), count, 1, 0);
    return generator_for(generator, (IndexRange){first, kir_range_end(builder), count});
}

void nest_emit_product(Generator *generator)
{
    const ProductPlan *plan = generator->plan;
    const Index *task = for_tasks(generator, plan_task_count(plan));
    ProductNest nest = {generator, first_block(generator, task, plan->slices.count)};
    nest.block.block = generator_for_part(generator, nest.block.slice, plan->slices);
    pack_right(generator, nest.block);
    if (plan->fetches_blocks)
        nest.fetcher = fetch_begin(generator, next_block(generator, task, nest.block));
    emit_strips(&nest);
    generator_end(generator);
    generator_end(generator);
}

void nest_emit_slices(Generator *generator)
{
    const ProductPlan *plan = generator->plan;
    const Index *task = for_tasks(generator, plan_task_count(plan) / plan->slices.count);
    emit_strips(&(ProductNest){generator, first_block(generator, task, 1), .adds_slices = true});
    generator_end(generator);
}
