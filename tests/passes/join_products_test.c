#include "passes/expect.h"
#include "support/differential.h"

#define A_X_Y \
    "a = f32[1024,1024] parameter(0) x = f32[1024] parameter(1) y = f32[1024] parameter(2) "
#define BY_ROWS "lhs_contracting_dims={1}, rhs_contracting_dims={0} "
#define P_IS_A_X "p = f32[1024] dot(a, x), " BY_ROWS
#define Q_IS_A_Y "q = f32[1024] dot(a, y), " BY_ROWS

Test(join_products, takes_two_vectors_through_a_matrix_at_once)
{
    expect_rewrite(pass_join_products,
                   A_X_Y P_IS_A_X
                   "q = f32[1024] dot(y, a), lhs_contracting_dims={0}, rhs_contracting_dims={1} "
                   "t = tuple(p, q)",
                   A_X_Y "u = f32[1,1024] reshape(x) v = f32[1,1024] reshape(y) "
                         "c = concatenate(u, v), dimensions={0} d = f32[2,1024] dot(c, a), "
                         "lhs_contracting_dims={1}, rhs_contracting_dims={1} "
                         "r = slice(d), slice={[0:1], [0:1024]} p = f32[1024] reshape(r) "
                         "s = slice(d), slice={[1:2], [0:1024]} q = f32[1024] reshape(s) "
                         "t = tuple(p, q)");
}

Test(join_products, leaves_a_product_that_needs_the_other)
{
    expect_unchanged(pass_join_products,
                     A_X_Y P_IS_A_X "s = add(p, y) q = f32[1024] dot(a, s), " BY_ROWS);
}

Test(join_products, leaves_products_that_read_the_matrix_in_different_ways)
{
    expect_unchanged(pass_join_products, A_X_Y P_IS_A_X
                     "q = f32[1024] dot(a, y), lhs_contracting_dims={0}, rhs_contracting_dims={0} "
                     "t = tuple(p, q)");
}

Test(join_products, leaves_a_narrow_matrix)
{
    expect_unchanged(pass_join_products,
                     "a = f32[65536,8] parameter(0) x = f32[8] parameter(1) "
                     "y = f32[8] parameter(2) p = f32[65536] dot(a, x), " BY_ROWS
                     "q = f32[65536] dot(a, y), " BY_ROWS "t = tuple(p, q)");
}

Test(join_products, moves_no_product_past_an_effect)
{
    expect_unchanged(pass_join_products,
                     A_X_Y P_IS_A_X "e = f32[] custom-call(p), custom_call_target=\"show\", "
                                    "custom_call_has_side_effect=true " Q_IS_A_Y);
}

/* Each matrix has two readers that do not need each other, but joining both pairs is a cycle. */
Test(join_products, makes_no_two_products_wait_for_each_other)
{
    expect_unchanged(pass_join_products, A_X_Y P_IS_A_X
                     "b = f32[1024,1024] parameter(3) q = f32[1024] dot(b, p), " BY_ROWS
                     "r = f32[1024] dot(b, y), " BY_ROWS "s = f32[1024] dot(a, r), " BY_ROWS
                     "t = tuple(q, s)");
}

Test(join_products, keeps_the_results_in_any_layout)
{
    const char *text = "a = f64[8,40,3,70,8] parameter(0) x = f64[70,2,8,3] parameter(1) "
                       "y = f64[8,2,70,3,1] parameter(2) "
                       "p = f64[3,40,8,2] dot(a, x), lhs_batch_dims={2}, rhs_batch_dims={3}, "
                       "lhs_contracting_dims={3,0}, rhs_contracting_dims={0,2} "
                       "q = f64[3,2,1,40,8] dot(y, a), lhs_batch_dims={3}, rhs_batch_dims={2}, "
                       "lhs_contracting_dims={2,0}, rhs_contracting_dims={3,0} t = tuple(p, q)";
    cr_assert_eq(count_ops(run_pass(pass_join_products, text), HLO_DOT), 1);
    ASSERT_OK(differential_compiled(&(Trial){text, .values = VALUES_WHOLE}));
}
