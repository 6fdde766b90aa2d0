/* An executable is a compiled program. It never changes, so any number of threads may run it at
 * once, on any device of its platform. plugin/compiler makes them. */
#pragma once

#include "base/table.h"
#include "runtime/backend.h"
#include "runtime/device/stream.h"
#include "runtime/memory/buffer.h"
#include "runtime/op_site.h"
#include "runtime/platform.h"

/* What a caller passes and receives: the leaves of the entry's parameters and of its result. */
typedef struct {
    int parameter_count, result_count;
    const Shape *parameters, *results; /* with their bounded dimensions marked */
    Shape parameter_tree; /* a tuple of the parameters, nested as the program has them */
    Shape result_tree;
} Signature;

typedef struct Executable {
    Arena *arena; /* holds the executable and all that it points to */
    Platform *platform;
    const HloModule *module; /* as it runs; its ports describe the signature's leaves */
    Signature signature;
    Plan plan;
    ObjectFile object;      /* if it has pieces, this executable cannot run */
    const Backend *backend; /* what made the plan, which need not be the platform's */
    Cost cost;
    const char *memory_listing, *code_listing; /* NULL unless the compile asked for them */
    const struct Recipe *recipe;               /* what it was compiled from */
    int op_count;                              /* these two describe a program that was cut short */
    OpSite last_op;

    /* These are set by executable_link(). */
    const MemoryKind *parameter_kinds, *result_kinds;
    const bool *is_donated; /* by parameter */
    bool has_bounded_shapes, has_collectives;
    bool has_effects;   /* other than its collectives */
    int64_t fresh_size; /* what a run allocates, if it can take over all that is donated */
    Table host_sites;
    _Atomic int64_t usual_time;
    atomic_int references;
} Executable;

/* Finishes an executable whose first members are set, inside an arena_guard(). On success the
 * caller holds the one reference, and the last release destroys the arena. */
Status executable_link(Executable *executable);
Executable *executable_retain(Executable *executable);
/* Runs in flight hold their own reference. NULL is allowed. */
void executable_release(Executable *executable);

/* The host's ends of a program's send and recv ops, called once for each array. They may block. */
typedef struct {
    Status (*send)(void *context, int64_t channel, Literal array);
    Status (*receive)(void *context, int64_t channel, Literal array);
    /* Or NULL. It is called once, however the run ends or fails to start. */
    void (*release)(void *context);
    void *context;
    const UserData *user_data; /* for custom calls; it lasts as long as the context */
} Channels;

static inline void channels_release(const Channels *channels)
{
    if (channels->release)
        channels->release(channels->context);
}

/* All zeros is a good default. The channels' context must outlast the run. */
typedef struct {
    /* Runs in this stream's order, and fails the stream if it fails. With none, a short program
     * whose arguments are ready runs on the calling thread, and the device's dispatcher takes any
     * other. */
    Stream *stream;
    /* Runs on the calling thread whatever its length, and returns its status. */
    bool is_synchronous;
    int queue_limit; /* for dispatcher_reserve() */
    Event *after;    /* or NULL; a scheduled run starts once this is complete, even if it failed */
    IntList lent;    /* arguments that the caller keeps, though the program would take them */
    bool lends_all;
    const void *tag; /* for device_cancel() */
    Channels channels;
    struct Profile *profile;
    uint32_t replica, partition;
    struct Participant *participant; /* clique_launch() sets these three */
} RunOptions;

/* Starts a run. `out_results` has room for the signature's results; the caller releases them, and
 * `*out_done` unless that is NULL. An export's dropped arguments may be passed or left out.
 *
 * Donated arguments are deleted, unless the run fails to start. Their memory is reused once its
 * earlier readers are done; if it is still shared then, the program works on a copy.
 *
 * A failure of the program, or of an argument's own making, is returned if the run took place on
 * the calling thread, and otherwise reaches the results and the event. */
Status executable_run(Executable *executable, Device *device, int argument_count,
                      Buffer *const *arguments, const RunOptions *options, Buffer **out_results,
                      Event **out_done);

/* Says why it cannot run there, if it cannot. */
Status executable_check_device(const Executable *executable, const Device *device);

/* A run on the calling thread and in the caller's memory, as plan_bind() takes it. With no
 * workspace, the device lends one. Nothing else is allocated, but by the ops that the host runs. */
Status executable_run_in(Executable *executable, Device *device, const void *const *arguments,
                         void *const *results, void *workspace, const void *tag);
/* Zero if it cannot run that way. */
int64_t executable_workspace_size(const Executable *executable);
