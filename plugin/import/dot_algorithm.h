/* A product's algorithm, which HLO gives by name and StableHLO part by part. Ours have none: it
 * becomes conversions around the product, and a precision. */
#pragma once

#include "hlo/build/builder.h"

#define TYPE_NONE TYPE_COUNT

typedef struct {
    /* What each operand is rounded to, or TYPE_NONE. */
    ElementType operand_types[2];
    ElementType sum_type;
    HloPrecision precision;
} DotAlgorithm;

/* XLA's names, by its numbers and then NULL. The first stands for no algorithm. */
extern const char *const dot_algorithm_names[];
/* NULL if XLA's number is that of no algorithm, or is not known. */
const DotAlgorithm *dot_algorithm_numbered(int64_t number);

/* Builds `product`, a dot or a convolution, as `algorithm` asks, which may be NULL. */
HloInstruction *dot_algorithm_build(HloBuilder *builder, const DotAlgorithm *algorithm,
                                    HloInstruction product);
