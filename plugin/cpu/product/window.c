/* Tap t of position p lies at p * stride + t * window_dilation - pad_low, and meets the input if
 * that is in range and a multiple of base_dilation. The multiples recur with a period in p and in
 * t, and the range cuts the taps short only near the edges. */
#include "cpu/product/window.h"

#include "base/integer.h"

static int64_t period(HloWindowDimension window, int64_t spacing)
{
    return window.base_dilation / greatest_common_divisor(window.base_dilation, spacing);
}

static int64_t reach(HloWindowDimension window)
{
    return (window.size - 1) * window.window_dilation;
}

/* How far the last tap of the last position lies beyond the input's last element. */
static int64_t overhang(HloWindowDimension window, int64_t input_size, int64_t positions)
{
    return (positions - 1) * window.stride + reach(window) - window.pad_low -
           (input_size - 1) * window.base_dilation;
}

int64_t window_count_runs(HloWindowDimension window, int64_t input_size, int64_t positions)
{
    int64_t before = clamp_int(window.pad_low, 0, reach(window));
    int64_t after = clamp_int(overhang(window, input_size, positions), 0, reach(window));
    return min_int(positions, period(window, window.stride) + divide_up(before, window.stride) +
                                  divide_up(after, window.stride));
}

/* The longest run that starts at `position`. It has no taps if that meets no input. */
static WindowRun run_from(HloWindowDimension window, int64_t input_size, int64_t position,
                          int64_t positions)
{
    int64_t dilation = window.window_dilation, base = window.base_dilation;
    int64_t start = position * window.stride - window.pad_low, end = (input_size - 1) * base;
    WindowRun run = {position, 1, period(window, window.stride),
                     .tap_step = period(window, dilation)};
    int64_t first = max_int(divide_up(-start, dilation), 0);
    int64_t last = min_int(divide_down(end - start, dilation), window.size - 1);
    int64_t tried = 0;
    for (; first <= last && tried < run.tap_step && (start + first * dilation) % base; tried++)
        first++;
    if (first > last || tried == run.tap_step)
        return run;

    run.tap_count = (last - first) / run.tap_step + 1;
    run.first_tap = first;
    run.first_input = (start + first * dilation) / base;
    run.input_per_position = run.position_step * window.stride / base;
    run.input_per_tap = run.tap_step * dilation / base;

    /* It ends when its last tap leaves the input, or the tap before its first one enters. */
    int64_t last_input = run.first_input + (run.tap_count - 1) * run.input_per_tap;
    run.position_count = min_int(divide_up(positions - position, run.position_step),
                                 (input_size - 1 - last_input) / run.input_per_position + 1);
    if (first >= run.tap_step)
        run.position_count =
            min_int(run.position_count,
                    divide_up(run.input_per_tap - run.first_input, run.input_per_position));
    if (window.reversed)
        run.first_tap = window.size - 1 - first, run.tap_step = -run.tap_step;
    return run;
}

WindowRuns window_find_runs(Arena *arena, HloWindowDimension window, int64_t input_size,
                            int64_t positions)
{
    WindowRuns found = {0};
    int64_t step = period(window, window.stride);
    for (int64_t phase = 0; phase < min_int(step, positions); phase++) {
        for (int64_t position = phase; position < positions;) {
            WindowRun run = run_from(window, input_size, position, positions);
            if (run.tap_count)
                VECTOR_PUSH(arena, &found.runs, run);
            else
                found.has_gaps = true;
            position += run.position_count * step;
        }
    }
    return found;
}

int64_t window_absorb_padding(HloWindowDimension *window, int64_t input_size, int64_t positions,
                              int64_t *out_before)
{
    int64_t after = max_int(overhang(*window, input_size, positions), 0) / window->base_dilation;
    *out_before = max_int(window->pad_low, 0) / window->base_dilation;
    window->pad_low -= *out_before * window->base_dilation;
    return *out_before + input_size + after;
}
