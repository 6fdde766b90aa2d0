/* What graph_def.c and function_def.c share. The two messages differ in how they name a tensor. */
#pragma once

#include "graph/def/graph.h"

typedef Status FindEndpoint(const void *context, const char *name, Endpoint *out_endpoint);

/* Adds the nodes, and then their edges. */
Status nodes_read(Graph *graph, size_t count, GraphWire__Node *const *wires, FindEndpoint *find,
                  const void *context);
/* The message, with a gap for each data input. */
GraphWire__Node *node_write(Arena *arena, const Node *node);
