/* A sharding says which part of an array each partition holds. It knows nothing of meshes, so that
 * Shardy's shardings and XLA's own both become one. Between passes it is spelled as XLA spells it.
 */
#pragma once

#include "hlo/module.h"

/* Deals `count` equal pieces out to the partitions. NULL is one piece, which all of them have. */
typedef struct {
    int count, partition_count;
    int pieces[]; /* by partition */
} Split;

static inline int split_count(const Split *split)
{
    return split ? split->count : 1;
}

static inline int split_piece(const Split *split, int partition)
{
    return split ? split->pieces[partition] : 0;
}

/* Along one axis of an array of `devices`, whose steps are `stride` apart in that list. */
const Split *split_along(Arena *arena, IntList devices, int64_t stride, int count);
/* Cuts each piece of `major` by `minor`. */
const Split *split_join(Arena *arena, const Split *major, const Split *minor);
/* The two that would join to `split`, where the first has `count` pieces. */
const Split *split_major(Arena *arena, const Split *split, int count);
const Split *split_minor(Arena *arena, const Split *split, int count);
bool split_equal(const Split *a, const Split *b);

typedef struct {
    int partition_count, rank;
    const Split **dims;
    const Split *terms;  /* the array is the sum of these pieces: it is "unreduced" */
    const Split *copies; /* or NULL; numbers the partitions that hold the same data */
    uint64_t open;       /* bit d: the compiler may choose how dimension d is split */
    bool is_manual;      /* some partitions hold different arrays, not parts of one */
} Sharding;

/* Every partition holds the whole array. */
Sharding sharding_whole(Arena *arena, int partition_count, int rank);
/* The sharding of the array once its terms are added up. */
Sharding sharding_without_terms(Sharding sharding);
/* How many different pieces there are, the terms included. */
int64_t sharding_piece_count(Sharding sharding);
/* Whether every piece is held, and each by equally many partitions. */
bool sharding_is_valid(Arena *scratch, Sharding sharding);
bool sharding_equal(Sharding a, Sharding b);
bool sharding_divides(Sharding sharding, Shape shape);
/* The shape of one piece, and the reverse. */
Shape sharding_local_shape(Arena *arena, Sharding sharding, Shape shape);
Shape sharding_global_shape(Arena *arena, Sharding sharding, Shape shape);
/* The partitions of a valid sharding, as a row-major array of its dimensions, terms and copies. */
IntList sharding_devices(Arena *arena, Sharding sharding);

/* Such as {devices=[2,1,2]<=[4] last_tile_dim_replicate}, where the open dimensions, for which XLA
 * has no word, follow as open={0,1}; or {mesh['x'=2,'y'=2], [{'x'}, {?}]}. With no `text`, all
 * dimensions are open. */
Status sharding_parse(Arena *arena, const char *text, int partition_count, int rank,
                      Sharding *out_sharding);
const char *sharding_string(Arena *arena, Sharding sharding);
