/* Sorting 64-bit integers on NEON. */
#include <stdint.h>

typedef int64_t Item;
#define LANES 2

#include "cpu/arm64/native/sort.h"

static inline Items lesser(Items a, Items b)
{
    return (Items)vbslq_s64((uint64x2_t)(a > b), (int64x2_t)b, (int64x2_t)a);
}

static inline Items greater(Items a, Items b)
{
    return (Items)vbslq_s64((uint64x2_t)(a > b), (int64x2_t)a, (int64x2_t)b);
}

#include "cpu/routines/sort/integers_template.h"

const IntegerSorter sort_i64_neon = {sizeof(Item), sort_span, split_span};
