/* Inverse trigonometric and hyperbolic functions of complex numbers, after Kahan's "Branch Cuts for
 * Complex Elementary Functions". The sign of a zero picks the side of a cut. */
#include "hlo/build/formulas/formula.h"
#include "import/stablehlo/convert/convert.h"

typedef struct {
    Term x, y;
} ComplexTerm;

static ComplexTerm parts(const Formula *f, Term z)
{
    return (ComplexTerm){apply(f, HLO_REAL, z), apply(f, HLO_IMAG, z)};
}

static ComplexTerm apply_complex(const Formula *f, HloOp op, ComplexTerm z)
{
    return parts(f, apply(f, op, combine(f, HLO_COMPLEX, z.x, z.y)));
}

/* Reflecting in the diagonal turns asin into asinh, and atanh into atan. */
static ComplexTerm reflected(ComplexTerm z)
{
    return (ComplexTerm){z.y, z.x};
}

static Term with_sign_of(const Formula *f, Term value, Term sign)
{
    Term bits = hlo_bitcast(f->builder, sign, type_integer(type_bits(f->shape.type), true));
    Term negative =
        hlo_compare(f->builder, COMPARE_LT, bits, hlo_fill_integer(f->builder, bits->shape, 0));
    Term size = apply(f, HLO_ABS, value);
    return choose(f, negative, apply(f, HLO_NEGATE, size), size);
}

/* So large that 1 is lost beside it, while its square may overflow. */
static Term is_large(const Formula *f, ComplexTerm z)
{
    double large = ldexp(1, type_table[f->shape.type].mantissa_bits);
    return combine(f, HLO_OR, holds(f, apply(f, HLO_ABS, z.x), COMPARE_GT, large),
                   holds(f, apply(f, HLO_ABS, z.y), COMPARE_GT, large));
}

/* asin(z), or with `of_cosine` the conjugate of acos(z): the two have the same imaginary part. */
static ComplexTerm arc(const Formula *f, ComplexTerm z, bool of_cosine)
{
    ComplexTerm below = {minus(f, number(f, 1), z.x), apply(f, HLO_NEGATE, z.y)};
    ComplexTerm a = apply_complex(f, HLO_SQRT, below);
    ComplexTerm b = apply_complex(f, HLO_SQRT, (ComplexTerm){shifted(f, z.x, 1), z.y});
    Term large = is_large(f, z), height = apply(f, HLO_ABS, z.y);

    Term near = apply(f, HLO_ASINH, minus(f, times(f, a.x, b.y), times(f, a.y, b.x)));
    Term far = shifted(f, apply_complex(f, HLO_LOG, z).x, M_LN2);
    Term y = with_sign_of(f, choose(f, large, far, near), z.y);
    if (of_cosine)
        return (ComplexTerm){choose(f, large, combine(f, HLO_ATAN2, height, z.x),
                                    scaled(f, combine(f, HLO_ATAN2, a.x, b.x), 2)),
                             y};
    Term cosine = minus(f, times(f, a.x, b.x), times(f, a.y, b.y));
    return (ComplexTerm){combine(f, HLO_ATAN2, z.x, choose(f, large, height, cosine)), y};
}

static ComplexTerm area_tangent(const Formula *f, ComplexTerm z)
{
    Term x = apply(f, HLO_ABS, z.x), y = apply(f, HLO_ABS, z.y), large = is_large(f, z);
    Term gap = minus(f, number(f, 1), x), y_squared = times(f, y, y);
    Term ratio = over(f, scaled(f, x, 4), plus(f, times(f, gap, gap), y_squared));
    Term real = scaled(f, apply(f, HLO_LOG1P, ratio), 0.25);

    /* Beside the pole y squared may underflow. */
    Term at_pole = scaled(f, minus(f, number(f, M_LN2), apply(f, HLO_LOG, y)), 0.5);
    real = choose(f, holds(f, ratio, COMPARE_EQ, INFINITY), at_pole, real);
    Term size = apply(f, HLO_ABS, combine(f, HLO_COMPLEX, x, y));
    Term far = except(f, over(f, over(f, x, size), size), holds(f, size, COMPARE_EQ, INFINITY), 0);

    Term across = minus(f, times(f, gap, shifted(f, x, 1)), y_squared);
    Term angle = scaled(f, combine(f, HLO_ATAN2, scaled(f, y, 2), across), 0.5);
    angle = except(f, angle, combine(f, HLO_AND, large, holds(f, y, COMPARE_GE, 0)), M_PI_2);
    return (ComplexTerm){with_sign_of(f, choose(f, large, far, real), z.x),
                         with_sign_of(f, angle, z.y)};
}

/* On the real axis the result is real, even where it overflows. */
static ComplexTerm hyperbolic(const Formula *f, ComplexTerm z, HloOp function, HloOp derivative)
{
    Term slope = apply(f, derivative, z.x);
    slope = choose(f, holds(f, z.y, COMPARE_EQ, 0), with_sign_of(f, number(f, 1), slope), slope);
    return (ComplexTerm){times(f, apply(f, function, z.x), apply(f, HLO_COSINE, z.y)),
                         times(f, slope, apply(f, HLO_SINE, z.y))};
}

static ComplexTerm square(const Formula *f, ComplexTerm z)
{
    Term diagonal =
        hlo_compare(f->builder, COMPARE_EQ, apply(f, HLO_ABS, z.x), apply(f, HLO_ABS, z.y));
    diagonal = combine(f, HLO_AND, diagonal, apply(f, HLO_IS_FINITE, z.x));
    return (ComplexTerm){except(f, times(f, minus(f, z.x, z.y), plus(f, z.x, z.y)), diagonal, 0),
                         scaled(f, times(f, z.x, z.y), 2)};
}

static ComplexTerm conjugate(const Formula *f, ComplexTerm z)
{
    return (ComplexTerm){z.x, apply(f, HLO_NEGATE, z.y)};
}

static ComplexTerm evaluate(const Formula *f, MlirOpKind kind, ComplexTerm z)
{
    switch (kind) {
    case MLIR_OP_CHLO_ACOS: return conjugate(f, arc(f, z, true));
    case MLIR_OP_CHLO_ACOSH: {
        ComplexTerm w = arc(f, z, true);
        return (ComplexTerm){apply(f, HLO_ABS, w.y), with_sign_of(f, w.x, z.y)};
    }
    case MLIR_OP_CHLO_ASIN: return arc(f, z, false);
    case MLIR_OP_CHLO_ASINH: return reflected(arc(f, reflected(z), false));
    case MLIR_OP_CHLO_ATAN: return reflected(area_tangent(f, reflected(z)));
    case MLIR_OP_CHLO_ATANH: return area_tangent(f, z);
    case MLIR_OP_CHLO_COSH: return hyperbolic(f, z, HLO_COSH, HLO_SINH);
    case MLIR_OP_CHLO_SINH: return hyperbolic(f, z, HLO_SINH, HLO_COSH);
    case MLIR_OP_CHLO_SQUARE: return square(f, z);
    case MLIR_OP_CHLO_CONJ: return conjugate(f, z);
    default: arena_abandon(status_error(CODE_INTERNAL, "a complex function has no formula"));
    }
}

Term complex_function(HloBuilder *builder, MlirOpKind kind, Term z)
{
    Formula f = {builder, shape_with_type(z->shape, type_real_part(z->shape.type))};
    ComplexTerm w = evaluate(&f, kind, parts(&f, z));
    return combine(&f, HLO_COMPLEX, w.x, w.y);
}
