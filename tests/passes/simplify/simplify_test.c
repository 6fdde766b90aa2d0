/* Algebraic rules, and the movement of reshapes and their kin. */
#include "passes/expect.h"

#define FLOAT "x = f32[] parameter(0) "
#define INTEGER "x = s32[] parameter(0) "
#define MATRICES "x = f32[2,6] parameter(0) y = f32[2,6] parameter(1) "

static void simplifies(const char *before, const char *after)
{
    expect_rewrite(pass_simplify, before, after);
}

static void stays(const char *text)
{
    expect_unchanged(pass_simplify, text);
}

Test(simplify, drops_exact_float_identities)
{
    simplifies(FLOAT "c = f32[] constant(1) m = multiply(c, x)", FLOAT);
    simplifies(FLOAT "c = f32[] constant(-0) a = add(x, c)", FLOAT);
    simplifies(FLOAT "c = f32[] constant(-inf) a = maximum(x, c)", FLOAT);
    simplifies(FLOAT "c = f32[] constant(2) p = power(x, c)", FLOAT "m = multiply(x, x)");
    simplifies(FLOAT "c = f32[] constant(4) d = divide(x, c)",
               FLOAT "c = f32[] constant(0.25) m = multiply(x, c)");
}

Test(simplify, keeps_what_differs_for_nan_signed_zero_or_rounding)
{
    stays(FLOAT "c = f32[] constant(0) a = add(x, c)");
    stays(FLOAT "c = f32[] constant(0) m = multiply(x, c)");
    stays(FLOAT "s = subtract(x, x)");
    stays(FLOAT "c = compare(x, x), direction=EQ");
    stays(FLOAT "c = f32[] constant(3) d = divide(x, c)");
    stays(FLOAT "c = f32[] constant(3) a = add(x, c) b = add(a, c)");
    stays(FLOAT "n = bf16[] convert(x) w = f32[] convert(n)");
}

Test(simplify, keeps_identities_of_a_float_with_no_sign_or_zero)
{
    stays("x = f8e8m0fnu[] parameter(0) m = maximum(x, x)");
    stays("x = f8e8m0fnu[] parameter(0) c = f8e8m0fnu[] constant(1) m = multiply(x, c)");
    stays("x = f8e8m0fnu[] parameter(0) n = negate(x) m = negate(n)");
}

Test(simplify, skips_a_float_between_conversions_only_if_it_cannot_saturate)
{
    simplifies("x = pred[] parameter(0) f = f32[] convert(x) n = s32[] convert(f)",
               "x = pred[] parameter(0) n = s32[] convert(x)");
    stays("x = pred[] parameter(0) f = f32[] convert(x) n = s1[] convert(f)");
    stays("x = pred[] parameter(0) f = c64[] convert(x) n = s1[] convert(f)");
}

Test(simplify, uses_the_laws_of_integers)
{
    simplifies(INTEGER "s = subtract(x, x)", INTEGER "z = s32[] constant(0)");
    simplifies(INTEGER "c = s32[] constant(3) a = add(x, c) b = add(a, c)",
               INTEGER "c = s32[] constant(6) a = add(x, c)");
    simplifies(INTEGER "w = s64[] convert(x) n = s32[] convert(w)", INTEGER);
}

Test(simplify, divides_by_shifting_only_what_cannot_be_negative)
{
    simplifies("x = u32[] parameter(0) c = u32[] constant(8) d = divide(x, c)",
               "x = u32[] parameter(0) c = u32[] constant(3) d = shift-right-logical(x, c)");
    stays(INTEGER "c = s32[] constant(8) d = divide(x, c)");
}

Test(simplify, keeps_abs_of_a_square_that_may_wrap)
{
    stays("x = s8[] parameter(0) m = multiply(x, x) a = abs(m)");
}

Test(simplify, reaches_a_fixed_point_in_one_sweep)
{
    simplifies(INTEGER "n = negate(x) m = negate(n) z = subtract(x, m) a = add(x, z)\n"
                       "p = compare(a, x), direction=EQ s = select(p, a, n)",
               INTEGER);
}

Test(simplify, takes_a_known_branch_and_the_last_for_an_index_out_of_range)
{
#define SWITCH(index)                                                                         \
    "f { a = f32[] parameter(0) b = sine(a) } g { a = f32[] parameter(0) b = tanh(a) }" FLOAT \
    "i = s32[] constant(" #index ") c = conditional(i, x, x), branch_computations={f, g}"
    simplifies(SWITCH(0), FLOAT "s = sine(x)");
    simplifies(SWITCH(-1), FLOAT "t = tanh(x)");
}

Test(move_reshapes, sinks_them_below_elementwise_ops)
{
    simplifies(MATRICES "a = f32[3,4] reshape(x) b = f32[3,4] reshape(y) s = add(a, b)",
               MATRICES "s = add(x, y) r = f32[3,4] reshape(s)");
}

Test(move_reshapes, cancels_two_that_meet)
{
    simplifies(MATRICES "a = f32[12] reshape(x) t = tanh(a) b = f32[2,6] reshape(t)",
               MATRICES "t = tanh(x)");
}

Test(move_reshapes, leaves_those_from_different_shapes)
{
    stays("x = f32[2,6] parameter(0) y = f32[4,3] parameter(1)\n"
          "a = f32[12] reshape(x) b = f32[12] reshape(y) s = add(a, b)");
}

Test(move_reshapes, sinks_equal_transposes_and_broadcasts)
{
    simplifies(MATRICES "a = transpose(x), dimensions={1,0} b = transpose(y), dimensions={1,0}\n"
                        "s = add(a, b)",
               MATRICES "s = add(x, y) t = transpose(s), dimensions={1,0}");
    simplifies(FLOAT "b = f32[8] broadcast(x) t = tanh(b)",
               FLOAT "t = tanh(x) b = f32[8] broadcast(t)");
}

Test(movement, composes_transposes_in_the_right_order)
{
    simplifies("x = f32[2,3,4] parameter(0) a = transpose(x), dimensions={1,0,2}\n"
               "b = transpose(a), dimensions={0,2,1}",
               "x = f32[2,3,4] parameter(0) a = transpose(x), dimensions={1,2,0}");
}

Test(movement, slices_at_the_source)
{
    simplifies("x = f32[20] parameter(0) a = slice(x), slice={[1:20:2]}\n"
               "b = slice(a), slice={[2:9:3]}",
               "x = f32[20] parameter(0) a = slice(x), slice={[5:18:6]}");
    simplifies("x = f32[10] parameter(0) r = reverse(x), dimensions={0}\n"
               "s = slice(r), slice={[1:4]}",
               "x = f32[10] parameter(0) s = slice(x), slice={[6:9]}\n"
               "r = reverse(s), dimensions={0}");
    simplifies(MATRICES "c = concatenate(x, y), dimensions={0} s = slice(c), slice={[2:4], [0:6]}",
               "x = f32[2,6] parameter(0) ROOT y = f32[2,6] parameter(1)");
}

Test(movement, clamps_a_known_start)
{
    simplifies("x = f32[10] parameter(0) i = s32[] constant(99) d = f32[3] dynamic-slice(x, i)",
               "x = f32[10] parameter(0) s = slice(x), slice={[7:10]}");
}

Test(contraction, reads_a_transposed_operand_as_it_lies)
{
    simplifies(
        MATRICES "t = transpose(y), dimensions={1,0}\n"
                 "d = f32[2,2] dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        MATRICES "d = f32[2,2] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}");
}

Test(contraction, swaps_operands_for_a_transposed_result)
{
#define CONTRACT ", lhs_contracting_dims={0}, rhs_contracting_dims={0}\n"
    expect_rewrite(pass_absorb_into_dots,
                   MATRICES "d = f32[6,6] dot(x, y)" CONTRACT "t = transpose(d), dimensions={1,0}",
                   MATRICES "d = f32[6,6] dot(y, x)" CONTRACT);
}

Test(recognise, a_prefix_sum_and_a_pooling)
{
    expect_removed(HLO_REDUCE_WINDOW,
                   SUM "x = f32[50] parameter(0) z = f32[] constant(0)\n"
                       "r = reduce-window(x, z), window={size=50 pad=49_0}, to_apply=sum");
    expect_removed(HLO_REDUCE_WINDOW,
                   SUM "x = f32[9,8] parameter(0) z = f32[] constant(0)\n"
                       "r = reduce-window(x, z), window={size=2x2 stride=2x2}, to_apply=sum");
}

Test(recognise, a_pointwise_convolution)
{
    expect_removed(HLO_CONVOLUTION, "x = f32[2,7,3] parameter(0) k = f32[1,3,5] parameter(1)\n"
                                    "c = f32[2,4,5] convolution(x, k), window={size=1 stride=2}, "
                                    "dim_labels=b0f_0io->b0f");
}

Test(recognise, a_gather_of_one_row)
{
    expect_removed(HLO_GATHER, "x = f32[5,3] parameter(0) i = s32[1] parameter(1)\n"
                               "g = f32[3] gather(x, i), offset_dims={0}, collapsed_slice_dims={0},"
                               "start_index_map={0}, index_vector_dim=0, slice_sizes={1,3}");
}

Test(simplify, a_scatter_on_a_grid_is_a_select)
{
    expect_removed(HLO_SCATTER,
                   SUM "a = f32[41,61] parameter(0) u = f32[21,31] parameter(1) "
                       "r = s32[21,31,1] iota(), iota_dimension=0 r2 = add(r, r) "
                       "c = s32[21,31,1] iota(), iota_dimension=1 c2 = add(c, c) "
                       "i = concatenate(r2, c2), dimensions={2} s = scatter(a, i, u), "
                       "update_window_dims={}, inserted_window_dims={0,1}, "
                       "scatter_dims_to_operand_dims={0,1}, index_vector_dim=2, to_apply=sum");
}

Test(simplify, a_gather_of_neighbours_that_wrap_round_or_are_clamped_is_slices)
{
    const char *formulas[] = {"remainder(j, es)", "minimum(j, es)"};
    for (int i = 0; i < 2; i++)
        expect_removed(
            HLO_GATHER,
            text_format(
                test_arena(),
                "a = f32[5000] parameter(0) n = s64[5000] iota(), iota_dimension=0 "
                "o = s64[] constant(1) os = s64[5000] broadcast(o), dimensions={} j = add(n, os) "
                "e = s64[] constant(4999) es = s64[5000] broadcast(e), dimensions={} m = %s "
                "g = gather(a, m), offset_dims={}, collapsed_slice_dims={0}, "
                "start_index_map={0}, index_vector_dim=1, slice_sizes={1}",
                formulas[i]));
}
