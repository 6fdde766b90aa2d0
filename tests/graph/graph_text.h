/* Graphs in tests: written and compared in the text of graph_print(). All lives in test_arena(). */
#pragma once

#include "graph/def/graph_def.h"
#include "graph/registry.h"
#include "support/check.h"

/* One with the built-in kernels, which a test may add to. */
OpRegistry *test_registry(void);

/* A GraphDef. Nodes come after their sources, and a tensor has its elements: int32[2]{1,2}. */
ProtobufCBinaryData graph_bytes(const char *text);
Graph *parse_graph(const char *text);

const char *nodes_text(const Graph *graph);
const char *function_text(const Graph *graph, const char *name);
