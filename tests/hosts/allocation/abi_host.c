#include "hosts/allocation/abi_host.h"

#include <dlfcn.h>

const int64_t four[1] = {4};
static void *library;
const xp_plugin *plugin;
static xh_registry *registry;
const xh_device *on;
xp_buffer *argument;

bool must_retry(xp_error *error, const char *call)
{
    bool has_failed = error && heap_must_retry(error->code, error->message, call);
    xp_error_free(error);
    return has_failed;
}

void begin(void)
{
    heap_pause(true);
    library = dlopen(BUILD_FOLDER "/.libs/libxla_exec.so", RTLD_NOW | RTLD_LOCAL);
    plugin = ((const xp_plugin *(*)(void))dlsym(library, "xp_get_plugin"))();
    heap_pause(false);
    PERSIST(xh_registry_create(&registry));
    PERSIST(xh_registry_add(registry, plugin, "plugin"));
    PERSIST(xh_registry_set_option(registry, "threads", "2"));
    PERSIST(xh_registry_open(registry, "cpu", &on));
    PERSIST(
        plugin->transfer->to_device(on->device, &FOUR_FLOATS(((float[]){1, 2, 3, 4})), &argument));
}

void expect(xp_buffer *buffer, float last)
{
    float values[4];
    PERSIST(plugin->transfer->from_device(buffer, &FOUR_FLOATS(values)));
    cr_assert_eq(values[3], last, "%g is not %g", values[3], last);
    plugin->transfer->release_buffer(buffer);
}

void end(void)
{
    xp_memory_stats stats = {sizeof stats};
    expect(argument, 4);
    PERSIST(plugin->factory->memory_stats(on->device, &stats));
    cr_assert_eq(stats.used_size, 0);
    xh_registry_destroy(registry);
    dlclose(library);
}

xp_error *discard(void *context, const void *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return NULL;
}

static xp_error *negate(void *context, const xp_kernel_call *call)
{
    (void)context;
    for (int i = 0; i < 4; i++)
        ((float *)call->results[0].data)[i] = -((const float *)call->operands[0].data)[i];
    return NULL;
}

void register_negate(void)
{
    PERSIST(plugin->ops->register_kernel(on->platform,
                                         &(xp_kernel){sizeof(xp_kernel), "negate", negate}));
}
