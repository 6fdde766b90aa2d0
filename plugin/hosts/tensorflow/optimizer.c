/* TensorFlow compiles a placed graph's nodes one at a time. This graph optimizer mends those for
 * which that does not work. It cannot add a function: TensorFlow discards the library it returns.
 */
#include "base/memory.h"
#include "base/text.h"
#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"
#include "hosts/tensorflow/adapter.h"

/* TensorFlow compiles a call with this mark on any device, and keeps its int32 tensors there. */
static void mark_call(Graph *graph, Node *call)
{
    node_set(graph, call, "_XlaMustCompile", (Value){.kind_case = VALUE_KIND(FLAG), .flag = true});
}

/* A plugin cannot give XlaLaunch a kernel that compiles. */
static Status make_call(Graph *graph, Node *launch)
{
    const char *name = node_callee(graph->arena, launch, "function");
    const GraphWire__Function *function = name ? graph_find_function(graph, name) : NULL;
    if (!function)
        return status_error(CODE_INVALID_ARGUMENT, "the graph lacks its function");
    const GraphWire__Signature *signature = function->signature;
    launch->op = "StatefulPartitionedCall";
    launch->attributes.count = 0;
    node_set_callee(graph, launch, "f", name);
    node_set_port_types(graph, launch, "Tin", signature->n_inputs, signature->inputs);
    node_set_port_types(graph, launch, "Tout", signature->n_outputs, signature->outputs);
    mark_call(graph, launch);
    node_set_text(graph, launch, "config", "");
    node_set_text(graph, launch, "config_proto", "");
    node_set_text(graph, launch, "executor_type", "");
    return STATUS_OK;
}

/* The same loop, but TensorFlow keeps this op's int32 tensors on the device. */
static void make_xla_while(Node *loop)
{
    loop->op = "XlaWhile";
    node_unset(loop, "output_shapes");
    node_unset(loop, "parallel_iterations");
}

/* A list of tensors, or an optional one, is a C++ object that no compiled op can take or give. */
static bool handles_variant(Arena *arena, const Node *node)
{
    return strstr(node->op, "TensorList") || strstr(node->op, "Optional") == node->op ||
           node_type(arena, node, "T") == DATA_VARIANT ||
           node_type(arena, node, "dtype") == DATA_VARIANT;
}

static Status mend(Graph *graph, Node *node)
{
    const char *type = strstr(node->device, ":" DEVICE_TYPE ":");
    if (!type)
        return STATUS_OK;
    if (node_is(node, "XlaLaunch"))
        return make_call(graph, node);
    if (node_is(node, "PartitionedCall") || node_is(node, "StatefulPartitionedCall"))
        mark_call(graph, node);
    else if (node_is(node, "While") || node_is(node, "StatelessWhile"))
        make_xla_while(node);
    else if (handles_variant(graph->arena, node))
        node->device =
            text_format(graph->arena, "%.*s:CPU:0", (int)(type - node->device), node->device);
    return STATUS_OK;
}

static void release_bytes(void *bytes, size_t size)
{
    (void)size;
    memory_free(bytes);
}

typedef struct {
    const TfBuffer *before;
    TfBuffer *after;
    Arena *arena;
} Rewrite;

static Status mend_graph(void *context)
{
    const Rewrite *rewrite = context;
    Graph *graph;
    TRY(graph_read(rewrite->arena, NULL, rewrite->before->data, rewrite->before->size, &graph));
    for (int i = 0; i < graph->nodes.count; i++)
        TRY(node_annotate(graph->nodes.at[i], mend(graph, graph->nodes.at[i])));

    ProtobufCBinaryData bytes = graph_write(rewrite->arena, graph);
    void *copy = memory_allocate(bytes.len + 1);
    if (!copy)
        return status_out_of_memory();
    *rewrite->after = (TfBuffer){memcpy(copy, bytes.data, bytes.len), bytes.len, release_bytes};
    return STATUS_OK;
}

static void optimize(void *optimizer, const TfBuffer *graph, const void *item, TfBuffer *out_graph,
                     TfStatus *out_status)
{
    (void)optimizer, (void)item;
    Rewrite rewrite = {graph, out_graph};
    Status status = arena_create(&rewrite.arena);
    if (!status_failed(status))
        status = arena_guard(mend_graph, &rewrite);
    arena_destroy(rewrite.arena);
    tensorflow_report(status, out_status);
}

void TF_InitGraph(TfOptimizerRegistration *registration, TfStatus *status)
{
    (void)status;
    registration->device_type = DEVICE_TYPE;
    registration->optimizer->optimize = optimize;
}
