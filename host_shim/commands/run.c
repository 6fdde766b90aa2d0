/* xla-host run */
#include <string.h>

#include "tool/graph.h"
#include "tool/program.h"
#include "tool/report.h"

/* A GraphDef and an HloModuleProto both end in .pb, and only the flags tell them apart. */
static xp_error *suggest_graph(const Invocation *invocation, xp_error *error)
{
    if (!error || error_code(error) != XP_INVALID_ARGUMENT)
        return error;
    const char *suffix = strrchr(invocation->operands[0], '.');
    if (!suffix || strcmp(suffix, ".pb") != 0)
        return error;
    return error_advise(error, "If it is a TensorFlow GraphDef, name its results with --fetch.");
}

static xp_error *run_program(Invocation *invocation, Arrays *out_results)
{
    Program program;
    TRY(suggest_graph(invocation, program_open(invocation, &program)));
    TRY(program_bind(&program));
    return program_run(&program, program.scope, program.executable, out_results);
}

static xp_error *run(Invocation *invocation)
{
    Arrays results;
    TRY((graph_is_asked_for(invocation) ? graph_run : run_program)(invocation, &results));
    return report_results(invocation->scope, results, flag_value(invocation, "out"),
                          flag_value(invocation, "json"));
}

const Command command_run = {
    "run",
    PROGRAM_OPERANDS,
    "Run a program, and print or save its results",
    "PROGRAM is StableHLO or HLO, as text or in binary, a jax.export file or a saved\n"
    "executable. '-' reads it from standard input. With --fetch or --target it is a\n"
    "TensorFlow GraphDef, and takes its inputs from --feed.\n\n" INPUT_HELP,
    (const Flag[]){
        {"out", "DIR", "write DIR/0.npy, DIR/1.npy, ... and print nothing", 'o'},
        INPUT_FLAGS,
        GRAPH_FLAGS,
        JSON_FLAG,
        DEVICE_FLAGS,
        {0},
    },
    run,
};
