#include "graph/run.h"

#define ARGUMENTS "x = _Arg() T=int32\nshape = _Arg() T=int32\n"
#define BOTH "T={int32,int32}"

/* `rotate` needs the value of `shape`, and so does `shrink`, which changes it. */
static const char nested[] =
    "x = Placeholder() dtype=int32\n"
    "shape = Placeholder() dtype=int32\n"
    "flag = Placeholder() dtype=bool\n"
    "branch = If(flag, x, shape) Tout={int32,int32} then_branch=@rotate else_branch=@repeat\n"
    "loop = While(x, shape) " BOTH " cond=@is_low body=@shrink\n"
    "\nfunction rotate\n" ARGUMENTS "order = Const() dtype=int32 value=int32[2]{1,0}\n"
    "flat = Shape(x) T=int32\n"
    "matrix = Reshape(x, shape) T=int32\n"
    "turned = Transpose(matrix, order) T=int32\n"
    "back = Reshape(turned, flat) T=int32\n"
    "twice = AddV2(back, back) T=int32\n"
    "same = Identity(shape) T=int32\n"
    "y = _Retval(twice) T=int32\nnext = _Retval(same) T=int32\n"
    "\nfunction shrink\n" ARGUMENTS "matrix = Reshape(x, shape) T=int32\n"
    "less = Sub(shape, shape) T=int32\n"
    "y = _Retval(x) T=int32\nnext = _Retval(less) T=int32\n"
    "\nfunction is_low\n" ARGUMENTS "axis = Const() dtype=int32 value=int32[]{0}\n"
    "limit = Const() dtype=int32 value=int32[]{20}\n"
    "peak = Max(x, axis) T=int32\n"
    "less = Less(peak, limit) T=int32\n"
    "result = _Retval(less) T=bool\n"
    "\nfunction repeat\n" ARGUMENTS "loop = While(x, shape) " BOTH " cond=@is_low body=@rotate\n"
    "y = _Retval(loop) T=int32\nnext = _Retval(loop:1) T=int32\n";

#define X "x=int32[6]{1,2,3,4,5,6} "

Test(control, knows_the_values_that_enter_a_branch_or_pass_through_a_loop)
{
    Session *session = open_session(nested);
    cr_assert_str_eq(step_result(session, X "shape=int32[2]{2,3} flag=bool[]{1} branch"),
                     "{2, 8, 4, 10, 6, 12}");
    cr_assert_str_eq(step_result(session, X "shape=int32[2]{3,2} flag=bool[]{1} branch"),
                     "{2, 6, 10, 4, 8, 12}");
    cr_assert_str_eq(step_result(session, X "shape=int32[2]{2,3} flag=bool[]{0} branch"),
                     "{4, 20, 16, 12, 8, 24}");
}

Test(control, refuses_an_op_that_needs_a_value_that_its_loop_changes)
{
    ASSERT_STEP_FAILS(open_session(nested), X "shape=int32[2]{2,3} loop",
                      "loop: While: matrix: Reshape needs a value to be compiled that changes");
}

Test(control, runs_a_loop_that_carries_nothing)
{
    Session *session = open_session("loop = While() T={} cond=@never body=@idle\n"
                                    "y = Const(^loop) dtype=int32 value=int32[]{7}\n"
                                    "\nfunction never\n"
                                    "no = Const() dtype=bool value=bool[]{0}\n"
                                    "result = _Retval(no) T=bool\n"
                                    "\nfunction idle\n"
                                    "nothing = NoOp()\n");
    cr_assert_str_eq(step_result(session, "y"), "7");
}
