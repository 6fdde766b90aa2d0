/* Sorting 32-bit integers on NEON. */
#include <stdint.h>

typedef int32_t Item;
#define LANES 4

#include "cpu/arm64/native/sort.h"

static inline Items lesser(Items a, Items b)
{
    return (Items)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

static inline Items greater(Items a, Items b)
{
    return (Items)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

#include "cpu/routines/sort/integers_template.h"

const IntegerSorter sort_i32_neon = {sizeof(Item), sort_span, split_span};
