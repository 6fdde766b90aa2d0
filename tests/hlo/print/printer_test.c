#include "hlo/print/graphviz.h"
#include "hlo/print/printer.h"
#include "support/program.h"

/* Every kind of attribute, as the printer spells it. */
static const char *const printed[] = {
    "HloModule all, input_output_alias={{1}: (0, {})}, buffer_donor={(1, {})}, "
    "entry_computation_layout={(f32[4,6]{0,1}, s32[4,1], f32[2,4,6])->(token[], f32[4,6])}",
    "",
    "sum.0 {",
    "  parameter.0 = f32[] parameter(0)",
    "  parameter.1 = f32[] parameter(1)",
    "  ROOT add.2 = f32[] add(parameter.0, parameter.1)",
    "}",
    "",
    "ENTRY main.1 {",
    "  parameter.0 = f32[4,6] parameter(0), sharding={devices=[2,1]<=[2]}",
    "  parameter.1 = s32[4,1] parameter(1)",
    "  parameter.2 = f32[2,4,6] parameter(2)",
    "  constant.3 = f32[] constant(-nan(0x1))",
    "  constant.4 = c64[2,1] constant({{(0.1, -0)}, {(inf, 1e+30)}})",
    "  constant.5 = u64[] constant(18446744073709551615)",
    "  constant.6 = pred[0,3] constant({})",
    "  constant.7 = s32[] constant(3)",
    "  compare.8 = pred[4,6] compare(parameter.0, parameter.0), direction=GE, type=TOTALORDER",
    "  slice.9 = f32[2,2] slice(parameter.0), slice={[1:3], [0:6:3]}",
    "  pad.10 = f32[7,6] pad(parameter.0, constant.3), padding=1_-1_1x0_0",
    "  gather.11 = f32[4] gather(parameter.0, parameter.1), offset_dims={}, "
    "collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0}, "
    "start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,1}, "
    "indices_are_sorted=true",
    "  scatter.12 = f32[4,6] scatter(parameter.0, parameter.1, parameter.0), "
    "update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
    "index_vector_dim=1, unique_indices=true, to_apply=sum.0",
    "  dot.13 = f64[4] dot(parameter.0, parameter.0), lhs_batch_dims={0}, "
    "lhs_contracting_dims={1}, rhs_batch_dims={0}, rhs_contracting_dims={1}, "
    "operand_precision={highest,highest}",
    "  convolution.14 = f32[2,1,2] convolution(parameter.2, parameter.2), window={size=6 stride=2 "
    "pad=3_-1 lhs_dilate=2 rhs_dilate=2 rhs_reversal=1}, dim_labels=bf0_oi0->0bf, "
    "batch_group_count=2",
    "  fft.15 = c64[4,4] fft(parameter.0), fft_type=RFFT, fft_length={6}",
    "  triangular-solve.16 = f32[2,2] triangular-solve(slice.9, slice.9), lower=true, "
    "transpose_a=ADJOINT",
    "  cumulative.17 = f32[4,6] cumulative(parameter.0, constant.3), dimensions={1}, reverse=true, "
    "to_apply=sum.0",
    "  topk.18 = (f32[4,2], s32[4,2]) topk(parameter.0), k=2, largest=false",
    "  fusion.19 = f32[] fusion(constant.3, constant.3), kind=kLoop, calls=sum.0",
    "  set-dimension-size.20 = f32[<=4,6] set-dimension-size(parameter.0, constant.7), "
    "dimensions={0}",
    "  custom-call.21 = (f32[4,6]{0,1}, f32[2]{0}) custom-call(parameter.0), "
    "custom_call_target=\"a\\\"\\303\", operand_layout_constraints={f32[4,6]{0,1}}, "
    "custom_call_has_side_effect=true, output_to_operand_aliasing={{0}: (0, {})}, "
    "api_version=API_VERSION_TYPED_FFI, backend_config={\"a\" = array<f32: 1, inf>, "
    "\"b\" = {\"c\" = true, \"d\" = 200 : ui8}, \"e\" = \"}\\22\"}",
    "  after-all.22 = token[] after-all()",
    "  recv.23 = (f32[], u32[], token[]) recv(after-all.22), channel_id=2",
    "  send.24 = token[] send(recv.23, after-all.22), channel_id=3",
    "  ROOT tuple.25 = (token[], f32[4,6]) tuple(send.24, scatter.12)",
    "}",
    NULL,
};

Test(printer, writes_back_what_it_reads)
{
    Text text = {test_arena()};
    for (const char *const *line = printed; *line; line++)
        text_print(&text, "%s\n", *line);
    cr_assert_str_eq(module_text(parse_module(text_string(&text))), text_string(&text));
}

Test(printer, shows_locations_and_leaves_out_large_constants_on_request)
{
    const char *program = "x = s8[17] constant({0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6})\n"
                          "y = negate(x), metadata={op_name=\"f/neg\" source_file=\"m.py\" "
                          "source_line=7}";
    Text text = {test_arena()};
    hlo_print_module(&text, parse_module(program), (HloPrintOptions){true, true});
    cr_assert(strstr(text_string(&text), "constant({...})"));
    cr_assert(strstr(text_string(&text), strstr(program, "metadata")));
}

Test(printer, any_name_reads_back)
{
    HloModule *module = parse_module("x = f32[] parameter(0)");
    module->name = "jit(<lambda>), {";
    module->entry->name = "9 \"lives\"\n";
    ASSERT_MODULE_IS(module, module_text(module));
}

static const char *drawing(const HloModule *module)
{
    Text text = {test_arena()};
    hlo_print_graphviz(&text, module);
    return text_string(&text);
}

Test(graphviz, draws_operands_in_order_and_calls_dashed)
{
    const char *graph = drawing(parse_module("f { a = f32[] parameter(0) }\n"
                                             "x = f32[] parameter(0) y = call(x), to_apply=f\n"
                                             "z = subtract(y, x)"));
    cr_assert(strstr(graph, "n1_2 [label=\"subtract.2\\nf32[]\""), "%s", graph);
    cr_assert(strstr(graph, "n1_1 -> n1_2 [headlabel=\"0\"];"));
    cr_assert(strstr(graph, "n1_0 -> n1_2 [headlabel=\"1\"];"));
    cr_assert(strstr(graph, "n0_0 -> n1_1 [style=dashed];"));
}

Test(graphviz, names_stay_text)
{
    HloModule *module = parse_module("x = f32[] parameter(0)");
    module->name = "\"]; x [URL=\\N &lt;é\xff\n\\";
    cr_assert(strstr(drawing(module), "label=\"\\\"]; x [URL=\\\\N &amp;lt;é??\\\\\";\n"));
}
