/* Compiling a file and running a program, each in one call. */
#include <stdlib.h>

#include "loader/error.h"

xp_error *xh_compile_file(const xh_device *device, const char *path, xp_executable **out_executable)
{
    if (!device || !path || !out_executable)
        return xh_error(XP_INVALID_ARGUMENT, "xh_compile_file: an argument is null");
    if (!XP_HAS(device->plugin->launch, execute_into))
        return xh_error(XP_UNIMPLEMENTED, "the plugin %s cannot read a file itself",
                        device->plugin->name);
    xp_compile_args args = {.size = sizeof args, .path = path};
    return device->plugin->launch->compile(device->platform, &args, out_executable);
}

/* By way of buffers, for any device and any memory */

static int32_t count_leaves(const xp_shape *shape)
{
    int32_t count = shape->type != XP_TUPLE;
    for (int i = 0; shape->type == XP_TUPLE && i < shape->rank; i++)
        count += count_leaves(&shape->elements[i]);
    return count;
}

static xp_error *upload(const xh_device *device, const xp_shape *shape, const void *const *arrays,
                        xp_buffer **buffers, int32_t *count)
{
    for (int i = 0; shape->type == XP_TUPLE && i < shape->rank; i++)
        TRY(upload(device, &shape->elements[i], arrays, buffers, count));
    if (shape->type == XP_TUPLE)
        return NULL;
    xp_literal array = {shape->type, shape->rank, shape->dims, (void *)arrays[*count]};
    TRY(device->plugin->transfer->to_device(device->device, &array, &buffers[*count]));
    ++*count;
    return NULL;
}

static int32_t count_nodes(const xp_shape *shape)
{
    int32_t count = 1;
    for (int i = 0; shape->type == XP_TUPLE && i < shape->rank; i++)
        count += count_nodes(&shape->elements[i]);
    return count;
}

/* A tuple's elements come from `*room`, and a leaf's memory from `*arrays`. */
static xp_literal describe_result(const xp_shape *shape, xp_literal **room, void *const **arrays)
{
    if (shape->type != XP_TUPLE)
        return (xp_literal){shape->type, shape->rank, shape->dims, *(*arrays)++};
    xp_literal *elements = *room;
    *room += shape->rank;
    for (int i = 0; i < shape->rank; i++)
        elements[i] = describe_result(&shape->elements[i], room, arrays);
    return (xp_literal){XP_TUPLE, shape->rank, .elements = elements};
}

static xp_error *run_with_copies(const xh_device *device, xp_executable *executable,
                                 const xp_executable_info *info, const xp_execute_into_args *given)
{
    const xp_plugin *plugin = device->plugin;
    if (given->argument_count != count_leaves(info->parameters) ||
        given->result_count != count_leaves(info->result))
        return xh_error(XP_INVALID_ARGUMENT, "%s takes %d arrays and gives %d, but got %d and %d",
                        info->name, count_leaves(info->parameters), count_leaves(info->result),
                        given->argument_count, given->result_count);

    xp_buffer **buffers = calloc(given->argument_count + 1, sizeof *buffers), *result = NULL;
    xp_literal *literals = calloc(count_nodes(info->result), sizeof *literals), *room = literals;
    xp_execute_args args = {.size = sizeof args, .device = device->device, .arguments = buffers};
    xp_error *error = buffers && literals ? upload(device, info->parameters, given->arguments,
                                                   buffers, &args.argument_count)
                                          : xh_error(XP_RESOURCE_EXHAUSTED, "out of memory");
    if (!error)
        error = plugin->launch->execute(executable, &args, &result);
    if (!error) {
        void *const *arrays = given->results;
        xp_literal tree = describe_result(info->result, &room, &arrays);
        error = plugin->transfer->from_device(result, &tree);
    }
    plugin->transfer->release_buffer(result);
    for (int i = 0; i < args.argument_count; i++)
        plugin->transfer->release_buffer(buffers[i]);
    free(literals);
    free((void *)buffers);
    return error;
}

xp_error *xh_run(const xh_device *device, xp_executable *executable, int32_t argument_count,
                 const void *const *arguments, int32_t result_count, void *const *results)
{
    if (!device || (argument_count > 0 && !arguments) || (result_count > 0 && !results))
        return xh_error(XP_INVALID_ARGUMENT, "xh_run: an argument is null");
    xp_execute_into_args args = {sizeof args,  device->device, argument_count,
                                 result_count, arguments,      results};
    xp_executable_info info = {.size = sizeof info};
    TRY(device->plugin->launch->describe_executable(executable, &info));
    bool is_direct = XP_HAS(device->plugin->launch, execute_into) && info.workspace_size > 0;
    for (int i = 0; i < result_count; i++)
        is_direct &= (uintptr_t)results[i] % 64 == 0;
    return is_direct ? device->plugin->launch->execute_into(executable, &args)
                     : run_with_copies(device, executable, &info, &args);
}
