#include "graph/def/graph_def.h"

#include "base/protobuf.h"
#include "graph/def/node_def.h"

static Status read_edges(Graph *graph, Node *node, FindEndpoint *find, const void *context)
{
    for (size_t i = 0; i < node->wire->n_inputs; i++) {
        const char *name = node->wire->inputs[i];
        Endpoint source;
        if (name[0] == '^') {
            TRY(graph_find_endpoint(graph->arena, graph, name + 1, &source));
            if (source.node == node)
                return status_error(CODE_INVALID_ARGUMENT, "is its own control input");
            node_add_control(graph, node, source.node);
        } else {
            TRY(find(context, name, &source));
            VECTOR_PUSH(graph->arena, &node->inputs, source);
        }
    }
    return STATUS_OK;
}

Status nodes_read(Graph *graph, size_t count, GraphWire__Node *const *wires, FindEndpoint *find,
                  const void *context)
{
    int first = graph->nodes.count;
    for (size_t i = 0; i < count; i++) {
        const GraphWire__Node *wire = wires[i];
        if (!*wire->name || !*wire->op)
            return status_error(CODE_INVALID_ARGUMENT, "node %zu lacks a name or an op", i);
        if (graph_find_node(graph, wire->name))
            return status_error(CODE_INVALID_ARGUMENT, "two nodes are named '%s'", wire->name);
        Node *node = graph_add_node(graph, wire->name, wire->op);
        node->device = wire->device;
        node->wire = wire;
        for (size_t j = 0; j < wire->n_attributes; j++)
            VECTOR_PUSH(graph->arena, &node->attributes, wire->attributes[j]);
    }
    for (int i = first; i < graph->nodes.count; i++)
        TRY(node_annotate(graph->nodes.at[i],
                          read_edges(graph, graph->nodes.at[i], find, context)));
    return STATUS_OK;
}

static Status find_in_graph(const void *context, const char *name, Endpoint *out_endpoint)
{
    const Graph *graph = context;
    return graph_find_endpoint(graph->arena, graph, name, out_endpoint);
}

Status graph_read(Arena *arena, const OpRegistry *registry, const void *bytes, size_t size,
                  Graph **out_graph)
{
    if (size > INT32_MAX)
        return status_error(CODE_INVALID_ARGUMENT, "a GraphDef cannot exceed 2 GiB");
    const GraphWire__Graph *wire = protobuf_unpack(arena, &graph_wire__graph__descriptor,
                                                   (ProtobufCBinaryData){size, (uint8_t *)bytes});
    if (!wire)
        return status_error(CODE_INVALID_ARGUMENT,
                            "this is not a binary GraphDef, or it is damaged");
    Graph *graph = *out_graph = graph_create(arena, registry);
    graph->wire = wire;
    for (size_t i = 0; wire->library && i < wire->library->n_functions; i++) {
        GraphWire__Function *function = wire->library->functions[i];
        if (!function->signature)
            return status_error(CODE_INVALID_ARGUMENT, "function %zu has no signature", i);
        graph_add_function(graph, function);
    }
    return nodes_read(graph, wire->n_nodes, wire->nodes, find_in_graph, graph);
}

GraphWire__Node *node_write(Arena *arena, const Node *node)
{
    GraphWire__Node *wire = ARENA_NEW(arena, GraphWire__Node);
    *wire = node->wire ? *node->wire : (GraphWire__Node)GRAPH_WIRE__NODE__INIT;
    wire->name = (char *)node->name;
    wire->op = (char *)node->op;
    wire->device = (char *)node->device;
    wire->n_attributes = (size_t)node->attributes.count;
    wire->attributes = ARENA_COPY(arena, node->attributes.at, wire->n_attributes);
    wire->n_inputs = (size_t)node_edge_count(node);
    wire->inputs = ARENA_ARRAY(arena, char *, wire->n_inputs);
    for (int i = node->inputs.count; i < node_edge_count(node); i++)
        wire->inputs[i] = (char *)text_format(arena, "^%s", node_edge_source(node, i)->name);
    return wire;
}

ProtobufCBinaryData graph_write(Arena *arena, const Graph *graph)
{
    GraphWire__Graph wire = graph->wire ? *graph->wire : (GraphWire__Graph)GRAPH_WIRE__GRAPH__INIT;
    wire.n_nodes = (size_t)graph->nodes.count;
    wire.nodes = ARENA_ARRAY(arena, GraphWire__Node *, wire.n_nodes);
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.at[i];
        wire.nodes[i] = node_write(arena, node);
        for (int j = 0; j < node->inputs.count; j++)
            wire.nodes[i]->inputs[j] = (char *)endpoint_name(arena, node->inputs.at[j]);
    }

    GraphWire__Library library =
        wire.library ? *wire.library : (GraphWire__Library)GRAPH_WIRE__LIBRARY__INIT;
    library.n_functions = (size_t)graph->functions.count;
    library.functions = graph->functions.at;
    if (library.n_functions > 0)
        wire.library = &library;
    return protobuf_pack(arena, &wire.base);
}
