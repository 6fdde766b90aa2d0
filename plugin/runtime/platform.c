#include "runtime/platform.h"

#include "base/memory.h"
#include "base/shares.h"
#include "runtime/calls/lapack/lapack.h"
#include "runtime/collectives/clique.h"
#include "runtime/collectives/communicator.h"
#include "runtime/memory/page_pool.h"
#include "runtime/trace.h"

static Status create_pool(Platform *platform)
{
    TRY(thread_pool_create(platform->options.threads, &platform->pool));
    ProcessorSet allowed = topology_allowed();
    Topology topology;
    topology_read(TOPOLOGY_OWN_FOLDER, &allowed, &topology);
    thread_pool_place(platform->pool, &topology);
    return STATUS_OK;
}

static Status populate(Platform *platform)
{
    if (*platform->options.lapack)
        lapack_prefer_library(platform->options.lapack);
    const Accelerator *accelerator = platform->backend->accelerator;
    if (accelerator)
        TRY(accelerator->count_devices(&platform->options, &platform->options.devices));
    TRY(create_pool(platform));
    TRY(clique_resources_create(platform, &platform->clique_resources));
    platform->devices = memory_allocate_zeroed((size_t)platform->options.devices, sizeof(Device));
    if (!platform->devices)
        return status_out_of_memory();
    while (platform->device_count < platform->options.devices) {
        int ordinal = platform->device_count++;
        TRY(device_open(&platform->devices[ordinal], platform, ordinal));
    }
    return STATUS_OK;
}

Status platform_create(const Backend *backend, const Options *options, Platform **out_platform)
{
    Platform *platform = memory_allocate(sizeof *platform);
    if (!platform)
        return status_out_of_memory();
    *platform = (Platform){
        .name = backend->platform_name,
        .options = *options,
        .backend = backend,
        .references = 1,
    };
    scavenger_open(&platform->scavenger, platform);

    Status status = populate(platform);
    if (status_failed(status)) {
        platform_destroy(platform);
        return status;
    }
    *out_platform = platform;
    return STATUS_OK;
}

void platform_destroy(Platform *platform)
{
    if (!platform)
        return;
    /* Other processes may count on the runs in flight. */
    for (int i = 0; platform->communicator && i < platform->device_count; i++)
        dispatcher_drain(platform->devices[i].dispatcher);
    /* One device's task may be waiting for a program on another. */
    for (int i = 0; i < platform->device_count; i++)
        device_cancel(&platform->devices[i], NULL);
    for (int i = 0; i < platform->device_count; i++)
        device_close(&platform->devices[i]);
    trace_forget_platform(platform);
    platform_release(platform);
}

Device *platform_find_device(const Platform *platform, int id)
{
    int ordinal = id - communicator_first_device(platform->communicator,
                                                 communicator_process(platform->communicator));
    return ordinal >= 0 && ordinal < platform->device_count ? &platform->devices[ordinal] : NULL;
}

void platform_retain(Platform *platform)
{
    atomic_fetch_add(&platform->references, 1);
}

void platform_release(Platform *platform)
{
    if (atomic_fetch_sub(&platform->references, 1) != 1)
        return;
    scavenger_close(&platform->scavenger);
    for (int i = 0; i < platform->device_count; i++)
        device_dispose(&platform->devices[i]);
    custom_call_clear(&platform->targets);
    clique_resources_destroy(platform->clique_resources);
    if (platform->pool)
        thread_pool_destroy(platform->pool);
    memory_free(platform->devices);
    memory_free(platform);
    page_pool_trim();
}
