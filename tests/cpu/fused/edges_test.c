/* Kernels whose vectors must not show: they touch no memory beyond their arrays, and reorder no
 * updates. */
#include "support/differential.h"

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
