/* What lies past a bounded array's sizes must reach no result. */
#include "eval/eval.h"
#include "passes/expect.h"

Test(pad_bounded, masks_the_padding_of_a_sum)
{
    expect_removed(HLO_SET_DIMENSION_SIZE,
                   SUM "x = f32[8] parameter(0) n = s32[] constant(3) z = f32[] constant(0)\n"
                       "b = f32[<=8] set-dimension-size(x, n), dimensions={0}\n"
                       "r = reduce(b, z), dimensions={0}, to_apply=sum");
}

#define THREE_OF_FIVE                                                   \
    "x = s32[5] constant({10, 11, 12, -1, -1}) n = s32[] constant(3)\n" \
    "b = s32[<=5] set-dimension-size(x, n), dimensions={0}\n"

/* The program takes nothing, and gives one static array. */
static void expect_result(const char *text, const char *expected)
{
    HloComputation *entry = run_pass(pass_pad_bounded, text)->entry;
    Literal result = literal_create(test_arena(), entry->root->shape.elements[0]);
    ASSERT_OK(eval_computation(entry, NULL, NULL, &result.data));
    Text actual = {test_arena()};
    literal_print(&actual, result);
    cr_assert_str_eq(text_string(&actual), expected);
}

Test(pad_bounded, clamps_a_gather_to_the_true_size)
{
    expect_result(THREE_OF_FIVE
                  "i = s32[4] constant({-1, 2, 3, 9})\n"
                  "g = s32[4] gather(b, i), offset_dims={}, collapsed_slice_dims={0}, "
                  "start_index_map={0}, index_vector_dim=1, slice_sizes={1}",
                  "{10, 12, 12, 12}");
    expect_result(THREE_OF_FIVE
                  "i = u64[1,2] constant({{0, 18446744073709551615}})\n"
                  "g = s32[2,2] gather(b, i), offset_dims={1}, collapsed_slice_dims={}, "
                  "start_index_map={0}, index_vector_dim=0, slice_sizes={2}",
                  "{{10, 11}, {11, 12}}");
}

Test(pad_bounded, refuses_to_scatter_padding_over_true_elements)
{
    HloModule *module = parse_module(
        "second { a = s32[] parameter(0) ROOT b = s32[] parameter(1) }\n" THREE_OF_FIVE
        "y = s32[8] parameter(0) i = s32[1] parameter(1)\n"
        "s = s32[8] scatter(y, i, b), update_window_dims={0}, inserted_window_dims={}, "
        "scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=second");
    ASSERT_FAILS(pass_pad_bounded(module, &(bool){false}), "scatter: its updates' windows");
}
