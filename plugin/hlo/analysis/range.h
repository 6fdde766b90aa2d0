/* What can be proved about an integer array from the few instructions that lead to it. */
#pragma once

#include "hlo/module.h"

/* Both ends are included. */
typedef struct {
    int64_t low, high;
} Range;

/* The values of an integer type or pred. For u64 that is only those that an int64_t can hold. */
Range range_of_type(ElementType type);
/* Bounds the elements of `value`. Fails unless it is of integers that an int64_t can hold. */
bool range_of(HloInstruction *value, Range *out_range);

static inline bool range_within(Range inner, Range outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}
