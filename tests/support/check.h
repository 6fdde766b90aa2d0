/* What every test needs: assertions on statuses, an arena and seeded random numbers. */
#pragma once

#include <criterion/criterion.h>

#include "base/arena.h"
#include "base/status.h"

#define ASSERT_OK(expression)                                                                 \
    do {                                                                                      \
        Status checked_ = (expression);                                                       \
        cr_assert(!status_failed(checked_), "%s: %s", #expression, status_message(checked_)); \
    } while (0)

#define ASSERT_FAILS(expression, fragment) check_failure((expression), (fragment), #expression)

/* Asserts that `status` failed with a message that contains `fragment`, and frees it. */
void check_failure(Status status, const char *fragment, const char *expression);

/* An arena that lives until the test's process ends. */
Arena *test_arena(void);

/* A generator whose sequence depends on its first state alone. */
typedef struct {
    uint64_t state;
} Random;

/* SplitMix64. */
static inline uint64_t random_bits(Random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* Uniform over [low, high]. Inlined, a constant range needs no division. */
static inline int64_t random_between(Random *random, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

/* Uniform over [0, 1). */
static inline double random_unit(Random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}
