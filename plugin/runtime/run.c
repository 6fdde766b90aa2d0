#include "runtime/run.h"

#include "base/memory.h"
#include "runtime/clock.h"
#include "runtime/collectives/crew.h"
#include "runtime/host_call.h"
#include "runtime/profile.h"
#include "runtime/trace.h"

enum {
    /* Handing a run to a stream and waking its caller afterwards takes some tens of microseconds.
     * A program that takes less than this loses more by that than its caller could gain. */
    SHORT_TIME = MILLISECOND,
    UNTIMED_WORK = 20000, /* so little that it is not worth a look at the clock */
};

typedef struct {
    StreamTask task;
    HostContext host;
    Executable *executable;
    Activity activity;
    Profile *profile;
    bool fails_stream;
    Event *done; /* NULL for a run on the calling thread */

    int awaited_count;
    Event **awaited;
    Storage **storages; /* the parameters', and then the results' */
    char **allocations;
    void *room[];
} Run;

Status run_blame_argument(Status status, const Executable *executable, int parameter)
{
    const HloModule *module = executable->module;
    Shape tree = executable->signature.parameter_tree;
    int leaf = parameter, number = shape_find_leaf(tree, &leaf);
    if (number < tree.rank && shape_is_tuple(tree.elements[number]))
        return status_annotate(status, "%s: argument %d, leaf %d", module->name, number, leaf);

    const char *name = module->parameter_ports[parameter].name;
    IntList kept = module->kept_arguments;
    number = kept.at && parameter < kept.count ? (int)kept.at[parameter] : number;
    if (name && *name)
        return status_annotate(status, "%s: argument %d (%s)", module->name, number, name);
    return status_annotate(status, "%s: argument %d", module->name, number);
}

static Run *create_run(const RunRequest *request)
{
    const Plan *plan = &request->executable->plan;
    const RunOptions *options = request->options;
    size_t leaf_count = (size_t)plan->parameter_count + (size_t)plan->result_count;
    size_t room = (size_t)plan->parameter_count + 2 * leaf_count + EXTRA_ALLOCATIONS;
    Run *run = memory_allocate(sizeof *run + room * sizeof(void *));
    if (!run)
        return NULL;
    *run = (Run){
        .host = {request->executable, request->device, options->channels, options->replica,
                 options->partition, &run->activity.cancelled, options->member},
        .executable = request->executable,
        .activity.tag = options->tag,
        .profile = profile_retain(options->profile),
        .fails_stream = options->stream,
        .storages = (Storage **)run->room,
        .awaited = (Event **)run->room + leaf_count,
        .allocations = (char **)run->room + leaf_count + plan->parameter_count,
    };
    for (size_t i = 0; i < leaf_count; i++)
        run->storages[i] = NULL;
    return run;
}

static void destroy_run(Run *run)
{
    const Plan *plan = &run->executable->plan;
    for (int i = 0; i < plan->parameter_count + plan->result_count; i++)
        storage_release(run->storages[i]);
    for (int i = 0; i < run->awaited_count; i++)
        event_release(run->awaited[i]);
    profile_release(run->profile);
    memory_free(run);
}

static bool is_given_up(const RunRequest *request, int parameter)
{
    return request->executable->is_donated[parameter] && !request->options->lends_all &&
           int_list_find(request->options->lent, parameter) < 0;
}

static Status acquire_arguments(Run *run, const RunRequest *request)
{
    for (int i = 0; i < run->executable->plan.parameter_count; i++) {
        Buffer *argument = request->arguments[i];
        Status status = buffer_acquire(argument, &run->storages[i]);
        if (status_failed(status))
            return run_blame_argument(status, run->executable, i);
        if (!event_succeeded(argument->ready))
            run->awaited[run->awaited_count++] = event_retain(argument->ready);
    }
    return STATUS_OK;
}

/* Sets `*out_is_shared` if anyone else holds memory that the program would like to take over. */
static Status check_donations(const Run *run, const RunRequest *request, bool *out_is_shared)
{
    int count = run->executable->plan.parameter_count;
    for (int i = 0; i < count; i++) {
        /* The two references are the buffer's and this run's. */
        if (!is_given_up(request, i) || storage_is_private(run->storages[i], 2))
            continue;
        *out_is_shared = true;
        for (int other = 0; other < count; other++)
            if (other != i && request->arguments[other] == request->arguments[i])
                return run_blame_argument(
                    status_error(CODE_INVALID_ARGUMENT,
                                 "the buffer is donated, and passed again as argument %d", other),
                    run->executable, i);
    }
    return STATUS_OK;
}

static Status promise_results(Run *run, const RunRequest *request)
{
    const Executable *executable = run->executable;
    const Shape *shapes = executable->module->entry->root->shape.elements;
    Event *ready = run->done ? run->done : event_completed(STATUS_OK);
    for (int i = 0; i < executable->plan.result_count; i++) {
        TRY(buffer_promise(request->device, shapes[i], ready, &request->results[i]));
        request->results[i]->memory_kind = executable->result_kinds[i];
        run->storages[executable->plan.parameter_count + i] =
            storage_retain(request->results[i]->storage);
    }
    return STATUS_OK;
}

static Status bind_memory(Run *run)
{
    const Plan *plan = &run->executable->plan;
    const HloPort *ports = run->executable->module->result_ports;
    for (int i = 0; i < plan->parameter_count; i++)
        TRY(storage_address(run->storages[i], (void **)&run->allocations[i]));
    for (int i = 0; i < plan->result_count; i++) {
        int slot = plan->parameter_count + i, donor = ports[i].aliased_parameter;
        if (donor >= 0)
            TRY(storage_inherit(run->storages[slot], run->storages[donor]));
        TRY(storage_address(run->storages[slot], (void **)&run->allocations[slot]));
        if (donor >= 0)
            run->allocations[donor] = run->allocations[slot];
    }
    return STATUS_OK;
}

static Status run_plan(Run *run)
{
    Executable *executable = run->executable;
    const Plan *plan = &executable->plan;
    HostOps host = {host_call, &run->host, &run->activity.cancelled};
    Execution execution = {run->allocations, executable->platform->pool, &host, NULL,
                           run->host.device};
    if (run->host.member)
        TRY(member_begin(run->host.member, !run->done, &run->activity.cancelled, &execution.pool));
    if (run->profile || trace_begin())
        return profile_run(run->profile, executable, execution);
    if (plan->may_block || plan->work < UNTIMED_WORK)
        return plan_run(plan, &execution);

    int64_t start = clock_now();
    Status status = plan_run(plan, &execution);
    /* One slow run may be the machine's fault, so the estimate rises gradually. */
    int64_t time = clock_now() - start, usual = executable->usual_time;
    atomic_store_explicit(&executable->usual_time, time < 2 * usual ? time : 2 * usual + 1,
                          memory_order_relaxed);
    return status;
}

static Status perform(Run *run)
{
    for (int i = 0; i < run->awaited_count; i++)
        TRY(event_wait(run->awaited[i]));
    if (atomic_load(&run->activity.cancelled))
        return status_error(CODE_CANCELLED, "%s was cancelled", run->executable->module->name);

    const Plan *plan = &run->executable->plan;
    void *temporary = NULL;
    if (plan->temporary_size > 0)
        TRY(device_allocate(run->host.device, plan->temporary_size, &temporary));
    char **extras = run->allocations + plan->parameter_count + plan->result_count;
    /* The CPU's routines add offsets to their scratch, so even an empty block has an address. */
    static _Alignas(MEMORY_ALIGNMENT) char empty;
    extras[ALLOCATION_TEMPORARY] = temporary || run->host.device->accelerator ? temporary : &empty;
    extras[ALLOCATION_CONSTANTS] = (char *)plan->constants;

    Status status = bind_memory(run);
    if (!status_failed(status))
        status = run_plan(run);
    device_free(run->host.device, temporary, plan->temporary_size);
    return status;
}

static Status leave_crew(const Run *run, Status status)
{
    return run->host.member ? member_end(run->host.member, status) : status;
}

static Status run_here(Run *run)
{
    bool is_cancellable = run->executable->plan.may_block || run->awaited_count > 0;
    if (is_cancellable)
        device_add_activity(run->host.device, &run->activity);
    Status status = leave_crew(run, perform(run));
    if (is_cancellable)
        device_remove_activity(run->host.device, &run->activity);
    channels_release(&run->host.channels);
    destroy_run(run);
    return status;
}

static Status run_on_stream(StreamTask *task, Status failure)
{
    Run *run = (Run *)task;
    Status status = leave_crew(run, status_failed(failure) ? status_copy(failure) : perform(run));
    Status for_stream = run->fails_stream ? status_copy(status) : STATUS_OK;
    Executable *executable = run->executable;
    Event *done = run->done;

    /* Whoever hears that the run is done finds its memory free, and its arguments unshared. */
    device_remove_activity(run->host.device, &run->activity);
    channels_release(&run->host.channels);
    destroy_run(run);
    executable_release(executable);
    event_complete(done, status);
    event_release(done);
    return for_stream;
}

static bool belongs_here(const Run *run, const RunOptions *options, bool has_shared_donation)
{
    if (options->stream)
        return false;
    /* A callback that waited for a stream might be waiting for the program that called it. */
    if (options->is_synchronous || stream_current() || host_call_is_active())
        return true;
    if (run->executable->plan.may_block || run->awaited_count > 0)
        return false;
    /* Behind the readers that are on the stream, the donation will need no copy. */
    Stream *stream = run->host.device->stream;
    if (has_shared_donation && stream && !stream_is_idle(stream))
        return false;
    return atomic_load_explicit(&run->executable->usual_time, memory_order_relaxed) < SHORT_TIME;
}

/* Does all that can fail before the run starts. `*out_stream` stays NULL for a run made here. */
static Status prepare(Run *run, RunRequest *request, Stream **out_stream)
{
    const RunOptions *options = request->options;
    bool has_shared_donation = false;
    TRY(acquire_arguments(run, request));
    TRY(check_donations(run, request, &has_shared_donation));
    if (!belongs_here(run, options, has_shared_donation)) {
        *out_stream = options->stream ? options->stream : request->device->stream;
        TRY(stream_start(*out_stream));
        if (options->queue_limit > 0)
            stream_throttle(*out_stream, options->queue_limit);
        TRY(event_create(&request->done));
        run->done = request->done;
    }
    Status room = device_check_room(request->device, run->executable->fresh_size);
    if (status_failed(room))
        return status_annotate(room, "%s", run->executable->module->name);
    return promise_results(run, request);
}

static Status launch(Run *run, RunRequest *request, Stream *stream)
{
    request->has_started = true;
    for (int i = 0; i < run->executable->plan.parameter_count; i++)
        if (is_given_up(request, i))
            buffer_delete(request->arguments[i]);
    if (!stream) {
        request->done = event_completed(STATUS_OK);
        return run_here(run);
    }
    executable_retain(run->executable);
    event_retain(run->done);
    device_add_activity(request->device, &run->activity);
    run->task.run = run_on_stream;
    stream_add(stream, &run->task);
    return STATUS_OK;
}

Status run_start(RunRequest *request)
{
    int result_count = request->executable->plan.result_count;
    for (int i = 0; i < result_count; i++)
        request->results[i] = NULL;
    Run *run = create_run(request);
    if (!run)
        return status_out_of_memory();

    Stream *stream = NULL;
    Status status = prepare(run, request, &stream);
    if (status_failed(status))
        destroy_run(run);
    else
        status = launch(run, request, stream);

    for (int i = 0; status_failed(status) && i < result_count; i++) {
        buffer_release(request->results[i]);
        request->results[i] = NULL;
    }
    return status;
}
