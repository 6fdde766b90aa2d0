/* Convolution as a matrix product. A kernel lays out the input under each window as one row of a
 * matrix of patches, which is multiplied by the weights. Groups are the product's batch. */
#include "base/integer.h"
#include "gpu/kernels/fused.h"
#include "gpu/routines/matmul.h"
#include "hlo/build/builder.h"

/* These are estimates. To fit the last two, time grouped convolutions on a card, as a product and
 * directly. */
enum {
    MOST_PATCH_BYTES = 512 << 20, /* unless one image needs more */
    MOST_EXCESS = 16,             /* times that, for one image */
    FEWEST_FEATURES = 4,          /* in a group; with fewer, patches are read too seldom to pay */
    MOST_DIRECT_TAPS = 1024,
};

/* Finds the index along each axis of the contraction, for one element of the patches. */
static void locate(IndexSpace *space, const Matmul *matmul, const Index *item,
                   const Index **out_indices)
{
    static const AxisKind kinds[] = {AXIS_DEPTH, AXIS_ROW, AXIS_BATCH};
    for (int label = 0; label < MAX_CONTRACTION_AXES; label++)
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

static Element patch_element(GpuKernel *kernel, const Contraction *contraction, Shape shape,
                             KirValue *input, const Index *const *at)
{
    IndexSpace *space = kernel->space;
    const ContractionAxis *axes = contraction->axes, *group = &axes[CONVOLUTION_GROUP];
    const Index *indices[MAX_RANK];
    KirValue *inside = kir_integer(kernel->builder, KIR_PRED, true);
    for (int d = 0; d < contraction->spatial_count; d++) {
        HloWindowDimension window = *axes[convolution_tap(d)].window;
        const Index *tap = at[convolution_tap(d)];
        int64_t spatial = axes[convolution_tap(d)].dimensions[ARRAY_LHS];
        indices[spatial] =
            emit_under_tap(&kernel->emitter, window, at[convolution_position(d)],
                           window.reversed ? index_scale(space, tap, -1, window.size - 1) : tap,
                           shape.dims[spatial], &inside);
    }
    indices[axes[CONVOLUTION_IMAGE].dimensions[ARRAY_LHS]] = at[CONVOLUTION_IMAGE];
    indices[axes[CONVOLUTION_CHANNEL].dimensions[ARRAY_LHS]] = at[CONVOLUTION_CHANNEL];
    const Index **grouped = &indices[group->dimensions[ARRAY_LHS]];
    *grouped = index_add(space, *grouped, at[CONVOLUTION_GROUP], group->steps[ARRAY_LHS]);

    static const int64_t zero[2];
    KirValue *position = index_value(space, index_flatten(space, shape, indices));
    ElementPlace place = {kernel_address(input, shape.type, position), 1, 1, 1, .mask = inside};
    return element_select(kernel->builder, inside, element_load(kernel->builder, shape.type, place),
                          element_constant(kernel->builder, shape.type, zero));
}

/* `part` is the contraction for some of the images, of which `first` is the first. */
static Status convolve_images(GpuRoutine *routine, const HloInstruction *convolution,
                              const Contraction *part, int64_t first)
{
    static const int64_t undecided[MAX_RANK]; /* the strides of the patches */
    Shape lhs = convolution->operands[0]->shape, rhs = convolution->operands[1]->shape;
    int64_t strides[ARRAY_COUNT][MAX_RANK];
    shape_strides(lhs, strides[ARRAY_LHS]);
    shape_strides(rhs, strides[ARRAY_RHS]);
    shape_strides(convolution->shape, strides[ARRAY_RESULT]);
    const ContractionAxis *image = &part->axes[CONVOLUTION_IMAGE];

    Matmul matmul = {.operand_type = rhs.type,
                     .result_type = convolution->shape.type,
                     .precision = convolution->attributes.convolution->precision};
    matmul_set_axes(&matmul, part,
                    (const int64_t *[]){undecided, strides[ARRAY_RHS], strides[ARRAY_RESULT]},
                    ARRAY_RHS);
    int64_t size = matmul_make_dense(&matmul, ARRAY_LHS, AXIS_DEPTH);
    routine->scratch_used = 0;
    matmul.arrays[ARRAY_LHS] = routine_scratch(routine, size, matmul.operand_type);
    matmul.arrays[ARRAY_RHS] = (KernelArgument){1};
    matmul.arrays[ARRAY_RESULT] = argument_at(
        routine_result(routine, 0),
        first * contraction_stride(image, ARRAY_RESULT, strides[ARRAY_RESULT]), matmul.result_type);

    const Index *item, *indices[MAX_CONTRACTION_AXES];
    GpuKernel *kernel = kernel_for_each(routine, "patches", size, &item);
    KernelArgument input = argument_at(
        (KernelArgument){0}, first * contraction_stride(image, ARRAY_LHS, strides[ARRAY_LHS]),
        matmul.operand_type);
    locate(kernel->space, &matmul, item, indices);
    Element element = patch_element(kernel, part, lhs, kernel_take(kernel, input), indices);
    kernel_store(kernel_take(kernel, matmul.arrays[ARRAY_LHS]), index_value(kernel->space, item),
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
    Contraction contraction;
    contraction_describe(convolution, &contraction);
    int64_t images = contraction.axes[CONVOLUTION_IMAGE].size;
    int64_t positions = contraction_size(&contraction, AXIS_ROW) / images;
    int64_t taps = contraction_size(&contraction, AXIS_DEPTH);
    double image_bytes = (double)positions * (double)taps *
                         (double)contraction.axes[CONVOLUTION_GROUP].size *
                         type_size(convolution->operands[1]->shape.type);
    bool has_few_features = contraction.axes[CONVOLUTION_FEATURE].size < FEWEST_FEATURES;
    if ((has_few_features && taps <= MOST_DIRECT_TAPS) ||
        image_bytes > (double)MOST_EXCESS * MOST_PATCH_BYTES)
        return convolve_directly(routine, convolution);

    int64_t step = max_int((int64_t)(MOST_PATCH_BYTES / image_bytes), 1);
    for (int64_t first = 0; first < images; first += step) {
        contraction.axes[CONVOLUTION_IMAGE].size = min_int(step, images - first);
        TRY(convolve_images(routine, convolution, &contraction, first));
    }
    return STATUS_OK;
}
