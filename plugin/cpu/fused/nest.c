/* The loops of a fusion. Unrolling an axis multiplies the sites at which the loops inside it work,
 * and the innermost body is emitted for all of its sites together. */
#include "cpu/fused/nest.h"

#include "base/integer.h"
#include "cpu/fused/accumulators.h"
#include "cpu/fused/scatter.h"
#include "cpu/fused/weave.h"

/* One vector's worth of the domain. */
typedef struct {
    const Index *position; /* row-major */
    int count;             /* of lanes in use */
    int owner;             /* of the accumulators that it feeds */
    int tile_column;
} NestSite;

typedef VECTOR(NestSite) Sites;

typedef struct {
    const Schedule *schedule;
    const Fusion *fusion;
    Emitter emitter;
    Array *const *results;
    KirValue *begin, *end;
    Accumulators accumulators;
    Weave weave;
    LastWindow last_window;
    bool only_fetches; /* the loops are those of a window that a scatter will come to */
    bool *is_direct;   /* by id: reached from the outputs by elementwise ops alone */
} Nest;

/* Bodies */

static const Point *point_of(Nest *nest, Shape shape, NestSite site)
{
    const Index **indices = index_unflatten(&nest->emitter.space, shape, site.position);
    if (nest->fusion->kind == FUSION_SCAN && nest->fusion->hero->attributes.cumulative.reverse) {
        int64_t d = nest->fusion->hero->attributes.cumulative.dimension;
        indices[d] = index_scale(&nest->emitter.space, indices[d], -1, shape.dims[d] - 1);
    }
    nest->emitter.tile_column = site.tile_column;
    return emitter_point(&nest->emitter, shape, indices, NULL);
}

static void find_direct_instructions(Nest *nest)
{
    const Fusion *fusion = nest->fusion;
    HloInstructions instructions = fusion->body->instructions;
    nest->is_direct = ARENA_ARRAY(nest->emitter.space.arena, bool, instructions.count);
    for (int i = 0; i < fusion->output_count; i++)
        nest->is_direct[fusion->outputs[i]->id] = true;
    for (int i = instructions.count - 1; i >= 0; i--) {
        const HloInstruction *instruction = instructions.at[i];
        bool is_elementwise =
            hlo_op_is(instruction->op, ELEMENTWISE) || instruction->op == HLO_BITCAST_CONVERT;
        if (!nest->is_direct[i])
            continue;
        for (int k = 0; is_elementwise && k < instruction->operand_count; k++)
            nest->is_direct[instruction->operands[k]->id] = true;
        if (fusion_kind_of(instruction) == FUSION_REDUCE)
            nest->is_direct[instruction->operands[0]->id] = true;
        nest->is_direct[i] = is_elementwise && shape_same_dims(instruction->shape, fusion->domain);
    }
}

/* The emitter remembers these, so the code that follows finds them done. */
static void interleave(Nest *nest, Sites sites)
{
    const Point **points = ARENA_ARRAY(nest->emitter.space.arena, const Point *, sites.count);
    for (int s = 0; s < sites.count; s++)
        points[s] = point_of(nest, nest->fusion->domain, sites.at[s]);
    HloInstructions instructions = nest->fusion->body->instructions;
    for (int i = 0; i < instructions.count; i++)
        for (int s = 0; nest->is_direct[i] && s < sites.count; s++)
            emit_element(&nest->emitter, instructions.at[i], points[s]);
}

/* A result may take an operand's memory, so a site is read in full before any of it is written. */
static void emit_maps(Nest *nest, NestSite site)
{
    const Fusion *fusion = nest->fusion;
    Emitter *emitter = &nest->emitter;
    int count = shape_leaf_count(fusion->body->root->shape);
    Element *elements = ARENA_ARRAY(emitter->space.arena, Element, count);
    for (int i = 0; i < fusion->output_count; i++) {
        const HloInstruction *output = fusion->outputs[i];
        if (fusion_kind_of(output) != FUSION_MAP)
            continue;
        const Point *point = point_of(nest, fusion_domain_of(output), site);
        if (shape_is_tuple(output->shape))
            elements = emit_reduce_window(emitter, output, point);
        else
            elements[i] = emit_element(emitter, output, point);
    }
    for (int i = 0; i < count; i++)
        if (elements[i].parts[0])
            weave_store(&nest->weave, (Strand){nest->results[i], site.position, elements[i]});
}

static void emit_site(Nest *nest, NestSite site, int slot)
{
    Emitter *emitter = &nest->emitter;
    const Fusion *fusion = nest->fusion;
    const Point *point = fusion->kind == FUSION_MAP ? NULL : point_of(nest, fusion->domain, site);
    if (nest->accumulators.values)
        accumulators_take(&nest->accumulators, site.owner, slot, point, site.count);
    if (fusion->kind == FUSION_SCAN) {
        accumulators_store_running(&nest->accumulators, site.owner,
                                   index_flatten(&emitter->space, fusion->domain, point->at));
    } else if (fusion->kind == FUSION_UPDATE) {
        Element element = emit_element(emitter, fusion->hero->operands[1], point);
        const Index *offset = emit_update_offset(emitter, fusion->hero, point);
        weave_store(&nest->weave, (Strand){nest->results[0], offset, element});
    } else if (fusion->kind == FUSION_SCATTER) {
        if (nest->only_fetches)
            scatter_prefetch(emitter, fusion->hero, point, nest->results);
        else if (site.count > 1 && !schedule_has_inner_lanes(nest->schedule))
            scatter_lanes(emitter, fusion->hero, point, site.count, nest->results,
                          nest->last_window);
        else
            scatter_window(emitter, fusion->hero, point, nest->results, nest->last_window);
    } else {
        emit_maps(nest, site);
    }
}

static void emit_fetches(Nest *nest, NestSite site)
{
    for (int i = 0; i < nest->schedule->fetches.count; i++) {
        Fetch fetch = nest->schedule->fetches.at[i];
        emit_prefetch(&nest->emitter, fetch.array, fetch.type,
                      index_scale(&nest->emitter.space, site.position, 1, fetch.distance));
    }
}

static void emit_body(Nest *nest, Sites sites)
{
    for (int s = 0; s < sites.count; s++)
        emit_fetches(nest, sites.at[s]);
    if (nest->is_direct && sites.count > 1 && !nest->only_fetches)
        interleave(nest, sites);
    for (int s = 0, slot = 0; s < sites.count; s++) {
        slot = s > 0 && sites.at[s].owner == sites.at[s - 1].owner ? slot + 1 : 0;
        emit_site(nest, sites.at[s], slot % nest->schedule->slots);
    }
    weave_finish(&nest->weave);
}

/* Loops */

static void emit_axis(Nest *nest, int level, Sites sites);

/* Covers `length` indices of an axis from `start`, with no loop. */
static void emit_block(Nest *nest, int level, Sites sites, const Index *start, int64_t length)
{
    IndexSpace *space = &nest->emitter.space;
    const LoopAxis *axis = &nest->schedule->axes.at[level];
    bool is_tile = level == nest->schedule->tile_axis && length == axis->unroll;
    Sites inner = {0};
    for (int s = 0; s < sites.count; s++) {
        for (int64_t done = 0; done < length; done += axis->lanes) {
            NestSite site = sites.at[s];
            const Index *index = index_scale(space, start, 1, done);
            if (axis->lanes > 1) {
                site.count = (int)min_int(axis->lanes, length - done);
                index = index_add(space, index, index_lane(space, site.count), 1);
            }
            site.position = index_add(space, site.position, index, axis->weight);
            site.tile_column = is_tile ? (int)done : site.tile_column;
            VECTOR_PUSH(space->arena, &inner, site);
        }
    }
    emit_axis(nest, level + 1, inner);
}

/* How many terms each accumulator takes in, over so many vectors of the axis at `level`. A dot sums
 * in blocks, as the routines do, and a block counts as one term. */
static int64_t terms_over(const Schedule *schedule, int level, int64_t vectors)
{
    enum { DOT_BLOCK = 32 };
    for (int a = level + 1; a < schedule->axes.count; a++)
        vectors *= divide_up(schedule->axes.at[a].size, schedule->axes.at[a].lanes);
    return divide_up(vectors, schedule->slots * (schedule->weights_ahead ? DOT_BLOCK : 1));
}

/* Ends a loop or a branch, across which the accumulators live in `variables`. */
static void end_carrying(Nest *nest, const ElementVariable *variables)
{
    accumulators_write(&nest->accumulators, variables);
    kir_end(nest->emitter.space.builder);
    accumulators_read(&nest->accumulators, variables);
}

/* A block belongs to the range of the split axis in which it starts. */
static void emit_blocks(Nest *nest, int level, Sites sites, int64_t start, int64_t count,
                        int64_t length)
{
    IndexSpace *space = &nest->emitter.space;
    KirBuilder *builder = space->builder;
    const LoopAxis *axis = &nest->schedule->axes.at[level];
    int64_t block = axis_block(axis);
    bool is_shared = nest->begin && level == nest->schedule->split_axis;
    /* A loop that makes a whole run settles it only if more of the axis is to come. */
    int64_t vectors = count * divide_up(length, axis->lanes);
    bool has_runs =
        accumulators_need_runs(&nest->accumulators, terms_over(nest->schedule, level, vectors) +
                                                        (start + count * length < axis->size));
    if (count == 1 && !is_shared) {
        emit_block(nest, level, sites, index_constant(space, start), length);
        if (has_runs)
            accumulators_settle(&nest->accumulators);
        return;
    }
    KirValue *first = kir_integer(builder, KIR_I64, 0),
             *limit = kir_integer(builder, KIR_I64, count);
    if (is_shared) {
        first = kir_binary(builder, KIR_MAX,
                           kir_binary_integer(builder, KIR_SUB, nest->begin, start / block), first);
        limit = kir_binary(builder, KIR_MIN,
                           kir_binary_integer(builder, KIR_SUB, nest->end, start / block), limit);
    }

    const ElementVariable *variables = accumulators_declare(&nest->accumulators);
    if (has_runs)
        tally_for_runs(builder, &first, &limit,
                       tally_run_length(nest->fusion->hero->op,
                                        terms_over(nest->schedule, level, axis->unroll)));
    /* With a single block nothing depends on the counter, and only a branch keeps loads inside. */
    if (count == 1)
        kir_if(builder, kir_compare(builder, KIR_LT, first, limit));
    KirValue *counter = count == 1 ? NULL : kir_for(builder, first, limit, 1);
    accumulators_read(&nest->accumulators, variables);
    emit_block(nest, level, sites,
               index_scale(space, index_counter(space, counter, count, level), block, start),
               length);
    end_carrying(nest, variables);
    if (has_runs) {
        accumulators_settle(&nest->accumulators);
        end_carrying(nest, variables);
    }
}

static void emit_segments(Nest *nest, int level, Sites sites)
{
    if (level == nest->schedule->axes.count) {
        emit_body(nest, sites);
        return;
    }
    const LoopAxis *axis = &nest->schedule->axes.at[level];
    int64_t block = axis_block(axis), start = 0;
    for (int i = 0; i <= axis->cuts.count; i++) {
        int64_t limit = i < axis->cuts.count ? axis->cuts.at[i] : axis->size;
        int64_t rest = (limit - start) % block;
        if (limit - start >= block)
            emit_blocks(nest, level, sites, start, (limit - start) / block, block);
        if (rest > 0)
            emit_blocks(nest, level, sites, limit - rest, 1, rest);
        start = limit;
    }
}

static const Index *reduced_offset(Nest *nest, NestSite site)
{
    IndexSpace *space = &nest->emitter.space;
    const HloInstruction *reduce = nest->fusion->hero;
    Shape domain = nest->fusion->domain;
    const Index **indices = index_unflatten(space, domain, site.position);
    for (int d = 0, kept = 0; d < domain.rank; d++)
        if (int_list_find(reduce->attributes.dimensions, d) < 0)
            indices[kept++] = indices[d];
    return index_flatten(
        space, shape_is_tuple(reduce->shape) ? reduce->shape.elements[0] : reduce->shape, indices);
}

static void emit_folds(Nest *nest, int level, Sites sites)
{
    nest->accumulators.terms = terms_over(nest->schedule, level - 1, 1);
    accumulators_open(&nest->accumulators, sites.count);
    for (int s = 0; s < sites.count; s++)
        sites.at[s].owner = s;
    emit_segments(nest, level, sites);
    if (nest->fusion->kind == FUSION_REDUCE) {
        const Index **offsets = ARENA_ARRAY(nest->emitter.space.arena, const Index *, sites.count);
        for (int s = 0; s < sites.count; s++)
            offsets[s] = reduced_offset(nest, sites.at[s]);
        accumulators_close(&nest->accumulators, offsets);
    }
    nest->accumulators.values = NULL;
}

static void emit_own_window(Nest *nest, int level, NestSite site)
{
    KirBuilder *builder = nest->emitter.space.builder;
    int64_t parts = nest->begin ? nest->schedule->target_parts : 0;
    if (parts > 0)
        kir_if(builder, scatter_lands_in(&nest->emitter, nest->fusion->hero,
                                         point_of(nest, nest->fusion->domain, site), parts,
                                         nest->begin, nest->end));
    emit_segments(nest, level, (Sites){&site, 1});
    if (parts > 0)
        kir_end(builder);
}

/* The site some way further along an axis, or at its end. */
static NestSite site_ahead(Nest *nest, NestSite site, const LoopAxis *axis, int64_t distance)
{
    IndexSpace *space = &nest->emitter.space;
    const Index *steps = index_divide(space, site.position, axis->weight).quotient;
    const Index *here = index_divide(space, steps, axis->size).remainder;
    KirValue *there = index_value(space, index_scale(space, here, 1, distance));
    there = kir_binary_integer(space->builder, KIR_MIN, there, axis->size - 1);
    site.position = index_add(space, index_add(space, site.position, here, -axis->weight),
                              index_opaque(space, there, axis->size, 1, 0), axis->weight);
    return site;
}

/* The site is where a scatter's window begins, and `level` is its first axis. */
static void emit_window(Nest *nest, int level, NestSite site)
{
    const Schedule *schedule = nest->schedule;
    if (schedule->lookahead > 0) {
        nest->only_fetches = true;
        emit_own_window(nest, level,
                        site_ahead(nest, site, &schedule->axes.at[level - 1], schedule->lookahead));
        nest->only_fetches = false;
    }
    emit_own_window(nest, level, site);
}

static bool begins_window(const Schedule *schedule, int level)
{
    return (schedule->lookahead > 0 || schedule->target_parts > 0) && level > 0 &&
           level < schedule->axes.count && schedule->axes.at[level].is_inner &&
           !schedule->axes.at[level - 1].is_inner;
}

static void emit_axis(Nest *nest, int level, Sites sites)
{
    bool is_inner = level == nest->schedule->axes.count || nest->schedule->axes.at[level].is_inner;
    if (is_inner && nest->accumulators.folds.count > 0 && !nest->accumulators.values)
        emit_folds(nest, level, sites);
    else if (begins_window(nest->schedule, level))
        for (int s = 0; s < sites.count; s++)
            emit_window(nest, level, sites.at[s]);
    else
        emit_segments(nest, level, sites);
}

static void emit_from(Nest *nest, const Index *position)
{
    const Fusion *fusion = nest->fusion = &nest->schedule->fusion;
    nest->weave.emitter = &nest->emitter;
    nest->accumulators = (Accumulators){&nest->emitter, .slots = nest->schedule->slots};
    for (int i = 0; i < fusion->output_count; i++) {
        FusionKind kind = fusion_kind_of(fusion->outputs[i]);
        if (kind == FUSION_REDUCE || kind == FUSION_SCAN)
            accumulators_add_fold(&nest->accumulators, fusion->outputs[i], nest->results + i);
    }
    nest->accumulators.across_lanes = schedule_has_inner_lanes(nest->schedule);
    if (nest->schedule->keeps_last_window)
        nest->last_window =
            scatter_keep_last(nest->emitter.space.builder, fusion->hero->shape.type,
                              nest->accumulators.across_lanes ? nest->schedule->vector.lanes : 1);
    if (nest->schedule->interleave)
        find_direct_instructions(nest);
    emit_axis(nest, 0, (Sites){&(NestSite){position, 1, 0, -1}, 1});
}

void nest_emit(KirBuilder *builder, const Schedule *schedule, Array *const *operands,
               Array *const *results, KirValue *begin, KirValue *end)
{
    bool branches = schedule->branches_at_edges;
    for (int i = 0; i < schedule->fusion.body->parameters.count; i++) {
        branches &= !operands[i]->is_stale;
        operands[i]->is_transposed =
            i < MOST_TRANSPOSED && (schedule->transposed_parameters >> i & 1);
        operands[i]->fetch_distance = i == schedule->weights ? schedule->weights_ahead : 0;
    }
    Nest nest = {schedule, NULL,  {{kir_arena(builder), builder, schedule->vector}, operands},
                 results,  begin, end};
    nest.emitter.branches_at_edges = branches;
    emit_from(&nest, index_constant(&nest.emitter.space, 0));
}

Survey nest_survey(Arena *arena, const Fusion *fusion, const LoopAxis *axes, int axis_count)
{
    Survey survey = {0};
    Schedule schedule = {*fusion, .vector = {KIR_I32, 1}, .slots = 1};
    KirBuilder *builder = kir_builder_create(arena, "survey");
    Nest nest = {&schedule,
                 NULL,
                 {{arena, builder, schedule.vector}, NULL, &survey},
                 ARENA_ARRAY(arena, Array *, shape_leaf_count(fusion->body->root->shape))};
    IndexSpace *space = &nest.emitter.space;
    const Index *position = index_constant(space, 0);
    for (int a = 0; a < axis_count; a++)
        position =
            index_add(space, position, index_counter(space, NULL, axes[a].size, a), axes[a].weight);
    emit_from(&nest, position);
    return survey;
}
