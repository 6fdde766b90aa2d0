/* The leaves of an op that the host runs. A custom call's target may want them in other layouts
 * than a plan's, or aliased, and then they lie in a block of staging memory meanwhile. */
#pragma once

#include "base/thread_pool.h"
#include "hlo/module.h"
#include "plan/image.h"

typedef struct {
    int operand_count, result_count;
    Literal *arrays; /* the operands and then the results, with no data */
    struct StagedLeaf *leaves;
    int64_t size; /* of the block */
} Staging;

/* Sets the first three members. The second sets the rest, for a custom call. */
void staging_list(Arena *arena, Staging *staging, const HloInstruction *instruction);
Status staging_plan(Arena *arena, Staging *staging, const HloCustomCall *call);

/* Points `arrays` at memory that is laid out and aliased as the target expects. */
void staging_begin(const Staging *staging, ThreadPool *pool, Literal *arrays, char *block);
/* Copies what the target has left in the block to `results`. */
void staging_end(const Staging *staging, ThreadPool *pool, const Literal *arrays,
                 void *const *results);

/* `staging` lies in a copy that the image has adopted. */
void staging_freeze(Image *image, Staging *staging);
