#include "compiler/compiler.h"

#include <stdio.h>

#include "base/integer.h"
#include "base/os.h"
#include "compiler/dump.h"
#include "compiler/evaluator_backend.h"
#include "compiler/object.h"
#include "compiler/prefix.h"
#include "compiler/saved.h"
#include "cpu/backend.h"
#include "gpu/gpu.h"
#include "hlo/verifier.h"
#include "runtime/cost.h"
#include "runtime/trace.h"

typedef struct {
    Platform *platform;
    const Recipe *request;
    ModuleMaker *make; /* or NULL, to read the request's source */
    void *maker_context;
    bool must_evaluate;

    Arena *arena;
    Recipe *recipe;      /* the executable's */
    const Piece *mapped; /* or NULL */
    Options options;
    Dump dump;
    PassObserver observer;
    BackendOutput output;
    Executable *executable;
} Compilation;

static const Backend *const device_backends[] = {
    [DEVICE_CPU] = &cpu_backend,
    [DEVICE_GPU] = &gpu_backend,
};

Status compiler_create_platform(const Options *options, Platform **out_platform)
{
    return platform_create(device_backends[options->device], options, out_platform);
}

static const char *copy_string(Arena *arena, const char *string)
{
    return string ? arena_string(arena, string, strlen(string)) : NULL;
}

Recipe recipe_copy(Arena *arena, const Recipe *recipe)
{
    Recipe copy = *recipe;
    copy.source.bytes = arena_copy(arena, recipe->source.bytes, recipe->source.size, 1);
    copy.source.file_name = copy_string(arena, recipe->source.file_name);
    copy.host_data = arena_copy(arena, recipe->host_data, recipe->host_data_size, 1);
    copy.image.bytes = arena_copy(arena, recipe->image.bytes, recipe->image.size, 1);
    if (recipe->source.argument_shapes) {
        Shape *shapes = ARENA_ARRAY(arena, Shape, recipe->source.argument_count);
        for (int i = 0; i < recipe->source.argument_count; i++)
            shapes[i] = shape_copy(arena, recipe->source.argument_shapes[i]);
        copy.source.argument_shapes = shapes;
    }
    Setting *settings = ARENA_ARRAY(arena, Setting, recipe->setting_count);
    for (int i = 0; i < recipe->setting_count; i++)
        settings[i] = (Setting){copy_string(arena, recipe->settings[i].name),
                                copy_string(arena, recipe->settings[i].value)};
    copy.settings = settings;
    copy.path = NULL;
    copy.object.name = copy_string(arena, recipe->object.name);
    Literal *weights = ARENA_COPY(arena, recipe->weights, recipe->weight_count);
    for (Literal *weight = weights; weight < weights + recipe->weight_count; weight++)
        if (weight->data)
            *weight = (Literal){shape_copy(arena, weight->shape),
                                arena_copy(arena, weight->data, shape_byte_size(weight->shape), 1)};
    copy.weights = weights;
    return copy;
}

/* Puts what was saved in the place of the source that holds it. */
static Status open_saved(Arena *arena, Recipe *recipe)
{
    Recipe saved;
    TRY(saved_decode(arena, &recipe->source, &saved));
    Setting *settings = ARENA_ARRAY(arena, Setting, saved.setting_count + recipe->setting_count);
    for (int i = 0; i < saved.setting_count; i++)
        settings[i] = saved.settings[i];
    for (int i = 0; i < recipe->setting_count; i++)
        settings[saved.setting_count + i] = recipe->settings[i];

    recipe->source = saved.source;
    recipe->image = saved.image;
    recipe->settings = settings;
    recipe->setting_count += saved.setting_count;
    if (recipe->host_data_size == 0) {
        recipe->host_data = saved.host_data;
        recipe->host_data_size = saved.host_data_size;
    }
    return STATUS_OK;
}

static void unmap_file(void *object)
{
    const Piece *file = object;
    if (file->size > 0)
        os_pages_unmap((void *)file->bytes, file->size);
}

static Status map_source(Compilation *compilation, const char *path, ProgramSource *source)
{
    Piece *file = ARENA_NEW(compilation->arena, Piece);
    arena_defer(compilation->arena, unmap_file, file);
    TRY(os_file_map(path, &source->bytes, &source->size));
    *file = (Piece){source->bytes, (int64_t)source->size};
    compilation->mapped = file;
    return STATUS_OK;
}

static Status settle_recipe(Compilation *compilation)
{
    Recipe *recipe = compilation->recipe = ARENA_NEW(compilation->arena, Recipe);
    *recipe = recipe_copy(compilation->arena, compilation->request);
    if (compilation->request->path)
        TRY(map_source(compilation, compilation->request->path, &recipe->source));
    if (saved_is_executable(recipe->source.bytes, recipe->source.size))
        TRY(open_saved(compilation->arena, recipe));
    compilation->executable->recipe = recipe;

    compilation->options = compilation->platform->options;
    for (int i = 0; i < recipe->setting_count; i++)
        TRY(options_set_for_compile(&compilation->options, recipe->settings[i].name,
                                    recipe->settings[i].value));
    return STATUS_OK;
}

static const Shape *list_leaves(Arena *arena, Shape tree, int *out_count)
{
    *out_count = shape_leaf_count(tree);
    Shape *leaves = ARENA_ARRAY(arena, Shape, *out_count);
    shape_leaves(tree, leaves);
    return leaves;
}

static Signature read_signature(Arena *arena, const HloComputation *entry)
{
    Shape *parameters = ARENA_ARRAY(arena, Shape, entry->parameters.count);
    for (int i = 0; i < entry->parameters.count; i++)
        parameters[i] = entry->parameters.at[i]->shape;
    Signature signature = {
        .parameter_tree = shape_tuple(arena, entry->parameters.count, parameters),
        .result_tree = entry->root->shape,
    };
    signature.parameters = list_leaves(arena, signature.parameter_tree, &signature.parameter_count);
    signature.results = list_leaves(arena, signature.result_tree, &signature.result_count);
    return signature;
}

static Status after_pass(void *context, const char *name, const HloModule *module)
{
    Compilation *compilation = context;
    TRY(dump_module(&compilation->dump, name, module));
    Status found = compilation->options.verify ? hlo_verify(module) : STATUS_OK;
    if (!status_failed(found) || status_code(found) == CODE_RESOURCE_EXHAUSTED)
        return found;
    Status fault =
        status_error(CODE_INTERNAL, "after the pass %s: %s", name, status_message(found));
    status_free(found);
    return fault;
}

static Status choose_backend(const Compilation *compilation, const Backend **out_backend)
{
    *out_backend = device_backends[compilation->options.device];
    if (compilation->options.engine != ENGINE_EVALUATOR && !compilation->must_evaluate)
        return STATUS_OK;
    if ((*out_backend)->accelerator)
        return status_error(CODE_INVALID_ARGUMENT, "the evaluator runs only on the CPU");
    *out_backend = &evaluator_backend;
    return STATUS_OK;
}

static Status dump_text(Compilation *compilation, const char *name, const char *text)
{
    return text ? dump_bytes(&compilation->dump, name, text, strlen(text)) : STATUS_OK;
}

static Status run_backend(Compilation *compilation, HloModule *module)
{
    Executable *executable = compilation->executable;
    const Backend *backend = executable->backend;
    Recipe *recipe = compilation->recipe;
    TRY(backend->optimize(module, &compilation->observer));
    executable->cost = cost_estimate(module);

    Text memory = {compilation->arena}, code = {compilation->arena};
    bool is_listed =
        backend->has_listings && (recipe->wants_listings || *compilation->options.dump);
    BackendRequest request = {
        .options = &compilation->options,
        .platform = compilation->platform,
        .observer = &compilation->observer,
        .cost = executable->cost,
        .image = recipe->image,
        .memory_listing = is_listed ? &memory : NULL,
        .code_listing = is_listed ? &code : NULL,
        .object = recipe->object,
    };
    BackendOutput *output = &compilation->output;
    TRY(backend->compile(module, &request, output));
    executable->plan = output->plan;
    executable->object = output->object;
    executable->memory_listing = is_listed ? text_string(&memory) : NULL;
    executable->code_listing = is_listed ? text_string(&code) : NULL;
    if (output->image.size > 0)
        recipe->image = output->image;
    return STATUS_OK;
}

static Status dump_code(Compilation *compilation)
{
    if (!*compilation->options.dump)
        return STATUS_OK;
    const CodeFile *files = compilation->output.files;
    for (int i = 0; i < MAX_CODE_FILES; i++)
        TRY(dump_text(compilation, files[i].name, files[i].text));
    TRY(dump_text(compilation, "memory.txt", compilation->executable->memory_listing));
    return dump_text(compilation, "code.txt", compilation->executable->code_listing);
}

static Status obtain_module(Compilation *compilation, HloModule **out_module)
{
    if (compilation->make) {
        TRY(compilation->make(compilation->maker_context, compilation->arena, out_module));
        return hlo_verify(*out_module);
    }
    const ProgramSource *source = &compilation->executable->recipe->source;
    TRY(dump_bytes(&compilation->dump, "input", source->bytes, source->size));
    TRY(import_program(compilation->arena, source, out_module));
    if (compilation->mapped) {
        (*out_module)->mapped_file = compilation->mapped->bytes;
        (*out_module)->mapped_size = compilation->mapped->size;
        hlo_module_page_out(*out_module, source->bytes);
    }
    return STATUS_OK;
}

static Status compile(void *context)
{
    Compilation *compilation = context;
    Arena *arena = compilation->arena;
    Executable *executable = compilation->executable = ARENA_NEW(arena, Executable);
    executable->arena = arena;
    executable->platform = compilation->platform;
    TRY(settle_recipe(compilation));
    TRY(choose_backend(compilation, &executable->backend));
    /* A run must not read a mapped file, and only the CPU's compiler copies every constant. */
    compilation->recipe->source.is_kept = !compilation->mapped || executable->backend->has_objects;

    TRY(dump_begin(arena, compilation->options.dump, &compilation->dump));
    HloModule *module;
    TRY(obtain_module(compilation, &module));
    TRY(dump_module(&compilation->dump, "import", module));
    compilation->observer = (PassObserver){after_pass, compilation};
    TRY(spmd_prepare(module, &executable->recipe->grid, &compilation->observer));
    executable->module = module;
    executable->signature = read_signature(arena, module->entry);
    TRY(passes_prepare(module, &compilation->observer));
    if (executable->recipe->object.name)
        TRY(object_prepare(module, executable));
    if (executable->recipe->op_limit > 0)
        TRY(prefix_cut(module, executable->recipe->op_limit, executable));
    TRY(run_backend(compilation, module));
    TRY(dump_code(compilation));
    return executable_link(executable);
}

static void warn_once(Status cause)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(stderr,
                "xla-exec: warning: %s. Programs will run in the evaluator, which is far slower. "
                "Set XLA_EXEC_ENGINE=evaluator to choose that, and silence this.\n",
                status_message(cause));
}

/* Where this machine can have no generated code, it compiles again for the evaluator. */
static Status compile_with_fallback(Compilation request, Executable **out_executable)
{
    int64_t begin = trace_begin();
    Compilation compilation = request;
    Status status = arena_build(&compilation.arena, compile, &compilation);
    if (compilation.output.needs_evaluator) {
        warn_once(status);
        status_free(status);
        compilation = request;
        compilation.must_evaluate = true;
        status = arena_build(&compilation.arena, compile, &compilation);
    }
    TRY(status);
    *out_executable = compilation.executable;
    trace_end(
        (TraceSpan){TRACE_COMPILE, begin, request.platform, -1, (*out_executable)->module->name});
    return STATUS_OK;
}

Status compiler_compile(Platform *platform, const Recipe *recipe, Executable **out_executable)
{
    if (!recipe->source.bytes && recipe->source.size > 0)
        return status_error(CODE_INVALID_ARGUMENT, "the program's bytes are null");
    return compile_with_fallback((Compilation){platform, recipe}, out_executable);
}

Status compiler_compile_made(Platform *platform, ModuleMaker *make, void *context,
                             Executable **out_executable)
{
    return compile_with_fallback(
        (Compilation){platform, &(Recipe){.source.size = 0}, make, context}, out_executable);
}
