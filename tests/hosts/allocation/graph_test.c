/* A host's work on TensorFlow's graphs, with each allocation failing in turn. */
#include "graph/graph_text.h"
#include "hosts/allocation/abi_host.h"

#define MARK " _xla_compile_id='c'\n"

static ProtobufCBinaryData graph_def;

static xp_error *write_doubling(void *context, const xp_node *node, xp_writer writer, void *target)
{
    static const char program[] = "x = f32[4] parameter(0) y = add(x, x)";
    (void)context, (void)node;
    return writer(target, program, sizeof program - 1);
}

static xp_graph *read_with_host_ops(void)
{
    static const char op_list[] = "\n\x0b\n\1A\x1a\6\n\2ab\x18\1"; /* A gives ab:float32 */
    xp_graph_op negate = {sizeof negate, "Negate", "y:float32", 1, .kernel = "negate"};
    xp_graph_op twice = {sizeof twice, "Twice", "y:float32", 1, .write_program = write_doubling};
    xp_registry_args args = {sizeof args, 2, (const xp_graph_op *[]){&negate, &twice}, op_list,
                             sizeof op_list - 1};
    xp_registry *registry;
    xp_graph *graph;
    register_negate();
    PERSIST(plugin->graph->create_registry(&args, &registry));
    PERSIST(
        plugin->graph->read_graph(on->platform, registry, graph_def.data, graph_def.len, &graph));
    plugin->graph->release_registry(registry);
    return graph;
}

/* Three launches: the host's ops, a marked cluster with a variable, and a loop. */
static const char stages[] =
    "x = Placeholder() dtype=float32 shape=[4]\n"
    "v = VarHandleOp() dtype=float32\n"
    "negated = Negate(x)\n"
    "doubled = Twice(negated)\n"
    "write = AssignSubVariableOp(v, doubled) dtype=float32" MARK
    "read = ReadVariableOp(v, ^write) dtype=float32" MARK "out = XlaClusterOutput(read) T=float32\n"
    "shape = Shape(x) T=float32\n"
    "y = While(out, shape) T={float32,int32} cond=@is_low body=@grow\n"
    "\nfunction is_low\n"
    "x = _Arg() T=float32\nshape = _Arg() T=int32\n"
    "axis = Const() dtype=int32 value=int32[]{0}\n"
    "limit = Const() dtype=float32 value=float32[]{40}\n"
    "peak = Max(x, axis) T=float32\n"
    "less = Less(peak, limit) T=float32\n"
    "result = _Retval(less) T=bool\n"
    "\nfunction grow\n"
    "x = _Arg() T=float32\nshape = _Arg() T=int32\n"
    "sum = AddV2(x, x) T=float32\n"
    "y = _Retval(sum) T=float32\nsame = _Retval(shape) T=int32\n";

static void run_step(void)
{
    xp_step_args args = {sizeof args,
                         .feed_count = 2,
                         .fetch_count = 2,
                         .feeds = (const char *[]){"x", "v"},
                         .fetches = (const char *[]){"y", "v"},
                         .feed_types = (xp_type[]){XP_F32, XP_F32}};
    xp_step *step;
    xp_buffer *fetched[2];
    begin();
    xp_graph *graph = read_with_host_ops();
    PERSIST(
        plugin->graph->describe_tensor(graph, "x:0", &(xp_tensor_info){sizeof(xp_tensor_info)}));
    PERSIST(plugin->graph->encapsulate(graph, discard, NULL));
    PERSIST(plugin->graph->create_step(graph, &args, &step));
    plugin->graph->release_graph(graph);
    PERSIST(
        plugin->graph->run_step(step, on->device, (xp_buffer *[]){argument, argument}, fetched));
    expect(fetched[0], 48);
    expect(fetched[1], 12);
    plugin->graph->release_step(step);
    end();
}

Test(failed_allocation, in_a_graphs_step)
{
    graph_def = graph_bytes(stages);
    fail_each_allocation(run_step);
}

static const char accumulation[] = "\nfunction accumulate\n"
                                   "c = _Arg() T=float32\nv = _Arg() T=resource\n"
                                   "add = AssignAddVariableOp(v, c) dtype=float32\n"
                                   "sum = ReadVariableOp(v, ^add) dtype=float32\n"
                                   "y = _Retval(sum) T=float32\nsame = _Retval(v) T=resource\n";

/* The sums are right only if a launch that failed left its variable alone. */
static void launch_twice(void)
{
    xp_launcher_args args = {sizeof args, "accumulate", .constant_count = 1, .cache_capacity = 1};
    xp_graph *graph;
    xp_launcher *launcher;
    xp_variable *v;
    xp_tensor first[2], second[2];
    xp_buffer *total;
    begin();
    const xp_graph_api *api = plugin->graph;
    PERSIST(api->read_graph(on->platform, NULL, graph_def.data, graph_def.len, &graph));
    PERSIST(api->create_launcher(graph, &args, &launcher));
    api->release_graph(graph);
    PERSIST(api->create_variable("v", &v));
    PERSIST(api->assign_variable(v, argument));
    PERSIST(api->launch(launcher, on->device, 2, (xp_tensor[]){{argument}, {NULL, v}}, 2, first));
    PERSIST(api->launch(launcher, on->device, 2, first, 2, second));
    PERSIST(api->read_variable(second[1].variable, &total));
    expect(first[0].buffer, 8);
    expect(second[0].buffer, 16);
    expect(total, 16);
    api->release_variable(second[1].variable);
    api->release_variable(first[1].variable);
    api->release_variable(v);
    api->release_launcher(launcher);
    end();
}

Test(failed_allocation, in_launches_that_write_a_variable)
{
    graph_def = graph_bytes(accumulation);
    fail_each_allocation(launch_twice);
}
