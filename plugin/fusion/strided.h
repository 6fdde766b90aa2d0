/* Gathers and scatters whose indices are evenly spaced and known, as those of sliding windows and
 * of x[::16] += y are. They are given a form in which a kernel needs no indices. A gather is then a
 * view, and a scatter walks its target in place, with whole vectors and in any order. */
#pragma once

#include "fusion/fusion.h"
#include "hlo/build/builder.h"

/* Whether an instruction is a gather or a scatter of that form. */
bool strided_is(const HloInstruction *instruction);

/* Gives that form to what can take it, and to a pad whose holes are too wide to be computed lane by
 * lane. `target` is a FusionTarget. */
HloRewriter strided_rewrite;
