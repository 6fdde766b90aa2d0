/* What a node gives. An op's outputs are spelled as a list of ports, such as
 *
 *     "values:T, indices:index_type=int32, parts:N*float32"
 *
 * A port's type is a type's name, or else an attribute that holds a type or a list of them, with
 * perhaps a default. "N*" repeats it as often as the attribute N says. */
#pragma once

#include "base/text.h"
#include "graph/def/graph.h"

typedef struct {
    const char *port;
    int index; /* within the port */
    DataType type;
} Output;

typedef VECTOR(Output) Outputs;

/* The node's op may be a function of the graph. An error names the node. */
Status node_outputs(Arena *arena, const Graph *graph, const Node *node, Outputs *out_outputs);
Status endpoint_output(Arena *arena, const Graph *graph, Endpoint endpoint, Output *out_output);

Status outputs_check_spelling(Arena *arena, const char *spelling);
const char *outputs_spell(Arena *arena, const GraphWire__Signature *signature);
