/* What becomes of a tile's sums. Between blocks they wait in memory, a tile after a tile. At the
 * end the emitter is given them, and computes whatever the fusion makes of them. */
#include "base/integer.h"
#include "cpu/product/generator.h"
#include "kir/notation.h"

/* A loop over a tile's rows makes less code, but the sums must go through memory. That is worth
 * avoiding only if there are few steps to hide it behind, and the outputs take little code. */
enum { FEW_WORDS = 128, MOST_UNROLLED_COST = 12 };

/* Outputs */

/* A result may take an operand's memory, so all is read before anything is written. */
static void store_outputs(Generator *generator, Position position, int64_t column, int count,
                          Element sums)
{
    Emitter *emitter = &generator->emitter;
    IndexSpace *space = &emitter->space;
    const Product *product = generator->plan->product;
    const Fusion *fusion = &product->fusion;
    Element *given = ARENA_ARRAY(space->arena, Element, fusion->body->instructions.count);
    given[fusion->hero->id] = element_convert(generator->builder, sums, fusion->hero->shape.type);
    emitter->given = given;
    emitter->known = (Table){0};

    position.at[LEVEL_COLUMNS] = generator_lanes(
        generator, index_scale(space, position.at[LEVEL_COLUMNS], 1, column), count);
    const Point *point = generator_point(generator, ARRAY_RESULT, position);
    for (int stores = 0; stores < 2; stores++) {
        for (int i = 0; i < fusion->output_count; i++) {
            const HloInstruction *output = fusion->outputs[i];
            const Point *at = product_output_point(product, emitter, output, point);
            Element element = emit_element(emitter, output, at);
            if (stores)
                emit_store(emitter, generator->results[i],
                           index_flatten(space, output->shape, at->at), element);
        }
    }
    emitter->given = NULL;
}

static void store_from_registers(Generator *generator, TileSite site, const Tile *tile)
{
    const Index *first = site.position.at[LEVEL_ROWS];
    int64_t most_repeated =
        generator->plan->strips.count * tile->rows - generator->plan->strips.total;
    for (int r = 0; r < tile->rows; r++) {
        site.position.at[LEVEL_ROWS] = index_scale(&generator->emitter.space, first, 1, r);
        if (r == 0 && most_repeated > 0)
            generator_if(generator, has_bits(site.repeated, 0));
        for (int v = 0; v < tile->vectors; v++)
            store_outputs(generator, site.position, (int64_t)v * tile->lanes,
                          (int)min_int(tile->lanes, site.columns - v * tile->lanes),
                          tile_read(tile, r, v));
        if (r + 1 == most_repeated)
            generator_end(generator);
    }
}

/* Sums in memory */

static int64_t part_size(const ProductPlan *plan)
{
    return type_size(type_real_part(plan->arithmetic.sum));
}

static int64_t row_size(const ProductPlan *plan)
{
    return plan_tile_size(plan) / plan->rows;
}

static Words find_sums(Generator *generator, ProductBlock block, TileSite site)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    Words sums = {with_bits(KIR_ADD, generator->own, generator->workspace.sums),
                  plan->arithmetic.sum};
    sums.imaginary = type_is_complex(sums.type) ? row_size(plan) / 2 : 0;
    const Index *tile = index_constant(space, 0);
    if (plan->slices.count > 1) {
        const Index *slice = index_add(space, block.slice, block.batch, plan->slices.count);
        sums.address = generator_step(generator, generator->shared, slice, plan_slice_size(plan));
        tile = index_add(space, site.panel, site.strip, plan->panels.count);
    } else if (plan->blocks.count > 1) {
        tile = index_add(
            space, generator_within(generator, site.panel, block.column_task, plan->column_tasks),
            generator_within(generator, site.strip, block.row_task, plan->row_tasks),
            plan->column_tasks.size);
    }
    sums.address = generator_step(generator, sums.address, tile, plan_tile_size(plan));
    return sums;
}

static Element add_slices(Generator *generator, Words sums, int64_t distance, int count)
{
    const ProductPlan *plan = generator->plan;
    KirBuilder *builder = generator->builder;
    int lanes = generator->emitter.space.vector.lanes;
    Element first = lanes_splat(builder, words_load(sums, distance, lanes, count), lanes);
    if (plan->slices.count == 1)
        return first;
    ElementVariable total = lanes_variable(builder, first, lanes);
    const Index *slice =
        generator_for(generator, generator_range(generator, plan->slices.count - 1));
    sums.address = generator_step(generator, sums.address, slice, plan_slice_size(plan));
    Element next = words_load(sums, distance + plan_slice_size(plan), lanes, count);
    lanes_write(builder, total, element_binary(HLO_ADD, lanes_read(builder, total), next));
    generator_end(generator);
    return lanes_read(builder, total);
}

static void store_from_memory(Generator *generator, TileSite site, Words sums)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    IndexRange rows = generator_range(generator, plan->rows);
    int64_t known;
    if (!kir_is_constant(site.repeated, &known))
        rows.first = index_opaque(space, site.repeated, plan->rows, 1, 0);
    const Index *row = generator_for(generator, rows);
    site.position.at[LEVEL_ROWS] = index_add(space, site.position.at[LEVEL_ROWS], row, 1);
    sums.address = generator_step(generator, sums.address, row, row_size(plan));
    for (int64_t column = 0; column < site.columns; column += space->vector.lanes) {
        int count = (int)min_int(space->vector.lanes, site.columns - column);
        store_outputs(generator, site.position, column, count,
                      add_slices(generator, sums, column * part_size(plan), count));
    }
    generator_end(generator);
}

/* An inner product's tile becomes one with a lane for each column. */
static Tile gather_columns(const Tile *tile)
{
    Tile gathered = *tile;
    gathered.vectors = 1;
    tile_open(&gathered, NULL);
    for (int r = 0; r < tile->rows; r++)
        tile_write(&gathered, r, 0, tile_add_lanes(tile, r));
    return gathered;
}

static void add_earlier_blocks(Generator *generator, const Tile *tile, Words sums, int count)
{
    const ProductPlan *plan = generator->plan;
    for (int r = 0; r < tile->rows; r++) {
        for (int v = 0; v < tile->vectors; v++) {
            int64_t distance = r * row_size(plan) + part_size(plan) * v * tile->lanes;
            Element earlier = words_load(sums, distance, tile->lanes, count);
            tile_write(tile, r, v, element_binary(HLO_ADD, tile_read(tile, r, v), earlier));
        }
    }
}

static void put_sums(Generator *generator, const Tile *tile, Words sums, int count)
{
    const ProductPlan *plan = generator->plan;
    for (int r = 0; r < tile->rows; r++)
        for (int v = 0; v < tile->vectors; v++)
            words_store(sums, r * row_size(plan) + part_size(plan) * v * tile->lanes,
                        tile_read(tile, r, v), tile->lanes, count);
}

static bool stores_from_registers(const Generator *generator)
{
    const ProductPlan *plan = generator->plan;
    int64_t cost = plan->product->store_cost;
    return plan->blocks.count == 1 && generator->emitter.space.vector.lanes == plan->lanes &&
           cost <= MOST_UNROLLED_COST && plan->blocks.size * plan->pieces.size <= FEW_WORDS;
}

void store_tile(Generator *generator, ProductBlock block, TileSite site, const Tile *tile)
{
    const ProductPlan *plan = generator->plan;
    bool is_inner = plan->method == METHOD_INNER;
    Tile columns = is_inner ? gather_columns(tile) : *tile;
    if (stores_from_registers(generator)) {
        store_from_registers(generator, site, &columns);
        return;
    }
    int count = is_inner ? site.columns : tile->lanes;
    Words sums = find_sums(generator, block, site);
    if (plan->slices.size > 1) {
        const Index *earlier = generator_within(generator, block.block, block.slice, plan->slices);
        generator_if(generator, invert(has_bits(generator_value(generator, earlier), 0)));
        add_earlier_blocks(generator, &columns, sums, count);
        generator_end(generator);
    }
    put_sums(generator, &columns, sums, count);
    if (plan->slices.count == 1) {
        generator_if_last(generator, block.block, plan->blocks);
        store_from_memory(generator, site, sums);
        generator_end(generator);
    }
}

void store_slices(Generator *generator, ProductBlock block, TileSite site)
{
    store_from_memory(generator, site, find_sums(generator, block, site));
}
