#include "graph/step_graph.h"

#include "base/integer.h"
#include "graph/encapsulate/encapsulate.h"
#include "graph/site.h"

typedef struct {
    Arena *arena;
    const Session *session;
    Graph *graph;
    NodeList feeds, fetches, roots;
} StepGraph;

static bool is_placeholder(const Node *node)
{
    return node_is(node, "Placeholder") || node_is(node, "PlaceholderV2");
}

/* What the step gives a value to. */
static bool is_source(const Node *node)
{
    return is_placeholder(node) || node_is(node, "VarHandleOp");
}

static bool is_variable(const StepGraph *step, const Node *node)
{
    const Node *original = graph_find_node(step->session->graph, node->name);
    return original && step->session->variables[original->id];
}

static Node *add_node(StepGraph *step, const char *name, const char *op, Endpoint input)
{
    Node *node = graph_add_node(step->graph, graph_free_name(step->graph, name), op);
    if (input.node)
        VECTOR_PUSH(step->arena, &node->inputs, input);
    return node;
}

/* Looks in the session's graph, so that a request cannot name a node that we have added. */
static Status find_requested(const StepGraph *step, const char *name, Endpoint *out_endpoint)
{
    TRY(graph_find_endpoint(step->arena, step->session->graph, name, out_endpoint));
    out_endpoint->node = step->graph->nodes.at[out_endpoint->node->id];
    return STATUS_OK;
}

/* The tensor is an output of an op, which is cut off. That op need not be one that we know. */
static Status feed_in_place_of(StepGraph *step, Endpoint fed, DataType type, Node **out_node)
{
    Output output = {.type = type};
    if (op_registry_outputs(step->graph->registry, fed.node->op))
        TRY(endpoint_output(step->arena, step->graph, fed, &output));
    *out_node = add_node(step, endpoint_name(step->arena, fed), "Placeholder", (Endpoint){0});
    node_set_type(step->graph, *out_node, "dtype", output.type);
    for (int i = 0; i < step->graph->nodes.count; i++) {
        Endpoints inputs = step->graph->nodes.at[i]->inputs;
        for (int j = 0; j < inputs.count; j++)
            if (inputs.at[j].node == fed.node && inputs.at[j].output == fed.output)
                inputs.at[j] = (Endpoint){*out_node};
    }
    return STATUS_OK;
}

static Status add_feeds(StepGraph *step, const StepRequest *request)
{
    Endpoint *fed = ARENA_ARRAY(step->arena, Endpoint, request->feeds.count);
    for (int i = 0; i < request->feeds.count; i++) {
        const char *name = request->feeds.at[i];
        TRY(find_requested(step, name, &fed[i]));
        for (int j = 0; j < i; j++)
            REQUIRE(fed[j].node != fed[i].node || fed[j].output != fed[i].output, "%s is fed twice",
                    name);
        Node *node = fed[i].node;
        if (!is_source(node) || fed[i].output > 0)
            TRY(feed_in_place_of(step, fed[i], request->feed_types[i], &node));
        DataType type = node_type(step->arena, node, "dtype");
        REQUIRE(type == request->feed_types[i] || (type == DATA_RESOURCE && node == fed[i].node),
                "%s is %s, and is fed %s", name, data_type_name(type),
                data_type_name(request->feed_types[i]));
        VECTOR_PUSH(step->arena, &step->feeds, node);
        VECTOR_PUSH(step->arena, &step->roots, node);
    }
    return STATUS_OK;
}

/* A tensor within a cluster becomes one of its outputs. */
static Status add_fetch(StepGraph *step, const char *name)
{
    Endpoint source;
    TRY(find_requested(step, name, &source));
    if (node_has_attribute(source.node, CLUSTER_MARK))
        source = (Endpoint){add_node(step, "fetched", "XlaClusterOutput", source)};
    Node *sink = add_node(step, "fetch", "_Retval", source);
    VECTOR_PUSH(step->arena, &step->fetches, sink);
    VECTOR_PUSH(step->arena, &step->roots, sink);
    return STATUS_OK;
}

static bool may_have_effect(const Graph *graph, const Node *node)
{
    const OpKernel *kernel = op_registry_kernel(graph->registry, node->op);
    return !kernel || kernel->has_effect;
}

static bool is_same_string(const void *a, const void *b)
{
    return strcmp(a, b) == 0;
}

/* A cluster runs as a whole: the first of its nodes to be needed brings in those with effects. */
static void need_cluster(StepGraph *step, Table *needed_clusters, const Node *member)
{
    Arena *arena = step->arena;
    const char *name = node_text(arena, member, CLUSTER_MARK);
    if (!name || table_find(needed_clusters, name_hash(name), is_same_string, name))
        return;
    table_insert(arena, needed_clusters, name_hash(name), (void *)name);
    for (int i = 0; i < step->graph->nodes.count; i++) {
        Node *node = step->graph->nodes.at[i];
        const char *cluster =
            may_have_effect(step->graph, node) ? node_text(arena, node, CLUSTER_MARK) : NULL;
        if (cluster && strcmp(cluster, name) == 0)
            VECTOR_PUSH(arena, &step->roots, node);
    }
}

static void prune(StepGraph *step)
{
    bool *is_needed = ARENA_ARRAY(step->arena, bool, step->graph->nodes.count);
    Table needed_clusters = {0};
    while (step->roots.count > 0) {
        const Node *node = step->roots.at[--step->roots.count];
        if (is_needed[node->id])
            continue;
        is_needed[node->id] = true;
        need_cluster(step, &needed_clusters, node);
        for (int i = 0; i < node_edge_count(node); i++)
            VECTOR_PUSH(step->arena, &step->roots, node_edge_source(node, i));
    }
    graph_keep(step->graph, is_needed);
}

static Status check_needs(const StepGraph *step)
{
    Arena *arena = step->arena;
    bool *is_ours = ARENA_ARRAY(arena, bool, step->graph->nodes.count);
    for (int i = 0; i < step->feeds.count; i++)
        is_ours[step->feeds.at[i]->id] = true;
    for (int i = 0; i < step->fetches.count; i++)
        is_ours[step->fetches.at[i]->id] = true;
    NodeList computed = {0};
    Text unfed = {arena};
    for (int i = 0; i < step->graph->nodes.count; i++) {
        Node *node = step->graph->nodes.at[i];
        if (is_ours[i] || is_variable(step, node))
            continue;
        if (is_placeholder(node))
            text_print(&unfed, "%s%s", unfed.length ? ", " : "", node->name);
        else
            VECTOR_PUSH(arena, &computed, node);
    }
    TRY(check_support(arena, step->graph, computed));
    REQUIRE(unfed.length == 0, "these placeholders need a feed: %s", text_string(&unfed));
    return STATUS_OK;
}

/* A node's stage is how many launches, one after another, it must wait for. */
static Status mark_stages(Graph *graph)
{
    NodeList order;
    TRY(graph_order_or_fail(graph->arena, graph, &order));
    int *next_stage = ARENA_ARRAY(graph->arena, int, order.count);
    for (int i = 0; i < order.count; i++) {
        Node *node = order.at[i];
        int stage = 0;
        for (int j = 0; j < node_edge_count(node); j++)
            stage = (int)max_int(stage, next_stage[node_edge_source(node, j)->id]);
        bool stays_outside =
            is_source(node) || node_is(node, "XlaLaunch") || node_is(node, "_Retval");
        next_stage[node->id] = stage + (stays_outside && node_edge_count(node) > 0);
        if (!stays_outside)
            node_set_text(graph, node, CLUSTER_MARK,
                          text_format(graph->arena, "unmarked_%d", stage));
    }
    return STATUS_OK;
}

static Status cut_out(StepGraph *step, const StepRequest *request)
{
    for (int i = 0; i < step->graph->nodes.count; i++)
        if (is_source(step->graph->nodes.at[i]))
            node_unset(step->graph->nodes.at[i], CLUSTER_MARK);
    for (int i = 0; i < request->fetches.count; i++)
        TRY(add_fetch(step, request->fetches.at[i]));
    for (int i = 0; i < request->targets.count; i++) {
        Endpoint target;
        TRY(find_requested(step, request->targets.at[i], &target));
        VECTOR_PUSH(step->arena, &step->roots, target.node);
    }
    TRY(add_feeds(step, request));
    prune(step);
    return check_needs(step);
}

Status step_graph_create(Arena *arena, const Session *session, const StepRequest *request,
                         Graph **out_graph, Node **out_feeds, Node **out_fetches)
{
    StepGraph step = {arena, session, graph_copy(arena, session->graph)};
    TRY(cut_out(&step, request));
    Graph *marked;
    TRY(encapsulate(step.graph, session->platform->options.dump, &marked));
    TRY(mark_stages(marked));
    TRY(encapsulate_clusters(marked, out_graph));
    TRY(build_launches(*out_graph));
    for (int i = 0; i < step.feeds.count; i++)
        out_feeds[i] = graph_find_node(*out_graph, step.feeds.at[i]->name);
    for (int i = 0; i < step.fetches.count; i++)
        out_fetches[i] = graph_find_node(*out_graph, step.fetches.at[i]->name);
    return STATUS_OK;
}
