/* Arrays of indices that can be proved to be evenly spaced. */
#pragma once

#include "hlo/module.h"

/* Element (i, j...) is start + i * steps[0] + j * steps[1]... A dimension of size one has no step.
 */
typedef struct {
    int64_t start, steps[MAX_RANK];
} Progression;

/* For a gather or a scatter: the index along a dimension of the operand at which each element of
 * the windows lies. Fails unless that is a progression, and inside the operand. */
bool progression_of_windows(const HloInstruction *instruction, int dimension,
                            Progression *out_places);

/* The numbers start, start + step... */
typedef struct {
    int64_t start, step, count;
} IndexRun;

/* Divides a list of integers into evenly spaced runs, as (iota + 1) % n has two. Returns how many,
 * or zero if it finds no way with `most` or fewer. */
int progression_runs(HloInstruction *list, int most, IndexRun *out_runs);

/* Numbers are kept this small, so that their arithmetic cannot overflow. */
static inline bool progression_holds(int64_t number)
{
    return number >= -INT32_MAX && number <= INT32_MAX;
}
