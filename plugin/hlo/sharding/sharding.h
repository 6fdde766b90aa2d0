/* A sharding says which part of an array each partition holds. It knows nothing of meshes, so that
 * Shardy's shardings and XLA's own both become one. */
#pragma once

#include "base/integer.h"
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

/* How long a piece of a dimension is. If the pieces do not divide it, the last ones end in padding,
 * whose values mean nothing. */
static inline int64_t split_size(const Split *split, int64_t size)
{
    return divide_up(size, split_count(split));
}

/* Along one axis of an array of `devices`, whose steps are `stride` apart in that list. */
const Split *split_along(Arena *arena, IntList devices, int64_t stride, int count);
/* A piece for each partition, in their order. */
const Split *split_all(Arena *arena, int partition_count);
/* Cuts each piece of `major` by `minor`. */
const Split *split_join(Arena *arena, const Split *major, const Split *minor);
/* The two that would join to `split`, where the first has `count` pieces. */
const Split *split_major(Arena *arena, const Split *split, int count);
const Split *split_minor(Arena *arena, const Split *split, int count);
bool split_equal(const Split *a, const Split *b);
/* Whether `split` is `major`, cut further or not. */
bool split_extends(const Split *split, const Split *major);
/* Whether any two partitions that have the same piece of `split` have the same piece of `part`. */
bool split_contains(Arena *scratch, const Split *split, const Split *part);
/* Tells apart the pieces of `split` that lie in one piece of `part`, which it contains. */
const Split *split_without(Arena *arena, const Split *split, const Split *part);
/* The fewest pieces that contain both, numbered in the order of their first partitions. */
const Split *split_union(Arena *arena, const Split *a, const Split *b);

typedef struct {
    int partition_count, rank;
    const Split **dims;
    const Split *terms;  /* the array is the sum of these pieces: it is "unreduced" */
    const Split *manual; /* each of these groups has an array of its own, as in a shard_map */
    const Split *copies; /* or NULL; numbers the partitions that hold the same data */
    uint64_t open;       /* bit d: the compiler may choose how dimension d is split */
} Sharding;

/* Every partition holds the whole array. */
Sharding sharding_whole(Arena *arena, int partition_count, int rank);
/* A copy whose dimensions may be changed, and whose `copies` are in the partitions' order. */
Sharding sharding_copy(Arena *arena, Sharding sharding);
Sharding sharding_with_split(Arena *arena, Sharding sharding, int dimension, const Split *split);
/* The sharding of the array once its terms are added up. */
Sharding sharding_without_terms(Sharding sharding);
/* How many different pieces there are, the terms and the manual groups included. */
int64_t sharding_piece_count(Sharding sharding);
/* Whether any dimension is split. */
bool sharding_is_tiled(Sharding sharding);
/* Whether every piece is held, and each by equally many partitions. */
bool sharding_is_valid(Arena *scratch, Sharding sharding);
/* Of the dimensions and the terms. */
bool sharding_equal(Sharding a, Sharding b);
/* The shape of one piece, and the reverse. */
Shape sharding_local_shape(Arena *arena, Sharding sharding, Shape shape);
Shape sharding_global_shape(Arena *arena, Sharding sharding, Shape shape);
/* The partitions of a valid sharding, as a row-major array of its dimensions, terms, manual groups
 * and copies. */
IntList sharding_devices(Arena *arena, Sharding sharding);

/* What a program says of a value. All kinds but the first suit any rank and any grid. */
struct HloSharding {
    enum {
        HLO_SHARDING_TILED,
        HLO_SHARDING_REPLICATED,
        HLO_SHARDING_UNKNOWN,
        HLO_SHARDING_MANUAL,
        HLO_SHARDING_UNREDUCED,
        HLO_SHARDING_SINGLE,     /* one partition computes it */
        HLO_SHARDING_UNREADABLE, /* which matters only to a program that is partitioned */
    } kind;
    Sharding tiles;
    StatusCode code; /* these two say why it is unreadable */
    const char *fault;
    const HloSharding *next; /* of a tuple's next leaf; with none, this one serves for all */
};

/* Copies `tiles` into `arena`, with its splits. */
const HloSharding *hlo_sharding_tiled(Arena *arena, Sharding tiles);
/* What `given` means for an array of `rank`. If it is NULL, all dimensions are open. */
Status hlo_sharding_fit(Arena *arena, const HloSharding *given, int partition_count, int rank,
                        Sharding *out_sharding);

/* XLA's spelling, such as {devices=[2,1,2]<=[4] last_tile_dim_replicate}, where the open
 * dimensions, for which XLA has no word, follow as open={0,1}; or {mesh['x'=2,'y'=2], [{'x'},
 * {?}]}; or a list of those in braces. */
const HloSharding *hlo_sharding_parse(Arena *arena, const char *text);
const char *hlo_sharding_string(Arena *arena, const HloSharding *sharding);
