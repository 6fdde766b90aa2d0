/* Works out how each value would best be sharded, from the shardings that the program gives. Any
 * answer would be correct. This one is what the caller gets for a result, or a parameter, whose
 * sharding was left open. */
#pragma once

#include "passes/spmd/factors.h"
#include "passes/spmd/spmd.h"

/* What is known about one instruction. */
typedef struct {
    Sharding **leaves;
    const Split *manual; /* the groups that each run it on arrays of their own */
    OpFactors factors;
    Sharding border; /* see spmd_border_sharding() */
} Decision;

typedef struct {
    /* By computation id and instruction id. Where all is manual, there is nothing to decide. */
    Decision **decisions;
    Sharding **parameters, **results; /* by port */
} Shardings;

/* Needs a flat call graph in which only manual regions are called. */
Status spmd_propagate(Arena *arena, const HloModule *module, const Grid *grid,
                      Shardings *out_shardings);
