/* Turns a program on whole arrays into the one that each device runs on its pieces.
 *
 * The devices form a grid. Replicas run the same program on data of their own, and the partitions
 * of a replica each hold a piece of its arrays, as hlo/sharding/sharding.h describes. One program
 * for all of them is SPMD: a single program on multiple data.
 *
 * A manual region (shard_map, pmap) is that already, along its manual axes. For the rest:
 * - factors.h says along which dimensions each op can be cut;
 * - propagate.h spreads the program's shardings along those, to every value;
 * - rebuild/ builds each op on pieces, cut in the way that moves the least. An op that
 *   cannot be cut gets whole operands and runs on every device, or on one if it has an effect. */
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
 * the ports of a divided program say which, and no reduce-scatter is left. */
Status spmd_prepare(HloModule *module, const Grid *grid, const PassObserver *observer);
