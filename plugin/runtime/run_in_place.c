/* A run that has no buffers and no events, since all of its memory is the caller's. */
#include "runtime/calls/host_call.h"
#include "runtime/profile.h"
#include "runtime/trace.h"

static Status run_bound(Executable *executable, Device *device, const void *const *arguments,
                        void *const *results, void *workspace, const void *tag)
{
    const Plan *plan = &executable->plan;
    ActiveRun active = {.tag = tag};
    HostContext context = {
        .executable = executable, .device = device, .cancelled = &active.cancelled};
    HostOps host = {host_call, &context, &active.cancelled};
    Execution execution = {.pool = executable->platform->pool, .host = &host, .device = device};
    plan_bind(plan, arguments, results, workspace, &execution);
    if (plan->may_block)
        device_add_run(device, &active);
    Status status =
        trace_begin() ? profile_run(NULL, executable, execution) : plan_run(plan, &execution);
    if (plan->may_block)
        device_remove_run(device, &active);
    return status;
}

static const char *find_obstacle(const Executable *executable)
{
    if (executable->backend->accelerator)
        return "an accelerator";
    if (executable->has_collectives)
        return "collectives";
    return executable->has_bounded_shapes ? "bounded dimensions" : NULL;
}

int64_t executable_workspace_size(const Executable *executable)
{
    return find_obstacle(executable) ? 0 : plan_workspace_size(&executable->plan);
}

Status executable_run_in(Executable *executable, Device *device, const void *const *arguments,
                         void *const *results, void *workspace, const void *tag)
{
    const char *name = executable->module->name;
    TRY(executable_check_device(executable, device));
    if (find_obstacle(executable))
        return status_error(CODE_UNIMPLEMENTED,
                            "%s cannot run in the caller's memory, since it has %s", name,
                            find_obstacle(executable));
    if (!plan_can_bind(&executable->plan, arguments, results, workspace))
        return status_error(
            CODE_INVALID_ARGUMENT,
            "%s: an array is null, or a result or the workspace is not aligned to 64 bytes", name);
    if (workspace)
        return run_bound(executable, device, arguments, results, workspace, tag);

    int64_t size = plan_workspace_size(&executable->plan);
    TRY(device_allocate(device, size, &workspace));
    Status status = run_bound(executable, device, arguments, results, workspace, tag);
    device_free(device, workspace, size);
    return status;
}
