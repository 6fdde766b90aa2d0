/* Works out how each value outside the manual regions would best be tiled: as its operands are, or
 * else as its users want. Any answer would be correct. This one is what the caller gets for a
 * result, or a parameter, whose sharding was left open. */
#pragma once

#include "hlo/tiling.h"
#include "passes/spmd/spmd.h"

typedef struct {
    Tiling ****leaves;              /* by computation id, instruction id and leaf */
    Tiling **parameters, **results; /* by port */
} Tilings;

/* Needs a flat call graph in which only manual regions are called. */
Status spmd_propagate(Arena *arena, const HloModule *module, const Grid *grid,
                      Tilings *out_tilings);
