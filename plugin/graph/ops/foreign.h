/* The two ways in which a host's own kernel is lowered. Its inputs and outputs are arrays. */
#pragma once

#include "graph/site.h"
#include "import/import.h"

/* Inlines a program in any format. It takes every input, and gives every output. */
Status lower_as_program(NodeSite *site, const void *bytes, size_t size);

/* Calls a target of runtime/calls/custom_call.h. `shapes` has those of the outputs, and the target
 * gets the node's attributes that are numbers, flags, strings or lists of numbers. */
Status lower_as_custom_call(NodeSite *site, const char *target, const Shape *shapes);

/* Those attributes, as a dictionary in `arena`. A type is its number, as an s32. */
HloConfig op_config(NodeSite *site, Arena *arena);
