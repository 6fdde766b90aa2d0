#include "tool/program.h"

#include <string.h>
#include <sys/stat.h>

enum { SMALLEST_MAPPED = 1 << 20 };

static int list_leaves(const xp_shape *shape, xp_shape *leaves)
{
    if (shape->type != XP_TUPLE) {
        if (leaves)
            *leaves = *shape;
        return 1;
    }
    int count = 0;
    for (int i = 0; i < shape->rank; i++)
        count += list_leaves(&shape->elements[i], leaves ? leaves + count : NULL);
    return count;
}

int shape_leaves(Scope *scope, const xp_shape *shape, xp_shape **out_leaves)
{
    *out_leaves = SCOPE_ARRAY(scope, xp_shape, list_leaves(shape, NULL));
    return list_leaves(shape, *out_leaves);
}

int program_leaf_position(const Program *program, int leaf)
{
    return program->info.kept_arguments ? program->info.kept_arguments[leaf] : leaf;
}

const char *program_leaf_name(const Program *program, int leaf)
{
    return program->info.parameter_names ? program->info.parameter_names[leaf] : "";
}

xp_error *program_compile(const Program *program, Scope *scope, const xp_compile_args *source,
                          xp_executable **out_executable)
{
    const xh_device *device = program->device;
    xp_error *error = device->plugin->launch->compile(device->platform, source, out_executable);
    if (!error)
        session_keep_executable(scope, device, *out_executable);
    else if (!strstr(error_message(error), source->file_name))
        error = xh_annotate(error, "%s", source->file_name);
    return error;
}

static xp_error *describe(Program *program)
{
    TRY(program->device->plugin->launch->describe_executable(program->executable, &program->info));
    program->leaf_count = shape_leaves(program->scope, program->info.parameters, &program->leaves);
    return NULL;
}

static bool has_elements(xp_shape shape)
{
    return array_element_count(&(xp_literal){shape.type, shape.rank, shape.dims}) > 0;
}

/* The parameters' names and types say which input is which, and what it becomes. */
static xp_error *match_shapes(Program *program, int *out_count, xp_shape **out_shapes)
{
    const Input **by_leaf;
    TRY(describe(program));
    TRY(program_match(program, &by_leaf));
    *out_count = program->info.kept_arguments ? program->info.argument_count : program->leaf_count;
    xp_shape *shapes = *out_shapes = SCOPE_ARRAY(program->scope, xp_shape, *out_count);
    for (int i = 0; i < *out_count; i++)
        shapes[i].type = XP_PRED; /* any will do for an argument that was dropped */
    for (int i = 0; i < program->leaf_count; i++) {
        xp_shape leaf = program->leaves[i], *shape = &shapes[program_leaf_position(program, i)];
        *shape = by_leaf[i] ? input_shape(by_leaf[i], leaf.type) : (xp_shape){0};
        if (!shape->type && has_elements(leaf))
            *shape = leaf;
    }
    return NULL;
}

/* Leaves the source as it is, unless the inputs settle the shapes of all the arguments. */
static xp_error *supply_shapes(Program *program)
{
    int count = program->inputs.count;
    xp_shape *shapes = SCOPE_ARRAY(program->scope, xp_shape, count);
    for (int i = 0; i < count; i++)
        shapes[i] = program->inputs.at[i].shape;

    /* A plugin that cannot give the parameters alone gets the inputs' shapes as they stand. */
    xp_compile_args outline = program->source;
    outline.op_limit = XP_NO_OPS;
    outline.object_name = NULL;
    xp_error *refusal = program_compile(program, program->scope, &outline, &program->executable);
    if (refusal)
        xp_error_free(refusal);
    else
        TRY(match_shapes(program, &count, &shapes));

    for (int i = 0; i < count; i++)
        if (!shapes[i].type)
            return NULL;
    program->source.argument_count = count;
    program->source.argument_shapes = shapes;
    return NULL;
}

/* Shapes are given only to a program that asks, so that a saved one holds no more than it needs. */
static xp_error *compile(Program *program)
{
    xp_error *error =
        program_compile(program, program->scope, &program->source, &program->executable);
    if (!error || error_code(error) != XP_FAILED_PRECONDITION)
        return error;
    xp_error *mismatch = supply_shapes(program);
    if (!mismatch && program->source.argument_count == 0)
        return error_advise(error, "Give each input with its shape, as in f32[8,3]=random.");
    xp_error_free(error);
    TRY(mismatch);
    return program_compile(program, program->scope, &program->source, &program->executable);
}

/* For a named architecture, whichever device opens compiles in the place of one that may be absent.
 */
static xp_error *open_device(Program *program)
{
    const char *arch = flag_value(program->invocation, "arch");
    const char *kind = flag_value(program->invocation, "device");
    if (!arch)
        return session_open(program->invocation, &program->device);
    if (!kind || (strcmp(kind, "gpu") != 0 && strcmp(kind, "xla_exec_gpu") != 0))
        return xh_error(CODE_USAGE, "--arch goes with --device gpu");
    xp_option *options = SCOPE_ARRAY(program->scope, xp_option, 2);
    options[0] = (xp_option){"device", "gpu"};
    options[1] = (xp_option){"arch", arch};
    program->source.option_count = 2;
    program->source.options = options;
    xh_registry *registry;
    TRY(session_discover(program->invocation, &registry));
    return xh_registry_open(registry, NULL, &program->device);
}

/* A plugin that maps the file itself keeps one copy of its weights, where we would add two. */
static xp_error *read_source(Program *program, const char *path)
{
    struct stat facts;
    bool is_input = strcmp(path, "-") == 0;
    program->source.file_name = is_input ? "standard input" : path;
    if (XP_HAS(program->device->plugin->launch, execute_into) && !is_input &&
        stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size >= SMALLEST_MAPPED) {
        program->source.path = path;
        return NULL;
    }
    Bytes bytes;
    TRY(file_read(program->scope, path, &bytes));
    program->source.program = bytes.at;
    program->source.program_size = bytes.size;
    return NULL;
}

static xp_error *open_with(Invocation *invocation, const char *object_name, int word_count,
                           const char *const *words, Program *program)
{
    if (invocation->operand_count == 0)
        return xh_error(CODE_USAGE, "%s needs a PROGRAM", invocation->command->name);
    *program = (Program){invocation, invocation->scope,
                         .source = {sizeof program->source, .object_name = object_name},
                         .info = {sizeof program->info}};
    TRY(open_device(program));
    if (object_name && !XP_HAS(program->device->plugin->launch, execute_into))
        return xh_error(XP_UNIMPLEMENTED, "the plugin %s makes no object files",
                        program->device->plugin->name);
    TRY(read_source(program, invocation->operands[0]));
    TRY(inputs_read(program->scope, word_count, words, &program->inputs));
    int64_t start = session_clock();
    TRY(compile(program));
    program->compile_time = session_clock() - start;
    return describe(program);
}

xp_error *program_open(Invocation *invocation, Program *out_program)
{
    return open_with(invocation, NULL, invocation->operand_count - 1, invocation->operands + 1,
                     out_program);
}

/* The first `word_count` words are the weights. Only a compiled program says where they go. */
static xp_error *compile_with_weights(Program *program, int word_count)
{
    const Input **by_leaf;
    TRY(program_match(program, &by_leaf));
    xp_literal *arrays = SCOPE_ARRAY(program->scope, xp_literal, program->leaf_count);
    const xp_literal **weights =
        SCOPE_ARRAY(program->scope, const xp_literal *, program->leaf_count);
    for (int i = 0; i < program->leaf_count; i++) {
        if (!by_leaf[i] || by_leaf[i]->word >= word_count)
            continue;
        TRY(input_resolve(program->scope, by_leaf[i], program->leaves[i], 0,
                          program_leaf_position(program, i), &arrays[i]));
        weights[i] = &arrays[i];
    }
    program->source.weight_count = program->leaf_count;
    program->source.weights = weights;
    TRY(program_compile(program, program->scope, &program->source, &program->executable));
    return describe(program);
}

xp_error *program_open_object(Invocation *invocation, const char *name, Program *out_program)
{
    const char **words = SCOPE_ARRAY(invocation->scope, const char *,
                                     invocation->setting_count + invocation->operand_count);
    int weight_count = 0, cursor = 0;
    for (const char *word; (word = flag_next(invocation, "weights", &cursor));)
        words[weight_count++] = word;
    int count = weight_count;
    for (int i = 1; i < invocation->operand_count; i++)
        words[count++] = invocation->operands[i];
    TRY(open_with(invocation, name, count, words, out_program));
    return weight_count > 0 ? compile_with_weights(out_program, weight_count) : NULL;
}

xp_execute_args program_execute_args(const Program *program)
{
    return (xp_execute_args){sizeof(xp_execute_args), program->device->device, program->leaf_count,
                             program->arguments, .keeps_arguments = true};
}

xp_error *program_run(const Program *program, Scope *scope, xp_executable *executable,
                      Arrays *out_results)
{
    xp_execute_args args = program_execute_args(program);
    xp_buffer *result;
    TRY(program->device->plugin->launch->execute(executable, &args, &result));
    session_keep_buffer(scope, program->device, result);
    return session_download(scope, program->device, result, out_results);
}
