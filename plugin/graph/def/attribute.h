/* The attributes of a node. Reading one decodes it into `arena`. */
#pragma once

#include "graph/def/graph.h"
#include "hlo/literal.h"

typedef GraphWire__Value Value;

#define VALUE_KIND(kind) GRAPH_WIRE__VALUE__KIND_##kind

bool node_has_attribute(const Node *node, const char *name);
/* NULL if it is missing. One that we cannot read has no kind. */
const Value *node_attribute(Arena *arena, const Node *node, const char *name);
/* NULL unless it is there and of that kind. */
const Value *node_attribute_of(Arena *arena, const Node *node, const char *name,
                               GraphWire__Value__KindCase kind);
/* Likewise. */
const char *node_text(Arena *arena, const Node *node, const char *name);
const char *node_callee(Arena *arena, const Node *node, const char *name);
/* DATA_INVALID unless it is there and a type. */
DataType node_type(Arena *arena, const Node *node, const char *name);

/* These replace an attribute of the same name. The name must last as long as the graph. */
void node_set(Graph *graph, Node *node, const char *name, Value value);
void node_set_integer(Graph *graph, Node *node, const char *name, int64_t integer);
void node_set_text(Graph *graph, Node *node, const char *name, const char *text);
void node_set_type(Graph *graph, Node *node, const char *name, DataType type);
void node_set_port_types(Graph *graph, Node *node, const char *name, size_t count,
                         GraphWire__Port *const *ports);
void node_set_callee(Graph *graph, Node *node, const char *name, const char *function);
void node_unset(Node *node, const char *name);

/* The tensor's shape, with its dimensions in `arena`. */
Status tensor_shape(Arena *arena, const GraphWire__Tensor *tensor, Shape *out_shape);
/* Its elements, which may point into the tensor. If all are equal, this may be one scalar. */
Status tensor_elements(Arena *arena, const GraphWire__Tensor *tensor, Shape shape,
                       Literal *out_literal);
