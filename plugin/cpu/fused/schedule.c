/* Chooses a schedule: its cuts, its lanes, its unrolling, and then the axis that threads share. */
#include "cpu/fused/schedule.h"

#include "base/integer.h"
#include "cpu/fused/scheduler.h"

enum {
    MOST_PIECES = 33,             /* of a domain, between its cuts */
    MOST_INTERIORS = 16,          /* of an axis that has too many cuts */
    FEWEST_BRANCHING_CYCLES = 64, /* to repay a mispredicted branch */
    SHORTEST_SHARED_WINDOW = 512,
    ENOUGH_BLOCKS = 32, /* to share evenly among threads */
};

/* Cuts */

/* Keeps only the cuts beside a stretch of at least `shortest`: an interior, between thin edges. */
static void merge_short_stretches(Arena *arena, LoopAxis *axis, int64_t shortest)
{
    axis->cuts.at = ARENA_COPY(arena, axis->cuts.at, axis->cuts.capacity);
    int count = 0;
    int64_t previous = 0;
    for (int i = 0; i < axis->cuts.count; i++) {
        int64_t cut = axis->cuts.at[i],
                next = i + 1 < axis->cuts.count ? axis->cuts.at[i + 1] : axis->size;
        if (cut - previous >= shortest || next - cut >= shortest)
            axis->cuts.at[count++] = cut;
        previous = cut;
    }
    axis->cuts.count = count;
}

/* Whether one stretch is nearly all of the axis, as under a window. */
static bool has_thin_edges(const LoopAxis *axis)
{
    for (int i = 0; i <= axis->cuts.count; i++) {
        int64_t start = i > 0 ? axis->cuts.at[i - 1] : 0,
                limit = i < axis->cuts.count ? axis->cuts.at[i] : axis->size;
        if (axis->size - (limit - start) <= axis->size / 8)
            return true;
    }
    return false;
}

/* Cuts are kept from the inside out, for as long as the code stays small. The tests that the others
 * would have decided are made at run time. */
static void limit_cuts(Arena *arena, Scheduler *scheduler)
{
    int64_t pieces = 1;
    for (int a = scheduler->domain.axes.count - 1; a >= 0; a--) {
        LoopAxis *axis = axis_at(scheduler, a);
        int64_t room = MOST_PIECES / pieces;
        if (pieces > 1)
            room = min_int(room, LARGEST_CODE / (pieces * scheduler->body));
        if (a == 0 && scheduler->rows.count > 0)
            axis->cuts.count = 0;
        if (axis->cuts.count > 2 && has_thin_edges(axis))
            merge_short_stretches(arena, axis, axis->size / 2);
        if (axis->cuts.count >= room)
            merge_short_stretches(arena, axis, axis->size / MOST_INTERIORS + 1);
        if (axis->cuts.count >= room)
            axis->cuts.count = 0;
        pieces *= axis->cuts.count + 1;
    }
}

/* A vector whose place is known takes constant masks, which cost less than the partial vectors on
 * both sides of a cut would. So each vector that holds a cut becomes a piece of its own. */
static void align_cuts(Arena *arena, LoopAxis *axis)
{
    LoopAxis exact = *axis;
    axis->cuts = (LoopAxis){0}.cuts;
    for (int i = 0; i < exact.cuts.count; i++) {
        axes_add_cut(arena, axis, exact.cuts.at[i] / axis->lanes * axis->lanes);
        axes_add_cut(arena, axis, round_up(exact.cuts.at[i], axis->lanes));
    }
}

/* The choice depends on the cuts that can be kept, and then leaves room for more of them. */
static void choose_lanes_and_cuts(Arena *arena, Scheduler *scheduler)
{
    const SurveyedAxis *surveyed =
        ARENA_COPY(arena, scheduler->domain.axes.at, scheduler->domain.axes.count);
    limit_cuts(arena, scheduler);
    scheduler_choose_vector_axis(scheduler);
    if (scheduler->vector < 0)
        return;
    for (int a = 0; a < scheduler->domain.axes.count; a++)
        axis_at(scheduler, a)->cuts = surveyed[a].axis.cuts;
    align_cuts(arena, axis_at(scheduler, scheduler->vector));
    limit_cuts(arena, scheduler);
}

/* Scatters */

/* Whether two windows are always the same or apart, so that each element has one owner. */
static bool windows_tile(const Scheduler *scheduler)
{
    for (int a = 0; a < scheduler->domain.axes.count; a++)
        if (axis_at(scheduler, a)->is_inner && !axis_at(scheduler, a)->can_split)
            return false;
    return true;
}

/* Whether a window of so many elements is one element or one vector. */
static bool is_one_piece(const Scheduler *scheduler, int64_t window)
{
    if (window == 1 || scheduler->vector < 0)
        return window == 1;
    const LoopAxis *axis = axis_at(scheduler, scheduler->vector);
    return axis->is_inner && axis->cuts.count == 0 && axis->size == window &&
           window <= axis->lanes && windows_tile(scheduler);
}

/* Such a window is only a few instructions, so the loop's own are worth sharing among several. */
static void plan_short_windows(Scheduler *scheduler)
{
    enum { WINDOWS_AT_ONCE = 4 };
    Schedule *schedule = scheduler->schedule;
    const HloInstruction *scatter = schedule->fusion.hero;
    schedule->keeps_last_window = scatter->operand_count == 3 &&
                                  scatter->attributes.indexing->indices_are_sorted &&
                                  scatter->callees[0]->root->op != HLO_PARAMETER;
    int last = scheduler->domain.axes.count - 1;
    while (last >= 0 && axis_at(scheduler, last)->is_inner)
        last--;
    if (schedule->cycles >= WORTH_MORE_CODE && last >= 0 && last != scheduler->vector &&
        scheduler->copies == 1)
        scheduler_unroll(scheduler, last, WINDOWS_AT_ONCE, LARGEST_BODY);
}

/* Each window is somewhere new, and its work is too long for the processor to see the next one. */
static void plan_windows(Scheduler *scheduler)
{
    enum { CACHED_BYTES = 512 << 10, BYTES_AHEAD = 2048, MOST_WINDOWS_AHEAD = 16 };
    enum { FAR_BYTES = 4 << 20 }; /* of a target whose short windows are worth fetching */
    enum { CYCLES_PER_PART = 4, MOST_PARTS = 16 };
    Schedule *schedule = scheduler->schedule;
    int64_t count = 1, window = 1;
    for (int a = 0; a < scheduler->domain.axes.count; a++)
        *(axis_at(scheduler, a)->is_inner ? &window : &count) *= axis_at(scheduler, a)->size;
    bool is_short = is_one_piece(scheduler, window);
    if (is_short)
        plan_short_windows(scheduler);
    if (schedule->cycles < WORTH_MORE_CODE || count == 1 || scheduler->vector < 0 ||
        !axis_at(scheduler, scheduler->vector)->is_inner)
        return;

    int64_t largest = 0;
    HloInstructions parameters = schedule->fusion.body->parameters;
    for (int i = 0; i < parameters.count; i++)
        largest = max_int(largest, shape_byte_size(parameters.at[i]->shape));
    if (largest > CACHED_BYTES &&
        (!is_short || shape_byte_size(parameters.at[0]->shape) > FAR_BYTES))
        schedule->lookahead = min_int(
            BYTES_AHEAD / (window * type_size(schedule->fusion.domain.type)), MOST_WINDOWS_AHEAD);
    int64_t parts = min_int(schedule->cycles / count / CYCLES_PER_PART, MOST_PARTS);
    if (schedule->split_axis < 0 && parts > 1 && windows_tile(scheduler))
        schedule->target_parts = parts;
}

/* Order */

static int choose_split_axis(const Scheduler *scheduler)
{
    if (scheduler->rows.count > 0)
        return 0;
    int best = -1;
    int64_t most = 1;
    for (int a = 0; a < scheduler->domain.axes.count && most < ENOUGH_BLOCKS; a++) {
        const LoopAxis *axis = axis_at(scheduler, a);
        int64_t blocks = divide_up(axis->size, axis_block(axis));
        /* Threads that took parts of a short window would fight over its cache lines. */
        bool is_short_window = axis->is_inner && axis->size * axis->weight < SHORTEST_SHARED_WINDOW;
        if (axis->can_split && !is_short_window && blocks > most) {
            best = a;
            most = blocks;
        }
    }
    return best;
}

static void order_axes(Arena *arena, const Domain *domain, Schedule *schedule)
{
    int split_axis = schedule->split_axis, tile_axis = schedule->tile_axis;
    for (int is_inner = 0; is_inner < 2; is_inner++) {
        for (int a = 0; a < domain->axes.count; a++) {
            if (domain->axes.at[a].axis.is_inner != is_inner)
                continue;
            if (a == split_axis)
                schedule->split_axis = schedule->axes.count;
            if (a == tile_axis)
                schedule->tile_axis = schedule->axes.count;
            VECTOR_PUSH(arena, &schedule->axes, domain->axes.at[a].axis);
        }
    }
}

static Schedule plain_schedule(Fusion fusion)
{
    return (Schedule){fusion, .vector = {KIR_I32, 1}, .split_axis = -1, .tile_axis = -1,
                      .slots = 1};
}

Schedule schedule_choose(Arena *arena, const CpuTarget *target, Fusion fusion, Rows rows)
{
    Schedule schedule = plain_schedule(fusion);
    schedule.vector = schedule_widest_vector(arena, target, fusion.body);
    Scheduler scheduler = {
        arena, &schedule, target,     axes_of_dimensions(arena, &fusion, rows.count),
        rows,  -1,        .copies = 1};
    axes_survey(arena, &fusion, &scheduler.domain);
    axes_simplify(arena, &fusion, &scheduler.domain, rows);
    scheduler.body = 1 + scheduler.domain.survey.cost + scheduler.domain.survey.accesses.count;

    choose_lanes_and_cuts(arena, &scheduler);
    if (!scheduler_plan_stream(arena, &scheduler)) {
        scheduler_choose_unrolling(&scheduler);
        schedule.branches_at_edges =
            schedule.tile_axis < 0 && schedule.cycles >= FEWEST_BRANCHING_CYCLES;
    }
    schedule.split_axis = choose_split_axis(&scheduler);
    if (fusion.kind == FUSION_SCATTER)
        plan_windows(&scheduler);
    order_axes(arena, &scheduler.domain, &schedule);
    return schedule;
}

Schedule schedule_unrolled(Arena *arena, Fusion fusion)
{
    Schedule schedule = plain_schedule(fusion);
    Domain domain = axes_of_dimensions(arena, &fusion, 0);
    for (int a = 0; a < domain.axes.count; a++)
        domain.axes.at[a].axis.unroll = (int)domain.axes.at[a].axis.size;
    order_axes(arena, &domain, &schedule);
    return schedule;
}

int64_t schedule_block_count(const Schedule *schedule)
{
    if (schedule->split_axis < 0)
        return max_int(schedule->target_parts, 1);
    const LoopAxis *axis = &schedule->axes.at[schedule->split_axis];
    return divide_up(axis->size, axis_block(axis));
}
