/* Op registration: the ops that a device takes, and the host's own kernels for custom calls. */
#include "base/memory.h"
#include "hosts/abi/adapter.h"
#include "runtime/memory/strided.h"

static xp_error *count_ops(xp_device *device, int32_t *out_count)
{
    NEED(device);
    NEED(out_count);
    *out_count = HLO_OP_COUNT + custom_call_count(&device_of(device)->platform->targets);
    return NULL;
}

static xp_error *describe_op(xp_device *device, int32_t index, xp_op_info *out_info)
{
    NEED(device);
    NEED(out_info);
    const CustomCallRegistry *kernels = &device_of(device)->platform->targets;
    if (index < 0 || index >= HLO_OP_COUNT + custom_call_count(kernels))
        return abi_error(status_error(CODE_OUT_OF_RANGE, "there is no op %d", index));
    bool is_kernel = index >= HLO_OP_COUNT;
    HloOp op = is_kernel ? HLO_CUSTOM_CALL : (HloOp)index;
    xp_op_info info = {
        .name = is_kernel ? custom_call_name(kernels, index - HLO_OP_COUNT) : hlo_op_name(op),
        .types = abi_op_types(op),
        .is_kernel = is_kernel,
    };
    return abi_error(WRITE_STRUCT(out_info, info));
}

/* What every call from one instruction has in common. */
typedef struct {
    xp_literal *arrays; /* the operands and then the results, with no data */
    VECTOR(xp_attribute) attributes;
} CallSite;

static void list_attributes(Arena *arena, CallSite *site, const char *name, const HloConfig *config)
{
    if (config->kind == CONFIG_DICTIONARY) {
        for (const HloConfig *entry = config->entries;
             entry < config->entries + config->entry_count; entry++)
            list_attributes(arena, site,
                            text_format(arena, "%s%s%s", name, *name ? "." : "", entry->name),
                            entry);
    } else if (*name || (config->value.data && shape_byte_size(config->value.shape) > 0)) {
        VECTOR_PUSH(arena, &site->attributes, (xp_attribute){name, abi_literal(config->value)});
    }
}

static void describe_arrays(Arena *arena, int count, const Literal *arrays, const IntList *layouts,
                            xp_literal *out_arrays)
{
    for (int i = 0; i < count; i++) {
        int64_t strides[MAX_RANK];
        strided_from_layout(arrays[i].shape, layouts ? layouts[i] : (IntList){0}, strides);
        out_arrays[i] = abi_literal(arrays[i]);
        if (!strided_is_row_major(arrays[i].shape, strides))
            out_arrays[i].strides = ARENA_COPY(arena, strides, arrays[i].shape.rank);
    }
}

static Status instantiate(const void *context, const CustomCall *call, Arena *arena,
                          void **out_state)
{
    (void)context;
    const HloCustomCall *attributes = call->instruction->attributes.custom_call;
    CallSite *site = *out_state = ARENA_NEW(arena, CallSite);
    site->arrays = ARENA_ARRAY(arena, xp_literal, call->operand_count + call->result_count);
    describe_arrays(arena, call->operand_count, call->operands, attributes->operand_layouts,
                    site->arrays);
    describe_arrays(arena, call->result_count, call->results, attributes->result_layouts,
                    site->arrays + call->operand_count);
    list_attributes(arena, site, "", &attributes->config);
    return STATUS_OK;
}

static Status run_kernel(const void *context, const CustomCall *call)
{
    const xp_kernel *kernel = context;
    const CallSite *site = call->state;
    int operand_count = call->operand_count, count = operand_count + call->result_count;
    xp_literal *arrays = memory_allocate((size_t)count * sizeof *arrays);
    if (!arrays)
        return status_out_of_memory();
    for (int i = 0; i < count; i++) {
        arrays[i] = site->arrays[i];
        arrays[i].data =
            i < operand_count ? call->operands[i].data : call->results[i - operand_count].data;
    }
    xp_kernel_call told = {
        .size = sizeof told,
        .operand_count = operand_count,
        .result_count = call->result_count,
        .attribute_count = site->attributes.count,
        .device = call->device_ordinal,
        .operands = arrays,
        .results = arrays + operand_count,
        .attributes = site->attributes.at,
    };
    Status status = abi_take_status(kernel->run(kernel->context, &told));
    memory_free(arrays);
    return status;
}

static void release_kernel(const void *context)
{
    xp_kernel *kernel = (xp_kernel *)context;
    if (kernel->release)
        kernel->release(kernel->context);
    memory_free(kernel);
}

static xp_error *register_kernel(xp_platform *platform, const xp_kernel *kernel)
{
    NEED(platform);
    NEED(kernel);
    xp_kernel given;
    ABI_TRY(READ_STRUCT(given, kernel));
    kernel = &given;
    NEED(kernel->name);
    NEED(kernel->run);
    xp_kernel *kept = memory_allocate(sizeof *kept);
    if (!kept)
        return abi_error(status_out_of_memory());
    *kept = given;
    Status status =
        custom_call_add(&platform_of(platform)->targets, kernel->name,
                        (CustomCallTarget){run_kernel, instantiate, kept, release_kernel});
    if (status_failed(status))
        memory_free(kept);
    return abi_error(status);
}

const xp_ops_api abi_ops = {
    .size = sizeof abi_ops,
    .count_ops = count_ops,
    .describe_op = describe_op,
    .register_kernel = register_kernel,
};
