/* The simplifier's other jobs: common subexpressions, constants and dead code. */
#include "passes/expect.h"

#define XY "x = f32[4] parameter(0) y = f32[4] parameter(1) "

Test(cse, merges_whole_expressions_whatever_the_order_of_a_sum)
{
    expect_rewrite(pass_simplify,
                   XY "a = add(x, y) b = add(y, x) c = tanh(a) d = tanh(b)\n"
                      "t = tuple(c, d)",
                   XY "a = add(x, y) c = tanh(a) t = tuple(c, c)");
}

Test(cse, tells_apart_operand_orders_attributes_and_zeros)
{
    expect_unchanged(pass_simplify, XY "a = subtract(x, y) b = subtract(y, x) t = tuple(a, b)");
    expect_unchanged(pass_simplify, XY "a = slice(x), slice={[0:2]} b = slice(x), slice={[1:3]}\n"
                                       "t = tuple(a, b)");
    expect_unchanged(pass_simplify, "a = f32[] constant(0) b = f32[] constant(-0) t = tuple(a, b)");
}

Test(cse, merges_neither_effects_nor_barriers)
{
    expect_unchanged(pass_simplify, XY "t = after-all() a = outfeed(x, t) b = outfeed(x, t)");
    expect_unchanged(pass_simplify, XY "a = opt-barrier(x) b = opt-barrier(x) t = tuple(a, b)");
}

Test(fold, computes_what_is_made_of_constants)
{
    expect_rewrite(pass_simplify,
                   SUM "i = f32[4] iota(), iota_dimension=0 c = f32[4] constant({5, 6, 7, 9})\n"
                       "m = multiply(i, c) z = f32[] constant(0)\n"
                       "r = reduce(m, z), dimensions={0}, to_apply=sum",
                   "r = f32[] constant(47)");
}

Test(fold, divides_by_zero_as_the_program_would)
{
    expect_rewrite(pass_simplify,
                   "a = s32[2] constant({7, 8}) b = s32[2] constant({0, 2})\n"
                   "c = divide(a, b)",
                   "c = s32[2] constant({-1, 4})");
}

Test(fold, keeps_a_splat_small)
{
    expect_rewrite(pass_simplify,
                   "c = f32[] constant(3) b = f32[1000000000] broadcast(c) n = negate(b)",
                   "c = f32[] constant(-3) b = f32[1000000000] broadcast(c)");
    expect_rewrite(pass_simplify, "c = f32[3] constant({2, 2, 2})",
                   "c = f32[] constant(2) b = f32[3] broadcast(c)");
}

Test(fold, leaves_a_large_op_for_run_time)
{
    expect_unchanged(pass_simplify, "i = f32[1000000000] iota(), iota_dimension=0 s = sine(i)");
}

Test(fold, counts_every_result_of_an_op)
{
    expect_unchanged(pass_simplify,
                     "s = u64[2] constant({1, 2})\n"
                     "r = (u64[2], u32[2100]) rng-bit-generator(s), algorithm=rng_philox");
}

Test(fold, stops_when_many_small_ops_have_spent_the_budget)
{
    Text text = {test_arena()};
    text_print(&text, "v0 = f32[1000] iota(), iota_dimension=0\n");
    for (int i = 0; i < 100; i++)
        text_print(&text, "v%d = sine(v%d)\n", i + 1, i);
    int left = count_ops(run_pass(pass_simplify, text_string(&text)), HLO_SINE);
    cr_assert(left > 50 && left < 100, "%d are left", left);
}

Test(fold, never_runs_a_loop)
{
    expect_unchanged(pass_simplify, "forever { a = s32[] parameter(0) t = pred[] constant(true) }\n"
                                    "body { a = s32[] parameter(0) b = not(a) }\n"
                                    "c = s32[] constant(0)\n"
                                    "w = while(c), condition=forever, body=body");
}

Test(dce, drops_unused_ops_and_their_callees_but_no_parameter)
{
    const char *text = SUM XY "z = f32[] constant(0) e = exponential(y)\n"
                              "r = reduce(e, z), dimensions={0}, to_apply=sum n = negate(x)";
    expect_rewrite(pass_simplify, text, XY "n = negate(x)");
    cr_assert_eq(run_pass(pass_simplify, text)->computations.count, 1);
}

Test(dce, keeps_a_custom_call_only_for_its_side_effect)
{
#define CALL XY "c = f32[4] custom-call(x), custom_call_target=\"f\""
    expect_rewrite(pass_simplify, CALL " n = negate(x)", XY "n = negate(x)");
    expect_unchanged(pass_simplify, CALL ", custom_call_has_side_effect=true n = negate(x)");
}

Test(remove_barriers, leaves_the_operand)
{
    expect_rewrite(pass_remove_barriers, XY "b = opt-barrier(x) n = negate(b)", XY "n = negate(x)");
}
