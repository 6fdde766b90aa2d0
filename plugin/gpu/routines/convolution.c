/* Convolution as a matrix product. A kernel lays out the input under each window as one row of a
 * matrix of patches, which is multiplied by the weights. Groups are the product's batch. */
#include "base/integer.h"
#include "gpu/kernels/fused.h"
#include "gpu/routines/matmul.h"
#include "hlo/build/builder.h"

enum {
    MOST_PATCH_BYTES = 512 << 20, /* unless one image needs more */
    FEWEST_FEATURES = 4,          /* in a group; with fewer, patches are read too seldom to pay */
    MOST_DIRECT_TAPS = 1024,
};

/* The labels of the axes. Those of spatial dimension d are 2 d further on. */
enum { LABEL_GROUP, LABEL_IMAGE, LABEL_CHANNEL, LABEL_FEATURE, LABEL_POSITION, LABEL_TAP };
enum { LABEL_COUNT = LABEL_POSITION + 2 * MAX_RANK };

static int64_t group_count(const HloConvolution *numbers)
{
    return numbers->feature_groups * numbers->batch_groups;
}

/* The product for `images` of the result's batch. The patches' strides are left to choose. */
static Matmul describe_product(const HloInstruction *convolution, int64_t images)
{
    const HloConvolution *numbers = convolution->attributes.convolution;
    Shape weights = convolution->operands[1]->shape, shape = convolution->shape;
    int64_t rhs[MAX_RANK], result[MAX_RANK];
    shape_strides(weights, rhs);
    shape_strides(shape, result);
    int64_t features = shape.dims[numbers->output_feature] / group_count(numbers);
    int64_t rhs_step = rhs[numbers->kernel_output], result_step = result[numbers->output_feature];

    Matmul matmul = {.operand_type = weights.type, shape.type, numbers->precision};
    matmul_add_axis(&matmul, AXES_BATCH, SIDE_RESULT,
                    (MatmulAxis){group_count(numbers),
                                 {0, features * rhs_step, features * result_step},
                                 LABEL_GROUP});
    matmul_add_axis(&matmul, AXES_COLUMNS, SIDE_RESULT,
                    (MatmulAxis){features, {0, rhs_step, result_step}, LABEL_FEATURE});
    matmul_add_axis(&matmul, AXES_ROWS, SIDE_RESULT,
                    (MatmulAxis){images, {0, 0, result[numbers->output_batch]}, LABEL_IMAGE});
    matmul_add_axis(&matmul, AXES_DEPTH, SIDE_RHS,
                    (MatmulAxis){weights.dims[numbers->kernel_input],
                                 {0, rhs[numbers->kernel_input]},
                                 LABEL_CHANNEL});
    for (int d = 0; d < numbers->window.count; d++) {
        int64_t position = numbers->output_spatial.at[d], tap = numbers->kernel_spatial.at[d];
        matmul_add_axis(
            &matmul, AXES_ROWS, SIDE_RESULT,
            (MatmulAxis){shape.dims[position], {0, 0, result[position]}, LABEL_POSITION + 2 * d});
        matmul_add_axis(&matmul, AXES_DEPTH, SIDE_RHS,
                        (MatmulAxis){weights.dims[tap], {0, rhs[tap]}, LABEL_TAP + 2 * d});
    }
    return matmul;
}

/* Finds the index along each labelled axis, for one element of the patches. */
static void locate(IndexSpace *space, const Matmul *matmul, const Index *item,
                   const Index **out_indices)
{
    static const AxesKind kinds[] = {AXES_DEPTH, AXES_ROWS, AXES_BATCH};
    for (int label = 0; label < LABEL_COUNT; label++)
        out_indices[label] = index_constant(space, 0);
    for (int k = 0; k < COUNT_OF(kinds); k++) {
        const MatmulAxes *axes = &matmul->axes[kinds[k]];
        for (int i = axes->count - 1; i >= 0; i--) {
            Division division = index_divide(space, item, axes->at[i].size);
            out_indices[axes->at[i].label] = division.remainder;
            item = division.quotient;
        }
    }
}

static Element patch_element(GpuKernel *kernel, const HloInstruction *convolution, KirValue *input,
                             const Index *const *at)
{
    IndexSpace *space = kernel->space;
    const HloConvolution *numbers = convolution->attributes.convolution;
    Shape shape = convolution->operands[0]->shape;
    const Index *indices[MAX_RANK];
    KirValue *inside = kir_integer(kernel->builder, KIR_PRED, true);
    for (int d = 0; d < numbers->window.count; d++) {
        HloWindowDimension window = numbers->window.at[d];
        const Index *tap = at[LABEL_TAP + 2 * d];
        int64_t spatial = numbers->input_spatial.at[d];
        indices[spatial] =
            emit_under_tap(&kernel->emitter, window, at[LABEL_POSITION + 2 * d],
                           window.reversed ? index_scale(space, tap, -1, window.size - 1) : tap,
                           shape.dims[spatial], &inside);
    }
    int64_t images = numbers->batch_groups > 1 ? convolution->shape.dims[numbers->output_batch] : 0;
    int64_t channels = numbers->feature_groups > 1
                           ? convolution->operands[1]->shape.dims[numbers->kernel_input]
                           : 0;
    indices[numbers->input_batch] = index_add(space, at[LABEL_IMAGE], at[LABEL_GROUP], images);
    indices[numbers->input_feature] =
        index_add(space, at[LABEL_CHANNEL], at[LABEL_GROUP], channels);

    static const int64_t zero[2];
    KirValue *position = index_value(space, index_flatten(space, shape, indices));
    ElementPlace place = {kernel_address(input, shape.type, position), 1, 1, 1, .mask = inside};
    return element_select(kernel->builder, inside, element_load(kernel->builder, shape.type, place),
                          element_constant(kernel->builder, shape.type, zero));
}

static Status convolve_images(GpuRoutine *routine, const HloInstruction *convolution, int64_t first,
                              int64_t count)
{
    const HloConvolution *numbers = convolution->attributes.convolution;
    int64_t input_strides[MAX_RANK], result_strides[MAX_RANK];
    shape_strides(convolution->operands[0]->shape, input_strides);
    shape_strides(convolution->shape, result_strides);
    Matmul matmul = describe_product(convolution, count);
    int64_t size = matmul_make_dense(&matmul, SIDE_LHS, AXES_DEPTH);
    routine->scratch_used = 0;
    matmul.arrays[SIDE_LHS] = routine_scratch(routine, size, matmul.operand_type);
    matmul.arrays[SIDE_RHS] = (KernelArgument){1};
    matmul.arrays[SIDE_RESULT] =
        argument_at(routine_result(routine, 0), first * result_strides[numbers->output_batch],
                    matmul.result_type);

    const Index *item, *indices[LABEL_COUNT];
    GpuKernel *kernel = kernel_for_each(routine, "patches", size, &item);
    KernelArgument input = argument_at(
        (KernelArgument){0}, first * input_strides[numbers->input_batch], matmul.operand_type);
    locate(kernel->space, &matmul, item, indices);
    Element element = patch_element(kernel, convolution, kernel_take(kernel, input), indices);
    kernel_store(kernel_take(kernel, matmul.arrays[SIDE_LHS]), index_value(kernel->space, item),
                 element);
    TRY(kernel_launch_each(kernel));
    return matmul_plan(routine, matmul);
}

/* As a fusion of that one op, in which each thread sums its own window. */
static Status convolve_directly(GpuRoutine *routine, const HloInstruction *convolution)
{
    HloComputation body = {routine->generator->module, "convolution"};
    HloBuilder builder = hlo_builder(&body);
    HloInstruction copy = *convolution, *operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] = hlo_parameter(&builder, convolution->operands[i]->shape);
    copy.operands = operands;
    body.root = hlo_append(&builder, copy);
    Fusion fusion = fusion_describe(&body);
    return fused_map(routine, &fusion);
}

Status gpu_plan_convolution(GpuRoutine *routine, const HloInstruction *convolution)
{
    const HloConvolution *numbers = convolution->attributes.convolution;
    Shape weights = convolution->operands[1]->shape, shape = convolution->shape;
    int64_t features = shape.dims[numbers->output_feature],
            images = shape.dims[numbers->output_batch];
    int64_t taps = shape_element_count(weights) / features;
    double image_bytes = (double)shape_element_count(shape) / (double)(images * features) *
                         (double)taps * (double)group_count(numbers) * type_size(weights.type);
    if ((features / group_count(numbers) < FEWEST_FEATURES && taps <= MOST_DIRECT_TAPS) ||
        image_bytes > 16.0 * MOST_PATCH_BYTES)
        return convolve_directly(routine, convolution);

    int64_t step = max_int((int64_t)(MOST_PATCH_BYTES / image_bytes), 1);
    for (int64_t first = 0; first < images; first += step)
        TRY(convolve_images(routine, convolution, first, min_int(step, images - first)));
    return STATUS_OK;
}
