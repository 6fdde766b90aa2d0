/* Shape rules of the ops that make arrays from nothing, and of those that work element by element.
 */
#include "hlo/rules/rules.h"

Status infer_given(Inference *in)
{
    return result_is(in, in->given);
}

Status infer_constant(Inference *in)
{
    Literal literal = in->attributes->literal;
    TRY(shape_check(literal.shape));
    REQUIRE(shape_is_array(literal.shape), "must be an array, not %s", show(in, literal.shape));
    REQUIRE(literal.data || shape_element_count(literal.shape) == 0, "has no value");
    return result_is(in, literal.shape);
}

Status infer_iota(Inference *in)
{
    TRY(check_given_array(in));
    TRY(check_dimension(in, in->attributes->dimension, in->given));
    return result_is(in, in->given);
}

/* The result is the shape that the operands from `first` on share. */
static Status unify_operands(Inference *in, int first)
{
    in->result = operand_shape(in, first);
    for (int i = first + 1; i < in->operand_count; i++) {
        Shape other = operand_shape(in, i);
        REQUIRE(shape_equal(in->result, other), "%s and %s must have the same shape",
                show(in, in->result), show(in, other));
        in->result.bounded |= other.bounded;
    }
    return STATUS_OK;
}

Status infer_same_shape(Inference *in)
{
    return unify_operands(in, 0);
}

Status infer_real_part(Inference *in)
{
    Shape operand = operand_shape(in, 0);
    return result_is(in, shape_with_type(operand, type_real_part(operand.type)));
}

Status infer_predicate(Inference *in)
{
    TRY(unify_operands(in, 0));
    return result_is(in, shape_with_type(in->result, TYPE_PRED));
}

Status infer_convert(Inference *in)
{
    TRY(check_given_array(in));
    return result_is(in, shape_with_type(operand_shape(in, 0), in->given.type));
}

Status infer_reduce_precision(Inference *in)
{
    int exponent = in->attributes->precision.exponent_bits;
    int mantissa = in->attributes->precision.mantissa_bits;
    REQUIRE(exponent >= 1 && mantissa >= 0, "no float has %d exponent and %d mantissa bits",
            exponent, mantissa);
    return result_is(in, operand_shape(in, 0));
}

/* In a narrower type, arithmetic in f32 would round twice. XLA:CPU refuses those too. */
Status infer_fma(Inference *in)
{
    TRY(unify_operands(in, 0));
    ElementType type = in->result.type;
    REQUIRE(type == TYPE_F32 || type == TYPE_F64, "takes f32 or f64, not %s", type_name(type));
    return STATUS_OK;
}

Status infer_complex(Inference *in)
{
    TRY(unify_operands(in, 0));
    ElementType part = in->result.type;
    REQUIRE(part == TYPE_F32 || part == TYPE_F64, "the parts must be f32 or f64, not %s",
            type_name(part));
    return result_is(in, shape_with_type(in->result, part == TYPE_F32 ? TYPE_C64 : TYPE_C128));
}

Status infer_select(Inference *in)
{
    Shape predicate = operand_shape(in, 0);
    REQUIRE(predicate.type == TYPE_PRED, "the predicate must be boolean, not %s",
            show(in, predicate));
    TRY(unify_operands(in, 1));
    in->result.bounded |= predicate.bounded;
    return check_same_dims(in, 0, 2);
}

Status infer_rng(Inference *in)
{
    TRY(check_given_array(in));
    ElementType type = in->given.type;
    bool normal = in->attributes->distribution == RNG_NORMAL;
    REQUIRE(normal ? type_is_float(type) : !type_is_complex(type),
            "cannot draw %s from a %s distribution", type_name(type),
            normal ? "normal" : "uniform");
    TRY(check_scalar(in, normal ? "the mean" : "the lower bound", 0, type));
    TRY(check_scalar(in, normal ? "the deviation" : "the upper bound", 1, type));
    return result_is(in, in->given);
}

Status infer_rng_bit_generator(Inference *in)
{
    Shape state = operand_shape(in, 0);
    REQUIRE(state.type == TYPE_U64 && state.rank == 1 && (state.dims[0] == 2 || state.dims[0] == 3),
            "the state must be u64[2] or u64[3], not %s", show(in, state));
    REQUIRE(shape_is_tuple(in->given) && in->given.rank == 2,
            "gives a new state and an array, not %s", show(in, in->given));
    Shape bits = in->given.elements[1];
    REQUIRE((type_is_integer(bits.type) || type_is_float(bits.type)) && type_bits(bits.type) >= 8,
            "cannot fill %s with random bits", show(in, bits));
    return result_is(in, shape_tuple(in->arena, 2, (Shape[]){state, bits}));
}
