/* Chooses a schedule from a rough model of what each access costs along each axis. */
#include "cpu/fused/schedule.h"

#include <stdlib.h>

#include "base/integer.h"
#include "cpu/fused/axes.h"
#include "cpu/fused/weave.h"
#include "kernel/reducer.h"

enum {
    LARGEST_SHUFFLED_STRIDE = 4, /* beyond it, lanes are loaded and stored one by one */
    MOST_PIECES = 27,            /* of a domain, between its cuts */
    LARGEST_CODE = 4000,         /* in the model's instructions, for all the pieces together */
    LARGEST_UNROLLED_BODY = 160,
    LARGEST_JAMMED = MOST_WOVEN, /* elements inside the vector axis that are unrolled whole */
    SHORTEST_SHARED_WINDOW = 512,
    ENOUGH_BLOCKS = 32,       /* to share evenly among threads */
    HEAVY_BODY = 24,          /* has chains of dependent ops that outlast the processor's window */
    WORTH_MORE_CODE = 100000, /* cycles */
};

typedef struct {
    Schedule *schedule;
    const CpuTarget *target;
    Domain domain;
    Rows rows;
    int vector;   /* the axis, or -1 */
    int64_t body; /* instructions in one copy */
    int copies;   /* so far */
} Scheduler;

static Axis *axis_at(const Scheduler *scheduler, int a)
{
    return &scheduler->domain.axes.at[a].axis;
}

static int64_t stride_of(const Scheduler *scheduler, int a, int access)
{
    return scheduler->domain.axes.at[a].strides[access];
}

static bool folds(const Scheduler *scheduler)
{
    FusionKind kind = scheduler->schedule->fusion.kind;
    return kind == FUSION_REDUCE || kind == FUSION_SCAN;
}

/* Lanes */

static int widest_scalar(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    int width = shape_is_tuple(instruction->shape) ? 4 : element_width(instruction);
    if (instruction->callee_count > 0)
        width = (int)max_int(width, element_call_width(instruction->callees[0]));
    if (op == HLO_CONVOLUTION && type_size(type_real_part(fusion_sum_type(instruction))) == 8)
        return 8;
    return op == HLO_CUMULATIVE && reducer_of(instruction).type == TYPE_F64 ? 8 : width;
}

/* As many lanes as the widest value that differs between them leaves room for. */
static KirType widest_vector(const CpuTarget *target, const HloComputation *body)
{
    KirScalar index = KIR_I32;
    int width = 4;
    for (int i = 0; i < body->instructions.count; i++) {
        const HloInstruction *instruction = body->instructions.at[i];
        int64_t count = shape_element_count(fusion_domain_of(instruction));
        if (instruction->op == HLO_TUPLE || (count == 1 && instruction->callee_count == 0))
            continue;
        width = (int)max_int(width, widest_scalar(instruction));
        if (count >= 1 << 30)
            index = KIR_I64;
    }
    return (KirType){index, target->vector_bytes / (index == KIR_I64 ? 8 : width)};
}

/* The longest block that never straddles two strips. */
static int64_t longest_block(const Scheduler *scheduler, int a)
{
    if (a != 0 || scheduler->rows.count == 0)
        return INT32_MAX;
    int64_t strip = axis_at(scheduler, 0)->size / scheduler->rows.count * scheduler->rows.strip;
    return strip & -strip;
}

static int lanes_along(const Scheduler *scheduler, int a)
{
    int lanes = (int)min_int(scheduler->schedule->vector.lanes, longest_block(scheduler, a));
    while (lanes / 2 >= axis_at(scheduler, a)->size)
        lanes /= 2;
    return lanes;
}

static int64_t vector_count(const Axis *axis, int lanes)
{
    int64_t count = 0, start = 0;
    for (int i = 0; i <= axis->cuts.count; i++) {
        int64_t limit = i < axis->cuts.count ? axis->cuts.at[i] : axis->size;
        count += divide_up(limit - start, lanes);
        start = limit;
    }
    return count;
}

/* The axis along which a read that strides across `vector` is contiguous, if they can form tiles.
 */
static int tile_partner(const Scheduler *scheduler, int vector, int access)
{
    int64_t stride = stride_of(scheduler, vector, access);
    int lanes = lanes_along(scheduler, vector),
        parameter = scheduler->domain.survey.accesses.at[access].parameter;
    if (parameter < 0 || parameter >= 64 || stride == STRIDE_IRREGULAR ||
        llabs(stride) <= LARGEST_SHUFFLED_STRIDE || scheduler->body * lanes > LARGEST_CODE / 4 ||
        scheduler->schedule->fusion.kind == FUSION_SCATTER ||
        axis_at(scheduler, vector)->size < lanes)
        return -1;
    for (int a = 0; a < scheduler->domain.axes.count; a++)
        if (stride_of(scheduler, a, access) == 1 && axis_at(scheduler, a)->size >= lanes &&
            longest_block(scheduler, a) >= lanes && !scheduler->domain.axes.at[a].is_tested &&
            (!axis_at(scheduler, a)->is_inner || a == scheduler->domain.axes.count - 1))
            return a;
    return -1;
}

static double access_cycles(const Scheduler *scheduler, int vector, int access)
{
    AccessKind kind = scheduler->domain.survey.accesses.at[access].kind;
    int64_t stride = stride_of(scheduler, vector, access);
    double lanes = lanes_along(scheduler, vector), weight = kind == ACCESS_WRITE ? 2 : 1;
    if (stride == STRIDE_IRREGULAR)
        return kind == ACCESS_IOTA ? 6 : 6 + 1.5 * weight * lanes;
    if (stride == 0)
        return kind == ACCESS_WRITE ? 6 : 0.5; /* the write follows a sum across the lanes */
    if (kind == ACCESS_IOTA || stride == 1)
        return 1;
    if (llabs(stride) <= LARGEST_SHUFFLED_STRIDE)
        return 1.5 * weight * (double)llabs(stride);
    return tile_partner(scheduler, vector, access) >= 0 ? 6 : weight * lanes;
}

/* For the whole domain. `vector` may be -1. */
static double estimate_cycles(const Scheduler *scheduler, int vector)
{
    const Domain *domain = &scheduler->domain;
    double body = 1 + (double)domain->survey.cost, passes = 1;
    for (int i = 0; i < domain->survey.accesses.count; i++) {
        double cycles = vector < 0 ? 1 : access_cycles(scheduler, vector, i);
        for (int a = 0; a < domain->axes.count; a++)
            if (axis_at(scheduler, a)->is_inner && stride_of(scheduler, a, i) == 0)
                cycles /= (double)vector_count(axis_at(scheduler, a),
                                               a == vector ? lanes_along(scheduler, a) : 1);
        body += cycles;
    }
    for (int a = 0; a < domain->axes.count; a++)
        passes *= (double)vector_count(axis_at(scheduler, a),
                                       a == vector ? lanes_along(scheduler, a) : 1);
    return body * passes;
}

static void choose_vector_axis(Scheduler *scheduler)
{
    double best = estimate_cycles(scheduler, -1);
    for (int a = scheduler->domain.axes.count - 1; a >= 0; a--) {
        if (!axis_at(scheduler, a)->can_vectorize || lanes_along(scheduler, a) == 1)
            continue;
        double cycles = estimate_cycles(scheduler, a);
        if (cycles < best) {
            best = cycles;
            scheduler->vector = a;
        }
    }
    Schedule *schedule = scheduler->schedule;
    int lanes = scheduler->vector < 0 ? 1 : lanes_along(scheduler, scheduler->vector);
    schedule->vector.lanes = lanes;
    if (scheduler->vector >= 0)
        axis_at(scheduler, scheduler->vector)->lanes = lanes;
    schedule->cycles = best < 1e18 ? (int64_t)best / 2 + 1 : INT64_MAX / 2;
}

/* Cuts are kept from the inside out, for as long as the code stays small. The rest become masks. */
static void limit_cuts(Scheduler *scheduler)
{
    int64_t pieces = 1;
    for (int a = scheduler->domain.axes.count - 1; a >= 0; a--) {
        Axis *axis = axis_at(scheduler, a);
        int64_t more = pieces * (axis->cuts.count + 1);
        bool too_large =
            more > MOST_PIECES || (pieces > 1 && more * scheduler->body > LARGEST_CODE);
        if (too_large || (a == 0 && scheduler->rows.count > 0))
            axis->cuts.count = 0;
        else
            pieces = more;
    }
}

/* Unrolling */

/* Unrolls by a power of two, as far as `wanted`, the axis and the size of the code allow. */
static int unroll(Scheduler *scheduler, int a, int wanted, int64_t largest_body)
{
    Axis *axis = axis_at(scheduler, a);
    int factor = 1;
    while (2 * factor <= wanted && axis_block(axis) * factor < axis->size &&
           2 * axis_block(axis) * factor <= longest_block(scheduler, a) &&
           2 * scheduler->body * scheduler->copies * factor <= largest_body)
        factor *= 2;
    axis->unroll *= factor;
    scheduler->copies *= factor;
    return factor;
}

static bool choose_tiles(Scheduler *scheduler)
{
    Schedule *schedule = scheduler->schedule;
    const Survey *survey = &scheduler->domain.survey;
    uint64_t refused = 0;
    for (int i = 0; i < survey->accesses.count; i++) {
        int parameter = survey->accesses.at[i].parameter;
        int partner = tile_partner(scheduler, scheduler->vector, i);
        if (schedule->tile_axis < 0)
            schedule->tile_axis = partner;
        if (partner >= 0 && partner == schedule->tile_axis)
            schedule->transposed_parameters |= (uint64_t)1 << parameter;
        else if (parameter >= 0 && parameter < 64)
            refused |= (uint64_t)1 << parameter;
    }
    schedule->transposed_parameters &= ~refused;
    if (schedule->tile_axis >= 0)
        axis_at(scheduler, schedule->tile_axis)->unroll = schedule->vector.lanes;
    return schedule->tile_axis >= 0;
}

/* Whether an axis fills the gaps that some access leaves between its lanes. */
static bool fills_gaps(const Scheduler *scheduler, int a)
{
    for (int i = 0; i < scheduler->domain.survey.accesses.count; i++)
        if (stride_of(scheduler, a, i) == 1 &&
            stride_of(scheduler, scheduler->vector, i) == axis_at(scheduler, a)->size)
            return true;
    return false;
}

/* Short axes are unrolled whole, where that lets them share loads and stores. */
static void jam_short_axes(Scheduler *scheduler)
{
    bool inside_is_short = axis_at(scheduler, scheduler->vector)->weight <= LARGEST_JAMMED;
    for (int a = scheduler->domain.axes.count - 1; a >= 0; a--) {
        Axis *axis = axis_at(scheduler, a);
        int64_t copies = scheduler->copies * axis->size;
        bool pays = a > scheduler->vector ? inside_is_short
                                          : a < scheduler->vector && fills_gaps(scheduler, a);
        if (pays && axis->can_split && copies <= LARGEST_JAMMED &&
            (a > 0 || scheduler->rows.count == 0) && copies * scheduler->body <= LARGEST_CODE / 4) {
            axis->cuts.count = 0;
            axis->unroll = (int)axis->size;
            scheduler->copies = (int)copies;
        }
    }
}

/* The innermost axis on the given side that is not yet unrolled or vectorized, or -1. */
static int plain_axis(const Scheduler *scheduler, bool is_inner)
{
    for (int a = scheduler->domain.axes.count - 1; a >= 0; a--)
        if (axis_at(scheduler, a)->is_inner == is_inner && axis_block(axis_at(scheduler, a)) == 1)
            return a;
    return -1;
}

/* A fold waits for its own last step, so several must be under way at once. */
static void unroll_fold(Scheduler *scheduler)
{
    enum { FOLDS_AT_ONCE = 8, LONG_ROW = 32 };
    Schedule *schedule = scheduler->schedule;
    int vector = scheduler->vector, outer = plain_axis(scheduler, false);
    bool along_rows = vector >= 0 && axis_at(scheduler, vector)->is_inner;
    int64_t row = along_rows ? vector_count(axis_at(scheduler, vector), schedule->vector.lanes) : 0;
    if (vector >= 0 && !along_rows)
        unroll(scheduler, vector, FOLDS_AT_ONCE / scheduler->copies, LARGEST_UNROLLED_BODY);
    /* Short rows are summed across their lanes together, which shares the shuffles. */
    int rows = along_rows && row <= 2 ? schedule->vector.lanes : FOLDS_AT_ONCE / 2;
    if (outer >= 0 && row < LONG_ROW)
        unroll(scheduler, outer, rows / scheduler->copies, LARGEST_UNROLLED_BODY);

    int inner = along_rows ? vector : plain_axis(scheduler, true);
    if (inner >= 0 && axis_at(scheduler, inner)->can_vectorize)
        schedule->slots =
            unroll(scheduler, inner, FOLDS_AT_ONCE / 2 / scheduler->copies, LARGEST_UNROLLED_BODY);
}

static void unroll_map(Scheduler *scheduler)
{
    Schedule *schedule = scheduler->schedule;
    if (scheduler->vector < 0)
        return;
    bool is_heavy = scheduler->domain.survey.cost >= HEAVY_BODY;
    int wanted = is_heavy ? scheduler->target->vector_bytes / 16 : 2;
    if (schedule->cycles >= WORTH_MORE_CODE)
        unroll(scheduler, scheduler->vector, wanted / scheduler->copies, LARGEST_CODE / 4);
}

static void choose_unrolling(Scheduler *scheduler)
{
    if (scheduler->vector >= 0) {
        if (choose_tiles(scheduler))
            return;
        jam_short_axes(scheduler);
    }
    if (folds(scheduler))
        unroll_fold(scheduler);
    else if (scheduler->schedule->fusion.kind != FUSION_SCATTER)
        unroll_map(scheduler);
    scheduler->schedule->interleave = scheduler->domain.survey.cost >= HEAVY_BODY;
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

/* Each window is somewhere new, and its work is too long for the processor to see the next one. */
static void plan_windows(Scheduler *scheduler)
{
    enum { CACHED_BYTES = 512 << 10, BYTES_AHEAD = 2048, CYCLES_PER_PART = 4, MOST_PARTS = 16 };
    Schedule *schedule = scheduler->schedule;
    int64_t count = 1, window = 1;
    for (int a = 0; a < scheduler->domain.axes.count; a++)
        *(axis_at(scheduler, a)->is_inner ? &window : &count) *= axis_at(scheduler, a)->size;
    if (schedule->cycles < WORTH_MORE_CODE || count == 1 || scheduler->vector < 0 ||
        !axis_at(scheduler, scheduler->vector)->is_inner)
        return;

    int64_t largest = 0;
    HloInstructions parameters = schedule->fusion.body->parameters;
    for (int i = 0; i < parameters.count; i++)
        largest = max_int(largest, shape_byte_size(parameters.at[i]->shape));
    if (largest > CACHED_BYTES)
        schedule->lookahead =
            min_int(BYTES_AHEAD / (window * type_size(schedule->fusion.domain.type)), 16);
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
        const Axis *axis = axis_at(scheduler, a);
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
    schedule.vector = widest_vector(target, fusion.body);
    Scheduler scheduler = {&schedule, target, axes_of_dimensions(arena, &fusion, rows.count),
                           rows,      -1,     .copies = 1};
    axes_survey(arena, &fusion, &scheduler.domain);
    axes_simplify(arena, &fusion, &scheduler.domain, rows);
    scheduler.body = 1 + scheduler.domain.survey.cost + scheduler.domain.survey.accesses.count;

    limit_cuts(&scheduler);
    choose_vector_axis(&scheduler);
    choose_unrolling(&scheduler);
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

bool schedule_has_inner_lanes(const Schedule *schedule)
{
    for (int a = 0; a < schedule->axes.count; a++)
        if (schedule->axes.at[a].lanes > 1)
            return schedule->axes.at[a].is_inner;
    return false;
}

int64_t schedule_block_count(const Schedule *schedule)
{
    if (schedule->split_axis < 0)
        return max_int(schedule->target_parts, 1);
    const Axis *axis = &schedule->axes.at[schedule->split_axis];
    return divide_up(axis->size, axis_block(axis));
}
