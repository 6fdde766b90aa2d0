#include "tool/peak.h"

#include <inttypes.h>
#include <string.h>

/* The side of a probe's matrix doubles until a run takes this many nanoseconds. By then the cost of
 * a call is lost in it, and an array that takes so long to read does not come from a cache. */
enum { LONG_RUN = 4000000, SMALLEST_SIDE = 128, LARGEST_SIDE = 8192 };
/* The best of several runs counts, since another process can only slow one down. */
enum { RUNS_OF_A_SIDE = 3, LAST_RUNS = 5 };

/* A program of one square f32 matrix. */
typedef struct {
    const char *name;
    const char *(*text)(Scope *scope, const char *side);
    double (*work)(double side);
} Probe;

static const char *product_text(Scope *scope, const char *side)
{
    return scope_format(scope,
                        "HloModule product\n"
                        "ENTRY main {\n"
                        "  m = f32[%s,%s] parameter(0)\n"
                        "  ROOT p = f32[%s,%s] dot(m, m), lhs_contracting_dims={1},"
                        " rhs_contracting_dims={0}\n"
                        "}\n",
                        side, side, side, side);
}

static double product_flops(double side)
{
    return 2 * side * side * side;
}

static const char *sum_text(Scope *scope, const char *side)
{
    return scope_format(scope,
                        "HloModule sum\n"
                        "plus {\n"
                        "  a = f32[] parameter(0)\n"
                        "  b = f32[] parameter(1)\n"
                        "  ROOT c = f32[] add(a, b)\n"
                        "}\n"
                        "ENTRY main {\n"
                        "  m = f32[%s,%s] parameter(0)\n"
                        "  zero = f32[] constant(0)\n"
                        "  ROOT s = f32[%s] reduce(m, zero), dimensions={1}, to_apply=plus\n"
                        "}\n",
                        side, side, side);
}

static double sum_bytes(double side)
{
    return side * side * sizeof(float);
}

static const Probe product = {.name = "arithmetic", .text = product_text, .work = product_flops};
static const Probe sum = {.name = "memory", .text = sum_text, .work = sum_bytes};

/* All the rows are one row on the host, so only the device holds the whole matrix. */
static xp_error *upload_matrix(Scope *scope, const xh_device *device, int64_t side,
                               xp_buffer **out_matrix)
{
    xp_literal row;
    TRY(array_random(scope, (xp_shape){.type = XP_F32, .rank = 1, .dims = &side}, 0, 0, &row));
    xp_literal matrix = {.type = XP_F32,
                         .rank = 2,
                         .dims = (int64_t[]){side, side},
                         .data = row.data,
                         .strides = (int64_t[]){0, sizeof(float)}};
    return session_upload(scope, device, &matrix, out_matrix);
}

static xp_error *lower_time(const xh_device *device, xp_executable *executable, xp_buffer *matrix,
                            int runs, int64_t *best)
{
    xp_execute_args args = {
        .size = sizeof args, .device = device->device, .argument_count = 1, .arguments = &matrix};
    for (int i = 0; i < runs; i++) {
        int64_t time;
        TRY(session_time_run(device, executable, &args, &time));
        *best = time < *best ? time : *best;
    }
    return NULL;
}

/* Leaves the rate as it is if the side is too small to tell. */
static xp_error *try_side(Scope *scope, const xh_device *device, const Probe *probe, int64_t side,
                          bool is_last, double *rate)
{
    const char *text = probe->text(scope, scope_format(scope, "%" PRId64, side));
    xp_compile_args source = {.size = sizeof source, .program = text, .program_size = strlen(text)};
    xp_executable *executable;
    xp_buffer *matrix;
    TRY(device->plugin->launch->compile(device->platform, &source, &executable));
    session_keep_executable(scope, device, executable);
    TRY(upload_matrix(scope, device, side, &matrix));

    int64_t best = INT64_MAX;
    TRY(lower_time(device, executable, matrix, RUNS_OF_A_SIDE, &best));
    if (best < LONG_RUN && !is_last)
        return NULL;
    TRY(lower_time(device, executable, matrix, LAST_RUNS, &best));
    *rate = probe->work((double)side) * 1e9 / (double)(best > 0 ? best : 1);
    return NULL;
}

static double measure(const xh_device *device, const Probe *probe, int64_t largest_side)
{
    double rate = 0;
    xp_error *error = NULL;
    for (int64_t side = SMALLEST_SIDE; rate == 0 && !error; side *= 2) {
        Scope scope = {0};
        error = try_side(&scope, device, probe, side, side >= largest_side, &rate);
        scope_close(&scope);
    }
    if (error)
        fprintf(stderr, "xla-host: warning: the limit of %s was not measured: %s\n", probe->name,
                error_message(error));
    xp_error_free(error);
    return rate;
}

/* The largest matrix takes 256 MiB, which a cache of over a quarter of that would flatter. */
static bool has_large_cache(const xh_device *device)
{
    xp_device_info info = {.size = sizeof info};
    if (PLUGIN_HAS(device->plugin, factory, describe_device))
        xp_error_free(device->plugin->factory->describe_device(device->device, &info));
    return (double)info.cache_size > sum_bytes(LARGEST_SIDE) / 4;
}

Peak peak_measure(const xh_device *device)
{
    Peak peak = {.flops_per_second = measure(device, &product, LARGEST_SIDE)};
    peak.bytes_per_second =
        measure(device, &sum, has_large_cache(device) ? 2 * LARGEST_SIDE : LARGEST_SIDE);
    return peak;
}

json_t *peak_json(Peak peak)
{
    return json_pack("{sf sf}", "flops_per_second", peak.flops_per_second, "bytes_per_second",
                     peak.bytes_per_second);
}
