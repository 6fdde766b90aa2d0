#include "tool/estimate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tool/report.h"

enum { MOST_ROWS = 20 };

/* One run's worth of the plan for some number of threads. */
typedef struct {
    int thread_count;
    int64_t thread_cost;
    int32_t count;
    xp_profile_entry *entries;
    xp_profile_entry total;
} Estimate;

static xp_error *measure(Program program, const xh_device *device, int64_t runs, Estimate *estimate)
{
    program.device = device;
    TRY(program_compile(&program, program.scope, &program.source, &program.executable));
    TRY(program_bind(&program));
    xp_execute_args args = program_execute_args(&program);
    TRY(device->plugin->launch->create_estimate(program.executable, estimate->thread_cost,
                                                &args.profile));
    session_keep_profile(program.scope, device, args.profile);
    for (int64_t i = 0, time; i <= runs; i++) /* one more warms up */
        TRY(session_time_run(device, program.executable, &args, &time));
    TRY(session_read_profile(program.scope, device, args.profile, &estimate->count,
                             &estimate->entries));
    for (int i = 0; i < estimate->count; i++) {
        estimate->total.time += estimate->entries[i].time;
        estimate->total.critical_path += estimate->entries[i].critical_path;
        estimate->total.estimated_time += estimate->entries[i].estimated_time;
    }
    return NULL;
}

static int compare_entries(const void *a, const void *b)
{
    int64_t first = ((const xp_profile_entry *)a)->estimated_time,
            second = ((const xp_profile_entry *)b)->estimated_time;
    return (first < second) - (first > second);
}

static double ratio(int64_t a, int64_t b)
{
    return b > 0 ? (double)a / (double)b : 1;
}

static void print_times(Scope *scope, const xp_profile_entry *row, const xp_profile_entry *total)
{
    printf("%9s %5.1f%% %9s %9s %7.1f", report_time(scope, (double)row->estimated_time),
           100 * ratio(row->estimated_time, total->estimated_time),
           report_time(scope, (double)row->time), report_time(scope, (double)row->critical_path),
           ratio(row->time, row->estimated_time));
}

static void print_table(Scope *scope, const Estimate *one, const Estimate *many)
{
    printf("%9s %6s %9s %9s %7s %9s  %s\n", "estimate", "share", "work", "path", "busy", "calls",
           "op");
    for (int i = 0; i < many->count && i < MOST_ROWS; i++) {
        const xp_profile_entry *row = &many->entries[i];
        print_times(scope, row, &many->total);
        printf(" %9" PRId64 "  %s  %s  %s\n", row->count, report_name(scope, row->op.name),
               row->op.shape, report_source(scope, &row->op));
    }
    if (many->count > MOST_ROWS)
        printf("%9s\n", "...");
    print_times(scope, &many->total, &many->total);
    printf(" %9s  in all\n", "");
    printf("Estimated speed-up on %d threads: %.1f, from the %s that a plan for one thread takes.\n"
           "This is an estimate from the tasks' times on one core, and %" PRId64
           " ns for each thread in a fork and join.\n"
           "It ignores that cores share caches and memory bandwidth.\n",
           many->thread_count, ratio(one->total.time, many->total.estimated_time),
           report_time(scope, (double)one->total.time), many->thread_cost);
}

static json_t *with_times(json_t *object, const xp_profile_entry *entry)
{
    json_object_set_new(object, "work_ns", json_integer(entry->time));
    json_object_set_new(object, "critical_path_ns", json_integer(entry->critical_path));
    json_object_set_new(object, "estimated_time_ns", json_integer(entry->estimated_time));
    return object;
}

static xp_error *print_json(const Program *program, const Estimate *one, const Estimate *many)
{
    json_t *ops = json_array();
    for (const xp_profile_entry *row = many->entries; row < many->entries + many->count; row++) {
        json_t *op = report_json_op(&row->op);
        json_object_set_new(op, "calls", json_integer(row->count));
        json_array_append_new(ops, with_times(op, row));
    }
    json_t *report =
        json_pack("{so si sI sI sf so}", "name", report_json_text(program->info.name), "threads",
                  many->thread_count, "thread_cost_ns", (json_int_t)many->thread_cost,
                  "one_thread_time_ns", (json_int_t)one->total.time, "estimated_speedup",
                  ratio(one->total.time, many->total.estimated_time), "ops", ops);
    return report_json(with_times(report, &many->total));
}

xp_error *estimate_report(const Program *program, int thread_count, int64_t runs)
{
    REQUIRE_ENTRY(program->device->plugin, launch, measure_thread_cost);
    Invocation *invocation = program->invocation;
    Estimate one = {.thread_count = 1}, many = {.thread_count = thread_count};
    const xh_device *narrow, *wide;
    TRY(session_open_with_threads(invocation, 1, &narrow));
    TRY(session_open_with_threads(invocation, thread_count, &wide));
    TRY(flag_integer(invocation, "thread-cost", 0, 1000000000, &many.thread_cost));
    xp_error *error =
        flag_value(invocation, "thread-cost")
            ? NULL
            : wide->plugin->launch->measure_thread_cost(wide->platform, &many.thread_cost);
    if (error)
        return error_advise(error, "Try again on two idle processors, or give --thread-cost.");
    TRY(measure(*program, narrow, runs, &one));
    TRY(measure(*program, wide, runs, &many));
    qsort(many.entries, (size_t)many.count, sizeof *many.entries, compare_entries);
    if (flag_value(invocation, "json"))
        return print_json(program, &one, &many);
    print_table(program->scope, &one, &many);
    return NULL;
}
