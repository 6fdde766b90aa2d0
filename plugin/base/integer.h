/* Small integer arithmetic that every layer needs. */
#pragma once

#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Holds the product or the sum of any two 64-bit integers. */
typedef __int128 WideInt;

static inline int64_t min_int(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_int(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp_int(int64_t value, int64_t low, int64_t high)
{
    return min_int(max_int(value, low), high);
}

/* For estimates, which are never negative. A few such products can still be added up. */
static inline int64_t capped_product(int64_t a, int64_t b)
{
    int64_t product, cap = INT64_MAX / 64;
    return __builtin_mul_overflow(a, b, &product) ? cap : min_int(product, cap);
}

/* The divisor is positive; the dividend may have either sign. */
static inline int64_t divide_down(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

static inline int64_t divide_up(int64_t dividend, int64_t divisor)
{
    return dividend / divisor + (dividend % divisor > 0);
}

/* Neither is negative. */
static inline int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

static inline int64_t round_up(int64_t value, int64_t multiple)
{
    return divide_up(value, multiple) * multiple;
}
