#include "compiler/compiler.h"

#include <stdio.h>

#include "base/integer.h"
#include "compiler/cost.h"
#include "compiler/dump.h"
#include "compiler/evaluator_plan.h"
#include "compiler/prefix.h"
#include "compiler/saved.h"
#include "cpu/compile.h"
#include "gpu/gpu.h"
#include "hlo/verifier.h"
#include "runtime/trace.h"

typedef struct {
    Platform *platform;
    const Recipe *request;
    ModuleMaker *make; /* or NULL, to read the request's source */
    void *maker_context;
    bool must_evaluate;
    bool is_follower; /* it is for the devices other than the first: see passes/spmd/spmd.h */
    bool lacks_code_generator; /* why an attempt failed */

    Arena *arena;
    Recipe *recipe; /* the executable's */
    Options options;
    Dump dump;
    PassObserver observer;
    Executable *executable;
} Compilation;

Status compiler_create_platform(const Options *options, Platform **out_platform)
{
    return platform_create_with(options->device == DEVICE_GPU ? &gpu_accelerator : NULL, options,
                                out_platform);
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
    copy.gpu_image = arena_copy(arena, recipe->gpu_image, recipe->gpu_image_size, 1);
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
    recipe->gpu_image = saved.gpu_image;
    recipe->gpu_image_size = saved.gpu_image_size;
    recipe->settings = settings;
    recipe->setting_count += saved.setting_count;
    if (recipe->host_data_size == 0) {
        recipe->host_data = saved.host_data;
        recipe->host_data_size = saved.host_data_size;
    }
    return STATUS_OK;
}

static Status settle_recipe(Compilation *compilation)
{
    Recipe *recipe = compilation->recipe = ARENA_NEW(compilation->arena, Recipe);
    *recipe = recipe_copy(compilation->arena, compilation->request);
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

static Status generate_for_cpu(Compilation *compilation, HloModule *module, Text *memory,
                               Text *code)
{
    const Options *options = &compilation->options;
    CpuCompileOptions cpu = {
        .observer = &compilation->observer,
        .perf_map = options->perf_map,
        .memory_listing = memory,
        .code_listing = code,
    };
    Status status =
        cpu_target_detect(options->isa, thread_pool_size(compilation->platform->pool), &cpu.target);
    compilation->lacks_code_generator = status_failed(status) && options->isa == ISA_NATIVE;
    TRY(status);
    status = cpu_compile(module, &cpu, &compilation->executable->plan);
    compilation->lacks_code_generator = status_code(status) == CODE_PERMISSION_DENIED;
    return status;
}

static Status generate_for_gpu(Compilation *compilation, HloModule *module, Text *memory,
                               Text *code)
{
    Executable *executable = compilation->executable;
    Recipe *recipe = compilation->recipe;
    GpuCompileOptions gpu = {
        &compilation->options, compilation->platform, &compilation->observer, memory, code,
        recipe->gpu_image,     recipe->gpu_image_size};
    TRY(gpu_compile(module, &gpu, &executable->plan, &executable->gpu_code));
    const GpuCode *made = &executable->gpu_code;
    recipe->gpu_image = made->image;
    recipe->gpu_image_size = made->image_size;
    TRY(dump_bytes(&compilation->dump, "kernels.cu", made->source, strlen(made->source)));
    return dump_bytes(&compilation->dump, "kernels.ptx", made->ptx, strlen(made->ptx));
}

static Status generate_code(Compilation *compilation, HloModule *module)
{
    Executable *executable = compilation->executable;
    Text memory = {compilation->arena}, code = {compilation->arena};
    bool is_listed = executable->recipe->wants_listings || *compilation->options.dump;
    TRY(passes_optimize(module, &compilation->observer));
    executable->cost = cost_estimate(module);
    TRY((executable->is_for_gpu ? generate_for_gpu : generate_for_cpu)(
        compilation, module, is_listed ? &memory : NULL, is_listed ? &code : NULL));
    if (!is_listed)
        return STATUS_OK;

    executable->memory_listing = text_string(&memory);
    executable->code_listing = text_string(&code);
    TRY(dump_bytes(&compilation->dump, "memory.txt", memory.characters, memory.length));
    return dump_bytes(&compilation->dump, "code.txt", code.characters, code.length);
}

static Status obtain_module(Compilation *compilation, HloModule **out_module)
{
    if (compilation->make) {
        TRY(compilation->make(compilation->maker_context, compilation->arena, out_module));
        return hlo_verify(*out_module);
    }
    const ProgramSource *source = &compilation->executable->recipe->source;
    TRY(dump_bytes(&compilation->dump, "input", source->bytes, source->size));
    return import_program(compilation->arena, source, out_module);
}

static Status compile_with_fallback(Compilation request, Executable **out_executable);

static void release_follower(void *follower)
{
    executable_release(follower);
}

/* Leaves the module as one device's program. If the others need another, that is compiled too. */
static Status divide(Compilation *compilation, HloModule *module)
{
    Executable *executable = compilation->executable;
    bool has_leader;
    TRY(spmd_prepare(module, &executable->recipe->grid, compilation->is_follower,
                     &compilation->observer, &has_leader));
    if (!has_leader || compilation->is_follower)
        return STATUS_OK;
    Compilation request = {compilation->platform, compilation->request, .is_follower = true};
    TRY(compile_with_fallback(request, &executable->follower));
    arena_defer(compilation->arena, release_follower, executable->follower);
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
    executable->engine =
        compilation->must_evaluate ? ENGINE_EVALUATOR : compilation->options.engine;
    executable->is_for_gpu = compilation->options.device == DEVICE_GPU;
    if (executable->is_for_gpu && executable->engine == ENGINE_EVALUATOR)
        return status_error(CODE_INVALID_ARGUMENT, "the evaluator runs only on the CPU");

    TRY(dump_begin(arena, compilation->options.dump, &compilation->dump));
    HloModule *module;
    TRY(obtain_module(compilation, &module));
    TRY(dump_module(&compilation->dump, "import", module));
    compilation->observer = (PassObserver){after_pass, compilation};
    TRY(divide(compilation, module));
    executable->module = module;
    executable->signature = read_signature(arena, module->entry);
    TRY(passes_prepare(module, &compilation->observer));
    if (executable->recipe->op_limit > 0)
        TRY(prefix_cut(module, executable->recipe->op_limit, executable));
    if (executable->engine == ENGINE_COMPILED) {
        TRY(generate_code(compilation, module));
    } else {
        TRY(passes_adapt_to_evaluator(module, &compilation->observer));
        executable->cost = cost_estimate(module);
        executable->plan = evaluator_plan(module, executable->cost);
    }
    return executable_link(executable);
}

static Status attempt(Compilation *compilation)
{
    TRY(arena_create(&compilation->arena));
    Status status = arena_guard(compile, compilation);
    if (status_failed(status))
        arena_destroy(compilation->arena);
    return status;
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
    Status status = attempt(&compilation);
    if (compilation.lacks_code_generator) {
        warn_once(status);
        status_free(status);
        compilation = request;
        compilation.must_evaluate = true;
        status = attempt(&compilation);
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
