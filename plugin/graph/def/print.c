/* Graphs as text, for dumps and tests. Nothing reads it back, so tensors show only their shape. */
#include <inttypes.h>

#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"

void graph_print_shape(Text *text, const GraphWire__Shape *shape)
{
    text_print(text, "[%s", shape && shape->has_unknown_rank ? "..." : "");
    for (size_t d = 0; shape && d < shape->n_dimensions; d++)
        text_print(text, "%s%" PRId64, d ? "," : "", shape->dimensions[d]->size);
    text_print(text, "]");
}

static void print_list(Text *text, const GraphWire__List *list)
{
    text_print(text, "{");
    for (size_t i = 0; i < list->n_texts; i++)
        text_print(text, "%s'%.*s'", i ? "," : "", (int)list->texts[i].len, list->texts[i].data);
    for (size_t i = 0; i < list->n_integers; i++)
        text_print(text, "%s%" PRId64, i ? "," : "", list->integers[i]);
    for (size_t i = 0; i < list->n_reals; i++)
        text_print(text, "%s%g", i ? "," : "", list->reals[i]);
    for (size_t i = 0; i < list->n_flags; i++)
        text_print(text, "%s%s", i ? "," : "", list->flags[i] ? "true" : "false");
    for (size_t i = 0; i < list->n_types; i++)
        text_print(text, "%s%s", i ? "," : "", data_type_name(list->types[i]));
    text_print(text, "%s}", list->base.n_unknown_fields ? "..." : "");
}

static void print_value(Text *text, const Value *value)
{
    switch (value->kind_case) {
    case VALUE_KIND(LIST): print_list(text, value->list); break;
    case VALUE_KIND(TEXT):
        text_print(text, "'%.*s'", (int)value->text.len,
                   value->text.len ? (const char *)value->text.data : "");
        break;
    case VALUE_KIND(INTEGER): text_print(text, "%" PRId64, value->integer); break;
    case VALUE_KIND(REAL): text_print(text, "%g", value->real); break;
    case VALUE_KIND(FLAG): text_print(text, "%s", value->flag ? "true" : "false"); break;
    case VALUE_KIND(TYPE): text_print(text, "%s", data_type_name(value->type)); break;
    case VALUE_KIND(SHAPE): graph_print_shape(text, value->shape); break;
    case VALUE_KIND(TENSOR):
        text_print(text, "%s", data_type_name(value->tensor->type));
        graph_print_shape(text, value->tensor->shape);
        break;
    case VALUE_KIND(FUNCTION): text_print(text, "@%s", value->function->name); break;
    default: text_print(text, "?"); break;
    }
}

static void print_node(Text *text, const Node *node)
{
    Arena *scratch = arena_create_child(text->arena);
    text_print(text, "%s = %s(", node->name, node->op);
    for (int i = 0; i < node->inputs.count; i++)
        text_print(text, "%s%s", i ? ", " : "", endpoint_name(scratch, node->inputs.at[i]));
    for (int i = node->inputs.count; i < node_edge_count(node); i++)
        text_print(text, "%s^%s", i ? ", " : "", node_edge_source(node, i)->name);
    text_print(text, ")");
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.at[i]->name;
        text_print(text, " %s=", name);
        print_value(text, node_attribute(scratch, node, name));
    }
    text_print(text, "%s%s\n", *node->device ? " on " : "", node->device);
    arena_destroy(scratch);
}

void graph_print_nodes(Text *text, const Graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++)
        print_node(text, graph->nodes.at[i]);
}

void graph_print(Text *text, const Graph *graph)
{
    graph_print_nodes(text, graph);
    for (int i = 0; i < graph->functions.count; i++) {
        const char *name = graph->functions.at[i]->signature->name;
        text_print(text, "\nfunction %s\n", name);
        Graph *body;
        Status status = function_read(text->arena, graph, name, &body);
        if (status_failed(status))
            text_print(text, "cannot be shown: %s\n", status_message(status));
        else
            graph_print_nodes(text, body);
        status_free(status);
    }
}
