/* What a loop would need as one kernel. Times are rough, and their unit is the lightest step:
 * little more than a barrier. */
#pragma once

#include "plan/control.h"

enum { STRETCH_TIME = 1 << 16 };

typedef struct {
    bool fits; /* the others mean nothing without this */
    int threads;
    int64_t trip_time; /* from 1 to STRETCH_TIME */
} LoopCensus;

/* `plan` is from inline_loop_plan(), and `trips` is as in loop.h. */
LoopCensus loop_census_take(const Loop *plan, const int64_t *trips);
