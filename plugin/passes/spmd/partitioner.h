/* What partition.c, which walks the program, shares with held.c, which moves arrays, and
 * local.c, which runs ops on pieces. */
#pragma once

#include "hlo/build/builder.h"
#include "passes/spmd/propagate.h"

typedef enum {
    HELD_IN_PIECES, /* by its sharding, which may give everyone the whole */
    HELD_BY_LEADER,
    HELD_APART, /* inside a manual region: each partition has an array of its own */
} Holding;

/* How the partitions hold one leaf of a value of the original program. */
typedef struct Held {
    Holding holding;
    Shape shape; /* in the original */
    Sharding sharding;
    HloInstruction *value;
    struct Held *next; /* the other ways in which it is held by now */
} Held;

/* The rebuilding of one computation. */
typedef struct {
    Arena *scratch;
    const Shardings *shardings;
    bool *has_leader;
    const HloComputation *original;
    HloBuilder builder;
    Held ***values; /* by the original's ids, and by leaf */
} Partitioner;

/* What propagation chose for each leaf of a value of the original. */
static inline Sharding **chosen_shardings(const Partitioner *partitioner,
                                          const HloInstruction *value)
{
    return partitioner->shardings->leaves[partitioner->original->id][value->id];
}

/* The sharding that cuts nothing. */
Sharding whole_sharding(const Partitioner *partitioner, Shape shape);

Held *held_whole(Partitioner *partitioner, Holding holding, Shape shape, HloInstruction *value);
Held *held_in_pieces(Partitioner *partitioner, Shape shape, Sharding sharding,
                     HloInstruction *value);
/* The running partition's piece under `sharding`, whoever has to send it. */
HloInstruction *held_piece(Partitioner *partitioner, Held *held, Sharding sharding);
/* The whole array, which only the leader may use. */
HloInstruction *held_by_leader(Partitioner *partitioner, Held *held);

/* Builds the instruction on the pieces that the partitions have, and returns its leaves. Or returns
 * NULL, having built nothing, if they do not suffice or much work would be done twice. */
Held **partition_locally(Partitioner *partitioner, const HloInstruction *instruction);
