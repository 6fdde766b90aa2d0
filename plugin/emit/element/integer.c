/* Integer arithmetic. It wraps, and where C would trap it gives XLA's values. */
#include "base/integer.h"
#include "emit/element/parts.h"

/* Processors have no vector division of 64-bit integers. But most of those are below 2^51, and then
 * a quotient is never so near a whole number that an f64 rounds to it. */
static KirValue *truncated_quotient(bool is_signed, KirValue *a, KirValue *b)
{
    enum { EXACT_BITS = 51 };
    KirOp op = is_signed ? KIR_DIV : KIR_UDIV;
    if (bit_width(a) < 64 || b->op == KIR_CONSTANT || (a->type.lanes == 1 && b->type.lanes == 1))
        return binary(op, a, b);
    KirBuilder *builder = builder_of(a);
    int64_t bias = is_signed ? INT64_C(1) << EXACT_BITS : 0;
    KirValue *bits = either(with_bits(KIR_ADD, a, bias), with_bits(KIR_ADD, b, bias));
    KirValue *is_large = invert(has_bits(with_bits(KIR_SHR, bits, EXACT_BITS + is_signed), 0));
    KirValue *result =
        kir_variable(builder, convert(divide(convert(a, KIR_F64), convert(b, KIR_F64)), KIR_I64));
    kir_if(builder, kir_any(builder, is_large));
    kir_write(builder, result, binary(op, a, b));
    kir_end(builder);
    return kir_read(builder, result);
}

/* Whether a value is unlikely to wait for the last trip of the loop at `depth`. */
static bool is_ready_early(const KirValue *value, int depth, int patience)
{
    if (value->block->depth < depth || value->op == KIR_LOAD)
        return true;
    bool is_ready = patience > 0 && kir_op_is(value->op, KIR_PURE);
    for (int i = 0; is_ready && i < COUNT_OF(value->operands) && value->operands[i]; i++)
        is_ready = is_ready_early(value->operands[i], depth, patience - 1);
    return is_ready;
}

/* A lone dividend that waits for the last trip need not wait for a division too. */
static bool suits_reciprocal(const KirValue *a, const KirValue *b)
{
    enum { PATIENCE = 3 };
    int depth = a->block->depth;
    return bit_width(a) == 64 && a->type.lanes == 1 && b->type.lanes == 1 &&
           b->op != KIR_CONSTANT && is_ready_early(b, depth, PATIENCE) &&
           !is_ready_early(a, depth, PATIENCE);
}

static KirValue *negate_where(KirValue *a, KirValue *sign)
{
    return subtract(binary(KIR_XOR, a, sign), sign);
}

/* A product with the reciprocal, rounded down, is the quotient or one less. */
static KirValue *divide_by_reciprocal(HloOp op, bool is_signed, KirValue *a, KirValue *b)
{
    KirValue *a_sign = is_signed ? with_bits(KIR_SAR, a, 63) : integer(a, 0);
    KirValue *b_sign = is_signed ? with_bits(KIR_SAR, b, 63) : integer(b, 0);
    KirValue *dividend = is_signed ? binary(KIR_MAX, a, negate(a)) : a,
             *divisor = negate_where(b, b_sign);
    KirValue *rough = binary(KIR_MUL_HIGH, dividend, binary(KIR_UDIV, integer(b, -1), divisor));
    KirValue *rest = subtract(dividend, multiply(rough, divisor));
    KirValue *is_short = compare(KIR_UNSIGNED_LE, divisor, rest);
    if (op == HLO_REMAINDER)
        return negate_where(choose(is_short, subtract(rest, divisor), rest), a_sign);
    KirValue *whole = choose(is_short, with_bits(KIR_ADD, rough, 1), rough);
    return choose(has_bits(b, 0), integer(a, -1),
                  negate_where(whole, binary(KIR_XOR, a_sign, b_sign)));
}

/* x / 0 is all ones, and the lowest number over -1 wraps to itself. */
static KirValue *quotient(bool is_signed, KirValue *a, KirValue *b)
{
    if (suits_reciprocal(a, b))
        return divide_by_reciprocal(HLO_DIVIDE, is_signed, a, b);
    KirValue *result = truncated_quotient(is_signed, a, b);
    if (is_signed)
        result = choose(has_bits(b, -1), negate(a), result);
    return choose(has_bits(b, 0), integer(a, -1), result);
}

static KirValue *remainder_of(bool is_signed, KirValue *a, KirValue *b)
{
    if (!is_signed && b->op == KIR_CONSTANT && !(b->bits & ((uint64_t)b->bits - 1)))
        return binary(KIR_AND, a, with_bits(KIR_SUB, b, 1));
    if (suits_reciprocal(a, b))
        return divide_by_reciprocal(HLO_REMAINDER, is_signed, a, b);
    /* Where the quotient is unspecified, the divisor is 0 or -1. */
    KirValue *rest = subtract(a, multiply(truncated_quotient(is_signed, a, b), b));
    return is_signed ? choose(has_bits(b, -1), integer(a, 0), rest) : rest;
}

static KirValue *raise_by_squaring(KirValue *base, KirValue *exponent)
{
    KirBuilder *builder = builder_of(base);
    if (exponent->op == KIR_CONSTANT) {
        KirValue *power = integer(base, 1);
        for (uint64_t bits = kir_unsigned_bits(base->type.scalar, exponent->bits); bits;
             bits /= 2) {
            power = bits % 2 ? multiply(power, base) : power;
            base = multiply(base, base);
        }
        return power;
    }
    int lanes = base->type.lanes > exponent->type.lanes ? base->type.lanes : exponent->type.lanes;
    KirValue *power = kir_variable(builder, kir_splat(builder, integer(base, 1), lanes));
    KirValue *squares = kir_variable(builder, base), *bits_left = kir_variable(builder, exponent);
    kir_loop(builder);
    KirValue *bits = kir_read(builder, bits_left);
    kir_break_if(builder, invert(kir_any(builder, invert(has_bits(bits, 0)))));
    KirValue *square = kir_read(builder, squares), *so_far = kir_read(builder, power);
    KirValue *is_even = has_bits(with_bits(KIR_AND, bits, 1), 0);
    kir_write(builder, power, choose(is_even, so_far, multiply(so_far, square)));
    kir_write(builder, squares, multiply(square, square));
    kir_write(builder, bits_left, with_bits(KIR_SHR, bits, 1));
    kir_end(builder);
    return kir_read(builder, power);
}

/* A negative power of anything but 1 or -1 is zero. */
static KirValue *power_of(bool is_signed, KirValue *base, KirValue *exponent)
{
    if (!is_signed)
        return raise_by_squaring(base, exponent);
    KirValue *is_negative = compare(KIR_LT, exponent, integer(base, 0));
    KirValue *power =
        raise_by_squaring(base, choose(is_negative, with_bits(KIR_AND, exponent, 1), exponent));
    KirValue *is_unit = either(has_bits(base, 1), has_bits(base, -1));
    return choose(both(is_negative, invert(is_unit)), integer(base, 0), power);
}

/* Sums of two bits, then of four, of eight, and so on. */
static KirValue *count_ones(KirValue *a, int bits)
{
    a = subtract(a, with_bits(KIR_AND, with_bits(KIR_SHR, a, 1), 0x5555555555555555));
    a = add(with_bits(KIR_AND, a, 0x3333333333333333),
            with_bits(KIR_AND, with_bits(KIR_SHR, a, 2), 0x3333333333333333));
    a = with_bits(KIR_AND, add(a, with_bits(KIR_SHR, a, 4)), 0x0f0f0f0f0f0f0f0f);
    for (int shift = 8; shift < bits; shift *= 2)
        a = add(a, with_bits(KIR_SHR, a, shift));
    return with_bits(KIR_AND, a, 0x7f);
}

static KirValue *count_leading_zeros(KirValue *a, int bits)
{
    for (int shift = 1; shift < bits; shift *= 2)
        a = either(a, with_bits(KIR_SHR, a, shift));
    return subtract(integer(a, bits), count_ones(a, bits));
}

/* A count of the width or more, as an unsigned number, shifts everything out. */
static KirValue *shift(HloOp op, Element a, KirValue *count)
{
    int bits = type_bits(a.type);
    if (op == HLO_SHIFT_RIGHT_ARITHMETIC) {
        KirValue *extended =
            type_kind(a.type) == KIND_SIGNED ? a.parts[0] : element_extend(a.parts[0], bits, true);
        return binary(KIR_SAR, extended, with_bits(KIR_UMIN, count, bits - 1));
    }
    KirValue *shifted = op == HLO_SHIFT_LEFT ? binary(KIR_SHL, a.parts[0], count)
                                             : binary(KIR_SHR, element_bits(a), count);
    return choose(compare(KIR_UNSIGNED_LT, count, integer(count, bits)), shifted,
                  integer(count, 0));
}

/* The ops whose result may need wrapping. */
static KirValue *unwrapped(HloOp op, Element lhs, KirValue *b)
{
    bool is_signed = type_kind(lhs.type) == KIND_SIGNED;
    KirValue *a = lhs.parts[0];
    switch (op) {
    case HLO_ABS: return is_signed ? binary(KIR_MAX, a, negate(a)) : a;
    case HLO_ADD: return add(a, b);
    case HLO_COUNT_LEADING_ZEROS:
        return count_leading_zeros(element_bits(lhs), type_bits(lhs.type));
    case HLO_DIVIDE: return quotient(is_signed, a, b);
    case HLO_MULTIPLY: return multiply(a, b);
    case HLO_NEGATE: return negate(a);
    case HLO_NOT: return invert(a);
    case HLO_POPCNT: return count_ones(element_bits(lhs), type_bits(lhs.type));
    case HLO_POWER: return power_of(is_signed, a, b);
    case HLO_SUBTRACT: return subtract(a, b);
    case HLO_SHIFT_LEFT:
    case HLO_SHIFT_RIGHT_ARITHMETIC:
    case HLO_SHIFT_RIGHT_LOGICAL: return shift(op, lhs, b);
    default: hlo_op_missing(op, "the kernels' integer arithmetic");
    }
}

Element element_integer_op(HloOp op, Element a, Element b)
{
    bool is_signed = type_kind(a.type) == KIND_SIGNED;
    KirValue *x = a.parts[0], *y = b.parts[0];
    switch (op) {
    case HLO_AND: return element_of(a.type, binary(KIR_AND, x, y));
    case HLO_OR: return element_of(a.type, binary(KIR_OR, x, y));
    case HLO_XOR: return element_of(a.type, binary(KIR_XOR, x, y));
    case HLO_MAXIMUM: return element_of(a.type, binary(is_signed ? KIR_MAX : KIR_UMAX, x, y));
    case HLO_MINIMUM: return element_of(a.type, binary(is_signed ? KIR_MIN : KIR_UMIN, x, y));
    case HLO_REMAINDER: return element_of(a.type, remainder_of(is_signed, x, y));
    case HLO_SIGN:
        return element_of(a.type, is_signed ? with_bits(KIR_MAX, with_bits(KIR_MIN, x, 1), -1)
                                            : with_bits(KIR_UMIN, x, 1));
    default: return element_wrap(a.type, unwrapped(op, a, y));
    }
}
