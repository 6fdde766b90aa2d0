/* Moves a vector's worth of problems between memory, where each one's words lie together, and a
 * grid, where each word is a vector. */
#pragma once

#include "cpu/algebra/grid.h"

/* `words` is a real vector, and `address` is that of the first lane's problem. */
void transfer_in(Grid words, KirValue *address);
/* With `as_integers`, memory holds s32. */
void transfer_out(Grid words, KirValue *address, bool as_integers);
