/* The schedule of a product whose weights stream from memory: see fusion/stream.h. Its few rows are
 * unrolled whole, so that each weight is loaded and converted once for all of them. */
#include "cpu/fused/scheduler.h"

/* Estimates. To fit them, time one row against a few hundred megabytes of weights. Along the depth,
 * a kernel reads several rows of weights side by side. Across it, it reads a few vectors of each.
 */
enum {
    ROWS_AT_ONCE = 4,
    BYTES_AHEAD_ALONG = 2048,
    FEWEST_SPREAD = 64,
    VECTORS_AT_ONCE = 8,
    BYTES_AHEAD_ACROSS = 512,
    REGISTERS_PER_ACCUMULATOR = 2, /* which leaves half of them free */
};

/* The read of the largest array. */
static int find_weights(const Scheduler *scheduler)
{
    const Survey *survey = &scheduler->domain.survey;
    HloInstructions parameters = scheduler->schedule->fusion.body->parameters;
    int64_t largest = 0;
    int weights = -1;
    for (int i = 0; i < survey->accesses.count; i++) {
        int parameter = survey->accesses.at[i].parameter;
        int64_t count = parameter < 0 ? 0 : shape_element_count(parameters.at[parameter]->shape);
        if (count > largest) {
            largest = count;
            weights = i;
        }
    }
    return weights;
}

/* Memory comes fastest as a few streams that each run straight on, which neighbouring rows are not.
 * So the axis is cut into equal parts, and a row is taken from each. */
static bool spread_rows(Scheduler *scheduler, Arena *arena, int a, int parts)
{
    Domain *domain = &scheduler->domain;
    LoopAxis *axis = axis_at(scheduler, a);
    if (parts < 2 || axis->size % parts != 0 || axis->size < FEWEST_SPREAD ||
        axis->cuts.count > 0 || scheduler->body * scheduler->copies * parts > LARGEST_CODE)
        return false;
    axis->size /= parts;
    SurveyedAxis spread = domain->axes.at[a];
    spread.axis.weight *= axis->size;
    spread.axis.size = spread.axis.unroll = parts;
    VECTOR_PUSH(arena, &domain->axes, spread);
    scheduler->copies *= parts;
    return true;
}

bool scheduler_plan_stream(Arena *arena, Scheduler *scheduler)
{
    Schedule *schedule = scheduler->schedule;
    const Fusion *fusion = &schedule->fusion;
    int vector = scheduler->vector, weights = find_weights(scheduler);
    if (!fusion_streams(fusion) || vector < 0 || weights < 0 ||
        stride_of(scheduler, vector, weights) != 1)
        return false;

    int accumulators = scheduler->target->vector_registers / REGISTERS_PER_ACCUMULATOR, column = -1;
    for (int a = 0; a < scheduler->domain.axes.count; a++) {
        LoopAxis *axis = axis_at(scheduler, a);
        if (axis->is_inner)
            continue;
        if (stride_of(scheduler, a, weights) != 0) {
            column = a;
        } else if (axis->size * scheduler->copies <= accumulators) {
            axis->cuts.count = 0;
            axis->unroll = (int)axis->size;
            scheduler->copies *= axis->unroll;
        }
    }
    bool along_depth = axis_at(scheduler, vector)->is_inner;
    int most = (int)min_int(along_depth ? ROWS_AT_ONCE : VECTORS_AT_ONCE,
                            accumulators / scheduler->copies);
    if (column >= 0 && !(along_depth && spread_rows(scheduler, arena, column, most)))
        scheduler_unroll(scheduler, along_depth ? column : vector, most, LARGEST_CODE);

    schedule->weights = scheduler->domain.survey.accesses.at[weights].parameter;
    schedule->weights_ahead = (along_depth ? BYTES_AHEAD_ALONG : BYTES_AHEAD_ACROSS) /
                              type_size(fusion->body->parameters.at[schedule->weights]->shape.type);
    return true;
}
