/* The op registry, as a host lists it, filters it and adds to it. */
#include "hosts/abi/graph_ops.h"

#include "base/memory.h"
#include "graph/ops/foreign.h"

_Static_assert(XP_MAX_CONSTRAINTS == MOST_CONSTRAINTS && XP_ANY_INPUTS == ANY_INPUTS &&
                   XP_LAST_INPUT_BIT == LAST_INPUT, /* NOLINT(misc-redundant-expression) */
               "they are shared");

xp_type abi_type_of_data(DataType type)
{
    return data_types_hold(ARRAYS, type) ? abi_type(data_type_element(type)) : 0;
}

DataType abi_data_type(xp_type type)
{
    for (DataType data = 0; type && data < DATA_TYPE_COUNT; data++)
        if (abi_type_of_data(data) == type)
            return data;
    return DATA_INVALID;
}

/* A resource has the bit of the type zero. */
static uint64_t write_types(DataTypes types)
{
    uint64_t bits = 0;
    for (DataType type = 0; type < DATA_TYPE_COUNT; type++)
        if (data_types_hold(types & VALUES, type))
            bits |= XP_TYPE_BIT(abi_type_of_data(type));
    return bits;
}

static DataTypes read_types(uint64_t bits)
{
    DataTypes types = 0;
    for (DataType type = 0; type < DATA_TYPE_COUNT; type++)
        if (data_types_hold(VALUES, type) && bits & XP_TYPE_BIT(abi_type_of_data(type)))
            types |= (DataTypes)1 << type;
    return types;
}

static xp_graph_op describe(const OpKernel *kernel)
{
    xp_graph_op op = {sizeof op,
                      kernel->name,
                      kernel->outputs,
                      kernel->input_count,
                      kernel->constant_inputs,
                      .has_effect = kernel->has_effect};
    for (int i = 0; i < MOST_CONSTRAINTS; i++)
        op.constraints[i] = (xp_constraint){kernel->constraints[i].attribute,
                                            write_types(kernel->constraints[i].types)};
    return op;
}

/* A host's op, as its kernel's context. */
typedef struct {
    xp_graph_op op;
    char target[]; /* its `kernel` */
} HostOp;

static Status describe_node(NodeSite *site, xp_node *out_node)
{
    Arena *arena = site->scratch;
    xp_literal *inputs = ARENA_ARRAY(arena, xp_literal, site->operands.count);
    for (int i = 0; i < site->operands.count; i++)
        inputs[i] = abi_literal((Literal){site->inputs[i]->shape, site->constants[i].data});
    xp_type *types = ARENA_ARRAY(arena, xp_type, site->expected.count);
    for (int i = 0; i < site->expected.count; i++) {
        ElementType type;
        TRY(op_output_type(site, i, &type));
        types[i] = abi_type(type);
    }
    HloConfig config = op_config(site, arena);
    xp_attribute *attributes = ARENA_ARRAY(arena, xp_attribute, config.entry_count);
    for (int i = 0; i < config.entry_count; i++)
        attributes[i] =
            (xp_attribute){config.entries[i].name, abi_literal(config.entries[i].value)};
    *out_node = (xp_node){sizeof *out_node,
                          site->node->name,
                          site->node->op,
                          site->operands.count,
                          site->expected.count,
                          config.entry_count,
                          inputs,
                          types,
                          attributes};
    return STATUS_OK;
}

static Status lower_kernel(NodeSite *site)
{
    const HostOp *host = site->kernel->context;
    xp_node node;
    TRY(describe_node(site, &node));
    REQUIRE(host->op.output_dims || node.input_count > 0 || node.output_count == 0,
            "has no input to shape its outputs like");
    Shape *shapes = ARENA_ARRAY(site->scratch, Shape, node.output_count);
    for (int i = 0; i < node.output_count; i++) {
        int64_t *dims = ARENA_ARRAY(site->scratch, int64_t, MAX_RANK);
        xp_literal output = host->op.output_dims ? (xp_literal){.dims = dims} : node.inputs[0];
        if (host->op.output_dims)
            TRY(abi_take_status(
                host->op.output_dims(host->op.context, &node, i, &output.rank, dims)));
        TRY(abi_read_array(node.output_types[i], output.rank, output.dims, &shapes[i]));
    }
    return lower_as_custom_call(site, host->target, shapes);
}

typedef struct {
    Text *text;
    const char *bytes;
    size_t size;
} ProgramPiece;

static Status append_piece(void *context)
{
    const ProgramPiece *piece = context;
    text_append(piece->text, piece->bytes, piece->size);
    return STATUS_OK;
}

/* It has a guard of its own, so that a lack of memory does not jump over the host's frames. */
static xp_error *collect(void *text, const void *bytes, size_t size)
{
    if (size == 0)
        return NULL;
    NEED(bytes);
    return abi_error(arena_guard(append_piece, &(ProgramPiece){text, bytes, size}));
}

static Status lower_program(NodeSite *site)
{
    const HostOp *host = site->kernel->context;
    xp_node node;
    TRY(describe_node(site, &node));
    Text program = {site->scratch};
    TRY(abi_take_status(host->op.write_program(host->op.context, &node, collect, &program)));
    return lower_as_program(site, text_string(&program), program.length);
}

static Status add_op(OpRegistry *registry, const xp_graph_op *given)
{
    xp_graph_op op;
    TRY(abi_need(given, "create_registry", "an op"));
    TRY(READ_STRUCT(op, given));
    TRY(abi_need(op.name, "create_registry", "an op's name"));
    REQUIRE(!op.kernel != !op.write_program, "%s needs one of kernel and write_program", op.name);
    REQUIRE(op.input_count >= ANY_INPUTS, "%s cannot have %d inputs", op.name, op.input_count);

    const char *target = op.kernel ? op.kernel : "";
    size_t size = sizeof(HostOp) + strlen(target) + 1;
    HostOp *host = memory_allocate(size);
    if (!host)
        return status_out_of_memory();
    host->op = op;
    memcpy(host->target, target, size - sizeof *host);
    OpKernel kernel = {op.name,
                       op.input_count,
                       op.constant_inputs,
                       .lower = op.kernel ? lower_kernel : lower_program,
                       .has_effect = op.has_effect,
                       .outputs = op.outputs,
                       .context = host};
    for (int i = 0; i < MOST_CONSTRAINTS && op.constraints[i].attribute; i++)
        kernel.constraints[i] = (TypeConstraint){op.constraints[i].attribute,
                                                 read_types(op.constraints[i].types) & ARRAYS};
    Status status = op_registry_add(registry, &kernel, size);
    memory_free(host);
    return status;
}

static bool filter_kernel(void *context, OpKernel *kernel)
{
    const xp_registry_args *args = context;
    xp_graph_op op = describe(kernel);
    bool is_kept = args->filter(args->context, &op);
    for (int i = 0; i < MOST_CONSTRAINTS; i++)
        kernel->constraints[i].types &= read_types(op.constraints[i].types);
    return is_kept;
}

static void release_backend(void *context)
{
    xp_registry_args *args = context;
    if (args->release)
        args->release(args->context);
    memory_free(args);
}

static Status fill_registry(OpRegistry *registry, const xp_registry_args *args)
{
    if (args->op_list)
        TRY(op_registry_declare(registry, args->op_list, args->op_list_size));
    for (int i = 0; i < args->op_count; i++)
        TRY(add_op(registry, args->ops[i]));
    return STATUS_OK;
}

xp_error *abi_create_registry(const xp_registry_args *args, xp_registry **out_registry)
{
    NEED(out_registry);
    xp_registry_args given = {0};
    if (args)
        ABI_TRY(READ_STRUCT(given, args));
    args = &given;
    NEED_LIST(args->ops, args->op_count);
    xp_registry_args *kept = memory_allocate(sizeof *kept);
    if (!kept)
        return abi_error(status_out_of_memory());
    /* The host hears of the end only of a registry that it was given. */
    *kept = (xp_registry_args){.filter = args->filter, .context = args->context};
    OpBackend backend = {args->types ? read_types(args->types) : VALUES,
                         args->filter ? filter_kernel : NULL, kept, release_backend};
    OpRegistry *registry;
    ABI_TRY(op_registry_create(&backend, &registry));
    Status status = fill_registry(registry, args);
    if (status_failed(status)) {
        op_registry_release(registry);
        return abi_error(status);
    }
    kept->release = args->release;
    *out_registry = (xp_registry *)registry;
    return NULL;
}

xp_error *abi_count_graph_ops(xp_registry *registry, int32_t *out_count)
{
    NEED(registry);
    NEED(out_count);
    *out_count = op_registry_count((OpRegistry *)registry);
    return NULL;
}

xp_error *abi_describe_graph_op(xp_registry *registry, int32_t index, xp_graph_op *out_op)
{
    NEED(registry);
    NEED(out_op);
    if (index < 0 || index >= op_registry_count((OpRegistry *)registry))
        return abi_error(status_error(CODE_OUT_OF_RANGE, "there is no op %d", index));
    xp_graph_op op = describe(op_registry_at((OpRegistry *)registry, index));
    return abi_error(WRITE_STRUCT(out_op, op));
}

void abi_release_registry(xp_registry *registry)
{
    op_registry_release((OpRegistry *)registry);
}
