#include "graph/run.h"

#define MARK " _xla_compile_id='c'\n"

static const char layers[] =
    "x = Placeholder() dtype=float32 shape=[-1]\n"
    "before = Neg(x) T=float32\n"
    "inner = Square(before) T=float32" MARK "last = AddV2(inner, x) T=float32" MARK
    "out = XlaClusterOutput(last) T=float32\n"
    "after = Mul(out, before) T=float32\n"
    "unused = Mystery(after)\n";

Test(session, launches_a_cluster_and_the_unmarked_nodes_around_it)
{
    Session *session = open_session(layers);
    cr_assert_str_eq(step_result(session, "x=float32[2]{2,3} after out"), "{-12, -36} {6, 12}");
    cr_assert_eq(latest_facts.run_count, 3);
}

Test(session, launches_a_graph_with_no_marks_as_one_cluster)
{
    Session *session = open_session("a = Const() dtype=int32 value=int32[2]{1,2}\n"
                                    "b = Neg(a) T=int32\n"
                                    "c = Mul(a, b) T=int32\n");
    cr_assert_str_eq(step_result(session, "c b"), "{-1, -4} {-1, -2}");
    cr_assert_eq(latest_facts.run_count, 1);
}

Test(session, feeds_and_fetches_any_tensor)
{
    Session *session = open_session(layers);
    cr_assert_str_eq(step_result(session, "before=float32[]{3} inner before"), "9 3");
    cr_assert_str_eq(step_result(session, "x=float32[1]{1} inner:0=float32[1]{5} out"), "{6}");
    cr_assert_str_eq(step_result(session, "unused:2=int32[]{4} unused:2"), "4");
}

Test(session, refuses_feeds_and_fetches_that_do_not_fit)
{
    Session *session = open_session(layers);
    ASSERT_STEP_FAILS(session, "after", "these placeholders need a feed: x");
    ASSERT_STEP_FAILS(session, "x=int32[1]{1} after", "x is float32, and is fed int32");
    ASSERT_STEP_FAILS(session, "x=float32[1,1]{1} after",
                      "has the shape [-1], and is fed f32[1,1]");
    ASSERT_STEP_FAILS(session, "x=float32[1]{1} x:0=float32[1]{1} after", "x:0 is fed twice");
    ASSERT_STEP_FAILS(session, "x=float32[1]{1} after:1", "after: Mul: has no output 1");
    ASSERT_STEP_FAILS(session, "x=float32[1]{1} x:1", "x has no output 1");
    ASSERT_STEP_FAILS(session, "nothing", "there is no node 'nothing'");
}

Test(session, does_not_let_a_request_name_the_nodes_that_it_adds)
{
    Session *session = open_session(layers);
    ASSERT_STEP_FAILS(session, "x=float32[1]{1} inner fetched", "there is no node 'fetched'");
    ASSERT_STEP_FAILS(session, "x=float32[1]{1} after ^fetch", "there is no node 'fetch'");
    ASSERT_STEP_FAILS(session, "before=float32[]{1} before_0=float32[]{2} inner",
                      "there is no node 'before_0'");
    ASSERT_STEP_FAILS(session, "x=float32[1]{1} after fetch", "there is no node 'fetch'");
}

Test(session, lists_all_unsupported_ops_in_one_error)
{
    Session *session = open_session("a = DecodeJpeg()\n"
                                    "b = DecodeJpeg(a)\n"
                                    "c = Sqrt(b) T=int32" MARK "d = XlaClusterOutput(c) T=int32\n"
                                    "e = PartitionedCall(d) f=@f Tin={int32} Tout={}\n"
                                    "\nfunction f\n"
                                    "x = _Arg() T=int32\n"
                                    "y = Svd(x) T=int32\n");
    ASSERT_STEP_FAILS(session, "^e",
                      "unsupported ops: DecodeJpeg (a and 1 more), Sqrt with T=int32 (c), Svd (y)");
}

static const char counter[] =
    "v = VarHandleOp() dtype=int32 shared_name='count'\n"
    "same = VarHandleOp() dtype=int32 shared_name='count'\n"
    "two = Const() dtype=int32 value=int32[]{2}\n"
    "init = AssignVariableOp(v, two) dtype=int32\n"
    "old = ReadVariableOp(v) dtype=int32" MARK
    "add = AssignAddVariableOp(v, two, ^old) dtype=int32" MARK
    "new = ReadVariableOp(same, ^add) dtype=int32" MARK "out = XlaClusterOutput(old) T=int32\n";

Test(session, keeps_its_variables_from_step_to_step)
{
    Session *session = open_session(counter);
    ASSERT_STEP_FAILS(session, "out", "old: ReadVariableOp: the variable count is not initialized");
    step_result(session, "^init");
    cr_assert_str_eq(step_result(session, "out"), "2");
    cr_assert_str_eq(step_result(session, "out new v"), "4 6 6");
    cr_assert_str_eq(step_result(session, "same=int32[]{10} out v"), "10 12");
}

Test(session, names_the_node_of_a_shape_error)
{
    Session *session = open_session("a = Const() dtype=float32 value=float32[2,3]{1}\n"
                                    "b = MatMul(a, a) T=float32\n"
                                    "c = Const() dtype=float32 value=float32[2]{1}\n"
                                    "d = Sub(a, c) T=float32\n");
    ASSERT_STEP_FAILS(session, "b", "b: MatMul: dot: cannot contract");
    ASSERT_STEP_FAILS(session, "d", "d: Sub: cannot broadcast f32[2] to f32[2,3]");
}

Test(session, stops_inlining_a_function_that_calls_itself)
{
    Session *session = open_session("a = PartitionedCall() f=@f Tout={}\n"
                                    "\nfunction f\n"
                                    "again = PartitionedCall() f=@f Tout={}\n");
    ASSERT_STEP_FAILS(session, "^a", "calls nest more than 64 deep");
}
