/* Works out how each value outside the manual regions would best be tiled: as its operands are, or
 * else as its users want. Any answer would be correct. This one is what the caller gets for a
 * result, or a parameter, whose sharding was left open. */
#pragma once

#include "hlo/sharding/sharding.h"
#include "passes/spmd/spmd.h"

typedef struct {
    Sharding ****leaves;              /* by computation id, instruction id and leaf */
    Sharding **parameters, **results; /* by port */
} Shardings;

/* Needs a flat call graph in which only manual regions are called. */
Status spmd_propagate(Arena *arena, const HloModule *module, const Grid *grid,
                      Shardings *out_shardings);
