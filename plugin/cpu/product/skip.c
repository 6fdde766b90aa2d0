/* Work that a mask makes dead: tiles whose sums no output will look at, and terms whose left factor
 * is zero. Both are found at run time, so the mask may be anything, and the results are what they
 * would have been. That covers causal and padded attention, and a ragged dot, which arrives as a
 * dense one over all its groups. */
#include "base/integer.h"
#include "cpu/product/generator.h"
#include "kir/notation.h"

/* Searches */

typedef struct {
    Generator *generator;
    Position position;
    int columns;
} DeadSearch;

typedef KirValue *LivenessTest(const DeadSearch *search, const Index *index);

/* Goes from `from` toward `to` by steps of 1 or -1, until it would step over something live. The
 * things are numbered below `bound`. */
static KirValue *pass_dead(const DeadSearch *search, LivenessTest *is_live, KirValue *from,
                           KirValue *to, int step, int64_t bound)
{
    KirBuilder *builder = search->generator->builder;
    KirValue *variable = kir_variable(builder, from);
    kir_loop(builder);
    KirValue *at = kir_read(builder, variable);
    kir_break_if(builder, compare(KIR_EQ, at, to));
    const Index *next = index_opaque(&search->generator->emitter.space,
                                     with_bits(KIR_ADD, at, min_int(step, 0)), bound, 1, 0);
    kir_break_if(builder, is_live(search, next));
    kir_write(builder, variable, with_bits(KIR_ADD, at, step));
    kir_end(builder);
    return kir_read(builder, variable);
}

/* Those of the first `count` lanes in which a select takes the operand `taken`. */
static KirValue *lanes_taking(Generator *generator, const HloInstruction *select, int taken,
                              const Point *point, int count)
{
    KirValue *predicate = emit_element(&generator->emitter, select->operands[0], point).parts[0];
    predicate = taken == 1 ? predicate : invert(predicate);
    int lanes = predicate->type.lanes;
    return lanes > count ? both(predicate, lanes_below(generator->builder, lanes, count))
                         : predicate;
}

/* Dead sums */

static KirValue *is_row_wanted(const DeadSearch *search, const Index *row)
{
    Generator *generator = search->generator;
    const Product *product = generator->plan->product;
    IndexSpace *space = &generator->emitter.space;
    KirValue *wanted = kir_integer(generator->builder, KIR_PRED, false);
    Position position = search->position;
    position.at[LEVEL_ROWS] = index_add(space, position.at[LEVEL_ROWS], row, 1);
    for (int done = 0; done < search->columns; done += space->vector.lanes) {
        int count = (int)min_int(space->vector.lanes, search->columns - done);
        position.at[LEVEL_COLUMNS] = generator_lanes(
            generator, index_scale(space, search->position.at[LEVEL_COLUMNS], 1, done), count);
        const Point *point =
            product_output_point(product, &generator->emitter, product->gate.select,
                                 generator_point(generator, ARRAY_RESULT, position));
        wanted = either(wanted, lanes_taking(generator, product->gate.select, product->gate.operand,
                                             point, count));
    }
    return kir_any(generator->builder, wanted);
}

KirValue *skip_is_tile_wanted(Generator *generator, TileSite site)
{
    const ProductPlan *plan = generator->plan;
    if (!plan->skips_sums)
        return kir_integer(generator->builder, KIR_PRED, true);
    KirValue *rows = kir_integer(generator->builder, KIR_I64, plan->rows);
    DeadSearch search = {generator, site.position, site.columns};
    return compare(KIR_LT, integer(rows, 0),
                   pass_dead(&search, is_row_wanted, rows, integer(rows, 0), -1, plan->rows));
}

/* Dead terms */

static bool has_lanes_along_rows(const ProductPlan *plan)
{
    return plan_stride(plan, LEFT, LEVEL_ROWS) == 1;
}

/* The depth is searched in units of so many elements. */
static int unit_of(const Generator *generator)
{
    return (int)max_int(
        generator->plan->arithmetic.terms,
        has_lanes_along_rows(generator->plan) ? 1 : generator->emitter.space.vector.lanes);
}

/* If the operand is a select, its predicate is quicker to look at. */
static KirValue *live_lanes(Generator *generator, Position position, int count)
{
    const ProductPlan *plan = generator->plan;
    ProductGate gate = plan_operand(plan, LEFT)->gate;
    if (gate.select)
        return lanes_taking(generator, gate.select, gate.operand,
                            generator_point(generator, plan->operands[LEFT], position), count);
    Element factors = generator_factor(generator, LEFT, position);
    KirValue *live = element_convert(generator->builder, factors, TYPE_PRED).parts[0];
    return both(live, lanes_below(generator->builder, live->type.lanes, count));
}

static KirValue *is_unit_live(const DeadSearch *search, const Index *unit)
{
    Generator *generator = search->generator;
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    int size = unit_of(generator), lanes = space->vector.lanes;
    LevelName along = has_lanes_along_rows(plan) ? LEVEL_ROWS : LEVEL_DEPTH;
    int64_t rows = min_int(plan->groups.size * plan->rows, plan->strips.total);
    const Index *first = generator_at_most(generator, index_scale(space, unit, size, 0),
                                           plan->levels[LEVEL_DEPTH].size - size);
    KirValue *live = kir_integer(generator->builder, KIR_PRED, false);
    for (int64_t r = 0; r < rows; r += along == LEVEL_ROWS ? lanes : 1) {
        for (int k = 0; k < size; k += along == LEVEL_DEPTH ? lanes : 1) {
            int count = (int)min_int(lanes, along == LEVEL_ROWS ? rows - r : size - k);
            Position position = search->position;
            position.at[LEVEL_ROWS] = index_scale(space, position.at[LEVEL_ROWS], 1, r);
            position.at[LEVEL_DEPTH] = index_scale(space, first, 1, k);
            position.at[along] = generator_lanes(generator, position.at[along], count);
            live = either(live, live_lanes(generator, position, count));
        }
    }
    return kir_any(generator->builder, live);
}

/* Zero times infinity is not zero. So a row of zeros goes first, and shows if there is any. */
static KirValue *is_right_finite(Generator *generator, ProductBlock block)
{
    static const int64_t zero[2];
    const ProductPlan *plan = generator->plan;
    KirBuilder *builder = generator->builder;
    if (type_is_integer(plan->arithmetic.sum))
        return kir_integer(builder, KIR_PRED, true);
    ElementVariable total =
        lanes_variable(builder, element_constant(builder, plan->arithmetic.sum, zero), plan->lanes);
    for (PanelLoop loop = {0}; generator_next_panels(generator, block.column_task, &loop);) {
        TileSite site = {{{[LEVEL_BATCH] = block.batch}}};
        generator_place_panel(generator, block, loop, &site);
        Tile tile = generator_tile(generator, site, 1);
        tile_open(&tile, NULL);
        terms_add_constant(generator, block.block, site, &tile, 0);
        Element sums = lanes_read(builder, total);
        for (int v = 0; v < tile.vectors; v++) {
            int count = (int)min_int(tile.lanes, site.columns - v * tile.lanes);
            Element more = element_binary(HLO_ADD, sums, tile_read(&tile, 0, v));
            sums = element_select(builder, lanes_below(builder, tile.lanes, count), more, sums);
        }
        lanes_write(builder, total, sums);
    }
    return invert(kir_any(builder, is_nan(lanes_read(builder, total).parts[0])));
}

static bool gate_depends_on_depth(const ProductPlan *plan)
{
    const Level *level = &plan->levels[LEVEL_DEPTH];
    for (int i = 0; i < level->count; i++)
        if (plan->product->axes.at[level->axes[i]].moves_gate[plan->operands[LEFT]])
            return true;
    return false;
}

void skip_begin_block(Generator *generator, ProductBlock block)
{
    KirValue *zero = kir_integer(generator->builder, KIR_I64, 0);
    generator->may_skip = is_right_finite(generator, block);
    for (int end = 0; end < 2; end++)
        generator->live_words[end] = kir_variable(generator->builder, zero);
}

void skip_find_live_words(Generator *generator, const Index *block, Position position)
{
    const ProductPlan *plan = generator->plan;
    KirBuilder *builder = generator->builder;
    Segment segment = generator_for_segments(generator, block);
    position.at[LEVEL_DEPTH_RUNS] = segment.run;
    int64_t words = unit_of(generator) / plan->arithmetic.terms;
    IndexRange units = generator_part(generator, segment.piece, divide_up(plan->pieces.size, words),
                                      divide_up(plan->pieces.total, words));
    KirValue *first = generator_value(generator, units.first);
    kir_write(builder, generator->live_words[0], integer(first, 0));
    kir_write(builder, generator->live_words[1], integer(first, plan->pieces.size));

    generator_if(generator, generator->may_skip);
    DeadSearch search = {generator, position};
    KirValue *ends[2];
    if (plan_operand(plan, LEFT)->gate.select && !gate_depends_on_depth(plan)) {
        KirValue *is_live = is_unit_live(&search, units.first);
        ends[0] = first, ends[1] = choose(is_live, units.limit, first);
    } else {
        ends[1] = pass_dead(&search, is_unit_live, units.limit, first, -1, units.bound);
        ends[0] = pass_dead(&search, is_unit_live, first, ends[1], 1, units.bound);
    }
    for (int end = 0; end < 2; end++)
        kir_write(builder, generator->live_words[end],
                  with_bits(KIR_MUL, subtract(ends[end], first), words));
    generator_end(generator);
    generator_end(generator);
}

KirValue *skip_has_live_words(Generator *generator)
{
    KirBuilder *builder = generator->builder;
    if (!generator->plan->skips_terms)
        return kir_integer(builder, KIR_PRED, true);
    return compare(KIR_LT, kir_read(builder, generator->live_words[0]),
                   kir_read(builder, generator->live_words[1]));
}
