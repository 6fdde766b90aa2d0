/* Makes PJRT's executables, from programs and from saved ones. The host's compile options ride
 * along as the recipe's host data. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/protobuf.h"
#include "compiler/saved.h"
#include "hosts/pjrt/grid.h"

typedef struct {
    PjrtClient *client;
    Recipe recipe;
    Arena *arena, *scratch;
    PjrtExecutable *program;
} Build;

static Status unpack_options(Arena *arena, const void *bytes, size_t size,
                             Pjrt__Options **out_options)
{
    ProtobufCBinaryData packed = {size, (uint8_t *)bytes};
    *out_options =
        bytes || size == 0 ? protobuf_unpack(arena, &pjrt__options__descriptor, packed) : NULL;
    return *out_options ? STATUS_OK
                        : status_error(CODE_INVALID_ARGUMENT, "the compile options are malformed");
}

static const char *value_text(Arena *arena, const Pjrt__Value *value)
{
    switch (value ? value->kind_case : PJRT__VALUE__KIND__NOT_SET) {
    case PJRT__VALUE__KIND_TEXT: return value->text;
    case PJRT__VALUE__KIND_FLAG: return value->flag ? "true" : "false";
    case PJRT__VALUE__KIND_INTEGER: return text_format(arena, "%" PRId64, value->integer);
    default: return "";
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Programs that tune XLA's own compiler run here unchanged. */
static bool tunes_xla(const char *name)
{
    return starts_with(name, "xla_") || starts_with(name, "exec_time_") ||
           starts_with(name, "memory_fitting_") || starts_with(name, "optimization_");
}

static Status read_settings(Build *build, const Pjrt__Options *options)
{
    static const char prefix[] = "xla_exec_";
    Setting *settings = ARENA_ARRAY(build->scratch, Setting, options->n_overrides);
    build->recipe.settings = settings;
    for (size_t i = 0; i < options->n_overrides; i++) {
        const char *name = options->overrides[i]->name;
        if (starts_with(name, prefix))
            settings[build->recipe.setting_count++] = (Setting){
                name + strlen(prefix), value_text(build->scratch, options->overrides[i]->value)};
        else if (!tunes_xla(name))
            return status_error(CODE_INVALID_ARGUMENT, "No such compile option: '%s'", name);
    }
    return STATUS_OK;
}

static PjrtLeaves describe_leaves(Arena *arena, int count, const Shape *shapes,
                                  const MemoryKind *kinds)
{
    size_t total_rank = 0;
    for (int i = 0; i < count; i++)
        total_rank += (size_t)shapes[i].rank;
    PjrtLeaves leaves = {
        .count = (size_t)count,
        .types = ARENA_ARRAY(arena, int, count),
        .dims = ARENA_ARRAY(arena, int64_t, total_rank),
        .ranks = ARENA_ARRAY(arena, size_t, count),
        .kinds = ARENA_ARRAY(arena, const char *, count),
        .kind_sizes = ARENA_ARRAY(arena, size_t, count),
        .layouts = ARENA_ARRAY(arena, const int64_t *, count),
    };
    int64_t *next_dim = leaves.dims;
    for (int i = 0; i < count; i++) {
        leaves.types[i] = type_pjrt_number(shapes[i].type);
        leaves.ranks[i] = (size_t)shapes[i].rank;
        for (int d = 0; d < shapes[i].rank; d++)
            *next_dim++ = shapes[i].dims[d];
        leaves.kinds[i] = memory_kind_name(kinds[i]);
        leaves.kind_sizes[i] = strlen(leaves.kinds[i]);
    }
    return leaves;
}

static Status find_layouts(PjrtLeaves *leaves, const HloPort *ports)
{
    for (size_t i = 0; i < leaves->count; i++)
        TRY(pjrt_find_layout((int)leaves->ranks[i], ports[i].layout, &leaves->layouts[i]));
    return STATUS_OK;
}

static PjrtNamedValue cost_entry(const char *name, double value)
{
    return pjrt_named_value(name, PJRT_FLOAT, (PjrtValue){.real = (float)value}, 1);
}

static void describe(PjrtExecutable *program)
{
    const Executable *executable = program->executable;
    const Signature *signature = &executable->signature;
    program->parameters = describe_leaves(program->arena, signature->parameter_count,
                                          signature->parameters, executable->parameter_kinds);
    program->results = describe_leaves(program->arena, signature->result_count, signature->results,
                                       executable->result_kinds);
    program->cost[0] = cost_entry("flops", executable->cost.flops);
    program->cost[1] = cost_entry("transcendentals", executable->cost.transcendentals);
    program->cost[2] = cost_entry("bytes accessed", executable->cost.bytes_accessed);

    const Recipe *recipe = executable->recipe;
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(recipe->source.bytes, recipe->source.size,
                              XXH3_64bits(recipe->host_data, recipe->host_data_size));
    program->fingerprint =
        text_format(program->arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static void release_executable(void *executable)
{
    executable_release(executable);
}

static Status build_program(void *context)
{
    Build *build = context;
    Recipe *recipe = &build->recipe;
    PjrtExecutable *program = build->program = ARENA_NEW(build->arena, PjrtExecutable);
    program->arena = build->arena;
    program->references = 1;
    build->scratch = arena_create_child(build->arena);

    /* Settings are read only from options that the host passes now: a file's are checked ones. */
    Pjrt__Options *options;
    TRY(unpack_options(build->scratch, recipe->host_data, recipe->host_data_size, &options));
    TRY(read_settings(build, options));
    if (recipe->host_data_size == 0 &&
        saved_is_executable(recipe->source.bytes, recipe->source.size)) {
        Recipe saved;
        TRY(saved_decode(build->scratch, &recipe->source, &saved));
        TRY(unpack_options(build->scratch, saved.host_data, saved.host_data_size, &options));
    }
    TRY(pjrt_assign_devices(build->client, options, program, &recipe->grid));

    TRY(compiler_compile(build->client->platform, recipe, &program->executable));
    arena_defer(build->arena, release_executable, program->executable);
    if (program->executable->module->has_quantized_port) /* jaxlib would abort on seeing it */
        return status_error(CODE_UNIMPLEMENTED,
                            "PJRT has no quantized type for an argument or a result: pass the "
                            "stored integers, and apply bitcast_convert to them");
    arena_destroy(build->scratch);
    describe(program);
    TRY(find_layouts(&program->parameters, program->executable->module->parameter_ports));
    TRY(find_layouts(&program->results, program->executable->module->result_ports));
    TRY(pjrt_describe_shardings(program, &program->parameters,
                                program->executable->module->parameter_ports));
    TRY(pjrt_describe_shardings(program, &program->results,
                                program->executable->module->result_ports));
    pjrt_list_program(program);
    return STATUS_OK;
}

static Status create_program(PjrtClient *client, Recipe recipe, void **out_program)
{
    if (!recipe.source.bytes)
        return status_error(CODE_INVALID_ARGUMENT, "the program is null");
    Build build = {client, recipe};
    TRY(arena_build(&build.arena, build_program, &build));
    *out_program = build.program;
    return STATUS_OK;
}

static Recipe make_recipe(const PjrtProgram *program, const char *options, size_t options_size)
{
    Recipe recipe = {.host_data = options, .host_data_size = options_size};
    if (program)
        recipe.source = (ProgramSource){program->code, program->code_size};
    return recipe;
}

Status pjrt_compile(PjrtCompile *args)
{
    return create_program(args->object,
                          make_recipe(args->program, args->options, args->options_size),
                          &args->executable);
}

/* The host may destroy the topology before the program. */
Status pjrt_compile_ahead(PjrtCompileAhead *args)
{
    PjrtClient *topology = args->object;
    TRY(create_program(topology, make_recipe(args->program, args->options, args->options_size),
                       &args->executable));
    atomic_fetch_add(&topology->references, 1);
    ((PjrtExecutable *)args->executable)->topology = topology;
    return STATUS_OK;
}

Status pjrt_adopt(PjrtAdopt *args)
{
    const PjrtExecutable *program = args->program;
    if (!program)
        return status_error(CODE_INVALID_ARGUMENT, "the executable is null");
    const Recipe *own = program->executable->recipe;
    Recipe recipe = {own->source, .host_data = args->options, .host_data_size = args->options_size};
    if (!args->options) {
        recipe.host_data = own->host_data;
        recipe.host_data_size = own->host_data_size;
    }
    return create_program(args->object, recipe, &args->executable);
}

Status pjrt_load(PjrtLoad *args)
{
    if (!args->bytes || !saved_is_executable(args->bytes, args->size))
        return status_error(CODE_INVALID_ARGUMENT, "this is not an executable that xla_exec saved");
    Recipe recipe = {{args->bytes, args->size}};
    if (PJRT_HAS(args, options_size) && args->options) {
        recipe.host_data = args->options;
        recipe.host_data_size = args->options_size;
    }
    return create_program(args->object, recipe, &args->executable);
}
