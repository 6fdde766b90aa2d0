/* Which axes are unrolled, and how far: into tiles for a transpose, whole if they are short, and
 * otherwise to keep several chains of dependent ops under way. */
#include "cpu/fused/scheduler.h"
#include "cpu/fused/weave.h"
#include "emit/element/element.h"

enum {
    LARGEST_UNROLLED_BODY = 160,
    LARGEST_JAMMED = MOST_WOVEN, /* elements inside the vector axis that are unrolled whole */
    HEAVY_BODY = 24, /* has chains of dependent ops that outlast the processor's window */
    LIGHT_COPIES = 2,
    REGISTERS_PER_HEAVY_COPY = 8, /* a heavy body gets a copy for each so many */
};

static bool folds(const Scheduler *scheduler)
{
    FusionKind kind = scheduler->schedule->fusion.kind;
    return kind == FUSION_REDUCE || kind == FUSION_SCAN;
}

int scheduler_unroll(Scheduler *scheduler, int a, int wanted, int64_t largest_body)
{
    LoopAxis *axis = axis_at(scheduler, a);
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
        int partner = scheduler_tile_partner(scheduler, scheduler->vector, i);
        if (schedule->tile_axis < 0)
            schedule->tile_axis = partner;
        if (partner >= 0 && partner == schedule->tile_axis)
            schedule->transposed_parameters |= (uint64_t)1 << parameter;
        else if (parameter >= 0 && parameter < MOST_TRANSPOSED)
            refused |= (uint64_t)1 << parameter;
    }
    schedule->transposed_parameters &= ~refused;
    if (schedule->tile_axis >= 0)
        axis_at(scheduler, schedule->tile_axis)->unroll = schedule->vector.lanes;
    return schedule->tile_axis >= 0;
}

/* Makes the vector axis's block a whole period of a pattern, such as that of a pad's holes. */
static void unroll_period(Scheduler *scheduler)
{
    const Survey *survey = &scheduler->domain.survey;
    int64_t vectors = 1;
    for (int i = 0; i < survey->accesses.count + survey->thresholds.count; i++) {
        const Index *index = i < survey->accesses.count
                                 ? survey->accesses.at[i].offset
                                 : survey->thresholds.at[i - survey->accesses.count].index;
        vectors =
            max_int(vectors, scheduler_vectors_in_period(scheduler, scheduler->vector, index));
    }
    axis_at(scheduler, scheduler->vector)->unroll = scheduler->copies = (int)vectors;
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
        LoopAxis *axis = axis_at(scheduler, a);
        int64_t copies = scheduler->copies * axis->size;
        bool pays = a > scheduler->vector ? inside_is_short
                                          : a < scheduler->vector && fills_gaps(scheduler, a);
        if (pays && axis->can_split && copies <= LARGEST_JAMMED &&
            (a > 0 || scheduler->rows.count == 0) && copies * scheduler->body <= LARGEST_BODY) {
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
    enum { FOLDS_AT_ONCE = 8, SHORT_ROW = 2, LONG_ROW = 32 }; /* rows count vectors */
    Schedule *schedule = scheduler->schedule;
    int vector = scheduler->vector, outer = plain_axis(scheduler, false);
    bool along_rows = vector >= 0 && axis_at(scheduler, vector)->is_inner;
    int64_t row = along_rows ? vector_count(axis_at(scheduler, vector), schedule->vector.lanes) : 0;
    if (vector >= 0 && !along_rows)
        scheduler_unroll(scheduler, vector, FOLDS_AT_ONCE / scheduler->copies,
                         LARGEST_UNROLLED_BODY);
    /* Short rows are summed across their lanes together, which shares the shuffles. */
    int rows = along_rows && row <= SHORT_ROW ? schedule->vector.lanes : FOLDS_AT_ONCE / 2;
    if (outer >= 0 && row < LONG_ROW)
        scheduler_unroll(scheduler, outer, rows / scheduler->copies, LARGEST_UNROLLED_BODY);

    int inner = along_rows ? vector : plain_axis(scheduler, true);
    if (inner >= 0 && axis_at(scheduler, inner)->can_vectorize)
        schedule->slots = scheduler_unroll(scheduler, inner, FOLDS_AT_ONCE / 2 / scheduler->copies,
                                           LARGEST_UNROLLED_BODY);
}

/* Whether most ops wait for one another, as the steps of an unrolled iteration do. */
static bool is_serial(const Scheduler *scheduler)
{
    enum { MOST_ABREAST = 3 };
    HloInstructions instructions = scheduler->schedule->fusion.body->instructions;
    int64_t *finish = ARENA_ARRAY(scheduler->arena, int64_t, instructions.count);
    int64_t total = 0, longest = 0;
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *instruction = instructions.at[i];
        int64_t cost = hlo_op_is(instruction->op, ELEMENTWISE) ? element_op_cost(instruction) : 0;
        for (int k = 0; k < instruction->operand_count; k++)
            finish[i] = max_int(finish[i], finish[instruction->operands[k]->id]);
        finish[i] += cost;
        total += cost;
        longest = max_int(longest, finish[i]);
    }
    return MOST_ABREAST * longest > total;
}

static void unroll_map(Scheduler *scheduler)
{
    Schedule *schedule = scheduler->schedule;
    if (scheduler->vector < 0)
        return;
    bool is_heavy = scheduler->domain.survey.cost >= HEAVY_BODY;
    int wanted =
        is_heavy ? scheduler->target->vector_registers / REGISTERS_PER_HEAVY_COPY : LIGHT_COPIES;
    if (schedule->cycles < WORTH_MORE_CODE)
        return;
    bool is_worth_most = schedule->cycles >= WORTH_MOST_CODE && is_heavy && is_serial(scheduler);
    scheduler_unroll(scheduler, scheduler->vector, wanted / scheduler->copies,
                     is_worth_most ? LARGEST_CODE : LARGEST_BODY);
    /* If the vector axis is too short to give the copies, the one around it does. */
    int outer = plain_axis(scheduler, false);
    if (outer >= 0 && outer < scheduler->vector && axis_at(scheduler, outer)->can_split)
        scheduler_unroll(scheduler, outer, wanted / scheduler->copies, LARGEST_BODY);
}

void scheduler_choose_unrolling(Scheduler *scheduler)
{
    if (scheduler->vector >= 0) {
        if (choose_tiles(scheduler))
            return;
        unroll_period(scheduler);
        jam_short_axes(scheduler);
    }
    if (folds(scheduler))
        unroll_fold(scheduler);
    else if (scheduler->schedule->fusion.kind != FUSION_SCATTER)
        unroll_map(scheduler);
    scheduler->schedule->interleave = scheduler->domain.survey.cost >= HEAVY_BODY;
}
