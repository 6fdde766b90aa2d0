/* The plugins and the device that a command line asks for, and the handles made on them. */
#pragma once

#include "arrays/array.h"
#include "tool/command.h"

#define PLUGIN_FLAGS                                                                  \
    {"plugin", "PATH", "search here, and not on XLA_PLUGIN_PATH", 'p'},               \
    {                                                                                 \
        "option", "NAME=VALUE", "set an option of the plugin, such as threads=1", 'O' \
    }
#define DEVICE_FLAGS                                                               \
    PLUGIN_FLAGS,                                                                  \
    {                                                                              \
        "device", "NAME[:N]", "a platform or a kind of device, such as cpu:1", 'd' \
    }

/* Both warn of the plugins that could not be loaded. The registry is the invocation's scope's. */
xp_error *session_discover(Invocation *invocation, xh_registry **out_registry);
xp_error *session_open(Invocation *invocation, const xh_device **out_device);
/* The same device on a platform of its own, whatever the option `threads` says. */
xp_error *session_open_with_threads(Invocation *invocation, int thread_count,
                                    const xh_device **out_device);

/* Whether the plugin has an entry point that the ABI does not demand, and an error if not. */
#define PLUGIN_HAS(plugin, table, member) (XP_HAS(plugin, table) && XP_HAS((plugin)->table, member))
#define REQUIRE_ENTRY(plugin, table, member) \
    TRY(PLUGIN_HAS(plugin, table, member)    \
            ? NULL                           \
            : xh_error(XP_UNIMPLEMENTED, "the plugin %s has no %s", (plugin)->name, #member))

/* The scope releases the handle. */
void session_keep_buffer(Scope *scope, const xh_device *device, xp_buffer *buffer);
void session_keep_executable(Scope *scope, const xh_device *device, xp_executable *executable);
void session_keep_profile(Scope *scope, const xh_device *device, xp_profile *profile);

xp_error *session_upload(Scope *scope, const xh_device *device, const xp_literal *literal,
                         xp_buffer **out_buffer);
/* Copies the arrays in a buffer to the host, depth first. Tokens are left out. */
xp_error *session_download(Scope *scope, const xh_device *device, xp_buffer *buffer,
                           Arrays *out_arrays);

/* Nanoseconds, by the clock of the ABI's spans. */
int64_t session_clock(void);
/* Runs a program on this thread, and drops its result. */
xp_error *session_time_run(const xh_device *device, xp_executable *executable,
                           const xp_execute_args *args, int64_t *out_time);
/* The entries last as long as the scope and the profile do. */
xp_error *session_read_profile(Scope *scope, const xh_device *device, xp_profile *profile,
                               int32_t *out_count, xp_profile_entry **out_entries);
