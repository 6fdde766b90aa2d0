/* xla-host profile */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tool/estimate.h"
#include "tool/program.h"
#include "tool/report.h"
#include "tool/timeline.h"

typedef struct {
    int64_t runs, time; /* of all the ops in all the runs */
    int32_t count;
    xp_profile_entry *entries;    /* the slowest first */
    double flops, bytes_accessed; /* of all the ops in all the runs */
    Peak peak;
} Table;

static xp_error *run_times(const Program *program, int64_t count, xp_profile *profile)
{
    xp_execute_args args = program_execute_args(program);
    args.profile = profile;
    for (int64_t i = 0, time; i < count; i++)
        TRY(session_time_run(program->device, program->executable, &args, &time));
    return NULL;
}

static int compare_entries(const void *a, const void *b)
{
    int64_t first = ((const xp_profile_entry *)a)->time,
            second = ((const xp_profile_entry *)b)->time;
    return (first < second) - (first > second);
}

static xp_error *measure(const Program *program, Table *table)
{
    const xp_launch_api *launch = program->device->plugin->launch;
    xp_profile *profile;
    TRY(launch->create_profile(program->executable, &profile));
    session_keep_profile(program->scope, program->device, profile);
    TRY(run_times(program, table->runs, profile));

    TRY(session_read_profile(program->scope, program->device, profile, &table->count,
                             &table->entries));
    for (int i = 0; i < table->count; i++) {
        table->time += table->entries[i].time;
        table->flops += table->entries[i].flops;
        table->bytes_accessed += table->entries[i].bytes_accessed;
    }
    qsort(table->entries, (size_t)table->count, sizeof *table->entries, compare_entries);
    return NULL;
}

/* In billions, or a dash for none. */
static const char *rate_text(Scope *scope, double rate)
{
    int decimals = rate >= 1e11 ? 0 : rate >= 1e10 ? 1 : 2;
    return rate > 0 ? scope_format(scope, "%.*f", decimals, rate / 1e9) : "-";
}

static void print_rate(Scope *scope, double rate, double limit)
{
    bool has_share = rate > 0 && limit > 0;
    printf(" %8s %5s", rate_text(scope, rate),
           has_share ? scope_format(scope, "%.0f%%", 100 * rate / limit) : "-");
}

static void print_rates(Scope *scope, Peak peak, double flops, double bytes, int64_t time)
{
    print_rate(scope, report_rate(flops, time), peak.flops_per_second);
    print_rate(scope, report_rate(bytes, time), peak.bytes_per_second);
}

static void print_table(Scope *scope, const Table *table)
{
    int name_width = 2, shape_width = 6;
    for (const xp_profile_entry *row = table->entries; row < table->entries + table->count; row++) {
        int name = (int)strlen(row->op.name), shape = (int)strlen(row->op.shape);
        name_width = name > name_width && name <= 80 ? name : name_width;
        shape_width = shape > shape_width && shape <= 32 ? shape : shape_width;
    }
    printf("%9s %6s %9s %8s %5s %8s %5s  %-*s  %-*s  %s\n", "time/run", "share", "calls/run",
           "GFLOP/s", "limit", "GB/s", "limit", name_width, "op", shape_width, "result", "source");
    double runs = (double)table->runs;
    for (const xp_profile_entry *row = table->entries; row < table->entries + table->count; row++) {
        printf("%9s %5.1f%% %9.10g", report_time(scope, (double)row->time / runs),
               100 * (double)row->time / (double)(table->time ? table->time : 1),
               (double)row->count / runs);
        print_rates(scope, table->peak, row->flops, row->bytes_accessed, row->time);
        printf("  %-*s  %-*s  %s\n", name_width, report_name(scope, row->op.name), shape_width,
               row->op.shape, report_source(scope, &row->op));
    }
    printf("%9s %16s", report_time(scope, (double)table->time / runs), "");
    print_rates(scope, table->peak, table->flops, table->bytes_accessed, table->time);
    printf("  in all, as the mean of %" PRId64 " run%s\n", table->runs,
           table->runs == 1 ? "" : "s");
    printf("The limits here: %s GFLOP/s in an f32 matrix product, and %s GB/s read from memory.\n",
           rate_text(scope, table->peak.flops_per_second),
           rate_text(scope, table->peak.bytes_per_second));
}

static xp_error *print_json(const Program *program, const Table *table)
{
    json_t *ops = json_array();
    for (const xp_profile_entry *row = table->entries; row < table->entries + table->count; row++) {
        json_t *op = report_json_op(&row->op);
        json_object_set_new(op, "calls", json_integer(row->count));
        json_object_set_new(op, "time_ns", json_integer(row->time));
        report_json_work(op, row->flops, row->bytes_accessed, row->time);
        json_array_append_new(ops, op);
    }
    return report_json(json_pack("{so sI sI so so}", "name", report_json_text(program->info.name),
                                 "runs", (json_int_t)table->runs, "time_ns",
                                 (json_int_t)table->time, "limits", peak_json(table->peak), "ops",
                                 ops));
}

static xp_error *profile(Invocation *invocation)
{
    Program program;
    Table table = {.runs = 10};
    Timeline *timeline;
    const char *trace_path = flag_value(invocation, "trace");
    TRY(flag_integer(invocation, "runs", 1, INT32_MAX, &table.runs));
    int64_t threads = 0;
    TRY(flag_integer(invocation, "estimate", 2, MOST_ESTIMATED_THREADS, &threads));
    if (threads && trace_path)
        return xh_error(CODE_USAGE, "an estimate has no trace: give --estimate or --trace");
    TRY(program_open(invocation, &program));
    if (threads)
        return estimate_report(&program, (int)threads, table.runs);
    TRY(program_bind(&program));
    REQUIRE_ENTRY(program.device->plugin, launch, create_profile);
    table.peak = peak_measure(program.device);
    TRY(run_times(&program, 1, NULL));
    TRY(trace_path ? timeline_start(program.scope, program.device, &timeline) : NULL);
    TRY(measure(&program, &table));
    TRY(trace_path ? timeline_write(timeline, table.peak, trace_path) : NULL);
    if (flag_value(invocation, "json"))
        return print_json(&program, &table);
    print_table(program.scope, &table);
    return NULL;
}

const Command command_profile = {
    "profile",
    PROGRAM_OPERANDS,
    "Show where a program's time goes, by op and source line",
    "Each op's GFLOP/s and GB/s stand beside their shares of the device's limits, which a\n"
    "matrix product and a sum measure first. One run warms up and is not counted.\n\n" INPUT_HELP,
    (const Flag[]){
        {"runs", "N", "how many runs to measure (10)", 'n'},
        {"trace", "FILE", "also write a trace that Perfetto opens", 't'},
        {"estimate", "N", "estimate the speed-up on N threads, and what limits it"},
        {"thread-cost", "NS",
         "in an estimate, what a fork and join cost for each thread (measured)"},
        INPUT_FLAGS,
        JSON_FLAG,
        DEVICE_FLAGS,
        {0},
    },
    profile,
};
