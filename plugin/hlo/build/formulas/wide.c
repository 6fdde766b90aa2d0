/* The pairs are not normalised after each step, as in Lange and Rump's "Faithfully rounded
 * floating-point computations": a high part is what f64 gives, and a low part tracks its error. */
#include "hlo/build/formulas/wide.h"

#include "base/integer.h"

/* In these three, NULL is zero. */

static Term add_low(const Formula *f, Term a, Term b)
{
    return a && b ? plus(f, a, b) : a ? a : b;
}

static Term multiply_add(const Formula *f, Term a, Term b, Term addend)
{
    if (!a || !b)
        return addend;
    return hlo_build(f->builder, (HloInstruction){HLO_FMA, .operand_count = 3,
                                                  .operands = (Term[]){a, b, addend}});
}

static Term negated(const Formula *f, Term x)
{
    return x ? apply(f, HLO_NEGATE, x) : NULL;
}

Wide wide_number(const WideFormula *w, Coefficient value)
{
    return (Wide){number(&w->plain, value.high),
                  w->is_paired && value.low != 0 ? number(&w->plain, value.low) : NULL};
}

Wide wide_negate(const WideFormula *w, Wide x)
{
    return (Wide){negated(&w->plain, x.high), negated(&w->plain, x.low)};
}

/* Knuth's exact sum. */
Wide wide_plus(const WideFormula *w, Wide a, Wide b)
{
    const Formula *f = &w->plain;
    Term sum = plus(f, a.high, b.high);
    if (!w->is_paired)
        return exactly(sum);
    Term from_b = minus(f, sum, a.high), from_a = minus(f, sum, from_b);
    Term error = plus(f, minus(f, a.high, from_a), minus(f, b.high, from_b));
    return (Wide){sum, add_low(f, error, add_low(f, a.low, b.low))};
}

Wide wide_minus(const WideFormula *w, Wide a, Wide b)
{
    return wide_plus(w, a, wide_negate(w, b));
}

Wide wide_times(const WideFormula *w, Wide a, Wide b)
{
    const Formula *f = &w->plain;
    Term product = times(f, a.high, b.high);
    if (!w->is_paired)
        return exactly(product);
    Term error = multiply_add(f, a.high, b.high, negated(f, product));
    return (Wide){product, multiply_add(f, a.low, b.high, multiply_add(f, a.high, b.low, error))};
}

Wide wide_over(const WideFormula *w, Wide a, Wide b)
{
    const Formula *f = &w->plain;
    if (!w->is_paired)
        return exactly(over(f, a.high, b.high));
    Term inverse = over(f, number(f, 1), b.high), quotient = times(f, a.high, inverse);
    Term opposite = negated(f, quotient);
    Term rest = add_low(f, multiply_add(f, opposite, b.high, a.high), a.low);
    return (Wide){quotient, times(f, multiply_add(f, opposite, b.low, rest), inverse)};
}

Wide wide_choose(const WideFormula *w, Term condition, Wide on_true, Wide on_false)
{
    const Formula *f = &w->plain;
    Wide chosen = {choose(f, condition, on_true.high, on_false.high)};
    if (on_true.low || on_false.low)
        chosen.low = choose(f, condition, on_true.low ? on_true.low : number(f, 0),
                            on_false.low ? on_false.low : number(f, 0));
    return chosen;
}

Wide wide_polynomial(const WideFormula *w, Wide x, Polynomial polynomial)
{
    WideFormula step = {w->plain};
    Wide sum = wide_number(w, polynomial.at[0]);
    for (int i = 1; i < polynomial.count; i++) {
        step.is_paired |= w->is_paired && (polynomial.at[i].low != 0 || i == polynomial.count - 1);
        sum = wide_plus(&step, wide_times(&step, sum, x), wide_number(&step, polynomial.at[i]));
    }
    return sum;
}

static Wide normalized(const WideFormula *w, Wide x)
{
    return x.low ? wide_plus(w, exactly(x.high), exactly(x.low)) : x;
}

/* With x = 2^e m and m within a factor of sqrt(2) of one, log m = 2 atanh((m - 1) / (m + 1)). */
Wide wide_log(const WideFormula *w, Wide x, bool in_full)
{
    /* Chebyshev fits of 2 atanh(s) / s, in s^2. */
    static const Coefficient short_series[] = {
        {0.1308723619665962},
        {0.13268714792348096},
        {0.15386241881938595},
        {0.18181795600060793},
        {0.22222222392089008},
        {0.28571428570801954},
        {0.4000000000000088},
        {0.6666666666666666, 3.498304694567485e-17},
        {2},
    };
    static const Coefficient long_series[] = {
        {0.08381140401053207},
        {0.07265871824404596},
        {0.08007804410864885},
        {0.08695372775135397},
        {0.09523816367282502},
        {0.1052631567211969, -4.919848349955603e-19},
        {0.11764705883768406, 6.369006154288338e-18},
        {0.13333333333321448, 8.713673067979855e-18},
        {0.15384615384615452, 2.017940212909657e-18},
        {0.18181818181818182, -7.540997595660004e-18},
        {0.2222222222222222, 1.2341316808156775e-17},
        {0.2857142857142857, 1.5860322585675574e-17},
        {0.4, -2.2204460489630717e-17},
        {0.6666666666666666, 3.700743415417167e-17},
        {2},
    };
    const int64_t one = INT64_C(0x3ff0000000000000), root_of_half = INT64_C(0x3fe6a09e667f3bcd);
    const Formula *f = &w->plain, *i = &(Formula){f->builder, shape_with_type(f->shape, TYPE_S64)};
    if (!w->is_paired)
        return exactly(apply(f, HLO_LOG, x.high));

    Term bits = hlo_bitcast(f->builder, x.high, TYPE_S64), place = integer(i, 52);
    Term e =
        combine(i, HLO_SHIFT_RIGHT_ARITHMETIC, minus(i, bits, integer(i, root_of_half)), place);
    Term excess = combine(i, HLO_SHIFT_LEFT, e, place);
    Wide m = {hlo_bitcast(f->builder, minus(i, bits, excess), TYPE_F64)};
    if (x.low) {
        Term scale = combine(i, HLO_MAXIMUM, minus(i, integer(i, one), excess), integer(i, 0));
        m.low = times(f, x.low, hlo_bitcast(f->builder, scale, TYPE_F64));
    }
    Wide s = wide_over(w, normalized(w, (Wide){shifted(f, m.high, -1), m.low}),
                       wide_plus(w, m, exactly(number(f, 1))));
    Wide series = wide_polynomial(w, wide_times(w, s, s),
                                  in_full ? POLYNOMIAL(long_series) : POLYNOMIAL(short_series));
    Term exponent = hlo_convert(f->builder, hlo_convert(f->builder, e, TYPE_S32), TYPE_F64);
    Wide log_two = wide_number(w, (Coefficient){0.6931471805599453, 2.3190468138462996e-17});
    return wide_plus(w, wide_times(w, exactly(exponent), log_two), wide_times(w, s, series));
}

/* The error of a high part that has overflowed is not a number. */
Term wide_round(const WideFormula *w, Wide x)
{
    const Formula *f = &w->plain;
    return x.low ? choose(f, apply(f, HLO_IS_FINITE, x.low), plus(f, x.high, x.low), x.high)
                 : x.high;
}
