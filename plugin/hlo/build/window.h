/* Sliding windows seen one tap at a time: a tap of every window at once is a strided slice. */
#pragma once

#include "hlo/build/builder.h"

int64_t window_tap_count(HloWindow window);
/* Whether any tap can fall on padding or in a hole. */
bool window_has_padding(HloWindow window);

/* Dilates and pads `input` as the window says, with zeros. */
HloInstruction *window_pad(HloBuilder *builder, HloWindow window, HloInstruction *input);
/* An array like that one, which is true where it holds an element of `input`. */
HloInstruction *window_mask(HloBuilder *builder, HloWindow window, const HloInstruction *input);

/* Where the tap numbered `tap`, an s64 scalar, lies within a window. */
void window_tap_offsets(HloBuilder *builder, HloWindow window, HloInstruction *tap,
                        HloInstruction **out_offsets);
/* The element at `offsets` of each window of a padded array. There are `counts` windows. */
HloInstruction *window_take(HloBuilder *builder, HloWindow window, const int64_t *counts,
                            HloInstruction *padded, HloInstruction *const *offsets);
