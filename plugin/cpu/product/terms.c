/* Adds one block's terms to a tile: finds each segment's factors, and chooses the loop over them.
 */
#include "base/integer.h"
#include "cpu/product/generator.h"
#include "kir/notation.h"

enum {
    STEPS_AHEAD = 8, /* a large tile fetches its right words from the second-level cache */
    LARGE_TILE = 12, /* in vectors */
    FULL_TURN = 32,  /* multiply-adds, that hide a loop's counting */
};

/* The steps of one segment. */
typedef struct {
    Factors sides[SIDE_COUNT];
    KirValue *count;
} Steps;

static Factors find_in_place(Generator *generator, Side side, Position position)
{
    const ProductPlan *plan = generator->plan;
    bool has_words = plan->arithmetic.terms > 1;
    int64_t across = plan_byte_stride(plan, side, LEVEL_COLUMNS);
    return (Factors){{generator_address(generator, side, position),
                      has_words ? plan->arithmetic.word : plan_operand(plan, side)->stored,
                      .is_invariant = true},
                     .row_stride = plan_byte_stride(plan, side, LEVEL_ROWS),
                     .vector_stride = plan->method == METHOD_INNER ? across : across * plan->lanes,
                     .step_stride =
                         plan_byte_stride(plan, side, LEVEL_DEPTH) * plan->arithmetic.terms};
}

static Factors find_factors(Generator *generator, Side side, TileSite site, Segment segment)
{
    const ProductPlan *plan = generator->plan;
    Factors factors;
    if (plan->packings[side] == PACK_NOTHING) {
        factors = find_in_place(generator, side, site.position);
    } else {
        factors = pack_find(generator, side, site.packed_at[side]);
        factors.words.address = generator_step(generator, factors.words.address, segment.slot,
                                               plan->pieces.size * factors.step_stride);
    }
    factors.fills_lanes = plan->method == METHOD_INNER || factors.vector_stride != 0;
    if (plan->method == METHOD_INNER)
        factors.step_stride *= plan->lanes;
    return factors;
}

static Steps skip_steps(Steps steps, KirValue *skipped)
{
    for (Side side = LEFT; side < SIDE_COUNT; side++)
        factors_advance(&steps.sides[side], skipped);
    steps.count = subtract(steps.count, skipped);
    return steps;
}

/* Padding. Its terms are left out: a whole segment, the ends of one, or a row's at the edge. */

/* The index in the unpadded input. */
static const Index *index_in_input(Generator *generator, Position position, int dimension)
{
    const ProductPlan *plan = generator->plan;
    const Point *point = generator_point(generator, plan->operands[LEFT], position);
    return index_scale(&generator->emitter.space, point->at[dimension], 1,
                       -plan_operand(plan, LEFT)->pad->attributes.padding[dimension].low);
}

static int64_t input_size(const ProductPlan *plan, int dimension)
{
    return plan_operand(plan, LEFT)->pad->operands[0]->shape.dims[dimension];
}

static KirValue *is_in_input(Generator *generator, Position position, int dimension)
{
    return emit_within(&generator->emitter, index_in_input(generator, position, dimension), 0,
                       input_size(generator->plan, dimension));
}

static KirValue *meets_input(Generator *generator, Position position)
{
    const ProductPlan *plan = generator->plan;
    KirValue *meets = kir_integer(generator->builder, KIR_PRED, true);
    for (int d = 0; d < plan_operand(plan, LEFT)->pad->shape.rank; d++)
        if (d != plan_padded_dimension(plan, LEVEL_ROWS) &&
            d != plan_padded_dimension(plan, LEVEL_DEPTH))
            meets = both(meets, is_in_input(generator, position, d));
    return meets;
}

static Steps trim_steps(Generator *generator, Steps steps, Position position, int dimension)
{
    IndexSpace *space = &generator->emitter.space;
    const Index *first = index_in_input(generator, position, dimension);
    position.at[LEVEL_DEPTH] = index_scale(space, position.at[LEVEL_DEPTH], 1, 1);
    int64_t step = index_in_input(generator, position, dimension)->constant - first->constant;
    KirValue *reached[2]; /* the steps that come before each end of the input */
    for (int end = 0; end < 2; end++) {
        int64_t bound = end ? input_size(generator->plan, dimension) : 0;
        KirValue *distance = generator_value(generator, index_scale(space, first, -1, bound));
        distance = with_bits(KIR_ADD, with_bits(KIR_MAX, distance, 0), step - 1);
        reached[end] = binary(KIR_MIN, with_bits(KIR_UDIV, distance, step), steps.count);
    }
    steps.count = reached[1];
    return skip_steps(steps, reached[0]);
}

/* For each row in each of `count` steps. */
static KirValue **find_present(Generator *generator, Position position, int count)
{
    const ProductPlan *plan = generator->plan;
    IndexSpace *space = &generator->emitter.space;
    KirValue **present = ARENA_ARRAY(space->arena, KirValue *, count * plan->rows);
    int across = plan_padded_dimension(plan, LEVEL_ROWS);
    int along = plan_is_unrolled(plan) ? plan_padded_dimension(plan, LEVEL_DEPTH) : NO_DIMENSION;
    for (int i = 0; i < count * plan->rows; i++) {
        Position at = position;
        at.at[LEVEL_ROWS] = index_scale(space, at.at[LEVEL_ROWS], 1, i % plan->rows);
        at.at[LEVEL_DEPTH] =
            index_scale(space, at.at[LEVEL_DEPTH], 1, along == NO_DIMENSION ? 0 : i / plan->rows);
        present[i] = kir_integer(generator->builder, KIR_PRED, true);
        if (across != NO_DIMENSION)
            present[i] = is_in_input(generator, at, across);
        if (along != NO_DIMENSION)
            present[i] = both(present[i], is_in_input(generator, at, along));
    }
    return present;
}

static Steps leave_out_padding(Generator *generator, Steps steps, Position position, int unroll)
{
    const ProductPlan *plan = generator->plan;
    int dimension = plan_padded_dimension(plan, LEVEL_DEPTH);
    steps.sides[LEFT].present = find_present(generator, position, unroll);
    if (dimension != NO_DIMENSION && !plan_is_unrolled(plan))
        steps = trim_steps(generator, steps, position, dimension);
    return steps;
}

/* Loops */

static void add_inner_steps(Generator *generator, Tile *tile, Segment segment, Steps steps)
{
    const ProductPlan *plan = generator->plan;
    Parts pieces = plan->pieces;
    int64_t whole = pieces.total / tile->lanes, size = divide_up(pieces.size, tile->lanes);
    Factors *right = &steps.sides[RIGHT];
    if (plan->packings[RIGHT] == PACK_NOTHING && plan->is_large[RIGHT])
        right->fetched = (FetchPattern){tile->vectors, tile->vectors * right->vector_stride,
                                        right->vector_stride};
    if (whole > 0)
        tile_add_steps(
            tile, steps.sides[LEFT], *right,
            generator_length(generator, generator_part(generator, segment.piece, size, whole)), 1);
    if (pieces.total % tile->lanes) {
        generator_if_last(generator, segment.piece, pieces);
        steps = skip_steps(steps, integer(steps.count, whole - (pieces.count - 1) * size));
        tile_add_part(tile, steps.sides[LEFT], steps.sides[RIGHT],
                      (int)(pieces.total % tile->lanes));
        generator_end(generator);
    }
}

static bool trims_steps(const ProductPlan *plan)
{
    return plan->skips_terms ||
           (plan_skips_padding(plan) && plan_padded_dimension(plan, LEVEL_DEPTH) != NO_DIMENSION);
}

static int choose_unrolling(const ProductPlan *plan, const Tile *tile, int64_t chunk)
{
    if (plan_is_unrolled(plan))
        return (int)plan->pieces.total;
    int64_t common = greatest_common_divisor(plan->pieces.size, plan->pieces.total);
    int unroll = 1;
    while (!trims_steps(plan) && 2 * unroll * tile->rows * tile->vectors <= FULL_TURN &&
           unroll < 4 && common % (2L * unroll) == 0 && chunk % (2L * unroll) == 0)
        unroll *= 2;
    return unroll;
}

/* The fetchers have their turn before each chunk of the steps. */
static void add_steps(Generator *generator, Tile *tile, Steps steps, int unroll)
{
    const ProductPlan *plan = generator->plan;
    int64_t chunk = generator->chunk_steps;
    Factors *right = &steps.sides[RIGHT];
    if (plan->method == METHOD_OUTER && tile->rows * tile->vectors >= LARGE_TILE &&
        !plan_is_unrolled(plan))
        right->fetched =
            (FetchPattern){(int)divide_up(tile->vectors * right->vector_stride, CACHE_LINE),
                           STEPS_AHEAD * right->step_stride, CACHE_LINE};
    if (chunk == plan->pieces.size) {
        fetch_patches(generator);
        tile_add_steps(tile, steps.sides[LEFT], *right, steps.count, unroll);
        return;
    }
    IndexRange chunks = generator_range(generator, divide_up(plan->pieces.size, chunk));
    chunks.limit = with_bits(KIR_UDIV, with_bits(KIR_ADD, steps.count, chunk - 1), chunk);
    const Index *number = generator_for(generator, chunks);
    fetch_patches(generator);
    steps = skip_steps(steps, with_bits(KIR_MUL, generator_value(generator, number), chunk));
    bool is_even =
        plan->pieces.size % chunk == 0 && plan->pieces.total % chunk == 0 && !trims_steps(plan);
    tile_add_steps(tile, steps.sides[LEFT], steps.sides[RIGHT],
                   is_even ? integer(steps.count, chunk) : with_bits(KIR_MIN, steps.count, chunk),
                   unroll);
    generator_end(generator);
}

static Segment for_segments(Generator *generator, const Index *block, TileSite *site)
{
    const ProductPlan *plan = generator->plan;
    Segment segment = generator_for_segments(generator, block);
    site->position.at[LEVEL_DEPTH_RUNS] = segment.run;
    site->position.at[LEVEL_DEPTH] = index_scale(&generator->emitter.space, segment.piece,
                                                 plan->pieces.size * plan->arithmetic.terms, 0);
    return segment;
}

static KirValue *count_words(Generator *generator, Segment segment)
{
    Parts pieces = generator->plan->pieces;
    return generator_length(generator,
                            generator_part(generator, segment.piece, pieces.size, pieces.total));
}

void terms_add_constant(Generator *generator, const Index *block, TileSite site, Tile *tile,
                        int64_t bits)
{
    Words word = {with_bits(KIR_ADD, generator->own, generator->workspace.constant),
                  tile->arithmetic.word};
    words_store(word, 0, element_constant(generator->builder, word.type, &bits), 1, 1);
    Segment segment = for_segments(generator, block, &site);
    tile_add_steps(tile, (Factors){word}, find_factors(generator, RIGHT, site, segment),
                   count_words(generator, segment), 1);
    generator_end(generator);
}

void terms_add(Generator *generator, const Index *block, TileSite site, Tile *tile)
{
    const ProductPlan *plan = generator->plan;
    Segment segment = for_segments(generator, block, &site);
    if (plan_skips_padding(plan))
        generator_if(generator, meets_input(generator, site.position));
    Steps steps = {{find_factors(generator, LEFT, site, segment),
                    find_factors(generator, RIGHT, site, segment)},
                   count_words(generator, segment)};
    if (plan->skips_terms) {
        steps.count =
            binary(KIR_MIN, steps.count, kir_read(generator->builder, generator->live_words[1]));
        steps = skip_steps(steps, kir_read(generator->builder, generator->live_words[0]));
    }
    int unroll = choose_unrolling(plan, tile, generator->chunk_steps);
    if (plan_skips_padding(plan)) {
        steps.sides[LEFT].stand_in =
            generator->emitter.parameters[plan_operand(plan, LEFT)->parameter]->address;
        steps = leave_out_padding(generator, steps, site.position, unroll);
    }
    if (plan->method == METHOD_INNER)
        add_inner_steps(generator, tile, segment, steps);
    else
        add_steps(generator, tile, steps, unroll);
    if (plan_skips_padding(plan))
        generator_end(generator);
    generator_end(generator);
}
