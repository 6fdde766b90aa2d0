/* Constant folding, by the evaluator and within a budget. */
#pragma once

#include "hlo/build/builder.h"

typedef struct {
    Arena *scratch;
    int64_t spent;
    Status status; /* the first failure */
} Folder;

/* Returns the value of `instruction` as a constant, or NULL if that is unknown or costs too much.
 */
HloInstruction *fold_constant(Folder *folder, HloBuilder *builder, HloInstruction *instruction);
