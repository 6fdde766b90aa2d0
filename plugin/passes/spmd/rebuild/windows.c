/* Cuts the ops whose result at one place comes from known places of their operands. Each partition
 * fetches the stretch that its piece of the result needs, and applies the op to that. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/reshard.h"

static int64_t window_span(HloWindowDimension window, int64_t count)
{
    return (count - 1) * window.stride + (window.size - 1) * window.window_dilation + 1;
}

/* Gives an operand what `count` windows of each piece read along a dimension. */
static void fetch_windows(CutOp *op, int operand, int dimension, const Split *split, int64_t count,
                          HloInstruction *fill, HloWindowDimension *window)
{
    HloInstruction **value = &op->local.operands[operand];
    *value = halo_fetch_window(op->builder, *value, cut_axis(op, operand, dimension, split),
                               count * window->stride, window_span(*window, count), fill, window);
}

HloInstruction *cut_slice(CutOp *op)
{
    HloBuilder *builder = op->builder;
    const HloSliceDimension *given = op->local.attributes.slice;
    HloInstruction *value = op->local.operands[0];
    HloSliceDimension slice[MAX_RANK];
    build_whole_slice(value->shape, slice);
    for (int d = 0; d < value->shape.rank; d++)
        slice[d] = op->cut.dims[d] ? slice[d] : given[d];
    value = hlo_slice(builder, value, slice);
    for (int d = 0; d < value->shape.rank; d++) {
        const Split *split = cut_split(op, 0, d, FACTOR_SHIFTED);
        if (!split)
            continue;
        int64_t count = op->local.shape.dims[d];
        int64_t stride = op->original->shape.dims[d] > 1 ? given[d].stride : 1;
        int64_t step = op->shardings[1].dims[d] ? count * stride : 0;
        value = halo_fetch(builder, value, cut_axis(op, 0, d, split),
                           halo_starts(builder->arena, split, given[d].start, step),
                           (count - 1) * stride + 1);
        build_whole_slice(value->shape, slice);
        slice[d].stride = stride;
        value = hlo_slice(builder, value, slice);
    }
    return value;
}

HloInstruction *cut_pad(CutOp *op)
{
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < op->local.shape.rank; d++) {
        HloPadDimension given = padding[d] = op->local.attributes.padding[d];
        const Split *split = cut_split(op, 2, d, FACTOR_SHIFTED);
        if (!split)
            continue;
        int64_t dilation = op->factors->shapes[0].dims[d] > 1 ? given.interior + 1 : 1;
        HloWindowDimension window = {1, 1, given.low, given.high, dilation, 1};
        fetch_windows(op, 0, d, split, op->local.shape.dims[d], op->local.operands[1], &window);
        padding[d] = (HloPadDimension){window.pad_low, window.pad_high, window.base_dilation - 1};
    }
    return hlo_pad(op->builder, op->local.operands[0], op->local.operands[1], padding);
}

HloInstruction *cut_concatenate(CutOp *op)
{
    HloBuilder *builder = op->builder;
    int d = (int)op->local.attributes.dimension, count = op->local.operand_count;
    const Split *split = op->cut.dims[d];
    if (!split)
        return hlo_build(builder, op->local);
    HloInstruction *result = NULL;
    int64_t size = op->local.shape.dims[d], position = 0;
    for (int first = 0, end = 1; first < count; first = end++) {
        HaloAxis axis = cut_axis(op, first, d, split);
        HloInstruction *part = op->local.operands[first];
        if (!axis.sharding.dims[d]) { /* then it is joined with its neighbours that are whole too */
            while (end < count && !op->shardings[end].dims[d])
                end++;
            part = hlo_concatenate(builder, end - first, op->local.operands + first, d);
            axis.length = part->shape.dims[d];
        }
        const int64_t *starts = halo_starts(builder->arena, split, -position, size);
        part = halo_fetch(builder, part, axis, starts, size);
        result = !result ? part
                         : hlo_select(builder,
                                      build_within(builder, hlo_dims(part), d,
                                                   own_entry(builder, split, starts), axis.length),
                                      part, result);
        position += axis.length;
    }
    return result;
}

HloInstruction *cut_reverse(CutOp *op)
{
    HloInstruction **value = &op->local.operands[0];
    for (int d = 0; d < op->local.shape.rank; d++) {
        HaloAxis axis = cut_axis(op, 0, d, cut_split(op, 0, d, FACTOR_SHIFTED));
        int64_t size = op->local.shape.dims[d];
        if (axis.split)
            *value = halo_fetch(
                op->builder, *value, axis,
                halo_starts(op->builder->arena, axis.split, axis.length - size, -size), size);
    }
    return hlo_build(op->builder, op->local);
}

HloInstruction *cut_convolution(CutOp *op)
{
    HloBuilder *builder = op->builder;
    HloConvolution *numbers = ARENA_COPY(builder->arena, op->local.attributes.convolution, 1);
    HloWindowDimension *windows =
        ARENA_COPY(builder->arena, numbers->window.at, numbers->window.count);
    numbers->window.at = windows;
    op->local.attributes.convolution = numbers;
    int64_t *groups = numbers->batch_groups > 1 ? &numbers->batch_groups : &numbers->feature_groups;
    *groups /= *groups > 1 ? split_count(op->cut.dims[numbers->output_feature]) : 1;

    HloInstruction *zeros[2], **input = &op->local.operands[0];
    for (int i = 0; i < 2; i++) {
        zeros[i] = build_zeros(builder, shape_scalar(op->factors->shapes[i].type));
        cut_mask_padding(op, i, zeros[i]);
    }
    for (int i = 0; i < numbers->window.count; i++) {
        int d = (int)numbers->input_spatial.at[i];
        int64_t count = op->local.shape.dims[numbers->output_spatial.at[i]];
        const Split *positions = cut_split(op, 0, d, FACTOR_SHIFTED);
        const Split *taps = cut_split(op, 0, d, FACTOR_FOLDED);
        HloWindowDimension *window = &windows[i];
        window->size /= split_count(taps);
        if (positions)
            fetch_windows(op, 0, d, positions, count, zeros[0], window);
        else if (taps)
            *input = halo_fetch_window(builder, *input, cut_axis(op, 0, d, taps),
                                       window->size * window->window_dilation,
                                       window_span(*window, count), zeros[0], window);
    }
    return build_product(op);
}

HloInstruction *cut_reduce_window(CutOp *op)
{
    HloWindow *window = &op->local.attributes.window;
    HloWindowDimension *windows = ARENA_COPY(op->builder->arena, window->at, window->count);
    int count = op->local.operand_count / 2;
    for (int d = 0; d < window->count; d++) {
        const Split *split = cut_split(op, 0, d, FACTOR_SHIFTED);
        for (int i = 0; split && i < count; i++) {
            windows[d] = window->at[d];
            fetch_windows(op, i, d, split, match_result_shape(&op->local, 0).dims[d],
                          op->local.operands[count + i], &windows[d]);
        }
    }
    window->at = windows;
    return hlo_build(op->builder, op->local);
}
