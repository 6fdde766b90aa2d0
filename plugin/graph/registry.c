#include "graph/registry.h"

#include <stdatomic.h>

#include "base/integer.h"
#include "base/memory.h"
#include "base/protobuf.h"
#include "graph/def/outputs.h"
#include "graph/ops/ops.h"

static const OpKernel builtin_kernels[] = {
#define OP(name, inputs, constants, attribute, types, lower, variant) \
    {#name, inputs, constants, {{attribute, types}}, lower, variant},
#define STATEFUL(name, inputs, variables, attribute, types, lower, variant) \
    {#name, inputs, 0, {{attribute, types}}, lower, variant, variables, true},
#include "graph/ops.def"
#undef OP
#undef STATEFUL
};

static const struct {
    const char *spelling, *ops;
} builtin_outputs[] = {
#define OUTPUTS(spelling, ops) {spelling, ops},
#include "graph/def/outputs.def"
#undef OUTPUTS
};

typedef struct {
    const char *name, *outputs;
    OpKernel kernel; /* without `lower`, the op is only declared */
} RegisteredOp;

struct OpRegistry {
    Arena *arena;
    OpBackend backend;
    Table entries;
    VECTOR(const OpKernel *) kernels;
    atomic_int references;
};

static char *copy_string(Arena *arena, const char *string)
{
    return string ? arena_string(arena, string, strlen(string)) : NULL;
}

static bool entry_has_name(const void *entry, const void *name)
{
    return strcmp(((const RegisteredOp *)entry)->name, name) == 0;
}

static RegisteredOp *find_entry(const OpRegistry *registry, const char *name)
{
    return table_find(&registry->entries, name_hash(name), entry_has_name, name);
}

static RegisteredOp *make_entry(OpRegistry *registry, const char *name)
{
    RegisteredOp *entry = find_entry(registry, name);
    if (!entry) {
        entry = ARENA_NEW(registry->arena, RegisteredOp);
        entry->name = copy_string(registry->arena, name);
        table_insert(registry->arena, &registry->entries, name_hash(name), entry);
    }
    return entry;
}

/* Every backend has resources. */
static bool backend_admits(const OpBackend *backend, OpKernel *kernel)
{
    for (int i = 0; i < MOST_CONSTRAINTS && kernel->constraints[i].attribute; i++) {
        kernel->constraints[i].types &= backend->types | ONLY(RESOURCE);
        if (!kernel->constraints[i].types)
            return false;
    }
    return !backend->filter || backend->filter(backend->context, kernel);
}

static void add_kernel(OpRegistry *registry, OpKernel kernel)
{
    RegisteredOp *entry = make_entry(registry, kernel.name);
    if (!kernel.outputs)
        kernel.outputs = entry->outputs ? entry->outputs : "";
    kernel.name = entry->name;
    if (!backend_admits(&registry->backend, &kernel))
        return;
    if (!entry->kernel.lower)
        VECTOR_PUSH(registry->arena, &registry->kernels, &entry->kernel);
    entry->kernel = kernel;
    entry->outputs = kernel.outputs;
}

static Status add_builtins(void *context)
{
    OpRegistry *registry = context;
    for (int i = 0; i < COUNT_OF(builtin_outputs); i++) {
        char *names = copy_string(registry->arena, builtin_outputs[i].ops);
        for (const char *name; (name = strsep(&names, " "));)
            make_entry(registry, name)->outputs = builtin_outputs[i].spelling;
    }
    for (int i = 0; i < COUNT_OF(builtin_kernels); i++)
        add_kernel(registry, builtin_kernels[i]);
    return STATUS_OK;
}

Status op_registry_create(const OpBackend *backend, OpRegistry **out_registry)
{
    OpRegistry *registry = memory_allocate(sizeof *registry);
    if (!registry && backend && backend->release)
        backend->release(backend->context);
    if (!registry)
        return status_out_of_memory();
    *registry = (OpRegistry){.backend = backend ? *backend : (OpBackend){VALUES}, .references = 1};
    Status status = arena_build(&registry->arena, add_builtins, registry);
    if (status_failed(status))
        op_registry_release(registry);
    else
        *out_registry = registry;
    return status;
}

OpRegistry *op_registry_retain(OpRegistry *registry)
{
    registry->references++;
    return registry;
}

void op_registry_release(OpRegistry *registry)
{
    if (!registry || --registry->references > 0)
        return;
    if (registry->backend.release)
        registry->backend.release(registry->backend.context);
    arena_destroy(registry->arena);
    memory_free(registry);
}

typedef struct {
    OpRegistry *registry;
    OpKernel kernel;
    size_t context_size;
} Addition;

static Status add_host_kernel(void *context)
{
    const Addition *addition = context;
    Arena *arena = addition->registry->arena;
    OpKernel kernel = addition->kernel;
    if (kernel.outputs)
        TRY(outputs_check_spelling(arena, kernel.outputs));
    else if (!op_registry_outputs(addition->registry, kernel.name))
        return status_error(CODE_INVALID_ARGUMENT, "the op is new, so it must name its outputs");
    for (int i = 0; i < MOST_CONSTRAINTS; i++)
        kernel.constraints[i].attribute = copy_string(arena, kernel.constraints[i].attribute);
    kernel.context = arena_copy(arena, kernel.context, addition->context_size, 1);
    kernel.outputs = copy_string(arena, kernel.outputs);
    add_kernel(addition->registry, kernel);
    return STATUS_OK;
}

Status op_registry_add(OpRegistry *registry, const OpKernel *kernel, size_t context_size)
{
    Addition addition = {registry, *kernel, context_size};
    return status_annotate(arena_guard(add_host_kernel, &addition), "%s", kernel->name);
}

typedef struct {
    OpRegistry *registry;
    ProtobufCBinaryData bytes;
} Declaration;

static Status declare_ops(void *context)
{
    const Declaration *declaration = context;
    OpRegistry *registry = declaration->registry;
    Arena *scratch = arena_create_child(registry->arena);
    const GraphWire__Signatures *list =
        protobuf_unpack(scratch, &graph_wire__signatures__descriptor, declaration->bytes);
    if (!list)
        return status_error(CODE_INVALID_ARGUMENT, "this is not a binary OpList, or it is damaged");
    for (size_t i = 0; i < list->n_ops; i++) {
        RegisteredOp *entry = make_entry(registry, list->ops[i]->name);
        if (!entry->kernel.lower)
            entry->outputs = outputs_spell(registry->arena, list->ops[i]);
    }
    arena_destroy(scratch);
    return STATUS_OK;
}

Status op_registry_declare(OpRegistry *registry, const void *bytes, size_t size)
{
    return arena_guard(declare_ops, &(Declaration){registry, {size, (uint8_t *)bytes}});
}

const OpKernel *op_registry_kernel(const OpRegistry *registry, const char *name)
{
    const RegisteredOp *entry = find_entry(registry, name);
    return entry && entry->kernel.lower ? &entry->kernel : NULL;
}

const char *op_registry_outputs(const OpRegistry *registry, const char *name)
{
    const RegisteredOp *entry = find_entry(registry, name);
    return entry ? entry->outputs : NULL;
}

int op_registry_count(const OpRegistry *registry)
{
    return registry->kernels.count;
}

const OpKernel *op_registry_at(const OpRegistry *registry, int index)
{
    return registry->kernels.at[index];
}
