/* xla-host bench */
#include <inttypes.h>
#include <stdlib.h>

#include "tool/program.h"
#include "tool/report.h"

enum { MOST_RUNS = 1000000, FEWEST_RUNS = 3 };

static xp_error *time_run(const Program *program, int64_t *out_time)
{
    xp_execute_args args = program_execute_args(program);
    return session_time_run(program->device, program->executable, &args, out_time);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static xp_error *report(const Program *program, int64_t first, int64_t count, int64_t *times)
{
    Scope *scope = program->scope;
    double mean = 0;
    qsort(times, (size_t)count, sizeof *times, compare_times);
    for (int64_t i = 0; i < count; i++)
        mean += (double)times[i] / (double)count;
    int64_t median = (times[(count - 1) / 2] + times[count / 2]) / 2;
    if (flag_value(program->invocation, "json"))
        return report_json(json_pack(
            "{so sI sI sI sI sf sI sI}", "name", report_json_text(program->info.name), "compile_ns",
            (json_int_t)program->compile_time, "first_run_ns", (json_int_t)first, "runs",
            (json_int_t)count, "median_ns", (json_int_t)median, "mean_ns", mean, "min_ns",
            (json_int_t)times[0], "max_ns", (json_int_t)times[count - 1]));
    printf("compile    %s\n", report_time(scope, (double)program->compile_time));
    printf("first run  %s\n", report_time(scope, (double)first));
    printf("run        %s median, %s mean, %s to %s, over %" PRId64 " run%s\n",
           report_time(scope, (double)median), report_time(scope, mean),
           report_time(scope, (double)times[0]), report_time(scope, (double)times[count - 1]),
           count, count == 1 ? "" : "s");
    return NULL;
}

static xp_error *bench(Invocation *invocation)
{
    Program program;
    int64_t wanted = 0, count = 0, first;
    double seconds = 1;
    TRY(flag_integer(invocation, "runs", 1, MOST_RUNS, &wanted));
    TRY(flag_real(invocation, "seconds", &seconds));
    TRY(program_open(invocation, &program));
    TRY(program_bind(&program));
    TRY(time_run(&program, &first));

    int64_t *times = SCOPE_ARRAY(program.scope, int64_t, MOST_RUNS), start = session_clock();
    for (bool is_done = false; !is_done && count < MOST_RUNS;) {
        TRY(time_run(&program, &times[count++]));
        is_done = wanted
                      ? count == wanted
                      : count >= FEWEST_RUNS && (double)(session_clock() - start) > seconds * 1e9;
    }
    return report(&program, first, count, times);
}

const Command command_bench = {
    "bench",
    PROGRAM_OPERANDS,
    "Time a program's compile and its runs",
    "The inputs are on the device before the clock starts, and the first run is timed\n"
    "apart. Each run copies the arguments that the program would take as donations.\n\n" INPUT_HELP,
    (const Flag[]){
        {"runs", "N", "make this many runs", 'n'},
        {"seconds", "S", "or else run for this long (1)"},
        INPUT_FLAGS,
        JSON_FLAG,
        DEVICE_FLAGS,
        {0},
    },
    bench,
};
