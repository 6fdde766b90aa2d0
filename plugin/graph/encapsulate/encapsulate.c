/* The pass as a whole, with the checks of what a user marked. */
#include "graph/encapsulate/encapsulate.h"

#include "compiler/dump.h"
#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"

/* Whether a node's value is fixed before any run: it says so, or all its sources' values are. */
static bool is_guaranteed(Arena *arena, const Node *node, const bool *guaranteed)
{
    const Value *said = node_attribute_of(arena, node, "_is_guaranteed_constant", VALUE_KIND(FLAG));
    if (node_is(node, "GuaranteeConst") || (said && said->flag))
        return true;
    for (int i = 0; i < node->inputs.count; i++)
        if (!guaranteed[node->inputs.at[i].node->id])
            return false;
    return node->inputs.count > 0;
}

static Status check_edge(Arena *arena, const Node *node, int input, const bool *guaranteed)
{
    Endpoint source = node->inputs.at[input];
    const char *from = node_text(arena, source.node, CLUSTER_MARK);
    const char *to = node_text(arena, node, CLUSTER_MARK);
    if (from && to && strcmp(from, to) == 0)
        return STATUS_OK;
    if (from && (to || !node_is(node, "XlaClusterOutput")))
        return status_error(
            CODE_INVALID_ARGUMENT,
            "undeclared output of the cluster %s: %s:%d goes to input %d of %s, and "
            "not through an XlaClusterOutput. Often a variable's initializer is the "
            "cause",
            from, source.node->name, source.output, input, node->name);
    if (to && guaranteed[source.node->id])
        return status_error(CODE_INVALID_ARGUMENT,
                            "the cluster %s takes a guaranteed constant, which is not supported: "
                            "%s:%d goes to input %d of %s",
                            to, source.node->name, source.output, input, node->name);
    return STATUS_OK;
}

static Status check_clusters(const Graph *graph)
{
    Arena *scratch = arena_create_child(graph->arena);
    NodeList order;
    TRY(graph_order_or_fail(scratch, graph, &order));
    bool *guaranteed = ARENA_ARRAY(scratch, bool, order.count);
    for (int i = 0; i < order.count; i++) {
        const Node *node = order.at[i];
        guaranteed[node->id] = is_guaranteed(scratch, node, guaranteed);
        for (int j = 0; j < node->inputs.count; j++)
            TRY(check_edge(scratch, node, j, guaranteed));
    }
    arena_destroy(scratch);
    return STATUS_OK;
}

static Status dump_graph(Dump *dump, const char *stage, const Graph *graph)
{
    if (!dump->prefix)
        return STATUS_OK;
    Text text = {arena_create_child(dump->arena)};
    ProtobufCBinaryData bytes = graph_write(text.arena, graph);
    graph_print(&text, graph);
    TRY(dump_bytes(dump, text_format(text.arena, "encapsulate.%s.pb", stage), bytes.data,
                   bytes.len));
    TRY(dump_bytes(dump, text_format(text.arena, "encapsulate.%s.txt", stage), text.characters,
                   text.length));
    arena_destroy(text.arena);
    return STATUS_OK;
}

Status encapsulate(const Graph *graph, const char *dump_folder, Graph **out_graph)
{
    Dump dump;
    TRY(dump_begin(graph->arena, dump_folder, &dump));
    TRY(dump_graph(&dump, "before", graph));
    TRY(check_clusters(graph));
    TRY(encapsulate_clusters(graph, out_graph));
    TRY(dump_graph(&dump, "halfway", *out_graph));
    TRY(build_launches(*out_graph));
    return dump_graph(&dump, "after", *out_graph);
}
