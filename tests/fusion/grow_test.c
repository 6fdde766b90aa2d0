/* What joins the fusion of a product on the CPU, and what stays outside. */
#include "cpu/compile.h"
#include "support/differential.h"
#include "support/program.h"

#define MATRICES "lhs_contracting_dims={1}, rhs_contracting_dims={0} "
#define X_AND_W "x = f32[40,48] parameter(0) w = f32[48,48] parameter(1) "
#define X_TIMES_W "d = f32[40,48] dot(x, w), " MATRICES

static bool goes_without_saying(HloOp op)
{
    return op == HLO_PARAMETER || op == HLO_CONSTANT || op == HLO_BROADCAST || op == HLO_RESHAPE ||
           op == HLO_TUPLE;
}

/* `expected` has the ops of each kernel, in brackets. */
static void expect_kernels(const char *expected, const char *text)
{
    HloModule *module = parse_module(text);
    CpuCompileOptions options = {0};
    ASSERT_OK(cpu_target_detect(ISA_NATIVE, 1, &options.target));
    ASSERT_OK(passes_prepare(module, NULL));
    ASSERT_OK(passes_optimize(module, NULL));
    ASSERT_OK(cpu_compile(module, &options, &(Plan){0}));

    Text kernels = {test_arena()};
    for (int i = 0; i < module->entry->instructions.count; i++) {
        const HloInstruction *fusion = module->entry->instructions.at[i];
        if (fusion->op != HLO_FUSION)
            continue;
        HloInstructions members = fusion->callees[0]->instructions;
        text_print(&kernels, "[");
        for (int k = 0, count = 0; k < members.count; k++)
            if (!goes_without_saying(members.at[k]->op))
                text_print(&kernels, "%s%s", count++ ? " " : "", hlo_op_name(members.at[k]->op));
        text_print(&kernels, "]");
    }
    cr_assert_str_eq(text_string(&kernels), expected);
    ASSERT_OK(differential_compiled(&(Trial){text, .values = VALUES_WHOLE}));
}

Test(product_fusion, takes_a_bias_an_activation_and_a_residual)
{
    expect_kernels("[dot add tanh add]",
                   X_AND_W "b = f32[48] parameter(2) " X_TIMES_W
                           "c = f32[40,48] broadcast(b), dimensions={1} s = add(d, c) t = tanh(s) "
                           "r = add(t, x)");
}

Test(product_fusion, takes_a_split_into_heads)
{
    expect_kernels("[dot transpose]", X_AND_W X_TIMES_W "h = f32[40,3,16] reshape(d) "
                                                        "t = transpose(h), dimensions={1,0,2}");
}

Test(product_fusion, leaves_a_transpose_that_would_part_its_vectors)
{
    expect_kernels("[dot][transpose]", X_AND_W X_TIMES_W "h = f32[40,3,16] reshape(d) "
                                                         "t = transpose(h), dimensions={0,2,1}");
}

Test(product_fusion, leaves_readers_that_take_an_element_twice)
{
    expect_kernels("[dot][reverse add]",
                   X_AND_W X_TIMES_W "r = reverse(d), dimensions={0} s = add(d, r)");
}

Test(product_fusion, has_one_hero)
{
    expect_kernels("[dot][dot multiply]",
                   X_AND_W "v = f32[48,48] parameter(2) " X_TIMES_W
                           "e = f32[40,48] dot(x, v), " MATRICES "m = multiply(d, e)");
}

Test(product_fusion, gives_what_lies_between_two_products_to_the_first)
{
    expect_kernels("[dot abs][dot]",
                   X_AND_W X_TIMES_W "a = abs(d) e = f32[40,48] dot(a, w), " MATRICES);
}

Test(product_fusion, takes_a_dequantization)
{
    expect_kernels("[convert multiply dot]",
                   "x = f32[40,48] parameter(0) q = s8[48,48] parameter(1) "
                   "s = f32[48] parameter(2) c = f32[48,48] convert(q) "
                   "b = f32[48,48] broadcast(s), dimensions={1} w = multiply(c, b) " X_TIMES_W);
}

Test(product_fusion, takes_a_slice_of_stacked_weights)
{
    expect_kernels("[dynamic-slice dot]",
                   "x = f32[40,48] parameter(0) s = f32[3,48,48] parameter(1) "
                   "i = s32[] parameter(2) z = s32[] constant(0) "
                   "l = f32[1,48,48] dynamic-slice(s, i, z, z), dynamic_slice_sizes={1,48,48} "
                   "w = f32[48,48] reshape(l) " X_TIMES_W);
}

Test(product_fusion, takes_a_costly_producer_only_if_it_is_packed_once)
{
    const char *const format = "x = f32[40,48] parameter(0) w = f32[48,%d] parameter(1) "
                               "t = tanh(x) d = f32[40,%d] dot(t, w), " MATRICES;
    expect_kernels("[tanh dot]", text_format(test_arena(), format, 48, 48));
    expect_kernels("[tanh][dot]", text_format(test_arena(), format, 1000, 1000));
}

Test(product_fusion, takes_weights_that_could_stream_only_with_padding)
{
    expect_kernels("[convert dot]", "x = f32[1,131] parameter(0) q = s8[131,256] parameter(1) "
                                    "w = f32[131,256] convert(q) "
                                    "d = f32[1,256] dot(x, w), " MATRICES);
}

#define WINDOW "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f "

Test(product_fusion, takes_the_padding_of_a_convolution_but_not_its_input)
{
    expect_kernels("[abs][pad convolution negate]",
                   "x = f32[1,9,9,16] parameter(0) w = f32[3,3,16,16] parameter(1) a = abs(x) "
                   "c = f32[1,9,9,16] convolution(a, w), " WINDOW "n = negate(c)");
}
