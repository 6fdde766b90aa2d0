#include "hlo/build/builder.h"
#include "hlo/verifier.h"
#include "support/program.h"

static HloBuilder start(void)
{
    return hlo_builder(hlo_computation_create(hlo_module_create(test_arena(), "test"), "main"));
}

static HloModule *finish(HloBuilder *builder, HloInstruction *root)
{
    ASSERT_OK(hlo_builder_finish(builder, root));
    hlo_module_set_entry(builder->computation->module, builder->computation);
    return builder->computation->module;
}

static HloInstruction *input(HloBuilder *builder, IntList dims)
{
    return hlo_parameter(builder, (Shape){TYPE_F32, dims.count, .dims = dims.at});
}

Test(builder, a_loose_broadcast_becomes_three_strict_ops)
{
    HloBuilder builder = start();
    HloInstruction *x = input(&builder, INT_LIST(2, 1, 3));
    ASSERT_MODULE_IS(
        finish(&builder, hlo_broadcast(&builder, x, INT_LIST(3, 5, 2), INT_LIST(2, 1, 0))),
        "x = f32[2,1,3] parameter(0)\n"
        "r = f32[2,3] reshape(x)\n"
        "t = f32[3,2] transpose(r), dimensions={1,0}\n"
        "b = f32[3,5,2] broadcast(t), dimensions={0,2}");
}

Test(builder, an_op_that_changes_nothing_is_not_built)
{
    HloBuilder builder = start();
    HloInstruction *x = input(&builder, INT_LIST(2, 3));
    cr_assert_eq(hlo_convert(&builder, x, TYPE_F32), x);
    cr_assert_eq(hlo_bitcast(&builder, x, TYPE_F32), x);
    cr_assert_eq(hlo_reshape(&builder, x, INT_LIST(2, 3)), x);
    cr_assert_eq(hlo_transpose(&builder, x, INT_LIST(0, 1)), x);
    cr_assert_eq(hlo_slice(&builder, x, (HloSliceDimension[]){{0, 2, 1}, {0, 3, 1}}), x);
    cr_assert_eq(hlo_broadcast(&builder, x, INT_LIST(2, 3), INT_LIST(0, 1)), x);
}

Test(builder, keeps_its_first_complaint_and_goes_on)
{
    HloBuilder builder = start();
    builder.location = &(HloLocation){"model.py", 41};
    HloInstruction *bad =
        hlo_dot(&builder, input(&builder, INT_LIST(32, 128)), input(&builder, INT_LIST(64, 10)),
                (HloDot){.lhs_contracting = INT_LIST(1), .rhs_contracting = INT_LIST(0)}, TYPE_F32);
    bad = hlo_broadcast(&builder, bad, INT_LIST(-1), INT_LIST(99));
    bad = hlo_reduce(&builder, HLO_ADD, hlo_tuple(&builder, 1, &bad), bad, INT_LIST(7));
    ASSERT_FAILS(hlo_builder_finish(&builder, bad),
                 "model.py:41: dot: cannot contract size 128 of f32[32,128] with size 64 of "
                 "f32[64,10]");
}

Test(builder, inlines_a_computation_and_clones_it)
{
    HloModule *module = parse_module("b = f32[] parameter(1) a = f32[] parameter(0)\n"
                                     "d = subtract(a, b)");
    cr_assert(hlo_computation_equal(module->entry, hlo_computation_clone(module->entry)));
    HloBuilder builder = hlo_builder(hlo_computation_create(module, "caller"));
    HloInstruction *arguments[] = {hlo_parameter(&builder, shape_scalar(TYPE_F32)),
                                   hlo_fill_float(&builder, shape_scalar(TYPE_F32), 2)};
    HloInstruction *root = hlo_inline(&builder, module->entry, arguments);
    ASSERT_MODULE_IS(finish(&builder, root),
                     "x = f32[] parameter(0) two = f32[] constant(2) d = subtract(x, two)");
}

/* Drops each copy, and writes a subtraction as the sum with a negation. */
static HloInstruction *rewrite_some(HloBuilder *builder, HloInstruction *instruction, void *context)
{
    (void)context;
    if (instruction->op == HLO_COPY)
        return instruction->operands[0];
    if (instruction->op != HLO_SUBTRACT)
        return NULL;
    return hlo_binary(builder, HLO_ADD, instruction->operands[0],
                      hlo_unary(builder, HLO_NEGATE, instruction->operands[1]));
}

Test(rewrite, redirects_uses_and_the_root)
{
    HloModule *module = parse_module("x = f32[] parameter(0) a = copy(x) b = copy(a) c = sine(b)\n"
                                     "d = subtract(c, a) e = subtract(d, c) f = copy(e)");
    bool changed = false;
    ASSERT_OK(hlo_rewrite(module->entry, rewrite_some, NULL, &changed));
    cr_assert(changed);
    ASSERT_MODULE_IS(module, "x = f32[] parameter(0) c = sine(x) m = negate(x) d = add(c, m)\n"
                             "n = negate(c) e = add(d, n)");

    changed = false;
    HloInstruction **before = module->entry->instructions.at;
    ASSERT_OK(hlo_rewrite(module->entry, rewrite_some, NULL, &changed));
    cr_assert(!changed && module->entry->instructions.at == before);
}

static HloInstruction *fix_parameters(HloBuilder *builder, HloInstruction *instruction,
                                      void *context)
{
    (void)context;
    return instruction->op == HLO_PARAMETER ? hlo_fill_float(builder, instruction->shape, 1) : NULL;
}

Test(rewrite, a_replaced_parameter_stays_in_the_signature)
{
    HloModule *module = parse_module("x = f32[] parameter(0) y = sine(x)");
    ASSERT_OK(hlo_rewrite(module->entry, fix_parameters, NULL, &(bool){false}));
    ASSERT_MODULE_IS(module, "x = f32[] parameter(0) one = f32[] constant(1) y = sine(one)");
}

static HloInstruction *transpose_badly(HloBuilder *builder, HloInstruction *instruction,
                                       void *context)
{
    if (instruction->op == HLO_PARAMETER)
        return NULL;
    HloBuilder inner = hlo_builder_begin_callee(builder, "inner");
    hlo_transpose(&inner, hlo_parameter(&inner, instruction->shape), INT_LIST(0, 0));
    *(bool *)context = true;
    return NULL;
}

Test(rewrite, ends_at_the_first_complaint_even_in_a_callee)
{
    HloModule *module = parse_module("x = f32[2,3] parameter(0) y = sine(x)");
    bool went_on = false;
    ASSERT_FAILS(hlo_rewrite(module->entry, transpose_badly, &went_on, NULL), "transpose");
    cr_assert(!went_on);
}

Test(rewrite, a_long_chain_needs_no_stack)
{
    HloBuilder builder = start();
    HloInstruction *x = input(&builder, INT_LIST(4)), *value = x;
    for (int i = 0; i < 50000; i++)
        value = hlo_binary(&builder, HLO_SUBTRACT, hlo_unary(&builder, HLO_COPY, value), x);
    HloModule *module = finish(&builder, value);
    ASSERT_OK(hlo_rewrite(module->entry, rewrite_some, NULL, &(bool){false}));
    cr_assert(!hlo_remove_dead(module->entry));
    ASSERT_OK(hlo_verify(module));
    cr_assert_eq(count_ops(module, HLO_NEGATE), 50000);
}

#define EMIT "emit { v = f32[] parameter(0) t = after-all() o = outfeed(v, t) }\n"

Test(remove_dead, spares_parameters_and_effects_inside_calls)
{
    HloModule *module = parse_module(EMIT "x = f32[] parameter(0) unused = f32[] parameter(1)\n"
                                          "a = sine(x) b = cosine(a) c = call(a), to_apply=emit\n"
                                          "ROOT r = negate(x) d = tanh(r)");
    cr_assert(hlo_remove_dead(module->entry));
    ASSERT_MODULE_IS(module, EMIT "x = f32[] parameter(0) unused = f32[] parameter(1)\n"
                                  "a = sine(x) c = call(a), to_apply=emit r = negate(x)");
}

Test(module, pruning_drops_the_unreachable_and_puts_callees_first)
{
    HloModule *module = parse_module("ENTRY e { x = f32[] call(), to_apply=f }\n"
                                     "lost { x = f32[] constant(0) }\n"
                                     "f { x = f32[] constant(1) }");
    hlo_module_prune(module);
    cr_assert_eq(module->computations.count, 2);
    cr_assert_str_eq(module->computations.at[0]->name, "f");
}

Test(module, operations_differ_by_any_attribute)
{
    HloModule *module =
        parse_module("x = f32[4,4] parameter(0)\n"
                     "a = slice(x), slice={[0:2], [0:4]}\n"
                     "same = slice(x), slice={[0:2], [0:4:1]}\n"
                     "b = slice(x), slice={[1:3], [0:4]}\n"
                     "c = compare(x, x), direction=LT\n"
                     "d = compare(x, x), direction=LT, type=TOTALORDER\n"
                     "e = f32[] constant(0) f = f32[] constant(-0)\n"
                     "g = f32[] custom-call(), custom_call_target=\"t\", backend_config=\"1\"\n"
                     "h = f32[] custom-call(), custom_call_target=\"t\", backend_config=\"2\"");
    HloInstructions all = module->entry->instructions;
    for (int i = 0; i < all.count; i++)
        for (int j = 0; j < i; j++)
            cr_assert_eq(hlo_same_operation(all.at[i], all.at[j]), i == 2 && j == 1, "%d %d", i, j);
    cr_assert_eq(hlo_operation_hash(all.at[1]), hlo_operation_hash(all.at[2]));
}
