/* What the files that choose a schedule share. They know an axis by its place in the domain. */
#pragma once

#include "base/integer.h"
#include "cpu/fused/axes.h"

/* The scheduler's model counts the simple instructions of a fusion's body, from element_op_cost(),
 * and adds what each access costs along the axis that fills the lanes. Its numbers, here and in the
 * files that include this one, are estimates for a recent x86 core, and were not fitted to timings.
 * Mostly they only rank the axes of one fusion. To fit one, change it, see which kernels differ in
 * `xla-host inspect --code`, and time those programs with bench/compare.py. */
enum {
    LARGEST_CODE = 4000,             /* instructions, for all the pieces together */
    LARGEST_BODY = LARGEST_CODE / 4, /* for the unrolled copies of one piece */
    WORTH_MORE_CODE = 100000,        /* cycles */
    WORTH_MOST_CODE = 10 * WORTH_MORE_CODE,
};

typedef struct {
    Arena *arena;
    Schedule *schedule;
    const CpuTarget *target;
    Domain domain;
    Rows rows;
    int vector;   /* the axis, or -1 */
    int64_t body; /* instructions in one copy */
    int copies;   /* so far */
} Scheduler;

static inline LoopAxis *axis_at(const Scheduler *scheduler, int a)
{
    return &scheduler->domain.axes.at[a].axis;
}

static inline int64_t stride_of(const Scheduler *scheduler, int a, int access)
{
    return scheduler->domain.axes.at[a].strides[access];
}

/* The longest block that never straddles two strips. */
static inline int64_t longest_block(const Scheduler *scheduler, int a)
{
    if (a != 0 || scheduler->rows.count == 0)
        return INT32_MAX;
    int64_t strip = axis_at(scheduler, 0)->size / scheduler->rows.count * scheduler->rows.strip;
    return strip & -strip;
}

/* How many vectors cover an axis, given that none crosses a cut. */
static inline int64_t vector_count(const LoopAxis *axis, int lanes)
{
    int64_t count = 0, start = 0;
    for (int i = 0; i <= axis->cuts.count; i++) {
        int64_t limit = i < axis->cuts.count ? axis->cuts.at[i] : axis->size;
        count += divide_up(limit - start, lanes);
        start = limit;
    }
    return count;
}

/* scheduler_lanes.c */

/* Also estimates the schedule's cycles. */
void scheduler_choose_vector_axis(Scheduler *scheduler);
/* The axis along which a read that strides across `vector` is contiguous, if the two can form
 * tiles; and else -1. */
int scheduler_tile_partner(const Scheduler *scheduler, int vector, int access);
/* How many vectors a block needs for the index to be a shared number plus a constant for each lane.
 * Zero if no few will do. */
int scheduler_vectors_in_period(const Scheduler *scheduler, int vector, const Index *index);

/* scheduler_stream.c */

/* If the fusion is a streamed product, unrolls it and returns true. */
bool scheduler_plan_stream(Arena *arena, Scheduler *scheduler);

/* scheduler_unroll.c */

/* Unrolls by a power of two, as far as `wanted`, the axis and the size of the code allow. */
int scheduler_unroll(Scheduler *scheduler, int a, int wanted, int64_t largest_body);
void scheduler_choose_unrolling(Scheduler *scheduler);
