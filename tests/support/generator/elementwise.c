/* The steps that apply elementwise ops. */
#include <math.h>

#include "hlo/analysis/match.h"
#include "support/generator/generator.h"

enum { FUNCTION_ERROR = 6 }; /* in epsilons, for an op that is not rounded correctly */

static HloInstruction *apply(Generator *g, HloOp op, Value x, Value y)
{
    return y.at ? hlo_binary(g->builder, op, x.at, y.at) : hlo_unary(g->builder, op, x.at);
}

/* Constants that the simplifier and the code generators have rules for. */
static Value second_operand(Generator *g, Value x, Need need)
{
    static const double floats[] = {1, 0, 2, -1, 3, -0.0, 4, -2, 0.5, -0.5, 0.1, INFINITY};
    static const int64_t integers[] = {1, 0, 2, -1, 3, 7, 8, 10, 31, 32, -4, -7, 255, 1000003};
    Shape shape = x.at->shape;
    if (!one_in(g, 4))
        return one_in(g, 12) ? x : obtain_value(g, shape, need);
    if (!type_is_inexact(shape.type))
        return (Value){hlo_fill_integer(g->builder, shape, CHOOSE_FROM(g, integers))};
    double constant = CHOOSE_FROM(g, floats);
    if (need != NEED_WHOLE)
        return (Value){hlo_fill_float(g->builder, shape, constant)};
    constant = fmin(trunc(constant), SMALL_WHOLE);
    return (Value){hlo_fill_float(g->builder, shape, constant), {DOMAIN_WHOLE, SMALL_WHOLE}};
}

static void integer_arithmetic(Generator *g, Value x)
{
    static const HloOp logic[] = {HLO_AND, HLO_OR, HLO_XOR, HLO_MAXIMUM, HLO_MINIMUM};
    static const HloOp unary[] = {HLO_NEGATE, HLO_NOT,    HLO_ABS,
                                  HLO_SIGN,   HLO_POPCNT, HLO_COUNT_LEADING_ZEROS};
    static const HloOp binary[] = {
        HLO_ADD,
        HLO_ADD,
        HLO_SUBTRACT,
        HLO_MULTIPLY,
        HLO_MULTIPLY,
        HLO_DIVIDE,
        HLO_POWER,
        HLO_REMAINDER,
        HLO_SHIFT_LEFT,
        HLO_SHIFT_RIGHT_ARITHMETIC,
        HLO_SHIFT_RIGHT_LOGICAL,
    };
    bool is_pred = type_of(x) == TYPE_PRED;
    if (one_in(g, 5)) {
        offer(g, hlo_unary(g->builder, is_pred ? HLO_NOT : CHOOSE_FROM(g, unary), x.at), x.facts);
        return;
    }
    HloOp op = is_pred || one_in(g, 3) ? CHOOSE_FROM(g, logic) : CHOOSE_FROM(g, binary);
    Value y = second_operand(g, x, NEED_EXACT);
    offer(g, one_in(g, 4) ? apply(g, op, y, x) : apply(g, op, x, y), x.facts);
}

static void exact_unary(Generator *g, Value x)
{
    static const HloOp ops[] = {HLO_NEGATE,
                                HLO_ABS,
                                HLO_FLOOR,
                                HLO_CEIL,
                                HLO_SIGN,
                                HLO_ROUND_NEAREST_AFZ,
                                HLO_ROUND_NEAREST_EVEN};
    ElementType type = type_of(x);
    HloOp op = type_is_complex(type) ? HLO_NEGATE : CHOOSE_FROM(g, ops);
    Facts facts = facts_exact(type, x.facts);
    if (x.facts.domain == DOMAIN_WHOLE)
        facts = (Facts){DOMAIN_WHOLE, x.facts.bound, .loose_zero = x.facts.loose_zero};
    offer(g, hlo_unary(g->builder, op, x.at), facts);
}

static Facts arithmetic_facts(HloOp op, Value x, Value y)
{
    ElementType type = type_of(x);
    Facts both = facts_join(x.facts, y.facts), facts = facts_exact(type, both);
    if (both.domain == DOMAIN_WHOLE) {
        double bound =
            op == HLO_MULTIPLY ? x.facts.bound * y.facts.bound * 2 : x.facts.bound + y.facts.bound;
        facts = facts_whole(type, bound);
        facts.loose_zero = both.loose_zero || type_is_complex(type);
    }
    /* An add that takes this product may see it before it is rounded. */
    if (op == HLO_MULTIPLY && facts.domain != DOMAIN_WHOLE && type_bits(type) >= 32)
        facts.error = 1;
    return facts;
}

void step_arithmetic(Generator *g, Value x)
{
    static const HloOp ops[] = {HLO_ADD, HLO_SUBTRACT, HLO_MULTIPLY};
    if (!type_is_inexact(type_of(x))) {
        integer_arithmetic(g, x);
        return;
    }
    if (one_in(g, 5)) {
        exact_unary(g, x);
        return;
    }
    HloOp op = CHOOSE_FROM(g, ops);
    bool stays_whole = x.facts.domain == DOMAIN_WHOLE && x.facts.bound < 1e5;
    if (op == HLO_MULTIPLY && !stays_whole && type_allows(type_of(x), NEED_WHOLE) &&
        (type_is_complex(type_of(x)) || one_in(g, 2))) {
        x = coerce_value(g, x, NEED_WHOLE);
        stays_whole = true;
    }
    Value y = second_operand(g, x, stays_whole ? NEED_WHOLE : NEED_EXACT);
    offer(g, one_in(g, 4) ? apply(g, op, y, x) : apply(g, op, x, y), arithmetic_facts(op, x, y));
}

/* Whole numbers moved off the axes, where the branch cuts, poles and zeros are. */
static Value off_axes(Generator *g, Value x)
{
    Shape part = shape_with_type(x.at->shape, type_real_part(type_of(x)));
    HloInstruction *real = hlo_fill_float(g->builder, part, 0.5);
    HloInstruction *imaginary = hlo_fill_float(g->builder, part, 0.25);
    HloInstruction *offset = hlo_binary(g->builder, HLO_COMPLEX, real, imaginary);
    return (Value){hlo_binary(g->builder, HLO_ADD, coerce_value(g, x, NEED_WHOLE).at, offset)};
}

static void complex_function(Generator *g, Value x)
{
    static const HloOp ops[] = {HLO_DIVIDE, HLO_POWER,  HLO_ABS,   HLO_SIGN, HLO_EXP,
                                HLO_EXPM1,  HLO_LOG,    HLO_LOG1P, HLO_SQRT, HLO_RSQRT,
                                HLO_SINE,   HLO_COSINE, HLO_TAN,   HLO_TANH, HLO_LOGISTIC};
    HloOp op = CHOOSE_FROM(g, ops);
    Value y = {0};
    if (op == HLO_DIVIDE || op == HLO_POWER)
        y = off_axes(g, obtain_value(g, x.at->shape, NEED_WHOLE));
    offer(g, apply(g, op, off_axes(g, x), y), (Facts){.error = ERROR_BOUND});
}

static void reduce_precision(Generator *g, Value x)
{
    x = coerce_value(g, x, NEED_BITS);
    int exponent_bits = (int)choose_between(g, 2, 11), mantissa_bits = (int)choose(g, 24);
    offer(g,
          BUILD(g, HLO_REDUCE_PRECISION, OPERANDS(x.at),
                .attributes.precision = {exponent_bits, mantissa_bits}),
          facts_exact(type_of(x), x.facts));
}

/* A float that can show the sign of a zero, as a divisor does. */
static Value with_signed_zeros(Generator *g, Value x)
{
    return x.facts.loose_zero ? coerce_value(g, x, NEED_BITS) : x;
}

/* Dividing by a power of two is multiplying, so an add may see the quotient before it overflows or
 * is flushed. */
static bool divides_as_a_product(HloOp op, Value divisor)
{
    double constant;
    return op == HLO_DIVIDE && type_bits(type_of(divisor)) >= 32 &&
           match_float(divisor.at, &constant) && fabs(constant) != 1 &&
           fabs(frexp(constant, &(int){0})) == 0.5;
}

void step_function(Generator *g, Value x)
{
    static const HloOp unary[] = {
        HLO_EXP,   HLO_SQRT,   HLO_TANH, HLO_LOG,   HLO_LOGISTIC, HLO_RSQRT,
        HLO_SINE,  HLO_COSINE, HLO_ERF,  HLO_LOG1P, HLO_EXPM1,    HLO_TAN,
        HLO_CBRT,  HLO_EXP2,   HLO_LOG2, HLO_ACOS,  HLO_ACOSH,    HLO_ASIN,
        HLO_ASINH, HLO_ATANH,  HLO_COSH, HLO_SINH,  HLO_LGAMMA,   HLO_DIGAMMA,
    };
    static const HloOp binary[] = {HLO_DIVIDE, HLO_DIVIDE, HLO_REMAINDER, HLO_POWER, HLO_ATAN2};
    if (type_is_complex(type_of(x))) {
        complex_function(g, x);
        return;
    }
    /* One rounding the other way could turn the largest number of a smaller float into NaN. */
    if (!type_is_float(type_of(x)) || type_bits(type_of(x)) < 16)
        x = convert_value(g, x, TYPE_F32);
    if (one_in(g, 12)) {
        reduce_precision(g, x);
        return;
    }
    x = with_signed_zeros(g, x);
    Value y = {0};
    if (one_in(g, 3))
        y = with_signed_zeros(g, second_operand(g, x, NEED_EXACT));
    HloOp op = y.at ? CHOOSE_FROM(g, binary) : CHOOSE_FROM(g, unary);
    bool is_exact = op == HLO_DIVIDE || op == HLO_REMAINDER || op == HLO_SQRT;
    double error = is_exact ? divides_as_a_product(op, y) : FUNCTION_ERROR;
    offer(g, apply(g, op, x, y), (Facts){.error = error, .loose_nan = true});
}

void step_positive(Generator *g, Value x)
{
    static const HloOp binary[] = {HLO_ADD, HLO_MULTIPLY, HLO_DIVIDE};
    /* None of these magnifies a relative error. */
    static const HloOp unary[] = {HLO_SQRT,  HLO_TANH, HLO_RSQRT, HLO_LOGISTIC,
                                  HLO_LOG1P, HLO_ERF,  HLO_CBRT,  HLO_ASINH};
    Facts facts = {DOMAIN_POSITIVE, 2 * x.facts.bound, x.facts.error + FUNCTION_ERROR};
    if (!one_in(g, 3)) {
        Value y = obtain_value(g, x.at->shape, NEED_POSITIVE);
        facts.bound *= y.facts.bound;
        facts.error = x.facts.error + y.facts.error + 1;
        offer(g, apply(g, CHOOSE_FROM(g, binary), x, y), facts);
    } else if (x.facts.bound <= 7 && x.facts.error <= 2) {
        facts.bound = exp(x.facts.bound);
        facts.error = x.facts.bound * x.facts.error + FUNCTION_ERROR;
        offer(g, hlo_unary(g->builder, HLO_EXP, x.at), facts);
    } else {
        offer(g, hlo_unary(g->builder, CHOOSE_FROM(g, unary), x.at), facts);
    }
}

static HloInstruction *random_comparison(Generator *g, Value x)
{
    bool is_float = type_is_float(type_of(x));
    if (is_float && one_in(g, 12))
        return hlo_unary(g->builder, HLO_IS_FINITE, x.at);
    HloCompare how = {choose(g, type_is_complex(type_of(x)) ? 2 : 6)};
    Value y = second_operand(g, x, NEED_EXACT);
    if (is_float && one_in(g, 6)) {
        how.total_order = true;
        x = coerce_value(g, x, NEED_BITS);
        y = coerce_value(g, y, NEED_BITS);
    }
    return BUILD(g, HLO_COMPARE, OPERANDS(x.at, y.at), .attributes.compare = how);
}

void step_compare(Generator *g, Value x)
{
    HloInstruction *predicate = random_comparison(g, x);
    if (one_in(g, 2)) {
        offer(g, predicate, (Facts){0});
        return;
    }
    Value y = obtain_value(g, x.at->shape, need_beside(x));
    offer(g, hlo_select(g->builder, predicate, x.at, y.at), facts_join(x.facts, y.facts));
}

/* The ops whose result is one of their operands. */
void step_select(Generator *g, Value x)
{
    Shape shape = x.at->shape;
    Value y = obtain_value(g, shape, need_beside(x));
    Facts facts = facts_join(x.facts, y.facts);
    if (type_is_complex(shape.type) || one_in(g, 3)) {
        Value predicate = obtain_value(g, shape_with_type(shape, TYPE_PRED), NEED_EXACT);
        offer(g, hlo_select(g->builder, predicate.at, x.at, y.at), facts);
        return;
    }
    facts.loose_nan = true;
    if (one_in(g, 3)) {
        Value z = obtain_value(g, shape, need_beside(x));
        offer(g, BUILD(g, HLO_CLAMP, OPERANDS(y.at, x.at, z.at)), facts_join(facts, z.facts));
    } else {
        offer(g, apply(g, one_in(g, 2) ? HLO_MINIMUM : HLO_MAXIMUM, x, y), facts);
    }
}

void step_convert(Generator *g, Value x)
{
    Value converted = convert_value(g, x, one_in(g, 3) ? g->type : choose_type(g));
    offer(g, converted.at, converted.facts);
}

static bool can_bitcast(Shape from, ElementType to)
{
    int old = type_bits(from.type), new = type_bits(to);
    if (to == TYPE_PRED || from.type == TYPE_PRED || type_is_complex(to) ||
        type_is_complex(from.type))
        return false;
    if (new <= old)
        return old % new == 0 && old / new <= 8;
    return from.rank > 0 && from.dims[from.rank - 1] * old == new;
}

void step_bitcast(Generator *g, Value x)
{
    ElementType type = choose(g, TYPE_C128 + 1);
    for (int i = 0; i <= TYPE_C128 && !can_bitcast(x.at->shape, type); i++)
        type = (type + 1) % (TYPE_C128 + 1);
    if (can_bitcast(x.at->shape, type) && size_of(x) <= g->budget)
        offer(g, hlo_bitcast(g->builder, x.at, type), (Facts){0});
    else
        offer(g, x.at, x.facts);
}

void step_complex(Generator *g, Value x)
{
    if (type_is_complex(type_of(x))) {
        offer(g, hlo_unary(g->builder, one_in(g, 2) ? HLO_IMAG : HLO_REAL, x.at), x.facts);
        return;
    }
    x = convert_value(g, x, type_of(x) == TYPE_F64 ? TYPE_F64 : TYPE_F32);
    Value y = obtain_value(g, x.at->shape, NEED_WHOLE);
    offer(g, apply(g, HLO_COMPLEX, x, y), facts_join(x.facts, y.facts));
}
