/* The logarithm of the gamma function, and its derivative. Both are worked out with twice the
 * digits of their type. Along the negative axis they have roots where two large terms cancel, so
 * that every one of those digits must be right. That takes longer, and is done only if some lane is
 * negative. */
#include "emit/maths/wide.h"

/* Chebyshev fits, to about 50 and 105 bits. First 1 / gamma(1 + d), for d within a half of zero. */
static const WideNumber single_reciprocal[] = {
    {-2.0120930363057153e-07}, {1.1378312593708172e-06}, {-1.2520197355415744e-06},
    {-2.013644485227352e-05},  {0.00012805054297706752}, {-0.00021524140807882062},
    {-0.0011651676146814355},  {0.007218943223626485},   {-0.009621971526925548},
    {-0.042197734554590194},   {0.16653861138227663},    {-0.0420026350341101},
    {-0.6558780715202538},     {0.5772156649015329},     {1},
};
static const WideNumber double_reciprocal[] = {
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
static const WideNumber single_asymptote[] = {
    {-0.015648100159498954}, {0.007419010684719566},  {-0.00416449343179523},
    {0.003968240096259092},  {-0.008333333300617156}, {0.08333333333332073},
};
static const WideNumber double_asymptote[] = {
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
static const WideNumber single_cotangent[] = {
    {3.1570781081723196e-05}, {8.70632286635865e-05},
    {0.00037115050887734103}, {0.0014967107969255566},
    {0.006165591753940747},   {0.026531409575815082},
    {0.12996034353055727},    {1.1252216662726646},
    {-4.289868133696442},     {1.0},
};
static const WideNumber double_cotangent[] = {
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
    /* From minus this down, lgamma's roots lie too near the poles for any float to come close. */
    int stirling_from;
    int shift; /* even */
    Polynomial reciprocal, asymptote, cotangent;
} GammaMethod;

/* An argument, in f64, and how to go about it. */
typedef struct {
    bool in_pairs;
    GammaMethod method;
    KirValue *x, *size;
    KirValue *nearest, *d; /* an integer, and the rest of x */
} Argument;

static Argument argument_of(KirValue *x)
{
    Argument a = {.in_pairs = !is_single(x), .x = convert(flushed(x), KIR_F64)};
    a.method = a.in_pairs
                   ? (GammaMethod){18, 12, POLYNOMIAL(double_reciprocal),
                                   POLYNOMIAL(double_asymptote), POLYNOMIAL(double_cotangent)}
                   : (GammaMethod){11, 6, POLYNOMIAL(single_reciprocal),
                                   POLYNOMIAL(single_asymptote), POLYNOMIAL(single_cotangent)};
    a.size = magnitude(a.x);
    a.nearest = unary(KIR_ROUND_EVEN, a.x);
    a.d = subtract(a.x, a.nearest);
    return a;
}

static Wide polynomial_of(const Argument *a, int most_paired, Wide x, Polynomial polynomial)
{
    return wide_polynomial(a->in_pairs ? most_paired : 0, x, polynomial);
}

/* `usual`, but what `function` gives in the lanes that are negative. */
static KirValue *unless_negative(const Argument *a, KirValue *usual,
                                 KirValue *(*function)(const Argument *a))
{
    KirBuilder *builder = builder_of(usual);
    KirValue *is_negative = is_below(a->x, 0);
    if (is_negative->op == KIR_CONSTANT)
        return is_negative->bits ? function(a) : usual;
    KirValue *result = kir_variable(builder, usual);
    kir_if(builder, kir_any(builder, is_negative));
    kir_write(builder, result, choose(is_negative, function(a), kir_read(builder, result)));
    kir_end(builder);
    return kir_read(builder, result);
}

/* The factors between gamma(1 + d) and gamma(x) but for the ends, each of which is exact. It holds
 * where |x| is at most `limit`. */
static Wide inner_factors(const Argument *a, int limit)
{
    KirValue *steps = magnitude(a->nearest);
    Wide product = {0};
    for (int k = 1; k < limit; k++) {
        KirValue *factor =
            choose(is_above(steps, k), with_number(KIR_SUB, a->size, k), number(steps, 1));
        product = k == 1 ? exactly(factor) : wide_times(a->in_pairs, product, exactly(factor));
    }
    return product;
}

enum { STIRLING_FROM = 8 };

/* log gamma(y) = (y - 1/2) (log y - 1) + (log(2 pi) - 1) / 2 + 1 / 12y - ... */
static Wide stirling(bool in_pairs, KirValue *y, Wide logarithm)
{
    static const double terms[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                   1.0 / 1188, -691.0 / 360360, 1.0 / 156,  -3617.0 / 122400};
    KirValue *r = reciprocal(y);
    KirValue *series =
        maths_estrin(multiply(r, r), (Coefficients){in_pairs ? COUNT_OF(terms) : 6, terms});
    Wide rest = exactly(multiply_add(r, series, number(y, 0.4189385332046727)));
    Wide power = wide_times(in_pairs, wide_plus(in_pairs, exactly(y), exactly(number(y, -0.5))),
                            wide_plus(in_pairs, logarithm, exactly(number(y, -1))));
    return wide_plus(in_pairs, power, rest);
}

/* Even a pair has too few digits for the f64s next to 1 and 2. */
static KirValue *mend_lgamma_roots(const Argument *a, KirValue *value)
{
    KirValue *d = a->d, *is_two = is_equal(a->nearest, 2);
    KirValue *slope = except(number(d, -0.5772156649015329), is_two, 0.42278433509846713);
    KirValue *bend = except(number(d, 0.8224670334241132), is_two, 0.3224670334241132);
    KirValue *rest = multiply(d, multiply_add(d, bend, number(d, 4.942915152430645e-18)));
    KirValue *is_near =
        both(either(is_two, is_equal(a->nearest, 1)), is_below(magnitude(d), 0x1p-32));
    return choose(is_near, multiply_add(d, slope, rest), value);
}

static KirValue *lgamma_of_positive(const Argument *a)
{
    enum { PAIRED_TERMS = 5 };
    bool in_pairs = a->in_pairs;
    KirValue *is_far = is_above(a->x, STIRLING_FROM);
    Wide central = polynomial_of(a, PAIRED_TERMS, exactly(a->d), a->method.reciprocal);
    KirValue *first = choose(is_equal(a->nearest, 0), a->x, number(a->x, 1));
    Wide gamma = wide_over(in_pairs, inner_factors(a, STIRLING_FROM),
                           wide_times(in_pairs, central, exactly(first)));
    Wide logarithm = wide_log(in_pairs, wide_choose(is_far, exactly(a->x), gamma), false);
    KirValue *value =
        wide_round(wide_choose(is_far, stirling(in_pairs, a->x, logarithm), logarithm));
    return in_pairs ? mend_lgamma_roots(a, value) : value;
}

/* Far from zero, Euler's reflection leaves Stirling's series and |x d| / gamma(1 + d) gamma(1 - d).
 */
static KirValue *lgamma_of_negative(const Argument *a)
{
    bool in_pairs = a->in_pairs;
    KirValue *is_far = is_above(a->size, a->method.stirling_from);
    Wide central = polynomial_of(a, EVERY_TERM, exactly(a->d), a->method.reciprocal);
    Wide mirrored = polynomial_of(a, 1, exactly(negate(a->d)), a->method.reciprocal);
    Wide ends = wide_times(in_pairs, exactly(magnitude(a->d)),
                           exactly(except(a->size, is_equal(a->nearest, 0), 1)));
    Wide rest = wide_choose(is_far, mirrored, inner_factors(a, a->method.stirling_from));
    Wide near =
        wide_log(in_pairs, wide_times(in_pairs, wide_times(in_pairs, central, ends), rest), false);
    Wide far = stirling(in_pairs, a->size, wide_log(in_pairs, exactly(a->size), false));
    far = wide_choose(is_far, far, exactly(number(a->x, 0)));
    return except(negate(wide_round(wide_plus(in_pairs, far, near))), is_equal(a->d, 0), INFINITY);
}

KirValue *maths_lgamma(KirValue *x)
{
    Argument a = argument_of(x);
    KirValue *value = unless_negative(&a, lgamma_of_positive(&a), lgamma_of_negative);
    value = choose(is_finite(a.x), except(value, is_equal(a.x, 0), INFINITY), a.size);
    return convert(value, x->type.scalar);
}

/* The sum of 1 / (y + k) for k below `count`. The k-th terms from both ends together are
 * (2y + last) / (u + k (last - k)), where u = y (y + last). */
static Wide harmonic_sum(bool in_pairs, Wide y, int count)
{
    int last = count - 1;
    Wide y_last = wide_plus(in_pairs, y, exactly(number(y.high, last)));
    Wide u = wide_times(in_pairs, y, y_last), above = exactly(number(y.high, 1)), below = u;
    for (int k = 1; k < count / 2; k++) {
        Wide factor = wide_plus(in_pairs, u, exactly(number(y.high, k * (last - k))));
        above = wide_plus(in_pairs, k == 1 ? factor : wide_times(in_pairs, above, factor), below);
        below = wide_times(in_pairs, below, factor);
    }
    return wide_over(in_pairs, wide_times(in_pairs, above, wide_plus(in_pairs, y, y_last)), below);
}

static Wide digamma_of(const Argument *a, Wide y, bool in_full)
{
    bool in_pairs = a->in_pairs, all_in_pairs = in_pairs && in_full;
    KirValue *zero = number(y.high, 0), *is_near = is_below(y.high, a->method.shift);
    Wide z = wide_plus(in_pairs, y, exactly(except(zero, is_near, a->method.shift)));
    Wide r = wide_over(in_pairs, exactly(number(zero, 1)), z);
    Wide series = wide_polynomial(all_in_pairs ? EVERY_TERM : 0, wide_times(all_in_pairs, r, r),
                                  a->method.asymptote);
    Wide rest =
        wide_plus(in_pairs, exactly(number(zero, 0.5)), wide_times(all_in_pairs, r, series));
    Wide steps = wide_choose(is_near, harmonic_sum(in_pairs, y, a->method.shift), exactly(zero));
    return wide_minus(in_pairs, wide_log(in_pairs, z, in_full),
                      wide_plus(in_pairs, wide_times(in_pairs, r, rest), steps));
}

/* Beside its positive root, digamma is its Taylor series. An f32 needs it only when very near. */
static Wide mend_digamma_root(const Argument *a, Wide value)
{
    enum { SINGLE_TERMS = 3 };
    static const double root[] = {1.4616321449683622, 9.549995429965697e-17, 2.89392992820415e-33};
    static const WideNumber taylor[] = {
        {-0.007204534386356869}, {0.010538791616612175},
        {-0.01542476590494896},  {0.022597648232218104},
        {-0.03316112647484736},  {0.04880428816414311},
        {-0.07219956125645471},  {0.10782405069126237},
        {-0.16394270544240652},  {0.258499760955651},
        {-0.4427631689835921},   {0.9676722454476212, -3.387874303038943e-17},
    };
    bool in_pairs = a->in_pairs;
    int count = in_pairs ? COUNT_OF(taylor) : SINGLE_TERMS;
    Wide t = wide_plus(in_pairs, exactly(with_number(KIR_SUB, a->x, root[0])),
                       wide_number(in_pairs, a->x, (WideNumber){-root[1], -root[2]}));
    Wide slope = polynomial_of(a, 1, t, (Polynomial){count, taylor + COUNT_OF(taylor) - count});
    return wide_choose(is_below(magnitude(t.high), in_pairs ? 0x1p-5 : 0x1p-14),
                       wide_times(in_pairs, t, slope), value);
}

/* digamma(x) = digamma(1 - x) - pi cot(pi x) */
static KirValue *digamma_of_negative(const Argument *a)
{
    bool in_pairs = a->in_pairs;
    Wide one = exactly(number(a->x, 1)), d = exactly(a->d), square = wide_times(in_pairs, d, d);
    Wide cotangent = wide_over(in_pairs, polynomial_of(a, EVERY_TERM, square, a->method.cotangent),
                               wide_times(in_pairs, d, wide_minus(in_pairs, one, square)));
    Wide mirrored = digamma_of(a, wide_plus(in_pairs, exactly(a->size), one), true);
    return except(wide_round(wide_minus(in_pairs, mirrored, cotangent)), is_equal(a->d, 0), NAN);
}

KirValue *maths_digamma(KirValue *x)
{
    Argument a = argument_of(x);
    Wide usual = digamma_of(&a, exactly(a.x), false);
    KirValue *value =
        unless_negative(&a, wide_round(mend_digamma_root(&a, usual)), digamma_of_negative);
    /* Beside zero all else is lost in the pole's own term. */
    value = choose(is_below(a.size, 0x1p-100), divide(number(a.x, -1), a.x), value);
    return convert(except(value, is_equal(a.x, INFINITY), INFINITY), x->type.scalar);
}
