/* Convolution, pooling and batch normalization. A variant is how many spatial dimensions there are.
 * Attributes have an entry for every dimension of the input, in its order. */
#include "base/integer.h"
#include "graph/ops/ops.h"
#include "hlo/build/formulas/batch_norm.h"
#include "hlo/build/formulas/formula.h"

/* Far above any real one, and small enough that products of two do not overflow. */
enum { LARGEST_WINDOW = INT32_MAX, LARGEST_IMAGE_RANK = 5 };

/* A window over each dimension of an image. */
typedef struct {
    int rank, channels, first_spatial;
    HloWindowDimension *at;
} Windows;

static Status begin_windows(NodeSite *site, Windows *out_windows)
{
    int rank = site->kernel->variant + 2, channels;
    REQUIRE(site->inputs[0]->shape.rank == rank, "takes an input of rank %d, not %s", rank,
            op_show(site, site->inputs[0]));
    TRY(op_channels(site, rank, &channels));
    *out_windows = (Windows){rank, channels, channels == 1 ? 2 : 1,
                             ARENA_ARRAY(site->builder->arena, HloWindowDimension, rank)};
    IntList strides = op_list(site, "strides"), dilations = op_list(site, "dilations");
    REQUIRE(strides.count == rank && (dilations.count == rank || dilations.count == 0),
            "strides and dilations need %d entries", rank);
    for (int d = 0; d < rank; d++)
        out_windows->at[d] =
            (HloWindowDimension){1, strides.at[d], .base_dilation = 1,
                                 .window_dilation = dilations.count ? dilations.at[d] : 1};
    return STATUS_OK;
}

static bool is_in_range(int64_t value)
{
    return value >= 1 && value <= LARGEST_WINDOW;
}

static Status pad_windows(NodeSite *site, const Windows *windows)
{
    const char *padding = op_text(site, "padding", "");
    IntList edges = op_list(site, "explicit_paddings");
    bool is_same = strcmp(padding, "SAME") == 0, is_explicit = strcmp(padding, "EXPLICIT") == 0;
    REQUIRE(is_same || is_explicit || strcmp(padding, "VALID") == 0,
            "the padding '%s' is not SAME, VALID or EXPLICIT", padding);
    REQUIRE(!is_explicit || edges.count == 2 * windows->rank, "needs %d explicit paddings",
            2 * windows->rank);
    for (int d = 0; d < windows->rank; d++) {
        HloWindowDimension *window = &windows->at[d];
        REQUIRE(is_in_range(window->size) && is_in_range(window->stride) &&
                    is_in_range(window->window_dilation),
                "sizes, strides and dilations must be from 1 to %d", LARGEST_WINDOW);
        int64_t length = site->inputs[0]->shape.dims[d];
        int64_t reach = (divide_up(length, window->stride) - 1) * window->stride +
                        (window->size - 1) * window->window_dilation + 1;
        int64_t total = is_same ? max_int(reach - length, 0) : 0;
        window->pad_low = is_explicit ? edges.at[2 * d] : total / 2;
        window->pad_high = is_explicit ? edges.at[2 * d + 1] : total - total / 2;
    }
    return STATUS_OK;
}

static bool is_trivial(HloWindowDimension window)
{
    return window.stride == 1 && window.window_dilation == 1 && !window.pad_low && !window.pad_high;
}

/* The filter is [spatial..., input channels of one group, output channels]. */
static Status give_convolution(NodeSite *site, const Windows *windows, HloInstruction *filter)
{
    HloInstruction *x = site->inputs[0];
    int count = windows->rank - 2;
    int64_t channel_count = x->shape.dims[windows->channels], group = filter->shape.dims[count];
    REQUIRE(group > 0 && channel_count >= group && channel_count % group == 0,
            "the filter %s does not fit the channels of %s", op_show(site, site->inputs[1]),
            op_show(site, x));
    Arena *arena = site->builder->arena;
    int64_t *numbers = ARENA_ARRAY(arena, int64_t, windows->rank);
    for (int d = 0; d < windows->rank; d++)
        numbers[d] = d;
    for (int i = 0; i < count; i++)
        windows->at[windows->first_spatial + i].size = filter->shape.dims[i];
    TRY(pad_windows(site, windows));
    REQUIRE(is_trivial(windows->at[0]) && is_trivial(windows->at[windows->channels]),
            "cannot stride, dilate or pad the batch or the channels");

    IntList spatial = {count, numbers + windows->first_spatial};
    HloConvolution *convolution = ARENA_NEW(arena, HloConvolution);
    *convolution = (HloConvolution){
        .window = {count, windows->at + windows->first_spatial},
        .input_feature = windows->channels,
        .output_feature = windows->channels,
        .kernel_input = count,
        .kernel_output = count + 1,
        .input_spatial = spatial,
        .output_spatial = spatial,
        .kernel_spatial = {count, numbers},
        .feature_groups = channel_count / group,
        .batch_groups = 1,
    };
    HloInstruction prototype = {HLO_CONVOLUTION, .shape = shape_scalar(x->shape.type),
                                .operand_count = 2, .operands = (HloInstruction *[]){x, filter},
                                .attributes.convolution = convolution};
    return op_give(site, hlo_build(site->builder, prototype));
}

static Status begin_convolution(NodeSite *site, Windows *out_windows)
{
    TRY(begin_windows(site, out_windows));
    REQUIRE(site->inputs[1]->shape.rank == out_windows->rank, "takes a filter of rank %d, not %s",
            out_windows->rank, op_show(site, site->inputs[1]));
    return STATUS_OK;
}

Status lower_convolution(NodeSite *site)
{
    Windows windows;
    TRY(begin_convolution(site, &windows));
    return give_convolution(site, &windows, site->inputs[1]);
}

/* The filter is [height, width, channels, outputs for each]. */
Status lower_depthwise(NodeSite *site)
{
    Windows windows;
    TRY(begin_convolution(site, &windows));
    const int64_t *dims = site->inputs[1]->shape.dims;
    int64_t output_count;
    REQUIRE(dims[2] == site->inputs[0]->shape.dims[windows.channels] &&
                !__builtin_mul_overflow(dims[2], dims[3], &output_count),
            "the filter %s does not fit the channels of %s", op_show(site, site->inputs[1]),
            op_show(site, site->inputs[0]));
    IntList grouped = INT_LIST(dims[0], dims[1], 1, output_count);
    TRY(shape_check((Shape){TYPE_F32, grouped.count, .dims = grouped.at}));
    return give_convolution(site, &windows, hlo_reshape(site->builder, site->inputs[1], grouped));
}

static Status begin_pooling(NodeSite *site, Windows *out_windows)
{
    TRY(begin_windows(site, out_windows));
    IntList sizes = op_list(site, "ksize");
    REQUIRE(sizes.count == out_windows->rank, "ksize needs %d entries", out_windows->rank);
    for (int d = 0; d < sizes.count; d++)
        out_windows->at[d].size = sizes.at[d];
    return pad_windows(site, out_windows);
}

static HloInstruction *pool(NodeSite *site, HloOp op, HloInstruction *x, const Windows *windows)
{
    HloComputation *combiner = op_combiner(site, op, x->shape.type);
    HloInstruction *operands[] = {x, op_neutral(site, op, x->shape.type)};
    return hlo_build(site->builder,
                     (HloInstruction){HLO_REDUCE_WINDOW, .operand_count = 2, .operands = operands,
                                      .callee_count = 1, .callees = &combiner,
                                      .attributes.window = {windows->rank, windows->at}});
}

Status lower_max_pool(NodeSite *site)
{
    Windows windows;
    TRY(begin_pooling(site, &windows));
    return op_give(site, pool(site, HLO_MAXIMUM, site->inputs[0], &windows));
}

/* Padding does not count among the elements that are averaged. */
Status lower_average_pool(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    Windows windows;
    TRY(begin_pooling(site, &windows));
    ElementType type = site->inputs[0]->shape.type;
    HloInstruction *x = hlo_convert(builder, site->inputs[0], widened(type));
    int64_t dims[LARGEST_IMAGE_RANK];
    for (int d = 0; d < windows.rank; d++)
        dims[d] = windows.at[d].size == 1 && is_trivial(windows.at[d]) ? 1 : x->shape.dims[d];
    HloInstruction *ones =
        hlo_fill_integer(builder, (Shape){x->shape.type, windows.rank, .dims = dims}, 1);
    HloInstruction *sums = pool(site, HLO_ADD, x, &windows);
    HloInstruction *counts = pool(site, HLO_ADD, ones, &windows);
    TRY(broadcast_to(site, &counts, hlo_dims(sums)));
    return op_give(site, hlo_convert(builder, hlo_binary(builder, HLO_DIVIDE, sums, counts), type));
}

/* Moves the running `statistic` toward the batch's. */
static Term follow(NodeSite *site, Term statistic, Term of_batch)
{
    double rate = op_real(site, "exponential_avg_factor", 1);
    Formula f = {site->builder, of_batch->shape};
    return rate == 1 ? of_batch
                     : plus(&f, scaled(&f, statistic, 1 - rate), scaled(&f, of_batch, rate));
}

/* Gives y, the running mean and variance, and then what only the op's gradient reads. */
Status lower_batch_norm(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    HloInstruction **inputs = site->inputs, *result;
    Shape shape = inputs[0]->shape;
    int channels;
    TRY(op_channels(site, shape.rank, &channels));
    bool is_training = op_flag(site, "is_training", true);
    BatchNorm norm = {is_training ? BATCH_NORM_TRAINING : BATCH_NORM_INFERENCE, channels,
                      op_real(site, "epsilon", 1e-4)};
    inputs[0] = hlo_convert(builder, inputs[0], inputs[1]->shape.type);
    TRY(batch_norm_expand(builder, norm, is_training ? 3 : 5, inputs, &result));

    Term mean = is_training ? result->operands[1] : inputs[3];
    Term variance = is_training ? result->operands[2] : inputs[4];
    Term outputs[] = {result, mean, variance, mean, variance, mean};
    if (is_training) {
        double samples = (double)shape_element_count(shape) / (double)shape.dims[channels];
        Formula f = {builder, variance->shape};
        outputs[0] = result->operands[0];
        outputs[1] = follow(site, inputs[3], mean);
        outputs[2] = follow(site, inputs[4], scaled(&f, variance, samples / fmax(samples - 1, 1)));
    }
    outputs[0] = hlo_convert(builder, outputs[0], shape.type);
    for (int i = 0; i < site->expected.count && i < COUNT_OF(outputs); i++)
        TRY(op_give(site, outputs[i]));
    return STATUS_OK;
}
