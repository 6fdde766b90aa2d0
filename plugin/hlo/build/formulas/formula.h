/* Short names for writing elementwise mathematics as HLO. */
#pragma once

#include <math.h>

#include "hlo/build/builder.h"

typedef HloInstruction *Term;

typedef struct {
    HloBuilder *builder;
    Shape shape; /* of every number in the formula */
} Formula;

static inline Term number(const Formula *f, double value)
{
    return hlo_fill_float(f->builder, f->shape, value);
}

static inline Term integer(const Formula *f, int64_t value)
{
    return hlo_fill_integer(f->builder, f->shape, value);
}

static inline Term apply(const Formula *f, HloOp op, Term x)
{
    return hlo_unary(f->builder, op, x);
}

static inline Term combine(const Formula *f, HloOp op, Term a, Term b)
{
    return hlo_binary(f->builder, op, a, b);
}

static inline Term plus(const Formula *f, Term a, Term b)
{
    return combine(f, HLO_ADD, a, b);
}

static inline Term minus(const Formula *f, Term a, Term b)
{
    return combine(f, HLO_SUBTRACT, a, b);
}

static inline Term times(const Formula *f, Term a, Term b)
{
    return combine(f, HLO_MULTIPLY, a, b);
}

static inline Term over(const Formula *f, Term a, Term b)
{
    return combine(f, HLO_DIVIDE, a, b);
}

static inline Term shifted(const Formula *f, Term x, double offset)
{
    return plus(f, x, number(f, offset));
}

static inline Term scaled(const Formula *f, Term x, double factor)
{
    return times(f, x, number(f, factor));
}

static inline Term holds(const Formula *f, Term x, HloDirection direction, double bound)
{
    return hlo_compare(f->builder, direction, x, number(f, bound));
}

static inline Term choose(const Formula *f, Term condition, Term on_true, Term on_false)
{
    return hlo_select(f->builder, condition, on_true, on_false);
}

/* `value`, but for the constant `exception` where `condition` holds. */
static inline Term except(const Formula *f, Term value, Term condition, double exception)
{
    return choose(f, condition, number(f, exception), value);
}

/* The upper half of the product of two integers. */
Term multiply_high(const Formula *f, Term a, Term b);
/* In the order of NumPy's sort: the zeros are equal, and so are all NaNs, which come last. */
Term compare_weakly(HloBuilder *builder, HloDirection direction, Term a, Term b);

/* erfc, for f32 or f64. It is defined with its kin, in stablehlo/chlo_special.c. */
Term complementary_error(const Formula *f, Term x);
