/* A job on the simulated card, with each allocation failing in turn: the host's and the card's. */
#include <stdlib.h>

#include "gpu/harness.h"
#include "hosts/allocation/failing_heap.h"
#include "runtime/memory/transfer.h"

#define PERSIST(call) while (must_retry((call), #call))
#define SQUARE ((Shape){TYPE_F32, 2, .dims = (int64_t[]){32, 32}})

/* It has a loop kernel, a loop of library calls, and a constant. From ones, it makes 2^14. */
static const char program[] =
    "is_low { x = f32[32,32] parameter(0) s = slice(x), slice={[0:1],[0:1]} v = f32[] reshape(s) "
    "  limit = f32[] constant(4) c = compare(v, limit), direction=LT }\n"
    "twice { x = f32[32,32] parameter(0) y = add(x, x) }\n"
    "is_modest { x = f32[32,32] parameter(0) s = slice(x), slice={[0:1],[0:1]} "
    "  v = f32[] reshape(s) limit = f32[] constant(100) c = compare(v, limit), direction=LT }\n"
    "square { x = f32[32,32] parameter(0) "
    "  y = f32[32,32] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0} }\n"
    "x = f32[32,32] parameter(0) four = while(x), condition=is_low, body=twice "
    "big = while(four), condition=is_modest, body=square c = c64[32,32] convert(big) "
    "f = fft(c), fft_type=FFT, fft_length={32} r = real(f) s = slice(r), slice={[0:2],[0:1]} "
    "k = f32[2,1] constant({{1}, {3}}) y = multiply(s, k)";

static Options options;

static bool must_retry(Status status, const char *call)
{
    bool has_failed = heap_must_retry(status_code(status), status_message(status), call);
    status_free(status);
    return has_failed;
}

static void run_job(void)
{
    Platform *platform;
    Executable *executable;
    Buffer *argument, *result;
    PERSIST(compiler_create_platform(&options, &platform));
    Device *device = &platform->devices[0];
    PERSIST(compiler_compile(platform, &(Recipe){{program, sizeof program - 1}}, &executable));
    PERSIST(transfer_to_device(device, SQUARE, &(float){1}, (int64_t[]){0, 0}, &argument));
    for (int turn = 0; turn < 2; turn++) {
        float values[2];
        PERSIST(executable_run(executable, device, 1, &argument,
                               &(RunOptions){.is_synchronous = true}, &result, NULL));
        PERSIST(transfer_to_host(result, values, NULL, NULL));
        cr_assert(values[0] == 1 << 14 && values[1] == 3 << 14);
        buffer_release(result);
    }
    buffer_release(argument);
    executable_release(executable);
    platform_destroy(platform);
}

static bool takes_its_turn_to_fail(void)
{
    heap_pause(false);
    void *volatile probe = malloc(1);
    bool fails = !probe;
    free(probe);
    heap_pause(true);
    return fails;
}

Test(failed_allocation, on_the_gpu, .timeout = 300)
{
    NEED_SIMULATOR();
    SimulatorRecord *record = gpu_record();
    options = gpu_options();
    options.threads = 1;
    run_job(); /* which loads the libraries */
    record->on_call = heap_pause;
    record->lacks_memory = takes_its_turn_to_fail;
    fail_each_allocation(run_job);
    cr_assert(record->live_objects == 0 && record->violations == 0);
}
