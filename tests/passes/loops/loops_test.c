/* The passes over loops. Each loop here counts to a limit, and carries two arrays. */
#include "hlo/build/sweep.h"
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

#define CALL(operand) "f32[4] custom-call(" operand "), custom_call_target=\"f\""

Test(hoist_invariants, takes_out_a_call_and_an_op_with_several_results)
{
#define LARGEST(operand)                                          \
    "k = (f32[4], s32[4]) topk(" operand "), k=4, largest=true\n" \
    "g = get-tuple-element(k), index=0 e = " CALL("g") " "
    HloModule *by_hand =
        optimize(LOOP(100, "p = add(a, b) t = tuple(j, p, b)") LARGEST("y") RUN("x, e"));
    ASSERT_MODULE_IS(
        optimize(LOOP(100, LARGEST("b") "p = add(a, e) t = tuple(j, p, b)") RUN("x, y")),
        module_text(by_hand));
}

Test(hoist_invariants, leaves_a_call_that_has_an_effect)
{
    expect_unchanged(pass_hoist_invariants,
                     LOOP(100, "e = " CALL("b") ", custom_call_has_side_effect=true\n"
                                                "p = add(a, e) t = tuple(j, p, b)") RUN("x, y"));
}

Test(hoist_invariants, makes_a_call_only_if_the_loop_runs)
{
    HloModule *module = optimize(LOOP(
        100,
        "e = " CALL(
            "b") " p = add(a, e) t = tuple(j, p, b)") "start = s32[] parameter(2) t = tuple(start, "
                                                      "x, y)\n"
                                                      "w = while(t), condition=test, body=body r = "
                                                      "get-tuple-element(w), index=1");
    const HloInstruction *loop = module->entry->root->operands[0]->operands[0];
    const HloInstruction *guard = loop->operands[0]->operands[2]->operands[0];
    cr_assert_eq(guard->op, HLO_CONDITIONAL);
    cr_assert_eq(guard->callees[0]->root->operands[0]->op, HLO_CUSTOM_CALL);
    cr_assert_eq(count_ops(module, HLO_CUSTOM_CALL), 1);
}

Test(hoist_invariants, takes_a_bound_out_of_the_condition)
{
    HloModule *module = optimize(
        "test { " ELEMENTS "e = sine(b) f = f32[1] slice(e), slice={[0:1]} g = f32[] reshape(f)\n"
        "n = s32[] convert(g) c = compare(i, n), direction=LT }\n"
        "body { " ELEMENTS COUNT "p = add(a, a) t = tuple(j, p, b) }\n" XY RUN("x, y"));
    cr_assert(sweep_contains(module->entry, HLO_SINE));
    cr_assert_eq(count_ops(module, HLO_SINE), 1);
}

Test(hoist_invariants, widens_only_what_is_dear_to_compute)
{
#define WIDENED(op)                                                                             \
    "test { s = (s32[], f32[], s8[9000]) parameter(0) i = get-tuple-element(s), index=0 " TEST( \
        100) SUM "body { s = (s32[], f32[], s8[9000]) parameter(0)\n"                           \
                 "i = get-tuple-element(s), index=0 a = get-tuple-element(s), index=1\n"        \
                 "b = get-tuple-element(s), index=2 c = f32[9000] convert(b) e = " op           \
                 "(c)\n" COUNT                                                                  \
                 "p = reduce(e, a), dimensions={0}, to_apply=sum t = tuple(j, p, b) }\n"        \
                 "x = f32[] parameter(0) y = s8[9000] parameter(1) " RUN("x, y")
    expect_unchanged(pass_hoist_invariants, WIDENED("negate"));
    cr_assert(sweep_contains(optimize(WIDENED("lgamma"))->entry, HLO_LGAMMA));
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
