/* Cuts a graph down to what a step needs, and turns all its computing nodes into launches. */
#pragma once

#include "graph/session.h"

/* The new graph has only placeholders, variables' handles, XlaLaunch nodes, and a _Retval for each
 * fetch. `out_feeds` and `out_fetches` have room for the node of each. */
Status step_graph_create(Arena *arena, const Session *session, const StepRequest *request,
                         Graph **out_graph, Node **out_feeds, Node **out_fetches);
