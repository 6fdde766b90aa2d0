/* Sorts the positions of a window along one dimension by which of its taps meet the input, and not
 * the padding or the holes of a dilation. */
#pragma once

#include "base/vector.h"
#include "hlo/attributes.h"

/* Evenly spaced positions, that all use the same evenly spaced taps. */
typedef struct {
    int64_t first_position, position_count, position_step;
    int64_t first_tap, tap_count, tap_step; /* in the kernel's stored order */
    int64_t first_input, input_per_position, input_per_tap;
} WindowRun;

typedef struct {
    VECTOR(WindowRun) runs;
    bool has_gaps; /* some positions meet no input, and are in no run */
} WindowRuns;

/* How many runs there are, at most, without the cost of finding them. */
int64_t window_count_runs(HloWindowDimension window, int64_t input_size, int64_t positions);
WindowRuns window_find_runs(Arena *arena, HloWindowDimension window, int64_t input_size,
                            int64_t positions);

/* Turns the padding that the window reads into elements of the input, `*out_before` of them at its
 * start, and returns the input's new size. */
int64_t window_absorb_padding(HloWindowDimension *window, int64_t input_size, int64_t positions,
                              int64_t *out_before);
