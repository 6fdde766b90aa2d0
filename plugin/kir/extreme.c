/* The smaller or larger of two floats, out of whichever ops the target has. */
#include "kir/notation.h"

static bool is_native(KirOp op, const KirValue *a, const KirValue *b)
{
    return kir_target_has(builder_of(a), op, a->type.lanes > b->type.lanes ? a->type : b->type);
}

/* MIN or MAX. Where the operands are equal or unordered, the comparison fails and gives `b`. */
static KirValue *by_comparison(KirOp op, KirValue *a, KirValue *b)
{
    if (is_native(op, a, b))
        return binary(op, a, b);
    return choose(op == KIR_MIN ? compare(KIR_LT, a, b) : compare(KIR_LT, b, a), a, b);
}

/* IEEE 754's extreme from MIN or MAX. A constant first operand usually settles what becomes of NaN
 * and of zeros, and otherwise both orders are combined. */
static KirValue *by_both_orders(KirOp op, KirValue *a, KirValue *b)
{
    if (b->op == KIR_CONSTANT) {
        KirValue *constant = b;
        b = a;
        a = constant;
    }
    double bound = a->op == KIR_CONSTANT ? kir_bits_to_float(a->type.scalar, a->bits) : NAN;
    KirValue *result = by_comparison(op, a, b);
    if (fabs(bound) >= ldexp(1, 1 - exponent_bias(a)))
        return result;
    if (a->op == KIR_CONSTANT && a->bits == 0)
        return op == KIR_MAX ? with_number(KIR_ADD, result, 0) : result;
    if (op == KIR_MIN)
        return binary(KIR_OR, result, by_comparison(op, b, a));
    KirValue *has_nan = compare(KIR_UNORDERED, a, b);
    return except(binary(KIR_AND, result, by_comparison(op, b, a)), has_nan, NAN);
}

KirValue *kir_extreme(KirBuilder *builder, KirOp op, KirValue *a, KirValue *b)
{
    if (op == KIR_MIN || op == KIR_MAX)
        return by_comparison(op, a, b);
    if (is_native(op, a, b))
        return kir_binary(builder, op, a, b);
    return by_both_orders(op == KIR_MINIMUM ? KIR_MIN : KIR_MAX, a, b);
}
