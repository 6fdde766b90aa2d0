/* Kernels whose vectors must not show: they touch no memory beyond their arrays, and reorder no
 * updates. */
#include "base/integer.h"
#include "support/sizes.h"

#define SUM "sum { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"

static void check(const char *text)
{
    for (uint64_t seed = 0; seed < 4; seed++)
        ASSERT_OK(differential_compiled(&(Trial){text, .seed = seed, .tolerance = {MATCH_BITS}}));
}

Test(edges, an_unused_lane_does_not_unmask_a_shared_load)
{
    check("a = u8[2] parameter(0) b = u8[2,3] broadcast(a), dimensions={0} c = u8[6] reshape(b) "
          "d = u8[3] parameter(1) e = concatenate(d, c), dimensions={0}");
}

Test(edges, a_masked_load_of_four_bytes_reads_no_more)
{
    check("a = u8[2,4] parameter(0) u = u8[1,4] parameter(1) i = s32[] parameter(2) "
          "z = s32[] constant(0) d = dynamic-update-slice(a, u, i, z)");
}

Test(edges, a_pad_reads_nothing_under_its_filler)
{
    check("a = s16[5,7] parameter(0) f = s16[] parameter(1) p = pad(a, f), padding=2_-1_1x20_3_2");
}

Test(edges, a_gather_clamps_each_lane)
{
    check("a = f32[5] parameter(0) i = s32[41,1] parameter(1) g = gather(a, i), offset_dims={}, "
          "collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1}");
}

Test(edges, a_scatter_keeps_its_order_when_a_reshape_splits_its_updates)
{
    check("last { a = f32[] parameter(0) ROOT b = f32[] parameter(1) } "
          "a = f32[3] parameter(0) x = f32[4] parameter(1) y = f32[4] parameter(2) z = add(x, y) "
          "i = u8[256] parameter(3) c = u8[] constant(3) d = u8[256] broadcast(c), dimensions={} "
          "j = remainder(i, d) b = f32[64,4] broadcast(z), dimensions={1} u = f32[256] reshape(b) "
          "s = scatter(a, j, u), update_window_dims={}, inserted_window_dims={0}, "
          "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=last");
}

/* "$" in the text stands for each start in turn. The barrier keeps it from being a constant. */
static void check_starts(const char *text, IntList starts)
{
    text = text_format(test_arena(), "c = s32[] constant($) i = opt-barrier(c) %s", text);
    ASSERT_OK(differential_around(differential_compiled, text, starts));
}

Test(edges, a_roll_wraps_round_wherever_a_vector_meets_the_end)
{
    check_starts("a = f32[999] parameter(0) c2 = concatenate(a, a), dimensions={0} "
                 "r = dynamic-slice(c2, i), dynamic_slice_sizes={999}",
                 INT_LIST(0, 16, 984, 999));
    check_starts("a = u8[9,70] parameter(0) c2 = concatenate(a, a), dimensions={0} "
                 "c4 = concatenate(c2, c2), dimensions={1} "
                 "r = dynamic-slice(c4, i, i), dynamic_slice_sizes={9,70}",
                 INT_LIST(1, 55));
}

Test(edges, a_traced_slice_passes_through_each_piece)
{
    check_starts("a = c64[300] parameter(0) b = c64[3] parameter(1) z = c64[] parameter(2) "
                 "p = pad(a, z), padding=100_50 j = concatenate(p, b, a), dimensions={0} "
                 "r = dynamic-slice(j, i), dynamic_slice_sizes={500}",
                 INT_LIST(0, 100, 253));
}

Test(edges, the_blocks_of_a_long_sum_meet_the_edges_of_a_pad)
{
    ASSERT_OK(differential_around(
        differential_compiled,
        SUM "a = f32[9000] parameter(0) z = f32[] parameter(1) p = pad(a, z), padding=$_9001 "
            "r = reduce(p, z), dimensions={0}, to_apply=sum",
        INT_LIST(4096, 5000)));
}

Test(edges, holes_of_any_width_are_filled)
{
    ASSERT_OK(differential_around(
        differential_compiled,
        "a = s8[3,101] parameter(0) z = s8[] parameter(1) p = pad(a, z), padding=1_0_1x2_1_$",
        INT_LIST(2, 5, 8)));
}

Test(edges, a_strided_update_leaves_what_lies_between)
{
    ASSERT_OK(differential_around(
        differential_compiled,
        SUM
        "a = f32[9,700] parameter(0) u = f32[4,37] parameter(1) "
        "r = s32[4,37,1] iota(), iota_dimension=0 r2 = add(r, r) back = reverse(r2), "
        "dimensions={0} "
        "c = s32[4,37,1] iota(), iota_dimension=1 k = s32[] constant($) "
        "ks = s32[4,37,1] broadcast(k), dimensions={} ck = multiply(c, ks) "
        "i = concatenate(back, ck), dimensions={2} s = scatter(a, i, u), update_window_dims={}, "
        "inserted_window_dims={0,1}, scatter_dims_to_operand_dims={0,1}, index_vector_dim=2, "
        "to_apply=sum",
        INT_LIST(1, 8, 19)));
}

Test(edges, a_gather_at_a_formula_is_consecutive_only_where_it_is)
{
    check_starts("a = f32[500] parameter(0) n = s32[500] iota(), iota_dimension=0 "
                 "k = s32[500] broadcast(i), dimensions={} j = add(n, k) e = s32[] constant(491) "
                 "es = s32[500] broadcast(e), dimensions={} m = remainder(j, es) "
                 "g = gather(a, m), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, "
                 "index_vector_dim=1, slice_sizes={1}",
                 INT_LIST(-20, 11));
}

Test(edges, a_partial_vector_at_the_end_of_an_array_is_read_backward)
{
    ASSERT_OK(differential_around(differential_compiled,
                                  "a = c64[4,32] parameter(0) s = slice(a), slice={[0:4], [$:32]}",
                                  INT_LIST(2, 18, 26)));
}

/* The dividend goes round the loop, and the divisor is read on each trip. */
Test(edges, a_chain_of_wide_quotients_and_remainders_is_exact)
{
    for (int i = 0; i < 8; i++) {
        const char *type = i % 2 ? "s64" : "u64";
        const char *state =
            text_format(test_arena(), "(s32[], %s[], %s[500], %s[500])", type, type, type);
        const char *text = text_format(
            test_arena(),
            "test { s = %s parameter(0) i = get-tuple-element(s), index=0 "
            "  n = s32[] constant(500) c = compare(i, n), direction=LT }\n"
            "step { s = %s parameter(0) i = get-tuple-element(s), index=0 "
            "  a = get-tuple-element(s), index=1 xs = get-tuple-element(s), index=2 "
            "  ys = get-tuple-element(s), index=3 one = s32[] constant(1) j = add(i, one) "
            "  x = dynamic-slice(xs, i), dynamic_slice_sizes={1} b = %s[] reshape(x) "
            "  y = dynamic-slice(ys, i), dynamic_slice_sizes={1} next = %s[] reshape(y) "
            "  r = %s(a, b) u = %s[1] reshape(r) zs = dynamic-update-slice(ys, u, i) "
            "  t = tuple(j, next, xs, zs) }\n"
            "z = s32[] constant(0) a = %s[] parameter(0) xs = %s[500] parameter(1) "
            "ys = %s[500] parameter(2) s = tuple(z, a, xs, ys) w = while(s), condition=test, "
            "body=step",
            state, state, type, type, i / 2 % 2 ? "divide" : "remainder", type, type, type, type);
        ASSERT_OK(differential_compiled(
            &(Trial){.text = text, .values = i < 4 ? VALUES_EDGES : VALUES_ORDINARY}));
    }
}
