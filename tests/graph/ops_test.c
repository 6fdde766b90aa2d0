/* Products and gathers by their definitions. tests/tensorflow holds every op to TensorFlow's. */
#include "graph/run.h"

static const char products[] = "a = Const() dtype=int32 value=int32[2,3]{1,2,3,4,5,6}\n"
                               "stack = Const() dtype=int32 value=int32[2,1,3]{1,0,0,0,1,1}\n"
                               "rows = MatMul(a, a) T=int32 transpose_b=true\n"
                               "columns = MatMul(a, a) T=int32 transpose_a=true\n"
                               "batch = BatchMatMulV2(stack, a) T=int32 adj_y=true\n"
                               "sums = Einsum(a) T=int32 equation='ij->j'\n"
                               "wrong = Einsum(a) T=int32 equation='ij,jk->ik'\n";

Test(graph_ops, multiplies_transposed_and_broadcast_matrices)
{
    Session *session = open_session(products);
    cr_assert_str_eq(step_result(session, "rows"), "{{14, 32}, {32, 77}}");
    cr_assert_str_eq(step_result(session, "columns"), "{{17, 22, 27}, {22, 29, 36}, {27, 36, 45}}");
    cr_assert_str_eq(step_result(session, "batch sums"), "{{{1, 4}}, {{5, 11}}} {5, 7, 9}");
    ASSERT_STEP_FAILS(session, "wrong", "wrong: Einsum: the equation 'ij,jk->ik' does not fit");
}

Test(graph_ops, gathers_along_an_axis_with_and_without_a_batch)
{
    Session *session = open_session("a = Const() dtype=int32 value=int32[2,3]{1,2,3,4,5,6}\n"
                                    "at = Const() dtype=int32 value=int32[2]{2,0}\n"
                                    "axis = Const() dtype=int32 value=int32[]{-1}\n"
                                    "both = GatherV2(a, at, axis) Tparams=int32\n"
                                    "each = GatherV2(a, at, axis) Tparams=int32 batch_dims=1\n");
    cr_assert_str_eq(step_result(session, "both each"), "{{3, 1}, {6, 4}} {3, 4}");
}

/* Too many rows for one pass, and nothing to pack: the run has no temporary memory at all. */
Test(graph_ops, convolves_with_no_scratch)
{
    Session *session =
        open_session("x = Placeholder() dtype=float32\n"
                     "w = Placeholder() dtype=float32\n"
                     "y = Conv2D(x, w) T=float32 strides={1,1,1,1} padding='VALID'\n");
    Text expected = {test_arena()};
    for (int row = 0; row < 100; row++)
        text_print(&expected, "%s{{24, 24}}", row ? ", " : "");
    cr_assert_str_eq(step_result(session, "x=float32[1,101,1,2]{2} w=float32[2,1,2,2]{3} y"),
                     text_format(test_arena(), "{{%s}}", text_string(&expected)));
}
