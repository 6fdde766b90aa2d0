/* Folds with reducers of the user's own. tests/python/test_accuracy.py measures their errors. */
#include "base/text.h"
#include "passes/expect.h"
#include "support/differential.h"

#define REDUCER(type, body) \
    "f { a = " type "[] parameter(0) b = " type "[] parameter(1)\n" body "}\n"
/* Associative, and exact on small whole numbers. */
#define SHIFTED_SUM(type) REDUCER(type, "k = " type "[] constant(1) s = add(a, b) c = add(s, k)")
#define SUM_OF_SQUARES(type) REDUCER(type, "p = multiply(b, b) c = add(a, p)")

Test(steady_folds, a_narrow_reducer_is_widened)
{
    expect_rewrite(pass_simplify,
                   SUM_OF_SQUARES("bf16") "x = bf16[5] parameter(0) z = bf16[] parameter(1)\n"
                                          "r = reduce(x, z), dimensions={0}, to_apply=f",
                   SUM_OF_SQUARES("f32") "x = bf16[5] parameter(0) z = bf16[] parameter(1)\n"
                                         "w = f32[5] convert(x) y = f32[] convert(z)\n"
                                         "r = reduce(w, y), dimensions={0}, to_apply=f\n"
                                         "n = bf16[] convert(r)");
}

Test(steady_folds, a_reducer_that_is_not_associative_stays_in_order)
{
    expect_unchanged(pass_simplify,
                     SUM_OF_SQUARES("f64") "x = f64[500] parameter(0) z = f64[] parameter(1)\n"
                                           "r = reduce(x, z), dimensions={0}, to_apply=f");
}

Test(steady_folds, a_reducer_that_only_picks_keeps_its_type)
{
    expect_unchanged(pass_simplify,
                     REDUCER("f16", "p = multiply(a, a) q = multiply(b, b)\n"
                                    "t = compare(p, q), direction=GE\n c = select(t, a, b)") //
                     "x = f16[500] parameter(0) z = f16[] parameter(1)\n"
                     "r = reduce(x, z), dimensions={0}, to_apply=f");
}

static void check_fold(const char *reducer, const char *type, int length, const char *fold)
{
    const char *text = text_format(
        test_arena(), "%s x = %s[3,%d,2] parameter(0) z = %s[] parameter(1)\n r = %s, to_apply=f",
        reducer, type, length, type, fold);
    ASSERT_OK(differential_compiled(
        &(Trial){.text = text, .values = VALUES_WHOLE, .tolerance = {MATCH_NUMBERS}}));
}

Test(steady_folds, pairs_keep_every_element_and_the_initial_value_once)
{
    const char *folds[] = {"reduce(x, z), dimensions={1}", "reduce(x, z), dimensions={0,1,2}",
                           "cumulative(x, z), dimensions={1}",
                           "cumulative(x, z), dimensions={1}, reverse=true"};
    for (int length = 9; length < 200; length += length / 2)
        for (int i = 0; i < 4; i++)
            check_fold(SHIFTED_SUM("f32"), "f32", length, folds[i]);
}

/* x -> real * x + imaginary, composed. */
Test(steady_folds, pairs_keep_the_order_of_the_elements)
{
    const char *compose =
        REDUCER("c128", "ar = real(a) ai = imag(a) r = real(b) br = sign(r) bi = imag(b)\n"
                        "sr = sign(ar) cr = multiply(sr, br) p = multiply(ai, br)\n"
                        "ci = add(p, bi) c = complex(cr, ci)");
    check_fold(compose, "c128", 37, "reduce(x, z), dimensions={1}");
    check_fold(compose, "c128", 37, "cumulative(x, z), dimensions={1}, reverse=true");
}
