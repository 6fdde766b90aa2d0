/* Computes a web a strip at a time, so that its arrays stay in cache and take little memory. That
 * tiles attention, however it is spelled, and its gradient.
 *
 * Each visit becomes two loops. The outer one goes through the cuts that no sink sums across, so
 * its trips are independent. The inner one goes through the others, and adds up in a fixed order.
 */
#include "base/integer.h"
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "passes/passes.h"
#include "passes/strips/visit.h"

/* Computing an array again is slower than reading it back, so it is done only to save much memory.
 */
enum { SMALLEST_RECOMPUTED = 256 << 20, MOST_VISITS = 3 };

enum { OUTER_LOOP, INNER_LOOP, LOOP_COUNT };

typedef struct {
    const Web *web;
    const WebVisit *visit;
    int loop;
    unsigned cuts[LOOP_COUNT]; /* the set that each goes through */
} StripLoop;

/* What a loop hands on to its body: the inputs, then where the strip starts along each cut. */
static int given_count(const StripLoop *loop)
{
    return loop->visit->inputs.count + loop->web->cut_count;
}

/* The cuts that go through one of a piece's dimensions, or else those that it sums across. */
static unsigned cuts_of(const Web *web, const WebPiece *piece, bool summed)
{
    unsigned cuts = 0;
    for (int c = 0; c < web->cut_count; c++)
        if (piece->placement.at[c] != UNMAPPED && (piece->placement.at[c] >= SUMMED) == summed)
            cuts |= 1U << c;
    return cuts;
}

static Shape shape_after(HloBuilder *builder, const Web *web, const WebPiece *piece, unsigned cuts)
{
    Shape shape = piece->whole->shape;
    cuts &= cuts_of(web, piece, false);
    for (int c = 0; c < web->cut_count; c++)
        if (cuts >> c & 1)
            shape =
                shape_with_size(builder->arena, shape, piece->placement.at[c], web->cuts[c].width);
    if (cuts_of(web, piece, true))
        shape.type = contraction_sum_type(piece->whole);
    return shape;
}

static HloInstruction **corner_of(HloBuilder *builder, const Web *web, const WebPiece *piece,
                                  unsigned cuts, HloInstruction *const *starts)
{
    int rank = piece->whole->shape.rank;
    HloInstruction **corner = ARENA_ARRAY(builder->arena, HloInstruction *, rank);
    for (int d = 0; d < rank; d++)
        corner[d] = build_scalar(builder, TYPE_S64, 0);
    for (int c = 0; c < web->cut_count; c++)
        if (cuts >> c & 1)
            corner[piece->placement.at[c]] = starts[c];
    return corner;
}

static HloInstruction *cut_out(HloBuilder *builder, const Web *web, const WebPiece *input,
                               HloInstruction *array, HloInstruction *const *starts)
{
    unsigned cuts = cuts_of(web, input, false);
    Shape shape = shape_after(builder, web, input, cuts);
    return cuts ? hlo_dynamic_slice(builder, array, corner_of(builder, web, input, cuts, starts),
                                    (IntList){shape.rank, shape.dims})
                : array;
}

static void build_strip(HloBuilder *builder, const StripLoop *loop, HloInstruction *const *given,
                        HloInstruction **out_outputs)
{
    const WebVisit *visit = loop->visit;
    HloInstruction **values = ARENA_ARRAY(builder->arena, HloInstruction *, visit->pieces.count);
    for (int i = 0; i < visit->inputs.count; i++)
        values[visit->inputs.at[i]->id] = given[i];
    for (int i = 0; i < visit->pieces.count; i++) {
        const WebPiece *piece = visit->pieces.at[i];
        values[i] = values[i] ? values[i] : hlo_append(builder, *piece->whole);
        if (!piece->operands) {
            values[i] = cut_out(builder, loop->web, piece, values[i], given + visit->inputs.count);
            continue;
        }
        values[i]->shape = shape_after(builder, loop->web, piece, ~0U);
        for (int k = 0; k < values[i]->operand_count; k++)
            values[i]->operands[k] = values[piece->operands[k]->id];
    }
    for (int i = 0; i < visit->outputs.count; i++)
        out_outputs[i] = values[visit->outputs.at[i]->id];
}

static void build_loops(HloBuilder *builder, StripLoop loop, HloInstruction *const *given,
                        HloInstruction **out_outputs);

static void take_trip(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                      const void *context)
{
    StripLoop loop = *(const StripLoop *)context;
    const Web *web = loop.web;
    unsigned cuts = loop.cuts[loop.loop++];
    HloInstruction **given = ARENA_COPY(builder->arena, state, given_count(&loop));
    HloInstruction **starts = given + loop.visit->inputs.count,
                   **totals = state + given_count(&loop);
    for (int c = web->cut_count - 1; c >= 0; c--) {
        if (!(cuts >> c & 1))
            continue;
        starts[c] = build_with_constant(builder, HLO_REMAINDER, counter, web->cuts[c].count);
        starts[c] = build_with_constant(builder, HLO_MULTIPLY, starts[c], web->cuts[c].width);
        counter = build_with_constant(builder, HLO_DIVIDE, counter, web->cuts[c].count);
    }

    WebPieces outputs = loop.visit->outputs;
    HloInstruction **parts = ARENA_ARRAY(builder->arena, HloInstruction *, outputs.count);
    build_loops(builder, loop, given, parts);
    for (int i = 0; i < outputs.count; i++) {
        unsigned through = cuts & cuts_of(web, outputs.at[i], false);
        HloInstruction **corner = corner_of(builder, web, outputs.at[i], through, starts);
        if (cuts & cuts_of(web, outputs.at[i], true)) {
            HloInstruction *so_far =
                through ? hlo_dynamic_slice(builder, totals[i], corner, hlo_dims(parts[i]))
                        : totals[i];
            parts[i] = hlo_binary(builder, HLO_ADD, so_far, parts[i]);
        }
        totals[i] = through ? hlo_dynamic_update(builder, totals[i], parts[i], corner) : parts[i];
    }
}

/* Builds this loop and those inside it. The outputs are cut by the loops around it alone. */
static void build_loops(HloBuilder *builder, StripLoop loop, HloInstruction *const *given,
                        HloInstruction **out_outputs)
{
    while (loop.loop < LOOP_COUNT && !loop.cuts[loop.loop])
        loop.loop++;
    if (loop.loop == LOOP_COUNT) {
        build_strip(builder, &loop, given, out_outputs);
        return;
    }
    WebPieces outputs = loop.visit->outputs;
    int first_total = given_count(&loop), count = first_total + outputs.count;
    HloInstruction **state = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    memcpy(state, given, first_total * sizeof *state);
    unsigned around = loop.loop == INNER_LOOP ? loop.cuts[OUTER_LOOP] : 0;
    for (int i = 0; i < outputs.count; i++)
        state[first_total + i] =
            build_zeros(builder, shape_after(builder, loop.web, outputs.at[i], around));
    int64_t trips = 1;
    for (int c = 0; c < loop.web->cut_count; c++)
        trips *= loop.cuts[loop.loop] >> c & 1 ? loop.web->cuts[c].count : 1;

    build_loop(builder, trips, count, state, take_trip, &loop);
    if (loop.loop == OUTER_LOOP)
        state[0]->operands[0]->attributes.independent_trips = trips;
    memcpy(out_outputs, state + first_total, outputs.count * sizeof *state);
}

static void build_visit(HloBuilder *builder, const Web *web, const WebVisit *visit,
                        HloInstruction **replacements)
{
    StripLoop loop = {web, visit, OUTER_LOOP};
    for (int i = 0; i < visit->outputs.count; i++)
        loop.cuts[INNER_LOOP] |= cuts_of(web, visit->outputs.at[i], true);
    loop.cuts[OUTER_LOOP] = ((1U << web->cut_count) - 1) & ~loop.cuts[INNER_LOOP];

    HloInstruction **given = ARENA_ARRAY(web->arena, HloInstruction *, given_count(&loop));
    for (int i = 0; i < given_count(&loop); i++)
        given[i] = i < visit->inputs.count ? visit->inputs.at[i]->whole
                                           : build_scalar(builder, TYPE_S64, 0);
    HloInstruction **results = ARENA_ARRAY(web->arena, HloInstruction *, visit->outputs.count);
    build_loops(builder, loop, given, results);
    for (int i = 0; i < visit->outputs.count; i++) {
        const HloInstruction *sink = visit->outputs.at[i]->whole;
        replacements[sink->id] = hlo_convert(builder, results[i], sink->shape.type);
    }
}

static Status strip_web(Arena *scratch, HloComputation *computation, const HloInstruction *seed,
                        bool *out_changed)
{
    Web web;
    if (!web_find(scratch, computation, seed, &web))
        return STATUS_OK;
    WebVisits visits = web_plan_visits(&web);
    int most =
        shape_byte_size(seed->shape) < SMALLEST_RECOMPUTED || web_is_deep(seed) ? 1 : MOST_VISITS;
    if (visits.count == 0 || visits.count > most)
        return STATUS_OK;

    int count = computation->instructions.count;
    HloInstruction **replacements = ARENA_ARRAY(scratch, HloInstruction *, count);
    HloBuilder builder = hlo_builder(computation);
    builder.location = seed->location;
    for (int i = 0; i < visits.count; i++)
        build_visit(&builder, &web, &visits.at[i], replacements);
    TRY(hlo_builder_finish(&builder, computation->root));
    hlo_substitute(computation, count, replacements);
    *out_changed = true;
    return STATUS_OK;
}

static bool is_listed(const HloComputation *computation, const HloInstruction *instruction)
{
    return instruction->id >= 0 && instruction->id < computation->instructions.count &&
           computation->instructions.at[instruction->id] == instruction;
}

Status pass_strip_webs(HloModule *module, bool *out_changed)
{
    bool changed = false;
    for (int c = 0, count = module->computations.count; c < count; c++) {
        HloComputation *computation = module->computations.at[c];
        HloInstructions seeds = {0};
        for (int i = 0; i < computation->instructions.count; i++) {
            HloInstruction *instruction = computation->instructions.at[i];
            if (web_is_seed(instruction))
                VECTOR_PUSH(module->arena, &seeds, instruction);
            if (instruction->op == HLO_WHILE) /* a program's own word for it may be wrong */
                instruction->attributes.independent_trips = 0;
        }
        for (int i = 0; i < seeds.count; i++) {
            if (!is_listed(computation, seeds.at[i])) /* it was in an earlier seed's web */
                continue;
            Arena *scratch = arena_create_child(module->arena);
            TRY(strip_web(scratch, computation, seeds.at[i], &changed));
            arena_destroy(scratch);
        }
    }
    if (changed) {
        hlo_module_prune(module);
        *out_changed = true;
    }
    return STATUS_OK;
}
