/* Takes a sparse array apart, into terms whose sum it is. */
#pragma once

#include "passes/updates/sparsity.h"

typedef struct {
    Place place;
    HloInstruction *values;
} SparsePatch;

typedef struct {
    VECTOR(SparsePatch) patches;
    HloInstructions results; /* of loops and branches */
} SparseSum;

/* Marks, by id, the instructions that nothing needs once the terms stand for `array`. */
SparseSum patches_collect(HloBuilder *builder, const Sparsities *known, HloInstruction *array,
                          bool *is_absorbed);
