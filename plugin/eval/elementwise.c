/* The elementwise ops: those that work on an element's bits, and the way into the others. */
#include <math.h>
#include <string.h>

#include "eval/arithmetic.h"
#include "eval/ops.h"

enum { MOST_OPERANDS = 3 };

typedef enum { ORDER_LESS, ORDER_EQUAL, ORDER_GREATER, ORDER_NONE } Order;

static Order order_reals(double a, double b)
{
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : a == b ? ORDER_EQUAL : ORDER_NONE;
}

static Order order_elements(ElementType type, bool total_order, const void *lhs, const void *rhs)
{
    if (type_is_complex(type) || (type_is_float(type) && !total_order)) {
        double complex a = number_load_inexact(type, lhs), b = number_load_inexact(type, rhs);
        Order order = order_reals(creal(a), creal(b));
        return order == ORDER_EQUAL ? order_reals(cimag(a), cimag(b)) : order;
    }
    uint64_t a = number_order_key(type, lhs), b = number_order_key(type, rhs);
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : ORDER_EQUAL;
}

static bool compare(HloCompare how, ElementType type, const void *lhs, const void *rhs)
{
    Order order = order_elements(type, how.total_order, lhs, rhs);
    switch (how.direction) {
    case COMPARE_EQ: return order == ORDER_EQUAL;
    case COMPARE_NE: return order != ORDER_EQUAL;
    case COMPARE_LT: return order == ORDER_LESS;
    case COMPARE_LE: return order == ORDER_LESS || order == ORDER_EQUAL;
    case COMPARE_GT: return order == ORDER_GREATER;
    case COMPARE_GE: return order == ORDER_GREATER || order == ORDER_EQUAL;
    }
    hlo_op_missing(HLO_COMPARE, "the evaluator, for this direction");
}

/* Rounds the mantissa to nearest even, and then sends exponents out of range to zero or infinity.
 */
static uint64_t reduce_ieee_precision(const TypeInfo *info, uint64_t bits, int exponent_bits,
                                      int mantissa_bits)
{
    uint64_t sign = bits & (uint64_t)1 << (info->bits - 1), magnitude = bits ^ sign;
    uint64_t infinity = number_mask(info->exponent_bits) << info->mantissa_bits;
    if (magnitude > infinity)
        return bits;
    if (mantissa_bits < info->mantissa_bits) {
        int dropped = info->mantissa_bits - mantissa_bits;
        magnitude += (number_mask(dropped) >> 1) + (magnitude >> dropped & 1);
        magnitude &= ~number_mask(dropped);
    }
    if (exponent_bits < info->exponent_bits) {
        int64_t exponent = (int64_t)(magnitude >> info->mantissa_bits) - info->bias;
        int64_t largest = ((int64_t)1 << (exponent_bits - 1)) - 1;
        magnitude = exponent > largest ? infinity : exponent <= -largest ? 0 : magnitude;
    }
    return sign | magnitude;
}

static void reduce_precision(const HloInstruction *instruction, const void *operand, void *result)
{
    /* As in XLA, a smaller float is widened first, to f16 if that holds it. */
    ElementType type = instruction->shape.type, format = type;
    if (type_bits(type) < 16)
        format = type_is_unsigned_float(type) ? TYPE_F32 : TYPE_F16;
    uint64_t bits = 0;
    number_convert(type, operand, format, &bits);
    bits = reduce_ieee_precision(&type_table[format], bits,
                                 instruction->attributes.precision.exponent_bits,
                                 instruction->attributes.precision.mantissa_bits);
    number_convert(format, &bits, type, result);
}

static void arithmetic(HloOp op, ElementType type, const void *lhs, const void *rhs, void *result)
{
    Number a = number_load(type, lhs), b = rhs ? number_load(type, rhs) : a;
    if (type_is_float(type))
        a.real = eval_real_op(op, a.real, b.real);
    else if (type_is_complex(type))
        a.pair = eval_complex_op(op, a.pair, b.pair);
    else
        a.bits = eval_integer_op(op, type, a, b);
    number_store(type, result, a);
}

static void multiply_add(ElementType type, char *const *operands, char *result)
{
    double a = number_load(type, operands[0]).real, b = number_load(type, operands[1]).real;
    double c = number_load(type, operands[2]).real;
    number_store_inexact(type, result,
                         type == TYPE_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c));
}

/* Abs and negate touch only a float's sign, so subnormals and NaN payloads survive them. */
static void change_sign(HloOp op, ElementType type, const char *operand, char *result)
{
    const TypeInfo *info = &type_table[type];
    if (info->kind == KIND_COMPLEX) {
        ElementType part = type_real_part(type);
        if (op == HLO_ABS) {
            number_store_inexact(part, result, cabs(number_load_inexact(type, operand)));
        } else {
            change_sign(op, part, operand, result);
            change_sign(op, part, operand + type_size(part), result + type_size(part));
        }
    } else if (info->specials == SPECIALS_IEEE) {
        uint64_t bits = number_load_bits(type, operand), sign = (uint64_t)1 << (info->bits - 1);
        number_store_bits(type, result, op == HLO_ABS ? bits & ~sign : bits ^ sign);
    } else {
        arithmetic(op, type, operand, NULL, result);
    }
}

static void apply(const HloInstruction *instruction, char *const *operands, char *result)
{
    ElementType type = instruction->operands[0]->shape.type, result_type = instruction->shape.type;
    const char *a = operands[0], *b = operands[1], *c = operands[2];
    Number bounded;
    switch (instruction->op) {
    case HLO_ABS:
    case HLO_NEGATE: change_sign(instruction->op, type, a, result); break;
    case HLO_CLAMP:
        arithmetic(HLO_MAXIMUM, type, a, b, &bounded);
        arithmetic(HLO_MINIMUM, type, &bounded, c, result);
        break;
    case HLO_COMPARE: *result = compare(instruction->attributes.compare, type, a, b); break;
    case HLO_COMPLEX:
        memmove(result, a, type_size(type));
        memmove(result + type_size(type), b, type_size(type));
        break;
    case HLO_CONVERT:
    case HLO_REAL: number_convert(type, a, result_type, result); break;
    case HLO_FMA: multiply_add(type, operands, result); break;
    case HLO_IMAG:
        if (type_is_complex(type))
            memmove(result, a + type_size(result_type), type_size(result_type));
        else
            number_store_inexact(type, result, 0);
        break;
    case HLO_IS_FINITE: *result = isfinite(number_load(type, a).real) != 0; break;
    case HLO_REDUCE_PRECISION: reduce_precision(instruction, a, result); break;
    case HLO_SELECT: memmove(result, *a ? b : c, type_size(result_type)); break;
    default: arithmetic(instruction->op, type, a, b, result); break;
    }
}

void eval_elementwise(const HloInstruction *instruction, int64_t count, void *const *operands,
                      void *result)
{
    char *elements[MOST_OPERANDS] = {NULL}, *next_result = result;
    int sizes[MOST_OPERANDS] = {0}, operand_count = instruction->operand_count;
    for (int i = 0; i < operand_count; i++) {
        elements[i] = operands[i];
        sizes[i] = type_size(instruction->operands[i]->shape.type);
    }
    for (int64_t index = 0; index < count; index++) {
        apply(instruction, elements, next_result);
        next_result += type_size(instruction->shape.type);
        for (int i = 0; i < operand_count; i++)
            elements[i] += sizes[i];
    }
}
