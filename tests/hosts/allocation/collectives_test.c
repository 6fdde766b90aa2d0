/* A PJRT host's whole job on two devices, with each allocation failing in turn. When one device
 * fails, the other must hear of it, and not be left waiting at a collective. */
#include "hosts/allocation/failing_heap.h"
#include "hosts/pjrt/host.h"

#define PERSIST(call) while (heap_must_retry(host_consume(call), host_message, #call))

enum { DEVICE_COUNT = 2 };

/* Each device passes an f32[4] and gets one back. */
typedef struct {
    const char *text;
    const char *options; /* XLA's CompileOptionsProto */
    float expected[DEVICE_COUNT][4];
} Program;

static const float inputs[DEVICE_COUNT][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};

/* What one launch leaves for the host to destroy. */
typedef struct {
    void *arguments[DEVICE_COUNT], *results[DEVICE_COUNT], *done[DEVICE_COUNT];
} Launch;

static PjrtError *upload(void *client, void *const *devices, Launch *launch)
{
    for (int i = 0; i < DEVICE_COUNT; i++) {
        PjrtUpload args = host_upload_args(client, inputs[i]);
        args.device = devices[i];
        PjrtError *error = CALL(Client_BufferFromHostBuffer, &args);
        if (error)
            return error;
        CALL_ON(Event_Destroy, args.done_with_data);
        launch->arguments[i] = args.buffer;
    }
    return NULL;
}

static PjrtError *execute(void *executable, Launch *launch)
{
    PjrtExecute args = {
        .object = executable,
        .arguments = (void *const *[]){&launch->arguments[0], &launch->arguments[1]},
        .device_count = DEVICE_COUNT,
        .argument_count = 1,
        .results = (void **[]){&launch->results[0], &launch->results[1]},
        .done = launch->done,
    };
    return CALL(LoadedExecutable_Execute, &args);
}

/* Waits for both devices. If both fail, it must be for the same cause. */
static PjrtError *await_both(const Launch *launch)
{
    PjrtError *first = CALL_ON(Event_Await, launch->done[0]);
    PjrtError *second = CALL_ON(Event_Await, launch->done[1]);
    if (!first || !second)
        return first ? first : second;
    cr_assert_eq(host_consume(second), PJRT_RESOURCE_EXHAUSTED, "%s", host_message);
    return first;
}

static PjrtError *run(void *client, void *const *devices, void *executable,
                      float out_values[DEVICE_COUNT][4])
{
    Launch launch = {0};
    PjrtError *error = upload(client, devices, &launch);
    error = error ? error : execute(executable, &launch);
    error = error ? error : await_both(&launch);
    for (int i = 0; i < DEVICE_COUNT; i++) {
        error = error ? error : host_download(launch.results[i], out_values[i]);
        CALL_ON(Event_Destroy, launch.done[i]);
        CALL_ON(Buffer_Destroy, launch.results[i]);
        CALL_ON(Buffer_Destroy, launch.arguments[i]);
    }
    return error;
}

static PjrtNamedValue integer_option(const char *name, int64_t value)
{
    return (PjrtNamedValue){{sizeof(PjrtNamedValue)}, name, strlen(name), PJRT_INTEGER,
                            {.integer = value},       1};
}

static void run_job(const Program *program, int thread_count)
{
    heap_pause(true);
    host_load();
    heap_pause(false);
    PjrtNamedValue options[] = {integer_option("devices", DEVICE_COUNT),
                                integer_option("threads", thread_count)};
    PjrtCreateClient create = {.options = options, .option_count = 2};
    PERSIST(CALL(Client_Create, &create));
    PjrtGetList devices = {.object = create.client};
    PERSIST(CALL(Client_Devices, &devices));
    PjrtCompile compile = host_compile_args(create.client, program->text);
    compile.options = program->options;
    compile.options_size = strlen(program->options);
    PERSIST(CALL(Client_Compile, &compile));

    float values[DEVICE_COUNT][4];
    PERSIST(run(create.client, devices.items, compile.executable, values));
    cr_assert_arr_eq(values, program->expected, sizeof values);
    CALL_ON(LoadedExecutable_Destroy, compile.executable);
    CALL_ON(Client_Destroy, create.client);
    host_unload();
}

#define REDUCER(op) op " { a = f32[] parameter(0) b = f32[] parameter(1) c = " op "(a, b) }\n"
#define TWO_REPLICAS "\x1a\x02\x20\x02"
#define TWO_PARTITIONS_OF_ONE_PROGRAM "\x1a\x04\x28\x02\x30\x01"

/* A reducer that subtracts has no kernel, so the evaluator runs it, and allocates as it does. */
static const Program every_collective = {
    REDUCER("add") REDUCER(
        "subtract") "x = f32[4] parameter(0)\n"
                    "sum = f32[4] all-reduce(x), to_apply=add\n"
                    "difference = f32[4] all-reduce(x), to_apply=subtract\n"
                    "whole = f32[8] all-gather(x), dimensions={0}\n"
                    "twice = f32[4] reduce-scatter(whole), dimensions={0}, to_apply=add\n"
                    "traded = f32[4] all-to-all(twice), dimensions={0}\n"
                    "swapped = f32[4] collective-permute(traded), "
                    "source_target_pairs={{0,1},{1,0}}\n"
                    "copied = f32[4] collective-broadcast(difference), replica_groups={{1,0}}\n"
                    "both = add(sum, copied) ROOT all = add(both, swapped)",
    TWO_REPLICAS,
    {{8, 12, 20, 24}, {4, 8, 16, 20}},
};

/* The devices share the sum. The first reverses alone, so the second has a program of its own. */
static const Program sharded = {
    REDUCER("add") "x = f32[8] parameter(0), sharding={devices=[2]<=[2]}\n"
                   "zero = f32[] constant(0) total = f32[] reduce(x, zero), dimensions={0}, "
                   "to_apply=add\n"
                   "totals = f32[8] broadcast(total) reversed = f32[8] reverse(x), dimensions={0}\n"
                   "ROOT y = add(reversed, totals), sharding={devices=[2]<=[2]}",
    TWO_PARTITIONS_OF_ONE_PROGRAM,
    {{44, 43, 42, 41}, {40, 39, 38, 37}},
};

/* With one thread the devices take turns, and a device that fails must give up its turn. */
static void run_every_collective(void)
{
    run_job(&every_collective, 1);
}

Test(failed_allocation, in_every_collective, .timeout = 300)
{
    fail_each_allocation(run_every_collective);
}

static void run_sharded(void)
{
    run_job(&sharded, 4);
}

Test(failed_allocation, in_a_sharded_program, .timeout = 300)
{
    fail_each_allocation(run_sharded);
}
