/* The second step of encapsulation: each marked call becomes an XlaLaunch. */
#include "graph/def/attribute.h"
#include "graph/encapsulate/encapsulate.h"

static Status make_launch(Graph *graph, Node *call)
{
    const GraphWire__Function *function = graph_find_function(graph, call->op);
    const Value *start =
        node_attribute_of(graph->arena, call, "_variable_start_index", VALUE_KIND(INTEGER));
    if (!function || function->signature->n_inputs != (size_t)call->inputs.count || !start ||
        start->integer < 0 || start->integer > call->inputs.count)
        return status_error(CODE_INVALID_ARGUMENT, "is not the call of a cluster's function");

    const GraphWire__Signature *signature = function->signature;
    call->op = "XlaLaunch";
    call->attributes.count = 0;
    node_set_port_types(graph, call, "Tconstants", 0, NULL);
    node_set_port_types(graph, call, "Targs", (size_t)start->integer, signature->inputs);
    node_set_integer(graph, call, "Nresources", call->inputs.count - start->integer);
    node_set_port_types(graph, call, "Tresults", signature->n_outputs, signature->outputs);
    node_set_callee(graph, call, "function", signature->name);
    return STATUS_OK;
}

static bool waits_for(const Node *node, const Node *earlier)
{
    for (int i = 0; i < node->controls.count; i++)
        if (node->controls.at[i] == earlier)
            return true;
    return false;
}

/* What an XlaClusterOutput waited for, its users now wait for, unless the launch does. */
static void inherit_controls(Graph *graph, Node *user, const Node *output)
{
    const Node *launch = output->inputs.at[0].node;
    for (int i = 0; i < output->controls.count; i++) {
        Node *earlier = output->controls.at[i];
        if (earlier != launch && !waits_for(launch, earlier))
            node_add_control(graph, user, earlier);
    }
}

/* Leads the edges that `node` has from nodes that go away to their launches. */
static void bypass_outputs(Graph *graph, Node *node, const bool *is_kept)
{
    NodeList controls = node->controls;
    node->controls = (NodeList){0};
    for (int i = 0; i < controls.count; i++) {
        Node *earlier = controls.at[i];
        node_add_control(graph, node, is_kept[earlier->id] ? earlier : earlier->inputs.at[0].node);
        if (!is_kept[earlier->id])
            inherit_controls(graph, node, earlier);
    }
    for (int i = 0; i < node->inputs.count; i++) {
        const Node *source = node->inputs.at[i].node;
        if (!is_kept[source->id]) {
            node->inputs.at[i] = source->inputs.at[0];
            inherit_controls(graph, node, source);
        }
    }
}

Status build_launches(Graph *graph)
{
    NodeList order;
    TRY(graph_order_or_fail(graph->arena, graph, &order));
    bool *is_kept = ARENA_ARRAY(graph->arena, bool, order.count);
    for (int i = 0; i < order.count; i++) {
        const Node *node = order.at[i];
        is_kept[node->id] = !node_is(node, "XlaClusterOutput") || node->inputs.count != 1 ||
                            !node_has_attribute(node->inputs.at[0].node, CLUSTER_MARK);
    }
    for (int i = 0; i < order.count; i++) {
        Node *node = order.at[i];
        bypass_outputs(graph, node, is_kept);
        if (node_has_attribute(node, CLUSTER_MARK))
            TRY(node_annotate(node, make_launch(graph, node)));
    }
    graph_keep(graph, is_kept);
    return STATUS_OK;
}
