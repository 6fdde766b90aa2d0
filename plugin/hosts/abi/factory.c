/* The entry point, the platforms, and the device factory. */
#include "config.h"

#include <stdio.h>

#include "base/integer.h"
#include "compiler/compiler.h"
#include "hosts/abi/adapter.h"
#include "runtime/trace.h"

static const xp_platform_info cpu = {sizeof cpu, "xla_exec", "cpu", 110};
static const xp_platform_info gpu = {sizeof gpu, "xla_exec_gpu", "gpu", 100};
static const xp_platform_info *const platforms[] = {&cpu, &gpu};

static const xp_platform_info *find_platform(const char *name)
{
    for (int i = 0; i < COUNT_OF(platforms); i++)
        if (strcmp(platforms[i]->name, name) == 0)
            return platforms[i];
    return NULL;
}

static xp_error *create_platform(const char *name, int32_t option_count, const xp_option *options,
                                 xp_platform **out_platform)
{
    NEED(name);
    NEED_LIST(options, option_count);
    NEED(out_platform);
    const xp_platform_info *info = find_platform(name);
    if (!info)
        return abi_error(status_error(CODE_NOT_FOUND, "there is no platform named '%s'", name));
    Options settled;
    ABI_TRY(options_from_environment(&settled));
    for (const xp_option *option = options; option_count-- > 0; option++) {
        NEED(option->name);
        NEED(option->value);
        ABI_TRY(options_set(&settled, option->name, option->value));
    }
    ABI_TRY(options_set(&settled, "device", info->device_kind));
    Platform *platform;
    ABI_TRY(compiler_create_platform(&settled, &platform));
    *out_platform = (xp_platform *)platform;
    return NULL;
}

static void destroy_platform(xp_platform *platform)
{
    platform_destroy(platform_of(platform));
}

static xp_error *count_devices(xp_platform *platform, int32_t *out_count)
{
    NEED(platform);
    NEED(out_count);
    *out_count = platform_of(platform)->device_count;
    return NULL;
}

static xp_error *get_device(xp_platform *platform, int32_t ordinal, xp_device **out_device)
{
    NEED(platform);
    NEED(out_device);
    int count = platform_of(platform)->device_count;
    if (ordinal < 0 || ordinal >= count)
        return abi_error(status_error(CODE_OUT_OF_RANGE, "%s has %d device%s, so no device %d",
                                      platform_of(platform)->name, count, count == 1 ? "" : "s",
                                      ordinal));
    *out_device = (xp_device *)&platform_of(platform)->devices[ordinal];
    return NULL;
}

static xp_error *describe_device(xp_device *device, xp_device_info *out_info)
{
    NEED(device);
    NEED(out_info);
    const Platform *platform = device_of(device)->platform;
    DeviceDescription description = platform->backend->describe(device_of(device));
    xp_device_info info = {
        .ordinal = device_of(device)->ordinal,
        .address_bits = 8 * sizeof(void *),
        .core_count = description.core_count,
        .thread_count = thread_pool_size(platform->pool),
        .clock_hertz = description.clock_hertz,
        .memory_size = description.memory_size,
        .cache_size = description.cache_size,
        .types = abi_op_types(HLO_PARAMETER),
    };
    snprintf(info.name, sizeof info.name, "%s", description.name);
    snprintf(info.vendor, sizeof info.vendor, "%s", description.vendor);
    snprintf(info.architecture, sizeof info.architecture, "%s", description.architecture);
    snprintf(info.driver, sizeof info.driver, "%s", description.driver);
    return abi_error(WRITE_STRUCT(out_info, info));
}

static xp_error *memory_stats(xp_device *device, xp_memory_stats *out_stats)
{
    NEED(device);
    NEED(out_stats);
    MemoryStats now = device_memory_stats(device_of(device));
    xp_memory_stats stats = {
        .used_size = now.used_size,
        .peak_size = now.peak_size,
        .limit = now.limit,
        .allocation_count = now.allocation_count,
        .largest_size = now.largest_size,
    };
    return abi_error(WRITE_STRUCT(out_stats, stats));
}

_Static_assert((int)XP_ACTIVITY_COMPILE == TRACE_COMPILE && (int)XP_ACTIVITY_FILL == TRACE_FILL,
               "the kinds are numbered alike");

static void tell_host(const TraceListener *listener, const TraceSpan *span)
{
    xp_op_site op = span->op ? abi_op_site(span->op) : (xp_op_site){0};
    xp_trace_span told = {
        .size = sizeof told,
        .activity = span->kind,
        .device = span->device,
        .name = span->name,
        .begin = span->begin,
        .end = span->end,
        .thread = span->thread,
        .byte_count = span->byte_count,
        .op = span->op ? &op : NULL,
        .flops = span->op ? span->op->flops : 0,
        .bytes_accessed = span->op ? span->op->bytes_accessed : 0,
    };
    ((xp_listener)listener->function)(listener->context, &told);
}

static TraceListener wrap_listener(xp_platform *platform, xp_listener listener, void *context)
{
    return (TraceListener){tell_host, platform_of(platform), (void (*)(void))listener, context};
}

static xp_error *add_listener(xp_platform *platform, xp_listener listener, void *context)
{
    NEED(platform);
    NEED(listener);
    return abi_error(trace_add_listener(wrap_listener(platform, listener, context)));
}

static xp_error *remove_listener(xp_platform *platform, xp_listener listener, void *context)
{
    NEED(platform);
    NEED(listener);
    return abi_error(trace_remove_listener(wrap_listener(platform, listener, context)));
}

static const xp_factory_api factory = {
    .size = sizeof factory,
    .create_platform = create_platform,
    .destroy_platform = destroy_platform,
    .count_devices = count_devices,
    .get_device = get_device,
    .describe_device = describe_device,
    .memory_stats = memory_stats,
    .add_listener = add_listener,
    .remove_listener = remove_listener,
};

const xp_plugin *xp_get_plugin(void)
{
    static const xp_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = XP_ABI_MAJOR,
        .abi_minor = XP_ABI_MINOR,
        .name = PACKAGE_NAME,
        .version = PACKAGE_VERSION,
        .platform_count = COUNT_OF(platforms),
        .platforms = platforms,
        .factory = &factory,
        .transfer = &abi_transfer,
        .launch = &abi_launch,
        .executor = &abi_executor,
        .ops = &abi_ops,
        .modules = &abi_modules,
        .graph = &abi_graph,
    };
    return &plugin;
}
