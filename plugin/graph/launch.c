#include "graph/launch.h"

#include <stdlib.h>

#include "graph/def/attribute.h"
#include "graph/lower.h"
#include "graph/specialize.h"

struct Launcher {
    const Graph *owner;
    Platform *platform;
    LaunchOptions options;
    pthread_mutex_t lock; /* guards the rest, and is held to compile, so that happens once */
    LauncherFacts facts;
    Specialization **cache; /* the latest used comes first */
};

Tensor tensor_retain(Tensor tensor)
{
    return (Tensor){tensor.buffer ? buffer_retain(tensor.buffer) : NULL,
                    tensor.variable ? variable_retain(tensor.variable) : NULL};
}

void tensor_release(Tensor tensor)
{
    buffer_release(tensor.buffer);
    variable_release(tensor.variable);
}

Status launch_options_of(Arena *arena, const Node *launch, LaunchOptions *out_options)
{
    const Value *constants = node_attribute_of(arena, launch, "Tconstants", VALUE_KIND(LIST));
    *out_options =
        (LaunchOptions){node_callee(arena, launch, "function"),
                        constants ? (int)constants->list->n_types : 0, DEFAULT_CACHE_CAPACITY};
    if (!node_is(launch, "XlaLaunch") || !out_options->function)
        return node_annotate(
            launch, status_error(CODE_INVALID_ARGUMENT, "is not an XlaLaunch with a function"));
    return STATUS_OK;
}

static void dispose(void *object)
{
    Launcher *launcher = object;
    for (int i = 0; i < launcher->facts.cached_count; i++)
        executable_release(launcher->cache[i]->executable);
    pthread_mutex_destroy(&launcher->lock);
}

Status launcher_create(Arena *arena, const Graph *owner, Platform *platform, LaunchOptions options,
                       Launcher **out_launcher)
{
    const GraphWire__Function *function = graph_find_function(owner, options.function);
    if (!function)
        return status_error(CODE_NOT_FOUND, "there is no function '%s'", options.function);
    options.function = function->signature->name;
    if (options.cache_capacity < 1 ||
        (size_t)options.constant_count > function->signature->n_inputs)
        return status_error(CODE_INVALID_ARGUMENT,
                            "%s cannot have %d constants and room for %d programs",
                            options.function, options.constant_count, options.cache_capacity);
    Arena *scratch = arena_create_child(arena);
    TRY(check_support(scratch, owner, (NodeList){&(Node *){&(Node){"", options.function}}, 1}));
    arena_destroy(scratch);

    Launcher *launcher = *out_launcher = ARENA_NEW(arena, Launcher);
    *launcher = (Launcher){
        owner,
        platform,
        options,
        PTHREAD_MUTEX_INITIALIZER,
        {(int)function->signature->n_inputs, (int)function->signature->n_outputs},
        ARENA_ARRAY(arena, Specialization *, options.cache_capacity),
    };
    arena_defer(arena, dispose, launcher);
    return STATUS_OK;
}

LauncherFacts launcher_facts(Launcher *launcher)
{
    pthread_mutex_lock(&launcher->lock);
    LauncherFacts facts = launcher->facts;
    pthread_mutex_unlock(&launcher->lock);
    return facts;
}

typedef struct {
    Launcher *launcher;
    Device *device;
    const Tensor *given;
    Tensor *results;
    LaunchInputs inputs;
    Specialization *program; /* with a reference to its executable */
} ClusterLaunch;

/* The launcher is locked. */
static Status choose_program(void *context)
{
    ClusterLaunch *launch = context;
    Launcher *launcher = launch->launcher;
    int *count = &launcher->facts.cached_count, place = 0;
    for (bool fits; place < *count; place++) {
        TRY(specialization_fits(launcher->cache[place], &launch->inputs, &fits));
        if (fits)
            break;
    }
    Specialization *program = place < *count ? launcher->cache[place] : NULL;
    if (!program) {
        TRY(specialize(launcher->owner, launcher->platform, launcher->options, &launch->inputs,
                       &program));
        launcher->facts.compile_count++;
        if (*count == launcher->options.cache_capacity)
            executable_release(launcher->cache[--place]->executable);
        else
            ++*count;
    }
    memmove(launcher->cache + 1, launcher->cache, (size_t)place * sizeof *launcher->cache);
    launch->program = launcher->cache[0] = program;
    executable_retain(program->executable);
    launcher->facts.run_count++;
    return STATUS_OK;
}

static void hand_out(ClusterLaunch *launch, Buffer *const *leaves, int leaf_count)
{
    const Specialization *program = launch->program;
    for (int i = 0; i < program->results.count; i++) {
        ResultSource source = program->results.at[i];
        launch->results[i] = tensor_retain(source.is_variable ? launch->given[source.index]
                                                              : (Tensor){leaves[source.index]});
    }
    Buffer *const *written = leaves + leaf_count - program->writes.count;
    for (int i = 0; i < program->writes.count; i++)
        variable_assign_locked(launch->given[program->writes.at[i]].variable, written[i]);
    for (int i = 0; i < leaf_count; i++)
        buffer_release(leaves[i]);
}

/* The variables are locked. */
static Status run_program(void *context)
{
    ClusterLaunch *launch = context;
    for (int i = 0; i < launch->inputs.count; i++) {
        LaunchInput *input = &launch->inputs.at[i];
        input->buffer = input->variable ? input->variable->value : launch->given[i].buffer;
        if (input->buffer &&
            (input->buffer->shape.bounded || !shape_is_array(input->buffer->shape)))
            return status_error(CODE_INVALID_ARGUMENT, "input %d is not an array of a fixed shape",
                                i);
    }
    pthread_mutex_lock(&launch->launcher->lock);
    Status status = arena_guard(choose_program, launch);
    pthread_mutex_unlock(&launch->launcher->lock);
    TRY(status);

    const Specialization *program = launch->program;
    int leaf_count = program->executable->signature.result_count;
    Buffer **arguments = ARENA_ARRAY(launch->inputs.scratch, Buffer *, program->parameters.count);
    Buffer **leaves = ARENA_ARRAY(launch->inputs.scratch, Buffer *, leaf_count);
    for (int i = 0; i < program->parameters.count; i++)
        arguments[i] = launch->inputs.at[program->parameters.at[i]].buffer;
    TRY(executable_run(program->executable, launch->device, program->parameters.count, arguments,
                       &(RunOptions){.is_synchronous = true}, leaves, NULL));
    hand_out(launch, leaves, leaf_count);
    return STATUS_OK;
}

static int compare_variables(const void *first, const void *second)
{
    const LaunchInput *a = *(LaunchInput *const *)first, *b = *(LaunchInput *const *)second;
    if (a->variable != b->variable)
        return (uintptr_t)a->variable < (uintptr_t)b->variable ? -1 : 1;
    return a->first_twin - b->first_twin;
}

/* Variables are locked in the order of their addresses, so that launches cannot deadlock. */
static Status lock_and_run(void *context)
{
    ClusterLaunch *launch = context;
    LaunchInputs *inputs = &launch->inputs;
    inputs->at = ARENA_ARRAY(inputs->scratch, LaunchInput, inputs->count);
    LaunchInput **sorted = ARENA_ARRAY(inputs->scratch, LaunchInput *, inputs->count);
    int count = 0, locked = 0;
    for (int i = 0; i < inputs->count; i++) {
        inputs->at[i] = (LaunchInput){.variable = launch->given[i].variable, .first_twin = i};
        if (launch->given[i].variable)
            sorted[count++] = &inputs->at[i];
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_variables);
    for (int i = 0; i < count; i++) {
        if (locked > 0 && sorted[i]->variable == sorted[locked - 1]->variable) {
            sorted[i]->first_twin = sorted[locked - 1]->first_twin;
        } else {
            pthread_mutex_lock(&sorted[i]->variable->lock);
            sorted[locked++] = sorted[i];
        }
    }
    Status status = arena_guard(run_program, launch);
    while (locked > 0)
        pthread_mutex_unlock(&sorted[--locked]->variable->lock);
    return status;
}

Status launcher_run(Launcher *launcher, Device *device, const Tensor *inputs, Tensor *out_results)
{
    ClusterLaunch launch = {
        launcher, device, inputs, out_results, {.count = launcher->facts.input_count}};
    TRY(arena_create(&launch.inputs.scratch));
    Status status = arena_guard(lock_and_run, &launch);
    if (launch.program)
        executable_release(launch.program->executable);
    arena_destroy(launch.inputs.scratch);
    return status;
}
