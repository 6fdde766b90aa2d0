/* Common subexpressions: a set of the instructions seen so far in one computation. */
#pragma once

#include "base/table.h"
#include "hlo/module.h"

/* Returns an earlier instruction that has the same value, or else adds this one and returns NULL.
 */
HloInstruction *cse_find_or_add(Arena *scratch, Table *seen, HloInstruction *instruction);
