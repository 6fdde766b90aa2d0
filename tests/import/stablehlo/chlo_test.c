/* The expansions of CHLO's functions, against the C library and known values. */
#include "import/stablehlo/support.h"

#include <complex.h>
#include <math.h>

#include "base/integer.h"
#include "eval/eval.h"

/* Applies chlo.NAME to one scalar, or to two if `b` is not NULL. */
static void run(const char *name, const char *type, void *a, void *b, void *result)
{
    const HloModule *module = imported(text_format(test_arena(),
                                                   "!t = tensor<%s>\n"
                                                   "func.func @main(%%a: !t, %%b: !t) {\n"
                                                   "  %%0 = chlo.%s %s -> !t\n"
                                                   "  return %%0 : !t\n"
                                                   "}\n",
                                                   type, name, b ? "%a, %b : !t, !t" : "%a : !t"));
    ASSERT_OK(eval_computation(module->entry, NULL, (void *[]){a, b ? b : a}, (void *[]){result}));
}

static bool is_close(double actual, double expected, double tolerance)
{
    return actual == expected || (isnan(actual) && isnan(expected)) ||
           (isfinite(expected) && fabs(actual - expected) <= tolerance * fabs(expected));
}

/* In both precisions, at arguments that f32 holds exactly. */
static void check(const char *name, int count, double a, double b, double expected)
{
    double wide;
    float narrow;
    run(name, "f64", &a, count == 2 ? &b : NULL, &wide);
    run(name, "f32", &(float){(float)a}, count == 2 ? &(float){(float)b} : NULL, &narrow);
    cr_assert(is_close(wide, expected, 1e-12), "%s(%g): %.17g, not %.17g", name, a, wide, expected);
    cr_assert(is_close(narrow, expected, 2e-5), "%s(%g): %.9g, not %.9g", name, a, narrow,
              expected);
}

Test(chlo, matches_the_c_library_on_real_numbers)
{
    static const double points[] = {-INFINITY, -7.25, -3, -0.5, 0,        0.125,
                                    0.875,     1.5,   4,  8.5,  INFINITY, NAN};
    for (int i = 0; i < COUNT_OF(points); i++) {
        check("erfc", 1, points[i], 0, erfc(points[i]));
        check("lgamma", 1, points[i], 0, lgamma(points[i]));
        check("atan", 1, points[i], 0, atan(points[i]));
    }
}

Test(chlo, inverts_the_error_function_in_each_of_its_ranges)
{
    for (int bits = 1; bits < 50; bits += 4) {
        double x = 1 - ldexp(1, -bits), y;
        run("erf_inv", "f64", &x, NULL, &y);
        cr_assert(is_close(erfc(y), 1 - x, 1e-7), "1 - 2^-%d", bits);
        if (bits < 12)
            check("erf_inv", 1, -x, 0, -y);
    }
    check("erf_inv", 1, -1, 0, -INFINITY);
    check("erf_inv", 1, 2, 0, NAN);
}

Test(chlo, gives_known_values_of_the_special_functions)
{
    const double euler = 0.57721566490153286, apery = 1.2020569031595943;
    check("digamma", 1, 1, 0, -euler);
    check("digamma", 1, 0.25, 0, -euler - M_PI_2 - 3 * M_LN2);
    check("digamma", 1, -2, 0, NAN);
    check("zeta", 2, 2, 1, M_PI * M_PI / 6);
    check("zeta", 2, 2, -1, INFINITY);
    check("zeta", 2, 0.5, 1, NAN);
    check("polygamma", 2, 0, 1, -euler);
    check("polygamma", 2, 1, 0.5, M_PI * M_PI / 2);
    check("polygamma", 2, 2, 1, -2 * apery);
    check("bessel_i1e", 1, -1, 0, -0.20791041534970842);
    check("bessel_i1e", 1, 10, 0, 0.1212626813844555);
}

Test(chlo, matches_the_c_library_on_complex_numbers_and_their_cuts)
{
    static const struct {
        const char *name;
        double complex (*reference)(double complex);
    } functions[] = {{"acos", cacos}, {"acosh", cacosh}, {"asin", casin}, {"asinh", casinh},
                     {"atan", catan}, {"atanh", catanh}, {"cosh", ccosh}, {"sinh", csinh}};
    static const double parts[] = {-3, -0.0, 0, 1e-30, 0.5, 1, 1e200};
    for (int f = 0; f < COUNT_OF(functions); f++) {
        for (int i = 0; i < COUNT_OF(parts) * COUNT_OF(parts); i++) {
            double z[] = {parts[i / COUNT_OF(parts)], parts[i % COUNT_OF(parts)]}, w[2];
            double complex expected;
            memcpy(&expected, z, sizeof z);
            expected = functions[f].reference(expected);
            run(functions[f].name, "complex<f64>", z, NULL, w);
            cr_assert(is_close(w[0], creal(expected), 1e-14) &&
                          is_close(w[1], cimag(expected), 1e-14),
                      "%s(%g, %g) is (%.17g, %.17g)", functions[f].name, z[0], z[1], w[0], w[1]);
        }
    }
}

Test(chlo, steps_to_the_next_float)
{
    static const float points[] = {-INFINITY, -1, -0.0F, 0, 0x1p-149F, 1, INFINITY};
    for (int i = 0; i < COUNT_OF(points) * COUNT_OF(points); i++) {
        float from = points[i / COUNT_OF(points)], to = points[i % COUNT_OF(points)], next;
        float expected = nextafterf(from, to);
        run("next_after", "f32", &from, &to, &next);
        cr_assert(next == expected && !signbit(next) == !signbit(expected), "%g to %g", from, to);
    }
}

Test(chlo, takes_no_bit_of_an_unsigned_float_for_a_sign)
{
    static const char *const types[] = {"f8E5M3FNU", "f8E8M0FNU"};
    for (int i = 0; i < COUNT_OF(types); i++) {
        uint8_t low = 0x70, high = 0x90, next;
        run("next_after", types[i], &low, &high, &next);
        cr_assert_eq(next, low + 1);
        run("next_after", types[i], &high, &low, &next);
        cr_assert_eq(next, high - 1);
    }
}

Test(chlo, multiplies_to_the_high_half)
{
    Random random = {1};
    for (int i = 0; i < 50; i++) {
        uint64_t a = random_bits(&random), b = random_bits(&random), high;
        run("mulhi", "ui64", &a, &b, &high);
        cr_assert_eq(high, (uint64_t)((unsigned __int128)a * b >> 64));
        run("mulhi", "i64", &a, &b, &high);
        cr_assert_eq(high, (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64));
    }
}
