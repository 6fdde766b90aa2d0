/* Graphs to and from TensorFlow's messages: GraphDef, and the FunctionDef of a function's body. */
#pragma once

#include "base/text.h"
#include "graph/def/graph.h"

/* The graph lives in `arena`, and does not point into `bytes`. The registry must outlast it. */
Status graph_read(Arena *arena, const OpRegistry *registry, const void *bytes, size_t size,
                  Graph **out_graph);
ProtobufCBinaryData graph_write(Arena *arena, const Graph *graph);

/* The function's nodes, after an _Arg for each input and before a _Retval for each output. The body
 * has no functions of its own: those that it calls are the owner's. */
Status function_read(Arena *arena, const Graph *owner, const char *name, Graph **out_body);
/* The reverse, in the owner's arena. _Arg and _Retval nodes must stand in the order of their ports.
 * Control inputs and attributes are sorted, so that their order makes no difference. */
Status function_write(const Graph *owner, const Graph *body, const char *name,
                      GraphWire__Function **out_function);

/* One line for each node, for people to read: "sum = AddV2(a, b:1, ^first) T=float32". */
void graph_print_nodes(Text *text, const Graph *graph);
/* The nodes, and then the functions. */
void graph_print(Text *text, const Graph *graph);
/* As "[-1,3]". NULL is a scalar. */
void graph_print_shape(Text *text, const GraphWire__Shape *shape);
