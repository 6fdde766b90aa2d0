/* Which dimensions of an op's operands run alongside which of its results. That is all that
 * cutting an op into pieces needs to know about it. */
#pragma once

#include "hlo/module.h"

/* A dimension maps to one of the results', to SUMMED + k for the k-th that the op adds up or
 * otherwise folds, or to UNMAPPED. Several results have the same dimensions. */
enum { UNMAPPED = -1, SUMMED = MAX_RANK, MAP_TARGETS = 2 * MAX_RANK };

typedef struct {
    int (*targets)[MAX_RANK]; /* by operand; NULL if nothing is known about the op */
    DimSet mixed; /* the results' dimensions along which a piece needs more than its own */
} DimensionMap;

DimensionMap dimension_map(Arena *arena, const HloInstruction *instruction);
