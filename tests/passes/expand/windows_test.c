/* Reduce-windows with many taps, which become several with few. */
#include "base/integer.h"
#include "hlo/build/window.h"
#include "passes/expect.h"
#include "support/sizes.h"

static const char *window_text(const char *op, const char *type, const char *dims,
                               const char *window)
{
    return text_format(test_arena(),
                       "op { a = %s[] parameter(0) b = %s[] parameter(1) c = %s(a, b) }\n"
                       "x = %s[%s] parameter(0) z = %s[] parameter(1) "
                       "r = reduce-window(x, z), window={%s}, to_apply=op",
                       type, type, op, type, dims, type, window);
}

/* How many elements all the windows of the optimised program take in, for each of its results. */
static double taps_per_result(const char *text)
{
    HloModule *module = parse_module(text);
    double results = (double)shape_element_count(module->entry->root->shape), taps = 0;
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    for (int i = 0; i < module->entry->instructions.count; i++) {
        const HloInstruction *fold = module->entry->instructions.at[i];
        if (fold->op == HLO_REDUCE_WINDOW)
            taps += (double)(window_tap_count(fold->attributes.window) *
                             shape_element_count(fold->shape));
    }
    return taps / results;
}

Test(windows, a_moving_maximum_takes_a_bounded_number_of_taps)
{
    for (int64_t size = 70; size < 1000000; size = 3 * size + 1) {
        const char *text = window_text("maximum", "f32", "100000000", "size=$");
        cr_assert_leq(taps_per_result(text_with_size(text, size)), 10);
    }
}

Test(windows, a_moving_sum_takes_a_few_taps_for_each_digit_of_its_length)
{
    cr_assert_leq(taps_per_result(window_text("add", "f64", "1000000", "size=9973")), 60);
}

Test(windows, a_box_is_folded_one_dimension_at_a_time)
{
    cr_assert_eq(
        taps_per_result(window_text("add", "f32", "50,50,50", "size=7x7x7 pad=3_3x3_3x3_3")), 21);
}

Test(windows, a_small_pool_is_left_whole)
{
    expect_unchanged(pass_expand, window_text("maximum", "f32", "56,56", "size=3x3 stride=2x2"));
}

Test(windows, every_length_keeps_its_results)
{
    for (int64_t size = 8; size < 140; size += 1 + size / 40) {
        const char *op = size % 2 ? "add" : "minimum";
        ASSERT_OK(differential_optimized(
            &(Trial){text_with_size(window_text(op, "s16", "170", "size=$ pad=9_-2"), size)}));
    }
}

Test(windows, strides_and_dilations_keep_their_results)
{
    const char *windows[] = {"size=1x$ stride=1x7 pad=0_0x11_30",
                             "size=$x1 rhs_dilate=2x1 stride=3x1 pad=200_99x0_0",
                             "size=5x$ lhs_dilate=1x2 pad=2_2x0_0"};
    for (int i = 0; i < COUNT_OF(windows); i++) {
        ASSERT_OK(differential_around(
            differential_compiled, window_text("add", "bf16", "3,150", windows[i]), INT_LIST(21)));
        ASSERT_OK(differential_around(differential_compiled,
                                      window_text("maximum", "f64", "3,150", windows[i]),
                                      INT_LIST(65)));
    }
}

Test(windows, nan_and_infinity_stay_in_the_windows_that_hold_them)
{
    const char *ops[] = {"maximum", "minimum"};
    for (int i = 0; i < COUNT_OF(ops); i++)
        ASSERT_OK(differential_compiled(&(Trial){
            text_format(test_arena(),
                        "op { a = f32[] parameter(0) b = f32[] parameter(1) c = %s(a, b) }\n"
                        "v = f32[4] constant({nan, inf, -inf, -0}) z = f32[] constant(0) "
                        "x = pad(v, z), padding=90_90_150 r = reduce-window(x, z), "
                        "window={size=100}, to_apply=op",
                        ops[i])}));
}
