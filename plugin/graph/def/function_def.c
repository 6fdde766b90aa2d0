/* In a FunctionDef a tensor is "argument" or "node:port:index", and results are bound by name. */
#include <stdlib.h>

#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"
#include "graph/def/node_def.h"
#include "graph/def/outputs.h"

typedef struct {
    const Graph *owner;
    Graph *body;
} FunctionReader;

static Status find_in_function(const void *context, const char *name, Endpoint *out_endpoint)
{
    const FunctionReader *reader = context;
    Arena *arena = reader->body->arena;
    size_t length = strcspn(name, ":");
    TRY(graph_find_endpoint(arena, reader->body, arena_string(arena, name, length), out_endpoint));
    if (node_is(out_endpoint->node, "_Arg"))
        return STATUS_OK;

    Outputs outputs;
    TRY(node_outputs(arena, reader->owner, out_endpoint->node, &outputs));
    const char *port = name + length + (name[length] == ':');
    length = strcspn(port, ":");
    long index = port[length] ? strtol(port + length + 1, NULL, 10) : 0;
    for (int i = 0; i < outputs.count; i++) {
        Output output = outputs.at[i];
        if (output.index == index && !strncmp(output.port, port, length) && !output.port[length]) {
            out_endpoint->output = i;
            return STATUS_OK;
        }
    }
    return status_error(CODE_INVALID_ARGUMENT, "there is no tensor '%s'", name);
}

static Node *add_port_node(Graph *body, const char *op, const GraphWire__Port *port, size_t index)
{
    Node *node = graph_add_node(body, graph_free_name(body, port->name), op);
    node_set_type(body, node, "T", port->type);
    node_set_integer(body, node, "index", (int64_t)index);
    return node;
}

static Status read_result(const FunctionReader *reader, const GraphWire__Function *function,
                          size_t index)
{
    const GraphWire__Port *port = function->signature->outputs[index];
    for (size_t i = 0; i < function->n_results; i++) {
        if (strcmp(function->results[i]->name, port->name) != 0)
            continue;
        Endpoint source;
        TRY(find_in_function(reader, function->results[i]->source, &source));
        Node *node = add_port_node(reader->body, "_Retval", port, index);
        VECTOR_PUSH(reader->body->arena, &node->inputs, source);
        return STATUS_OK;
    }
    return status_error(CODE_INVALID_ARGUMENT, "nothing gives the result '%s'", port->name);
}

static Status read_body(const FunctionReader *reader, const GraphWire__Function *function)
{
    const GraphWire__Signature *signature = function->signature;
    for (size_t i = 0; i < function->n_nodes; i++)
        if (!strcmp(function->nodes[i]->op, "_Arg") || !strcmp(function->nodes[i]->op, "_Retval"))
            return status_error(CODE_INVALID_ARGUMENT, "the node '%s' is a port, out of place",
                                function->nodes[i]->name);
    for (size_t i = 0; i < signature->n_inputs; i++)
        add_port_node(reader->body, "_Arg", signature->inputs[i], i);
    TRY(nodes_read(reader->body, function->n_nodes, function->nodes, find_in_function, reader));
    for (size_t i = 0; i < signature->n_outputs; i++)
        TRY(read_result(reader, function, i));
    return STATUS_OK;
}

Status function_read(Arena *arena, const Graph *owner, const char *name, Graph **out_body)
{
    const GraphWire__Function *function = graph_find_function(owner, name);
    if (!function)
        return status_error(CODE_NOT_FOUND, "there is no function '%s'", name);
    FunctionReader reader = {owner, *out_body = graph_create(arena, owner->registry)};
    return status_annotate(read_body(&reader, function), "in the function %s", name);
}

static Status name_in_function(const Graph *owner, Endpoint endpoint, char **out_name)
{
    *out_name = (char *)endpoint.node->name;
    if (node_is(endpoint.node, "_Arg"))
        return STATUS_OK;
    Output output;
    TRY(endpoint_output(owner->arena, owner, endpoint, &output));
    *out_name = (char *)text_format(owner->arena, "%s:%s:%d", *out_name, output.port, output.index);
    return STATUS_OK;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_attributes(const void *a, const void *b)
{
    return strcmp((*(GraphWire__Attribute *const *)a)->name,
                  (*(GraphWire__Attribute *const *)b)->name);
}

static Status write_node(const Graph *owner, const Node *node, GraphWire__Function *function)
{
    GraphWire__Node *wire = function->nodes[function->n_nodes++] = node_write(owner->arena, node);
    for (int i = 0; i < node->inputs.count; i++)
        TRY(name_in_function(owner, node->inputs.at[i], &wire->inputs[i]));
    qsort(wire->inputs + node->inputs.count, (size_t)node->controls.count, sizeof *wire->inputs,
          compare_strings);
    qsort(wire->attributes, wire->n_attributes, sizeof *wire->attributes, compare_attributes);
    return STATUS_OK;
}

static GraphWire__Port *write_port(Arena *arena, const Node *node)
{
    GraphWire__Port *port = ARENA_NEW(arena, GraphWire__Port);
    graph_wire__port__init(port);
    port->name = (char *)node->name;
    port->type = (int32_t)node_type(arena, node, "T");
    return port;
}

static Status write_result(const Graph *owner, const Node *node, GraphWire__Function *function)
{
    GraphWire__Signature *signature = function->signature;
    signature->outputs[signature->n_outputs++] = write_port(owner->arena, node);
    GraphWire__Binding *binding = ARENA_NEW(owner->arena, GraphWire__Binding);
    function->results[function->n_results++] = binding;
    graph_wire__binding__init(binding);
    binding->name = (char *)node->name;
    return name_in_function(owner, node->inputs.at[0], &binding->source);
}

Status function_write(const Graph *owner, const Graph *body, const char *name,
                      GraphWire__Function **out_function)
{
    Arena *arena = owner->arena;
    int room = body->nodes.count;
    GraphWire__Signature *signature = ARENA_NEW(arena, GraphWire__Signature);
    graph_wire__signature__init(signature);
    signature->name = (char *)name;
    signature->inputs = ARENA_ARRAY(arena, GraphWire__Port *, room);
    signature->outputs = ARENA_ARRAY(arena, GraphWire__Port *, room);
    /* We cannot tell of every op that it has no state, and this only keeps calls from merging. */
    signature->is_stateful = true;

    GraphWire__Function *function = *out_function = ARENA_NEW(arena, GraphWire__Function);
    graph_wire__function__init(function);
    function->signature = signature;
    function->nodes = ARENA_ARRAY(arena, GraphWire__Node *, room);
    function->results = ARENA_ARRAY(arena, GraphWire__Binding *, room);
    for (int i = 0; i < body->nodes.count; i++) {
        const Node *node = body->nodes.at[i];
        if (node_is(node, "_Arg"))
            signature->inputs[signature->n_inputs++] = write_port(arena, node);
        else if (node_is(node, "_Retval"))
            TRY(write_result(owner, node, function));
        else
            TRY(write_node(owner, node, function));
    }
    return STATUS_OK;
}
