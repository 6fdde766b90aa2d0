/* Batch normalization is only a formula over other ops, and every reader writes it out. */
#pragma once

#include "hlo/build/builder.h"

typedef enum {
    BATCH_NORM_INFERENCE, /* (x, scale, offset, mean, variance) -> y */
    BATCH_NORM_TRAINING,  /* (x, scale, offset) -> (y, mean, variance) */
    BATCH_NORM_GRAD,      /* (x, scale, mean, variance, dy) -> (dx, dscale, doffset) */
} BatchNormKind;

typedef struct {
    BatchNormKind kind;
    int64_t feature_dimension;
    double epsilon;
} BatchNorm;

/* The operands are checked here, and may be anything. */
Status batch_norm_expand(HloBuilder *builder, BatchNorm norm, int operand_count,
                         HloInstruction *const *operands, HloInstruction **out_result);
