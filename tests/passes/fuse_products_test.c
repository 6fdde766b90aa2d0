#include "passes/expect.h"

#define ABC "a = f32[4] parameter(0) b = f32[4] parameter(1) c = f32[4] parameter(2)\n"

Test(fuse_products, fuses_a_product_whose_only_user_is_a_sum)
{
    expect_rewrite(pass_fuse_products, ABC "p = multiply(a, b) r = add(c, p)",
                   ABC "r = fma(a, b, c)");
}

Test(fuse_products, moves_signs_to_the_operands)
{
    expect_rewrite(pass_fuse_products, ABC "p = multiply(a, b) r = subtract(c, p)",
                   ABC "n = negate(b) r = fma(a, n, c)");
    expect_rewrite(pass_fuse_products, ABC "p = multiply(a, b) m = negate(p) r = subtract(m, c)",
                   ABC "n = negate(b) d = negate(c) r = fma(a, n, d)");
}

Test(fuse_products, rounds_a_product_that_has_another_user)
{
    expect_unchanged(pass_fuse_products, ABC "p = multiply(a, b) r = add(p, c) t = tuple(r, p)");
    expect_unchanged(pass_fuse_products, ABC "p = multiply(a, b) r = subtract(p, p)");
    expect_unchanged(pass_fuse_products,
                     SUM ABC "p = multiply(a, b) z = f32[] constant(0)\n"
                             "s = reduce(p, z), dimensions={0}, to_apply=sum\n t = tuple(s, p)");
}

Test(fuse_products, rounds_a_product_behind_a_barrier_or_of_a_narrow_type)
{
    expect_unchanged(pass_fuse_products, ABC "p = multiply(a, b) k = opt-barrier(p) r = add(k, c)");
    expect_unchanged(pass_fuse_products,
                     "a = bf16[4] parameter(0) p = multiply(a, a) r = add(p, a)");
}

Test(fuse_products, lets_a_reduction_fuse_its_own_terms)
{
#define REDUCED "\n z = f32[] constant(0) s = reduce(p, z), dimensions={0}, to_apply=sum"
    expect_rewrite(pass_fuse_products, SUM ABC "p = multiply(a, b)" REDUCED,
                   SUM ABC "p = multiply(a, b), is_term=true" REDUCED);
}
