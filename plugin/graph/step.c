/* Runs a partitioned graph: one launch after another. */
#include "graph/def/graph_def.h"
#include "graph/ops/ops.h"
#include "graph/step_graph.h"

/* The tensors of a run stand in one array, each node's outputs together. */
typedef struct {
    int first_output, output_count;
    Variable *variable; /* for a handle */
    Launcher *launcher; /* for a launch */
} NodePlan;

struct SessionStep {
    NodeList order, feeds, fetches;
    NodePlan *plans; /* by node id */
    int tensor_count;
};

static Status plan_launch(Arena *arena, const Session *session, const Graph *graph,
                          const Node *node, NodePlan *plan)
{
    LaunchOptions options;
    TRY(launch_options_of(arena, node, &options));
    TRY(launcher_create(arena, graph, session->platform, options, &plan->launcher));
    LauncherFacts facts = launcher_facts(plan->launcher);
    REQUIRE(facts.input_count == node->inputs.count, "%s has %d inputs, and its function takes %d",
            node->name, node->inputs.count, facts.input_count);
    plan->output_count = facts.result_count;
    return STATUS_OK;
}

Status session_step_create(Arena *arena, const Session *session, const StepRequest *request,
                           SessionStep **out_step)
{
    SessionStep *step = *out_step = ARENA_NEW(arena, SessionStep);
    step->feeds =
        (NodeList){ARENA_ARRAY(arena, Node *, request->feeds.count), request->feeds.count};
    step->fetches =
        (NodeList){ARENA_ARRAY(arena, Node *, request->fetches.count), request->fetches.count};
    Graph *graph;
    TRY(step_graph_create(arena, session, request, &graph, step->feeds.at, step->fetches.at));
    TRY(graph_order_or_fail(arena, graph, &step->order));

    step->plans = ARENA_ARRAY(arena, NodePlan, step->order.count);
    for (int i = 0; i < step->order.count; i++) {
        const Node *node = step->order.at[i];
        const Node *original = graph_find_node(session->graph, node->name);
        NodePlan *plan = &step->plans[node->id];
        *plan = (NodePlan){step->tensor_count, 1};
        if (node_is(node, "XlaLaunch"))
            TRY(plan_launch(arena, session, graph, node, plan));
        else if (original && original->wire == node->wire)
            plan->variable = session->variables[original->id];
        step->tensor_count += plan->output_count;
        for (int j = 0; j < node->inputs.count; j++) {
            Endpoint source = node->inputs.at[j];
            REQUIRE(source.output < step->plans[source.node->id].output_count,
                    "%s has no output %d", source.node->name, source.output);
        }
    }
    return STATUS_OK;
}

LauncherFacts session_step_facts(const SessionStep *step)
{
    LauncherFacts sum = {step->feeds.count, step->fetches.count};
    for (int i = 0; i < step->order.count; i++) {
        Launcher *launcher = step->plans[i].launcher;
        LauncherFacts facts = launcher ? launcher_facts(launcher) : (LauncherFacts){0};
        sum.compile_count += facts.compile_count;
        sum.run_count += facts.run_count;
        sum.cached_count += facts.cached_count;
    }
    return sum;
}

typedef struct {
    const SessionStep *step;
    Device *device;
    Buffer *const *feeds;
    Buffer **fetches;
    Arena *arena;
    Tensor *tensors;
} StepRun;

static Tensor *tensor_at(const StepRun *run, Endpoint endpoint)
{
    return &run->tensors[run->step->plans[endpoint.node->id].first_output + endpoint.output];
}

static Status check_feed(Arena *arena, const Node *node, Shape shape)
{
    DataType type = node_type(arena, node, "dtype");
    REQUIRE(type == DATA_RESOURCE || type == data_type_from_element(shape.type),
            "is %s, and is fed %s", data_type_name(type), shape_string(arena, shape));
    const Value *pattern = node_attribute_of(arena, node, "shape", VALUE_KIND(SHAPE));
    /* A shape with no dimensions says nothing, in old graphs and for resources. */
    if (!pattern || pattern->shape->n_dimensions == 0 || shape_allowed_by(shape, pattern->shape))
        return STATUS_OK;
    Text wanted = {arena};
    graph_print_shape(&wanted, pattern->shape);
    return status_error(CODE_INVALID_ARGUMENT, "has the shape %s, and is fed %s",
                        text_string(&wanted), shape_string(arena, shape));
}

static Status feed(const StepRun *run)
{
    NodeList nodes = run->step->feeds;
    for (int i = 0; i < nodes.count; i++)
        TRY(node_annotate(nodes.at[i], check_feed(run->arena, nodes.at[i], run->feeds[i]->shape)));
    for (int i = 0; i < nodes.count; i++) {
        Variable *variable = run->step->plans[nodes.at[i]->id].variable;
        if (variable)
            TRY(variable_assign(variable, run->feeds[i]));
        else
            tensor_at(run, (Endpoint){nodes.at[i]})->buffer = buffer_retain(run->feeds[i]);
    }
    return STATUS_OK;
}

static Status run_node(const StepRun *run, Node *node)
{
    const NodePlan *plan = &run->step->plans[node->id];
    Tensor *outputs = tensor_at(run, (Endpoint){node});
    if (plan->variable)
        outputs->variable = variable_retain(plan->variable);
    if (!plan->launcher)
        return STATUS_OK;
    Tensor *inputs = ARENA_ARRAY(run->arena, Tensor, node->inputs.count);
    for (int i = 0; i < node->inputs.count; i++)
        inputs[i] = *tensor_at(run, node->inputs.at[i]);
    return launcher_run(plan->launcher, run->device, inputs, outputs);
}

static Status run_step(void *context)
{
    StepRun *run = context;
    const SessionStep *step = run->step;
    run->tensors = ARENA_ARRAY(run->arena, Tensor, step->tensor_count);
    TRY(feed(run));
    for (int i = 0; i < step->order.count; i++)
        TRY(run_node(run, step->order.at[i]));
    for (int i = 0; i < step->fetches.count; i++) {
        const Tensor *tensor = tensor_at(run, step->fetches.at[i]->inputs.at[0]);
        if (tensor->variable)
            TRY(variable_read(tensor->variable, &run->fetches[i]));
        else
            run->fetches[i] = buffer_retain(tensor->buffer);
    }
    return STATUS_OK;
}

Status session_step_run(const SessionStep *step, Device *device, Buffer *const *feeds,
                        Buffer **out_fetches)
{
    StepRun run = {step, device, feeds, out_fetches};
    TRY(arena_create(&run.arena));
    for (int i = 0; i < step->fetches.count; i++)
        out_fetches[i] = NULL;
    Status status = arena_guard(run_step, &run);
    for (int i = 0; run.tensors && i < step->tensor_count; i++)
        tensor_release(run.tensors[i]);
    for (int i = 0; status_failed(status) && i < step->fetches.count; i++)
        buffer_release(out_fetches[i]);
    arena_destroy(run.arena);
    return status;
}
