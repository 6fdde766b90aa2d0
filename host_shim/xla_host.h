/* Finds and loads XLA plugins, and opens their devices. Build with `pkg-config xla-host`.
 *
 * The rules of xla_plugin.h hold here too, but one thread at a time uses a registry.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef XLA_HOST_H
#define XLA_HOST_H

#include <xla_plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#define XH_PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))
#else
#define XH_PRINTF_LIKE(index)
#endif

/* A new error, such as a kernel or a callback returns. It is never NULL. */
xp_error *xh_error(xp_code code, const char *format, ...) XH_PRINTF_LIKE(2);
/* Consumes `error`, and puts "context: " before its message. NULL passes through. */
xp_error *xh_annotate(xp_error *error, const char *format, ...) XH_PRINTF_LIKE(2);

typedef struct xh_registry xh_registry;

/* A registered platform. It belongs to the registry, and may gain members at its end. */
typedef struct xh_platform {
    const xp_platform_info *info;
    const xp_plugin *plugin;
    const char *path; /* where the plugin came from */
} xh_platform;

/* An open device. It belongs to the registry too. */
typedef struct xh_device {
    const xh_platform *source;
    const xp_plugin *plugin;
    xp_platform *platform;
    xp_device *device;
} xh_device;

/* An empty registry. */
xp_error *xh_registry_create(xh_registry **out_registry);
/* Destroys its platforms and unloads its plugins, so release their handles and errors first. */
void xh_registry_destroy(xh_registry *registry);

/* These register all of a plugin's platforms, or none: a name that is taken is an error. The second
 * is for a plugin that is linked in, and `path` only names it. */
xp_error *xh_registry_load(xh_registry *registry, const char *path);
xp_error *xh_registry_add(xh_registry *registry, const xp_plugin *plugin, const char *path);

/* Loads the files, and the *.so files of the folders, in a list that colons separate. NULL stands
 * for XLA_PLUGIN_PATH or, if that is unset or empty, the folder of installed plugins. Whatever
 * cannot be loaded becomes a problem, and the search goes on. It fails if no platform is found. */
xp_error *xh_registry_discover(xh_registry *registry, const char *search_path);
/* Each names a file and a cause. NULL past the last. */
const xp_error *xh_registry_problem(const xh_registry *registry, int32_t index);

/* By falling priority, and then in the order of registration. NULL past the last. */
const xh_platform *xh_registry_platform(const xh_registry *registry, int32_t index);

/* An option for the platforms that are opened from now on. */
xp_error *xh_registry_set_option(xh_registry *registry, const char *name, const char *value);
/* Opens the device that `selector` names: a platform's name or a kind of device, with an optional
 * ordinal, as in "cpu" or "xla_exec:1". Of the platforms that match, as all do for NULL, it takes
 * the first that opens. A platform is created once, however often it is asked for. */
xp_error *xh_registry_open(xh_registry *registry, const char *selector,
                           const xh_device **out_device);

/* Compiles the program in a file, with no options. Release it through the plugin's launch table. */
xp_error *xh_compile_file(const xh_device *device, const char *path,
                          xp_executable **out_executable);
/* Runs a program on arrays in host memory, which are dense and row-major: one for each leaf of its
 * parameters, and of its result. It copies nothing if the device has execute_into and the results
 * are aligned to 64 bytes. Any number of threads may call it. */
xp_error *xh_run(const xh_device *device, xp_executable *executable, int32_t argument_count,
                 const void *const *arguments, int32_t result_count, void *const *results);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
