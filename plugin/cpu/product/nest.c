/* The loops of plan.h. */
#include "base/integer.h"
#include "cpu/product/generator.h"
#include "kir/notation.h"

typedef struct {
    Generator *generator;
    ProductBlock block, next;
    bool adds_slices;
} ProductNest;

/* Tiles, panels and strips */

static void emit_tile(ProductNest *nest, TileSite site)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    KirValue *is_wanted = skip_is_tile_wanted(generator, site);
    Tile tile = generator_tile(generator, site, plan->rows);
    Words start = pack_find_start(generator, site.packed_at[RIGHT]);
    tile_open(&tile, plan->offsets_left ? &start : NULL);
    generator_if(generator, is_wanted);
    terms_add(generator, nest->block.block, site, &tile);
    generator_end(generator);
    store_tile(generator, nest->block, site, &tile);
}

static void emit_panels(ProductNest *nest, TileSite site)
{
    Generator *generator = nest->generator;
    for (PanelLoop loop = {0}; generator_next_panels(generator, nest->block.column_task, &loop);) {
        generator_place_panel(generator, nest->block, loop, &site);
        if (nest->adds_slices)
            store_slices(generator, nest->block, site);
        else
            emit_tile(nest, site);
    }
}

/* A strip with no terms in a block must still start its sums in the first, and end them in the
 * last. */
static KirValue *has_work(ProductNest *nest)
{
    Generator *generator = nest->generator;
    Parts slices = generator->plan->slices;
    IndexRange blocks = generator_part(generator, nest->block.slice, slices.size, slices.total);
    KirValue *block = generator_value(generator, nest->block.block);
    return either(skip_has_live_words(generator),
                  either(compare(KIR_EQ, block, generator_value(generator, blocks.first)),
                         compare(KIR_EQ, with_bits(KIR_ADD, block, 1), blocks.limit)));
}

/* Where `rows` rows begin that are part `part` of a run, and were moved back to fit. */
static const Index *first_row(Generator *generator, const Index *part, int64_t rows)
{
    return generator_at_most(generator, index_scale(&generator->emitter.space, part, rows, 0),
                             max_int(generator->plan->strips.total - rows, 0));
}

/* The position of a strip's group, and the strip's number within that. */
static Position find_group(Generator *generator, const Index *batch, const Index *strip,
                           const Index **out_number)
{
    const ProductPlan *plan = generator->plan;
    Division run = index_divide(&generator->emitter.space, strip, plan->strips.count);
    Division group = index_divide(&generator->emitter.space, run.remainder, plan->groups.size);
    *out_number = group.remainder;
    return (Position){{[LEVEL_BATCH] = batch,
                       run.quotient,
                       first_row(generator, group.quotient, plan->groups.size * plan->rows)}};
}

static const Index *choose_index(Generator *generator, KirValue *condition, const Index *on_true,
                                 const Index *on_false, int64_t count)
{
    KirValue *value = choose(condition, generator_value(generator, on_true),
                             generator_value(generator, on_false));
    return index_opaque(&generator->emitter.space, value, count, 1, 0);
}

/* The next group is in this block, or else it is the next block's first. */
static void fetch_next_group(ProductNest *nest, const Index *strip, const Index *number)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    ProductBlock block = nest->block, next = nest->next;
    strip = index_scale(space, index_add(space, strip, number, -1), 1, plan->groups.size);
    KirValue *stays = compare(
        KIR_LT, generator_value(generator, strip),
        generator_part(generator, block.row_task, plan->row_tasks.size, plan->row_tasks.total)
            .limit);
    strip = choose_index(generator, stays, strip,
                         index_scale(space, next.row_task, plan->row_tasks.size, 0),
                         plan->row_tasks.total);
    const Index *unused, *batch = choose_index(generator, stays, block.batch, next.batch,
                                               plan->levels[LEVEL_BATCH].size);
    fetch_aim(generator, LEFT,
              choose_index(generator, stays, block.block, next.block, plan->blocks.count),
              find_group(generator, batch, strip, &unused), number);
}

/* Searches and packs the strip's group, if it is the first of that group or of the task. */
static void begin_strip(ProductNest *nest, TileSite *site)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    const Index *number;
    Position group = find_group(generator, nest->block.batch, site->strip, &number);
    site->packed_at[LEFT] = index_constant(&generator->emitter.space, 0);
    if (plan->groups.size > 1)
        site->packed_at[LEFT] = index_add(&generator->emitter.space, site->position.at[LEVEL_ROWS],
                                          group.at[LEVEL_ROWS], -1);
    if (plan->packings[LEFT] != PACK_NOTHING || plan->skips_terms) {
        const Index *in_task =
            generator_within(generator, site->strip, nest->block.row_task, plan->row_tasks);
        generator_if(generator, either(has_bits(generator_value(generator, number), 0),
                                       has_bits(generator_value(generator, in_task), 0)));
        if (plan->skips_terms)
            skip_find_live_words(generator, nest->block.block, group);
        generator_if(generator, skip_has_live_words(generator));
        pack_left(generator, nest->block.block, group);
        generator_end(generator);
        generator_end(generator);
    }
    if (plan->fetches[LEFT])
        fetch_next_group(nest, site->strip, number);
}

static void emit_strips(ProductNest *nest)
{
    Generator *generator = nest->generator;
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    const Index *strip = generator_for_part(generator, nest->block.row_task, plan->row_tasks);
    Division run = index_divide(space, strip, plan->strips.count);
    const Index *row = first_row(generator, run.remainder, plan->rows);
    const Index *repeated =
        index_add(space, index_scale(space, row, -1, 0), run.remainder, plan->rows);
    TileSite site = {{{[LEVEL_BATCH] = nest->block.batch, run.quotient, row}},
                     strip,
                     .repeated = generator_value(generator, repeated)};
    if (!nest->adds_slices)
        begin_strip(nest, &site);
    generator_if(generator, nest->adds_slices ? kir_integer(generator->builder, KIR_PRED, true)
                                              : has_work(nest));
    emit_panels(nest, site);
    generator_end(generator);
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
    KirValue *goes_on = compare(
        KIR_LT, following,
        generator_part(generator, block.slice, plan->slices.size, plan->slices.total).limit);
    KirValue *number = generator_value(generator, task);
    number = choose(goes_on, number, with_bits(KIR_MIN, with_bits(KIR_ADD, number, 1), task->high));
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
    generator->packed_right = pack_locate(generator, nest.block);
    if (!plan->is_packed_ahead)
        pack_right(generator, nest.block);
    if (plan->skips_terms)
        skip_begin_block(generator, nest.block);
    fetch_plan(generator);
    if (plan->fetches[LEFT] || plan->fetches[RIGHT]) {
        IndexSpace *space = &generator->emitter.space;
        nest.next = next_block(generator, task, nest.block);
        const Index *column = index_scale(space, nest.next.column_task,
                                          plan->column_tasks.size * plan->panels.size, 0);
        generator->fetchers[RIGHT].packed = pack_locate(generator, nest.next);
        fetch_aim(generator, RIGHT, nest.next.block,
                  (Position){{[LEVEL_BATCH] = nest.next.batch, [LEVEL_COLUMNS] = column}},
                  index_constant(space, 0));
    }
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

void nest_emit_packing(Generator *generator)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    const Index *number = for_tasks(generator, plan_block_count(plan));
    Division blocks = index_divide(space, number, plan->blocks.count);
    Division tasks = index_divide(space, blocks.quotient, plan->column_tasks.count);
    ProductBlock block = {tasks.quotient, .column_task = tasks.remainder,
                          .block = blocks.remainder};
    generator->packed_right = pack_locate(generator, block);
    pack_right(generator, block);
    if (plan->skips_terms)
        skip_mark_block(generator, block);
    generator_end(generator);
}
