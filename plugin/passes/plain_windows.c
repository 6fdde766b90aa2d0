/* Leaves each convolution with no padding and no holes, so that its every address is linear in its
 * indices, and marks it as a product.
 *
 * Padding becomes an op. Holes, as in the gradient of a strided layer, would multiply the work. But
 * with a dilation of s, position p meets the input only with the taps of one phase, f + s j. With
 * p - pad_low = s q - f, its sum is over input[q + j] * kernel[f + s j]: a plain convolution for
 * each phase. Neighbouring positions with the same q and as many taps are done together, as more
 * features. */
#include "base/integer.h"
#include "hlo/analysis/contraction.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

/* More features would part the groups that a vector holds, so a few phases are done one by one. */
enum { MOST_SEPARATE_PHASES = 4, ADDED_DIMENSIONS = 3 };

typedef struct {
    HloBuilder *builder;
    const HloInstruction *whole;
    HloConvolution numbers;
    HloInstruction *input;
    HloWindowDimension window[MAX_RANK]; /* of the part being built */
} PhaseSplitter;

static bool has_phases(const HloInstruction *convolution, HloWindowDimension window)
{
    return window.base_dilation > 1 && window.stride == 1 && window.window_dilation == 1 &&
           convolution->shape.rank + ADDED_DIMENSIONS <= MAX_RANK;
}

/* The q of a position. */
static int64_t first_input(HloWindowDimension window, int64_t position)
{
    return -divide_down(window.pad_low - position, window.base_dilation);
}

static int64_t phase_of(HloWindowDimension window, int64_t position)
{
    return window.base_dilation * first_input(window, position) + window.pad_low - position;
}

static int64_t tap_count(HloWindowDimension window, int64_t position)
{
    return divide_up(max_int(window.size - phase_of(window, position), 0), window.base_dilation);
}

/* Returns what the input needs, and leaves the window to say only what it skips. */
static HloPadDimension take_padding(const HloInstruction *convolution, int d,
                                    HloWindowDimension *window)
{
    const HloConvolution *numbers = convolution->attributes.convolution;
    int64_t dilation = window->base_dilation;
    HloPadDimension padding = {max_int(window->pad_low, 0), max_int(window->pad_high, 0)};
    if (has_phases(convolution, *window)) {
        int64_t last =
            round_up(convolution->shape.dims[numbers->output_spatial.at[d]], dilation) - 1;
        int64_t size = convolution->operands[0]->shape.dims[numbers->input_spatial.at[d]];
        padding.low = max_int(-first_input(*window, 0), 0);
        padding.high =
            max_int(first_input(*window, last) + divide_up(window->size, dilation) - size, 0);
        window->pad_low -= padding.low * dilation;
        return padding;
    }
    padding.interior = dilation - 1;
    window->pad_low -= padding.low, window->pad_high -= padding.high;
    window->base_dilation = 1;
    return padding;
}

/* Reshapes one dimension into several. */
static HloInstruction *split(HloBuilder *builder, HloInstruction *array, int64_t dimension,
                             IntList sizes)
{
    int64_t dims[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < array->shape.rank; d++)
        for (int i = 0; i < (d == dimension ? sizes.count : 1); i++)
            dims[rank++] = d == dimension ? sizes.at[i] : array->shape.dims[d];
    return hlo_reshape(builder, array, (IntList){rank, dims});
}

/* Puts dimension `moved` straight after `leader`, and then reshapes to `dims`. */
static HloInstruction *move_and_merge(HloBuilder *builder, HloInstruction *array, int64_t moved,
                                      int64_t leader, IntList dims)
{
    int64_t order[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < array->shape.rank; d++) {
        if (d != moved)
            order[rank++] = d;
        if (d == leader)
            order[rank++] = moved;
    }
    return hlo_reshape(builder, hlo_transpose(builder, array, (IntList){rank, order}), dims);
}

static int64_t group_count(const HloConvolution *numbers)
{
    return numbers->feature_groups * numbers->batch_groups;
}

/* The `taps` of each of phases [first, limit). Each group's features become the last phase's, and
 * then the earlier ones'. */
static HloInstruction *kernel_of_phases(PhaseSplitter *splitter, HloInstruction *kernel, int d,
                                        int64_t first, int64_t limit, int64_t taps)
{
    HloBuilder *builder = splitter->builder;
    int64_t spatial = splitter->numbers.kernel_spatial.at[d],
            step = splitter->window[d].base_dilation;
    int64_t feature = splitter->numbers.kernel_output, groups = group_count(&splitter->numbers);
    Shape shape = shape_with_size(builder->arena, kernel->shape, spatial, taps);
    shape = shape_with_size(builder->arena, shape, feature, shape.dims[feature] * (limit - first));
    if (limit - first == 1) {
        HloSliceDimension taken[MAX_RANK];
        build_whole_slice(kernel->shape, taken);
        taken[spatial].start = first, taken[spatial].stride = step;
        return hlo_slice(builder, kernel, taken);
    }
    HloPadDimension padding[MAX_RANK] = {0};
    padding[spatial].high = taps * step - kernel->shape.dims[spatial];
    if (padding[spatial].high != 0)
        kernel = hlo_pad(builder, kernel, build_zeros(builder, shape_scalar(shape.type)), padding);
    kernel =
        split(builder, kernel, feature, INT_LIST(groups, kernel->shape.dims[feature] / groups));
    spatial += spatial > feature;
    kernel = split(builder, kernel, spatial, INT_LIST(taps, step));
    kernel = build_slice_along(builder, kernel, spatial + 1, first, limit);
    return move_and_merge(builder, build_reverse(builder, kernel, INT_LIST(spatial + 1)),
                          spatial + 1, feature + (feature > spatial),
                          (IntList){shape.rank, shape.dims});
}

static HloInstruction *convolve(PhaseSplitter *splitter, HloInstruction *kernel, int d);

/* Positions [first, limit) of each of `count` periods, with their features as (group, position,
 * feature). The result of all the phases has `shape`. */
static HloInstruction *convolve_phases(PhaseSplitter *splitter, HloInstruction *kernel, int d,
                                       Shape shape, int64_t first, int64_t limit, int64_t count)
{
    HloBuilder *builder = splitter->builder;
    const HloConvolution *numbers = &splitter->numbers;
    HloWindowDimension window = splitter->window[d];
    int64_t taps = tap_count(window, first);
    int64_t feature = numbers->output_feature, features = shape.dims[feature];
    HloInstruction *sums;
    if (taps > 0) {
        kernel = kernel_of_phases(splitter, kernel, d, phase_of(window, limit - 1),
                                  phase_of(window, first) + 1, taps);
        int64_t skipped = first_input(window, first);
        int64_t size = splitter->input->shape.dims[numbers->input_spatial.at[d]];
        splitter->window[d] =
            (HloWindowDimension){taps, 1, -skipped, skipped + count + taps - 1 - size, 1, 1};
        sums = convolve(splitter, kernel, d + 1);
        splitter->window[d] = window;
    } else {
        shape = shape_with_size(builder->arena, shape, numbers->output_spatial.at[d], count);
        sums = build_zeros(
            builder, shape_with_size(builder->arena, shape, feature, features * (limit - first)));
    }
    return split(builder, sums, feature,
                 INT_LIST(group_count(numbers), limit - first, features / group_count(numbers)));
}

/* The result's shape once the dimensions before `d` have been split into phases. */
static Shape shape_within(const PhaseSplitter *splitter, const HloInstruction *kernel, int d)
{
    const HloConvolution *numbers = &splitter->numbers;
    Arena *arena = splitter->builder->arena;
    Shape shape = shape_with_size(arena, splitter->whole->shape, numbers->output_feature,
                                  kernel->shape.dims[numbers->kernel_output]);
    for (int i = 0; i < d; i++) {
        HloWindowDimension window = splitter->window[i];
        int64_t size = splitter->input->shape.dims[numbers->input_spatial.at[i]];
        if (has_phases(splitter->whole, splitter->whole->attributes.convolution->window.at[i]))
            shape = shape_with_size(arena, shape, numbers->output_spatial.at[i],
                                    size + window.pad_low + window.pad_high - window.size + 1);
    }
    return shape;
}

static HloInstruction *interleave_phases(PhaseSplitter *splitter, HloInstruction *kernel, int d)
{
    HloBuilder *builder = splitter->builder;
    const HloConvolution *numbers = &splitter->numbers;
    HloWindowDimension window = splitter->window[d];
    if (window.reversed)
        kernel = build_reverse(builder, kernel, INT_LIST(numbers->kernel_spatial.at[d]));
    Shape shape = shape_within(splitter, kernel, d);
    int64_t spatial = numbers->output_spatial.at[d], feature = numbers->output_feature;
    int64_t step = window.base_dilation, count = divide_up(shape.dims[spatial], step);

    HloInstruction *parts[MOST_SEPARATE_PHASES];
    int part_count = 0;
    bool is_separate = group_count(numbers) > 1 && step <= MOST_SEPARATE_PHASES;
    for (int64_t first = 0, limit = 1; first < step; first = limit++) {
        while (!is_separate && limit < step &&
               tap_count(window, limit) == tap_count(window, first) &&
               first_input(window, limit) == first_input(window, first))
            limit++;
        parts[part_count++] = convolve_phases(splitter, kernel, d, shape, first, limit, count);
    }
    HloInstruction *all =
        part_count > 1 ? hlo_concatenate(builder, part_count, parts, feature + 1) : parts[0];
    Shape woven = shape_with_size(builder->arena, shape, spatial, count * step);
    all = move_and_merge(builder, all, feature + 1, spatial + (spatial > feature ? 2 : 0),
                         (IntList){woven.rank, woven.dims});
    return build_slice_along(builder, all, spatial, 0, shape.dims[spatial]);
}

/* The windows before `d` are plain. */
static HloInstruction *convolve(PhaseSplitter *splitter, HloInstruction *kernel, int d)
{
    HloConvolution numbers = splitter->numbers;
    for (; d < numbers.window.count; d++)
        if (splitter->window[d].base_dilation > 1)
            return interleave_phases(splitter, kernel, d);
    numbers.is_product = true;
    numbers.window.at =
        ARENA_COPY(splitter->builder->arena, splitter->window, numbers.window.count);
    HloInstruction plain = *splitter->whole;
    plain.attributes.convolution = ARENA_COPY(splitter->builder->arena, &numbers, 1);
    return build_like(splitter->builder, &plain, (HloInstruction *[]){splitter->input, kernel});
}

static HloInstruction *make_plain(HloBuilder *builder, HloInstruction *convolution)
{
    if (convolution->op != HLO_CONVOLUTION || convolution->attributes.convolution->is_product ||
        convolution->shape.type == TYPE_PRED)
        return NULL;
    PhaseSplitter splitter = {builder, convolution, *convolution->attributes.convolution,
                              convolution->operands[0]};
    HloPadDimension padding[MAX_RANK] = {0};
    bool pads = false;
    for (int d = 0; d < splitter.numbers.window.count; d++) {
        splitter.window[d] = splitter.numbers.window.at[d];
        HloPadDimension *taken = &padding[splitter.numbers.input_spatial.at[d]];
        *taken = take_padding(convolution, d, &splitter.window[d]);
        pads |= taken->low || taken->high || taken->interior;
    }
    if (pads)
        splitter.input =
            hlo_pad(builder, splitter.input,
                    build_zeros(builder, shape_scalar(splitter.input->shape.type)), padding);
    return convolve(&splitter, convolution->operands[1], 0);
}

Status pass_plain_windows(HloModule *module, bool *out_changed)
{
    return sweep_module(module, make_plain, out_changed);
}

/* An input that must be widened is better widened once than for each tap. But where each element
 * has one product to be in, reading it is the greater cost. */
static HloInstruction *widen(HloBuilder *builder, HloInstruction *convolution)
{
    if (convolution->op != HLO_CONVOLUTION || contraction_sum_type(convolution) != TYPE_F32)
        return NULL;
    Contraction contraction;
    contraction_describe(convolution, &contraction);
    HloInstruction *input = convolution->operands[0];
    if (!type_is_float(input->shape.type) || input->shape.type == TYPE_F32 ||
        contraction_size(&contraction, AXIS_COLUMN) == 1)
        return NULL;
    return build_like(
        builder, convolution,
        (HloInstruction *[]){hlo_convert(builder, input, TYPE_F32), convolution->operands[1]});
}

Status pass_widen_windows(HloModule *module, bool *out_changed)
{
    return sweep_module(module, widen, out_changed);
}
