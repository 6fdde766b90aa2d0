/* Short names for writing formulas in kernel IR. A value knows its builder, so they take none. */
#pragma once

#include <math.h>

#include "kir/builder.h"
#include "kir/fold.h"

static inline KirBuilder *builder_of(const KirValue *a)
{
    return a->block->builder;
}

static inline bool is_single(const KirValue *a)
{
    return a->type.scalar == KIR_F32;
}

static inline int bit_width(const KirValue *a)
{
    return 8 * kir_scalar_size(a->type.scalar);
}

/* How many bits of a float follow its exponent, and that exponent's bias. */
static inline int mantissa_width(const KirValue *a)
{
    return is_single(a) ? 23 : 52;
}

static inline int exponent_bias(const KirValue *a)
{
    return is_single(a) ? 127 : 1023;
}

/* Constants of the same scalar type as `like` */

static inline KirValue *number(const KirValue *like, double value)
{
    return kir_float(builder_of(like), like->type.scalar, value);
}

static inline KirValue *integer(const KirValue *like, int64_t bits)
{
    return kir_constant_bits(builder_of(like), like->type.scalar, bits);
}

/* Arithmetic */

static inline KirValue *unary(KirOp op, KirValue *a)
{
    return kir_unary(builder_of(a), op, a);
}

static inline KirValue *binary(KirOp op, KirValue *a, KirValue *b)
{
    return kir_binary(builder_of(a), op, a, b);
}

static inline KirValue *with_bits(KirOp op, KirValue *a, int64_t bits)
{
    return kir_binary_integer(builder_of(a), op, a, bits);
}

static inline KirValue *with_number(KirOp op, KirValue *a, double value)
{
    return binary(op, a, number(a, value));
}

static inline KirValue *add(KirValue *a, KirValue *b)
{
    return binary(KIR_ADD, a, b);
}

static inline KirValue *subtract(KirValue *a, KirValue *b)
{
    return binary(KIR_SUB, a, b);
}

static inline KirValue *multiply(KirValue *a, KirValue *b)
{
    return binary(KIR_MUL, a, b);
}

static inline KirValue *divide(KirValue *a, KirValue *b)
{
    return binary(KIR_DIV, a, b);
}

static inline KirValue *reciprocal(KirValue *a)
{
    return divide(number(a, 1), a);
}

static inline KirValue *negate(KirValue *a)
{
    return kir_negate(builder_of(a), a);
}

/* a * b + c */
static inline KirValue *multiply_add(KirValue *a, KirValue *b, KirValue *c)
{
    return kir_ternary(builder_of(a), KIR_FMA, a, b, c);
}

/* a * b - c */
static inline KirValue *multiply_subtract(KirValue *a, KirValue *b, KirValue *c)
{
    return kir_ternary(builder_of(a), KIR_FMS, a, b, c);
}

/* c - a * b */
static inline KirValue *subtract_product(KirValue *c, KirValue *a, KirValue *b)
{
    return kir_ternary(builder_of(a), KIR_FNMA, a, b, c);
}

static inline KirValue *extreme(KirOp op, KirValue *a, KirValue *b)
{
    return kir_extreme(builder_of(a), op, a, b);
}

/* These three keep a NaN. */
static inline KirValue *at_least(KirValue *a, double low)
{
    return extreme(KIR_MAXIMUM, a, number(a, low));
}

static inline KirValue *at_most(KirValue *a, double high)
{
    return extreme(KIR_MINIMUM, a, number(a, high));
}

static inline KirValue *between(KirValue *a, double low, double high)
{
    return at_most(at_least(a, low), high);
}

/* A subnormal becomes the zero that arithmetic takes it for. */
static inline KirValue *flushed(KirValue *a)
{
    return kir_flush(builder_of(a), a);
}

/* Libraries look at their operands' bits, so they must not see a subnormal. */
static inline KirValue *library(KirLibraryFunction function, KirValue *a, KirValue *b)
{
    return kir_call(builder_of(a), function, flushed(a), b ? flushed(b) : NULL);
}

/* Signs and bits of floats */

static inline KirValue *magnitude(KirValue *a)
{
    return with_bits(KIR_AND, a, ~kir_sign_bit(a->type.scalar));
}

static inline KirValue *sign_bit(KirValue *a)
{
    return with_bits(KIR_AND, a, kir_sign_bit(a->type.scalar));
}

/* `a`, negated if `b` is negative. */
static inline KirValue *times_sign(KirValue *a, KirValue *b)
{
    return binary(KIR_XOR, a, sign_bit(b));
}

static inline KirValue *convert(KirValue *a, KirScalar scalar)
{
    return kir_cast(builder_of(a), KIR_CONVERT, a, scalar);
}

static inline KirValue *as_bits(KirValue *a)
{
    return kir_cast(builder_of(a), KIR_BITCAST, a, bit_width(a) == 32 ? KIR_I32 : KIR_I64);
}

static inline KirValue *as_float(KirValue *a)
{
    return kir_cast(builder_of(a), KIR_BITCAST, a, bit_width(a) == 32 ? KIR_F32 : KIR_F64);
}

/* Predicates */

static inline KirValue *compare(KirCondition condition, KirValue *a, KirValue *b)
{
    return kir_compare(builder_of(a), condition, a, b);
}

static inline KirValue *is_below(KirValue *a, double limit)
{
    return compare(KIR_LT, a, number(a, limit));
}

static inline KirValue *is_above(KirValue *a, double limit)
{
    return compare(KIR_LT, number(a, limit), a);
}

static inline KirValue *is_equal(KirValue *a, double value)
{
    return compare(KIR_EQ, a, number(a, value));
}

static inline KirValue *has_bits(KirValue *a, int64_t bits)
{
    return compare(KIR_EQ, a, integer(a, bits));
}

static inline KirValue *is_nan(KirValue *a)
{
    return compare(KIR_UNORDERED, a, a);
}

static inline KirValue *is_infinite(KirValue *a)
{
    return is_equal(magnitude(a), INFINITY);
}

static inline KirValue *is_finite(KirValue *a)
{
    return is_below(magnitude(a), INFINITY);
}

static inline KirValue *both(KirValue *a, KirValue *b)
{
    return binary(KIR_AND, a, b);
}

static inline KirValue *either(KirValue *a, KirValue *b)
{
    return binary(KIR_OR, a, b);
}

static inline KirValue *invert(KirValue *a)
{
    return kir_not(builder_of(a), a);
}

static inline KirValue *choose(KirValue *predicate, KirValue *on_true, KirValue *on_false)
{
    return kir_select(builder_of(predicate), predicate, on_true, on_false);
}

/* `a`, but `value` where `predicate` holds. */
static inline KirValue *except(KirValue *a, KirValue *predicate, double value)
{
    return choose(predicate, number(a, value), a);
}
