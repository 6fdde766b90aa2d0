/* Ops that work element by element. Their inputs broadcast as NumPy's do. */
#include "graph/ops/ops.h"
#include "hlo/build/formulas/formula.h"

Status lower_unary(NodeSite *site)
{
    return op_give(site, hlo_unary(site->builder, site->kernel->variant, site->inputs[0]));
}

Status lower_binary(NodeSite *site)
{
    TRY(broadcast_together(site, 2, site->inputs));
    return op_give(
        site, hlo_binary(site->builder, site->kernel->variant, site->inputs[0], site->inputs[1]));
}

Status lower_compare(NodeSite *site)
{
    TRY(broadcast_together(site, 2, site->inputs));
    return op_give(
        site, hlo_compare(site->builder, site->kernel->variant, site->inputs[0], site->inputs[1]));
}

Status lower_cast(NodeSite *site)
{
    ElementType type;
    TRY(op_output_type(site, 0, &type));
    if (op_flag(site, "Truncate", false))
        return status_error(CODE_UNIMPLEMENTED, "Truncate is not supported");
    return op_give(site, hlo_convert(site->builder, site->inputs[0], type));
}

Status lower_bitcast(NodeSite *site)
{
    ElementType type;
    TRY(op_output_type(site, 0, &type));
    return op_give(site, hlo_bitcast(site->builder, site->inputs[0], type));
}

Status lower_add_n(NodeSite *site)
{
    REQUIRE(site->operands.count > 0, "needs an input");
    HloInstruction *sum = site->inputs[0];
    for (int i = 1; i < site->operands.count; i++)
        sum = hlo_binary(site->builder, HLO_ADD, sum, site->inputs[i]);
    return op_give(site, sum);
}

Status lower_bias_add(NodeSite *site)
{
    HloInstruction *x = site->inputs[0], *bias = site->inputs[1];
    int channels;
    TRY(op_channels(site, x->shape.rank, &channels));
    REQUIRE(bias->shape.rank == 1 && bias->shape.dims[0] == x->shape.dims[channels],
            "the bias %s does not fit the channels of %s", op_show(site, bias), op_show(site, x));
    bias = hlo_broadcast(site->builder, bias, hlo_dims(x), INT_LIST(channels));
    return op_give(site, hlo_binary(site->builder, HLO_ADD, x, bias));
}

Status lower_clip(NodeSite *site)
{
    HloInstruction **inputs = site->inputs;
    TRY(broadcast_together(site, 3, inputs));
    HloInstruction *capped = hlo_binary(site->builder, HLO_MINIMUM, inputs[0], inputs[2]);
    return op_give(site, hlo_binary(site->builder, HLO_MAXIMUM, capped, inputs[1]));
}

Status lower_select(NodeSite *site)
{
    HloInstruction **inputs = site->inputs;
    TRY(broadcast_together(site, 3, inputs));
    return op_give(site, hlo_select(site->builder, inputs[0], inputs[1], inputs[2]));
}

/* TensorFlow 1's select: a vector of conditions chooses whole rows. */
Status lower_select_rows(NodeSite *site)
{
    HloInstruction **inputs = site->inputs;
    if (inputs[0]->shape.rank == 1)
        inputs[0] = hlo_broadcast(site->builder, inputs[0], hlo_dims(inputs[1]), INT_LIST(0));
    return lower_select(site);
}

static Term exponential_unit(const Formula *f, Term x, double slope, double depth)
{
    return choose(f, holds(f, x, COMPARE_GT, 0), scaled(f, x, slope),
                  scaled(f, apply(f, HLO_EXPM1, x), depth));
}

static Term softplus(const Formula *f, Term x)
{
    Term tail = apply(f, HLO_EXP, apply(f, HLO_NEGATE, apply(f, HLO_ABS, x)));
    return plus(f, combine(f, HLO_MAXIMUM, x, number(f, 0)), apply(f, HLO_LOG1P, tail));
}

static Term error_complement(const Formula *f, Term x)
{
    Formula wide = {f->builder, shape_with_type(f->shape, widened(f->shape.type))};
    Term value = complementary_error(&wide, hlo_convert(f->builder, x, wide.shape.type));
    return hlo_convert(f->builder, value, f->shape.type);
}

/* Whether dividing toward zero, which left `remainder`, went up. */
static Term rounds_up(const Formula *f, Term remainder, Term divisor)
{
    Term signs_differ =
        combine(f, HLO_XOR, holds(f, remainder, COMPARE_LT, 0), holds(f, divisor, COMPARE_LT, 0));
    return combine(f, HLO_AND, holds(f, remainder, COMPARE_NE, 0), signs_differ);
}

static Term floor_divide(const Formula *f, Term x, Term y)
{
    Term quotient = over(f, x, y);
    if (type_is_float(f->shape.type))
        return apply(f, HLO_FLOOR, quotient);
    return choose(f, rounds_up(f, combine(f, HLO_REMAINDER, x, y), y),
                  minus(f, quotient, number(f, 1)), quotient);
}

static Term floor_modulo(const Formula *f, Term x, Term y)
{
    Term remainder = combine(f, HLO_REMAINDER, x, y);
    return choose(f, rounds_up(f, remainder, y), plus(f, remainder, y), remainder);
}

static Term square(const Formula *f, Term x)
{
    return times(f, x, x);
}

static Term formula(NodeSite *site, const Formula *f, Term x, Term y)
{
    switch ((FormulaKind)site->kernel->variant) {
    case FORMULA_ATAN: return combine(f, HLO_ATAN2, x, number(f, 1));
    case FORMULA_DIVIDE_NO_NAN: return except(f, over(f, x, y), holds(f, y, COMPARE_EQ, 0), 0);
    case FORMULA_ELU: return exponential_unit(f, x, 1, 1);
    case FORMULA_ERFC: return error_complement(f, x);
    case FORMULA_FLOOR_DIVIDE: return floor_divide(f, x, y);
    case FORMULA_FLOOR_MODULO: return floor_modulo(f, x, y);
    case FORMULA_IS_INF: return holds(f, apply(f, HLO_ABS, x), COMPARE_EQ, INFINITY);
    case FORMULA_IS_NAN: return hlo_compare(f->builder, COMPARE_NE, x, x);
    case FORMULA_LEAKY_RELU:
        return choose(f, holds(f, x, COMPARE_GT, 0), x, scaled(f, x, op_real(site, "alpha", 0.2)));
    case FORMULA_RECIPROCAL: return over(f, number(f, 1), x);
    case FORMULA_RELU: return combine(f, HLO_MAXIMUM, x, number(f, 0));
    case FORMULA_RELU6:
        return combine(f, HLO_MINIMUM, combine(f, HLO_MAXIMUM, x, number(f, 0)), number(f, 6));
    case FORMULA_SELU: return exponential_unit(f, x, 1.0507009873554805, 1.7580993408473768);
    case FORMULA_SOFTPLUS: return softplus(f, x);
    case FORMULA_SOFTSIGN: return over(f, x, shifted(f, apply(f, HLO_ABS, x), 1));
    case FORMULA_SQUARE: return square(f, x);
    case FORMULA_SQUARED_DIFFERENCE: return square(f, minus(f, x, y));
    }
    arena_abandon(status_error(CODE_INTERNAL, "a kernel names a formula that does not exist"));
}

Status lower_formula(NodeSite *site)
{
    int count = site->operands.count;
    TRY(broadcast_together(site, count, site->inputs));
    Formula f = {site->builder, site->inputs[0]->shape};
    return op_give(site, formula(site, &f, site->inputs[0], site->inputs[count - 1]));
}
