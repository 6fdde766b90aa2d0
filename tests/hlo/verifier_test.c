#include "base/integer.h"
#include "hlo/build/builder.h"
#include "hlo/verifier.h"
#include "support/program.h"

static const char context[] =
    "sum { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"
    "less { a = f32[] parameter(0) b = f32[] parameter(1) c = compare(a, b), direction=LT }\n"
    "same { a = f32[] parameter(0) }\n"
    "x = f32[4,6] parameter(0) v = f32[4] parameter(1) s = f32[] parameter(2)\n"
    "i = s32[] parameter(3) k = s32[4,1] parameter(4) p = pred[] parameter(5)\n"
    "image = f32[1,4,6] parameter(6) z = c64[4] parameter(7) t = tuple(s, i)\n";

static const struct {
    const char *instruction, *complaint;
} faults[] = {
    {"f32[4] add(v)", "add: takes 2 operands, not 1"},
    {"f32[4] add(v, x)", "f32[4] and f32[4,6] must have the same shape"},
    {"f32[5] add(v, v)", "gives f32[4], but is declared as f32[5]"},
    {"s32[] sine(i)", "sine: takes floats or complex numbers, not s32[]"},
    {"f32[] add(t, t)", "takes arrays, not (f32[], s32[])"},
    {"f32[4] select(v, v, v)", "the predicate must be boolean"},
    {"(f32[]) convert(s)", "gives an array, not (f32[])"},
    {"f32[] reduce-precision(s), exponent_bits=0, mantissa_bits=1", "no float has 0 exponent"},
    {"f32[4] iota(), iota_dimension=1", "f32[4] has no dimension 1"},
    {"f32[] get-tuple-element(t), index=2", "has no element 2"},
    {"f32[] parameter(2)", "the number 2 is used twice"},
    {"f32[] parameter(9)", "has no parameter 8"},
    {"f32[] parameter(-1)", "the number -1 is out of range"},
    {"f32[4294967296,4294967296] broadcast(s)", "too large"},
    {"f32[0,4294967296,4294967296] broadcast(s)", "too large"},
    {"f32[-1] broadcast(s)", "negative size -1"},
    {"f32[5,2] broadcast(v), dimensions={0}", "cannot broadcast size 4 of f32[4] to size 5"},
    {"f32[4] broadcast(v), dimensions={1}", "has no dimension 1"},
    {"f64[4] bitcast-convert(x)", "the last dimension of f32[4,6] must have size 2"},
    {"f32[8] concatenate(v, x), dimensions={0}", "cannot join f32[4] and f32[4,6]"},
    {"f32[25] reshape(x)", "cannot reshape the 24 elements"},
    {"f32[4] reverse(v), dimensions={0,0}", "dimension 0 is used twice"},
    {"f32[4,4] transpose(x), dimensions={0,0}", "is not a permutation"},
    {"f32[5] slice(v), slice={[0:5]}", "[0:5] is not a range in dimension 0 of f32[4]"},
    {"f32[4] slice(v), slice={[0:4:0]}", "a stride must be positive"},
    {"f32[4] slice(x), slice={[0:4]}", "describes 1 dimension of f32[4,6]"},
    {"f32[4] pad(v, s), padding=-3_-3", "the negative size -2"},
    {"f32[4] pad(v, s), padding=0_0_6148914691236517206", "too large"},
    {"f32[4] pad(v, s), padding=9223372036854775807_-9223372036854775807", "too large"},
    {"f32[4] pad(v, i), padding=0_0", "the padding value must be f32[], not s32[]"},
    {"f32[5] dynamic-slice(v, i)", "f32[5] does not fit in f32[4]"},
    {"f32[1,1] dynamic-slice(x, i)", "needs 2 start indices, not 1"},
    {"f32[4] dynamic-update-slice(v, v, s)", "must be integer scalars"},
    {"f32[4,6] gather(x, k), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={2}, "
     "index_vector_dim=1, slice_sizes={1,6}",
     "index map {2}"},
    {"f32[4,7] gather(x, k), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
     "index_vector_dim=1, slice_sizes={1,7}",
     "do not fit in f32[4,6]"},
    {"f32[4,6] gather(x, k), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
     "index_vector_dim=1, slice_sizes={0,6}",
     "its slice size must be 1, not 0"},
    {"f32[4] gather(x, k), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, "
     "operand_batching_dims={1}, start_indices_batching_dims={0}, index_vector_dim=1, "
     "slice_sizes={1,1}",
     "batching dimensions {1} of f32[4,6] do not match"},
    {"f32[4] scatter(v, k, x), update_window_dims={1}, inserted_window_dims={}, "
     "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
     "dimension 1 of the updates f32[4,6] does not fit"},
    {"f32[4] dot(x, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
     "cannot contract size 6 of f32[4,6] with size 4 of f32[4]"},
    {"f32[1,1,1] convolution(image, image), window={size=5}, dim_labels=bf0_oi0->bf0",
     "the window's size 5"},
    {"f32[1,1,1] convolution(image, image), window={size=6}, dim_labels=bf0_oi0->bf0, "
     "feature_group_count=0",
     "cannot have 0 feature groups"},
    {"f32[1,1,1] convolution(image, image), window={size=6}, dim_labels=bf0_io0->bf0",
     "has 4 features in 1 group"},
    {"f32[9] fft(z), fft_type=IRFFT, fft_length={9}", "lengths {9} do not match c64[4]"},
    {"f32[4,6] cholesky(x)", "takes square matrices"},
    {"f32[] reduce(v, s), dimensions={0}, to_apply=less", "'less' must return f32[], not pred[]"},
    {"f32[] reduce(v, s), dimensions={0}, to_apply=same", "must take 2 parameters, not 1"},
    {"f32[] reduce(v, v), dimensions={0}, to_apply=sum", "the initial value must be f32[]"},
    {"f32[4] reduce-window(v, s), window={size=1 stride=0}, to_apply=sum", "must be positive"},
    {"f32[4] reduce-window(v, s), window={size=1 lhs_dilate=9223372036854775807}, to_apply=sum",
     "too large"},
    {"f32[4] select-and-scatter(v, v, s), window={size=2}, select=less, scatter=sum",
     "the source must be f32[3]"},
    {"f32[4] sort(v), dimensions={0}, to_apply=sum", "must return pred[], not f32[]"},
    {"(f32[5], s32[5]) topk(v), k=5", "cannot take 5"},
    {"f32[] call(i), to_apply=same", "parameter 0 of the function 'same' is f32[], but is passed"},
    {"f32[] while(s), condition=same, body=same", "the condition 'same' must return pred[]"},
    {"f32[] conditional(p, s), branch_computations={same}", "cannot choose among 1 branches"},
    {"f32[] conditional(i, s), branch_computations={same, same}", "each of its 2 branches"},
    {"(f32[4], u32[4]) rng-bit-generator(v), algorithm=rng_philox", "the state must be u64[2]"},
    {"token[] outfeed(s, s)", "must be token[]"},
    {"f32[4] custom-call(x), custom_call_target=\"f\", output_to_operand_aliasing={{}: (0, {})}",
     "cannot alias the result f32[4] to the operand f32[4,6]"},
};

Test(verifier, names_each_fault_in_the_users_terms)
{
    for (int i = 0; i < COUNT_OF(faults); i++) {
        HloModule *module;
        const char *text = text_format(test_arena(), "%sr = %s", context, faults[i].instruction);
        check_failure(try_parse_module(text, &module), faults[i].complaint, faults[i].instruction);
    }
}

Test(verifier, accepts_the_edges_of_what_is_allowed)
{
    static const char *const edges[] = {
        "f32[0] slice(v), slice={[4:4]}",
        "f32[1] slice(v), slice={[1:4:9223372036854775807]}",
        "f32[0] pad(v, s), padding=-9_2_1",
        "f32[0] reduce-window(v, s), window={size=9}, to_apply=sum",
        "f32[4] reduce(v, s), dimensions={}, to_apply=sum",
        "s32[4,4] dot(v, v)",
        "u8[4,4] bitcast-convert(v)",
        "pred[4] compare(z, z), direction=LT",
        "f32[7] fft(z), fft_type=IRFFT, fft_length={7}",
        ("f32[4,1] gather(v, k), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, "
         "index_vector_dim=2, slice_sizes={1}"),
        "() tuple()",
    };
    for (int i = 0; i < COUNT_OF(edges); i++)
        parse_module(text_format(test_arena(), "%sr = %s", context, edges[i]));
}

Test(verifier, rejects_recursion)
{
    HloModule *module;
    ASSERT_FAILS(try_parse_module("f { x = f32[] call(), to_apply=g }\n"
                                  "g { x = f32[] call(), to_apply=f }",
                                  &module),
                 "calls itself");
}

static Status verify_nest(int depth)
{
    Text text = {test_arena()};
    text_print(&text, "f0 { x = f32[] constant(1) }\n");
    for (int i = 1; i <= depth; i++)
        text_print(&text, "f%d { x = f32[] call(), to_apply=f%d }\n", i, i - 1);
    HloModule *module;
    return try_parse_module(text_string(&text), &module);
}

Test(verifier, bounds_the_depth_of_calls)
{
    ASSERT_OK(verify_nest(256));
    ASSERT_FAILS(verify_nest(257), "nested more than 256 deep");
    ASSERT_FAILS(verify_nest(20000), "nested more than 256 deep");
}

Test(verifier, rejects_a_use_before_its_definition)
{
    HloModule *module = parse_module("x = f32[] parameter(0) y = sine(x) z = sine(y)");
    module->entry->instructions.at[1]->operands[0] = module->entry->root;
    ASSERT_FAILS(hlo_verify(module), "operand 0 is not defined before it");
}

Test(verifier, rejects_an_alias_that_cannot_be)
{
    HloModule *module;
    ASSERT_FAILS(try_parse_module("HloModule m, input_output_alias={{}: (0, {})}\n"
                                  "x = f32[2] parameter(0) y = f32[3] constant({1, 2, 3})",
                                  &module),
                 "result 0, f32[3], cannot take the place of parameter 0, f32[2]");
    ASSERT_FAILS(try_parse_module("HloModule m, input_output_alias={{0}: (0, {}), {1}: (0, {})}\n"
                                  "x = f32[2] parameter(0) y = tuple(x, x)",
                                  &module),
                 "parameter 0 is aliased by two results");
}
