/* Which axis fills the vector lanes, by a rough model of what each access costs along each. */
#include <stdlib.h>

#include "cpu/fused/scheduler.h"
#include "emit/reducer.h"
#include "hlo/analysis/contraction.h"

enum { LARGEST_SHUFFLED_STRIDE = 4 }; /* beyond it, lanes are loaded and stored one by one */

/* In instructions, for one vector. A contiguous access counts one, and a write counts WRITE_FACTOR
 * times a read wherever it is done in pieces. */
enum {
    IRREGULAR_OFFSETS_COST = 6, /* of computing each lane's index */
    SUM_ACROSS_LANES_COST = 6,  /* before a write that all the lanes share */
    TILE_COST = 6,              /* one vector's share of transposing a square tile */
    WRITE_FACTOR = 2,
    INSTRUCTIONS_PER_CYCLE = 2,
};
static const double broadcast_cost = 0.5;
static const double gathered_lane_cost = 1.5;
static const double shuffled_vector_cost = 1.5; /* of each vector that a small stride spans */

/* From this many elements on, an index needs 64 bits. */
enum { FEWEST_FOR_WIDE_INDICES = 1 << 30 };

static int widest_scalar(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    int width = shape_is_tuple(instruction->shape) ? 4 : element_width(instruction);
    if (instruction->callee_count > 0)
        width = (int)max_int(width, element_call_width(instruction->callees[0]));
    if (op == HLO_CONVOLUTION && type_size(type_real_part(contraction_sum_type(instruction))) == 8)
        return 8;
    bool folds = op == HLO_CUMULATIVE || op == HLO_REDUCE || op == HLO_REDUCE_WINDOW;
    return folds && reducer_of(instruction).type == TYPE_F64 ? 8 : width;
}

/* By id, the arrays that are read only on the way to a single element, as a loop's inputs are. */
static const bool *find_scalar_sources(Arena *arena, const HloComputation *body)
{
    bool *is_source = ARENA_ARRAY(arena, bool, body->instructions.count);
    memset(is_source, true, body->instructions.count);
    is_source[body->root->id] = false;
    for (int i = body->instructions.count - 1; i >= 0; i--) {
        const HloInstruction *user = body->instructions.at[i];
        bool is_scalar = is_source[i] ||
                         (user->op == HLO_DYNAMIC_SLICE && shape_element_count(user->shape) == 1);
        for (int k = 0; k < user->operand_count; k++)
            is_source[user->operands[k]->id] &= is_scalar;
    }
    return is_source;
}

KirType schedule_widest_vector(Arena *arena, const CpuTarget *target, const HloComputation *body)
{
    KirScalar index = KIR_I32;
    int width = 4;
    const bool *is_scalar_source = find_scalar_sources(arena, body);
    for (int i = 0; i < body->instructions.count; i++) {
        const HloInstruction *instruction = body->instructions.at[i];
        int64_t count = shape_element_count(fusion_domain_of(instruction));
        if (instruction->op == HLO_TUPLE || is_scalar_source[i] ||
            (count == 1 && instruction->callee_count == 0))
            continue;
        width = (int)max_int(width, widest_scalar(instruction));
        if (count >= FEWEST_FOR_WIDE_INDICES)
            index = KIR_I64;
    }
    return (KirType){index, target->vector_bytes / (index == KIR_I64 ? 8 : width)};
}

static int lanes_along(const Scheduler *scheduler, int a)
{
    int lanes = (int)min_int(scheduler->schedule->vector.lanes, longest_block(scheduler, a));
    while (lanes / 2 >= axis_at(scheduler, a)->size)
        lanes /= 2;
    return lanes;
}

int scheduler_tile_partner(const Scheduler *scheduler, int vector, int access)
{
    int64_t stride = stride_of(scheduler, vector, access);
    int lanes = lanes_along(scheduler, vector),
        parameter = scheduler->domain.survey.accesses.at[access].parameter;
    if (parameter < 0 || parameter >= MOST_TRANSPOSED || stride == STRIDE_IRREGULAR ||
        llabs(stride) <= LARGEST_SHUFFLED_STRIDE || scheduler->body * lanes > LARGEST_BODY ||
        scheduler->schedule->fusion.kind == FUSION_SCATTER ||
        axis_at(scheduler, vector)->size < lanes ||
        scheduler->domain.axes.at[vector].has_moving_edges)
        return -1;
    for (int a = 0; a < scheduler->domain.axes.count; a++)
        if (stride_of(scheduler, a, access) == 1 && axis_at(scheduler, a)->size >= lanes &&
            longest_block(scheduler, a) >= lanes && !scheduler->domain.axes.at[a].is_tested &&
            (!axis_at(scheduler, a)->is_inner || a == scheduler->domain.axes.count - 1))
            return a;
    return -1;
}

int scheduler_vectors_in_period(const Scheduler *scheduler, int vector, const Index *index)
{
    enum { MOST_VECTORS = 7 };
    int64_t period = axes_period(index, vector);
    int64_t vectors = period / greatest_common_divisor(period, lanes_along(scheduler, vector));
    bool is_in_strips = vector == 0 && scheduler->rows.count > 0;
    bool fits = vectors <= MOST_VECTORS && !is_in_strips &&
                vectors * scheduler->body <= LARGEST_BODY &&
                scheduler->schedule->fusion.kind != FUSION_SCATTER;
    return vectors == 1 || fits ? (int)vectors : 0;
}

static double access_cost(const Scheduler *scheduler, int vector, int access)
{
    AccessKind kind = scheduler->domain.survey.accesses.at[access].kind;
    int64_t stride = stride_of(scheduler, vector, access);
    double lanes = lanes_along(scheduler, vector), weight = kind == ACCESS_WRITE ? WRITE_FACTOR : 1;
    const Index *offset = scheduler->domain.survey.accesses.at[access].offset;
    if (stride == STRIDE_IRREGULAR && kind != ACCESS_WRITE &&
        scheduler_vectors_in_period(scheduler, vector, offset) > 0)
        return shuffled_vector_cost;
    if (stride == STRIDE_IRREGULAR)
        return IRREGULAR_OFFSETS_COST +
               (kind == ACCESS_IOTA ? 0 : gathered_lane_cost * weight * lanes);
    if (stride == 0)
        return kind == ACCESS_WRITE ? SUM_ACROSS_LANES_COST : broadcast_cost;
    if (kind == ACCESS_IOTA || stride == 1)
        return 1;
    if (llabs(stride) <= LARGEST_SHUFFLED_STRIDE)
        return shuffled_vector_cost * weight * (double)llabs(stride);
    return scheduler_tile_partner(scheduler, vector, access) >= 0 ? TILE_COST : weight * lanes;
}

/* For the whole domain. `vector` may be -1. */
static double estimate_cost(const Scheduler *scheduler, int vector)
{
    const Domain *domain = &scheduler->domain;
    double body = 1 + (double)domain->survey.cost, passes = 1;
    for (int i = 0; i < domain->survey.accesses.count; i++) {
        double cost = vector < 0 ? 1 : access_cost(scheduler, vector, i);
        for (int a = 0; a < domain->axes.count; a++)
            if (axis_at(scheduler, a)->is_inner && stride_of(scheduler, a, i) == 0)
                cost /= (double)vector_count(axis_at(scheduler, a),
                                             a == vector ? lanes_along(scheduler, a) : 1);
        body += cost;
    }
    for (int a = 0; a < domain->axes.count; a++)
        passes *= (double)vector_count(axis_at(scheduler, a),
                                       a == vector ? lanes_along(scheduler, a) : 1);
    return body * passes;
}

void scheduler_choose_vector_axis(Scheduler *scheduler)
{
    double best = estimate_cost(scheduler, -1);
    for (int a = scheduler->domain.axes.count - 1; a >= 0; a--) {
        if (!axis_at(scheduler, a)->can_vectorize || lanes_along(scheduler, a) == 1)
            continue;
        double cost = estimate_cost(scheduler, a);
        if (cost < best) {
            best = cost;
            scheduler->vector = a;
        }
    }
    Schedule *schedule = scheduler->schedule;
    int lanes = scheduler->vector < 0 ? 1 : lanes_along(scheduler, scheduler->vector);
    schedule->vector.lanes = lanes;
    if (scheduler->vector >= 0)
        axis_at(scheduler, scheduler->vector)->lanes = lanes;
    schedule->cycles = best < 1e18 ? (int64_t)best / INSTRUCTIONS_PER_CYCLE + 1 : INT64_MAX / 2;
}
