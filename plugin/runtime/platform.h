/* A platform is the root of all other runtime objects: options, threads and devices. */
#pragma once

#include "base/options.h"
#include "base/thread_pool.h"
#include "runtime/backend.h"
#include "runtime/calls/custom_call.h"
#include "runtime/device/device.h"
#include "runtime/memory/scavenger.h"

/* Its members do not change after creation. */
struct Platform {
    const char *name;
    Options options;
    const Backend *backend; /* of its devices */
    ThreadPool *pool;
    int device_count;
    Device *devices;
    CustomCallRegistry targets; /* they come before the process's */
    Scavenger scavenger;
    struct CliqueResources *clique_resources;
    /* NULL with one process. The host sets it before any other use. */
    struct Communicator *communicator;
    atomic_long references;
};

/* Of all the backend's devices. Starts no thread. */
Status platform_create(const Backend *backend, const Options *options, Platform **out_platform);
/* Cancels the programs in flight, waits for the devices' dispatchers, and gives up the creator's
 * reference. What else was made on the platform may be released later, but runs nothing more. */
void platform_destroy(Platform *platform);

/* The device that has this number in the communicator, or NULL if it is in another process. */
Device *platform_find_device(const Platform *platform, int id);

/* For the objects that need the platform's memory to outlast them. */
void platform_retain(Platform *platform);
void platform_release(Platform *platform);
