/* TensorFlow graphs: reading, encapsulating, steps, launchers and variables. An xp_graph is a
 * Session, and an xp_variable a Variable. */
#include "base/memory.h"
#include "graph/def/attribute.h"
#include "graph/def/graph_def.h"
#include "graph/def/outputs.h"
#include "graph/encapsulate/encapsulate.h"
#include "graph/session.h"
#include "hosts/abi/graph_ops.h"
#include "hosts/abi/tree.h"

static xp_error *read_graph(xp_platform *platform, xp_registry *registry, const void *bytes,
                            size_t size, xp_graph **out_graph)
{
    NEED(platform);
    NEED(out_graph);
    ABI_TRY(abi_need(bytes || size == 0, __func__, "bytes"));
    OpRegistry *ops = registry ? op_registry_retain((OpRegistry *)registry) : NULL;
    if (!ops)
        ABI_TRY(op_registry_create(NULL, &ops));
    Status status = session_create(platform_of(platform), ops, bytes, size, (Session **)out_graph);
    op_registry_release(ops);
    return abi_error(status);
}

static void release_graph(xp_graph *graph)
{
    session_release((Session *)graph);
}

/* Some work on a graph, in an arena of its own. A step or a launcher is what such work leaves. */
typedef struct {
    Arena *arena;
    Session *session;
    const void *request;
    void *result;
} Work;

struct xp_step {
    Work work;
};

struct xp_launcher {
    Work work;
};

static void end_work(Work *work)
{
    if (!work)
        return;
    arena_destroy(work->arena);
    session_release(work->session);
    memory_free(work);
}

static Status do_work(xp_graph *graph, Status (*body)(void *work), const void *request,
                      Work **out_work)
{
    Work *work = memory_allocate(sizeof *work);
    if (!work)
        return status_out_of_memory();
    *work = (Work){NULL, session_retain((Session *)graph), request};
    Status status = arena_build(&work->arena, body, work);
    if (status_failed(status))
        end_work(work);
    else
        *out_work = work;
    return status;
}

static Status find_tensor(void *context)
{
    Work *work = context;
    const Graph *graph = work->session->graph;
    Endpoint endpoint;
    Output output = {0};
    TRY(graph_find_endpoint(work->arena, graph, work->request, &endpoint));
    if (op_registry_outputs(graph->registry, endpoint.node->op))
        TRY(endpoint_output(work->arena, graph, endpoint, &output));
    if (output.type == DATA_RESOURCE)
        output.type = node_type(work->arena, endpoint.node, "dtype");

    xp_tensor_info *info = work->result = ARENA_NEW(work->arena, xp_tensor_info);
    *info = (xp_tensor_info){.type = abi_type_of_data(output.type), .rank = -1};
    const Value *value = node_attribute_of(work->arena, endpoint.node, "shape", VALUE_KIND(SHAPE));
    if (value && !value->shape->has_unknown_rank && value->shape->n_dimensions <= MAX_RANK)
        for (info->rank = 0; info->rank < (int)value->shape->n_dimensions; info->rank++)
            info->dims[info->rank] = value->shape->dimensions[info->rank]->size;
    return STATUS_OK;
}

static xp_error *describe_tensor(xp_graph *graph, const char *name, xp_tensor_info *out_info)
{
    NEED(graph);
    NEED(name);
    NEED(out_info);
    Work *work;
    ABI_TRY(do_work(graph, find_tensor, name, &work));
    Status status = abi_write_struct(out_info, work->result, sizeof *out_info);
    end_work(work);
    return abi_error(status);
}

static Status rewrite_graph(void *context)
{
    Work *work = context;
    Graph *rewritten;
    TRY(encapsulate(graph_copy(work->arena, work->session->graph),
                    work->session->platform->options.dump, &rewritten));
    ProtobufCBinaryData bytes = graph_write(work->arena, rewritten);
    work->result = ARENA_COPY(work->arena, &bytes, 1);
    return STATUS_OK;
}

static xp_error *abi_encapsulate(xp_graph *graph, xp_writer writer, void *context)
{
    NEED(graph);
    NEED(writer);
    Work *work;
    ABI_TRY(do_work(graph, rewrite_graph, NULL, &work));
    const ProtobufCBinaryData *bytes = work->result;
    xp_error *error = writer(context, bytes->data, bytes->len);
    end_work(work);
    return error;
}

static Status check_names(const char *const *names, int32_t count, const char *what)
{
    TRY(abi_need_list(names, count, "create_step", what));
    for (int i = 0; i < count; i++)
        TRY(abi_need(names[i], "create_step", "a name"));
    return STATUS_OK;
}

static Status make_step(void *context)
{
    Work *work = context;
    xp_step_args args;
    TRY(READ_STRUCT(args, work->request));
    TRY(check_names(args.feeds, args.feed_count, "feeds"));
    TRY(check_names(args.fetches, args.fetch_count, "fetches"));
    TRY(check_names(args.targets, args.target_count, "targets"));
    TRY(abi_need_list(args.feed_types, args.feed_count, "create_step", "feed_types"));
    DataType *types = ARENA_ARRAY(work->arena, DataType, args.feed_count);
    for (int i = 0; i < args.feed_count; i++)
        if (!(types[i] = abi_data_type(args.feed_types[i])))
            return status_error(CODE_INVALID_ARGUMENT, "%s is fed a type that no graph here takes",
                                args.feeds[i]);
    StepRequest request = {{args.feed_count, args.feeds},
                           {args.fetch_count, args.fetches},
                           {args.target_count, args.targets},
                           types};
    return session_step_create(work->arena, work->session, &request, (SessionStep **)&work->result);
}

static xp_error *create_step(xp_graph *graph, const xp_step_args *args, xp_step **out_step)
{
    NEED(graph);
    NEED(args);
    NEED(out_step);
    return abi_error(do_work(graph, make_step, args, (Work **)out_step));
}

static Status array_of(xp_buffer *buffer, Buffer **out_array)
{
    if (!buffer || buffer->is_tuple)
        return status_error(CODE_INVALID_ARGUMENT, "a graph takes arrays, and not %s",
                            buffer ? "a tuple" : "null");
    *out_array = buffer->array;
    return STATUS_OK;
}

/* Takes over `array`, and puts it in a handle unless `status`, which it returns, is a failure. */
static Status give_array(Status status, Buffer *array, xp_buffer **out_buffer)
{
    *out_buffer = NULL;
    if (!status_failed(status))
        return tree_leaf(array->device, array, out_buffer);
    buffer_release(array);
    return status;
}

/* `arrays` has room for the feeds and the fetches. */
static Status run_on_arrays(const SessionStep *step, Device *device, xp_buffer *const *feeds,
                            xp_buffer **out_fetches, Buffer **arrays)
{
    LauncherFacts facts = session_step_facts(step);
    for (int i = 0; i < facts.input_count; i++)
        TRY(array_of(feeds[i], &arrays[i]));
    TRY(session_step_run(step, device, arrays, arrays + facts.input_count));
    Status status = STATUS_OK;
    for (int i = 0; i < facts.result_count; i++)
        status = give_array(status, arrays[facts.input_count + i], &out_fetches[i]);
    for (int i = 0; status_failed(status) && i < facts.result_count; i++)
        tree_release(out_fetches[i]);
    return status;
}

static xp_error *run_step(xp_step *step, xp_device *device, xp_buffer *const *feeds,
                          xp_buffer **out_fetches)
{
    NEED(step);
    NEED(device);
    LauncherFacts facts = session_step_facts(step->work.result);
    NEED_LIST(feeds, facts.input_count);
    NEED_LIST(out_fetches, facts.result_count);
    Buffer **arrays =
        memory_allocate_zeroed((size_t)facts.input_count + facts.result_count + 1, sizeof *arrays);
    Status status =
        arrays ? run_on_arrays(step->work.result, device_of(device), feeds, out_fetches, arrays)
               : status_out_of_memory();
    memory_free(arrays);
    return abi_error(status);
}

static xp_error *write_facts(LauncherFacts facts, xp_launcher_info *out_info)
{
    xp_launcher_info info = {0,
                             facts.input_count,
                             facts.result_count,
                             facts.cached_count,
                             facts.compile_count,
                             facts.run_count};
    return abi_error(WRITE_STRUCT(out_info, info));
}

static xp_error *describe_step(xp_step *step, xp_launcher_info *out_info)
{
    NEED(step);
    NEED(out_info);
    return write_facts(session_step_facts(step->work.result), out_info);
}

static void release_step(xp_step *step)
{
    end_work((Work *)step);
}

static Status make_launcher(void *context)
{
    Work *work = context;
    xp_launcher_args args;
    TRY(READ_STRUCT(args, work->request));
    TRY(abi_need(args.name, "create_launcher", "args->name"));
    const Graph *graph = work->session->graph;
    const Node *node = graph_find_node(graph, args.name);
    LaunchOptions options = {args.name, args.constant_count, DEFAULT_CACHE_CAPACITY};
    if (node && (node_is(node, "XlaLaunch") || !graph_find_function(graph, args.name)))
        TRY(launch_options_of(work->arena, node, &options));
    if (args.cache_capacity)
        options.cache_capacity = args.cache_capacity;
    return launcher_create(work->arena, graph, work->session->platform, options,
                           (Launcher **)&work->result);
}

static xp_error *create_launcher(xp_graph *graph, const xp_launcher_args *args,
                                 xp_launcher **out_launcher)
{
    NEED(graph);
    NEED(args);
    NEED(out_launcher);
    return abi_error(do_work(graph, make_launcher, args, (Work **)out_launcher));
}

/* `tensors` is zeroed, and has room for the inputs and the results. */
static Status launch_on_tensors(Launcher *launcher, Device *device, const xp_tensor *inputs,
                                xp_tensor *out_results, Tensor *tensors)
{
    LauncherFacts facts = launcher_facts(launcher);
    for (int i = 0; i < facts.input_count; i++)
        if (!(tensors[i].variable = (Variable *)inputs[i].variable))
            TRY(array_of(inputs[i].buffer, &tensors[i].buffer));

    /* The handles are made first, so that nothing can fail once variables have been written. */
    Status status = STATUS_OK;
    for (int i = 0; i < facts.result_count; i++) {
        out_results[i] = (xp_tensor){0};
        if (!status_failed(status))
            status = tree_leaf(device, NULL, &out_results[i].buffer);
    }
    Tensor *results = tensors + facts.input_count;
    if (!status_failed(status))
        status = launcher_run(launcher, device, tensors, results);
    for (int i = 0; i < facts.result_count; i++) {
        if (results[i].buffer) {
            out_results[i].buffer->array = results[i].buffer;
        } else {
            tree_release(out_results[i].buffer);
            out_results[i] = (xp_tensor){.variable = (xp_variable *)results[i].variable};
        }
    }
    return status;
}

static xp_error *launch(xp_launcher *launcher, xp_device *device, int32_t input_count,
                        const xp_tensor *inputs, int32_t result_count, xp_tensor *out_results)
{
    NEED(launcher);
    NEED(device);
    NEED_LIST(inputs, input_count);
    NEED_LIST(out_results, result_count);
    LauncherFacts facts = launcher_facts(launcher->work.result);
    if (input_count != facts.input_count || result_count != facts.result_count)
        return abi_error(status_error(
            CODE_INVALID_ARGUMENT, "the launch has %d inputs and %d results, not %d and %d",
            facts.input_count, facts.result_count, input_count, result_count));
    Tensor *tensors =
        memory_allocate_zeroed((size_t)input_count + result_count + 1, sizeof *tensors);
    Status status = tensors ? launch_on_tensors(launcher->work.result, device_of(device), inputs,
                                                out_results, tensors)
                            : status_out_of_memory();
    memory_free(tensors);
    return abi_error(status);
}

static xp_error *describe_launcher(xp_launcher *launcher, xp_launcher_info *out_info)
{
    NEED(launcher);
    NEED(out_info);
    return write_facts(launcher_facts(launcher->work.result), out_info);
}

static void release_launcher(xp_launcher *launcher)
{
    end_work((Work *)launcher);
}

static xp_error *create_variable(const char *name, xp_variable **out_variable)
{
    NEED(name);
    NEED(out_variable);
    return abi_error(variable_create(name, (Variable **)out_variable));
}

static xp_error *assign_variable(xp_variable *variable, xp_buffer *value)
{
    NEED(variable);
    Buffer *array;
    ABI_TRY(array_of(value, &array));
    return abi_error(variable_assign((Variable *)variable, array));
}

static xp_error *read_variable(xp_variable *variable, xp_buffer **out_value)
{
    NEED(variable);
    NEED(out_value);
    Buffer *array;
    ABI_TRY(variable_read((Variable *)variable, &array));
    return abi_error(tree_leaf(array->device, array, out_value));
}

static void release_variable(xp_variable *variable)
{
    variable_release((Variable *)variable);
}

const xp_graph_api abi_graph = {
    .size = sizeof abi_graph,
    .create_registry = abi_create_registry,
    .count_ops = abi_count_graph_ops,
    .describe_op = abi_describe_graph_op,
    .release_registry = abi_release_registry,
    .read_graph = read_graph,
    .describe_tensor = describe_tensor,
    .encapsulate = abi_encapsulate,
    .release_graph = release_graph,
    .create_step = create_step,
    .run_step = run_step,
    .describe_step = describe_step,
    .release_step = release_step,
    .create_launcher = create_launcher,
    .launch = launch,
    .describe_launcher = describe_launcher,
    .release_launcher = release_launcher,
    .create_variable = create_variable,
    .assign_variable = assign_variable,
    .read_variable = read_variable,
    .release_variable = release_variable,
};
