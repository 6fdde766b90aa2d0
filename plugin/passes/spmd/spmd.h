/* Turns a program on whole arrays into the one that each device runs on its pieces.
 *
 * The devices form a grid. Replicas run the same program on data of their own, and the partitions
 * of a replica each hold a piece of its arrays, as hlo/sharding/sharding.h describes. One program
 * for all of them is SPMD: a single program on multiple data.
 *
 * A manual region (shard_map, pmap) is that already. Outside them, an op runs on the pieces if they
 * are all that it needs. Any other op runs once, on partition 0, the leader, which gathers its
 * operands and deals out its results. The other partitions then get a program of their own, the
 * follower's, which lacks those ops but has the same collectives in the same order. */
#pragma once

#include "passes/pipeline.h"

/* The devices that a program is compiled for. All zeros is one device. */
typedef struct {
    int replica_count, partition_count;
    bool is_divided; /* the partitions share the program's arrays; else each has its own */
    /* Whether a parameter or a result that names no sharding may get one. Else it is replicated. */
    bool may_shard_parameters, may_shard_results;
} Grid;

/* Takes a verified module, before passes_prepare(). Afterwards the entry takes and gives pieces,
 * the ports of a divided program say which, and no reduce-scatter is left. `*out_has_leader` tells
 * whether `for_follower` makes a difference. */
Status spmd_prepare(HloModule *module, const Grid *grid, bool for_follower,
                    const PassObserver *observer, bool *out_has_leader);
