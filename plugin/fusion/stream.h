/* A dot with few rows spends its time in reading its large operand, the weights. If those must be
 * converted or dequantized first, it is better to do that in registers as they stream past. Such
 * a dot becomes a reduction, so that any producer and any consumer can join it. */
#pragma once

#include "fusion/fusion.h"

typedef struct {
    bool is_streamed;
    bool depth_is_contiguous; /* in the weights */
} Streaming;

/* `uses` counts each instruction's uses, by id. */
Streaming streaming_of(const HloInstruction *dot, const int *uses, const FusionTarget *target);
