/* The syntax of StableHLO text. */
#include "import/stablehlo/support.h"

#include "base/integer.h"

static const char doubling[] = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n"
                               "  %0 = stablehlo.add %x, %x : tensor<2xf32>\n"
                               "  return %0 : tensor<2xf32>\n"
                               "}\n";

static const char *constant_program(const char *value, const char *type)
{
    return text_format(test_arena(),
                       "func.func @main() {\n"
                       "  %%0 = stablehlo.constant dense<%s> : tensor<%s>\n"
                       "  return %%0 : tensor<%s>\n"
                       "}\n",
                       value, type, type);
}

Test(stablehlo_text, reads_the_generic_form)
{
    ASSERT_YIELDS("\"builtin.module\"() <{sym_name = \"m\"}> ({\n"
                  "  \"func.func\"() <{function_type = (tensor<3xi32>) -> tensor<3xi1>,\n"
                  "                  sym_name = \"main\"}> ({\n"
                  "  ^bb0(%x: tensor<3xi32>):\n"
                  "    %0 = \"stablehlo.reverse\"(%x) <{dimensions = array<i64: 0>}>\n"
                  "        : (tensor<3xi32>) -> tensor<3xi32>\n"
                  "    %1 = \"stablehlo.compare\"(%x, %0)\n"
                  "        {comparison_direction = #stablehlo<comparison_direction GE>}\n"
                  "        : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>\n"
                  "    \"func.return\"(%1) : (tensor<3xi1>) -> ()\n"
                  "  }) : () -> ()\n"
                  "}) : () -> ()\n",
                  "{false, true, true}");
}

Test(stablehlo_text, reads_every_spelling_of_a_constant)
{
    static const char *const cases[][3] = {
        {"[[1, -2], [255, 0x7F]]", "2x2xi8", "{{1, -2}, {-1, 127}}"},
        {"[-8, 7]", "2xi4", "{-8, 7}"},
        {"18446744073709551615", "ui64", "18446744073709551615"},
        {"[1.5e+00, 0xFF800000, -0.0]", "3xf32", "{1.5, -inf, -0}"},
        {"2.5", "2xbf16", "{2.5, 2.5}"},
        {"[0.5, 448.0]", "2xf8E4M3FN", "{0.5, 448}"},
        {"(1.0,-2.0)", "2xcomplex<f32>", "{(1, -2), (1, -2)}"},
        {"\"0x0100FFFF\"", "2xi16", "{1, -1}"},
        {"true", "3xi1", "{true, true, true}"},
        {"[true, false, true]", "3xi1", "{true, false, true}"},
        {"\"0x05\"", "3xi1", "{true, false, true}"},
        {"", "0xf32", "{}"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        ASSERT_YIELDS(constant_program(cases[i][0], cases[i][1]), cases[i][2]);
}

Test(stablehlo_text, refuses_a_constant_that_does_not_suit_its_type)
{
    ASSERT_REFUSED(constant_program("[1, 2]", "3xi32"), "2:33: a list of 2 elements");
    ASSERT_REFUSED(constant_program("256", "i8"), "256 is not a value of s8");
    ASSERT_REFUSED(constant_program("-1", "ui8"), "-1 is not a value of u8");
    ASSERT_REFUSED(constant_program("1.5", "i32"), "1.5 is not a value of s32");
    ASSERT_REFUSED(constant_program("\"0x000000\"", "2xi16"), "3 bytes");
    ASSERT_REFUSED("func.func @f() { stablehlo.constant dense_resource<__elided__>", "left out");
}

Test(stablehlo_text, reads_aliases_and_resources)
{
    ASSERT_YIELDS("!pair = tensor<2xi16>\n"
                  "#ones = dense<1> : !pair\n"
                  "func.func @main() -> !pair {\n"
                  "  %0 = stablehlo.constant dense_resource<blob> : !pair\n"
                  "  %1 = stablehlo.constant #ones\n"
                  "  %2 = stablehlo.add %0, %1 : !pair\n"
                  "  return %2 : !pair\n"
                  "}\n"
                  "{-# dialect_resources: {builtin: {blob: \"0x0200000003000400\"}} #-}\n",
                  "{4, 5}");
}

Test(stablehlo_text, ignores_a_byte_order_mark_comments_and_line_endings)
{
    static const char *const endings[] = {"\r\n", "\r", " // } \"\n", "\t/* \n */"};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        Text text = {test_arena()};
        text_print(&text, "\xEF\xBB\xBF%s", endings[i]);
        for (const char *at = doubling; *at; at++)
            text_append(&text, *at == '\n' ? endings[i] : at, *at == '\n' ? strlen(endings[i]) : 1);
        ASSERT_YIELDS(text_string(&text), "{0, 2}");
    }
}

Test(stablehlo_text, reads_utf16_in_either_order)
{
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        uint8_t bytes[2 * sizeof doubling] = {0xFF - big_endian, 0xFE + big_endian};
        for (size_t i = 0; doubling[i]; i++)
            bytes[2 + 2 * i + big_endian] = (uint8_t)doubling[i];
        HloModule *module;
        ASSERT_OK(import_program(test_arena(), &(ProgramSource){bytes, sizeof bytes}, &module));
        cr_assert_str_eq(results_of(module), "{0, 2}");
    }
}

Test(stablehlo_text, gives_the_line_and_column_of_a_fault)
{
    ASSERT_REFUSED("func.func @main() {\r\n  return %y : tensor<f32>\r\n}",
                   "test.mlir:2:10: %y is not defined");
    ASSERT_REFUSED("func.func @main(%x: tensor<2xf33>) {}",
                   "1:30: expected a type, but found 'f33");
    ASSERT_REFUSED("func.func @main() {\n", "2:1: expected an op, but the text ends");
    ASSERT_REFUSED("func.func @main() {\n linalg.fill",
                   "2:2: linalg.fill: this op is not supported");
    ASSERT_REFUSED("func.func @f(%x: tensor<i1>, %x: tensor<i1>) {}", "1:30: %x is defined twice");
    ASSERT_REFUSED("func.func @f(%x: tensor<i1>) { return %x : tensor<f32> }",
                   "1:44: operand 0 is declared as f32[], but is pred[]");
    ASSERT_REFUSED("module {\n \x1B[0m}", "2:2: expected an op, but found the byte 0x1b");
    ASSERT_REFUSED("// A note.\nmodule {\x1B[0m}", "2:9: expected an op");
    ASSERT_REFUSED(" \n\x1B[32mmodule {}", "is not plain text: line 2 has the byte 0x1b");
    ASSERT_REFUSED(" // nothing\n", "the program is empty");
}

Test(stablehlo_text, keeps_the_innermost_source_line_and_the_scope)
{
    const HloModule *module =
        imported("func.func @main(%x: tensor<f32> loc(\"x\")) -> tensor<f32> {\n"
                 "  %0 = stablehlo.sine %x : tensor<f32> loc(#op)\n"
                 "  %1 = stablehlo.cosine %0 : tensor<f32> loc(unknown)\n"
                 "  return %1 : tensor<f32>\n"
                 "}\n"
                 "#op = loc(\"jit(f)/sin\"(callsite(#inner at \"outer.py\":3:1)))\n"
                 "#inner = loc(\"layer\"(\"model.py\":41:8 to :20))\n");
    const HloLocation *sine = only(module, HLO_SINE)->location;
    cr_assert_str_eq(sine->file, "model.py");
    cr_assert_eq(sine->line, 41);
    cr_assert_str_eq(sine->scope, "jit(f)/sin");
    cr_assert_str_eq(only(module, HLO_COSINE)->location->file, "test.mlir");
    cr_assert_eq(only(module, HLO_COSINE)->location->line, 3);
    cr_assert_str_eq(module->parameter_ports[0].name, "x");
}

Test(stablehlo_text, bounds_every_kind_of_nesting)
{
    static const char *const cases[][2] = {
        {"", "module {"}, {"#a = ", "["}, {"!t = ", "tuple<"}, {"#l = loc(", "\"n\"("}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Text text = {test_arena()};
        for (int depth = 0; depth < 10000; depth++)
            text_print(&text, "%s", cases[i][depth > 0]);
        ASSERT_REFUSED(text_string(&text), "nested more than 256 deep");
    }
    ASSERT_REFUSED("func.func @main() { call @main() : () -> () return }", "nested more than 256");
}

Test(stablehlo_text, refuses_every_truncation)
{
    for (size_t length = 1; length < strlen(doubling) - 1; length++) {
        ProgramSource source = {arena_copy(test_arena(), doubling, length, 1), length};
        ASSERT_FAILS(import_program(test_arena(), &source, &(HloModule *){NULL}), "");
    }
}
