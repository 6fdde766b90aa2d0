#include "base/integer.h"
#include "eval/eval.h"
#include "eval/expect.h"

/* `op` applied to one or two constants of `shape`. */
typedef struct {
    const char *shape, *op, *a, *b, *expected;
} Case;

static void check_cases(const Case *cases, int count)
{
    for (const Case *c = cases; c < cases + count; c++)
        ASSERT_EVALUATES(text_format(test_arena(),
                                     "a = %s constant(%s)\nb = %s constant(%s)\nr = %s", c->shape,
                                     c->a, c->shape, c->b ? c->b : c->a, c->op),
                         c->expected);
}

Test(elementwise, integers_wrap_and_never_trap)
{
    static const Case cases[] = {
        {"s8[4]", "divide(a, b)", "{7, -7, 5, -128}", "{2, 2, 0, -1}", "{3, -3, -1, -128}"},
        {"s8[4]", "remainder(a, b)", "{7, -7, 5, -128}", "{-2, 2, 0, -1}", "{1, -1, 5, 0}"},
        {"u8[2]", "divide(a, b)", "{200, 5}", "{3, 0}", "{66, 255}"},
        {"s64[]", "divide(a, b)", "-9223372036854775808", "-1", "-9223372036854775808"},
        {"s8[2]", "multiply(a, b)", "{12, -128}", "{12, -1}", "{-112, -128}"},
        {"s4[3]", "add(a, b)", "{7, -8, 3}", "{1, -1, 2}", "{-8, 7, 5}"},
        {"s8[2]", "abs(a)", "{-128, -3}", NULL, "{-128, 3}"},
        {"s32[5]", "power(a, b)", "{2, -1, 2, 0, 1}", "{10, -3, -1, 0, -5}", "{1024, -1, 0, 1, 1}"},
        {"s16[3]", "count-leading-zeros(a)", "{0, -1, 255}", NULL, "{16, 0, 8}"},
        {"s4[2]", "popcnt(a)", "{-1, 5}", NULL, "{4, 2}"},
        {"u64[]", "maximum(a, b)", "18446744073709551615", "1", "18446744073709551615"},
    };
    check_cases(cases, COUNT_OF(cases));
}

Test(elementwise, an_oversized_shift_moves_every_bit_out)
{
    static const Case cases[] = {
        {"s8[4]", "shift-left(a, b)", "{1, 1, 1, 3}", "{7, 8, -1, 2}", "{-128, 0, 0, 12}"},
        {"s8[3]", "shift-right-logical(a, b)", "{-1, -1, -1}", "{1, 8, -1}", "{127, 0, 0}"},
        {"s8[3]", "shift-right-arithmetic(a, b)", "{-8, -8, 8}", "{2, 9, -1}", "{-2, -1, 0}"},
        {"u8[2]", "shift-right-arithmetic(a, b)", "{128, 128}", "{1, 200}", "{192, 255}"},
    };
    check_cases(cases, COUNT_OF(cases));
}

Test(elementwise, floats_keep_nan_and_signed_zero)
{
    static const Case cases[] = {
        {"f32[4]", "maximum(a, b)", "{nan, 1, -0, 0}", "{1, nan, 0, -0}", "{nan, nan, 0, 0}"},
        {"f32[3]", "minimum(a, b)", "{nan, -0, 0}", "{1, 0, -0}", "{nan, -0, -0}"},
        {"f32[4]", "sign(a)", "{-0, nan, -3, inf}", NULL, "{-0, nan, -1, 1}"},
        {"f32[3]", "round-nearest-afz(a)", "{2.5, -0.5, -0.25}", NULL, "{3, -1, -0}"},
        {"f32[3]", "round-nearest-even(a)", "{2.5, -0.5, 3.5}", NULL, "{2, -0, 4}"},
        {"f32[3]", "remainder(a, b)", "{-7, 7, 5}", "{2, -2, inf}", "{-1, 1, 5}"},
        {"f32[3]", "rsqrt(a)", "{-0, inf, 4}", NULL, "{-inf, 0, 0.5}"},
        {"f32[3]", "logistic(a)", "{-inf, 0, inf}", NULL, "{0, 0.5, 1}"},
        {"f32[3]", "power(a, b)", "{nan, -2, -0}", "{0, 3, -1}", "{1, -8, -inf}"},
        {"f32[2]", "add(a, b)", "{1e-40, -0}", "{1e-40, -0}", "{0, -0}"},
        {"bf16[2]", "add(a, b)", "{256, 258}", "{1, 1}", "{256, 260}"},
        {"f32[3]", "compare(a, b), direction=NE", "{nan, -0, 1}", "{nan, 0, 2}",
         "{true, false, true}"},
        {"f32[3]", "compare(a, b), direction=LT, type=TOTALORDER", "{-0, inf, -nan}",
         "{0, nan, -inf}", "{true, true, true}"},
        {"f32[3]", "reduce-precision(a), exponent_bits=5, mantissa_bits=2", "{1.125, 1.375, 1e6}",
         NULL, "{1, 1.5, inf}"},
    };
    check_cases(cases, COUNT_OF(cases));
}

Test(elementwise, conversions_saturate_or_round_to_even)
{
    static const Case cases[] = {
        {"f32[5]", "s8[5] convert(a)", "{nan, 300, -inf, -1.9, 1.9}", NULL,
         "{0, 127, -128, -1, 1}"},
        {"f32[2]", "u32[2] convert(a)", "{-1, 5e9}", NULL, "{0, 4294967295}"},
        {"s32[2]", "u4[2] convert(a)", "{-1, 18}", NULL, "{15, 2}"},
        {"f32[3]", "pred[3] convert(a)", "{-0, nan, 0.5}", NULL, "{false, true, true}"},
        {"f32[3]", "f16[3] convert(a)", "{2049, 2051, 65520}", NULL, "{2048, 2052, inf}"},
        {"f32[3]", "f8e4m3fn[3] convert(a)", "{17, 19, 1000}", NULL, "{16, 20, nan}"},
        {"f32[2]", "f4e2m1fn[2] convert(a)", "{2.5, -100}", NULL, "{2, -6}"},
        {"u32[]", "u8[4] bitcast-convert(a)", "67305985", NULL, "{1, 2, 3, 4}"},
        {"u4[2]", "u8[] bitcast-convert(a)", "{1, 2}", NULL, "33"},
    };
    check_cases(cases, COUNT_OF(cases));
}

Test(elementwise, complex_functions_respect_their_branch_cuts)
{
    static const Case cases[] = {
        {"c64[]", "multiply(a, b)", "(1, 2)", "(3, 4)", "(-5, 10)"},
        {"c64[]", "divide(a, b)", "(-5, 10)", "(3, 4)", "(1, 2)"},
        {"c64[2]", "sqrt(a)", "{(-4, 0), (-4, -0)}", NULL, "{(0, 2), (0, -2)}"},
        {"c64[2]", "abs(a)", "{(3, -4), (nan, inf)}", NULL, "{5, inf}"},
        {"c64[2]", "sign(a)", "{(0, -2), (0, 0)}", NULL, "{(0, -1), (0, 0)}"},
        {"c64[2]", "power(a, b)", "{(0, 0), (0, 0)}", "{(0, 0), (2, 0)}", "{(1, 0), (0, 0)}"},
    };
    check_cases(cases, COUNT_OF(cases));
}

Test(elementwise, takes_any_byte_but_zero_for_true)
{
    const HloModule *module =
        parse_module("x = pred[3] parameter(0) n = not(x) c = s8[3] convert(x) t = tuple(n, c)");
    uint8_t bytes[] = {0, 2, 255}, inverted[3], converted[3];
    ASSERT_OK(
        eval_computation(module->entry, NULL, (void *[]){bytes}, (void *[]){inverted, converted}));
    cr_assert_arr_eq(inverted, ((uint8_t[]){1, 0, 0}), 3);
    cr_assert_arr_eq(converted, ((uint8_t[]){0, 1, 1}), 3);
}

Test(elementwise, digamma_keeps_its_digits_beside_its_root)
{
    static const Case cases[] = {
        {"f64[3]", "digamma(a)", "{1.4616, 1, inf}", NULL,
         "{-3.110625123034165e-05, -0.5772156649015329, inf}"},
    };
    check_cases(cases, COUNT_OF(cases));
}
