/* The steps that the commands share, from PROGRAM [INPUT ...] to its results. */
#pragma once

#include "arrays/input.h"
#include "tool/session.h"

#define PROGRAM_OPERANDS "PROGRAM [INPUT ...]"
#define ARCH_FLAG                                                                          \
    {                                                                                      \
        "arch", "NAME", "with --device gpu: compile for this, such as sm_90, with no card" \
    }
#define INPUT_FLAGS                                                           \
    {"random", NULL, "fill the arguments that are not given at random", 'r'}, \
    {                                                                         \
        "seed", "N", "the seed of random values (0)"                          \
    }

typedef struct {
    Invocation *invocation;
    Scope *scope; /* the invocation's, which owns all of this */
    const xh_device *device;
    Inputs inputs;
    xp_compile_args source;
    xp_executable *executable;
    xp_executable_info info;
    int64_t compile_time;

    int leaf_count; /* of the parameters */
    xp_shape *leaves;
    xp_buffer **arguments; /* one for each leaf, after program_bind() */
} Program;

/* Opens the device, reads the program and its inputs, and compiles it. */
xp_error *program_open(Invocation *invocation, Program *out_program);
/* The same for an object file, with the values of --weights as constants. */
xp_error *program_open_object(Invocation *invocation, const char *name, Program *out_program);
/* Finds the input for each leaf, or NULL. */
xp_error *program_match(const Program *program, const Input ***out_by_leaf);
/* Matches the inputs with the parameters, and puts them on the device. */
xp_error *program_bind(Program *program);

/* Compiles `source`, which is a variant of the program's. The scope owns the executable. */
xp_error *program_compile(const Program *program, Scope *scope, const xp_compile_args *source,
                          xp_executable **out_executable);
/* What runs the program on its arguments, and leaves them as they are. */
xp_execute_args program_execute_args(const Program *program);
/* Runs it, or a variant, and copies the arrays of its result to the host. */
xp_error *program_run(const Program *program, Scope *scope, xp_executable *executable,
                      Arrays *out_results);

/* The arrays and tokens of a shape, depth first. */
int shape_leaves(Scope *scope, const xp_shape *shape, xp_shape **out_leaves);
/* Where a leaf stands among the arguments as the program's author knows them, and its name. */
int program_leaf_position(const Program *program, int leaf);
const char *program_leaf_name(const Program *program, int leaf);
