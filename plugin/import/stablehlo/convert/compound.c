/* Ops of StableHLO that are only a formula over others: batch normalization, einsum, and PyTorch's
 * index_select. */
#include "hlo/build/formulas/batch_norm.h"
#include "hlo/build/formulas/gather.h"
#include "import/einsum.h"
#include "import/stablehlo/convert/convert.h"

static void raise_if_failed(Site *site, Status status)
{
    if (status_failed(status))
        mlir_raise(site->mlir, mlir_annotate(site->mlir, status));
}

HloInstruction *convert_batch_norm(Site *site)
{
    Literal epsilon = mlir_literal(site->mlir, site_attribute(site, "epsilon"), "epsilon", false);
    if (epsilon.shape.rank || !type_is_float(epsilon.shape.type))
        MLIR_INVALID(site->mlir, "the attribute epsilon must be a float");
    BatchNorm norm = {
        .kind = site->kind == MLIR_OP_BATCH_NORM_GRAD       ? BATCH_NORM_GRAD
                : site->kind == MLIR_OP_BATCH_NORM_TRAINING ? BATCH_NORM_TRAINING
                                                            : BATCH_NORM_INFERENCE,
        .feature_dimension = site_integer(site, "feature_index"),
        .epsilon = literal_get_float(epsilon, 0),
    };
    HloInstruction *result;
    raise_if_failed(
        site, batch_norm_expand(site->builder, norm, site->operand_count, site->operands, &result));
    return result;
}

HloInstruction *convert_einsum(Site *site)
{
    const char *equation =
        mlir_keep_string(site->mlir, site_attribute(site, "einsum_config"), "einsum_config");
    HloInstruction *result;
    raise_if_failed(site, einsum_expand(site->builder, equation, site->operand_count,
                                        site->operands, site->shape.type, &result));
    return result;
}

HloInstruction *convert_torch_index_select(Site *site)
{
    HloInstruction *array = site->operands[0], *result;
    int64_t dim = site_integer(site, "dim");
    int axis = site_dimension(site, array, dim < 0 ? dim + array->shape.rank : dim);
    raise_if_failed(site, gather_along(site->builder, array, site->operands[1], axis,
                                       site_integer(site, "batch_dims"), &result));
    return result;
}
