/* Running PJRT's executables, on one device or several. */
#include "base/memory.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/collectives/clique.h"
#include "runtime/device/interrupt.h"

/* A host that dispatches faster than the device runs would otherwise pile up its inputs. */
enum { QUEUE_LIMIT = 32 };

static bool spans_devices(const PjrtExecutable *program)
{
    const HloModule *module = program->executable->module;
    return module->replica_count * module->partition_count > 1;
}

static Status check_execution(const PjrtExecute *args, const PjrtExecutable *program)
{
    const PjrtDevice *chosen = args->device;
    if (atomic_load(&program->is_deleted))
        return status_error(CODE_INVALID_ARGUMENT, "the executable has been deleted");
    if (!chosen && !program->device_ids)
        return status_error(CODE_INVALID_ARGUMENT,
                            "a portable executable needs a device to run on");
    if (chosen && spans_devices(program) &&
        (program->device_count != 1 || chosen != program->devices[0]))
        return status_error(CODE_UNIMPLEMENTED,
                            "a program for several devices must start on all of them at once");
    TRY(pjrt_check_own(chosen));
    size_t count = chosen ? 1 : (size_t)program->device_count;
    if (args->device_count != count)
        return status_error(
            CODE_INVALID_ARGUMENT,
            "the program runs on %zu of this process's devices, but got arguments for %zu", count,
            args->device_count);
    for (size_t i = 0; i < count; i++) {
        if (args->argument_count > INT32_MAX ||
            (args->argument_count > 0 && !(args->arguments && args->arguments[i])))
            return status_error(CODE_INVALID_ARGUMENT, "the list of arguments is null");
        if (program->results.count > 0 && !(args->results && args->results[i]))
            return status_error(CODE_INVALID_ARGUMENT, "the list for the results is null");
    }
    return STATUS_OK;
}

/* The part of the device at `index` among those that the host has arguments for. */
static Status describe_run(const PjrtExecute *args, size_t index, CliqueRun *out_run)
{
    const PjrtExecutable *program = args->object;
    *out_run = (CliqueRun){
        .arguments = args->argument_count ? (Buffer *const *)args->arguments[index] : NULL,
        .options.queue_limit = QUEUE_LIMIT,
        .results = program->results.count ? (Buffer **)args->results[index] : NULL,
        .done = args->done ? (Event **)args->done + index : NULL,
    };
    const PjrtRunOptions *given = args->options;
    if (given && PJRT_HAS(given, lent_count) && given->lent)
        out_run->options.lent = (IntList){(int)given->lent_count, given->lent};
    bool calls_host = program->executable->host_sites.count > 0;
    if (calls_host && given && PJRT_HAS(given, receiver_count))
        TRY(pjrt_open_channels(given, index, &out_run->options.channels));
    return STATUS_OK;
}

static Status run_on_one(const PjrtExecute *args, const PjrtExecutable *program)
{
    const PjrtDevice *device = args->device ? args->device : program->devices[0];
    CliqueRun run;
    TRY(describe_run(args, 0, &run));
    return executable_run(program->executable, device->device, (int)args->argument_count,
                          run.arguments, &run.options, run.results, run.done);
}

static Status run_on_several(const PjrtExecute *args, const PjrtExecutable *program)
{
    CliqueRun *runs = memory_allocate_zeroed(args->device_count, sizeof *runs);
    if (!runs)
        return status_out_of_memory();
    Status status = STATUS_OK;
    for (size_t i = 0; i < args->device_count && !status_failed(status); i++)
        status = describe_run(args, i, &runs[i]);
    for (size_t i = 0; i < args->device_count && status_failed(status); i++)
        if (runs[i].options.channels.release)
            runs[i].options.channels.release(runs[i].options.channels.context);
    if (!status_failed(status))
        status = clique_launch(program->executable, program->device_ids, (int)args->argument_count,
                               runs);
    memory_free(runs);
    return status;
}

Status pjrt_execute(PjrtExecute *args)
{
    const PjrtExecutable *program = args->object;
    TRY(check_execution(args, program));
    if (args->device_count == 0)
        return STATUS_OK;
    pjrt_count_run();
    Status status =
        spans_devices(program) ? run_on_several(args, program) : run_on_one(args, program);
    /* The host may yet ignore the interrupt that ended a wait for room, so effects keep order. */
    if (interrupt_acknowledge())
        dispatcher_leave_behind(false);
    TRY(status);
    for (size_t device = 0; device < args->device_count; device++)
        for (size_t i = 0; i < program->results.count; i++)
            pjrt_label_buffer(args->results[device][i], program->results.layouts[i]);
    return STATUS_OK;
}
