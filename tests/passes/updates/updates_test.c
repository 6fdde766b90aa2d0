/* The passes that turn whole-array ops into edits. The random programs try many more forms. */
#include "passes/expect.h"

#define GIVEN                                                                    \
    "a = f32[256] parameter(0) v = f32[2] parameter(1) i = s32[] parameter(2)\n" \
    "k = s32[3,1] parameter(3) w = f32[3] parameter(4) p = pred[] parameter(5)\n"
#define ZEROS "o = f32[] constant(0) z = f32[256] broadcast(o), dimensions={}\n"
#define SCATTER(operands)                                                     \
    "scatter(" operands "), update_window_dims={}, inserted_window_dims={0}," \
    "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum\n"
#define BLOCK(array) "dynamic-slice(" array ", i), dynamic_slice_sizes={2}\n"
#define EVERYWHERE "q = pred[256] broadcast(p), dimensions={}\n"

Test(add_in_place, adds_a_block_where_it_lies)
{
    expect_rewrite(pass_add_in_place, GIVEN ZEROS "d = dynamic-update-slice(z, v, i) r = add(d, a)",
                   GIVEN "b = " BLOCK("a") "s = add(b, v) r = dynamic-update-slice(a, s, i)");
}

Test(add_in_place, scatters_into_the_total)
{
    expect_rewrite(pass_add_in_place,
                   SUM GIVEN ZEROS "d = " SCATTER("z, k, w") "r = subtract(a, d)",
                   SUM GIVEN "n = negate(w) r = " SCATTER("a, k, n"));
}

Test(add_in_place, leaves_a_factor_that_could_turn_zeros_into_nan)
{
#define SCALED(factor)                                                     \
    GIVEN ZEROS "d = dynamic-update-slice(z, v, i) c = f32[] " factor "\n" \
                "f = f32[256] broadcast(c), dimensions={} m = multiply(d, f) r = add(a, m)"
    expect_unchanged(pass_add_in_place, SCALED("parameter(6)"));
    expect_unchanged(pass_add_in_place, SCALED("constant(inf)"));
    cr_assert_eq(run_pass(pass_add_in_place, SCALED("constant(3)"))->entry->root->op,
                 HLO_DYNAMIC_UPDATE_SLICE);
}

Test(add_in_place, leaves_a_pad_that_fuses)
{
    expect_unchanged(pass_add_in_place, GIVEN "o = f32[] constant(0) d = pad(v, o), padding=4_250\n"
                                              "e = exponential(a) r = add(e, d)");
}

Test(choose_in_place, chooses_between_blocks)
{
    expect_rewrite(pass_choose_in_place,
                   GIVEN EVERYWHERE "d = dynamic-update-slice(a, v, i) r = select(q, d, a)",
                   GIVEN EVERYWHERE
                   "b = " BLOCK("a") "c = " BLOCK("q") "s = select(c, v, b)\n"
                                                       "r = dynamic-update-slice(a, s, i)");
}

Test(choose_in_place, leaves_edits_of_different_arrays)
{
    expect_unchanged(pass_choose_in_place,
                     GIVEN EVERYWHERE "e = exponential(a) d = dynamic-update-slice(e, v, i)\n"
                                      "r = select(q, d, a)");
}
