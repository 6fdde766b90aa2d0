/* The plain case of HLO's gather, which TensorFlow calls gather and PyTorch index_select. */
#pragma once

#include "hlo/build/builder.h"

/* The slices of `array` along `axis`, which it has, that `indices` name: that dimension is replaced
 * by those of the indices. Both start with `batch_rank` dimensions that they share. A negative
 * `batch_rank` counts from the rank of the indices. */
Status gather_along(HloBuilder *builder, HloInstruction *array, HloInstruction *indices, int axis,
                    int64_t batch_rank, HloInstruction **out_result);
