/* The identities of unary and binary ops. Floats have few: x + 0 is not x when x is -0, and x * 0
 * is not 0. Complex numbers have fewer, because multiplying by one can turn an infinity into NaN.
 */
#include <math.h>

#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

static bool is_constant_splat(HloInstruction *value)
{
    value = match_splat(value);
    return value && value->op == HLO_CONSTANT;
}

static bool is_all_ones(HloInstruction *value)
{
    ElementType type = value->shape.type;
    if (type == TYPE_U64)
        return is_constant_splat(value) &&
               literal_get_integer(match_splat(value)->attributes.literal, 0) == -1;
    return match_number(value, type_kind(type) == KIND_SIGNED ? -1 : range_of_type(type).high);
}

static HloInstruction *simplify_unary(HloBuilder *builder, HloInstruction *instruction)
{
    HloInstruction *operand = instruction->operands[0];
    ElementType type = operand->shape.type;
    bool is_repeated = operand->op == instruction->op;
    switch (instruction->op) {
    case HLO_NEGATE:
    case HLO_NOT: return is_repeated ? operand->operands[0] : NULL;
    case HLO_ABS: return is_repeated || type_kind(type) == KIND_UNSIGNED ? operand : NULL;
    case HLO_REAL:
        if (!type_is_complex(type))
            return operand;
        return operand->op == HLO_COMPLEX ? operand->operands[0] : NULL;
    case HLO_IMAG:
        if (!type_is_complex(type))
            return hlo_fill_float(builder, instruction->shape, 0);
        return operand->op == HLO_COMPLEX ? operand->operands[1] : NULL;
    case HLO_REDUCE_PRECISION:
        if (type_table[type].specials == SPECIALS_IEEE &&
            instruction->attributes.precision.exponent_bits >= type_table[type].exponent_bits &&
            instruction->attributes.precision.mantissa_bits >= type_table[type].mantissa_bits)
            return operand;
        return NULL;
    default: return NULL;
    }
}

static HloInstruction *simplify_bits(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                                     HloInstruction *rhs)
{
    if (lhs == rhs)
        return op == HLO_XOR ? build_zeros(builder, lhs->shape) : lhs;
    if (match_number(rhs, 0))
        return op == HLO_AND ? rhs : lhs;
    if (op != HLO_XOR && is_all_ones(rhs))
        return op == HLO_AND ? lhs : rhs;
    return NULL;
}

/* Dividing what cannot be negative by a constant. */
static HloInstruction *simplify_division(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                                         int64_t divisor)
{
    if (divisor == 1)
        return op == HLO_DIVIDE ? lhs : build_zeros(builder, lhs->shape);
    Range range;
    bool is_bounded = range_of(lhs, &range);
    if (divisor <= 0 || (is_bounded && range.low < 0))
        return NULL;
    if (is_bounded && range.high < divisor)
        return op == HLO_DIVIDE ? build_zeros(builder, lhs->shape) : lhs;
    if (divisor & (divisor - 1))
        return NULL;
    if (op == HLO_REMAINDER)
        return build_with_constant(builder, HLO_AND, lhs, divisor - 1);
    return build_with_constant(builder, HLO_SHIFT_RIGHT_LOGICAL, lhs, __builtin_ctzll(divisor));
}

static HloInstruction *simplify_extreme(HloOp op, HloInstruction *lhs, HloInstruction *rhs)
{
    Range a, b;
    if (!range_of(lhs, &a) || !range_of(rhs, &b) || (a.low < b.high && b.low < a.high))
        return NULL;
    return (a.low >= b.high) == (op == HLO_MAXIMUM) ? lhs : rhs;
}

static bool shifts_everything_out(HloInstruction *value, int64_t shift)
{
    Range range;
    return shift > 0 && shift < 64 && value->shape.type == TYPE_U64 && range_of(value, &range) &&
           range.high >> shift == 0;
}

static HloInstruction *simplify_integer(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                                        HloInstruction *rhs)
{
    if (op == HLO_MAXIMUM || op == HLO_MINIMUM)
        return simplify_extreme(op, lhs, rhs);
    if (op == HLO_SUBTRACT && lhs == rhs)
        return build_zeros(builder, lhs->shape);
    int64_t constant;
    if (!match_integer(rhs, &constant))
        return NULL;
    if (op == HLO_MULTIPLY && (constant == 0 || constant == 1))
        return constant ? lhs : rhs;
    if ((op == HLO_ADD || op == HLO_MULTIPLY) && lhs->op == op &&
        is_constant_splat(lhs->operands[1]))
        return hlo_binary(builder, op, lhs->operands[0],
                          hlo_binary(builder, op, lhs->operands[1], rhs));
    switch (op) {
    case HLO_SHIFT_RIGHT_LOGICAL:
        if (shifts_everything_out(lhs, constant))
            return build_zeros(builder, lhs->shape);
        return constant == 0 ? lhs : NULL;
    case HLO_ADD:
    case HLO_SUBTRACT:
    case HLO_SHIFT_LEFT:
    case HLO_SHIFT_RIGHT_ARITHMETIC: return constant == 0 ? lhs : NULL;
    case HLO_DIVIDE:
    case HLO_REMAINDER: return simplify_division(builder, op, lhs, constant);
    default: return NULL;
    }
}

/* A power of two has an exact reciprocal, provided that both are normal numbers of the type. */
static bool has_exact_reciprocal(ElementType type, double value)
{
    int exponent;
    return isfinite(value) && fabs(frexp(value, &exponent)) == 0.5 &&
           exponent - 1 < type_table[type].bias - 1 && 1 - exponent < type_table[type].bias - 1 &&
           type_bits(type) >= 16;
}

/* A sum with a term of +0 is never -0. */
static bool is_sum_from_zero(const HloInstruction *value)
{
    bool is_sum = value->op == HLO_ADD ||
                  (value->op == HLO_REDUCE && match_reducer_op(value->callees[0]) == HLO_ADD);
    return is_sum && match_number(value->operands[1], 0);
}

static HloInstruction *simplify_float(HloBuilder *builder, HloOp op, HloInstruction *lhs,
                                      HloInstruction *rhs)
{
    if (op == HLO_ADD && rhs->op == HLO_NEGATE && type_bits(lhs->shape.type) >= 16)
        return hlo_binary(builder, HLO_SUBTRACT, lhs, rhs->operands[0]);
    double constant;
    if (!match_float(rhs, &constant))
        return NULL;
    switch (op) {
    case HLO_ADD: return constant == 0 && (signbit(constant) || is_sum_from_zero(lhs)) ? lhs : NULL;
    case HLO_SUBTRACT: return constant == 0 && !signbit(constant) ? lhs : NULL;
    case HLO_MULTIPLY: return constant == 1 ? lhs : NULL;
    case HLO_MAXIMUM: return constant == -INFINITY ? lhs : NULL;
    case HLO_MINIMUM: return constant == INFINITY ? lhs : NULL;
    case HLO_DIVIDE:
        if (!has_exact_reciprocal(lhs->shape.type, constant))
            return NULL;
        return hlo_binary(builder, HLO_MULTIPLY, lhs,
                          hlo_fill_float(builder, lhs->shape, 1 / constant));
    default: return NULL;
    }
}

static HloInstruction *simplify_power(HloBuilder *builder, HloInstruction *base,
                                      HloInstruction *exponent)
{
    if (match_number(exponent, 0))
        return hlo_fill_integer(builder, base->shape, 1);
    if (match_number(exponent, 1))
        return base;
    if (match_number(exponent, 2))
        return hlo_binary(builder, HLO_MULTIPLY, base, base);
    if (match_number(exponent, -1) && type_is_float(base->shape.type))
        return hlo_binary(builder, HLO_DIVIDE, hlo_fill_integer(builder, base->shape, 1), base);
    return NULL;
}

static HloInstruction *simplify_clamp(HloInstruction *const *operands)
{
    Range low, value, high;
    if (range_of(operands[0], &low) && range_of(operands[1], &value) &&
        range_of(operands[2], &high) && range_within(value, (Range){low.high, high.low}))
        return operands[1];
    return NULL;
}

HloInstruction *simplify_arithmetic(HloBuilder *builder, HloInstruction *instruction)
{
    HloOp op = instruction->op;
    HloInstruction **operands = instruction->operands;
    /* With no sign, negating gives NaN, as flushing does with no zero. So no identity holds. */
    if (type_is_unsigned_float(instruction->shape.type))
        return NULL;
    if (instruction->operand_count == 1)
        return simplify_unary(builder, instruction);
    if (instruction->operand_count == 3)
        return op == HLO_CLAMP ? simplify_clamp(operands) : NULL;

    HloInstruction *lhs = operands[0], *rhs = operands[1];
    ElementType type = lhs->shape.type;
    if (type_is_complex(type))
        return NULL;
    if (hlo_op_is(op, COMMUTATIVE) && is_constant_splat(lhs) && !is_constant_splat(rhs)) {
        operands[0] = rhs;
        operands[1] = lhs;
        lhs = operands[0];
        rhs = operands[1];
    }
    switch (op) {
    case HLO_AND:
    case HLO_OR:
    case HLO_XOR: return simplify_bits(builder, op, lhs, rhs);
    case HLO_POWER: return simplify_power(builder, lhs, rhs);
    case HLO_COMPLEX:
        if (lhs->op == HLO_REAL && rhs->op == HLO_IMAG && lhs->operands[0] == rhs->operands[0])
            return lhs->operands[0];
        return NULL;
    default: break;
    }
    if ((op == HLO_MAXIMUM || op == HLO_MINIMUM) && lhs == rhs)
        return lhs;
    if (type_is_float(type))
        return simplify_float(builder, op, lhs, rhs);
    return type_is_integer(type) ? simplify_integer(builder, op, lhs, rhs) : NULL;
}
