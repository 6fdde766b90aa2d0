/* The passes over the call graph: inlining, unification and flattening. */
#include "hlo/build/builder.h"
#include "passes/expect.h"

#define SQUARE "square { a = f32[4] parameter(0) b = multiply(a, a) }\n"
#define X "x = f32[4] parameter(0) "

Test(inlining, copies_a_callee_to_each_call)
{
    expect_rewrite(pass_inline, SQUARE X "y = call(x), to_apply=square z = fusion(y), calls=square",
                   X "y = multiply(x, x) z = multiply(y, y)");
}

Test(inlining, follows_nested_calls_and_drops_copies)
{
    expect_rewrite(pass_inline,
                   SQUARE "f { a = f32[4] parameter(0) b = call(a), to_apply=square c = copy(b) }" X
                          "y = call(x), to_apply=f z = negate(y)",
                   X "y = multiply(x, x) z = negate(y)");
}

Test(inlining, reaches_into_a_reducer)
{
    expect_rewrite(pass_inline,
                   SUM "f { a = f32[] parameter(0) b = f32[] parameter(1)\n"
                       "    c = call(a, b), to_apply=sum }\n" X
                       "z = f32[] constant(0) r = reduce(x, z), dimensions={0}, to_apply=f",
                   SUM X "z = f32[] constant(0) r = reduce(x, z), dimensions={0}, to_apply=sum");
}

Test(inlining, keeps_an_effect_whose_result_is_unused)
{
    expect_rewrite(pass_inline,
                   "f { a = f32[4] parameter(0) t = after-all() o = outfeed(a, t)\n"
                   "    n = negate(a) }\n" X "y = call(x), to_apply=f z = abs(x)",
                   X "t = after-all() o = outfeed(x, t) z = abs(x)");
}

#define TWO_REDUCTIONS(second_reducer)                                                    \
    SUM "other { p = f32[] parameter(0) q = f32[] parameter(1) r = " second_reducer "}" X \
        "z = f32[] constant(0) a = reduce(x, z), dimensions={0}, to_apply=sum\n"          \
        "b = reduce(x, z), dimensions={0}, to_apply=other c = divide(a, b)"

Test(unify, merges_equal_computations_so_that_their_callers_merge)
{
    HloModule *module = run_pass(pass_unify, TWO_REDUCTIONS("add(p, q)"));
    cr_assert_eq(module->computations.count, 2);
    ASSERT_OK(pass_simplify(module, &(bool){false}));
    ASSERT_MODULE_IS(module, SUM X "z = f32[] constant(0)\n"
                                   "a = reduce(x, z), dimensions={0}, to_apply=sum\n"
                                   "c = divide(a, a)");
}

Test(unify, tells_computations_apart_by_op_and_by_operand)
{
    expect_unchanged(pass_unify, TWO_REDUCTIONS("maximum(p, q)"));
    expect_unchanged(pass_unify, TWO_REDUCTIONS("add(q, q)"));
}

Test(unify, merges_callers_once_their_callees_are_one)
{
    HloModule *module =
        run_pass(pass_unify, SQUARE "twin { a = f32[4] parameter(0) b = multiply(a, a) }\n"
                                    "f { a = f32[4] parameter(0) b = call(a), to_apply=square }\n"
                                    "g { a = f32[4] parameter(0) b = call(a), to_apply=twin }\n" X
                                    "y = call(x), to_apply=f z = call(y), to_apply=g");
    cr_assert_eq(module->computations.count, 3);
}

Test(flatten_call_graph, gives_each_loop_its_own_callees_but_shares_reducers)
{
    const char *text = SUM "test { s = f32[4] parameter(0) z = f32[] constant(0)\n"
                           "       r = reduce(s, z), dimensions={0}, to_apply=sum\n"
                           "       c = compare(r, z), direction=GT }\n" SQUARE X
                           "y = while(x), condition=test, body=square\n"
                           "z = while(y), condition=test, body=square";
    HloModule *module = run_pass(pass_flatten_call_graph, text);
    ASSERT_MODULE_IS(module, text);
    const HloInstruction *second = module->entry->root, *first = second->operands[0];
    cr_assert(first->callees[0] != second->callees[0] && first->callees[1] != second->callees[1]);
    cr_assert_eq(module->computations.count, 6);
}

Test(flatten_call_graph, separates_branches_and_their_operands)
{
#define BRANCH                                                            \
    "f { t = (f32[4]) parameter(0) a = get-tuple-element(t), index=0 }" X \
    "p = pred[] parameter(1) t = tuple(x) "
    HloModule *module =
        run_pass(pass_flatten_call_graph,
                 BRANCH "c = conditional(p, t, t), true_computation=f, false_computation=f");
    ASSERT_MODULE_IS(module, BRANCH "u = tuple(x) c = conditional(p, t, u), true_computation=f, "
                                    "false_computation=f");
    cr_assert_neq(module->entry->root->callees[0], module->entry->root->callees[1]);
}

Test(flatten_entry, takes_and_gives_leaves)
{
    HloModule *module = run_pass(pass_flatten_entry, "t = (f32[4], (s32[], pred[])) parameter(0)");
    hlo_remove_dead(module->entry);
    ASSERT_MODULE_IS(module, X "i = s32[] parameter(1) p = pred[] parameter(2) t = tuple(x, i, p)");
}
