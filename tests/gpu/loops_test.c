/* Loops against the evaluator: as one kernel, and as launches from the host. */
#include "gpu/harness.h"

/* A counter, its limit and `x`, of which `step` makes `y`. */
#define LOOP(name, shape, limit, step)                                                          \
    name "test { s = (s32[], s32[], " shape ") parameter(0) i = get-tuple-element(s), index=0 " \
         "  n = " limit " c = compare(i, n), direction=LT }\n" name "step { "                   \
         "  s = (s32[], s32[], " shape ") parameter(0) i = get-tuple-element(s), index=0 "      \
         "  n = get-tuple-element(s), index=1 x = get-tuple-element(s), index=2 "               \
         "  one = s32[] constant(1) j = add(i, one) " step " t = tuple(j, n, y) }\n"
#define COUNTED(trips) "s32[] constant(" trips ")"
#define UNCOUNTED "get-tuple-element(s), index=1"
#define ENTER(name, limit)                                                                 \
    "z = s32[] constant(0) l = " limit " e = tuple(z, l, x) w = while(e), condition=" name \
    "test, body=" name "step y = get-tuple-element(w), index=2 "
#define ENTRY(shape, limit) "x = " shape " parameter(0) " ENTER("", limit)
#define GIVEN(low, high) \
    "given = s32[] parameter(1) low = s32[] constant(" low ") high = s32[] constant(" high ") "

#define SUM "f { a = s32[] parameter(0) b = s32[] parameter(1) c = add(a, b) }\n"
/* Each element takes in others, so that a missing barrier shows. */
#define STIR(shape)                             \
    "r = reverse(x), dimensions={0} k = " shape \
    " iota(), iota_dimension=0 m = multiply(r, k) y = add(m, x)"

static void check(const char *text, bool is_one_kernel)
{
    ASSERT_OK(differential_gpu(&(Trial){text, .values = VALUES_WHOLE}));
    Platform *platform;
    Executable *executable;
    ASSERT_OK(gpu_platform(&platform));
    ASSERT_OK(compiler_compile(platform, &(Recipe){{text, strlen(text)}}, &executable));
    cr_assert_eq(strstr(executable->gpu_code.source, " loop_") != NULL, is_one_kernel, "%s", text);
    executable_release(executable);
}

Test(loops, keep_their_state_in_shared_memory_or_in_its_place)
{
    check(LOOP("", "s32[3]", COUNTED("70"), STIR("s32[3]")) ENTRY("s32[3]", COUNTED("0")), true);
    check(LOOP("", "s8[701]", COUNTED("70"), STIR("s8[701]")) ENTRY("s8[701]", COUNTED("0")), true);
    check(LOOP("", "s64[4000]", COUNTED("33"), STIR("s64[4000]")) ENTRY("s64[4000]", COUNTED("0")),
          true);
}

Test(loops, go_to_the_host_if_a_step_could_fill_the_card)
{
    check(LOOP("", "s32[70000]", UNCOUNTED, STIR("s32[70000]")) GIVEN("2", "3")
              ENTRY("s32[70000]", "clamp(low, given, high)"),
          false);
}

Test(loops, of_unknown_length_run_a_stretch_at_a_time)
{
    check(LOOP("", "s32[3]", UNCOUNTED, STIR("s32[3]")) GIVEN("-1", "0")
              ENTRY("s32[3]", "clamp(low, given, high)"),
          true);
    check(LOOP("", "s32[3]", UNCOUNTED, "k = s32[3] broadcast(i), dimensions={} y = add(x, k)")
              GIVEN("20000", "20001") ENTRY("s32[3]", "clamp(low, given, high)"),
          true);
}

Test(loops, hold_reductions_scans_and_scatters)
{
    check(SUM LOOP("", "s32[5,300]", COUNTED("33"),
                   "rows = reduce(x, one), dimensions={1}, to_apply=f "
                   "columns = reduce(x, i), dimensions={0}, to_apply=f "
                   "all = reduce(x, i), dimensions={0,1}, to_apply=f "
                   "a = s32[5,300] broadcast(rows), dimensions={0} "
                   "b = s32[5,300] broadcast(columns), dimensions={1} "
                   "c = s32[5,300] broadcast(all), dimensions={} d = xor(a, b) e = add(c, d) "
                   "y = cumulative(e, one), dimensions={1}, to_apply=f")
              ENTRY("s32[5,300]", COUNTED("0")),
          true);
    check("f { a = s32[] parameter(0) ROOT b = s32[] parameter(1) }\n" LOOP(
              "", "s32[40]", COUNTED("33"),
              "k = s32[40] iota(), iota_dimension=0 at = s32[40,1] reshape(x) "
              "y = scatter(x, at, k), update_window_dims={}, inserted_window_dims={0}, "
              "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=f")
              ENTRY("s32[40]", COUNTED("0")),
          true);
}

Test(loops, hold_branches_and_counted_loops)
{
    check(LOOP("inner", "s32[50]", COUNTED("33"),
               STIR("s32[50]")) "same { x = s32[50] parameter(0) }\n"
                                "other { x = s32[50] parameter(0) y = not(x) }\n"
                                "deep { x = s32[50] parameter(0) " ENTER(
                                    "inner",
                                    COUNTED(
                                        "0")) "}\n" LOOP("", "s32[50]", COUNTED("33"),
                                                         "three = s32[] constant(3) which = and(i, "
                                                         "three) "
                                                         "y = s32[50] conditional(which, x, x, x), "
                                                         "branch_computations={deep, same, other}")
                                    ENTRY("s32[50]", COUNTED("0")),
          true);
}
