/* Guesses which operands of a dot a mask has left with large regions of zeros. A wrong guess costs
 * a little time, and nothing else. */
#pragma once

#include "hlo/module.h"

void masks_mark_dot(HloInstruction *dot, Arena *arena);
