#include "tool/session.h"

#include <string.h>
#include <time.h>

static void destroy_registry(const void *context, void *registry)
{
    (void)context;
    xh_registry_destroy(registry);
}

xp_error *session_discover(Invocation *invocation, xh_registry **out_registry)
{
    TRY(xh_registry_create(out_registry));
    xh_registry *registry = *out_registry;
    scope_defer(invocation->scope, destroy_registry, NULL, registry);
    int cursor = 0;
    for (const char *option; (option = flag_next(invocation, "option", &cursor));) {
        int length = (int)strcspn(option, "=");
        if (!option[length])
            return xh_error(CODE_USAGE, "--option: '%s' is not NAME=VALUE", option);
        TRY(xh_registry_set_option(registry,
                                   scope_format(invocation->scope, "%.*s", length, option),
                                   option + length + 1));
    }
    TRY(xh_registry_discover(registry, flag_value(invocation, "plugin")));
    for (int i = 0; xh_registry_problem(registry, i); i++)
        fprintf(stderr, "xla-host: warning: %s\n", xh_registry_problem(registry, i)->message);
    return NULL;
}

xp_error *session_open(Invocation *invocation, const xh_device **out_device)
{
    xh_registry *registry;
    TRY(session_discover(invocation, &registry));
    return xh_registry_open(registry, flag_value(invocation, "device"), out_device);
}

xp_error *session_open_with_threads(Invocation *invocation, int thread_count,
                                    const xh_device **out_device)
{
    xh_registry *registry;
    TRY(session_discover(invocation, &registry));
    TRY(xh_registry_set_option(registry, "threads",
                               scope_format(invocation->scope, "%d", thread_count)));
    return xh_registry_open(registry, flag_value(invocation, "device"), out_device);
}

static void release_buffer(const void *plugin, void *buffer)
{
    ((const xp_plugin *)plugin)->transfer->release_buffer(buffer);
}

static void release_executable(const void *plugin, void *executable)
{
    ((const xp_plugin *)plugin)->launch->release_executable(executable);
}

static void release_profile(const void *plugin, void *profile)
{
    ((const xp_plugin *)plugin)->launch->release_profile(profile);
}

void session_keep_profile(Scope *scope, const xh_device *device, xp_profile *profile)
{
    scope_defer(scope, release_profile, device->plugin, profile);
}

void session_keep_buffer(Scope *scope, const xh_device *device, xp_buffer *buffer)
{
    scope_defer(scope, release_buffer, device->plugin, buffer);
}

void session_keep_executable(Scope *scope, const xh_device *device, xp_executable *executable)
{
    scope_defer(scope, release_executable, device->plugin, executable);
}

xp_error *session_upload(Scope *scope, const xh_device *device, const xp_literal *literal,
                         xp_buffer **out_buffer)
{
    TRY(device->plugin->transfer->to_device(device->device, literal, out_buffer));
    session_keep_buffer(scope, device, *out_buffer);
    return NULL;
}

/* The list doubles whenever its length is a power of two. */
static xp_literal *append(Scope *scope, Arrays *arrays)
{
    if ((arrays->count & (arrays->count - 1)) == 0) {
        xp_literal *grown = SCOPE_ARRAY(scope, xp_literal, 2 * arrays->count + 1);
        for (int i = 0; i < arrays->count; i++)
            grown[i] = arrays->at[i];
        arrays->at = grown;
    }
    return &arrays->at[arrays->count++];
}

static xp_error *download(Scope *scope, const xh_device *device, xp_buffer *buffer, Arrays *arrays)
{
    const xp_transfer_api *transfer = device->plugin->transfer;
    xp_buffer_info info = {sizeof info};
    TRY(transfer->describe_buffer(buffer, &info));
    if (info.type == XP_TOKEN)
        return NULL;
    if (info.type != XP_TUPLE) {
        xp_literal *array = append(scope, arrays);
        TRY(array_create(scope, (xp_shape){info.type, info.rank, info.dims}, array));
        return transfer->from_device(buffer, array);
    }
    REQUIRE_ENTRY(device->plugin, transfer, tuple_elements);
    xp_buffer **elements = SCOPE_ARRAY(scope, xp_buffer *, info.rank);
    TRY(transfer->tuple_elements(buffer, info.rank, elements));
    for (int i = 0; i < info.rank; i++)
        session_keep_buffer(scope, device, elements[i]);
    for (int i = 0; i < info.rank; i++)
        TRY(download(scope, device, elements[i], arrays));
    return NULL;
}

xp_error *session_download(Scope *scope, const xh_device *device, xp_buffer *buffer,
                           Arrays *out_arrays)
{
    *out_arrays = (Arrays){0};
    return download(scope, device, buffer, out_arrays);
}

int64_t session_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

xp_error *session_time_run(const xh_device *device, xp_executable *executable,
                           const xp_execute_args *args, int64_t *out_time)
{
    xp_buffer *result;
    int64_t start = session_clock();
    TRY(device->plugin->launch->execute(executable, args, &result));
    *out_time = session_clock() - start;
    device->plugin->transfer->release_buffer(result);
    return NULL;
}

xp_error *session_read_profile(Scope *scope, const xh_device *device, xp_profile *profile,
                               int32_t *out_count, xp_profile_entry **out_entries)
{
    const xp_launch_api *launch = device->plugin->launch;
    TRY(launch->count_profile_entries(profile, out_count));
    xp_profile_entry *entries = *out_entries = SCOPE_ARRAY(scope, xp_profile_entry, *out_count);
    for (int i = 0; i < *out_count; i++) {
        entries[i].size = sizeof entries[i];
        TRY(launch->read_profile_entry(profile, i, &entries[i]));
    }
    return NULL;
}
