/* Finds the arrays that are zero but for a few patches, as the gradient of an indexing is. */
#pragma once

#include "passes/updates/place.h"

/* What is known about one instruction. All else is zero unless it is sparse. */
typedef struct {
    bool is_sparse;
    bool is_stored;   /* it would be written to memory in full, and not fused into its users */
    bool has_control; /* one of its terms is the result of a loop or a branch */
    bool is_private;  /* it may be taken apart only by its sole user */
    bool overlaps;    /* its patches may */
    int size;         /* in instructions */
    int64_t touched;  /* elements */
} Sparsity;

/* For one computation. All are by the instruction's id. */
typedef struct {
    Sparsity *sparsity;
    int *uses;
    int **element_uses; /* of each element of a tuple */
} Sparsities;

/* `all` is by the computation's id, and holds what was found for the callees already. */
Sparsities sparsity_analyse(Arena *arena, const HloComputation *computation, const Sparsities *all);
/* An operand is dense to a user that may not take it apart. */
Sparsity sparsity_of_operand(const Sparsities *known, const HloInstruction *user, int operand);

/* Whether a pad or a dynamic update puts that operand among zeros as one patch. If not, the operand
 * is sparse itself. */
bool sparsity_places_a_patch(const Sparsities *known, const HloInstruction *placing, int operand);
/* Whether it is a select or a conversion that is zero but where an index points. */
bool sparsity_is_one_hot(Arena *arena, const HloInstruction *array, Place *out_place);
/* The sum in a dynamic update that adds to its block, perhaps under a condition; or NULL. That is
 * what the simplifier makes of a scatter with one index. */
HloInstruction *sparsity_increment(const HloInstruction *update);
