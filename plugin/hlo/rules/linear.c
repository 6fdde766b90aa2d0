/* Shape rules of linear algebra, convolution and the Fourier transform. */
#include "hlo/rules/rules.h"

static Status check_pairs(const Inference *in, const char *verb, IntList of_lhs, IntList of_rhs)
{
    Shape lhs = operand_shape(in, 0), rhs = operand_shape(in, 1);
    REQUIRE(of_lhs.count == of_rhs.count, "cannot %s dimensions %s of %s with %s of %s", verb,
            show_list(in, of_lhs), show(in, lhs), show_list(in, of_rhs), show(in, rhs));
    for (int i = 0; i < of_lhs.count; i++)
        REQUIRE(lhs.dims[of_lhs.at[i]] == rhs.dims[of_rhs.at[i]],
                "cannot %s size %" PRId64 " of %s with size %" PRId64 " of %s", verb,
                lhs.dims[of_lhs.at[i]], show(in, lhs), rhs.dims[of_rhs.at[i]], show(in, rhs));
    return STATUS_OK;
}

Status infer_dot(Inference *in)
{
    TRY(check_given_array(in));
    const HloDot *dot = in->attributes->dot;
    Shape lhs = operand_shape(in, 0), rhs = operand_shape(in, 1);
    DimSet lhs_used = 0, rhs_used = 0;
    TRY(collect_dimensions(in, "lhs batch dimensions", dot->lhs_batch, lhs.rank, &lhs_used));
    TRY(collect_dimensions(in, "rhs batch dimensions", dot->rhs_batch, rhs.rank, &rhs_used));
    TRY(collect_dimensions(in, "lhs contracting dimensions", dot->lhs_contracting, lhs.rank,
                           &lhs_used));
    TRY(collect_dimensions(in, "rhs contracting dimensions", dot->rhs_contracting, rhs.rank,
                           &rhs_used));
    TRY(check_pairs(in, "batch", dot->lhs_batch, dot->rhs_batch));
    TRY(check_pairs(in, "contract", dot->lhs_contracting, dot->rhs_contracting));

    Dimensions dimensions = {0};
    for (int i = 0; i < dot->lhs_batch.count; i++)
        add_dimension_of(&dimensions, lhs, dot->lhs_batch.at[i]);
    for (int d = 0; d < lhs.rank; d++)
        if (!dim_set_has(lhs_used, d))
            add_dimension_of(&dimensions, lhs, d);
    for (int d = 0; d < rhs.rank; d++)
        if (!dim_set_has(rhs_used, d))
            add_dimension_of(&dimensions, rhs, d);
    return result_is(in, dimensions_shape(in, &dimensions, in->given.type));
}

static Status check_labels(const Inference *in, const char *name, IntList others, IntList spatial)
{
    int rank = operand_shape(in, 0).rank;
    REQUIRE(spatial.count == rank - 2, "%s %s must name %d spatial dimensions", name,
            show_list(in, spatial), rank - 2);
    DimSet used = 0;
    TRY(collect_dimensions(in, name, others, rank, &used));
    return collect_dimensions(in, name, spatial, rank, &used);
}

static Status check_groups(const Inference *in)
{
    const HloConvolution *conv = in->attributes->convolution;
    Shape input = operand_shape(in, 0), kernel = operand_shape(in, 1);
    int64_t by_feature = conv->feature_groups, by_batch = conv->batch_groups;
    REQUIRE(by_feature > 0 && by_batch > 0 && (by_feature == 1 || by_batch == 1),
            "cannot have %" PRId64 " feature groups and %" PRId64 " batch groups", by_feature,
            by_batch);
    int64_t features = input.dims[conv->input_feature], outputs = kernel.dims[conv->kernel_output];
    REQUIRE(features % by_feature == 0 && features / by_feature == kernel.dims[conv->kernel_input],
            "the input %s has %" PRId64 " features in %" PRId64
            " group%s, but the kernel %s takes %" PRId64 " for each",
            show(in, input), features, by_feature, by_feature == 1 ? "" : "s", show(in, kernel),
            kernel.dims[conv->kernel_input]);
    REQUIRE(input.dims[conv->input_batch] % by_batch == 0,
            "cannot split the batch of %s into %" PRId64 " groups", show(in, input), by_batch);
    REQUIRE(outputs % (by_feature * by_batch) == 0,
            "cannot split the %" PRId64 " output features of %s into %" PRId64 " groups", outputs,
            show(in, kernel), by_feature * by_batch);
    return STATUS_OK;
}

Status infer_convolution(Inference *in)
{
    TRY(check_given_array(in));
    const HloConvolution *conv = in->attributes->convolution;
    Shape input = operand_shape(in, 0), kernel = operand_shape(in, 1);
    REQUIRE(input.rank == kernel.rank && input.rank >= 2,
            "%s and %s must have the same rank, of 2 or more", show(in, input), show(in, kernel));
    TRY(check_labels(in, "input dimensions", INT_LIST(conv->input_batch, conv->input_feature),
                     conv->input_spatial));
    TRY(check_labels(in, "kernel dimensions", INT_LIST(conv->kernel_input, conv->kernel_output),
                     conv->kernel_spatial));
    TRY(check_labels(in, "output dimensions", INT_LIST(conv->output_batch, conv->output_feature),
                     conv->output_spatial));
    TRY(check_groups(in));
    REQUIRE(conv->window.count == input.rank - 2, "the window must have %d dimensions, not %d",
            input.rank - 2, conv->window.count);

    Dimensions dimensions = {input.rank};
    dimensions.dims[conv->output_batch] = input.dims[conv->input_batch] / conv->batch_groups;
    dimensions.dims[conv->output_feature] = kernel.dims[conv->kernel_output];
    dimensions.bounded = (input.bounded >> conv->input_batch & 1) << conv->output_batch;
    for (int i = 0; i < conv->window.count; i++) {
        const HloWindowDimension *window = &conv->window.at[i];
        int64_t from = conv->input_spatial.at[i], to = conv->output_spatial.at[i];
        REQUIRE(window->size == kernel.dims[conv->kernel_spatial.at[i]],
                "the window's size %" PRId64 " is not that of the kernel %s", window->size,
                show(in, kernel));
        TRY(count_windows(window, input.dims[from], &dimensions.dims[to]));
        dimensions.bounded |= (input.bounded >> from & 1) << to;
    }
    return result_is(in, dimensions_shape(in, &dimensions, in->given.type));
}

static int64_t half_spectrum(int64_t length)
{
    return length ? length / 2 + 1 : 0;
}

Status infer_fft(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    HloFft fft = in->attributes->fft;
    int count = fft.lengths.count;
    REQUIRE(count >= 1 && count <= 3 && count <= operand.rank,
            "cannot transform %d dimensions of %s", count, show(in, operand));
    if (fft.kind == FFT_REAL_FORWARD)
        REQUIRE(operand.type == TYPE_F32 || operand.type == TYPE_F64, "takes f32 or f64, not %s",
                show(in, operand));
    else
        REQUIRE(type_is_complex(operand.type), "takes complex numbers, not %s", show(in, operand));

    for (int i = 0; i < count; i++) {
        int64_t length = fft.lengths.at[i], size = operand.dims[operand.rank - count + i];
        bool halved = fft.kind == FFT_REAL_INVERSE && i == count - 1;
        REQUIRE(halved ? length >= 0 && (size == half_spectrum(length) || size == length / 2 + 1)
                       : size == length,
                "lengths %s do not match %s", show_list(in, fft.lengths), show(in, operand));
    }
    if (fft.kind == FFT_FORWARD || fft.kind == FFT_INVERSE)
        return result_is(in, operand);

    Dimensions dimensions = {0};
    for (int d = 0; d < operand.rank - 1; d++)
        add_dimension_of(&dimensions, operand, d);
    int64_t last = fft.lengths.at[count - 1];
    add_size(&dimensions, fft.kind == FFT_REAL_FORWARD ? half_spectrum(last) : last);
    ElementType type = fft.kind == FFT_REAL_INVERSE ? type_real_part(operand.type)
                       : operand.type == TYPE_F32   ? TYPE_C64
                                                    : TYPE_C128;
    return result_is(in, dimensions_shape(in, &dimensions, type));
}

static Status check_square(const Inference *in, Shape shape)
{
    REQUIRE(shape.rank >= 2 && shape.dims[shape.rank - 1] == shape.dims[shape.rank - 2],
            "takes square matrices, not %s", show(in, shape));
    return STATUS_OK;
}

Status infer_csr_dot(Inference *in)
{
    Shape values = operand_shape(in, 0), starts = operand_shape(in, 1);
    Shape columns = operand_shape(in, 2), dense = operand_shape(in, 3);
    REQUIRE(values.rank == 1 && type_is_integer(columns.type) && shape_same_dims(values, columns),
            "needs a vector of values and an integer column for each, not %s and %s",
            show(in, values), show(in, columns));
    REQUIRE(starts.rank == 1 && type_is_integer(starts.type) && starts.dims[0] > 0,
            "needs integers that say where each row starts and the last one ends, not %s",
            show(in, starts));
    REQUIRE(dense.type == values.type && dense.type != TYPE_PRED &&
                (dense.rank == 1 || dense.rank == 2),
            "cannot multiply values of %s by %s", show(in, values), show(in, dense));
    return result_is(in, shape_with_size(in->arena, dense, 0, starts.dims[0] - 1));
}

Status infer_cholesky(Inference *in)
{
    TRY(check_square(in, operand_shape(in, 0)));
    return result_is(in, operand_shape(in, 0));
}

Status infer_triangular_solve(Inference *in)
{
    Shape a = operand_shape(in, 0), b = operand_shape(in, 1);
    bool left = in->attributes->triangular.left_side;
    TRY(check_square(in, a));
    int free_dimension = left ? a.rank - 1 : a.rank - 2;
    bool fits = a.type == b.type && a.rank == b.rank;
    for (int d = 0; fits && d < a.rank; d++)
        fits = d == free_dimension || a.dims[d] == b.dims[d];
    REQUIRE(fits, "cannot solve for %s with %s on the %s", show(in, b), show(in, a),
            left ? "left" : "right");
    return result_is(in, b);
}
