/* Sorts and calls of LAPACK lose the results that nothing uses. */
#include "passes/expect.h"

#define BY_FIRST                                                                    \
    "first { a = f32[] parameter(0) b = f32[] parameter(1) c = s32[] parameter(2) " \
    "d = s32[] parameter(3) r = compare(a, b), direction=LT }\n"

#define ARGSORT                                                        \
    BY_FIRST                                                           \
    "x = f32[2,5] parameter(0) i = s32[2,5] iota(), iota_dimension=1 " \
    "s = sort(x, i), dimensions={1}, to_apply=first order = get-tuple-element(s), index=1 "

#define TAKE(array)                                                              \
    "j = s32[2,5,1] reshape(order) g = gather(" array ", j), offset_dims={}, "   \
    "collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0}, " \
    "start_indices_batching_dims={0}, index_vector_dim=2, slice_sizes={1,1}"

static const HloModule *optimized(const char *text)
{
    HloModule *module = parse_module(text);
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    return module;
}

Test(drop_unused_results, keeps_an_array_that_a_sort_compares)
{
    expect_unchanged(pass_drop_unused_results, ARGSORT);
}

Test(drop_unused_results, leaves_a_plain_sort_of_an_array_taken_in_its_own_order)
{
    expect_removed(HLO_GATHER, ARGSORT TAKE("x"));
    cr_assert_eq(count_ops(optimized(ARGSORT TAKE("x")), HLO_IOTA), 0);
    cr_assert_eq(count_ops(optimized(ARGSORT "y = f32[2,5] parameter(1) " TAKE("y")), HLO_GATHER),
                 1);
}

#define EIGH(mode, index)                                                           \
    "a = f32[3,3] parameter(0) c = (f32[3,3], f32[3], s32[]) custom-call(a), "      \
    "custom_call_target=\"lapack_ssyevd_ffi\", api_version=API_VERSION_TYPED_FFI, " \
    "backend_config={mode = " mode " : ui8, uplo = 76 : ui8}\n"                     \
    "r = get-tuple-element(c), index=" index

Test(drop_unused_results, asks_for_eigenvalues_alone)
{
    expect_rewrite(pass_drop_unused_results, EIGH("86", "1"), EIGH("78", "1"));
    expect_unchanged(pass_drop_unused_results, EIGH("86", "0"));
}
