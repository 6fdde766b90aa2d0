/* Shape rules of the ops that rearrange an array. */
#include "hlo/rules/rules.h"

Status infer_bitcast_convert(Inference *in)
{
    TRY(check_given_array(in));
    Shape operand = operand_shape(in, 0), result = shape_with_type(operand, in->given.type);
    int from = type_bits(operand.type), to = type_bits(result.type);
    if (from == to)
        return result_is(in, result);
    REQUIRE(from > to ? from % to == 0 : to % from == 0, "cannot regroup the bits of %s as %s",
            type_name(operand.type), type_name(result.type));

    Dimensions dimensions = {0};
    for (int d = 0; d < operand.rank - (from < to); d++)
        add_dimension_of(&dimensions, operand, d);
    if (from > to)
        add_size(&dimensions, from / to);
    else
        REQUIRE(operand.rank && operand.dims[operand.rank - 1] == to / from,
                "to make %s, the last dimension of %s must have size %d", type_name(result.type),
                show(in, operand), to / from);
    return result_is(in, dimensions_shape(in, &dimensions, result.type));
}

Status infer_broadcast(Inference *in)
{
    TRY(check_given_array(in));
    Shape operand = operand_shape(in, 0), result = shape_with_type(in->given, operand.type);
    IntList mapping = in->attributes->dimensions;
    REQUIRE(mapping.count == operand.rank, "dimensions %s must place each dimension of %s",
            show_list(in, mapping), show(in, operand));
    DimSet placed = 0;
    TRY(collect_dimensions(in, "dimensions", mapping, result.rank, &placed));
    for (int d = 0; d < operand.rank; d++) {
        REQUIRE(operand.dims[d] == result.dims[mapping.at[d]],
                "cannot broadcast size %" PRId64 " of %s to size %" PRId64 " of %s",
                operand.dims[d], show(in, operand), result.dims[mapping.at[d]], show(in, result));
        result.bounded |= (operand.bounded >> d & 1) << mapping.at[d];
    }
    TRY(check_increasing(in, "dimensions", mapping));
    return result_is(in, result);
}

Status infer_concatenate(Inference *in)
{
    REQUIRE(in->operand_count > 0, "needs an operand");
    Shape first = operand_shape(in, 0);
    int64_t along = in->attributes->dimension, total = 0;
    TRY(check_dimension(in, along, first));

    Dimensions dimensions = {0};
    for (int i = 0; i < in->operand_count; i++) {
        Shape part = operand_shape(in, i);
        bool fits = part.type == first.type && part.rank == first.rank;
        for (int d = 0; fits && d < first.rank; d++)
            fits = d == along || part.dims[d] == first.dims[d];
        REQUIRE(fits, "cannot join %s and %s along dimension %" PRId64, show(in, first),
                show(in, part), along);
        REQUIRE(!__builtin_add_overflow(total, part.dims[along], &total),
                "the result is too large");
        dimensions.bounded |= part.bounded;
    }
    for (int d = 0; d < first.rank; d++)
        add_size(&dimensions, d == along ? total : first.dims[d]);
    return result_is(in, dimensions_shape(in, &dimensions, first.type));
}

Status infer_copy(Inference *in)
{
    return result_is(in, operand_shape(in, 0));
}

/* Whether the operands from `first` on are one integer for each dimension of `shape`. */
static Status check_index_operands(const Inference *in, const char *role, int first, Shape shape)
{
    REQUIRE(in->operand_count - first == shape.rank, "%s needs %d %s, not %d", show(in, shape),
            shape.rank, role, in->operand_count - first);
    for (int i = first; i < in->operand_count; i++) {
        Shape index = operand_shape(in, i);
        REQUIRE(type_is_integer(index.type) && index.rank == 0,
                "the %s must be integer scalars, not %s", role, show(in, index));
    }
    return STATUS_OK;
}

static Status check_fits(const Inference *in, Shape part, Shape whole)
{
    bool fits = part.type == whole.type && part.rank == whole.rank;
    for (int d = 0; fits && d < whole.rank; d++)
        fits = part.dims[d] <= whole.dims[d];
    REQUIRE(fits, "%s does not fit in %s", show(in, part), show(in, whole));
    return STATUS_OK;
}

Status infer_dynamic_slice(Inference *in)
{
    REQUIRE(in->operand_count >= 1, "needs an operand");
    TRY(check_given_array(in));
    Shape operand = operand_shape(in, 0), result = shape_with_type(in->given, operand.type);
    TRY(check_index_operands(in, "start indices", 1, operand));
    TRY(check_fits(in, result, operand));
    return result_is(in, result);
}

Status infer_dynamic_update(Inference *in)
{
    REQUIRE(in->operand_count >= 2, "needs an operand and an update");
    Shape operand = operand_shape(in, 0);
    TRY(check_index_operands(in, "start indices", 2, operand));
    TRY(check_fits(in, operand_shape(in, 1), operand));
    return result_is(in, operand);
}

Status infer_pad(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    TRY(check_scalar(in, "the padding value", 1, operand.type));
    REQUIRE(in->attributes->padding || !operand.rank, "its padding is missing");
    Dimensions dimensions = {.bounded = operand.bounded};
    for (int d = 0; d < operand.rank; d++) {
        HloPadDimension pad = in->attributes->padding[d];
        REQUIRE(pad.interior >= 0, "interior padding cannot be negative, as %" PRId64 " is",
                pad.interior);
        WideInt gaps = operand.dims[d] ? operand.dims[d] - 1 : 0;
        WideInt spread = operand.dims[d] + gaps * pad.interior;
        REQUIRE(spread <= MAX_ELEMENT_COUNT && pad.interior <= MAX_ELEMENT_COUNT &&
                    pad.low <= MAX_ELEMENT_COUNT && pad.low >= -MAX_ELEMENT_COUNT &&
                    pad.high <= MAX_ELEMENT_COUNT && pad.high >= -MAX_ELEMENT_COUNT,
                "the padding of dimension %d is too large", d);
        int64_t size = (int64_t)spread + pad.low + pad.high;
        REQUIRE(size >= 0, "padding leaves dimension %d of %s with the negative size %" PRId64, d,
                show(in, operand), size);
        add_size(&dimensions, size);
    }
    return result_is(in, dimensions_shape(in, &dimensions, operand.type));
}

Status infer_reshape(Inference *in)
{
    TRY(check_given_array(in));
    Shape operand = operand_shape(in, 0), result = shape_with_type(in->given, operand.type);
    TRY(shape_check(operand));
    REQUIRE(shape_element_count(operand) == shape_element_count(result),
            "cannot reshape the %" PRId64 " elements of %s into the %" PRId64 " of %s",
            shape_element_count(operand), show(in, operand), shape_element_count(result),
            show(in, result));
    return result_is(in, result);
}

Status infer_reverse(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    DimSet reversed = 0;
    TRY(collect_dimensions(in, "dimensions", in->attributes->dimensions, operand.rank, &reversed));
    return result_is(in, operand);
}

Status infer_slice(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    REQUIRE(in->attributes->slice || !operand.rank, "its bounds are missing");
    Dimensions dimensions = {0};
    for (int d = 0; d < operand.rank; d++) {
        HloSliceDimension slice = in->attributes->slice[d];
        REQUIRE(slice.start >= 0 && slice.start <= slice.limit && slice.limit <= operand.dims[d],
                "[%" PRId64 ":%" PRId64 "] is not a range in dimension %d of %s", slice.start,
                slice.limit, d, show(in, operand));
        REQUIRE(slice.stride > 0, "a stride must be positive, not %" PRId64, slice.stride);
        int64_t span = slice.limit - slice.start;
        add_size(&dimensions, span ? (span - 1) / slice.stride + 1 : 0);
        if (dimensions.dims[d] != 1)
            dimensions.bounded |= operand.bounded & UINT64_C(1) << d;
    }
    return result_is(in, dimensions_shape(in, &dimensions, operand.type));
}

Status infer_transpose(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    IntList permutation = in->attributes->dimensions;
    REQUIRE(permutation.count == operand.rank && int_list_is_permutation(permutation),
            "%s is not a permutation of the dimensions of %s", show_list(in, permutation),
            show(in, operand));
    Dimensions dimensions = {0};
    for (int d = 0; d < operand.rank; d++)
        add_dimension_of(&dimensions, operand, permutation.at[d]);
    return result_is(in, dimensions_shape(in, &dimensions, operand.type));
}

Status infer_dynamic_reshape(Inference *in)
{
    REQUIRE(in->operand_count >= 1, "needs an operand");
    TRY(infer_reshape(in));
    return check_index_operands(in, "sizes", 1, in->result);
}

Status infer_get_size(Inference *in)
{
    TRY(check_dimension(in, in->attributes->dimension, operand_shape(in, 0)));
    return result_is(in, shape_scalar(TYPE_S32));
}

Status infer_set_size(Inference *in)
{
    Shape result = operand_shape(in, 0);
    TRY(check_dimension(in, in->attributes->dimension, result));
    TRY(check_scalar(in, "the size", 1, TYPE_S32));
    result.bounded |= UINT64_C(1) << in->attributes->dimension;
    return result_is(in, result);
}
