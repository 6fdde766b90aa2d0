/* A TensorFlow graph whose edges are pointers. A function's body is a graph too, with _Arg and
 * _Retval nodes for its ports. All of it lives in an arena, and it keeps whatever it does not
 * understand of the messages that it was read from. */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "graph/def/data_type.h"
#include "graph/graph.pb-c.h"

typedef struct Node Node;
typedef struct OpRegistry OpRegistry;

/* A tensor: one output of a node. */
typedef struct {
    Node *node;
    int output;
} Endpoint;

typedef VECTOR(Node *) NodeList;
typedef VECTOR(Endpoint) Endpoints;

struct Node {
    const char *name, *op, *device;
    int id; /* its position in its graph, for indexing side tables */
    Endpoints inputs;
    NodeList controls; /* the nodes that must run first, each once */
    VECTOR(GraphWire__Attribute *) attributes;
    const GraphWire__Node *wire; /* what it was read from, or NULL */
};

typedef struct {
    Arena *arena;
    const OpRegistry *registry;
    NodeList nodes;
    Table node_index;
    VECTOR(GraphWire__Function *) functions;
    Table function_index;
    const GraphWire__Graph *wire; /* what it was read from, or NULL */
} Graph;

Graph *graph_create(Arena *arena, const OpRegistry *registry);
/* A graph with the functions of `model`, which must outlast it, and no nodes. */
Graph *graph_create_like(Arena *arena, const Graph *model);
/* The nodes keep their ids. */
Graph *graph_copy(Arena *arena, const Graph *graph);

/* The name must be free, and must last as long as the graph. */
Node *graph_add_node(Graph *graph, const char *name, const char *op);
/* Adds a copy of a node of any graph, without its edges. */
Node *graph_add_copy(Graph *graph, const Node *model);
/* `wanted`, with a number after it if a node has that name. */
const char *graph_free_name(const Graph *graph, const char *wanted);
/* Removes each node whose entry, by id, is false. None that stays may have an edge from one. */
void graph_keep(Graph *graph, const bool *is_kept);

/* Both return NULL if there is none. */
Node *graph_find_node(const Graph *graph, const char *name);
const GraphWire__Function *graph_find_function(const Graph *graph, const char *name);
void graph_add_function(Graph *graph, GraphWire__Function *function);

/* Looks up "node" or "node:output". */
Status graph_find_endpoint(Arena *scratch, const Graph *graph, const char *name,
                           Endpoint *out_endpoint);
const char *endpoint_name(Arena *arena, Endpoint endpoint);

/* Does nothing if `node` is `earlier`, or has that edge already. */
void node_add_control(Graph *graph, Node *node, Node *earlier);

static inline bool node_is(const Node *node, const char *op)
{
    return strcmp(node->op, op) == 0;
}

/* A node's edges of both kinds, the data edges first. */
static inline int node_edge_count(const Node *node)
{
    return node->inputs.count + node->controls.count;
}

static inline Node *node_edge_source(const Node *node, int edge)
{
    return edge < node->inputs.count ? node->inputs.at[edge].node
                                     : node->controls.at[edge - node->inputs.count];
}

/* Lists the nodes, each after its sources and otherwise in the graph's order. The edges that close
 * TensorFlow 1's loops, out of NextIteration, do not count. If there is a cycle, returns false and
 * lists that, in the direction of its edges. */
bool graph_order(Arena *arena, const Graph *graph, NodeList *out_nodes);
/* The same, with a cycle as an error that names its nodes. */
Status graph_order_or_fail(Arena *arena, const Graph *graph, NodeList *out_nodes);
/* "a -> b -> c". */
const char *nodes_path(Arena *arena, NodeList nodes);

uint64_t name_hash(const char *name);
/* Consumes `status`, and puts "node: Op: " before its message. Success passes through. */
Status node_annotate(const Node *node, Status status);
