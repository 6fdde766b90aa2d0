/* Quantized types, and the ops on them. */
#include "import/stablehlo/support.h"

#include "base/integer.h"

/* Element i of each argument is i. */
#define MAIN(arguments, body)                             \
    "!q = !quant.uniform<i8:f32, 0.5:1>\n"                \
    "!wide = !quant.uniform<i32:f32, 0.25>\n"             \
    "!rows = !quant.uniform<i8:f32:0, {0.5, 2.0:1}>\n"    \
    "!columns = !quant.uniform<i8:f32:1, {0.5, 2.0:1}>\n" \
    "func.func @main(" arguments ") {\n" body "\n"        \
    "\"func.return\"(%0) : (!result) -> ()\n}"
#define YIELDING(type, arguments, body) "!result = tensor<" type ">\n" MAIN(arguments, body)

static const char *quantized(const char *values, int count, const char *real, const char *type)
{
    return results_of(
        imported(text_format(test_arena(),
                             "!f = tensor<%dx%s>\n!q = tensor<%dx!quant.uniform<%s>>\n"
                             "func.func @main() -> (!q, !f) {\n"
                             "  %%x = stablehlo.constant dense<[%s]> : !f\n"
                             "  %%q = stablehlo.uniform_quantize %%x : (!f) -> !q\n"
                             "  %%y = stablehlo.uniform_dequantize %%q : (!q) -> !f\n"
                             "  return %%q, %%y : !q, !f\n}",
                             count, real, count, type, values)));
}

Test(stablehlo_quantized, rounds_to_even_after_adding_the_zero_point)
{
    cr_assert_str_eq(quantized("0.25, 0.75, -0.75, 1.1", 4, "f32", "i8:f32, 0.5:1"),
                     "{2, 2, 0, 3}; {0.5, 0.5, -0.5, 1}");
}

Test(stablehlo_quantized, saturates_in_each_stored_type)
{
    static const char *const cases[][2] = {
        {"i2:f64, 1.0", "{-2, 1}; {-2, 1}"},
        {"u4:f64, 1.0:8", "{0, 15}; {-8, 7}"},
        {"i8:f64, 1.0:-128", "{-128, 127}; {0, 255}"},
        {"i8<-127:100>:f64, 1.0", "{-127, 100}; {-127, 100}"},
        {"ui8:f64, 1.0:255", "{0, 255}; {-255, 0}"},
        {"i16:f64, 2.0", "{-32768, 32767}; {-65536, 65534}"},
        {"i32:f64, 1.0:-1", "{-2147483648, 2147483647}; {-2147483647, 2147483648}"},
        {"i8:f64:0, {1.0:1, 2.0}", "{-128, 127}; {-129, 254}"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(quantized("-1.0e30, 1.0e30", 2, "f64", cases[i][0]), cases[i][1]);
}

Test(stablehlo_quantized, reads_a_constant_as_its_stored_integers)
{
    ASSERT_YIELDS(YIELDING("2xf32", "",
                           "%c = stablehlo.constant() <{value = dense<[-1, 2]> : tensor<2xi8>}> : "
                           "() -> tensor<2x!quant.uniform<u8:f32, 2.0:1>>\n"
                           "%0 = stablehlo.uniform_dequantize %c : "
                           "(tensor<2x!quant.uniform<u8:f32, 2.0:1>>) -> !result"),
                  "{508, 2}");
}

Test(stablehlo_quantized, computes_on_what_the_integers_stand_for)
{
    ASSERT_YIELDS(YIELDING("4x!quant.uniform<i8:f32, 0.125:-3>", "%x: tensor<4x!q>",
                           "%0 = stablehlo.multiply %x, %x : "
                           "(tensor<4x!q>, tensor<4x!q>) -> !result"),
                  "{-1, -3, -1, 5}");
    ASSERT_YIELDS(YIELDING("4xi1", "%x: tensor<4x!q>, %y: tensor<4x!wide>",
                           "%0 = stablehlo.compare LT, %x, %y : "
                           "(tensor<4x!q>, tensor<4x!wide>) -> !result"),
                  "{true, true, false, false}");
    ASSERT_YIELDS(
        YIELDING("3x!quant.uniform<i8:f32, 0.5:1>", "", "%0 = stablehlo.iota dim = 0 : !result"),
        "{1, 3, 5}");
}

Test(stablehlo_quantized, multiplies_by_weights_with_a_scale_for_each_column)
{
    ASSERT_YIELDS(YIELDING("2xf32", "%x: tensor<2xf32>, %w: tensor<2x2x!columns>",
                           "%0 = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : "
                           "(tensor<2xf32>, tensor<2x2x!columns>) -> !result"),
                  "{1, 4}");
}

Test(stablehlo_quantized, reduces_in_the_type_of_the_body)
{
    ASSERT_YIELDS(YIELDING("!quant.uniform<i32:f32, 0.25>", "%x: tensor<100x!q>, %z: tensor<!q>",
                           "%0 = stablehlo.reduce(%x init: %z) across dimensions = [0] : "
                           "(tensor<100x!q>, tensor<!q>) -> !result\n"
                           "reducer(%a: !result, %b: !result) {\n"
                           "  %s = stablehlo.add %a, %b : !result\n"
                           "  stablehlo.return %s : !result\n}"),
                  "9698");
}

Test(stablehlo_quantized, moves_the_axis_with_the_data)
{
    ASSERT_YIELDS(YIELDING("2x2xf32", "%x: tensor<2x2x!rows>",
                           "%t = stablehlo.transpose %x, dims = [1, 0] : "
                           "(tensor<2x2x!rows>) -> tensor<2x2x!columns>\n"
                           "%0 = stablehlo.uniform_dequantize %t : "
                           "(tensor<2x2x!columns>) -> !result"),
                  "{{0, 2}, {0.5, 4}}");
}

Test(stablehlo_quantized, says_what_is_wrong_with_a_type)
{
    static const char format[] = "func.func @main(%%x: tensor<2x!quant.uniform<%s>>) { return }";
    static const char *const cases[][2] = {
        {"i3:f32, 1.0", "integers of 2, 4, 8, 16 or 32 bits"},
        {"f8E5M2:f32, 1.0", "integers of 2, 4, 8, 16 or 32 bits"},
        {"i8:i32, 1.0", "does not express"},
        {"i8<5:5>:f32, 1.0:5", "an empty range"},
        {"i8:f32, -1.0", "not positive and finite"},
        {"i8:f16, 1.0e-9", "not positive and finite"},
        {"i8:f32, 1.0:128", "a zero point outside"},
        {"i8:f32:1, {1.0, 2.0}", "one scale for each index"},
        {"i8:f32:0, {1.0}", "one scale for each index"},
        {"i8:f32:{0:1}, {1.0, 2.0}", "quantized by blocks"},
        {"i8:f32", "','"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        ASSERT_REFUSED(text_format(test_arena(), format, cases[i][0]), cases[i][1]);
}

Test(stablehlo_quantized, says_what_is_wrong_with_an_op)
{
    static const char *const cases[][2] = {
        {"stablehlo.not %x : tensor<2x!q>", "not: it is not supported on quantized tensors"},
        {"stablehlo.convert %x : (tensor<2x!q>) -> tensor<2xf32>", "not supported on quantized"},
        {"stablehlo.custom_call @mhlo.topk(%x) : (tensor<2x!q>) -> tensor<2x!q>",
         "mhlo.topk is not supported on quantized"},
        {"stablehlo.reverse %m, dims = [0] : tensor<2x2x!rows>", "quantized by axis"},
        {"stablehlo.transpose %m, dims = [1, 0] : (tensor<2x2x!rows>) -> tensor<2x2x!rows>",
         "operand 0 is not quantized as its result is"},
        {"stablehlo.reshape %m : (tensor<2x2x!rows>) -> tensor<2x2x!columns>",
         "operand 0 is not quantized as its result is"},
        {"stablehlo.reshape %x : (tensor<2x!q>) -> tensor<2x!quant.uniform<i8:f32, 0.5>>",
         "operand 0 is not quantized as its result is"},
        {"stablehlo.abs %m : (tensor<2x2x!columns>) -> tensor<2x2x!columns>",
         "operand 0 is not quantized as it is declared"},
        {"call @main(%m) : (tensor<2x2x!rows>) -> ()",
         "operand 0 is not quantized as its body needs"},
        {"stablehlo.abs %x : (tensor<2x!q>) -> tensor<2xi8>", "must be quantized, or floats"},
        {"stablehlo.uniform_quantize %x : (tensor<2x!q>) -> tensor<2xf32>", "must be quantized"},
        {"stablehlo.uniform_dequantize %0 : (!result) -> !result", "must be quantized"},
        {"stablehlo.uniform_quantize %0 : (!result) -> tensor<2x!q>",
         "f64 cannot be quantized to a type that expresses f32"},
    };
    const char *text =
        YIELDING("2xf64", "%x: tensor<2x!q>, %m: tensor<2x2x!rows>, %0: !result", "$");
    const char *hole = strchr(text, '$');
    for (int i = 0; i < COUNT_OF(cases); i++)
        ASSERT_REFUSED(
            text_format(test_arena(), "%.*s%s%s", (int)(hole - text), text, cases[i][0], hole + 1),
            cases[i][1]);
}
