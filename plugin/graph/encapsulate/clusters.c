/* The first step of encapsulation: each cluster becomes a function and a call. Names and orders
 * are those that TensorFlow's own pass gives. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/protobuf.h"
#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"
#include "graph/def/outputs.h"
#include "graph/encapsulate/encapsulate.h"

/* A tensor that crosses a cluster's edge. */
typedef struct {
    Endpoint source;
    const char *name;
    DataType type;
    bool is_late; /* a resource argument */
    int index;    /* in the function's signature */
    Node *node;   /* its _Arg or _Retval */
} Crossing;

typedef struct {
    VECTOR(Crossing *) list;
    Table by_source;
} Crossings;

typedef struct {
    const char *name;
    NodeList members;
    Crossings arguments, results;
    Graph *body;
    Node *call;
} Cluster;

typedef struct {
    Arena *arena;
    const Graph *graph;
    Graph *outer; /* the graph in the making */
    VECTOR(Cluster *) clusters;
    Cluster **owners; /* by node id; NULL outside all clusters */
    Node **images;    /* by node id: its copy, in its cluster's body or in the outer graph */
} Encapsulation;

static bool cluster_has_name(const void *cluster, const void *name)
{
    return strcmp(((const Cluster *)cluster)->name, name) == 0;
}

static Status find_clusters(Encapsulation *pass)
{
    Table by_name = {0};
    for (int i = 0; i < pass->graph->nodes.count; i++) {
        Node *node = pass->graph->nodes.at[i];
        if (!node_has_attribute(node, CLUSTER_MARK))
            continue;
        const char *name = node_text(pass->arena, node, CLUSTER_MARK);
        if (!name || !*name || node_is(node, "_Arg") || node_is(node, "_Retval"))
            return node_annotate(
                node, status_error(CODE_INVALID_ARGUMENT, "cannot have this " CLUSTER_MARK));
        Cluster *cluster = table_find(&by_name, name_hash(name), cluster_has_name, name);
        if (!cluster) {
            cluster = ARENA_NEW(pass->arena, Cluster);
            cluster->name = name;
            table_insert(pass->arena, &by_name, name_hash(name), cluster);
            VECTOR_PUSH(pass->arena, &pass->clusters, cluster);
        }
        VECTOR_PUSH(pass->arena, &cluster->members, node);
        pass->owners[i] = cluster;
    }
    return STATUS_OK;
}

static uint64_t endpoint_key(Endpoint endpoint)
{
    return (uint64_t)endpoint.node->id << 32 | (uint32_t)endpoint.output;
}

static Crossing *crossing_of(const Crossings *crossings, Endpoint source)
{
    return table_find(&crossings->by_source, endpoint_key(source), NULL, NULL);
}

/* Any op may feed a cluster. Where xla.compile puts an Identity after it, that tells the type. */
static Status edge_type(const Encapsulation *pass, Endpoint source, const Node *user,
                        DataType *out_type)
{
    Output output = {0};
    if (node_is(user, "Identity") || node_is(user, "XlaClusterOutput"))
        output.type = node_type(pass->arena, user, "T");
    if (output.type == DATA_INVALID)
        TRY(endpoint_output(pass->arena, pass->graph, source, &output));
    *out_type = output.type;
    return STATUS_OK;
}

static Status add_crossing(Encapsulation *pass, Crossings *crossings, bool is_argument,
                           Endpoint source, const Node *user)
{
    if (crossing_of(crossings, source))
        return STATUS_OK;
    Crossing *crossing = ARENA_NEW(pass->arena, Crossing);
    *crossing = (Crossing){source, text_format(pass->arena, "%s_%d_%s", source.node->name,
                                               source.output, is_argument ? "arg" : "retval")};
    TRY(edge_type(pass, source, user, &crossing->type));
    crossing->is_late = is_argument && crossing->type == DATA_RESOURCE;
    table_insert(pass->arena, &crossings->by_source, endpoint_key(source), crossing);
    VECTOR_PUSH(pass->arena, &crossings->list, crossing);
    return STATUS_OK;
}

static Status find_crossings(Encapsulation *pass, const Node *node)
{
    for (int i = 0; i < node->inputs.count; i++) {
        Endpoint source = node->inputs.at[i];
        Cluster *from = pass->owners[source.node->id], *to = pass->owners[node->id];
        if (from && from != to)
            TRY(add_crossing(pass, &from->results, false, source, node));
        if (to && from != to)
            TRY(add_crossing(pass, &to->arguments, true, source, node));
    }
    return STATUS_OK;
}

static int compare_crossings(const void *first, const void *second)
{
    const Crossing *a = *(Crossing *const *)first, *b = *(Crossing *const *)second;
    return a->is_late != b->is_late ? a->is_late - b->is_late : strcmp(a->name, b->name);
}

/* A port's name is lower-case letters, digits and underscores, and starts with a letter. */
static const char *port_name(Arena *arena, const char *wanted)
{
    char *name = arena_string(arena, wanted, strlen(wanted));
    for (char *at = name; *at; at++) {
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
        else if ((*at < 'a' || *at > 'z') && (*at < '0' || *at > '9'))
            *at = '_';
    }
    return name + strspn(name, "_0123456789");
}

static void add_ports(Graph *body, Crossings *crossings, const char *op)
{
    if (crossings->list.count > 0)
        qsort(crossings->list.at, (size_t)crossings->list.count, sizeof(Crossing *),
              compare_crossings);
    for (int i = 0; i < crossings->list.count; i++) {
        Crossing *crossing = crossings->list.at[i];
        const char *name = graph_free_name(body, port_name(body->arena, crossing->name));
        crossing->index = i;
        crossing->node = graph_add_node(body, name, op);
        node_set_type(body, crossing->node, "T", crossing->type);
    }
}

static Endpoint inner_endpoint(const Encapsulation *pass, const Cluster *cluster, Endpoint source)
{
    if (pass->owners[source.node->id] != cluster)
        return (Endpoint){crossing_of(&cluster->arguments, source)->node};
    return (Endpoint){pass->images[source.node->id], source.output};
}

static void build_body(Encapsulation *pass, Cluster *cluster)
{
    Graph *body = cluster->body = graph_create(pass->arena, pass->graph->registry);
    for (int i = 0; i < cluster->members.count; i++) {
        const Node *member = cluster->members.at[i];
        node_unset(pass->images[member->id] = graph_add_copy(body, member), CLUSTER_MARK);
    }
    add_ports(body, &cluster->arguments, "_Arg");
    add_ports(body, &cluster->results, "_Retval");

    for (int i = 0; i < cluster->members.count; i++) {
        const Node *member = cluster->members.at[i];
        Node *image = pass->images[member->id];
        for (int j = 0; j < member->inputs.count; j++)
            VECTOR_PUSH(pass->arena, &image->inputs,
                        inner_endpoint(pass, cluster, member->inputs.at[j]));
        for (int j = 0; j < member->controls.count; j++)
            if (pass->owners[member->controls.at[j]->id] == cluster)
                node_add_control(body, image, pass->images[member->controls.at[j]->id]);
    }
    for (int i = 0; i < cluster->results.list.count; i++) {
        const Crossing *result = cluster->results.list.at[i];
        VECTOR_PUSH(pass->arena, &result->node->inputs,
                    inner_endpoint(pass, cluster, result->source));
    }
}

static bool functions_equal(Arena *arena, const GraphWire__Function *a,
                            const GraphWire__Function *b)
{
    ProtobufCBinaryData x = protobuf_pack(arena, &a->base), y = protobuf_pack(arena, &b->base);
    return x.len == y.len && memcmp(x.data, y.data, x.len) == 0;
}

/* What we do not know of a node, such as where the user wrote it, is left out. */
static uint64_t fingerprint(const GraphWire__Function *function)
{
    uint64_t hash = 0;
    const GraphWire__Signature *signature = function->signature;
    for (size_t i = 0; i < signature->n_inputs; i++)
        hash = hash_combine(hash_combine(hash, name_hash(signature->inputs[i]->name)),
                            (uint64_t)signature->inputs[i]->type);
    for (size_t i = 0; i < function->n_results; i++)
        hash = hash_combine(hash, name_hash(function->results[i]->source));
    for (size_t i = 0; i < function->n_nodes; i++) {
        const GraphWire__Node *node = function->nodes[i];
        hash = hash_combine(hash_combine(hash, name_hash(node->name)), name_hash(node->op));
        hash = hash_combine(hash, name_hash(node->device));
        for (size_t j = 0; j < node->n_inputs; j++)
            hash = hash_combine(hash, name_hash(node->inputs[j]));
        for (size_t j = 0; j < node->n_attributes; j++)
            hash = hash_bytes(hash_combine(hash, name_hash(node->attributes[j]->name)),
                              node->attributes[j]->value.data, node->attributes[j]->value.len);
    }
    return hash;
}

static Status add_function(Encapsulation *pass, const Cluster *cluster, const char **out_name)
{
    GraphWire__Function *function;
    TRY(function_write(pass->outer, cluster->body, "", &function));
    for (uint64_t number = fingerprint(function);; number++) {
        *out_name = text_format(pass->arena, "%s_%" PRIu64, cluster->name, number);
        function->signature->name = (char *)*out_name;
        const GraphWire__Function *known = graph_find_function(pass->outer, *out_name);
        if (!known)
            graph_add_function(pass->outer, function);
        if (!known || functions_equal(pass->arena, known, function))
            return STATUS_OK;
    }
}

static Status add_call(Encapsulation *pass, Cluster *cluster)
{
    const char *function;
    TRY(add_function(pass, cluster, &function));
    Graph *outer = pass->outer;
    Node *call = graph_add_node(outer, graph_free_name(outer, cluster->name), function);
    for (int i = 0; i < cluster->members.count && !*call->device; i++)
        call->device = cluster->members.at[i]->device;
    int value_count = 0;
    for (int i = 0; i < cluster->arguments.list.count; i++)
        value_count += !cluster->arguments.list.at[i]->is_late;
    node_set_text(outer, call, CLUSTER_MARK, cluster->name);
    node_set_integer(outer, call, "_variable_start_index", value_count);
    cluster->call = call;
    return STATUS_OK;
}

static Node *outer_node(const Encapsulation *pass, const Node *node)
{
    return pass->owners[node->id] ? pass->owners[node->id]->call : pass->images[node->id];
}

static Endpoint outer_endpoint(const Encapsulation *pass, Endpoint source)
{
    const Cluster *cluster = pass->owners[source.node->id];
    return (Endpoint){outer_node(pass, source.node),
                      cluster ? crossing_of(&cluster->results, source)->index : source.output};
}

static void connect_outer_graph(Encapsulation *pass)
{
    for (int i = 0; i < pass->graph->nodes.count; i++) {
        const Node *node = pass->graph->nodes.at[i];
        Node *image = outer_node(pass, node);
        for (int j = 0; !pass->owners[i] && j < node->inputs.count; j++)
            VECTOR_PUSH(pass->arena, &image->inputs, outer_endpoint(pass, node->inputs.at[j]));
        for (int j = 0; j < node->controls.count; j++)
            node_add_control(pass->outer, image, outer_node(pass, node->controls.at[j]));
    }
    for (int i = 0; i < pass->clusters.count; i++) {
        const Cluster *cluster = pass->clusters.at[i];
        for (int j = 0; j < cluster->arguments.list.count; j++)
            VECTOR_PUSH(pass->arena, &cluster->call->inputs,
                        outer_endpoint(pass, cluster->arguments.list.at[j]->source));
    }
}

/* An edge of the first graph that became one from `from` to `to`, as "a -> b". */
static const char *first_edge(const Encapsulation *pass, const Node *from, const Node *to)
{
    for (int i = 0; i < pass->graph->nodes.count; i++) {
        const Node *node = pass->graph->nodes.at[i];
        for (int j = 0; outer_node(pass, node) == to && j < node_edge_count(node); j++)
            if (outer_node(pass, node_edge_source(node, j)) == from)
                return text_format(pass->arena, "%s -> %s", node_edge_source(node, j)->name,
                                   node->name);
    }
    return "";
}

static Status check_for_cycle(const Encapsulation *pass)
{
    NodeList cycle;
    if (graph_order(pass->arena, pass->outer, &cycle))
        return STATUS_OK;
    int start = 0;
    while (start + 1 < cycle.count && !node_has_attribute(cycle.at[start], CLUSTER_MARK))
        start++;
    Text edges = {pass->arena};
    for (int i = start; i < start + cycle.count; i++)
        text_print(&edges, "%s%s", i > start ? ", " : "",
                   first_edge(pass, cycle.at[i % cycle.count], cycle.at[(i + 1) % cycle.count]));
    return status_error(CODE_INVALID_ARGUMENT, "the cluster %s would form a cycle, by the edges %s",
                        cycle.at[start]->name, text_string(&edges));
}

Status encapsulate_clusters(const Graph *graph, Graph **out_graph)
{
    Arena *arena = graph->arena;
    Encapsulation pass = {arena, graph, *out_graph = graph_create_like(arena, graph),
                          .owners = ARENA_ARRAY(arena, Cluster *, graph->nodes.count),
                          .images = ARENA_ARRAY(arena, Node *, graph->nodes.count)};
    TRY(find_clusters(&pass));
    for (int i = 0; i < graph->nodes.count; i++) {
        TRY(find_crossings(&pass, graph->nodes.at[i]));
        if (!pass.owners[i])
            pass.images[i] = graph_add_copy(pass.outer, graph->nodes.at[i]);
    }
    for (int i = 0; i < pass.clusters.count; i++) {
        build_body(&pass, pass.clusters.at[i]);
        TRY(add_call(&pass, pass.clusters.at[i]));
    }
    connect_outer_graph(&pass);
    return check_for_cycle(&pass);
}
