/* Both functions have roots all along the negative axis, where they are the difference of two large
 * terms. So they are worked out with twice the digits of their type. */
#include "hlo/build/formulas/gamma.h"

#include <float.h>

#include "base/integer.h"
#include "hlo/build/formulas/wide.h"

/* Chebyshev fits, to about 50 and 105 bits. First 1 / gamma(1 + d), for d within a half of zero. */
static const Coefficient single_reciprocal[] = {
    {-2.0120930363057153e-07}, {1.1378312593708172e-06}, {-1.2520197355415744e-06},
    {-2.013644485227352e-05},  {0.00012805054297706752}, {-0.00021524140807882062},
    {-0.0011651676146814355},  {0.007218943223626485},   {-0.009621971526925548},
    {-0.042197734554590194},   {0.16653861138227663},    {-0.0420026350341101},
    {-0.6558780715202538},     {0.5772156649015329},     {1},
};
static const Coefficient double_reciprocal[] = {
    {-1.1589582886386148e-16},
    {1.2283186845433091e-15},
    {-5.349661008424098e-15},
    {-2.0584247814754755e-14},
    {5.100376416712439e-13},
    {-3.6968052400338226e-12},
    {7.78226328378235e-12},
    {1.0434267107487682e-10, 3.324438827438739e-27},
    {-1.1812745704604622e-09, -1.3281070588150278e-26},
    {5.00200764448501e-09, -7.223469242198712e-27},
    {6.116095104478357e-09, -3.688959816257428e-25},
    {-2.056338416977625e-07, -2.166950284128004e-24},
    {1.1330272319816961e-06, -2.1196825823287945e-23},
    {-1.2504934821426704e-06, -1.0017761788564273e-22},
    {-2.013485478078824e-05, 1.8516302334227572e-23},
    {0.0001280502823881162, -9.366073921478644e-21},
    {-0.00021524167411495098, 2.376242817994376e-21},
    {-0.0011651675918590652, 5.659969488695197e-20},
    {0.0072189432466631, -3.6006537718316e-19},
    {-0.009621971527876973, -5.300031406593107e-19},
    {-0.04219773455554433, -3.357999268194851e-18},
    {0.16653861138229148, 1.0189144546872628e-17},
    {-0.04200263503409524, 1.4920306285649226e-18},
    {-0.6558780715202539, 2.1371851970685286e-17},
    {0.5772156649015329, -4.942915152430645e-18},
    {1},
};

/* (log z - 1 / 2z - digamma(z)) z^2, in 1 / z^2, for z from the method's `shift` on. */
static const Coefficient single_asymptote[] = {
    {-0.015648100159498954}, {0.007419010684719566},  {-0.00416449343179523},
    {0.003968240096259092},  {-0.008333333300617156}, {0.08333333333332073},
};
static const Coefficient double_asymptote[] = {
    {26549.929501913753},
    {-3128.3399573056267},
    {276.3262852333431},
    {-26.41951123496027},
    {3.0537742217194945},
    {-0.4432591914252288},
    {0.08333333189948688},
    {-0.021092796090538334, 1.3316357543515898e-18},
    {0.007575757575755288, -2.3583880111891363e-19},
    {-0.004166666666666665, -4.0965935123246657e-19},
    {0.003968253968253968, 2.1984736457070836e-19},
    {-0.008333333333333333, -1.1564817789310173e-19},
    {0.08333333333333333, 4.62592926927038e-18},
};

/* pi d cot(pi d) (1 - d^2), in d^2, for d within a half of zero. */
static const Coefficient single_cotangent[] = {
    {3.1570781081723196e-05}, {8.70632286635865e-05},
    {0.00037115050887734103}, {0.0014967107969255566},
    {0.006165591753940747},   {0.026531409575815082},
    {0.12996034353055727},    {1.1252216662726646},
    {-4.289868133696442},     {1.0},
};
static const Coefficient double_cotangent[] = {
    {1.6039714861511706e-10},
    {2.606460624818084e-10},
    {1.459245517012624e-09},
    {5.558758264421309e-09},
    {2.2362278937939883e-08},
    {8.941081261741524e-08, -3.591910318422556e-25},
    {3.576850920259282e-07, -2.628574876336108e-23},
    {1.4310229949477207e-06, 9.828061527290291e-23},
    {5.7266624697519e-06, 2.7562531740823087e-22},
    {2.2929932286664867e-05, -7.119265691744328e-22},
    {9.193175130014724e-05, 6.477282712136819e-22},
    {0.0003696768364986849, 2.0894706828854583e-20},
    {0.001496977149020074, 5.87507336795016e-20},
    {0.006165562140252508, 2.576785784865014e-19},
    {0.0265314115730096, 1.2966542297956627e-18},
    {0.1299603434533781, 1.2586467749865464e-17},
    {1.1252216662741765, -3.415679384766716e-17},
    {-4.289868133696453, 3.8327576284209004e-16},
    {1.0, 1.061418781438184e-33},
};

typedef struct {
    /* From here on, log_gamma's roots lie too near the poles for any float to come close. */
    int stirling_from;
    int shift; /* even */
    Polynomial reciprocal, asymptote, cotangent;
} GammaMethod;

/* An argument, in f64, and how to go about it. */
typedef struct {
    WideFormula w;
    GammaMethod method;
    Term x, size;
    Term nearest, d; /* an integer, and the rest of x */
    Term is_negative, is_pole;
} Argument;

static Argument argument_of(HloBuilder *builder, Term operand)
{
    Argument a = {.w = {.plain = {builder, shape_with_type(operand->shape, TYPE_F64)},
                        .is_paired = operand->shape.type == TYPE_F64}};
    const Formula *f = &a.w.plain;
    a.method = a.w.is_paired
                   ? (GammaMethod){18, 12, POLYNOMIAL(double_reciprocal),
                                   POLYNOMIAL(double_asymptote), POLYNOMIAL(double_cotangent)}
                   : (GammaMethod){11, 6, POLYNOMIAL(single_reciprocal),
                                   POLYNOMIAL(single_asymptote), POLYNOMIAL(single_cotangent)};
    a.x = hlo_convert(builder, operand, TYPE_F64);
    a.size = apply(f, HLO_ABS, a.x);
    a.nearest = apply(f, HLO_ROUND_NEAREST_EVEN, a.x);
    a.d = minus(f, a.x, a.nearest);
    a.is_negative = holds(f, a.x, COMPARE_LT, 0);
    a.is_pole = combine(f, HLO_AND, holds(f, a.x, COMPARE_LT, 1),
                        holds(f, apply(f, HLO_ABS, a.d), COMPARE_LT, DBL_MIN));
    return a;
}

/* The factors between gamma(1 + d) and gamma(x) but for the ends, each of which is exact. */
static Wide inner_factors(const Argument *a, Term steps)
{
    const Formula *f = &a->w.plain;
    Wide product = {0};
    for (int k = 1; k < a->method.stirling_from; k++) {
        Term factor = except(f, shifted(f, a->size, -k), holds(f, steps, COMPARE_LE, k), 1);
        product = k == 1 ? exactly(factor) : wide_times(&a->w, product, exactly(factor));
    }
    return product;
}

/* 1 / |gamma(x)|, or where `is_far` the part of it that Stirling's series leaves. Above zero that
 * is nothing, and below it is |x d| / gamma(1 + d) gamma(1 - d), by Euler's reflection. */
static Wide reciprocal_gamma(const Argument *a, Term is_far)
{
    const WideFormula *w = &a->w;
    const Formula *f = &w->plain;
    Term steps = apply(f, HLO_ABS, a->nearest);
    Wide central = wide_polynomial(w, exactly(a->d), a->method.reciprocal);
    Wide mirrored = wide_polynomial(&(WideFormula){*f}, exactly(apply(f, HLO_NEGATE, a->d)),
                                    a->method.reciprocal);
    Wide factors = inner_factors(a, steps);
    Wide ends = wide_times(w, exactly(apply(f, HLO_ABS, a->d)),
                           exactly(except(f, a->size, holds(f, steps, COMPARE_EQ, 0), 1)));
    Wide below =
        wide_times(w, wide_times(w, central, ends), wide_choose(w, is_far, mirrored, factors));
    Wide above = wide_choose(w, is_far, exactly(number(f, 1)), wide_over(w, central, factors));
    return wide_choose(w, holds(f, a->nearest, COMPARE_GT, 0), above, below);
}

/* log gamma(y) = (y - 1/2) (log y - 1) + (log(2 pi) - 1) / 2 + 1 / 12y - ... */
static Wide stirling(const WideFormula *w, Term y)
{
    static const Coefficient terms[] = {{-691.0 / 360360}, {1.0 / 1188}, {-1.0 / 1680},
                                        {1.0 / 1260},      {-1.0 / 360}, {1.0 / 12}};
    const Formula *f = &w->plain;
    Term r = over(f, number(f, 1), y);
    Wide series = wide_polynomial(&(WideFormula){*f}, exactly(times(f, r, r)), POLYNOMIAL(terms));
    Wide rest =
        wide_plus(w, wide_number(w, (Coefficient){0.4189385332046727, 1.6728209650585413e-17}),
                  exactly(times(f, r, series.high)));
    Wide power = wide_times(w, wide_plus(w, exactly(y), exactly(number(f, -0.5))),
                            wide_plus(w, wide_log(w, exactly(y), false), exactly(number(f, -1))));
    return wide_plus(w, power, rest);
}

Term log_gamma(HloBuilder *builder, Term x)
{
    Argument a = argument_of(builder, x);
    const WideFormula *w = &a.w;
    const Formula *f = &w->plain;
    Term is_far = holds(f, a.size, COMPARE_GT, a.method.stirling_from);
    Wide near = wide_log(w, reciprocal_gamma(&a, is_far), false);
    Wide far = stirling(w, a.size);
    far = wide_choose(w, a.is_negative, wide_negate(w, far), far);
    far = wide_choose(w, is_far, far, exactly(number(f, 0)));
    Term value = wide_round(w, wide_minus(w, far, near));
    value = choose(f, apply(f, HLO_IS_FINITE, a.x), except(f, value, a.is_pole, INFINITY), a.size);
    return hlo_convert(builder, value, x->shape.type);
}

/* The sum of 1 / (y + k) for k below `count`. The k-th terms from both ends together are
 * (2y + last) / (u + k (last - k)), where u = y (y + last). */
static Wide harmonic_sum(const WideFormula *w, Wide y, int count)
{
    const Formula *f = &w->plain;
    int last = count - 1;
    Wide y_last = wide_plus(w, y, exactly(number(f, last))), u = wide_times(w, y, y_last);
    Wide above = exactly(number(f, 1)), below = u;
    for (int k = 1; k < count / 2; k++) {
        Wide factor = wide_plus(w, u, exactly(number(f, k * (last - k))));
        above = wide_plus(w, k == 1 ? factor : wide_times(w, above, factor), below);
        below = wide_times(w, below, factor);
    }
    return wide_over(w, wide_times(w, above, wide_plus(w, y, y_last)), below);
}

static Wide digamma_of_positive(const Argument *a, Wide y)
{
    const WideFormula *w = &a->w;
    const Formula *f = &w->plain;
    Term is_near = holds(f, y.high, COMPARE_LT, a->method.shift);
    Wide z = wide_plus(w, y, exactly(except(f, number(f, 0), is_near, a->method.shift)));
    Wide r = wide_over(w, exactly(number(f, 1)), z);
    Wide series = wide_polynomial(w, wide_times(w, r, r), a->method.asymptote);
    Wide rest = wide_times(w, r, wide_plus(w, exactly(number(f, 0.5)), wide_times(w, r, series)));
    Wide steps =
        wide_choose(w, is_near, harmonic_sum(w, y, a->method.shift), exactly(number(f, 0)));
    return wide_minus(w, wide_log(w, z, true), wide_plus(w, rest, steps));
}

/* Even a pair has too few digits for the floats next to the positive root. */
static Term mend_root(const Argument *a, Term value)
{
    static const Coefficient opposite_root = {-1.4616321449683622, -9.549995429965697e-17};
    static const Coefficient taylor[] = {{-0.4427631689835921},
                                         {0.9676722454476212, -3.387874303038943e-17}};
    const WideFormula *w = &a->w;
    const Formula *f = &w->plain;
    Wide t = wide_plus(w, exactly(shifted(f, a->x, opposite_root.high)),
                       exactly(number(f, opposite_root.low)));
    Term near = wide_round(w, wide_times(w, t, wide_polynomial(w, t, POLYNOMIAL(taylor))));
    return choose(f, holds(f, apply(f, HLO_ABS, t.high), COMPARE_LT, 0x1p-32), near, value);
}

/* Below zero, digamma(x) = digamma(1 - x) - pi cot(pi x). */
Term digamma(HloBuilder *builder, Term x)
{
    Argument a = argument_of(builder, x);
    const WideFormula *w = &a.w;
    const Formula *f = &w->plain;
    Wide d = exactly(a.d), square = wide_times(w, d, d);
    Wide cotangent = wide_over(w, wide_polynomial(w, square, a.method.cotangent),
                               wide_times(w, d, wide_minus(w, exactly(number(f, 1)), square)));
    Wide y = wide_plus(w, exactly(a.size), exactly(except(f, number(f, 0), a.is_negative, 1)));
    Wide reflection = wide_choose(w, a.is_negative, cotangent, exactly(number(f, 0)));
    Term value = wide_round(w, wide_minus(w, digamma_of_positive(&a, y), reflection));

    value = except(f, w->is_paired ? mend_root(&a, value) : value, a.is_pole, NAN);
    /* Beside zero all else is lost in the pole's own term. */
    value = choose(f, holds(f, a.size, COMPARE_LT, 0x1p-100), over(f, number(f, -1), a.x), value);
    return hlo_convert(builder, except(f, value, holds(f, a.x, COMPARE_EQ, INFINITY), INFINITY),
                       x->shape.type);
}
