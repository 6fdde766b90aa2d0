/* Op registration: the ops that a device takes, and the host's own kernels for custom calls. */
#include "hosts/abi/kernel.h"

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

static xp_error *register_kernel(xp_platform *platform, const xp_kernel *kernel)
{
    NEED(platform);
    NEED(kernel);
    xp_kernel given;
    ABI_TRY(READ_STRUCT(given, kernel));
    kernel = &given;
    NEED(kernel->name);
    NEED(kernel->run);
    return abi_error(abi_add_kernel(&platform_of(platform)->targets, kernel));
}

const xp_ops_api abi_ops = {
    .size = sizeof abi_ops,
    .count_ops = count_ops,
    .describe_op = describe_op,
    .register_kernel = register_kernel,
};
