/* What typical programs compile to for Arm, read from the listing on any processor. */
#include <stdlib.h>

#include "base/integer.h"
#include "cpu/compile.h"
#include "support/check.h"
#include "support/program.h"

static const char *listing_for(Isa isa, const char *program)
{
    HloModule *module = parse_module(program);
    Text listing = {test_arena()};
    Plan plan = {0};
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    ASSERT_OK(cpu_compile(
        module, &(CpuCompileOptions){cpu_target_arm64(isa, 1), .code_listing = &listing}, &plan));
    cr_assert(plan.foreign_isa);
    cr_assert(!strstr(text_string(&listing), "not an instruction"));
    return text_string(&listing);
}

static int count_of(const char *text, const char *fragment)
{
    int count = 0;
    for (; (text = strstr(text, fragment)); text++)
        count++;
    return count;
}

/* Among the loops that have no jump inside, the one in which `wanted` occurs most. */
static const char *busiest_loop(const char *listing, const char *wanted)
{
    const char *best = "";
    for (const char *jump = listing; (jump = strstr(jump + 1, "  b."));) {
        long distance = strtol(strchr(jump, '#') + 1, NULL, 10);
        const char *top = jump;
        for (; distance <= 0; distance += 4)
            top = memrchr(listing, '\n', top - listing);
        const char *loop = arena_string(test_arena(), top, jump - top);
        if (!strstr(loop, "  b."))
            best = count_of(loop, wanted) > count_of(best, wanted) ? loop : best;
    }
    return best;
}

Test(arm64_quality, an_op_has_its_instruction)
{
    static const struct {
        const char *operands, *result, *op, *wanted;
        Isa isa;
    } rows[] = {
        {"f32", "f32", "maximum(a, b)", "fmax v"},
        {"f64", "f64", "minimum(a, b)", "fmin v"},
        {"f32", "f32", "abs(a)", "fabs v"},
        {"f32", "f32", "round-nearest-even(a)", "frintn v"},
        {"f32", "f32", "exponential(a)", "fmla v"},
        {"f64", "f64", "sine(a)", "bl #"},
        {"u32", "u32", "minimum(a, b)", "umin v"},
        {"s64", "s64", "shift-right-arithmetic(a, b)", "sshl v"},
        {"s8", "s8", "add(a, b)", "xtn v"},
        {"f16", "f32", "convert(a)", "fcvtl v"},
        {"f32", "f16", "convert(a)", "fcvtn v"},
        {"bf16", "f32", "convert(a)", "shll v"},
        {"bf16", "bf16", "add(a, b)", "bfcvtn v", ISA_NEON_I8MM},
        {"f32", "f32", "reverse(a), dimensions={0}", "tbl v"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        const char *program = text_format(
            test_arena(), "a = %s[4096] parameter(0) b = %s[4096] parameter(1) c = %s[4096] %s",
            rows[i].operands, rows[i].operands, rows[i].result, rows[i].op);
        const char *listing = listing_for(rows[i].isa ? rows[i].isa : ISA_NEON, program);
        cr_assert(strstr(listing, rows[i].wanted), "%s lacks %s:\n%s", program, rows[i].wanted,
                  listing);
    }
}

static const char *product_listing(Isa isa, const char *lhs, const char *rhs, const char *result)
{
    return listing_for(
        isa,
        text_format(test_arena(),
                    "a = %s[240,256] parameter(0) b = %s[256,192] parameter(1) "
                    "d = %s[240,192] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                    lhs, rhs, result));
}

Test(arm64_quality, a_tile_has_its_best_instruction_and_spills_nothing)
{
    enum { FEWEST_SUMS = 16 }; /* that keep four units busy, with a latency of four */
    static const struct {
        Isa isa;
        const char *lhs, *rhs, *result, *wanted;
    } rows[] = {
        {ISA_NEON, "f32", "f32", "f32", "fmla v"},
        {ISA_NEON, "f64", "f64", "f64", "fmla v"},
        {ISA_NEON, "s32", "s32", "s32", "mla v"},
        {ISA_NEON_DOTPROD, "s8", "s8", "s32", "sdot v"},
        {ISA_NEON_I8MM, "u8", "s8", "s32", "dot v"},
        {ISA_NEON_I8MM, "bf16", "bf16", "f32", "fmla v"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        const char *listing =
            product_listing(rows[i].isa, rows[i].lhs, rows[i].rhs, rows[i].result);
        const char *loop = busiest_loop(listing, rows[i].wanted);
        cr_assert_geq(count_of(loop, rows[i].wanted), FEWEST_SUMS, "%s: %s", rows[i].lhs, loop);
        cr_assert_eq(count_of(loop, "[sp"), 0, "%s: %s", rows[i].lhs, loop);
    }
}

Test(arm64_quality, the_plain_level_uses_no_extension)
{
    cr_assert(!strstr(product_listing(ISA_NEON, "s8", "s8", "s32"), "dot v"));
    cr_assert(!strstr(product_listing(ISA_NEON_DOTPROD, "u8", "s8", "s32"), "usdot v"));
    const char *sum =
        "a = bf16[4096] parameter(0) b = bf16[4096] parameter(1) c = bf16[4096] add(a, b)";
    cr_assert(!strstr(listing_for(ISA_NEON_DOTPROD, sum), "bfcvtn"));
}
