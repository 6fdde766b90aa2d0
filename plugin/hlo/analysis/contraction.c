#include "hlo/analysis/contraction.h"

static ContractionAxis *add_axis(Contraction *contraction, AxisKind kind, int64_t size, int64_t lhs,
                                 int64_t rhs, int64_t result)
{
    ContractionAxis *axis = &contraction->axes[contraction->count++];
    *axis = (ContractionAxis){
        .kind = kind, .size = size, .dimensions = {lhs, rhs, result}, .steps = {1, 1, 1}};
    return axis;
}

static void describe_dot(Contraction *contraction, const HloDot *dot, Shape lhs, Shape rhs)
{
    for (int i = 0; i < dot->lhs_batch.count; i++)
        add_axis(contraction, AXIS_BATCH, lhs.dims[dot->lhs_batch.at[i]], dot->lhs_batch.at[i],
                 dot->rhs_batch.at[i], contraction->count);

    DimSet lhs_paired = dim_set_of(dot->lhs_batch) | dim_set_of(dot->lhs_contracting);
    for (int d = 0; d < lhs.rank; d++)
        if (!dim_set_has(lhs_paired, d))
            add_axis(contraction, AXIS_ROW, lhs.dims[d], d, NO_DIMENSION, contraction->count);

    DimSet rhs_paired = dim_set_of(dot->rhs_batch) | dim_set_of(dot->rhs_contracting);
    for (int d = 0; d < rhs.rank; d++)
        if (!dim_set_has(rhs_paired, d))
            add_axis(contraction, AXIS_COLUMN, rhs.dims[d], NO_DIMENSION, d, contraction->count);

    for (int i = 0; i < dot->lhs_contracting.count; i++)
        add_axis(contraction, AXIS_DEPTH, lhs.dims[dot->lhs_contracting.at[i]],
                 dot->lhs_contracting.at[i], dot->rhs_contracting.at[i], NO_DIMENSION);
}

static void describe_convolution(Contraction *contraction, const HloConvolution *numbers, Shape rhs,
                                 Shape result)
{
    bool groups_images = numbers->batch_groups > 1;
    int64_t groups = numbers->feature_groups * numbers->batch_groups;
    int64_t images = result.dims[numbers->output_batch], channels = rhs.dims[numbers->kernel_input];
    int64_t features = result.dims[numbers->output_feature] / groups;

    ContractionAxis *group = add_axis(contraction, AXIS_BATCH, groups,
                                      groups_images ? numbers->input_batch : numbers->input_feature,
                                      numbers->kernel_output, numbers->output_feature);
    group->steps[ARRAY_LHS] = groups_images ? images : channels;
    group->steps[ARRAY_RHS] = group->steps[ARRAY_RESULT] = features;
    add_axis(contraction, AXIS_ROW, images, numbers->input_batch, NO_DIMENSION,
             numbers->output_batch);
    add_axis(contraction, AXIS_COLUMN, features, NO_DIMENSION, numbers->kernel_output,
             numbers->output_feature);
    add_axis(contraction, AXIS_DEPTH, channels, numbers->input_feature, numbers->kernel_input,
             NO_DIMENSION);

    contraction->spatial_count = numbers->window.count;
    for (int d = 0; d < numbers->window.count; d++) {
        const HloWindowDimension *window = &numbers->window.at[d];
        int64_t input = numbers->input_spatial.at[d], output = numbers->output_spatial.at[d];
        ContractionAxis *position =
            add_axis(contraction, AXIS_ROW, result.dims[output], input, NO_DIMENSION, output);
        ContractionAxis *tap = add_axis(contraction, AXIS_DEPTH, window->size, input,
                                        numbers->kernel_spatial.at[d], NO_DIMENSION);
        position->window = tap->window = window;
    }
}

void contraction_describe(const HloInstruction *instruction, Contraction *out_contraction)
{
    Shape lhs = instruction->operands[0]->shape, rhs = instruction->operands[1]->shape;
    out_contraction->count = out_contraction->spatial_count = 0;
    if (instruction->op == HLO_DOT)
        describe_dot(out_contraction, instruction->attributes.dot, lhs, rhs);
    else
        describe_convolution(out_contraction, instruction->attributes.convolution, rhs,
                             instruction->shape);
}

int contraction_count(const Contraction *contraction, AxisKind kind)
{
    int count = 0;
    for (int i = 0; i < contraction->count; i++)
        count += contraction->axes[i].kind == kind;
    return count;
}

int64_t contraction_size(const Contraction *contraction, AxisKind kind)
{
    int64_t size = 1;
    for (int i = 0; i < contraction->count; i++)
        if (contraction->axes[i].kind == kind)
            size *= contraction->axes[i].size;
    return size;
}

ElementType contraction_sum_type(const HloInstruction *instruction)
{
    ElementType types[] = {instruction->operands[0]->shape.type,
                           instruction->operands[1]->shape.type, instruction->shape.type};
    bool is_complex = false, is_inexact = false, is_double = false;
    for (int i = 0; i < 3; i++) {
        is_complex |= type_is_complex(types[i]);
        is_inexact |= type_is_float(type_real_part(types[i]));
        is_double |= type_real_part(types[i]) == TYPE_F64;
    }
    if (is_complex)
        return is_double ? TYPE_C128 : TYPE_C64;
    return !is_inexact ? instruction->shape.type : is_double ? TYPE_F64 : TYPE_F32;
}
