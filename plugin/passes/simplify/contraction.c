/* A dot that sums nothing is a product, a dot reads a transposed operand as it lies, and a
 * convolution with no extent is a dot. */
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Broadcasts one side to the result, without its depth. */
static HloInstruction *spread(HloBuilder *builder, const HloInstruction *dot,
                              const Contraction *contraction, ArrayRole side)
{
    HloInstruction *operand = hlo_convert(builder, dot->operands[side], dot->shape.type);
    int64_t targets[MAX_RANK], dims[MAX_RANK], mapping[MAX_RANK];
    DimSet depth = 0;
    for (int i = 0; i < contraction->count; i++) {
        const ContractionAxis *axis = &contraction->axes[i];
        if (axis->kind == AXIS_DEPTH)
            depth |= (DimSet)1 << axis->dimensions[side];
        else if (axis->dimensions[side] != NO_DIMENSION)
            targets[axis->dimensions[side]] = axis->dimensions[ARRAY_RESULT];
    }
    IntList kept = dim_list_without((IntList){operand->shape.rank, targets}, depth, mapping);
    operand = hlo_reshape(builder, operand, dim_list_without(hlo_dims(operand), depth, dims));
    return hlo_broadcast(builder, operand, hlo_dims(dot), kept);
}

/* Whether a product in `result` needs no rounding of an operand of this type first. */
static bool converts_exactly(ElementType type, ElementType result)
{
    if (type_is_float(type) && type_is_float(result))
        return type == result || (type_bits(result) >= 32 && type_bits(result) > type_bits(type));
    return type == result || (type_is_integer(type) && type_is_integer(result));
}

static HloInstruction *as_product(HloBuilder *builder, const HloInstruction *dot)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    ElementType type = dot->shape.type;
    if (contraction_size(&contraction, AXIS_DEPTH) != 1 ||
        !converts_exactly(dot->operands[0]->shape.type, type) ||
        !converts_exactly(dot->operands[1]->shape.type, type))
        return NULL;
    HloInstruction *lhs = spread(builder, dot, &contraction, ARRAY_LHS);
    HloInstruction *rhs = spread(builder, dot, &contraction, ARRAY_RHS);
    return hlo_binary(builder, HLO_MULTIPLY, lhs, rhs);
}

static IntList before_transpose(IntList dimensions, IntList permutation, int64_t *storage)
{
    for (int i = 0; i < dimensions.count; i++)
        storage[i] = permutation.at[dimensions.at[i]];
    return (IntList){dimensions.count, storage};
}

/* A transpose of one side that keeps its free dimensions in order only renames the others. */
static HloInstruction *absorb_transpose(HloBuilder *builder, const HloInstruction *dot, int side)
{
    HloInstruction *operands[] = {dot->operands[0], dot->operands[1]};
    if (operands[side]->op != HLO_TRANSPOSE)
        return NULL;
    HloDot numbers = *dot->attributes.dot;
    IntList *batch = side ? &numbers.rhs_batch : &numbers.lhs_batch;
    IntList *summed = side ? &numbers.rhs_contracting : &numbers.lhs_contracting;
    IntList permutation = operands[side]->attributes.dimensions;
    int64_t storage[MAX_RANK];
    IntList free_dims =
        dim_list_without(permutation, dim_set_of(*batch) | dim_set_of(*summed), storage);
    for (int i = 1; i < free_dims.count; i++)
        if (free_dims.at[i] < free_dims.at[i - 1])
            return NULL;
    *batch = before_transpose(*batch, permutation, storage);
    *summed = before_transpose(*summed, permutation, storage + batch->count);
    operands[side] = operands[side]->operands[0];
    return hlo_dot(builder, operands[0], operands[1], numbers, dot->shape.type);
}

HloInstruction *simplify_dot(HloBuilder *builder, HloInstruction *dot)
{
    HloInstruction *simpler = as_product(builder, dot);
    for (int side = 0; side < 2 && !simpler; side++)
        simpler = absorb_transpose(builder, dot, side);
    return simpler;
}

static bool is_pointwise(const HloConvolution *numbers)
{
    for (int i = 0; i < numbers->window.count; i++) {
        HloWindowDimension w = numbers->window.at[i];
        if (w.size != 1 || w.pad_low || w.pad_high || w.base_dilation != 1)
            return false;
    }
    return numbers->feature_groups == 1 && numbers->batch_groups == 1;
}

HloInstruction *simplify_convolution(HloBuilder *builder, HloInstruction *convolution)
{
    const HloConvolution *numbers = convolution->attributes.convolution;
    if (!is_pointwise(numbers))
        return NULL;
    HloInstruction *input = convolution->operands[0], *kernel = convolution->operands[1];
    int rank = input->shape.rank;
    int64_t feature = numbers->input_feature, storage[MAX_RANK], order[MAX_RANK];

    /* The dot gives the input's dimensions without its features, and then the new features. */
    HloSliceDimension taken[MAX_RANK];
    build_whole_slice(input->shape, taken);
    order[numbers->output_batch] = numbers->input_batch - (numbers->input_batch > feature);
    order[numbers->output_feature] = rank - 1;
    for (int i = 0; i < numbers->window.count; i++) {
        int64_t d = numbers->input_spatial.at[i];
        taken[d].stride = numbers->window.at[i].stride;
        order[numbers->output_spatial.at[i]] = d - (d > feature);
    }
    input = hlo_slice(builder, input, taken);
    kernel = hlo_reshape(
        builder, kernel,
        dim_list_without(hlo_dims(kernel), dim_set_of(numbers->kernel_spatial), storage));
    HloDot dot = {.lhs_contracting = INT_LIST(feature),
                  .rhs_contracting = INT_LIST(numbers->kernel_input > numbers->kernel_output),
                  .precision = numbers->precision};
    return hlo_transpose(builder, hlo_dot(builder, input, kernel, dot, convolution->shape.type),
                         (IntList){rank, order});
}
