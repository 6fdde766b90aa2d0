#include "graph/partition.h"

#include "base/integer.h"
#include "graph/encapsulate.h"
#include "graph/site.h"

typedef struct {
    Arena *arena;
    const Session *session;
    Graph *graph;
    NodeList feeds, fetches, roots;
} Partition;

static bool is_placeholder(const Node *node)
{
    return node_is(node, "Placeholder") || node_is(node, "PlaceholderV2");
}

/* What the step gives a value to. */
static bool is_source(const Node *node)
{
    return is_placeholder(node) || node_is(node, "VarHandleOp");
}

static bool is_variable(const Partition *partition, const Node *node)
{
    const Node *original = graph_find_node(partition->session->graph, node->name);
    return original && partition->session->variables[original->id];
}

static Node *add_node(Partition *partition, const char *name, const char *op, Endpoint input)
{
    Node *node = graph_add_node(partition->graph, graph_free_name(partition->graph, name), op);
    if (input.node)
        VECTOR_PUSH(partition->arena, &node->inputs, input);
    return node;
}

/* Looks in the session's graph, so that a request cannot name a node that we have added. */
static Status find_requested(const Partition *partition, const char *name, Endpoint *out_endpoint)
{
    TRY(graph_find_endpoint(partition->arena, partition->session->graph, name, out_endpoint));
    out_endpoint->node = partition->graph->nodes.at[out_endpoint->node->id];
    return STATUS_OK;
}

/* The tensor is an output of an op, which is cut off. That op need not be one that we know. */
static Status feed_in_place_of(Partition *partition, Endpoint fed, DataType type, Node **out_node)
{
    Output output = {.type = type};
    if (op_registry_outputs(partition->graph->registry, fed.node->op))
        TRY(endpoint_output(partition->arena, partition->graph, fed, &output));
    *out_node =
        add_node(partition, endpoint_name(partition->arena, fed), "Placeholder", (Endpoint){0});
    node_set_type(partition->graph, *out_node, "dtype", output.type);
    for (int i = 0; i < partition->graph->nodes.count; i++) {
        Endpoints inputs = partition->graph->nodes.at[i]->inputs;
        for (int j = 0; j < inputs.count; j++)
            if (inputs.at[j].node == fed.node && inputs.at[j].output == fed.output)
                inputs.at[j] = (Endpoint){*out_node};
    }
    return STATUS_OK;
}

static Status add_feeds(Partition *partition, const StepRequest *request)
{
    Endpoint *fed = ARENA_ARRAY(partition->arena, Endpoint, request->feeds.count);
    for (int i = 0; i < request->feeds.count; i++) {
        const char *name = request->feeds.at[i];
        TRY(find_requested(partition, name, &fed[i]));
        for (int j = 0; j < i; j++)
            REQUIRE(fed[j].node != fed[i].node || fed[j].output != fed[i].output, "%s is fed twice",
                    name);
        Node *node = fed[i].node;
        if (!is_source(node) || fed[i].output > 0)
            TRY(feed_in_place_of(partition, fed[i], request->feed_types[i], &node));
        DataType type = node_type(partition->arena, node, "dtype");
        REQUIRE(type == request->feed_types[i] || (type == DATA_RESOURCE && node == fed[i].node),
                "%s is %s, and is fed %s", name, data_type_name(type),
                data_type_name(request->feed_types[i]));
        VECTOR_PUSH(partition->arena, &partition->feeds, node);
        VECTOR_PUSH(partition->arena, &partition->roots, node);
    }
    return STATUS_OK;
}

/* A tensor within a cluster becomes one of its outputs. */
static Status add_fetch(Partition *partition, const char *name)
{
    Endpoint source;
    TRY(find_requested(partition, name, &source));
    if (node_has_attribute(source.node, CLUSTER_MARK))
        source = (Endpoint){add_node(partition, "fetched", "XlaClusterOutput", source)};
    Node *sink = add_node(partition, "fetch", "_Retval", source);
    VECTOR_PUSH(partition->arena, &partition->fetches, sink);
    VECTOR_PUSH(partition->arena, &partition->roots, sink);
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
static void need_cluster(Partition *partition, Table *needed_clusters, const Node *member)
{
    Arena *arena = partition->arena;
    const char *name = node_text(arena, member, CLUSTER_MARK);
    if (!name || table_find(needed_clusters, name_hash(name), is_same_string, name))
        return;
    table_insert(arena, needed_clusters, name_hash(name), (void *)name);
    for (int i = 0; i < partition->graph->nodes.count; i++) {
        Node *node = partition->graph->nodes.at[i];
        const char *cluster =
            may_have_effect(partition->graph, node) ? node_text(arena, node, CLUSTER_MARK) : NULL;
        if (cluster && strcmp(cluster, name) == 0)
            VECTOR_PUSH(arena, &partition->roots, node);
    }
}

static void prune(Partition *partition)
{
    bool *is_needed = ARENA_ARRAY(partition->arena, bool, partition->graph->nodes.count);
    Table needed_clusters = {0};
    while (partition->roots.count > 0) {
        const Node *node = partition->roots.at[--partition->roots.count];
        if (is_needed[node->id])
            continue;
        is_needed[node->id] = true;
        need_cluster(partition, &needed_clusters, node);
        for (int i = 0; i < node_edge_count(node); i++)
            VECTOR_PUSH(partition->arena, &partition->roots, node_edge_source(node, i));
    }
    graph_keep(partition->graph, is_needed);
}

static Status check_needs(const Partition *partition)
{
    Arena *arena = partition->arena;
    bool *is_ours = ARENA_ARRAY(arena, bool, partition->graph->nodes.count);
    for (int i = 0; i < partition->feeds.count; i++)
        is_ours[partition->feeds.at[i]->id] = true;
    for (int i = 0; i < partition->fetches.count; i++)
        is_ours[partition->fetches.at[i]->id] = true;
    NodeList computed = {0};
    Text unfed = {arena};
    for (int i = 0; i < partition->graph->nodes.count; i++) {
        Node *node = partition->graph->nodes.at[i];
        if (is_ours[i] || is_variable(partition, node))
            continue;
        if (is_placeholder(node))
            text_print(&unfed, "%s%s", unfed.length ? ", " : "", node->name);
        else
            VECTOR_PUSH(arena, &computed, node);
    }
    TRY(check_support(arena, partition->graph, computed));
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

static Status cut_out(Partition *partition, const StepRequest *request)
{
    for (int i = 0; i < partition->graph->nodes.count; i++)
        if (is_source(partition->graph->nodes.at[i]))
            node_unset(partition->graph->nodes.at[i], CLUSTER_MARK);
    for (int i = 0; i < request->fetches.count; i++)
        TRY(add_fetch(partition, request->fetches.at[i]));
    for (int i = 0; i < request->targets.count; i++) {
        Endpoint target;
        TRY(find_requested(partition, request->targets.at[i], &target));
        VECTOR_PUSH(partition->arena, &partition->roots, target.node);
    }
    TRY(add_feeds(partition, request));
    prune(partition);
    return check_needs(partition);
}

Status partition_graph(Arena *arena, const Session *session, const StepRequest *request,
                       Graph **out_graph, Node **out_feeds, Node **out_fetches)
{
    Partition partition = {arena, session, graph_copy(arena, session->graph)};
    TRY(cut_out(&partition, request));
    Graph *marked;
    TRY(encapsulate(partition.graph, session->platform->options.dump, &marked));
    TRY(mark_stages(marked));
    TRY(encapsulate_clusters(marked, out_graph));
    TRY(build_launches(*out_graph));
    for (int i = 0; i < partition.feeds.count; i++)
        out_feeds[i] = graph_find_node(*out_graph, partition.feeds.at[i]->name);
    for (int i = 0; i < partition.fetches.count; i++)
        out_fetches[i] = graph_find_node(*out_graph, partition.fetches.at[i]->name);
    return STATUS_OK;
}
