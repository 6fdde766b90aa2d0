#include "graph/def/outputs.h"

#include "graph/def/attribute.h"
#include "graph/registry.h"

enum { MOST_REPEATS = 1 << 16 };

/* Members that the spelling leaves out are NULL. */
typedef struct {
    const char *name, *count, *type, *default_type;
} Port;

typedef VECTOR(Port) Ports;

/* Ends `text` at the first `separator` and returns what follows, or NULL if there is none. */
static char *cut(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

static Status parse_ports(Arena *arena, const char *spelling, Ports *out_ports)
{
    Text packed = {arena};
    for (const char *at = spelling; *at; at++)
        if (*at != ' ')
            text_append(&packed, at, 1);
    *out_ports = (Ports){0};
    for (char *name = packed.length ? packed.characters : NULL, *rest; name; name = rest) {
        rest = cut(name, ',');
        char *type = cut(name, ':'), *repeated = type ? cut(type, '*') : NULL;
        Port port = {name, repeated ? type : NULL, repeated ? repeated : type};
        if (!port.type || !*port.type || !*name)
            return status_error(CODE_INVALID_ARGUMENT,
                                "the outputs '%s' are not a list of NAME:TYPE", spelling);
        port.default_type = cut((char *)port.type, '=');
        VECTOR_PUSH(arena, out_ports, port);
    }
    return STATUS_OK;
}

Status outputs_check_spelling(Arena *arena, const char *spelling)
{
    return parse_ports(arena, spelling, &(Ports){0});
}

static Status add_port(Arena *arena, const Node *node, Port port, Outputs *outputs)
{
    DataType type = data_type_from_name(port.type);
    const Value *value = type ? NULL : node_attribute(arena, node, port.type);
    if (value && value->kind_case == VALUE_KIND(LIST)) {
        for (int i = 0; i < (int)value->list->n_types; i++)
            VECTOR_PUSH(arena, outputs, (Output){port.name, i, value->list->types[i]});
        return STATUS_OK;
    }
    if (value && value->kind_case == VALUE_KIND(TYPE))
        type = value->type;
    else if (!value && port.default_type)
        type = data_type_from_name(port.default_type);
    if (type == DATA_INVALID)
        return status_error(CODE_INVALID_ARGUMENT, "needs a type in the attribute %s", port.type);

    const Value *count = &(Value){.integer = 1};
    if (port.count)
        count = node_attribute_of(arena, node, port.count, VALUE_KIND(INTEGER));
    if (!count || count->integer < 0 || count->integer > MOST_REPEATS)
        return status_error(CODE_INVALID_ARGUMENT, "needs a count up to %d in the attribute %s",
                            MOST_REPEATS, port.count);
    for (int i = 0; i < count->integer; i++)
        VECTOR_PUSH(arena, outputs, (Output){port.name, i, type});
    return STATUS_OK;
}

static Status list_outputs(Arena *arena, const Graph *graph, const Node *node, Outputs *outputs)
{
    const GraphWire__Function *function = graph_find_function(graph, node->op);
    for (size_t i = 0; function && i < function->signature->n_outputs; i++) {
        const GraphWire__Port *port = function->signature->outputs[i];
        if (port->type == DATA_INVALID)
            return status_error(CODE_UNIMPLEMENTED, "the function's types depend on attributes");
        VECTOR_PUSH(arena, outputs, (Output){port->name, 0, port->type});
    }
    if (function)
        return STATUS_OK;

    const char *spelling = op_registry_outputs(graph->registry, node->op);
    if (!spelling)
        return status_error(CODE_NOT_FOUND,
                            "the outputs of this op are unknown: declare it with an OpList");
    Ports ports;
    TRY(parse_ports(arena, spelling, &ports));
    for (int i = 0; i < ports.count; i++)
        TRY(add_port(arena, node, ports.at[i], outputs));
    return STATUS_OK;
}

Status node_outputs(Arena *arena, const Graph *graph, const Node *node, Outputs *out_outputs)
{
    *out_outputs = (Outputs){0};
    return node_annotate(node, list_outputs(arena, graph, node, out_outputs));
}

Status endpoint_output(Arena *arena, const Graph *graph, Endpoint endpoint, Output *out_output)
{
    Outputs outputs;
    TRY(node_outputs(arena, graph, endpoint.node, &outputs));
    if (endpoint.output >= outputs.count)
        return node_annotate(endpoint.node, status_error(CODE_INVALID_ARGUMENT, "has no output %d",
                                                         endpoint.output));
    *out_output = outputs.at[endpoint.output];
    return STATUS_OK;
}

static void spell_type(Text *text, const GraphWire__Signature *signature,
                       const GraphWire__Port *port)
{
    if (port->type != DATA_INVALID)
        text_print(text, "%s", data_type_name(port->type));
    text_print(text, "%s%s", port->type_attribute, port->types_attribute);
    for (size_t i = 0; i < signature->n_attributes; i++) {
        const Value *value = signature->attributes[i]->default_value;
        if (value && value->kind_case == VALUE_KIND(TYPE) &&
            strcmp(signature->attributes[i]->name, port->type_attribute) == 0)
            text_print(text, "=%s", data_type_name(value->type));
    }
}

const char *outputs_spell(Arena *arena, const GraphWire__Signature *signature)
{
    Text text = {arena};
    for (size_t i = 0; i < signature->n_outputs; i++) {
        const GraphWire__Port *port = signature->outputs[i];
        text_print(&text, "%s%s:", i ? ", " : "", port->name);
        if (*port->count_attribute)
            text_print(&text, "%s*", port->count_attribute);
        spell_type(&text, signature, port);
    }
    return text_string(&text);
}
