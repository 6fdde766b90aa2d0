/* Programs run with subnormals flushed and rounding to nearest, as they do on XLA:CPU. The folder
 * of cpu/ that is built for this architecture implements the switch. */
#pragma once

#include <stdbool.h>

typedef unsigned FloatMode;

/* Switches this thread to rounding to nearest with no traps, and returns the mode to restore. */
FloatMode float_mode_switch(bool flushes);
void float_mode_restore(FloatMode saved);

/* The same switch, to the programs' mode. */
static inline FloatMode float_mode_enter(void)
{
    return float_mode_switch(true);
}
