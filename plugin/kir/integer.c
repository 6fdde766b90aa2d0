/* Rewrites of integer arithmetic: sums regrouped by how often their terms change, and products and
 * quotients by constants made cheap. */
#include "base/integer.h"
#include "kir/rewrite.h"

static int width_of(const KirValue *value)
{
    return 8 * kir_scalar_size(value->type.scalar);
}

static bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* Only a one-lane i64 can be part of an address, where adding a constant is free. */
static bool may_be_address(const KirValue *value)
{
    return value->type.scalar == KIR_I64 && value->type.lanes == 1;
}

static KirValue *with_constant(KirBuilder *builder, KirOp op, KirValue *a, uint64_t b)
{
    return kir_intern_binary(builder, op, a, kir_uniform(builder, a->type, (int64_t)b));
}

/* Sums. They are kept as ((outer terms + inner terms) + constant). */

static KirValue *take_constant(KirValue *value, uint64_t *constant)
{
    int64_t bits;
    if (!kir_match_constant(value, KIR_ADD, &bits))
        return value;
    *constant += (uint64_t)bits;
    return value->operands[0];
}

static KirValue *add_constant(KirBuilder *builder, KirValue *a, uint64_t constant)
{
    a = take_constant(a, &constant);
    if (kir_normal_bits(a->type.scalar, (int64_t)constant) == 0)
        return a;
    return with_constant(builder, KIR_ADD, a, constant);
}

/* The terms of a sum that stand outside some level, and the others. Either may be missing. */
typedef struct {
    KirValue *outer, *inner;
} Regrouping;

static Regrouping split_terms(const KirBuilder *builder, KirValue *value, int level)
{
    if (kir_level(builder, value) < level)
        return (Regrouping){value, NULL};
    for (int i = 0; value->op == KIR_ADD && i < 2; i++)
        if (kir_level(builder, value->operands[i]) < level)
            return (Regrouping){value->operands[i], value->operands[1 - i]};
    return (Regrouping){NULL, value};
}

static KirValue *join(KirBuilder *builder, KirValue *a, KirValue *b)
{
    return a && b ? kir_intern_binary(builder, KIR_ADD, a, b) : a ? a : b;
}

/* Each step of the recursion leaves a loop. */
static KirValue *add_terms(KirBuilder *builder, KirValue *a, KirValue *b)
{
    int level = (int)max_int(kir_level(builder, a), kir_level(builder, b));
    Regrouping left = split_terms(builder, a, level), right = split_terms(builder, b, level);
    KirValue *outer = left.outer ? left.outer : right.outer;
    if (left.outer && right.outer)
        outer = kir_binary(builder, KIR_ADD, left.outer, right.outer);
    /* Elsewhere than in an address, regrouping pays only if it moves an addition outward. */
    else if (!may_be_address(a))
        return join(builder, a, b);
    return join(builder, outer, join(builder, left.inner, right.inner));
}

static KirValue *add(KirBuilder *builder, KirValue *a, KirValue *b)
{
    if (b->op == KIR_CONSTANT)
        return add_constant(builder, a, (uint64_t)b->bits);
    if (!may_be_address(a))
        return add_terms(builder, a, b);
    uint64_t constant = 0;
    a = take_constant(a, &constant);
    b = take_constant(b, &constant);
    return add_constant(builder, add_terms(builder, a, b), constant);
}

static KirValue *subtract(KirBuilder *builder, KirValue *a, KirValue *b)
{
    if (b->op == KIR_CONSTANT)
        return add_constant(builder, a, -(uint64_t)b->bits);
    uint64_t plus = 0, minus = 0;
    if (may_be_address(a)) {
        a = take_constant(a, &plus);
        b = take_constant(b, &minus);
        if (a->op == KIR_CONSTANT) {
            plus += (uint64_t)a->bits;
            a = kir_uniform(builder, a->type, 0);
        }
    }
    KirValue *difference;
    if (a == b)
        difference = kir_uniform(builder, a->type, 0);
    else if (a->op == KIR_ADD && (a->operands[0] == b || a->operands[1] == b))
        difference = a->operands[a->operands[0] == b];
    else
        difference = kir_intern_binary(builder, KIR_SUB, a, b);
    return add_constant(builder, difference, plus - minus);
}

/* Products */

static KirValue *scale(KirBuilder *builder, KirValue *a, uint64_t factor)
{
    int64_t inner;
    if (a->op == KIR_ADD && may_be_address(a)) {
        Regrouping terms = split_terms(builder, a, kir_level(builder, a));
        if (a->operands[1]->op == KIR_CONSTANT)
            terms = (Regrouping){a->operands[1], a->operands[0]};
        if (terms.outer && factor != 1)
            return kir_binary(builder, KIR_ADD, scale(builder, terms.outer, factor),
                              scale(builder, terms.inner, factor));
    } else if (kir_match_constant(a, KIR_MUL, &inner)) {
        factor *= (uint64_t)inner;
        a = a->operands[0];
    } else if (kir_match_constant(a, KIR_SHL, &inner)) {
        factor <<= inner & (width_of(a) - 1);
        a = a->operands[0];
    } else if (!may_be_address(a) && kir_match_constant(a, KIR_SHR, &inner) &&
               factor == (uint64_t)1 << inner) {
        return kir_binary_integer(builder, KIR_AND, a->operands[0], (int64_t)-factor);
    }
    factor = kir_unsigned_bits(a->type.scalar, (int64_t)factor);
    if (factor <= 1)
        return factor ? a : kir_uniform(builder, a->type, 0);
    if (is_power_of_two(factor))
        return with_constant(builder, KIR_SHL, a, (uint64_t)__builtin_ctzll(factor));
    if (kir_normal_bits(a->type.scalar, (int64_t)factor) == -1)
        return kir_intern_binary(builder, KIR_SUB, kir_uniform(builder, a->type, 0), a);
    return with_constant(builder, KIR_MUL, a, factor);
}

/* Long multiplication in half-width digits, for a target without the op. */
static KirValue *multiply_high(KirBuilder *builder, KirValue *a, KirValue *b)
{
    if (kir_target_has(builder, KIR_MUL_HIGH, a->type))
        return kir_intern_binary(builder, KIR_MUL_HIGH, a, b);
    int half = width_of(a) / 2;
    int64_t mask = ((int64_t)1 << half) - 1;
    KirValue *a0 = kir_binary_integer(builder, KIR_AND, a, mask);
    KirValue *a1 = kir_binary_integer(builder, KIR_SHR, a, half);
    KirValue *b0 = kir_binary_integer(builder, KIR_AND, b, mask);
    KirValue *b1 = kir_binary_integer(builder, KIR_SHR, b, half);

    KirValue *low = kir_binary(builder, KIR_MUL, a0, b0);
    KirValue *middle = kir_binary(builder, KIR_MUL, a1, b0);
    middle = join(builder, middle, kir_binary_integer(builder, KIR_SHR, low, half));
    KirValue *other = kir_binary(builder, KIR_MUL, a0, b1);
    other = join(builder, other, kir_binary_integer(builder, KIR_AND, middle, mask));
    KirValue *high = kir_binary(builder, KIR_MUL, a1, b1);
    high = join(builder, high, kir_binary_integer(builder, KIR_SHR, middle, half));
    return join(builder, high, kir_binary_integer(builder, KIR_SHR, other, half));
}

/* Quotients, by Granlund and Montgomery's method: a product with a rounded-up reciprocal. */

/* For dividends up to 2^`dividend_bits`. The divisor is not a power of two. */
static KirValue *multiply_by_reciprocal(KirBuilder *builder, KirValue *a, uint64_t divisor,
                                        int dividend_bits)
{
    int width = width_of(a), shift = 63 - __builtin_clzll(divisor);
    unsigned __int128 power = (unsigned __int128)1 << (width + shift);
    uint64_t reciprocal = (uint64_t)(power / divisor),
             excess = divisor - (uint64_t)(power % divisor);
    if (dividend_bits < width || excess <= (uint64_t)1 << shift) {
        KirValue *high = kir_binary_integer(builder, KIR_MUL_HIGH, a, (int64_t)(reciprocal + 1));
        return kir_binary_integer(builder, KIR_SHR, high, shift);
    }
    /* The reciprocal needs one more bit than there is. Its leading one is added separately. */
    uint64_t longer = 2 * reciprocal + (divisor - excess >= excess) + 1;
    KirValue *high = kir_binary_integer(builder, KIR_MUL_HIGH, a, (int64_t)longer);
    KirValue *half = kir_binary_integer(builder, KIR_SHR, kir_binary(builder, KIR_SUB, a, high), 1);
    return kir_binary_integer(builder, KIR_SHR, join(builder, half, high), shift);
}

/* The same for a signed dividend, whose sign is spread over `sign`. The unsigned product takes a
 * negative one for 2^width more than it is. Such a quotient comes out one too low. */
static KirValue *floor_by_reciprocal(KirBuilder *builder, KirValue *a, KirValue *sign,
                                     uint64_t divisor)
{
    int shift = 63 - __builtin_clzll(divisor);
    int64_t reciprocal =
        (int64_t)(uint64_t)(((unsigned __int128)1 << (width_of(a) + shift)) / divisor + 1);
    KirValue *high = kir_binary_integer(builder, KIR_MUL_HIGH, a, reciprocal);
    high =
        kir_binary(builder, KIR_SUB, high, kir_binary_integer(builder, KIR_AND, sign, reciprocal));
    return kir_binary_integer(builder, KIR_SAR, high, shift);
}

/* A cheap look, which covers loop counters and what is usually derived from them. */
static bool is_nonnegative(const KirValue *value, int patience)
{
    int64_t bits;
    if (patience == 0)
        return false;
    switch (value->op) {
    case KIR_CONSTANT: return value->bits >= 0;
    case KIR_RANGE_BEGIN:
    case KIR_RANGE_END:
    case KIR_ZERO_EXTEND: return true;
    case KIR_SHR: return kir_is_constant(value->operands[1], &bits) && bits > 0;
    case KIR_FOR: return value->bits > 0 && is_nonnegative(value->operands[0], patience - 1);
    case KIR_LOAD: return value->access.size < 4 && !value->access.is_signed;
    case KIR_AND:
    case KIR_MAX:
        return is_nonnegative(value->operands[1], patience - 1) ||
               is_nonnegative(value->operands[0], patience - 1);
    default: return false;
    }
}

static KirValue *divide_unsigned(KirBuilder *builder, KirValue *a, uint64_t divisor)
{
    if (is_power_of_two(divisor))
        return kir_binary_integer(builder, KIR_SHR, a, __builtin_ctzll(divisor));
    return multiply_by_reciprocal(builder, a, divisor, width_of(a) - is_nonnegative(a, 3));
}

static KirValue *divide_signed(KirBuilder *builder, KirValue *a, int64_t divisor)
{
    uint64_t magnitude = divisor < 0 ? -(uint64_t)divisor : (uint64_t)divisor;
    KirValue *quotient;
    if (magnitude == 1 || is_nonnegative(a, 3)) {
        quotient = divide_unsigned(builder, a, magnitude);
    } else {
        KirValue *sign = kir_binary_integer(builder, KIR_SAR, a, width_of(a) - 1);
        if (is_power_of_two(magnitude)) {
            KirValue *bias = kir_binary_integer(builder, KIR_AND, sign, (int64_t)(magnitude - 1));
            quotient = kir_binary_integer(builder, KIR_SAR, join(builder, a, bias),
                                          __builtin_ctzll(magnitude));
        } else {
            quotient = kir_binary(builder, KIR_SUB,
                                  floor_by_reciprocal(builder, a, sign, magnitude), sign);
        }
    }
    return divisor < 0 ? kir_negate(builder, quotient) : quotient;
}

/* Shifts and bounds */

static KirValue *shift_right(KirBuilder *builder, KirOp op, KirValue *a, int64_t count)
{
    int width = width_of(a);
    int64_t inner;
    if (count == 0)
        return a;
    if (op == KIR_SHR && kir_match_constant(a, KIR_SHL, &inner) && inner == count)
        return kir_binary_integer(builder, KIR_AND, a->operands[0],
                                  (int64_t)(UINT64_MAX >> (64 - width + count)));
    if (kir_match_constant(a, op, &inner) && inner + count < width)
        return with_constant(builder, op, a->operands[0], (uint64_t)(inner + count));
    return with_constant(builder, op, a, (uint64_t)count);
}

static KirValue *rotate(KirBuilder *builder, KirValue *a, int64_t count)
{
    if (kir_target_has(builder, KIR_ROTATE, a->type))
        return with_constant(builder, KIR_ROTATE, a, (uint64_t)count);
    KirValue *left = with_constant(builder, KIR_SHL, a, (uint64_t)count);
    KirValue *right = with_constant(builder, KIR_SHR, a, (uint64_t)(width_of(a) - count));
    return kir_intern_binary(builder, KIR_OR, left, right);
}

static KirValue *rewrite_with_constant(KirBuilder *builder, KirOp op, KirValue *a, int64_t b)
{
    int64_t count = b & (width_of(a) - 1), lowest = kir_sign_bit(a->type.scalar);
    switch (op) {
    case KIR_MUL: return scale(builder, a, (uint64_t)b);
    case KIR_SHL: return scale(builder, a, (uint64_t)1 << count);
    case KIR_SHR:
    case KIR_SAR: return shift_right(builder, op, a, count);
    case KIR_ROTATE: return rotate(builder, a, count);
    case KIR_DIV: return b ? divide_signed(builder, a, b) : a;
    case KIR_UDIV: return b ? divide_unsigned(builder, a, kir_unsigned_bits(a->type.scalar, b)) : a;
    case KIR_MIN: return b == ~lowest ? a : NULL;
    case KIR_MAX: return b == lowest || (b <= 0 && is_nonnegative(a, 3)) ? a : NULL;
    case KIR_UMIN: return b == -1 ? a : NULL;
    case KIR_UMAX: return b == 0 ? a : NULL;
    default: return NULL;
    }
}

KirValue *kir_rewrite_integer(KirBuilder *builder, KirOp op, KirValue *a, KirValue *b)
{
    switch (op) {
    case KIR_ADD: return add(builder, a, b);
    case KIR_SUB: return subtract(builder, a, b);
    case KIR_MUL_HIGH: return multiply_high(builder, a, b);
    case KIR_MIN:
    case KIR_MAX:
    case KIR_UMIN:
    case KIR_UMAX:
        if (a == b)
            return a;
        break;
    default: break;
    }
    KirValue *simpler =
        b->op == KIR_CONSTANT ? rewrite_with_constant(builder, op, a, b->bits) : NULL;
    return simpler ? simpler : kir_intern_binary(builder, op, a, b);
}
