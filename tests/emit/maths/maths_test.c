/* The inline functions' errors, against the C library's long double. */
#include <float.h>
#include <math.h>

#include "base/integer.h"
#include "emit/element/element_check.h"
#include "emit/maths/maths.h"

enum { COUNT = 20000 };

static long double logistic(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double rsqrt(long double x)
{
    return 1 / sqrtl(x);
}

/* A bound is in units of the last place. */
static const struct {
    HloOp op;
    long double (*exact)(long double);
    double bounds[2];
} functions[] = {
    {HLO_EXP, expl, {0.95, 0.95}},        {HLO_EXP2, exp2l, {1.5, 1.5}},
    {HLO_EXPM1, expm1l, {2.5, 2.5}},      {HLO_LOG, logl, {0.95, 0.515}},
    {HLO_LOG1P, log1pl, {1.5, 0.8}},      {HLO_LOG2, log2l, {2, 2}},
    {HLO_LOGISTIC, logistic, {2.1, 2.1}}, {HLO_TANH, tanhl, {3, 3}},
    {HLO_SINH, sinhl, {3.5, 3.5}},        {HLO_COSH, coshl, {3.5, 3.5}},
    {HLO_SINE, sinl, {0.501, 0.52}},      {HLO_COSINE, cosl, {0.501, 0.52}},
    {HLO_TAN, tanl, {0.501, 0.53}},       {HLO_ERF, erfl, {2, 1.1}},
    {HLO_RSQRT, rsqrt, {0.501, 0.501}},   {HLO_LGAMMA, lgammal, {0.51, 0.8}},
    {HLO_ASIN, asinl, {0.9, 0.9}},        {HLO_ACOS, acosl, {0.9, 0.9}},
    {HLO_ASINH, asinhl, {0.9, 0.7}},      {HLO_ACOSH, acoshl, {0.9, 0.7}},
    {HLO_ATANH, atanhl, {0.9, 0.7}},      {HLO_CBRT, cbrtl, {0.51, 0.51}},
};

static ElementCase case_of(HloOp op, ElementType type, const char *operands, int count)
{
    const char *text =
        text_format(test_arena(), "a = %s[%d] parameter(0)\n b = %s[%d] parameter(1)\n r = %s(%s)",
                    type_name(type), count, type_name(type), count, hlo_op_name(op), operands);
    Random random = {op};
    ElementCase test;
    cr_assert(element_case_parse(text, &random, VALUES_ORDINARY, &test));
    for (int i = 0; i < count; i++)
        literal_set_float(
            test.operands[0], i,
            ldexp(2 * random_unit(&random) - 1, (int)random_between(&random, -6, 10)));
    return test;
}

static double error_of(Literal result, int index, long double exact)
{
    bool single = result.shape.type == TYPE_F32;
    long double size = fabsl(exact);
    if (!(size >= (single ? FLT_MIN : DBL_MIN) && size <= (single ? FLT_MAX : DBL_MAX)))
        return 0;
    int last_place = ilogbl(exact) - type_table[result.shape.type].mantissa_bits;
    return (double)ldexpl(fabsl(literal_get_float(result, index) - exact), -last_place);
}

static double worse(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

Test(maths, stays_within_its_bounds)
{
    for (int i = 0; i < COUNT_OF(functions); i++) {
        for (int wide = 0; wide < 2; wide++) {
            ElementCase test = case_of(functions[i].op, wide ? TYPE_F64 : TYPE_F32, "a", COUNT);
            Literal result = element_case_run(&test);
            double worst = 0;
            for (int j = 0; j < COUNT; j++) {
                long double exact = functions[i].exact(literal_get_float(test.operands[0], j));
                worst = worse(worst, error_of(result, j, exact));
            }
            cr_expect(worst <= functions[i].bounds[wide], "%s of %s is out by %g",
                      hlo_op_name(functions[i].op), type_name(result.shape.type), worst);
        }
    }
}

/* Where their formulas cancel, and where they change from one to another. */
Test(maths, keeps_inverse_functions_accurate_near_one_and_at_every_size)
{
    for (int i = 0; i < 2 * COUNT_OF(functions); i++) {
        HloOp op = functions[i / 2].op;
        if (op != HLO_ASIN && op != HLO_ACOS && op != HLO_ASINH && op != HLO_ACOSH &&
            op != HLO_ATANH && op != HLO_CBRT)
            continue;
        ElementCase test = case_of(op, i % 2 ? TYPE_F64 : TYPE_F32, "a", COUNT);
        for (int j = 0; j < COUNT; j++) {
            double x = literal_get_float(test.operands[0], j);
            int reach = i % 2 ? 1000 : 110;
            literal_set_float(test.operands[0], j,
                              j % 2 ? 1 + ldexp(x, -(j % 61))
                                    : ldexp(x, j / 2 % (2 * reach) - reach));
        }
        Literal result = element_case_run(&test);
        double worst = 0;
        for (int j = 0; j < COUNT; j++) {
            long double exact = functions[i / 2].exact(literal_get_float(test.operands[0], j));
            cr_assert(!isnan(exact) == !isnan(literal_get_float(result, j)));
            worst = worse(worst, error_of(result, j, exact));
        }
        cr_expect(worst <= functions[i / 2].bounds[i % 2], "%s of %s is out by %g", hlo_op_name(op),
                  type_name(result.shape.type), worst);
    }
}

Test(maths, rounds_powers_almost_correctly)
{
    static const double exponents[] = {-8, -2.5, -2, -1.5, -0.5, 1.5, 3, 7.5, 0.3, -11.7, 97.3};
    for (int i = 0; i < 2 * COUNT_OF(exponents); i++) {
        ElementType type = i < COUNT_OF(exponents) ? TYPE_F32 : TYPE_F64;
        ElementCase test = case_of(HLO_POWER, type, "a, b", COUNT / 10);
        literal_set_float(test.operands[1], 0, exponents[i % COUNT_OF(exponents)]);
        element_case_fix(&test, 1);
        Literal result = element_case_run(&test);
        double exponent = literal_get_float(test.operands[1], 0), worst = 0;
        for (int j = 0; j < COUNT / 10; j++) {
            double x = literal_get_float(test.operands[0], j);
            /* Near the ends of the range, the result is the C library's. */
            double library = type == TYPE_F32 ? powf((float)x, (float)exponent) : pow(x, exponent);
            if (literal_get_float(result, j) != library)
                worst = worse(worst, error_of(result, j, powl(x, exponent)));
        }
        bool is_series = type == TYPE_F64 && !maths_is_simple_exponent(exponent);
        cr_expect(worst <= (is_series ? 0.503 : 0.501), "%s to the %g is out by %g",
                  type_name(type), exponent, worst);
    }
}

Test(maths, keeps_every_digit_of_a_sine_near_a_multiple_of_pi)
{
    for (HloOp op = HLO_SINE, round = 0; round < 2; op = HLO_COSINE, round++) {
        ElementCase test = case_of(op, TYPE_F64, "a", COUNT);
        for (int j = 0; j < COUNT; j++)
            literal_set_float(test.operands[0], j, (double)(j * (j % 2 ? 499.0L : 1) * acosl(0)));
        Literal result = element_case_run(&test);
        for (int j = 0; j < COUNT; j++) {
            long double x = literal_get_float(test.operands[0], j);
            cr_assert(error_of(result, j, op == HLO_SINE ? sinl(x) : cosl(x)) < 0.52, "%La", x);
        }
    }
}

Test(maths, finds_an_angle_in_every_octant_and_at_every_edge)
{
    static const double edges[] = {0, -0.0, INFINITY, -INFINITY, NAN, 3, -3, 0x1p-120, -0x1p127};
    for (ElementType type = TYPE_F32; type <= TYPE_F64; type++) {
        ElementCase test = case_of(HLO_ATAN2, type, "a, b", COUNT);
        Literal result = element_case_run(&test);
        for (int j = 0; j < COUNT; j++) {
            long double y = literal_get_float(test.operands[0], j);
            long double x = literal_get_float(test.operands[1], j);
            cr_assert(error_of(result, j, atan2l(y, x)) < 0.53, "%La, %La", y, x);
        }
        test = case_of(HLO_ATAN2, type, "a, b", COUNT_OF(edges) * COUNT_OF(edges));
        for (int j = 0; j < COUNT_OF(edges) * COUNT_OF(edges); j++) {
            literal_set_float(test.operands[0], j, edges[j / COUNT_OF(edges)]);
            literal_set_float(test.operands[1], j, edges[j % COUNT_OF(edges)]);
        }
        element_case_check(&test, (Tolerance){MATCH_SIGNS});
    }
}

Test(maths, raises_the_largest_number_to_the_first_power)
{
    ElementCase test = case_of(HLO_POWER, TYPE_F64, "a, b", 8);
    for (int j = 0; j < 8; j++) {
        literal_set_float(test.operands[0], j, j % 2 ? DBL_MAX : -DBL_MAX);
        literal_set_float(test.operands[1], j, 1);
    }
    element_case_check(&test, (Tolerance){MATCH_BITS});
}

Test(maths, is_exact_at_zeros_and_infinities)
{
    static const double edges[] = {0, -0.0, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < COUNT_OF(functions); i++) {
        for (ElementType type = TYPE_F32; type <= TYPE_F64; type++) {
            ElementCase test = case_of(functions[i].op, type, "a", COUNT_OF(edges));
            for (int j = 0; j < COUNT_OF(edges); j++)
                literal_set_float(test.operands[0], j, edges[j]);
            element_case_check(&test, (Tolerance){MATCH_SIGNS});
        }
    }
}

Test(maths, gives_powers_of_zeros_and_infinities_their_signs)
{
    static const double bases[] = {0, -0.0, INFINITY, -INFINITY, NAN, 1, -1};
    static const double exponents[] = {0, 0.5, -0.5, 1.5, -1.5,     2.5,       3,  -3,
                                       4, 9,   -9,   0.3, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < 2 * COUNT_OF(exponents); i++) {
        ElementCase test = case_of(HLO_POWER, i % 2 ? TYPE_F64 : TYPE_F32, "a, b", COUNT_OF(bases));
        for (int j = 0; j < COUNT_OF(bases); j++) {
            literal_set_float(test.operands[0], j, bases[j]);
            literal_set_float(test.operands[1], j, exponents[i / 2]);
        }
        element_case_check(&test, (Tolerance){MATCH_SIGNS});
        element_case_fix(&test, 1);
        element_case_check(&test, (Tolerance){MATCH_SIGNS});
    }
}
