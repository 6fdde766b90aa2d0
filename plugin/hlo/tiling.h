/* A tiling says which part of an array each partition holds. It knows nothing of meshes, so that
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
} Tiling;

/* Every partition holds the whole array. */
Tiling tiling_whole(Arena *arena, int partition_count, int rank);
/* The tiling of the array once its terms are added up. */
Tiling tiling_without_terms(Tiling tiling);
/* How many different pieces there are, the terms included. */
int64_t tiling_piece_count(Tiling tiling);
/* Whether every piece is held, and each by equally many partitions. */
bool tiling_is_valid(Arena *scratch, Tiling tiling);
bool tiling_equal(Tiling a, Tiling b);
bool tiling_divides(Tiling tiling, Shape shape);
/* The shape of one piece, and the reverse. */
Shape tiling_local_shape(Arena *arena, Tiling tiling, Shape shape);
Shape tiling_global_shape(Arena *arena, Tiling tiling, Shape shape);
/* The partitions of a valid tiling, as a row-major array of its dimensions, terms and copies. */
IntList tiling_devices(Arena *arena, Tiling tiling);

/* Such as {devices=[2,1,2]<=[4] last_tile_dim_replicate}, where the open dimensions, for which XLA
 * has no word, follow as open={0,1}; or {mesh['x'=2,'y'=2], [{'x'}, {?}]}. With no `text`, all
 * dimensions are open. */
Status tiling_parse(Arena *arena, const char *text, int partition_count, int rank,
                    Tiling *out_tiling);
const char *tiling_string(Arena *arena, Tiling tiling);
