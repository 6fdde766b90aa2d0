#include "hlo/build/window.h"

#include "hlo/build/phrases.h"

int64_t window_tap_count(HloWindow window)
{
    int64_t count = 1;
    for (int d = 0; d < window.count; d++)
        count *= window.at[d].size;
    return count;
}

bool window_has_padding(HloWindow window)
{
    for (int d = 0; d < window.count; d++)
        if (window.at[d].pad_low > 0 || window.at[d].pad_high > 0 || window.at[d].base_dilation > 1)
            return true;
    return false;
}

HloInstruction *window_pad(HloBuilder *builder, HloWindow window, HloInstruction *input)
{
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < window.count; d++) {
        HloWindowDimension w = window.at[d];
        padding[d] = (HloPadDimension){w.pad_low, w.pad_high, w.base_dilation - 1};
    }
    return hlo_pad(builder, input, build_zeros(builder, shape_scalar(input->shape.type)), padding);
}

HloInstruction *window_mask(HloBuilder *builder, HloWindow window, const HloInstruction *input)
{
    return window_pad(builder, window,
                      hlo_fill_integer(builder, shape_with_type(input->shape, TYPE_PRED), true));
}

void window_tap_offsets(HloBuilder *builder, HloWindow window, HloInstruction *tap,
                        HloInstruction **out_offsets)
{
    int64_t sizes[MAX_RANK];
    for (int d = 0; d < window.count; d++)
        sizes[d] = window.at[d].size;
    build_coordinates(builder, tap, (IntList){window.count, sizes}, out_offsets);
    for (int d = 0; d < window.count; d++)
        out_offsets[d] = build_with_constant(builder, HLO_MULTIPLY, out_offsets[d],
                                             window.at[d].window_dilation);
}

HloInstruction *window_take(HloBuilder *builder, HloWindow window, const int64_t *counts,
                            HloInstruction *padded, HloInstruction *const *offsets)
{
    int64_t spans[MAX_RANK];
    HloSliceDimension every[MAX_RANK];
    for (int d = 0; d < window.count; d++) {
        spans[d] = (counts[d] - 1) * window.at[d].stride + 1;
        every[d] = (HloSliceDimension){0, spans[d], window.at[d].stride};
    }
    return hlo_slice(builder,
                     hlo_dynamic_slice(builder, padded, offsets, (IntList){window.count, spans}),
                     every);
}
