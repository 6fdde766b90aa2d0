#include "runtime/profile.h"

#include "base/memory.h"
#include "base/os.h"
#include "runtime/trace.h"

struct Profile {
    Executable *executable;
    atomic_int references;
    pthread_mutex_t lock;
    Estimator *estimator; /* or NULL */
    atomic_bool is_estimating;
    int entry_count;
    int *positions; /* by thunk id: one more than the index of its entry, or zero */
    ProfileEntry entries[];
};

Status profile_create(Executable *executable, Profile **out_profile)
{
    size_t count = (size_t)executable->plan.thunk_count;
    Profile *profile =
        memory_allocate_zeroed(1, sizeof *profile + count * (sizeof(ProfileEntry) + sizeof(int)));
    if (!profile)
        return status_out_of_memory();
    profile->executable = executable_retain(executable);
    profile->references = 1;
    profile->positions = (int *)(profile->entries + count);
    pthread_mutex_init(&profile->lock, NULL);
    *out_profile = profile;
    return STATUS_OK;
}

Status profile_create_estimate(Executable *executable, int64_t thread_cost, Profile **out_profile)
{
    if (executable->backend->accelerator)
        return status_error(CODE_UNIMPLEMENTED, "only a CPU's threads can be estimated");
    if (thread_cost < 0 || thread_cost > SECOND)
        return status_error(CODE_INVALID_ARGUMENT, "a thread's cost must be from 0 to 1 second");
    TRY(profile_create(executable, out_profile));
    Status status = estimator_create(thread_pool_size(executable->platform->pool), thread_cost,
                                     &(*out_profile)->estimator);
    if (status_failed(status))
        profile_release(*out_profile);
    return status;
}

Profile *profile_retain(Profile *profile)
{
    if (profile)
        atomic_fetch_add(&profile->references, 1);
    return profile;
}

void profile_release(Profile *profile)
{
    if (!profile || atomic_fetch_sub(&profile->references, 1) != 1)
        return;
    estimator_destroy(profile->estimator);
    executable_release(profile->executable);
    memory_free(profile);
}

const Executable *profile_executable(const Profile *profile)
{
    return profile->executable;
}

int profile_entry_count(Profile *profile)
{
    pthread_mutex_lock(&profile->lock);
    int count = profile->entry_count;
    pthread_mutex_unlock(&profile->lock);
    return count;
}

ProfileEntry profile_entry(Profile *profile, int index)
{
    pthread_mutex_lock(&profile->lock);
    ProfileEntry entry = profile->entries[index];
    pthread_mutex_unlock(&profile->lock);
    return entry;
}

static void add_time(Profile *profile, const Thunk *thunk, ThreadTimes times)
{
    pthread_mutex_lock(&profile->lock);
    if (!profile->positions[thunk->id])
        profile->positions[thunk->id] = ++profile->entry_count;
    ProfileEntry *entry = &profile->entries[profile->positions[thunk->id] - 1];
    entry->thunk = thunk;
    entry->count++;
    entry->times.work += times.work;
    entry->times.critical_path += times.critical_path;
    entry->times.estimate += times.estimate;
    pthread_mutex_unlock(&profile->lock);
}

typedef struct {
    int64_t began;
    OpSite site; /* it has no name until the thunk is first traced */
} Lap;

/* The listener of one run. */
typedef struct {
    Profile *profile;
    TraceSpan run;
    Lap *laps;            /* by thunk id */
    Estimator *estimator; /* or NULL */
} Stopwatch;

static void begin_thunk(void *context, const Thunk *thunk)
{
    Stopwatch *stopwatch = context;
    stopwatch->laps[thunk->id].began = os_clock_now();
    if (stopwatch->estimator)
        estimator_start(stopwatch->estimator, thunk->id);
}

static void record(const Stopwatch *stopwatch, const Thunk *thunk, int64_t begin, int64_t end)
{
    if (stopwatch->profile)
        add_time(stopwatch->profile, thunk,
                 stopwatch->estimator ? estimator_stop(stopwatch->estimator)
                                      : (ThreadTimes){.work = end - begin});
    if (!stopwatch->run.begin)
        return;
    OpSite *site = &stopwatch->laps[thunk->id].site;
    if (!*site->name)
        *site = op_site_of_thunk(thunk);
    trace_end((TraceSpan){TRACE_OP, begin, stopwatch->run.platform, stopwatch->run.device,
                          site->name, .op = site, .program = stopwatch->run.name, .end = end});
}

static void end_thunk(void *context, const Thunk *thunk)
{
    const Stopwatch *stopwatch = context;
    record(stopwatch, thunk, stopwatch->laps[thunk->id].began, os_clock_now());
}

static void take_timed_thunk(void *context, const Thunk *thunk, int64_t nanoseconds)
{
    int64_t now = os_clock_now();
    record(context, thunk, now - nanoseconds, now);
}

static Status run_estimate(Profile *profile, Execution execution)
{
    if (atomic_exchange(&profile->is_estimating, true))
        return status_error(CODE_FAILED_PRECONDITION, "an estimate takes one run at a time");
    pthread_mutex_lock(&profile->lock);
    for (ProfileEntry *at = profile->entries; at < profile->entries + profile->entry_count; at++)
        *at = (ProfileEntry){.thunk = at->thunk};
    pthread_mutex_unlock(&profile->lock);
    estimator_rewind(profile->estimator);
    execution.pool = estimator_pool(profile->estimator);
    Status status = plan_run(&profile->executable->plan, &execution);
    profile->is_estimating = false;
    return status;
}

Status profile_run(Profile *profile, const Executable *executable, Execution execution)
{
    const Device *device = execution.device;
    Stopwatch stopwatch = {
        profile,
        {TRACE_EXECUTE, trace_begin(), device->platform, device->ordinal, executable->module->name},
        memory_allocate_zeroed((size_t)executable->plan.thunk_count, sizeof(Lap)),
        profile ? profile->estimator : NULL,
    };
    if (!stopwatch.laps)
        return status_out_of_memory();
    execution.listener = &(ThunkListener){begin_thunk, end_thunk, &stopwatch, take_timed_thunk};
    Status status = stopwatch.estimator ? run_estimate(profile, execution)
                                        : plan_run(&executable->plan, &execution);
    trace_end(stopwatch.run);
    memory_free(stopwatch.laps);
    return status;
}
