/* Writes a block of an operand in the order and the type that the tiles read. The emitter computes
 * each element, so whatever the fusion does to the operand happens on the way. */
#include "base/integer.h"
#include "base/memory.h"
#include "cpu/product/generator.h"
#include "kir/notation.h"

static const int64_t zero[2];

/* Layout */

static int64_t group_rows(const ProductPlan *plan)
{
    return min_int(plan->groups.size * plan->rows, plan->strips.total);
}

/* How many rows or columns stand side by side, with PACK_PANELS. */
static int64_t panel_width(const ProductPlan *plan, Side side)
{
    return side == LEFT ? round_up(group_rows(plan), plan->lanes) : plan_panel_columns(plan);
}

static int64_t panel_stride(const ProductPlan *plan, Side side)
{
    return panel_width(plan, side) * type_size(plan->arithmetic.word);
}

static int64_t take_room(Workspace *workspace, int64_t size)
{
    workspace->size += round_up(size, MEMORY_ALIGNMENT);
    return workspace->size - round_up(size, MEMORY_ALIGNMENT);
}

/* A line is an odd number of cache lines, so that its neighbours fall in other sets. A panel is
 * whole squares to transpose, and then the row that its sums start from. */
Workspace pack_lay_out(const ProductPlan *plan)
{
    int64_t words = round_up(plan->blocks.size * plan->pieces.size, plan->lanes);
    int64_t line_size = words * type_size(plan->arithmetic.word);
    Workspace workspace = {.line_size =
                               (divide_up(line_size, MEMORY_ALIGNMENT) | 1) * MEMORY_ALIGNMENT,
                           .panel_size = (words + 1) * panel_stride(plan, RIGHT)};
    if (plan->method == METHOD_INNER)
        workspace.panel_size = plan->vectors * workspace.line_size;

    int64_t left = plan->packings[LEFT] == PACK_LINES ? plan->rows * workspace.line_size
                                                      : words * panel_stride(plan, LEFT);
    workspace.block_size =
        round_up(plan->column_tasks.size * workspace.panel_size, MEMORY_ALIGNMENT);
    workspace.finite_mark = workspace.block_size;
    if (plan->is_packed_ahead && plan->skips_terms)
        workspace.block_size += MEMORY_ALIGNMENT;
    int64_t sizes[] = {left, plan->is_packed_ahead ? 0 : workspace.block_size};
    for (Side side = LEFT; side < SIDE_COUNT; side++)
        if (plan->packings[side] != PACK_NOTHING)
            workspace.packed[side] = take_room(&workspace, sizes[side]);
    if (plan->packings[RIGHT] == PACK_TRANSPOSED)
        workspace.staging = take_room(&workspace, plan->lanes * workspace.line_size);
    int64_t tiles = plan->slices.count == 1 && plan->blocks.count > 1
                        ? plan->row_tasks.size * plan->column_tasks.size
                        : 1;
    workspace.sums = take_room(&workspace, tiles * plan_tile_size(plan));
    workspace.constant = take_room(&workspace, type_size(plan->arithmetic.word));
    return workspace;
}

static Words words_at(const Generator *generator, int64_t offset)
{
    return (Words){with_bits(KIR_ADD, generator->own, offset), generator->plan->arithmetic.word};
}

KirValue *pack_locate(Generator *generator, ProductBlock block)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    if (!plan->is_packed_ahead)
        return words_at(generator, generator->workspace.packed[RIGHT]).address;
    const Index *task = index_add(space, block.column_task, block.batch, plan->column_tasks.count);
    return generator_step(generator, generator->constants,
                          index_add(space, block.block, task, plan->blocks.count),
                          generator->workspace.block_size);
}

Factors pack_find(Generator *generator, Side side, const Index *first)
{
    const ProductPlan *plan = generator->plan;
    const Workspace *workspace = &generator->workspace;
    ElementType word = plan->arithmetic.word;
    int64_t part = type_size(type_real_part(word));
    Factors factors = {words_at(generator, workspace->packed[side])};
    if (side == RIGHT)
        factors.words.address = generator->packed_right;
    int64_t *stride = side == LEFT ? &factors.row_stride : &factors.vector_stride;
    if (plan->packings[side] == PACK_LINES) {
        *stride = workspace->line_size;
        factors.step_stride = type_size(word);
    } else {
        *stride = side == LEFT ? part : plan->lanes * part;
        factors.step_stride = panel_stride(plan, side);
        factors.words.imaginary = type_is_complex(word) ? panel_width(plan, side) * part : 0;
    }
    factors.words.address = generator_step(generator, factors.words.address, first,
                                           side == LEFT ? *stride : workspace->panel_size);
    return factors;
}

Words pack_find_start(Generator *generator, const Index *panel)
{
    Factors factors = pack_find(generator, RIGHT, panel);
    int64_t distance = generator->workspace.panel_size - factors.step_stride;
    factors.words.address = with_bits(KIR_ADD, factors.words.address, distance);
    return factors.words;
}

/* Adds 128 to each byte, if the plan says so. */
static Element offset_bytes(const Generator *generator, Side side, Element word)
{
    if (side == LEFT && generator->plan->offsets_left)
        word.parts[0] = with_bits(KIR_XOR, word.parts[0], BYTE_OFFSETS);
    return word;
}

/* Lines */

static bool copies_words(const ProductPlan *plan, Side side)
{
    return plan_has_whole_words(plan, side) && !plan_operand(plan, side)->pad;
}

/* `count` factors from `position`, or else that many whole words. Zeros fill the last word. */
static void pack_along_depth(Generator *generator, Side side, Position position, Words to,
                             int count)
{
    const ProductPlan *plan = generator->plan;
    KirBuilder *builder = generator->builder;
    if (copies_words(plan, side)) {
        Words from = {generator_address(generator, side, position), to.type};
        Element words = offset_bytes(generator, side, words_load(from, 0, plan->lanes, count));
        words_store(to, 0, words, plan->lanes, count);
        return;
    }
    int lanes = generator->emitter.space.vector.lanes;
    int filled = (int)round_up(count, plan->arithmetic.terms);
    position.at[LEVEL_DEPTH] = generator_lanes(generator, position.at[LEVEL_DEPTH], count);
    Element factors = offset_bytes(generator, side, generator_factor(generator, side, position));
    if (filled > count)
        factors = element_select(builder, lanes_below(builder, lanes, count), factors,
                                 element_constant(builder, factors.type, zero));
    words_store(to, 0, lanes_splat(builder, factors, lanes), lanes, filled);
}

static void pack_line(Generator *generator, Side side, const Index *block, Position position,
                      Words line)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    int terms = plan->arithmetic.terms, word_size = type_size(line.type);
    int unit = copies_words(plan, side) ? terms : 1;
    int width = unit * (copies_words(plan, side) ? plan->lanes : space->vector.lanes);
    int64_t depth = plan->levels[LEVEL_DEPTH].size, piece = plan->pieces.size * terms;

    Segment segment = generator_for_segments(generator, block);
    position.at[LEVEL_DEPTH_RUNS] = segment.run;
    const Index *skipped = index_add(space, segment.slot, segment.piece, -1);
    KirValue *run = generator_step(generator, line.address, skipped, plan->pieces.size * word_size);
    if (depth >= width) {
        const Index *vector =
            generator_for(generator, generator_part(generator, segment.piece,
                                                    divide_up(piece, width), depth / width));
        position.at[LEVEL_DEPTH] = index_scale(space, vector, width, 0);
        line.address = generator_step(generator, run, vector, width * word_size / terms);
        pack_along_depth(generator, side, position, line, width / unit);
        generator_end(generator);
    }
    if (depth % width) {
        generator_if_last(generator, segment.piece, plan->pieces);
        position.at[LEVEL_DEPTH] = index_constant(space, depth - depth % width);
        line.address = with_bits(KIR_ADD, run, (depth - depth % width) * word_size / terms);
        pack_along_depth(generator, side, position, line, (int)(depth % width / unit));
        generator_end(generator);
    }
    generator_end(generator);
}

/* A line for each of `range`, which counts from the position's row or column. */
static void pack_lines(Generator *generator, Side side, const Index *block, Position position,
                       IndexRange range, int64_t offset)
{
    IndexSpace *space = &generator->emitter.space;
    const Index **at = &position.at[plan_side_level(side)], *line = generator_for(generator, range);
    Words to = words_at(generator, offset);
    to.address = generator_step(generator, to.address, index_add(space, line, range.first, -1),
                                generator->workspace.line_size);
    *at = *at ? index_add(space, *at, line, 1) : line;
    pack_line(generator, side, block, position, to);
    generator_end(generator);
}

/* Panels */

/* The word that begins at `position`, which has only `terms` factors. */
static Element zip_factors(Generator *generator, Side side, Position position, int terms)
{
    const ProductPlan *plan = generator->plan;
    if (plan->arithmetic.terms == 1)
        return generator_factor(generator, side, position);
    int bits = 32 / plan->arithmetic.terms;
    bool is_signed = type_kind(plan->factors[side]) == KIND_SIGNED;
    KirValue *word = kir_integer(generator->builder, KIR_I32, 0);
    for (int t = 0; t < terms; t++) {
        KirValue *factor = generator_factor(generator, side, position).parts[0];
        if (is_signed && (t + 1) * bits < 32)
            factor = with_bits(KIR_AND, factor, (1 << bits) - 1);
        word = either(word, with_bits(KIR_SHL, factor, (int64_t)t * bits));
        position.at[LEVEL_DEPTH] =
            index_scale(&generator->emitter.space, position.at[LEVEL_DEPTH], 1, 1);
    }
    return offset_bytes(generator, side, (Element){TYPE_S32, {word}});
}

/* One word of `count` rows or columns. */
static void pack_across(Generator *generator, Side side, Position position, Words to, int64_t count,
                        int terms)
{
    IndexSpace *space = &generator->emitter.space;
    int lanes = space->vector.lanes;
    const Index **at = &position.at[plan_side_level(side)], *first = *at;
    for (int64_t done = 0; done < count; done += lanes) {
        *at = generator_lanes(generator, index_scale(space, first, 1, done),
                              (int)min_int(lanes, count - done));
        Element word = zip_factors(generator, side, position, terms);
        words_store(to, done * type_size(type_real_part(to.type)),
                    lanes_splat(generator->builder, word, lanes), lanes, lanes);
    }
}

/* One word of a group's rows, or of a task's columns. It is the block's word number `slot`. */
static void pack_word(Generator *generator, Side side, const Index *task, Position position,
                      const Index *slot, int terms)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    int64_t stride = panel_stride(plan, side);
    Words to = pack_find(generator, side, index_constant(space, 0)).words;
    KirValue *line = to.address = generator_step(generator, to.address, slot, stride);
    if (side == LEFT) {
        pack_across(generator, side, position, to, group_rows(plan), terms);
        return;
    }
    for (PanelLoop loop = {0}; generator_next_panels(generator, task, &loop);) {
        position.at[LEVEL_COLUMNS] = index_scale(space, loop.panel, plan_panel_columns(plan), 0);
        to.address = generator_step(
            generator, line, generator_within(generator, loop.panel, task, plan->column_tasks),
            generator->workspace.panel_size);
        pack_across(generator, side, position, to, loop.columns, terms);
    }
}

static void pack_panels(Generator *generator, Side side, ProductBlock block, Position position)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    int terms = plan->arithmetic.terms;
    int64_t whole = plan->levels[LEVEL_DEPTH].size / terms;
    int rest = (int)(plan->levels[LEVEL_DEPTH].size % terms);

    Segment segment = generator_for_segments(generator, block.block);
    position.at[LEVEL_DEPTH_RUNS] = segment.run;
    const Index *skipped = index_add(space, segment.slot, segment.piece, -1);
    for (int is_last = !whole; is_last <= (rest > 0); is_last++) {
        const Index *word = index_constant(space, whole);
        if (is_last)
            generator_if_last(generator, segment.piece, plan->pieces);
        else
            word = generator_for(
                generator, generator_part(generator, segment.piece, plan->pieces.size, whole));
        position.at[LEVEL_DEPTH] = index_scale(space, word, terms, 0);
        pack_word(generator, side, block.column_task, position,
                  index_add(space, word, skipped, plan->pieces.size), is_last ? rest : terms);
        generator_end(generator);
    }
    generator_end(generator);
}

/* A vector's worth of columns at a time, as lines that are then transposed in squares. */
static void pack_transposed(Generator *generator, ProductBlock block, Position position)
{
    const ProductPlan *plan = generator->plan;
    const Workspace *workspace = &generator->workspace;
    IndexSpace *space = &generator->emitter.space;
    int lanes = plan->lanes;
    IndexRange vectors =
        generator_part(generator, block.column_task, plan->column_tasks.size * plan->vectors,
                       divide_up(plan->panels.total, lanes));
    const Index *vector = generator_for(generator, vectors);
    pack_lines(generator, RIGHT, block.block, position,
               generator_part(generator, vector, lanes, plan->panels.total), workspace->staging);

    Division place = index_divide(space, vector, plan->vectors);
    Factors to = pack_find(
        generator, RIGHT,
        generator_within(generator, place.quotient, block.column_task, plan->column_tasks));
    to.words.address =
        generator_step(generator, to.words.address, place.remainder, to.vector_stride);
    Words from = words_at(generator, workspace->staging);
    const Index *square = generator_for(
        generator,
        generator_range(generator, divide_up(plan->blocks.size * plan->pieces.size, lanes)));
    from.address =
        generator_step(generator, from.address, square, (int64_t)lanes * type_size(from.type));
    to.words.address = generator_step(generator, to.words.address, square, lanes * to.step_stride);
    Element lines[KIR_MAX_LANES];
    for (int i = 0; i < lanes; i++)
        lines[i] = words_load(from, i * workspace->line_size, lanes, lanes);
    lanes_transpose(generator->builder, lines, lanes);
    for (int i = 0; i < lanes; i++)
        words_store(to.words, i * to.step_stride, lines[i], lanes, lanes);
    generator_end(generator);
    generator_end(generator);
}

/* What the offset adds to each sum is what a row of zeros would give. */
static void pack_starts(Generator *generator, ProductBlock block)
{
    const ProductPlan *plan = generator->plan;
    Element zeros = element_constant(generator->builder, plan->arithmetic.sum, zero);
    for (PanelLoop loop = {0}; generator_next_panels(generator, block.column_task, &loop);) {
        TileSite site = {0};
        generator_place_panel(generator, block, loop, &site);
        Tile tile = generator_tile(generator, site, 1);
        tile_open(&tile, NULL);
        terms_add_constant(generator, block.block, site, &tile, BYTE_OFFSETS);
        for (int v = 0; v < tile.vectors; v++)
            words_store(pack_find_start(generator, site.packed_at[RIGHT]),
                        (int64_t)v * tile.lanes * type_size(zeros.type),
                        element_binary(HLO_SUBTRACT, zeros, tile_read(&tile, 0, v)), tile.lanes,
                        tile.lanes);
    }
}

void pack_right(Generator *generator, ProductBlock block)
{
    const ProductPlan *plan = generator->plan;
    Position position = {{[LEVEL_BATCH] = block.batch}};
    switch (plan->packings[RIGHT]) {
    case PACK_NOTHING: break;
    case PACK_LINES:
        pack_lines(generator, RIGHT, block.block, position,
                   generator_part(generator, block.column_task,
                                  plan->column_tasks.size * plan->vectors, plan->panels.total),
                   generator->workspace.packed[RIGHT]);
        break;
    case PACK_PANELS: pack_panels(generator, RIGHT, block, position); break;
    case PACK_TRANSPOSED: pack_transposed(generator, block, position); break;
    }
    if (plan->offsets_left)
        pack_starts(generator, block);
}

void pack_left(Generator *generator, const Index *block, Position position)
{
    const ProductPlan *plan = generator->plan;
    if (plan->packings[LEFT] == PACK_PANELS)
        pack_panels(generator, LEFT, (ProductBlock){.block = block}, position);
    else if (plan->packings[LEFT] == PACK_LINES)
        pack_lines(generator, LEFT, block, position, generator_range(generator, plan->rows),
                   generator->workspace.packed[LEFT]);
}
