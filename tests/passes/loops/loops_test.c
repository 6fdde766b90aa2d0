/* The passes over loops. Each loop here counts to a limit, and carries two arrays. */
#include "passes/expect.h"

#define ELEMENTS                                                                   \
    "s = (s32[], f32[4], f32[4]) parameter(0) i = get-tuple-element(s), index=0\n" \
    "a = get-tuple-element(s), index=1 b = get-tuple-element(s), index=2\n"
#define COUNT "one = s32[] constant(1) j = add(i, one) "
#define TEST(limit) "n = s32[] constant(" #limit ") c = compare(i, n), direction=LT }\n"
#define XY "x = f32[4] parameter(0) y = f32[4] parameter(1) "
#define RUN(state)                                          \
    "zero = s32[] constant(0) t = tuple(zero, " state ")\n" \
    "w = while(t), condition=test, body=body r = get-tuple-element(w), index=1\n"

/* `step` computes the body's result from j, a and b. */
#define LOOP(limit, step) "test { " ELEMENTS TEST(limit) "body { " ELEMENTS COUNT step " }\n" XY

static HloModule *optimize(const char *text)
{
    HloModule *module = parse_module(text);
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    return module;
}

#define NARROW_LOOP(step)                                                                  \
    "test { s = (s32[], f32[4]) parameter(0) i = get-tuple-element(s), index=0 " TEST(     \
        100) "body { s = (s32[], f32[4]) parameter(0) i = get-tuple-element(s), index=0\n" \
             "       a = get-tuple-element(s), index=1 " COUNT step                        \
             " }\n" XY RUN("x") "u = tuple(r)"

Test(remove_dead_state, drops_an_element_that_only_feeds_itself)
{
    ASSERT_MODULE_IS(
        optimize(LOOP(100, "p = sine(a) q = add(a, b) t = tuple(j, p, q)") RUN("x, y")),
        NARROW_LOOP("p = sine(a) t = tuple(j, p)"));
}

Test(remove_dead_state, keeps_an_element_that_feeds_a_live_one_a_trip_later)
{
    HloModule *module = optimize(LOOP(100, "p = sine(b) t = tuple(j, p, a)") RUN("x, y"));
    cr_assert_eq(module->entry->root->operands[0]->operands[0]->shape.rank, 3);
}

Test(sink_constants, moves_an_invariant_constant_into_the_body)
{
#define K "k = f32[4] constant({1, 2, 3, 4}) "
    ASSERT_MODULE_IS(optimize(LOOP(100, "p = add(a, b) t = tuple(j, p, b)") K RUN("x, k")),
                     NARROW_LOOP(K "p = add(a, k) t = tuple(j, p)"));
}

Test(hoist_invariants, computes_once_what_every_trip_would)
{
    HloModule *hoisted =
        optimize(LOOP(100, "e = exponential(b) p = add(a, e) t = tuple(j, p, b)") RUN("x, y"));
    HloModule *by_hand =
        optimize(LOOP(100, "p = add(a, b) t = tuple(j, p, b)") "e = exponential(y) " RUN("x, e"));
    ASSERT_MODULE_IS(hoisted, module_text(by_hand));
}

Test(unroll_loops, writes_out_a_short_loop)
{
#define SINES(limit) LOOP(limit, "p = sine(a) t = tuple(j, p, b)") RUN("x, y")
    ASSERT_MODULE_IS(optimize(SINES(0)), XY "t = tuple(x)");
    ASSERT_MODULE_IS(optimize(SINES(2)), XY "a = sine(x) b = sine(a) t = tuple(b)");
    expect_unchanged(pass_unroll_loops, SINES(100));
}

Test(unroll_loops, counts_a_step_that_jumps_over_the_limit)
{
    ASSERT_MODULE_IS(
        optimize(LOOP(1, "k = add(j, one) p = sine(a) t = tuple(k, p, b)") RUN("x, y")),
        XY "a = sine(x) t = tuple(a)");
}

Test(flatten_tuples, leaves_no_nested_state)
{
    HloModule *module = optimize(
        "test { s = ((f32[], pred[]), s32[]) parameter(0)\n"
        "       t = get-tuple-element(s), index=0 p = get-tuple-element(t), index=1 }\n"
        "body { s = ((f32[], pred[]), s32[]) parameter(0) }\n"
        "s = ((f32[], pred[]), s32[]) parameter(0) w = while(s), condition=test, body=body");
    for (int i = 0; i < module->entry->instructions.count; i++) {
        Shape shape = module->entry->instructions.at[i]->shape;
        cr_assert(!shape_is_tuple(shape) || shape_leaf_count(shape) == shape.rank);
    }
}
