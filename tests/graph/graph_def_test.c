#include "graph/def/attribute.h"
#include "graph/graph_text.h"

static Status try_read(const void *bytes, size_t size, Graph **out_graph)
{
    return graph_read(test_arena(), test_registry(), bytes, size, out_graph);
}

#define READ(literal) try_read(literal, sizeof(literal) - 1, &(Graph *){NULL})

Test(graph_def, keeps_the_fields_that_it_does_not_know)
{
    /* Field 15 stands in an attribute's value, a node, the library and the graph. */
    static const char bytes[] = "\n\x13\n\1a\x12\1B\x2a\x09\n\1k\x12\4\x18\1\x78\1\x78\2"
                                "\x12\2\x78\3\x78\4";
    Graph *graph;
    ASSERT_OK(try_read(bytes, sizeof bytes - 1, &graph));
    cr_assert_str_eq(nodes_text(graph), "a = B() k=1\n");
    ProtobufCBinaryData written = graph_write(test_arena(), graph_copy(test_arena(), graph));
    cr_assert_eq(written.len, sizeof bytes - 1);
    cr_assert_arr_eq(written.data, bytes, written.len);
}

Test(graph_def, says_what_is_wrong_with_a_graph)
{
    ASSERT_FAILS(READ("node { name: 'a' }"), "not a binary GraphDef");
    ASSERT_FAILS(READ("\n\3\n\1a"), "node 0 lacks a name or an op");
    ASSERT_FAILS(READ("\n\6\n\1a\x12\1B\n\6\n\1a\x12\1B"), "two nodes are named 'a'");
    ASSERT_FAILS(READ("\n\x09\n\1a\x12\1B\x1a\1z"), "a: B: there is no node 'z'");
    ASSERT_FAILS(READ("\n\x0b\n\1a\x12\1B\x1a\3a:z"), "'a:z' is not NODE or NODE:OUTPUT");
}

Test(graph_def, names_a_cycle)
{
    Graph *graph = parse_graph("a = NoOp()\nb = NoOp(^a)\nc = NoOp(^b)\n");
    node_add_control(graph, graph->nodes.at[0], graph->nodes.at[2]);
    ASSERT_FAILS(graph_order_or_fail(test_arena(), graph, &(NodeList){0}), "b -> c -> a -> b");
}

Test(graph_def, names_a_tensor_in_a_function_by_port_and_index)
{
    const char *body = "x = _Arg() T=float32 index=0\n"
                       "parts = Unpack(x) T=float32 num=3\n"
                       "top = TopKV2(parts:2, parts) T=float32\n"
                       "y = _Retval(top:1) T=int32 index=0\n";
    const Graph *graph = parse_graph(text_format(test_arena(), "\nfunction f\n%s", body));
    const GraphWire__Function *function = graph_find_function(graph, "f");
    cr_assert_str_eq(function->nodes[1]->inputs[0], "parts:output:2");
    cr_assert_str_eq(function->results[0]->source, "top:indices:0");
    cr_assert_str_eq(function_text(graph, "f"), body);
}

static const char *elements_of(const char *tensor)
{
    const Graph *graph = parse_graph(text_format(test_arena(), "c = Const() value=%s", tensor));
    const Value *value = node_attribute(test_arena(), graph->nodes.at[0], "value");
    Shape shape;
    Literal literal;
    ASSERT_OK(tensor_shape(test_arena(), value->tensor, &shape));
    ASSERT_OK(tensor_elements(test_arena(), value->tensor, shape, &literal));
    Text text = {test_arena()};
    literal_print(&text, literal);
    return text_string(&text);
}

Test(graph_def, continues_a_short_tensor_with_its_last_element)
{
    cr_assert_str_eq(elements_of("int8[4]{1,-2}"), "{1, -2, -2, -2}");
    cr_assert_str_eq(elements_of("int32[1000000000]{7}"), "7");
    cr_assert_str_eq(elements_of("float32[3]{}"), "0");
}
