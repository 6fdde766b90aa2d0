/* How often a loop's body runs, where that is known at compile time. */
#pragma once

#include "hlo/module.h"

enum { UNKNOWN_TRIPS = -1 };

/* The trips of a while whose tuples are flat, fused or not. They are known if the
 * condition compares a counter with a constant, and the counter starts at a constant and moves by
 * another, without wrapping round. A condition with an effect makes them unknown, so a loop whose
 * trips are known need never run its condition. */
int64_t trip_count(const HloInstruction *loop);
