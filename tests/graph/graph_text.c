#include "graph/graph_text.h"

#include <stdlib.h>

#include "graph/def/attribute.h"

enum { ROOM = 64 }; /* in every list */

static void *new_message(const ProtobufCMessageDescriptor *descriptor)
{
    void *message = arena_allocate(test_arena(), 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static void release_registry(void *registry)
{
    op_registry_release(registry);
}

OpRegistry *test_registry(void)
{
    static OpRegistry *registry;
    if (!registry) {
        ASSERT_OK(op_registry_create(NULL, &registry));
        arena_defer(test_arena(), release_registry, registry);
    }
    return registry;
}

static GraphWire__Shape *parse_shape(char *text)
{
    GraphWire__Shape *shape = new_message(&graph_wire__shape__descriptor);
    shape->dimensions = ARENA_ARRAY(test_arena(), GraphWire__Dimension *, ROOM);
    for (char *item; (item = strsep(&text, ",]")) && *item;) {
        GraphWire__Dimension *dimension = new_message(&graph_wire__dimension__descriptor);
        dimension->size = atoll(item);
        shape->dimensions[shape->n_dimensions++] = dimension;
    }
    return shape;
}

static GraphWire__List *parse_list(char *text)
{
    GraphWire__List *list = new_message(&graph_wire__list__descriptor);
    list->types = ARENA_ARRAY(test_arena(), int32_t, ROOM);
    list->integers = ARENA_ARRAY(test_arena(), int64_t, ROOM);
    for (char *item; (item = strsep(&text, ",}")) && *item;) {
        if (data_type_from_name(item))
            list->types[list->n_types++] = data_type_from_name(item);
        else
            list->integers[list->n_integers++] = atoll(item);
    }
    return list;
}

static GraphWire__Tensor *parse_tensor(char *text)
{
    GraphWire__Tensor *tensor = new_message(&graph_wire__tensor__descriptor);
    char *elements = text;
    strsep(&elements, "{");
    tensor->type = data_type_from_name(strsep(&text, "["));
    tensor->shape = parse_shape(text);
    tensor->s32s = ARENA_ARRAY(test_arena(), int32_t, ROOM);
    tensor->f32s = ARENA_ARRAY(test_arena(), float, ROOM);
    tensor->flags = ARENA_ARRAY(test_arena(), protobuf_c_boolean, ROOM);
    for (char *item; (item = strsep(&elements, ",}")) && *item;) {
        if (tensor->type == DATA_FLOAT32)
            tensor->f32s[tensor->n_f32s++] = strtof(item, NULL);
        else if (tensor->type == DATA_BOOL)
            tensor->flags[tensor->n_flags++] = atoi(item);
        else
            tensor->s32s[tensor->n_s32s++] = atoi(item);
    }
    return tensor;
}

static Value parse_value(char *text)
{
    if (*text == '\'')
        return (Value){.kind_case = VALUE_KIND(TEXT),
                       .text = {strlen(text) - 2, (uint8_t *)text + 1}};
    if (*text == '{')
        return (Value){.kind_case = VALUE_KIND(LIST), .list = parse_list(text + 1)};
    if (*text == '[')
        return (Value){.kind_case = VALUE_KIND(SHAPE), .shape = parse_shape(text + 1)};
    if (strchr(text, '['))
        return (Value){.kind_case = VALUE_KIND(TENSOR), .tensor = parse_tensor(text)};
    if (data_type_from_name(text))
        return (Value){.kind_case = VALUE_KIND(TYPE), .type = data_type_from_name(text)};
    if (!strcmp(text, "true") || !strcmp(text, "false"))
        return (Value){.kind_case = VALUE_KIND(FLAG), .flag = *text == 't'};
    if (strchr(text, '.'))
        return (Value){.kind_case = VALUE_KIND(REAL), .real = strtof(text, NULL)};
    return (Value){.kind_case = VALUE_KIND(INTEGER), .integer = atoll(text)};
}

static void parse_node(Graph *graph, char *line)
{
    const char *name = strsep(&line, " ");
    line += strlen("= ");
    Node *node = graph_add_node(graph, name, strsep(&line, "("));
    for (char *inputs = strsep(&line, ")"), *input; (input = strsep(&inputs, ", "));) {
        Endpoint source;
        if (!*input)
            continue;
        ASSERT_OK(graph_find_endpoint(graph->arena, graph, input + (*input == '^'), &source));
        if (*input == '^')
            node_add_control(graph, node, source.node);
        else
            VECTOR_PUSH(graph->arena, &node->inputs, source);
    }
    for (char *value; (value = strsep(&line, " "));) {
        const char *attribute = strsep(&value, "=");
        if (value && *value == '@')
            node_set_callee(graph, node, attribute, value + 1);
        else if (value)
            node_set(graph, node, attribute, parse_value(value));
    }
}

static Graph *parse_nodes(char **lines)
{
    Graph *graph = graph_create(test_arena(), test_registry());
    for (char *line; (line = strsep(lines, "\n")) && *line;)
        parse_node(graph, line);
    return graph;
}

ProtobufCBinaryData graph_bytes(const char *text)
{
    char *lines = arena_string(test_arena(), text, strlen(text));
    Graph *graph = parse_nodes(&lines);
    while (lines && *lines) {
        const char *name = strsep(&lines, "\n") + strlen("function ");
        GraphWire__Function *function;
        ASSERT_OK(function_write(graph, parse_nodes(&lines), name, &function));
        graph_add_function(graph, function);
    }
    return graph_write(test_arena(), graph);
}

Graph *parse_graph(const char *text)
{
    ProtobufCBinaryData bytes = graph_bytes(text);
    Graph *graph;
    ASSERT_OK(graph_read(test_arena(), test_registry(), bytes.data, bytes.len, &graph));
    return graph;
}

const char *nodes_text(const Graph *graph)
{
    Text text = {test_arena()};
    graph_print_nodes(&text, graph);
    return text_string(&text);
}

const char *function_text(const Graph *graph, const char *name)
{
    Graph *body;
    ASSERT_OK(function_read(test_arena(), graph, name, &body));
    return nodes_text(body);
}
