/* What the Fourier steps need of NEON in both precisions. It has no masked access, but a mask
 * always covers whole complex numbers, so each half of a vector is moved or left alone. */
#pragma once

#include <arm_neon.h>
#include <stdbool.h>

#define TARGET

typedef float32x4_t WordVector;
typedef float Half __attribute__((vector_size(8), aligned(4), may_alias));

typedef struct {
    bool low, high;
} Mask;

/* In words of four bytes. Either end may lie outside the vector. */
static inline Mask mask_between(int64_t first, int64_t end)
{
    return (Mask){first <= 0 && end > 0, first <= 2 && end > 2};
}

static inline WordVector load_masked(WordVector others, const void *from, Mask mask)
{
    const Half *halves = from;
    return vcombine_f32(mask.low ? (float32x2_t)halves[0] : vget_low_f32(others),
                        mask.high ? (float32x2_t)halves[1] : vget_high_f32(others));
}

static inline void store_masked(void *to, WordVector words, Mask mask)
{
    if (mask.low)
        ((Half *)to)[0] = (Half)vget_low_f32(words);
    if (mask.high)
        ((Half *)to)[1] = (Half)vget_high_f32(words);
}
