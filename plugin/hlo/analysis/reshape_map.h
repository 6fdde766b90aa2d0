/* How the dimensions on the two sides of a reshape correspond. No size may be zero. */
#pragma once

#include "hlo/analysis/match.h"

/* Dimensions of the operand and of the result that hold the same elements. */
typedef struct {
    DimSet from, to;
} ReshapeGroup;

/* Splits a reshape into as many groups as it can, and returns how many. A dimension of size one
 * belongs to none. */
int reshape_groups(IntList from, IntList to, ReshapeGroup *out_groups);

/* For each result dimension that is an operand dimension unchanged, gives that dimension. Returns
 * the set of the others. */
DimSet reshape_origins(const HloInstruction *reshape, int64_t *out_origins);
