/* The plans that only many threads get, against the evaluator and, bit for bit, against one thread.
 */
#include "base/integer.h"
#include "support/check.h"
#include "support/differential.h"

#define SUM "sum { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"

static void check(const char *text)
{
    static const int thread_counts[] = {7, 64};
    for (int i = 0; i < COUNT_OF(thread_counts); i++)
        ASSERT_OK(differential_compiled(&(Trial){.text = text,
                                                 .values = VALUES_WHOLE,
                                                 .tolerance = {MATCH_ELEMENTS},
                                                 .thread_count = thread_counts[i]}));
}

Test(threads, share_several_axes_of_a_map_with_cuts_and_remainders)
{
    check("a = f32[5,9,21,301] parameter(0) z = f32[] parameter(1) "
          "p = pad(a, z), padding=1_0x0_2x1_1x3_20 r = reverse(p), dimensions={0,2} "
          "e = multiply(r, p)");
    check("a = f32[3,5,150,70] parameter(0) t = transpose(a), dimensions={1,0,3,2}");
}

Test(threads, share_several_axes_of_a_reduction)
{
    check(SUM "a = f32[3,5,60,301] parameter(0) z = f32[] parameter(1) "
              "r = reduce(a, z), dimensions={2}, to_apply=sum");
}

Test(threads, share_the_packed_panels_of_a_product)
{
    check("a = f32[1000,1300] parameter(0) b = s8[96,1300] parameter(1) "
          "c = f32[96,1300] convert(b) u = abs(c) "
          "d = f32[1000,96] dot(a, u), lhs_contracting_dims={1}, rhs_contracting_dims={1}");
}

/* Three heads, and a sum across the strips of each. */
Test(threads, do_the_trips_of_a_strip_loop_in_teams)
{
    check("q = f32[3,512,8] parameter(0) k = f32[3,256,8] parameter(1) "
          "s = f32[3,512,256] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, "
          "lhs_contracting_dims={2}, rhs_contracting_dims={2} p = abs(s) "
          "g = f32[3,256,8] dot(p, q), lhs_batch_dims={0}, rhs_batch_dims={0}, "
          "lhs_contracting_dims={1}, rhs_contracting_dims={1}");
}
