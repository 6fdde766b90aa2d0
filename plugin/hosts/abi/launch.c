/* The launch kernel's table: compiling, running, cancelling and profiling. */
#include "hosts/abi/launch.h"

#include "runtime/profile.h"

static xp_error *compile(xp_platform *platform, const xp_compile_args *args,
                         xp_executable **out_executable)
{
    NEED(platform);
    NEED(args);
    NEED(out_executable);
    return abi_error(abi_compile(platform_of(platform), args, out_executable));
}

static xp_error *compile_many(xp_platform *platform, int32_t count,
                              const xp_compile_args *const *args, xp_executable **out_executables)
{
    NEED(platform);
    NEED_LIST(args, count);
    NEED_LIST(out_executables, count);
    for (int i = 0; i < count; i++)
        NEED(args[i]);
    return abi_error(abi_compile_many(platform_of(platform), count, args, out_executables));
}

static xp_error *describe_executable(xp_executable *executable, xp_executable_info *out_info)
{
    NEED(executable);
    NEED(out_info);
    return abi_error(WRITE_STRUCT(out_info, executable->info));
}

static xp_error *execute(xp_executable *executable, const xp_execute_args *args,
                         xp_buffer **out_result)
{
    NEED(executable);
    NEED(args);
    NEED(out_result);
    xp_execute_args given;
    ABI_TRY(READ_STRUCT(given, args));
    args = &given;
    NEED(args->device);
    NEED_LIST(args->arguments, args->argument_count);
    return abi_error(abi_execute(executable->executable, args, out_result));
}

static xp_error *execute_into(xp_executable *executable, const xp_execute_into_args *args)
{
    NEED(executable);
    NEED(args);
    xp_execute_into_args given;
    ABI_TRY(READ_STRUCT(given, args));
    args = &given;
    NEED(args->device);
    const Signature *signature = &executable->executable->signature;
    if (args->argument_count != signature->parameter_count ||
        args->result_count != signature->result_count)
        return abi_error(status_error(
            CODE_INVALID_ARGUMENT, "%s takes %d arrays and gives %d, but got %d and %d",
            executable->info.name, signature->parameter_count, signature->result_count,
            args->argument_count, args->result_count));
    return abi_error(executable_run_in(executable->executable, device_of(args->device),
                                       args->arguments, args->results, args->workspace, args->tag));
}

static void release_executable(xp_executable *executable)
{
    executable_release(executable ? executable->executable : NULL);
}

static xp_error *cancel(xp_device *device, const void *tag, int32_t *out_count)
{
    NEED(device);
    int count = device_cancel(device_of(device), tag);
    if (out_count)
        *out_count = count;
    return NULL;
}

static xp_error *write_view(xp_executable *executable, xp_view view, xp_writer writer,
                            void *context)
{
    NEED(executable);
    NEED(writer);
    return abi_error(abi_write_view(executable->executable, view, writer, context));
}

static xp_error *save(xp_executable *executable, const char *path)
{
    NEED(executable);
    NEED(path);
    return abi_error(abi_save(executable->executable, path));
}

static xp_error *create_profile(xp_executable *executable, xp_profile **out_profile)
{
    NEED(executable);
    NEED(out_profile);
    Profile *profile;
    ABI_TRY(profile_create(executable->executable, &profile));
    *out_profile = (xp_profile *)profile;
    return NULL;
}

static xp_error *count_profile_entries(xp_profile *profile, int32_t *out_count)
{
    NEED(profile);
    NEED(out_count);
    *out_count = profile_entry_count(profile_of(profile));
    return NULL;
}

static xp_error *read_profile_entry(xp_profile *profile, int32_t index, xp_profile_entry *out_entry)
{
    NEED(profile);
    NEED(out_entry);
    if (index < 0 || index >= profile_entry_count(profile_of(profile)))
        return abi_error(status_error(CODE_OUT_OF_RANGE, "the profile has no entry %d", index));
    ProfileEntry entry = profile_entry(profile_of(profile), index);
    OpSite site = op_site_of_thunk(entry.thunk);
    xp_profile_entry told = {
        .op = abi_op_site(&site),
        .count = entry.count,
        .time = entry.times.work,
        .flops = site.flops * (double)entry.count,
        .bytes_accessed = site.bytes_accessed * (double)entry.count,
        .critical_path = entry.times.critical_path,
        .estimated_time = entry.times.estimate,
    };
    return abi_error(WRITE_STRUCT(out_entry, told));
}

static void release_profile(xp_profile *profile)
{
    profile_release(profile_of(profile));
}

static xp_error *create_estimate(xp_executable *executable, int64_t thread_cost,
                                 xp_profile **out_profile)
{
    NEED(executable);
    NEED(out_profile);
    Profile *profile;
    ABI_TRY(profile_create_estimate(executable->executable, thread_cost, &profile));
    *out_profile = (xp_profile *)profile;
    return NULL;
}

static xp_error *measure_thread_cost(xp_platform *platform, int64_t *out_thread_cost)
{
    NEED(platform);
    NEED(out_thread_cost);
    return abi_error(estimator_measure_thread_cost(thread_pool_size(platform_of(platform)->pool),
                                                   out_thread_cost));
}

const xp_launch_api abi_launch = {
    .size = sizeof abi_launch,
    .compile = compile,
    .describe_executable = describe_executable,
    .execute = execute,
    .release_executable = release_executable,
    .compile_many = compile_many,
    .cancel = cancel,
    .write_view = write_view,
    .save = save,
    .create_profile = create_profile,
    .count_profile_entries = count_profile_entries,
    .read_profile_entry = read_profile_entry,
    .release_profile = release_profile,
    .create_estimate = create_estimate,
    .measure_thread_cost = measure_thread_cost,
    .execute_into = execute_into,
};
