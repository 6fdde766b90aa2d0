#include "graph/encapsulate/encapsulate.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "graph/def/attribute.h"
#include "graph/graph_text.h"

#define MARK " _xla_compile_id='launch0'\n"

#define SOURCES                          \
    "A = Placeholder() dtype=int32\n"    \
    "B = Placeholder() dtype=float32\n"  \
    "C = Placeholder() dtype=int32\n"    \
    "D = Placeholder() dtype=float32\n"  \
    "U = Placeholder() dtype=resource\n" \
    "V = Placeholder() dtype=resource\n" \
    "W = Placeholder() dtype=resource\n"

#define CONSUMERS(first, second, third, fourth) \
    "user0a = Identity(" first ") T=float32\n"  \
    "user0b = Identity(" first ") T=float32\n"  \
    "user0c = Identity(" first ") T=float32\n"  \
    "user1 = Identity(" second ") T=int32\n"    \
    "user2 = Identity(" third ") T=float32\n"   \
    "user3 = Identity(" fourth ") T=float32\n"

#define OUTPUTS(first, second, third, fourth)        \
    "Out0 = XlaClusterOutput(" first ") T=float32\n" \
    "Out1 = XlaClusterOutput(" second ") T=int32\n"  \
    "Out2 = XlaClusterOutput(" third ") T=float32\n" \
    "Out3 = XlaClusterOutput(" fourth ") T=float32\n" CONSUMERS("Out0", "Out1", "Out2", "Out3")

#define CALL_OUTPUTS OUTPUTS("launch0", "launch0:1", "launch0:2", "launch0:3")

/* clang-format off */
static const char marked[] =
    SOURCES
    "B_identity = Identity(B) T=float32" MARK
    "ReadU = ReadVariableOp(U) dtype=float32" MARK
    "ReadV = ReadVariableOp(V) dtype=float32" MARK
    "ReadW = ReadVariableOp(W) dtype=float32" MARK
    "E = Add(A, C) T=int32" MARK
    "F = Add(ReadV, ReadW) T=float32" MARK
    "G = Add(F, D) T=float32" MARK
    OUTPUTS("B_identity", "E", "G", "ReadU");
/* clang-format on */

#define BODY                                                        \
    "a_0_arg = _Arg() T=int32 index=0\n"                            \
    "b_0_arg = _Arg() T=float32 index=1\n"                          \
    "c_0_arg = _Arg() T=int32 index=2\n"                            \
    "d_0_arg = _Arg() T=float32 index=3\n"                          \
    "u_0_arg = _Arg() T=resource index=4\n"                         \
    "v_0_arg = _Arg() T=resource index=5\n"                         \
    "w_0_arg = _Arg() T=resource index=6\n"                         \
    "B_identity = Identity(b_0_arg) T=float32\n"                    \
    "ReadU = ReadVariableOp(u_0_arg) dtype=float32\n"               \
    "ReadV = ReadVariableOp(v_0_arg) dtype=float32\n"               \
    "ReadW = ReadVariableOp(w_0_arg) dtype=float32\n"               \
    "E = Add(a_0_arg, c_0_arg) T=int32\n"                           \
    "F = Add(ReadV, ReadW) T=float32\n"                             \
    "G = Add(F, d_0_arg) T=float32\n"                               \
    "b_identity_0_retval = _Retval(B_identity) T=float32 index=0\n" \
    "e_0_retval = _Retval(E) T=int32 index=1\n"                     \
    "g_0_retval = _Retval(G) T=float32 index=2\n"                   \
    "readu_0_retval = _Retval(ReadU) T=float32 index=3\n"

static Graph *halfway(const Graph *graph)
{
    Graph *result;
    ASSERT_OK(encapsulate_clusters(graph, &result));
    return result;
}

static Graph *encapsulated(const char *text)
{
    Graph *result;
    ASSERT_OK(encapsulate(parse_graph(text), "", &result));
    return result;
}

static Status try_encapsulate(const char *text)
{
    return encapsulate(parse_graph(text), "", &(Graph *){NULL});
}

static const char *function_of(const Graph *graph)
{
    return graph_find_node(graph, "launch0")->op;
}

static const char *function_for(const char *sum)
{
    return function_of(
        halfway(parse_graph(text_format(test_arena(),
                                        "A0 = Placeholder() dtype=int32\n"
                                        "A1 = Placeholder() dtype=int32\n"
                                        "N0 = NoOp()" MARK "N1 = NoOp()" MARK "E = %s T=int32" MARK,
                                        sum))));
}

Test(encapsulate, fingerprint_ignores_the_order_of_control_inputs_but_not_of_data_inputs)
{
    const char *name = function_for("Add(A0, A1, ^A0, ^A1, ^N0, ^N1)");
    cr_assert_str_eq(name, function_for("Add(A0, A1, ^A1, ^A0, ^N1, ^N0)"));
    cr_assert_str_neq(name, function_for("Add(A1, A0, ^A0, ^A1, ^N0, ^N1)"));
    cr_assert_str_neq(name, function_for("Add(A0, A1, ^A0, ^A1, ^N0)"));
}

Test(encapsulate, makes_a_function_of_values_then_resources_and_a_call)
{
    const Graph *graph = halfway(parse_graph(marked));
    cr_assert_str_eq(nodes_text(graph),
                     text_format(test_arena(),
                                 SOURCES CALL_OUTPUTS
                                 "launch0 = %s(A, B, C, D, U, V, W) "
                                 "_xla_compile_id='launch0' _variable_start_index=4\n",
                                 function_of(graph)));
    cr_assert_str_eq(function_text(graph, function_of(graph)), BODY);
}

Test(encapsulate, reuses_an_equal_function)
{
    const Graph *first = halfway(parse_graph(marked));
    Graph *again = parse_graph(marked);
    graph_add_function(again, first->functions.at[0]);
    again = halfway(again);
    cr_assert_str_eq(function_of(again), function_of(first));
    cr_assert_eq(again->functions.count, 1);
}

Test(encapsulate, does_not_reuse_another_function_of_the_same_name)
{
    const char *name = function_of(halfway(parse_graph(marked)));
    const Graph *graph = halfway(parse_graph(
        text_format(test_arena(), "%s\nfunction %s\nx = _Arg() T=int32", marked, name)));
    cr_assert_str_neq(function_of(graph), name);
    cr_assert_str_eq(function_text(graph, function_of(graph)), BODY);
}

Test(encapsulate, turns_a_call_and_its_outputs_into_one_launch)
{
    Graph *graph = parse_graph(
        SOURCES "launch0 = body(A, B, C, D, U, V, W) _variable_start_index=4" MARK CALL_OUTPUTS
                "\nfunction body\n" BODY);
    ASSERT_OK(build_launches(graph));
    cr_assert_str_eq(nodes_text(graph),
                     SOURCES "launch0 = XlaLaunch(A, B, C, D, U, V, W) Tconstants={} "
                             "Targs={int32,float32,int32,float32} Nresources=3 "
                             "Tresults={float32,int32,float32,float32} function=@body\n" CONSUMERS(
                                 "launch0", "launch0:1", "launch0:2", "launch0:3"));
}

Test(encapsulate, puts_resources_last_whatever_their_names)
{
    const Graph *graph = encapsulated("a = VarHandleOp()\n"
                                      "z = Placeholder() dtype=int32\n"
                                      "set = AssignVariableOp(a, z) dtype=int32" MARK);
    const Node *launch = graph_find_node(graph, "launch0");
    cr_assert_str_eq(launch->inputs.at[0].node->name, "z");
    cr_assert_str_eq(launch->inputs.at[1].node->name, "a");
}

Test(encapsulate, keeps_control_edges)
{
    const Graph *graph = encapsulated("before = NoOp()\n"
                                      "aside = NoOp()\n"
                                      "x = Const(^before) dtype=int32" MARK
                                      "out = XlaClusterOutput(x, ^aside, ^before) T=int32\n"
                                      "reads = Identity(out) T=int32\n"
                                      "waits = NoOp(^out)\n"
                                      "after = NoOp(^x)\n");
    cr_assert_not_null(strstr(nodes_text(graph), "reads = Identity(launch0, ^aside) T=int32\n"
                                                 "waits = NoOp(^launch0, ^aside)\n"
                                                 "after = NoOp(^launch0)\n"
                                                 "launch0 = XlaLaunch(^before) "),
                       "%s", nodes_text(graph));
}

Test(encapsulate, gives_ports_names_that_no_node_has)
{
    const Graph *graph = halfway(parse_graph("a/b = Placeholder() dtype=int32\n"
                                             "A.b = Placeholder() dtype=int32\n"
                                             "a_b_0_arg = Sub(a/b, A.b) T=int32" MARK));
    cr_assert_str_eq(function_text(graph, function_of(graph)),
                     "a_b_0_arg_0 = _Arg() T=int32 index=0\n"
                     "a_b_0_arg_1 = _Arg() T=int32 index=1\n"
                     "a_b_0_arg = Sub(a_b_0_arg_1, a_b_0_arg_0) T=int32\n");
}

Test(encapsulate, names_an_undeclared_output)
{
    ASSERT_FAILS(try_encapsulate("x = Const() dtype=int32" MARK "y = Neg(x) T=int32\n"),
                 "undeclared output of the cluster launch0: x:0 goes to input 0 of y");
    ASSERT_FAILS(try_encapsulate("x = Const() dtype=int32" MARK
                                 "y = Neg(x) T=int32 _xla_compile_id='other'\n"),
                 "undeclared output of the cluster launch0: x:0 goes to input 0 of y");
}

Test(encapsulate, names_a_guaranteed_constant)
{
    ASSERT_FAILS(try_encapsulate("p = Placeholder() dtype=int32\n"
                                 "g = GuaranteeConst(p) T=int32\n"
                                 "h = Neg(g) T=int32\n"
                                 "y = Add(p, h) T=int32" MARK),
                 "guaranteed constant, which is not supported: h:0 goes to input 1 of y");
    ASSERT_FAILS(try_encapsulate("p = Placeholder() dtype=int32 _is_guaranteed_constant=true\n"
                                 "y = Neg(p) T=int32" MARK),
                 "p:0 goes to input 0 of y");
}

Test(encapsulate, names_the_edges_of_a_cycle_that_a_cluster_would_form)
{
    ASSERT_FAILS(try_encapsulate("x = Const() dtype=int32" MARK
                                 "out = XlaClusterOutput(x) T=int32\n"
                                 "between = NoOp(^out)\n"
                                 "y = Neg(x, ^between) T=int32" MARK),
                 "the cluster launch0 would form a cycle, by the edges x -> out, out -> between, "
                 "between -> y");
}

Test(encapsulate, allows_a_cluster_within_a_loop_of_switch_and_merge)
{
    Graph *graph = parse_graph("enter = Enter() T=int32\n"
                               "merge = Merge(enter, enter) T=int32\n"
                               "y = Neg(merge) T=int32" MARK "out = XlaClusterOutput(y) T=int32\n"
                               "next = NextIteration(out) T=int32\n");
    graph_find_node(graph, "merge")->inputs.at[1].node = graph_find_node(graph, "next");
    ASSERT_OK(encapsulate(graph, "", &graph));
    cr_assert_not_null(strstr(nodes_text(graph), "next = NextIteration(launch0)"));
}

Test(encapsulate, asks_for_the_outputs_of_an_unknown_op_only_when_it_needs_them)
{
    encapsulated("x = Mystery()\ny = Identity(x) T=int32" MARK);
    ASSERT_FAILS(try_encapsulate("x = Mystery()" MARK "y = Identity(x) T=int32" MARK),
                 "x: Mystery: the outputs of this op are unknown");
}

Test(encapsulate, dumps_the_graph_before_halfway_and_after)
{
    char folder[] = "/tmp/encapsulate-XXXXXX";
    cr_assert_not_null(mkdtemp(folder));
    ASSERT_OK(encapsulate(parse_graph(marked), folder, &(Graph *){NULL}));
    glob_t files;
    cr_assert_eq(glob(text_format(test_arena(), "%s/*", folder), 0, NULL, &files), 0);
    const char *endings[] = {"before.pb",   "before.txt", "halfway.pb",
                             "halfway.txt", "after.pb",   "after.txt"};
    cr_assert_eq(files.gl_pathc, 6);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        cr_expect_not_null(strstr(files.gl_pathv[i], endings[i]));
        unlink(files.gl_pathv[i]);
    }
    globfree(&files);
    rmdir(folder);
}
