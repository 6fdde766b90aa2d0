#include "graph/def/graph.h"

#include <stdlib.h>

#include "base/text.h"

Graph *graph_create(Arena *arena, const OpRegistry *registry)
{
    Graph *graph = ARENA_NEW(arena, Graph);
    *graph = (Graph){arena, registry};
    return graph;
}

Graph *graph_create_like(Arena *arena, const Graph *model)
{
    Graph *graph = graph_create(arena, model->registry);
    graph->wire = model->wire;
    for (int i = 0; i < model->functions.count; i++)
        graph_add_function(graph, model->functions.at[i]);
    return graph;
}

Graph *graph_copy(Arena *arena, const Graph *graph)
{
    Graph *copy = graph_create_like(arena, graph);
    for (int i = 0; i < graph->nodes.count; i++)
        graph_add_copy(copy, graph->nodes.at[i]);
    Node **twins = copy->nodes.at;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.at[i];
        for (int j = 0; j < node->inputs.count; j++) {
            Endpoint input = node->inputs.at[j];
            VECTOR_PUSH(arena, &twins[i]->inputs, (Endpoint){twins[input.node->id], input.output});
        }
        for (int j = 0; j < node->controls.count; j++)
            VECTOR_PUSH(arena, &twins[i]->controls, twins[node->controls.at[j]->id]);
    }
    return copy;
}

uint64_t name_hash(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static void list_node(Graph *graph, Node *node)
{
    node->id = graph->nodes.count;
    VECTOR_PUSH(graph->arena, &graph->nodes, node);
    table_insert(graph->arena, &graph->node_index, name_hash(node->name), node);
}

Node *graph_add_node(Graph *graph, const char *name, const char *op)
{
    Node *node = ARENA_NEW(graph->arena, Node);
    *node = (Node){name, op, ""};
    list_node(graph, node);
    return node;
}

Node *graph_add_copy(Graph *graph, const Node *model)
{
    Node *node = graph_add_node(graph, model->name, model->op);
    node->device = model->device;
    node->wire = model->wire;
    for (int i = 0; i < model->attributes.count; i++)
        VECTOR_PUSH(graph->arena, &node->attributes, model->attributes.at[i]);
    return node;
}

const char *graph_free_name(const Graph *graph, const char *wanted)
{
    const char *name = wanted;
    for (int number = 0; graph_find_node(graph, name); number++)
        name = text_format(graph->arena, "%s_%d", wanted, number);
    return name;
}

void graph_keep(Graph *graph, const bool *is_kept)
{
    NodeList old = graph->nodes;
    graph->nodes = (NodeList){0};
    graph->node_index = (Table){0};
    for (int i = 0; i < old.count; i++)
        if (is_kept[i])
            list_node(graph, old.at[i]);
}

static bool node_has_name(const void *node, const void *name)
{
    return strcmp(((const Node *)node)->name, name) == 0;
}

Node *graph_find_node(const Graph *graph, const char *name)
{
    return table_find(&graph->node_index, name_hash(name), node_has_name, name);
}

static bool function_has_name(const void *function, const void *name)
{
    return strcmp(((const GraphWire__Function *)function)->signature->name, name) == 0;
}

const GraphWire__Function *graph_find_function(const Graph *graph, const char *name)
{
    return table_find(&graph->function_index, name_hash(name), function_has_name, name);
}

void graph_add_function(Graph *graph, GraphWire__Function *function)
{
    VECTOR_PUSH(graph->arena, &graph->functions, function);
    table_insert(graph->arena, &graph->function_index, name_hash(function->signature->name),
                 function);
}

Status graph_find_endpoint(Arena *scratch, const Graph *graph, const char *name,
                           Endpoint *out_endpoint)
{
    const char *colon = strrchr(name, ':'), *node_name = name;
    long output = 0;
    if (colon) {
        char *end;
        output = strtol(colon + 1, &end, 10);
        if (*end || colon[1] < '0' || colon[1] > '9' || output > INT32_MAX)
            return status_error(CODE_INVALID_ARGUMENT, "'%s' is not NODE or NODE:OUTPUT", name);
        node_name = arena_string(scratch, name, (size_t)(colon - name));
    }
    *out_endpoint = (Endpoint){graph_find_node(graph, node_name), (int)output};
    return out_endpoint->node ? STATUS_OK
                              : status_error(CODE_NOT_FOUND, "there is no node '%s'", node_name);
}

const char *endpoint_name(Arena *arena, Endpoint endpoint)
{
    return endpoint.output ? text_format(arena, "%s:%d", endpoint.node->name, endpoint.output)
                           : endpoint.node->name;
}

void node_add_control(Graph *graph, Node *node, Node *earlier)
{
    for (int i = 0; i < node->controls.count; i++)
        if (node->controls.at[i] == earlier)
            return;
    if (node != earlier)
        VECTOR_PUSH(graph->arena, &node->controls, earlier);
}

typedef enum { UNSEEN, ON_PATH, LISTED } Progress;

/* The path runs against the edges, and its last node has an edge from `start`. */
static NodeList cycle_on(Arena *arena, NodeList path, const Node *start)
{
    NodeList cycle = {0};
    do
        VECTOR_PUSH(arena, &cycle, path.at[path.count - 1]);
    while (path.at[--path.count] != start);
    return cycle;
}

bool graph_order(Arena *arena, const Graph *graph, NodeList *out_nodes)
{
    Progress *progress = ARENA_ARRAY(arena, Progress, graph->nodes.count);
    int *next_edge = ARENA_ARRAY(arena, int, graph->nodes.count);
    NodeList path = {0};
    *out_nodes = (NodeList){0};
    for (int i = 0; i < graph->nodes.count; i++) {
        if (progress[i] == UNSEEN)
            VECTOR_PUSH(arena, &path, graph->nodes.at[i]);
        while (path.count > 0) {
            Node *node = path.at[path.count - 1];
            progress[node->id] = ON_PATH;
            if (next_edge[node->id] == node_edge_count(node)) {
                progress[node->id] = LISTED;
                VECTOR_PUSH(arena, out_nodes, node);
                path.count--;
                continue;
            }
            Node *source = node_edge_source(node, next_edge[node->id]++);
            if (progress[source->id] == LISTED || node_is(source, "NextIteration"))
                continue;
            if (progress[source->id] == ON_PATH) {
                *out_nodes = cycle_on(arena, path, source);
                return false;
            }
            VECTOR_PUSH(arena, &path, source);
        }
    }
    return true;
}

Status graph_order_or_fail(Arena *arena, const Graph *graph, NodeList *out_nodes)
{
    if (graph_order(arena, graph, out_nodes))
        return STATUS_OK;
    return status_error(CODE_INVALID_ARGUMENT, "the graph has a cycle: %s -> %s",
                        nodes_path(arena, *out_nodes), out_nodes->at[0]->name);
}

const char *nodes_path(Arena *arena, NodeList nodes)
{
    Text text = {arena};
    for (int i = 0; i < nodes.count; i++)
        text_print(&text, "%s%s", i ? " -> " : "", nodes.at[i]->name);
    return text_string(&text);
}

Status node_annotate(const Node *node, Status status)
{
    return status_annotate(status, "%s: %s", node->name, node->op);
}
