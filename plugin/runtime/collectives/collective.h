/* A collective, made ready for the runs of one executable, and a group's rendezvous to carry it
 * out.
 */
#pragma once

#include "runtime/collectives/combiner.h"
#include "runtime/device/device.h"

typedef struct {
    HloOp op;
    int array_count;
    int dimension;
    /* By place in the grid; empty for a device that takes no part. In a permute, each participant
     * of a group sends to the next, and the last to the first if `is_ring`. */
    const IntList *groups;
    const bool *is_ring;
    /* These four are a reshard's. */
    IntList moves;
    int partition_count;
    const int *positions; /* by partition: where it is in its group */
    const bool *has_gap;  /* by partition and array: whether the moves leave some of it unfilled */
    Combiner combiner;
    uint64_t signature; /* equal for those that can meet, even across processes */
} Collective;

Status collective_link(Arena *arena, const HloModule *module, const HloInstruction *instruction,
                       const Collective **out_collective);

/* A device that a program runs on, in this process or another. */
typedef struct {
    int id, process;
    Device *local;         /* NULL in another process */
    const Literal *arrays; /* at a rendezvous: its operands, and then its results */
} GlobalDevice;

/* One thread does the work for all of the group's devices in its process, while they wait. */
typedef struct {
    const Collective *collective;
    IntList group;
    const GlobalDevice *devices; /* by place */
    const GlobalDevice *own;     /* the one whose thread that is */
    bool is_ring;
    ThreadPool *pool;
    struct Communicator *communicator; /* NULL if the group is all in this process */
    const atomic_bool *cancelled;
} Rendezvous;

static inline const GlobalDevice *rendezvous_device(const Rendezvous *rendezvous, int position)
{
    return &rendezvous->devices[rendezvous->group.at[position]];
}

/* An all-reduce (reduce.c), whose arrays are in host memory, and any other collective (move.c),
 * whose arrays are on their devices. */
Status rendezvous_reduce(const Rendezvous *rendezvous);
Status rendezvous_move(const Rendezvous *rendezvous);

/* These give zeros to a device that is sent nothing. */
Status collective_clear(const Device *device, Literal array);
Status collective_clear_results(const Collective *collective, const Device *device,
                                const Literal *arrays);
