/* xla-host check: if the two engines differ, it bisects over ever longer beginnings of the program,
 * for the op after which they first do. */
#include <inttypes.h>

#include "arrays/compare.h"
#include "tool/program.h"
#include "tool/report.h"

enum { WHOLE_PROGRAM = 0 };

/* Both engines' runs of a program's first ops. */
typedef struct {
    Scope scope;
    Arrays expected, actual;
    Difference difference;
    xp_executable_info info;
} Trial;

typedef struct {
    Program program;
    double tolerance;
    Trial whole, culprit;
} Check;

static xp_error *run_engine(const Program *program, const char *engine, int op_limit, Trial *trial,
                            Arrays *out_results)
{
    xp_compile_args source = program->source;
    source.option_count = 1;
    source.options = &(xp_option){"engine", engine};
    source.op_limit = op_limit;
    xp_executable *executable;
    TRY(program_compile(program, &trial->scope, &source, &executable));
    trial->info = (xp_executable_info){sizeof trial->info};
    TRY(program->device->plugin->launch->describe_executable(executable, &trial->info));
    return program_run(program, &trial->scope, executable, out_results);
}

static xp_error *run_trial(const Check *check, int op_limit, Trial *trial)
{
    TRY(run_engine(&check->program, "evaluator", op_limit, trial, &trial->expected));
    TRY(run_engine(&check->program, "compiled", op_limit, trial, &trial->actual));
    if (trial->expected.count != trial->actual.count)
        return xh_error(XP_INTERNAL, "the engines give different numbers of results");
    trial->difference = compare_arrays(trial->expected, trial->actual, check->tolerance);
    return NULL;
}

/* The engines agree after `sound` ops, and differ after the culprit's. */
static xp_error *find_culprit(Check *check)
{
    TRY(run_trial(check, INT32_MAX, &check->culprit));
    for (int sound = 0;
         check->culprit.difference.count && check->culprit.info.op_count > sound + 1;) {
        int middle = sound + (check->culprit.info.op_count - sound) / 2;
        Trial trial = {0};
        xp_error *error = run_trial(check, middle, &trial);
        if (!error && trial.difference.count > 0) {
            scope_close(&check->culprit.scope);
            check->culprit = trial;
            continue;
        }
        scope_close(&trial.scope);
        TRY(error);
        sound = middle;
    }
    return NULL;
}

static void print_element(const xp_literal *array, int64_t index)
{
    element_print(stdout, array->type, (char *)array->data + index * type_size(array->type), false);
}

static void print_difference(Scope *scope, const Trial *trial)
{
    const Difference *difference = &trial->difference;
    const xp_literal *expected = &trial->expected.at[difference->array];
    const xp_literal *actual = &trial->actual.at[difference->array];
    if (difference->element < 0) {
        printf("  compiled code gives %s, and the evaluator %s\n",
               shape_text(scope, array_shape(actual)), shape_text(scope, array_shape(expected)));
        return;
    }
    int64_t stride = array_element_count(expected);
    printf("  %" PRId64 " of the %" PRId64 " elements of %s; at [", difference->count, stride,
           shape_text(scope, array_shape(expected)));
    for (int d = 0; d < expected->rank; d++) {
        stride /= expected->dims[d];
        printf("%s%" PRId64, d ? "," : "", difference->element / stride % expected->dims[d]);
    }
    fputs("] compiled code gives ", stdout);
    print_element(actual, difference->element);
    fputs(", and the evaluator ", stdout);
    print_element(expected, difference->element);
    putchar('\n');
}

static bool has_culprit(const Check *check)
{
    return check->culprit.difference.count > 0 && check->culprit.info.op_count > 0;
}

static void print_verdict(const Check *check)
{
    Scope *scope = check->program.scope;
    const Difference *difference = &check->whole.difference;
    const xp_op_site *op = &check->culprit.info.last_op;
    if (difference->count == 0) {
        printf("The results agree; the largest relative error is %.2g.\n", difference->worst_error);
        return;
    }
    printf("Result %d differs:\n", difference->array);
    print_difference(scope, &check->whole);
    if (!has_culprit(check))
        return;
    const char *source = report_source(scope, op);
    printf("The first op that differs is %s, of %s%s%s:\n", report_name(scope, op->name), op->shape,
           *source ? ", at " : "", source);
    print_difference(scope, &check->culprit);
}

static json_t *verdict_json(const Check *check)
{
    const Difference *difference = &check->whole.difference;
    json_t *verdict = json_pack("{sb so?}", "agree", difference->count == 0, "largest_error",
                                json_real(difference->worst_error));
    if (difference->count > 0) {
        json_object_set_new(verdict, "result", json_integer(difference->array));
        json_object_set_new(verdict, "differing_elements", json_integer(difference->count));
    }
    if (has_culprit(check))
        json_object_set_new(verdict, "first_op", report_json_op(&check->culprit.info.last_op));
    return verdict;
}

static xp_error *compare_engines(Invocation *invocation, Check *check)
{
    TRY(flag_real(invocation, "tolerance", &check->tolerance));
    TRY(program_open(invocation, &check->program));
    TRY(program_bind(&check->program));
    TRY(run_trial(check, WHOLE_PROGRAM, &check->whole));
    bool agrees = check->whole.difference.count == 0;
    TRY(agrees ? NULL : find_culprit(check));
    if (flag_value(invocation, "json"))
        TRY(report_json(verdict_json(check)));
    else
        print_verdict(check);
    return agrees ? NULL : xh_error(XP_INTERNAL, "compiled code and the evaluator differ");
}

static xp_error *run_check(Invocation *invocation)
{
    Check check = {.tolerance = -1};
    xp_error *error = compare_engines(invocation, &check);
    scope_close(&check.culprit.scope);
    scope_close(&check.whole.scope);
    return error;
}

const Command command_check = {
    "check",
    PROGRAM_OPERANDS,
    "Compare compiled code with the evaluator, and find the first op that differs",
    "Integers must be equal. A float may be off by the tolerance times the largest\n"
    "magnitude in its array. The exit status is 1 if the results differ.\n\n" INPUT_HELP,
    (const Flag[]){
        {"tolerance", "X", "in place of 1e-4 for f32, and 1e-10 for f64"},
        INPUT_FLAGS,
        JSON_FLAG,
        DEVICE_FLAGS,
        {0},
    },
    run_check,
};
