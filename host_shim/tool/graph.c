#include "tool/graph.h"

#include <string.h>

#include "arrays/input.h"

static void release_registry(const void *api, void *registry)
{
    ((const xp_graph_api *)api)->release_registry(registry);
}

static void release_graph(const void *api, void *graph)
{
    ((const xp_graph_api *)api)->release_graph(graph);
}

static void release_step(const void *api, void *step)
{
    ((const xp_graph_api *)api)->release_step(step);
}

xp_error *graph_open_registry(Invocation *invocation, const xh_device **out_device,
                              xp_registry **out_registry)
{
    TRY(session_open(invocation, out_device));
    const xp_plugin *plugin = (*out_device)->plugin;
    if (!PLUGIN_HAS(plugin, graph, release_step))
        return xh_error(XP_UNIMPLEMENTED, "the plugin %s does not take TensorFlow graphs",
                        plugin->name);
    const char *path = flag_value(invocation, "op-list");
    Bytes list = {0};
    TRY(path ? file_read(invocation->scope, path, &list) : NULL);
    xp_registry_args args = {sizeof args, .op_list = list.at, .op_list_size = list.size};
    xp_error *error = plugin->graph->create_registry(&args, out_registry);
    TRY(path ? xh_annotate(error, "%s", path) : error);
    scope_defer(invocation->scope, release_registry, plugin->graph, *out_registry);
    return NULL;
}

xp_error *graph_open(Invocation *invocation, const xh_device **out_device, xp_graph **out_graph)
{
    if (invocation->operand_count != 1)
        return xh_error(CODE_USAGE, "%s takes one GRAPH, and no other operand with it",
                        invocation->command->name);
    const char *path = invocation->operands[0];
    xp_registry *registry;
    TRY(graph_open_registry(invocation, out_device, &registry));
    const xp_graph_api *api = (*out_device)->plugin->graph;
    Scope reading = {0};
    Bytes bytes;
    xp_error *error = file_read(&reading, path, &bytes);
    if (!error)
        error = xh_annotate(
            api->read_graph((*out_device)->platform, registry, bytes.at, bytes.size, out_graph),
            "%s", path);
    scope_close(&reading);
    if (!error)
        scope_defer(invocation->scope, release_graph, api, *out_graph);
    return error;
}

bool graph_is_asked_for(const Invocation *invocation)
{
    return flag_value(invocation, "feed") || flag_value(invocation, "fetch") ||
           flag_value(invocation, "target");
}

static const char **flag_values(const Invocation *invocation, const char *name, int32_t *out_count)
{
    const char **values =
        SCOPE_ARRAY(invocation->scope, const char *, invocation->setting_count + 1);
    *out_count = 0;
    for (int cursor = 0; (values[*out_count] = flag_next(invocation, name, &cursor));)
        ++*out_count;
    return values;
}

/* Reads `*feed`, which is NAME=INPUT, and leaves the name in its place. */
static xp_error *read_feed(Invocation *invocation, const xp_graph_api *api, xp_graph *graph,
                           int position, const char **feed, xp_literal *out_array)
{
    Scope *scope = invocation->scope;
    const char *word = strchr(*feed, '=');
    if (!word++)
        return xh_error(CODE_USAGE, "--feed: '%s' is not NAME=INPUT", *feed);
    *feed = scope_format(scope, "%.*s", (int)(word - 1 - *feed), *feed);
    xp_tensor_info info = {sizeof info};
    Inputs inputs;
    int64_t seed = 0;
    TRY(api->describe_tensor(graph, *feed, &info));
    TRY(flag_integer(invocation, "seed", 0, INT64_MAX, &seed));
    TRY(inputs_read(scope, 1, &word, &inputs));
    if (inputs.count != 1)
        return xh_error(XP_INVALID_ARGUMENT, "%s must hold one array", word);

    bool is_known = info.rank >= 0;
    for (int d = 0; d < info.rank; d++)
        is_known &= info.dims[d] >= 0;
    bool is_random = strcmp(word, "random") == 0;
    xp_shape wanted = {is_known || !is_random ? info.type : 0, is_known ? info.rank : 0, info.dims};
    return xh_annotate(input_resolve(scope, inputs.at, wanted, (uint64_t)seed, position, out_array),
                       "--feed %s", *feed);
}

static xp_error *download(Scope *scope, const xh_device *device, int count, xp_buffer **buffers,
                          Arrays *out_arrays)
{
    *out_arrays = (Arrays){count, SCOPE_ARRAY(scope, xp_literal, count)};
    for (int i = 0; i < count; i++)
        session_keep_buffer(scope, device, buffers[i]);
    for (int i = 0; i < count; i++) {
        Arrays one;
        TRY(session_download(scope, device, buffers[i], &one));
        out_arrays->at[i] = one.at[0];
    }
    return NULL;
}

xp_error *graph_run(Invocation *invocation, Arrays *out_results)
{
    Scope *scope = invocation->scope;
    xp_step_args args = {sizeof args};
    const char **feeds = flag_values(invocation, "feed", &args.feed_count);
    xp_type *types = SCOPE_ARRAY(scope, xp_type, args.feed_count);
    args.feeds = feeds;
    args.feed_types = types;
    args.fetches = flag_values(invocation, "fetch", &args.fetch_count);
    args.targets = flag_values(invocation, "target", &args.target_count);
    if (args.fetch_count + args.target_count == 0)
        return xh_error(CODE_USAGE, "a graph needs a --fetch or a --target");

    const xh_device *device;
    xp_graph *graph;
    TRY(graph_open(invocation, &device, &graph));
    const xp_graph_api *api = device->plugin->graph;
    xp_buffer **buffers = SCOPE_ARRAY(scope, xp_buffer *, args.feed_count + args.fetch_count);
    for (int i = 0; i < args.feed_count; i++) {
        xp_literal array;
        TRY(read_feed(invocation, api, graph, i, &feeds[i], &array));
        TRY(session_upload(scope, device, &array, &buffers[i]));
        types[i] = array.type;
    }
    xp_step *step;
    TRY(api->create_step(graph, &args, &step));
    scope_defer(scope, release_step, api, step);
    TRY(api->run_step(step, device->device, buffers, buffers + args.feed_count));
    return download(scope, device, args.fetch_count, buffers + args.feed_count, out_results);
}
