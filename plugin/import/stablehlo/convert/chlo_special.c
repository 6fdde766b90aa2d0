/* CHLO's special functions. But for lgamma and digamma, they use XLA's approximations, so that a
 * program gives the same numbers, up to rounding, as text and as bytecode. Types narrower than f32
 * are computed in f32. */
#include "base/integer.h"
#include "hlo/build/formulas/formula.h"
#include "import/stablehlo/convert/convert.h"

/* From the highest power down. */
typedef struct {
    int count;
    const double *at;
} Coefficients;

#define ALL_OF(array) ((Coefficients){COUNT_OF(array), (array)})

static Term polynomial(const Formula *f, Term x, Coefficients coefficients)
{
    Term sum = number(f, coefficients.at[0]);
    for (int i = 1; i < coefficients.count; i++)
        sum = shifted(f, times(f, sum, x), coefficients.at[i]);
    return sum;
}

static Term is_whole(const Formula *f, Term x)
{
    return hlo_compare(f->builder, COMPARE_EQ, x, apply(f, HLO_FLOOR, x));
}

/* The rational approximations of Moshier's Cephes library. */
Term complementary_error(const Formula *f, Term x)
{
    static const double near_above[] = {
        2.461969814735305e-10, 0.5641895648310689, 7.463210564422699,
        48.63719709856814,     196.5208329560771,  526.4451949954773,
        934.5285271719576,     1027.5518868951572, 557.5353353693994};
    static const double near_below[] = {1.0,
                                        13.228195115474499,
                                        86.70721408859897,
                                        354.9377788878199,
                                        975.7085017432055,
                                        1823.9091668790973,
                                        2246.3376081871097,
                                        1656.6630919416134,
                                        557.5353408177277};
    static const double far_above[] = {0.5641895835477551, 1.275366707599781,  5.019050422511805,
                                       6.160210979930536,  7.4097426995044895, 2.9788666537210022};
    static const double far_below[] = {1.0,
                                       2.2605286322011726,
                                       9.396035249380015,
                                       12.048953980809666,
                                       17.08144507475659,
                                       9.608968090632859,
                                       3.369076451000815};
    enum { UNDERFLOWS_FROM = 28 };

    Term size = apply(f, HLO_ABS, x);
    Term near =
        over(f, polynomial(f, size, ALL_OF(near_above)), polynomial(f, size, ALL_OF(near_below)));
    Term far =
        over(f, polynomial(f, size, ALL_OF(far_above)), polynomial(f, size, ALL_OF(far_below)));
    Term bell = apply(f, HLO_EXP, apply(f, HLO_NEGATE, times(f, x, x)));
    Term tail = times(f, bell, choose(f, holds(f, size, COMPARE_LT, 8), near, far));
    tail = except(f, tail, holds(f, size, COMPARE_GT, UNDERFLOWS_FROM), 0);
    tail = choose(f, holds(f, x, COMPARE_LT, 0), minus(f, number(f, 2), tail), tail);
    return choose(f, holds(f, size, COMPARE_LT, 1), minus(f, number(f, 1), apply(f, HLO_ERF, x)),
                  tail);
}

/* Giles, "Approximating the erfinv function": polynomials in w = -log(1 - x^2) or its root. */
static Term inverse_error(const Formula *f, Term x)
{
    static const double single_center[] = {2.81022636e-08,  3.43273939e-07, -3.5233877e-06,
                                           -4.39150654e-06, 0.00021858087,  -0.00125372503,
                                           -0.00417768164,  0.246640727,    1.50140941};
    static const double single_tail[] = {-0.000200214257, 0.000100950558, 0.00134934322,
                                         -0.00367342844,  0.00573950773,  -0.0076224613,
                                         0.00943887047,   1.00167406,     2.83297682};
    static const double center[] = {
        -3.64441206401782e-21,  -1.6850591381820166e-19, 1.28584807152564e-18,
        1.1157877678025181e-17, -1.333171662854621e-16,  2.0972767875968562e-17,
        6.637638134358324e-15,  -4.054566272975207e-14,  -8.151934197605472e-14,
        2.6335093153082323e-12, -1.2975133253453532e-11, -5.415412054294628e-11,
        1.0512122733215323e-09, -4.112633980346984e-09,  -2.9070369957882005e-08,
        4.2347877827932404e-07, -1.3654692000834679e-06, -1.3882523362786469e-05,
        0.00018673420803405714, -0.000740702534166267,   -0.006033670871430149,
        0.24015818242558962,    1.6536545626831027};
    static const double flank[] = {
        2.2137376921775787e-09, 9.075656193888539e-08,  -2.7517406297064545e-07,
        1.8239629214389228e-08, 1.5027403968909828e-06, -4.013867526981546e-06,
        2.9234449089955446e-06, 1.2475304481671779e-05, -4.7318229009055734e-05,
        6.828485145957318e-05,  2.4031110387097894e-05, -0.0003550375203628475,
        0.0009532893797373805,  -0.0016882755560235047, 0.002491442096107851,
        -0.003751208507569241,  0.005370914553590064,   1.0052589676941592,
        3.0838856104922208};
    static const double tail[] = {
        -2.7109920616438573e-11, -2.555641816996525e-10,  1.5076572693500548e-09,
        -3.789465440126737e-09,  7.61570120807834e-09,    -1.496002662714924e-08,
        2.914795345090108e-08,   -6.771199775845234e-08,  2.2900482228026655e-07,
        -9.9298272942317e-07,    4.526062597223154e-06,   -1.968177810553167e-05,
        7.599527703001776e-05,   -0.00021503011930044477, -0.00013871931833623122,
        1.0103004648645344,      4.849906401408584};

    Term w = apply(f, HLO_NEGATE, apply(f, HLO_LOG1P, times(f, x, apply(f, HLO_NEGATE, x))));
    Term root = apply(f, HLO_SQRT, w), slope;
    if (f->shape.type == TYPE_F32) {
        slope = choose(f, holds(f, w, COMPARE_LT, 5),
                       polynomial(f, shifted(f, w, -2.5), ALL_OF(single_center)),
                       polynomial(f, shifted(f, root, -3), ALL_OF(single_tail)));
    } else {
        slope = choose(f, holds(f, w, COMPARE_LT, 16),
                       polynomial(f, shifted(f, root, -3.25), ALL_OF(flank)),
                       polynomial(f, shifted(f, root, -5), ALL_OF(tail)));
        slope = choose(f, holds(f, w, COMPARE_LT, 6.25),
                       polynomial(f, shifted(f, w, -3.125), ALL_OF(center)), slope);
    }
    return times(f, x, except(f, slope, holds(f, w, COMPARE_EQ, INFINITY), INFINITY));
}

static Term chebyshev_series(const Formula *f, Term x, Coefficients coefficients, int wanted)
{
    Term current = number(f, 0), previous = current, before_that = current;
    for (int i = coefficients.count - wanted; i < coefficients.count; i++) {
        before_that = previous;
        previous = current;
        current = shifted(f, minus(f, times(f, x, previous), before_that), coefficients.at[i]);
    }
    return scaled(f, minus(f, current, before_that), 0.5);
}

/* Cephes again. Single precision needs only the last terms of each series. */
static Term scaled_bessel_i1(const Formula *f, Term x)
{
    static const double near_terms[] = {
        2.7779141127610464e-18,  -2.111421214358166e-17,  1.5536319577362005e-16,
        -1.1055969477353862e-15, 7.600684294735408e-15,   -5.042185504727912e-14,
        3.223793365945575e-13,   -1.9839743977649436e-12, 1.1736186298890901e-11,
        -6.663489723502027e-11,  3.625590281552117e-10,   -1.8872497517228294e-09,
        9.381537386495773e-09,   -4.445059128796328e-08,  2.0032947535521353e-07,
        -8.568720264695455e-07,  3.4702513081376785e-06,  -1.3273163656039436e-05,
        4.781565107550054e-05,   -0.00016176081582589674, 0.0005122859561685758,
        -0.0015135724506312532,  0.004156422944312888,    -0.010564084894626197,
        0.024726449030626516,    -0.05294598120809499,    0.1026436586898471,
        -0.17641651835783406,    0.25258718644363365};
    static const double far_terms[] = {
        7.517296310842105e-18,   4.414348323071708e-18,   -4.6503053684893586e-17,
        -3.209525921993424e-17,  2.96262899764595e-16,    3.3082023109209285e-16,
        -1.8803547755107825e-15, -3.8144030724370075e-15, 1.0420276984128802e-14,
        4.272440016711951e-14,   -2.1015418427726643e-14, -4.0835511110921974e-13,
        -7.198551776245908e-13,  2.0356285441470896e-12,  1.4125807436613782e-11,
        3.2526035830154884e-11,  -1.8974958123505413e-11, -5.589743462196584e-10,
        -3.835380385964237e-09,  -2.6314688468895196e-08, -2.512236237870209e-07,
        -3.882564808877691e-06,  -0.00011058893876262371, -0.009761097491361469,
        0.7785762350182801};
    bool single = f->shape.type == TYPE_F32;

    Term size = apply(f, HLO_ABS, x);
    Term near = chebyshev_series(f, shifted(f, scaled(f, size, 0.5), -2), ALL_OF(near_terms),
                                 single ? 17 : COUNT_OF(near_terms));
    Term far = chebyshev_series(f, shifted(f, over(f, number(f, 32), size), -2), ALL_OF(far_terms),
                                single ? 7 : COUNT_OF(far_terms));
    Term value = choose(f, holds(f, size, COMPARE_LE, 8), times(f, size, near),
                        over(f, far, apply(f, HLO_SQRT, size)));
    return times(f, apply(f, HLO_SIGN, x), value);
}

static Term is_pole(const Formula *f, Term x)
{
    return combine(f, HLO_AND, holds(f, x, COMPARE_LE, 0), is_whole(f, x));
}

/* CHLO takes no side at zero. */
static Term unsigned_digamma(const Formula *f, Term x)
{
    return except(f, apply(f, HLO_DIGAMMA, x), is_pole(f, x), NAN);
}

/* The sum of (q + k)^-x: ten terms, and then the Euler-Maclaurin formula for the rest. */
static Term hurwitz_series(const Formula *f, Term x, Term q)
{
    /* (2k)! over the Bernoulli number B(2k), from k = 1. */
    static const double divisors[] = {12.0,
                                      -720.0,
                                      30240.0,
                                      -1209600.0,
                                      47900160.0,
                                      -1.8924375803183791606e9,
                                      7.47242496e10,
                                      -2.950130727918164224e12,
                                      1.1646782814350067249e14,
                                      -4.5979787224074726105e15,
                                      1.8152105401943546773e17,
                                      -7.1661652561756670113e18};
    enum { DIRECT_TERMS = 10 };

    Term exponent = apply(f, HLO_NEGATE, x), sum = number(f, 0);
    for (int k = 0; k < DIRECT_TERMS; k++)
        sum = plus(f, sum, combine(f, HLO_POWER, shifted(f, q, k), exponent));

    Term a = shifted(f, q, DIRECT_TERMS), power = combine(f, HLO_POWER, a, exponent);
    Term a_squared = times(f, a, a), series = number(f, 0);
    for (int k = COUNT_OF(divisors); k > 0; k--) {
        Term rising = times(f, shifted(f, x, 2 * k - 1), shifted(f, x, 2 * k));
        series = shifted(f, times(f, series, over(f, rising, a_squared)), 1 / divisors[k - 1]);
    }
    Term rest =
        plus(f, over(f, a, shifted(f, x, -1)), shifted(f, times(f, over(f, x, a), series), 0.5));
    return plus(f, sum, except(f, times(f, power, rest), holds(f, power, COMPARE_EQ, 0), 0));
}

static Term hurwitz_zeta(const Formula *f, Term x, Term q)
{
    Term no_power =
        combine(f, HLO_AND, holds(f, q, COMPARE_LE, 0), apply(f, HLO_NOT, is_whole(f, x)));
    Term value = except(f, hurwitz_series(f, x, q),
                        combine(f, HLO_OR, holds(f, x, COMPARE_LT, 1), no_power), NAN);
    /* At a pole the two sides agree only for an even power. */
    Term at_pole = except(f, number(f, NAN), is_whole(f, scaled(f, x, 0.5)), INFINITY);
    return except(f, choose(f, is_pole(f, q), at_pole, value), holds(f, x, COMPARE_EQ, 1),
                  INFINITY);
}

/* (-1)^(n + 1) n! zeta(n + 1, x) */
static Term polygamma(const Formula *f, Term n, Term x)
{
    Term next = shifted(f, n, 1);
    Term size = times(f, apply(f, HLO_EXP, apply(f, HLO_LGAMMA, next)), hurwitz_zeta(f, next, x));
    Term value = choose(f, is_whole(f, scaled(f, n, 0.5)), apply(f, HLO_NEGATE, size), size);
    value = choose(f, holds(f, n, COMPARE_EQ, 0), unsigned_digamma(f, x), value);
    Term is_order = combine(f, HLO_AND, is_whole(f, n), holds(f, n, COMPARE_GE, 0));
    return choose(f, is_order, value, number(f, NAN));
}

static Term evaluate(const Formula *f, MlirOpKind kind, Term const *operands)
{
    switch (kind) {
    case MLIR_OP_CHLO_BESSEL_I1E: return scaled_bessel_i1(f, operands[0]);
    case MLIR_OP_CHLO_DIGAMMA: return unsigned_digamma(f, operands[0]);
    case MLIR_OP_CHLO_ERF_INV: return inverse_error(f, operands[0]);
    case MLIR_OP_CHLO_ERFC: return complementary_error(f, operands[0]);
    case MLIR_OP_CHLO_LGAMMA: return apply(f, HLO_LGAMMA, operands[0]);
    case MLIR_OP_CHLO_POLYGAMMA: return polygamma(f, operands[0], operands[1]);
    default: return hurwitz_zeta(f, operands[0], operands[1]);
    }
}

HloInstruction *convert_special(Site *site)
{
    Shape shape = site->operands[0]->shape;
    if (!type_is_float(shape.type))
        MLIR_INVALID(site->mlir, "it takes floats, not %s", type_name(shape.type));
    Formula f = {site->builder,
                 shape_with_type(shape, shape.type == TYPE_F64 ? TYPE_F64 : TYPE_F32)};
    for (int i = 0; i < site->operand_count; i++)
        site->operands[i] = hlo_convert(site->builder, site->operands[i], f.shape.type);
    return hlo_convert(site->builder, evaluate(&f, site->kind, site->operands), shape.type);
}
