/* The kernel of XlaLaunch: runs a function of a graph on buffers and variables.
 *
 * It compiles once for each signature: the inputs' shapes, which variables are initialized or are
 * the same one, and the values of the constants. Those are the inputs that the launch declares so,
 * and any other that an op needs to be compiled, such as a reshape's shape. */
#pragma once

#include "graph/def/graph.h"
#include "graph/variable.h"
#include "runtime/platform.h"

/* An input or a result: one of the two. */
typedef struct {
    Buffer *buffer;
    Variable *variable;
} Tensor;

Tensor tensor_retain(Tensor tensor);
void tensor_release(Tensor tensor);

typedef struct Launcher Launcher;

enum { DEFAULT_CACHE_CAPACITY = 64 };

typedef struct {
    const char *function;
    int constant_count; /* the inputs are constants, then arguments, then resources */
    int cache_capacity; /* past this many programs, the one unused for longest goes */
} LaunchOptions;

/* The options that an XlaLaunch node gives, with the default capacity. */
Status launch_options_of(Arena *arena, const Node *launch, LaunchOptions *out_options);

/* The launcher belongs to `arena`. The graph must outlast it, and its functions must not change.
 * It fails, listing them, if the function has unsupported ops. */
Status launcher_create(Arena *arena, const Graph *owner, Platform *platform, LaunchOptions options,
                       Launcher **out_launcher);

typedef struct {
    int input_count, result_count;
    int64_t compile_count, run_count;
    int cached_count;
} LauncherFacts;

LauncherFacts launcher_facts(Launcher *launcher);

/* Returns when the results are ready and the variables are written; after a failure, none is. The
 * caller releases the results. Any number of threads may launch at once, and those that share a
 * variable take turns. */
Status launcher_run(Launcher *launcher, Device *device, const Tensor *inputs, Tensor *out_results);
