/* Shape rules of the ops that apply a computation to scalars: reductions, map and sort. */
#include "hlo/rules/rules.h"

/* The operands are some inputs, and then an initial value for each. */
static Status check_reduction(const Inference *in)
{
    REQUIRE(in->operand_count >= 2 && in->operand_count % 2 == 0,
            "takes some arrays and an initial value for each, not %d operand%s", in->operand_count,
            in->operand_count == 1 ? "" : "s");
    int count = in->operand_count / 2;
    TRY(check_same_dims(in, 0, count));
    for (int i = 0; i < count; i++)
        TRY(check_scalar(in, "the initial value", count + i, operand_shape(in, i).type));
    return check_reducer(in, 0, count);
}

Status infer_reduce(Inference *in)
{
    TRY(check_reduction(in));
    Shape input = operand_shape(in, 0);
    DimSet reduced = 0;
    TRY(collect_dimensions(in, "dimensions", in->attributes->dimensions, input.rank, &reduced));
    TRY(check_increasing(in, "dimensions", in->attributes->dimensions));
    Dimensions dimensions = {0};
    for (int d = 0; d < input.rank; d++)
        if (!dim_set_has(reduced, d))
            add_dimension_of(&dimensions, input, d);
    return result_for_each_input(in, in->operand_count / 2,
                                 dimensions_shape(in, &dimensions, input.type));
}

Status infer_cumulative(Inference *in)
{
    TRY(check_reduction(in));
    TRY(check_dimension(in, in->attributes->cumulative.dimension, operand_shape(in, 0)));
    return result_is(in, operand_shape(in, 0));
}

/* The shape with an element for each place that the window takes in the first operand. */
static Status slide_window(const Inference *in, Shape *out_shape)
{
    Shape input = operand_shape(in, 0);
    HloWindow window = in->attributes->window;
    REQUIRE(window.count == input.rank, "a window over %s must have %d dimensions, not %d",
            show(in, input), input.rank, window.count);
    Dimensions dimensions = {input.rank, .bounded = input.bounded};
    int64_t volume = 1;
    for (int d = 0; d < input.rank; d++) {
        int64_t size = window.at[d].size;
        REQUIRE(size > 0, "a window's size must be positive, not %" PRId64, size);
        REQUIRE(!__builtin_mul_overflow(volume, size, &volume) && volume <= MAX_ELEMENT_COUNT,
                "the window is too large");
        TRY(count_windows(&window.at[d], input.dims[d], &dimensions.dims[d]));
    }
    *out_shape = dimensions_shape(in, &dimensions, input.type);
    return STATUS_OK;
}

Status infer_reduce_window(Inference *in)
{
    TRY(check_reduction(in));
    Shape result = {0};
    TRY(slide_window(in, &result));
    return result_for_each_input(in, in->operand_count / 2, result);
}

/* Whether the first callee takes two scalars for each of `count` operands, and gives a pred. */
static Status check_comparator(const Inference *in, int count)
{
    Shape *scalars = ARENA_ARRAY(in->arena, Shape, 2 * (size_t)count);
    for (int i = 0; i < 2 * count; i++)
        scalars[i] = shape_scalar(operand_shape(in, i / 2).type);
    Shape verdict = shape_scalar(TYPE_PRED);
    return check_callee(in, "the comparator", 0, 2 * count, scalars, &verdict);
}

Status infer_select_and_scatter(Inference *in)
{
    Shape operand = operand_shape(in, 0), source = {0};
    TRY(slide_window(in, &source));
    REQUIRE(shape_equal(source, operand_shape(in, 1)),
            "the source must be %s, with an element for each window, not %s", show(in, source),
            show(in, operand_shape(in, 1)));
    TRY(check_scalar(in, "the initial value", 2, operand.type));
    TRY(check_comparator(in, 1));
    TRY(check_reducer(in, 1, 1));
    return result_is(in, operand);
}

Status infer_map(Inference *in)
{
    REQUIRE(in->operand_count > 0, "needs an operand");
    TRY(check_same_dims(in, 0, in->operand_count));
    Shape *scalars = ARENA_ARRAY(in->arena, Shape, (size_t)in->operand_count);
    for (int i = 0; i < in->operand_count; i++)
        scalars[i] = shape_scalar(operand_shape(in, i).type);
    TRY(check_callee(in, "the function", 0, in->operand_count, scalars, NULL));
    Shape value = in->instruction->callees[0]->root->shape;
    REQUIRE(shape_is_array(value) && value.rank == 0, "the function must return a scalar, not %s",
            show(in, value));
    return result_is(in, shape_with_type(operand_shape(in, 0), value.type));
}

Status infer_sort(Inference *in)
{
    REQUIRE(in->operand_count > 0, "needs an operand");
    TRY(check_same_dims(in, 0, in->operand_count));
    TRY(check_dimension(in, in->attributes->dimension, operand_shape(in, 0)));
    TRY(check_comparator(in, in->operand_count));
    return result_for_each_input(in, in->operand_count, operand_shape(in, 0));
}

Status infer_top_k(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    int64_t k = in->attributes->top_k.k;
    REQUIRE(!type_is_complex(operand.type), "complex numbers have no order");
    REQUIRE(operand.rank > 0 && k >= 0 && k <= operand.dims[operand.rank - 1],
            "cannot take %" PRId64 " from the last dimension of %s", k, show(in, operand));
    REQUIRE(operand.dims[operand.rank - 1] <= INT64_C(1) << 31,
            "the last dimension of %s is too long for s32 indices", show(in, operand));
    Dimensions dimensions = {0};
    for (int d = 0; d < operand.rank - 1; d++)
        add_dimension_of(&dimensions, operand, d);
    add_size(&dimensions, k);
    Shape values = dimensions_shape(in, &dimensions, operand.type);
    return result_is(
        in, shape_tuple(in->arena, 2, (Shape[]){values, shape_with_type(values, TYPE_S32)}));
}
