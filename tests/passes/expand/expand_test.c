/* The ops that no code generator sees. What they become is long, so it is checked by running it. */
#include "passes/expect.h"

Test(expand, a_map_is_its_callee_on_arrays)
{
#define XY "x = f32[4] parameter(0) y = f32[4] parameter(1) "
    expect_rewrite(pass_expand, SUM XY "m = map(x, y), dimensions={0}, to_apply=sum",
                   XY "s = add(x, y)");
}

Test(expand, a_bitcast_between_widths_keeps_the_bits)
{
    const char *text = "x = u32[5] parameter(0) b = u8[5,4] bitcast-convert(x)";
    expect_removed(HLO_BITCAST_CONVERT, text);
}

Test(expand, the_gradient_of_pooling)
{
    expect_removed(HLO_SELECT_AND_SCATTER,
                   SUM "ge { a = f32[] parameter(0) b = f32[] parameter(1)\n"
                       "     c = compare(a, b), direction=GE }\n"
                       "x = f32[7] parameter(0) s = f32[4] parameter(1) z = f32[] constant(0)\n"
                       "r = select-and-scatter(x, s, z), window={size=3 stride=2 pad=1_1}, "
                       "select=ge, scatter=sum");
}

Test(expand, the_random_bit_generators)
{
#define GENERATOR(words, algorithm)                                     \
    "s = u64[" #words "] parameter(0) r = (u64[" #words "], u32[3,5]) " \
    "rng-bit-generator(s), algorithm=" algorithm
    expect_removed(HLO_RNG_BIT_GENERATOR, GENERATOR(2, "rng_three_fry"));
    expect_removed(HLO_RNG_BIT_GENERATOR, GENERATOR(3, "rng_philox"));
}

Test(expand_custom_calls, drops_an_annotation_and_leaves_an_unknown_target)
{
#define CALL(target) XY "c = f32[4] custom-call(x), custom_call_target=\"" target "\" n = negate(c)"
    expect_rewrite(pass_expand_custom_calls, CALL("Sharding"), XY "n = negate(x)");
    expect_unchanged(pass_expand_custom_calls, CALL("mine"));
}

Test(expand_custom_calls, refuses_a_known_target_with_the_wrong_shapes)
{
    ASSERT_FAILS(pass_expand_custom_calls(parse_module(CALL("TopK")), &(bool){false}),
                 "'TopK' takes an array");
    ASSERT_FAILS(pass_expand_custom_calls(parse_module(CALL("Eigh")), &(bool){false}),
                 "'Eigh' takes one array of square matrices");
}
