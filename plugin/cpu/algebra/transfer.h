/* Moves a vector's worth of problems between memory, where each one's words lie together, and a
 * grid, where each word is a vector. */
#pragma once

#include "cpu/algebra/grid.h"

/* Each column of `words`, which is real, is a run of them. `address` is the first lane's problem's.
 */
void transfer_in(LaneGrid words, KirValue *address);
/* With `as_integers`, memory holds s32, in one run. */
void transfer_out(LaneGrid words, KirValue *address, bool as_integers);
