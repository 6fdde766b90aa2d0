#include "support/grid.h"

#include "runtime/collectives/clique.h"
#include "runtime/memory/transfer.h"

static void destroy_platform(void *platform)
{
    platform_destroy(platform);
}

static void release_executable(void *executable)
{
    executable_release(executable);
}

static void release_buffer(void *buffer)
{
    buffer_release(buffer);
}

static void release_event(void *event)
{
    event_release(event);
}

Status grid_compile(Arena *arena, const char *text, Grid grid, int thread_count,
                    Executable **out_executable)
{
    Options options;
    Platform *platform;
    TRY(options_from_environment(&options));
    options.devices = grid.replica_count * grid.partition_count;
    options.threads = thread_count;
    options.verify = true;
    TRY(compiler_create_platform(&options, &platform));
    arena_defer(arena, destroy_platform, platform);
    TRY(compiler_compile(platform, &(Recipe){{text, strlen(text)}, .grid = grid}, out_executable));
    arena_defer(arena, release_executable, *out_executable);
    return STATUS_OK;
}

static Status upload(Arena *arena, Device *device, int count, const Literal *arguments,
                     CliqueRun *run)
{
    Buffer **buffers = ARENA_ARRAY(arena, Buffer *, count);
    run->arguments = buffers;
    for (int i = 0; i < count; i++) {
        TRY(transfer_to_device(device, arguments[i].shape, arguments[i].data, NULL, &buffers[i]));
        arena_defer(arena, release_buffer, buffers[i]);
    }
    return STATUS_OK;
}

static Status download(Arena *arena, const Signature *signature, const CliqueRun *run,
                       Literal **out_results)
{
    Literal *results = *out_results = ARENA_ARRAY(arena, Literal, signature->result_count);
    TRY(event_wait(*run->done));
    for (int i = 0; i < signature->result_count; i++) {
        results[i] = literal_create(arena, signature->results[i]);
        TRY(transfer_to_host(run->results[i], results[i].data, NULL, NULL));
    }
    return STATUS_OK;
}

Status grid_run(Arena *arena, Executable *executable, Literal *const *arguments,
                Literal *out_results[MAX_TEST_DEVICES])
{
    const Platform *platform = executable->platform;
    const Signature *signature = &executable->signature;
    int ids[MAX_TEST_DEVICES];
    Event *done[MAX_TEST_DEVICES];
    CliqueRun runs[MAX_TEST_DEVICES];
    for (int place = 0; place < platform->device_count; place++) {
        ids[place] = place;
        runs[place] = (CliqueRun){.results = ARENA_ARRAY(arena, Buffer *, signature->result_count),
                                  .done = &done[place]};
        if (arguments)
            TRY(upload(arena, &platform->devices[place], signature->parameter_count,
                       arguments[place], &runs[place]));
    }
    TRY(clique_launch(executable, ids, signature->parameter_count, runs));
    for (int place = 0; place < platform->device_count; place++) {
        arena_defer(arena, release_event, done[place]);
        for (int i = 0; i < signature->result_count; i++)
            arena_defer(arena, release_buffer, runs[place].results[i]);
    }
    for (int place = 0; place < platform->device_count; place++)
        TRY(download(arena, signature, &runs[place], &out_results[place]));
    return STATUS_OK;
}
