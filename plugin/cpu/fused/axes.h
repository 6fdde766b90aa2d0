/* The axes of a fusion's domain, and how its memory accesses move along them. */
#pragma once

#include "cpu/fused/schedule.h"

/* Strides that are not numbers. */
#define STRIDE_IRREGULAR INT64_MIN

typedef struct {
    LoopAxis axis;
    int64_t *strides;      /* for each access of the survey */
    bool is_tested;        /* a threshold depends on it */
    bool has_moving_edges; /* a threshold that also depends on data does */
} SurveyedAxis;

typedef struct {
    Survey survey;
    VECTOR(SurveyedAxis) axes; /* heaviest first */
} Domain;

/* One axis for each dimension longer than one, or for the first `rows` together. */
Domain axes_of_dimensions(Arena *arena, const Fusion *fusion, int64_t rows);
/* Surveys the fusion, and finds the strides and the cuts. */
void axes_survey(Arena *arena, const Fusion *fusion, Domain *domain);
/* Does nothing if the axis has that cut, or if it is not inside the axis. */
void axes_add_cut(Arena *arena, LoopAxis *axis, int64_t cut);
/* After how many steps along an axis an index repeats its pattern of small moves, as i / 3 does
 * after three. Zero if it has no such pattern. */
int64_t axes_period(const Index *index, int axis);
/* Splits and merges surveyed axes into the fewest along which the accesses are regular. */
void axes_simplify(Arena *arena, const Fusion *fusion, Domain *domain, Rows rows);
