/* A collective, made ready for the runs of one executable, and a group's meeting to carry it out.
 */
#pragma once

#include "runtime/collectives/combiner.h"
#include "runtime/device/device.h"

typedef struct {
    HloOp op;
    int array_count;
    int dimension;
    /* By place in the grid; empty for a device that takes no part. In a permute, each member of a
     * group sends to the next, and the last to the first if `is_ring`. */
    const IntList *groups;
    const bool *is_ring;
    IntList moves;
    Combiner combiner;
    uint64_t signature; /* equal for those that can meet, even across processes */
} Collective;

Status collective_link(Arena *arena, const HloModule *module, const HloInstruction *instruction,
                       const Collective **out_collective);

/* A device that a program runs on, in this process or another. */
typedef struct {
    int id, process;
    Device *device;        /* NULL in another process */
    const Literal *arrays; /* at a meeting: its operands, and then its results */
} Party;

/* One thread does the work for all of the group's devices in its process, while they wait. */
typedef struct {
    const Collective *collective;
    IntList group;
    const Party *parties; /* by place */
    const Party *host;    /* the one whose thread that is */
    bool is_ring;
    ThreadPool *pool;
    struct Job *job; /* NULL if the group is all in this process */
    const atomic_bool *cancelled;
} Meeting;

static inline const Party *meeting_party(const Meeting *meeting, int position)
{
    return &meeting->parties[meeting->group.at[position]];
}

/* An all-reduce (reduce.c), whose arrays are in host memory, and any other collective (move.c),
 * whose arrays are on their devices. */
Status meeting_reduce(const Meeting *meeting);
Status meeting_move(const Meeting *meeting);

/* Gives zeros to a device that is sent nothing. */
Status collective_clear_results(const Collective *collective, const Device *device,
                                const Literal *arrays);
