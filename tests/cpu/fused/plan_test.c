/* How many kernels a program becomes, and how much memory and copying they need. */
#include "cpu/compile.h"
#include "plan/thunk.h"
#include "support/chains.h"
#include "support/differential.h"
#include "support/program.h"

#define SUM "sum { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"

static Plan plan_of(const char *text)
{
    HloModule *module = parse_module(text);
    CpuCompileOptions options = {0};
    ASSERT_OK(cpu_target_detect(ISA_NATIVE, 1, &options.target));
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    Plan plan;
    ASSERT_OK(cpu_compile(module, &options, &plan));
    return plan;
}

/* Copies are steps too. */
static void expect_plan(int steps, int64_t most_temporary, const char *text)
{
    Plan plan = plan_of(text);
    cr_assert_eq(((const ThunkSequence *)plan.root)->steps.count, steps, "%d steps",
                 ((const ThunkSequence *)plan.root)->steps.count);
    cr_assert_leq(plan.temporary_size, most_temporary);
}

Test(plan, elementwise_ops_and_views_are_one_kernel)
{
    expect_plan(1, 0,
                "a = f32[64,32] parameter(0) t = transpose(a), dimensions={1,0} e = exponential(t) "
                "s = slice(e), slice={[0:32:2], [1:64]} r = reverse(s), dimensions={1}");
}

Test(plan, code_grows_no_faster_than_a_chain_of_moves)
{
    enum { LENGTH = 200, MOST_BYTES_PER_STEP = 1000 };
    for (int kind = 0; kind < CHAIN_KIND_COUNT; kind++) {
        const char *text = chain_text(kind, LENGTH);
        int64_t size = plan_of(text).code_size;
        cr_assert_leq(size, LENGTH * MOST_BYTES_PER_STEP, "kind %d: %d bytes", kind, (int)size);
        ASSERT_OK(differential_compiled(&(Trial){text, .tolerance = {MATCH_BITS}}));
    }
}

Test(plan, a_kernel_takes_a_bounded_number_of_shuffles)
{
    expect_plan(1, 0, chain_text(1, 8));
    cr_assert_geq(((const ThunkSequence *)plan_of(chain_text(1, 200)).root)->steps.count, 20);
}

Test(plan, readers_of_one_array_share_a_sweep)
{
    expect_plan(1, 0,
                SUM "a = f32[64,32] parameter(0) z = f32[] constant(0) q = multiply(a, a) "
                    "r = reduce(a, z), dimensions={1}, to_apply=sum "
                    "s = reduce(q, z), dimensions={1}, to_apply=sum t = tuple(r, s, q)");
}

Test(plan, a_costly_op_under_a_broadcast_is_computed_once)
{
    expect_plan(2, 256,
                "a = f32[64] parameter(0) e = tanh(a) b = f32[50,64] broadcast(e), dimensions={1} "
                "c = f32[50,64] parameter(1) m = multiply(b, c)");
}

Test(plan, the_gradient_of_a_stencil_stores_no_differences)
{
    expect_plan(1, 0,
                "u = f32[90,90] parameter(0) z = f32[] constant(0) "
                "a = slice(u), slice={[1:90], [0:90]} b = slice(u), slice={[0:89], [0:90]} "
                "c = slice(u), slice={[0:90], [1:90]} d = slice(u), slice={[0:90], [0:89]} "
                "x = subtract(a, b) y = subtract(c, d) "
                "p = pad(x, z), padding=1_0x0_0 q = pad(x, z), padding=0_1x0_0 "
                "r = pad(y, z), padding=0_0x1_0 s = pad(y, z), padding=0_0x0_1 "
                "v = subtract(p, q) w = subtract(r, s) g = add(v, w)");
}

Test(plan, sliding_windows_that_are_gathered_are_a_view)
{
    expect_plan(
        2, 0,
        SUM "a = f32[999] parameter(0) i = s32[480] iota(), iota_dimension=0 z = f32[] constant(0) "
            "g = gather(a, i), offset_dims={1}, collapsed_slice_dims={}, start_index_map={0}, "
            "index_vector_dim=1, slice_sizes={20} r = reduce(g, z), dimensions={0}, to_apply=sum "
            "s = reduce(g, z), dimensions={1}, to_apply=sum t = tuple(r, s)");
}

Test(plan, a_softmax_keeps_only_a_strip_between_its_stages)
{
    expect_plan(1, 32 << 10,
                SUM "a = f32[4096,256] parameter(0) e = exponential(a) z = f32[] constant(0) "
                    "r = reduce(e, z), dimensions={1}, to_apply=sum "
                    "b = f32[4096,256] broadcast(r), dimensions={0} d = divide(e, b)");
}

Test(plan, a_dot_reads_and_writes_through_transposes)
{
    expect_plan(
        1, INT64_MAX,
        "a = f32[64,2,48] parameter(0) b = f32[2,64,40] parameter(1) "
        "t = transpose(a), dimensions={1,2,0} d = f32[2,48,40] dot(t, b), lhs_batch_dims={0}, "
        "rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1} "
        "u = transpose(d), dimensions={1,0,2}");
}

#define UPDATE                                                                               \
    "ENTRY main { a = f32[999] parameter(0) u = f32[2] parameter(1) i = s32[] parameter(2) " \
    "d = dynamic-update-slice(a, u, i) }"

Test(plan, an_update_copies_its_target_unless_that_was_donated)
{
    expect_plan(2, 0, UPDATE);
    expect_plan(1, 0, "HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n" UPDATE);
}

Test(plan, zeros_that_two_updates_share_are_filled_twice_and_never_copied)
{
    Plan plan = plan_of("z = f32[] constant(0) a = f32[99999] broadcast(z), dimensions={} "
                        "u = f32[2] parameter(0) i = s32[] parameter(1) j = s32[] parameter(2) "
                        "d = dynamic-update-slice(a, u, i) e = dynamic-update-slice(a, u, j) "
                        "t = tuple(d, e)");
    const ThunkSequence *sequence = (const ThunkSequence *)plan.root;
    cr_assert_eq(sequence->steps.count, 4);
    for (int i = 0; i < sequence->steps.count; i++)
        cr_assert_not_null(sequence->steps.at[i].operation);
}

Test(plan, a_loop_over_small_arrays_is_one_kernel)
{
    Plan plan = plan_of("test { x = f32[3] parameter(0) s = slice(x), slice={[0:1]} "
                        "  r = f32[] reshape(s) n = f32[] constant(9) "
                        "  c = compare(r, n), direction=LT }\n"
                        "step { x = f32[3] parameter(0) y = exponential(x) }\n"
                        "x = f32[3] parameter(0) w = while(x), condition=test, body=step");
    const ThunkSequence *sequence = (const ThunkSequence *)plan.root;
    const Step *last = &sequence->steps.at[sequence->steps.count - 1];
    cr_assert_eq(last->thunk.instruction->op, HLO_WHILE);
    cr_assert_not(last->operation->has_thunks);
}
