/* Each kind of kernel against the evaluator, just below, at and just above every size at which the
 * compiler changes its mind. */
#include "base/integer.h"
#include "support/sizes.h"

#define SUM "sum { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"

static void check_around(const char *text, IntList thresholds)
{
    ASSERT_OK(differential_around(differential_compiled, text, thresholds));
}

Test(sizes, of_a_map_that_fills_vectors_and_then_threads)
{
    check_around("a = f32[$] parameter(0) b = s8[$] parameter(1) c = f32[$] convert(b) "
                 "d = multiply(a, c) e = s8[$] convert(d)",
                 INT_LIST(2, 8, 16, 32, 1 << 16, 1 << 20));
}

Test(sizes, of_a_row_that_is_unrolled_vectorized_and_summed_in_blocks)
{
    check_around(SUM "a = f32[19,$] parameter(0) z = f32[] parameter(1) "
                     "r = reduce(a, z), dimensions={1}, to_apply=sum",
                 INT_LIST(4, 16, 32, 512, 32768));
}

Test(sizes, of_a_column_that_is_unrolled_and_summed_in_blocks)
{
    check_around(SUM "a = f32[$,21] parameter(0) z = f32[] parameter(1) "
                     "r = reduce(a, z), dimensions={0}, to_apply=sum",
                 INT_LIST(2, 9, 512));
}

Test(sizes, of_a_transpose_that_is_read_in_tiles)
{
    check_around("a = f32[$,35] parameter(0) t = transpose(a), dimensions={1,0}",
                 INT_LIST(4, 8, 16, 32));
    check_around("a = f64[33,$] parameter(0) t = transpose(a), dimensions={1,0}",
                 INT_LIST(4, 8, 16));
}

Test(sizes, of_points_whose_fields_are_woven)
{
    check_around("a = f32[37,$] parameter(0) b = f32[37,1] parameter(1) "
                 "c = concatenate(a, b), dimensions={1}",
                 INT_LIST(2, 5, 8));
    check_around("a = c64[3,$] parameter(0) t = transpose(a), dimensions={1,0}", INT_LIST(8, 16));
    check_around("a = pred[5,$] parameter(0) t = transpose(a), dimensions={1,0}", INT_LIST(16));
}

Test(sizes, of_a_window_that_is_unrolled)
{
    check_around(SUM "a = f32[3,70] parameter(0) z = f32[] constant(0) "
                     "r = reduce-window(a, z), window={size=1x$ pad=0_0x3_2}, to_apply=sum",
                 INT_LIST(2, 32));
}

Test(sizes, of_a_dot_that_goes_to_a_routine)
{
#define DOT(shape) "d = " shape " dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    check_around("a = f32[16,16] parameter(0) b = f32[16,$] parameter(1) " DOT("f32[16,$]"),
                 INT_LIST(16));
    check_around("a = f32[70,$] parameter(0) b = f32[$,70] parameter(1) " DOT("f32[70,70]"),
                 INT_LIST(4));
    check_around("a = f32[128,$] parameter(0) b = f32[$] parameter(1) " DOT("f32[128]"),
                 INT_LIST(256));
}

Test(sizes, of_rows_that_are_chained)
{
    check_around(SUM "a = f32[$,64] parameter(0) z = f32[] constant(0) "
                     "r = reduce(a, z), dimensions={1}, to_apply=sum "
                     "b = f32[$,64] broadcast(r), dimensions={0} d = subtract(a, b)",
                 INT_LIST(512, 1024));
}

Test(sizes, of_a_scatter_whose_lanes_collide_or_whose_windows_are_shared)
{
    check_around(SUM "a = f32[3,$] parameter(0) i = s32[901,1] parameter(1) "
                     "u = f32[901,$] parameter(2) s = scatter(a, i, u), update_window_dims={1}, "
                     "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                     "index_vector_dim=1, to_apply=sum",
                 INT_LIST(2, 512));
}

Test(sizes, of_a_scatter_whose_target_is_shared_and_whose_windows_are_fetched_ahead)
{
    check_around(SUM "a = f32[700,$] parameter(0) i = s32[3,2001,1] parameter(1) "
                     "u = f32[3,2001,$] parameter(2) n = negate(u) k = s32[3,2001,1] iota(), "
                     "iota_dimension=1 j = add(i, k) s = scatter(a, j, n), update_window_dims={2}, "
                     "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                     "index_vector_dim=2, to_apply=sum",
                 INT_LIST(96));
}

Test(sizes, of_a_scatter_whose_windows_are_columns_or_overlap)
{
    const char *arrays = "i = s32[3001,1] parameter(1) k = s32[3001,1] iota(), iota_dimension=0 "
                         "low = s32[] constant(511) m = s32[3001,1] broadcast(low), dimensions={} "
                         "n = add(i, k) j = and(n, m)";
    const char *scatter = "s = scatter(a, j, u), index_vector_dim=1, to_apply=sum, ";
    check_around(text_format(test_arena(),
                             SUM "a = f32[$,500] parameter(0) %s u = f32[$,3001] parameter(2) %s"
                                 "update_window_dims={0}, inserted_window_dims={1}, "
                                 "scatter_dims_to_operand_dims={1}",
                             arrays, scatter),
                 INT_LIST(64));
    check_around(text_format(test_arena(),
                             SUM "a = f32[500,$] parameter(0) %s u = f32[3001,3,$] parameter(2) %s"
                                 "update_window_dims={1,2}, inserted_window_dims={}, "
                                 "scatter_dims_to_operand_dims={0}",
                             arrays, scatter),
                 INT_LIST(64));
}

Test(sizes, of_a_scatter_that_keeps_its_last_window_whether_or_not_the_indices_are_sorted)
{
    check_around(SUM "a = f32[3,$] parameter(0) i = s32[301,1] parameter(1) "
                     "u = f32[301,$] parameter(2) s = scatter(a, i, u), update_window_dims={1}, "
                     "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                     "index_vector_dim=1, indices_are_sorted=true, to_apply=sum",
                 INT_LIST(2, 8, 16));
}

Test(sizes, of_a_scatter_whose_updates_go_to_several_copies)
{
    check_around(SUM "a = f32[3] parameter(0) i = s64[$] parameter(1) u = f32[$] parameter(2) "
                     "s = scatter(a, i, u), update_window_dims={}, inserted_window_dims={0}, "
                     "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
                 INT_LIST(1 << 16));
    check_around("most { a = s32[] parameter(0) b = s32[] parameter(1) c = maximum(a, b) }\n"
                 "a = s32[5,2,3] parameter(0) i = s32[2,$,16384] parameter(1) "
                 "u = s32[2,$,16384] parameter(2) s = scatter(a, i, u), update_window_dims={0}, "
                 "inserted_window_dims={0,2}, scatter_dims_to_operand_dims={2,0}, "
                 "index_vector_dim=0, to_apply=most",
                 INT_LIST(4));
}

Test(sizes, of_an_update_that_is_made_in_place)
{
    check_around("a = f32[$+] parameter(0) u = f32[2] parameter(1) i = s32[] parameter(2) "
                 "d = dynamic-update-slice(a, u, i)",
                 INT_LIST(15));
    check_around("a = f32[40] parameter(0) u = f32[$] parameter(1) i = s32[] constant(3) "
                 "d = dynamic-update-slice(a, u, i)",
                 INT_LIST(20));
}

Test(sizes, of_loop_state_in_registers_in_one_kernel_and_between_thunks)
{
    check_around("test { s = (s32[], f32[$+]) parameter(0) i = get-tuple-element(s), index=0 "
                 "  n = s32[] constant(9) c = compare(i, n), direction=LT }\n"
                 "step { s = (s32[], f32[$+]) parameter(0) i = get-tuple-element(s), index=0 "
                 "  x = get-tuple-element(s), index=1 one = s32[] constant(1) j = add(i, one) "
                 "  head = slice(x), slice={[0:1]} tail = slice(x), slice={[1:$+]} "
                 "  rolled = concatenate(tail, head), dimensions={0} y = add(x, rolled) "
                 "  t = tuple(j, y) }\n"
                 "x = f32[$+] parameter(0) i = s32[] parameter(1) s = tuple(i, x) "
                 "w = while(s), condition=test, body=step",
                 INT_LIST(3, 15, 63, 255, 50000));
}
