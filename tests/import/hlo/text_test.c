#include "base/integer.h"
#include "hlo/verifier.h"
#include "import/import.h"
#include "support/program.h"

/* In the style of XLA's dumps after optimisation. */
static const char dump[] =
    "HloModule jit_f, is_scheduled=true, input_output_alias={ {0}: (1, {}, may-alias) }, "
    "entry_computation_layout={(f32[2,3]{0,1:T(8,128)}, f32[3,2]{1,0})->(f32[3,2]{1,0})}, "
    "allow_spmd_sharding_propagation_to_output={true}, frontend_attributes={a=\"}\",b={c}}\n\n"
    "FileNames\n1 \"main.py\"\n2 \"model.py\"\n\nFunctionNames\n1 \"<module>\"\n\n"
    "FileLocations\n1 {file_name_id=2 function_name_id=1 line=41 end_line=42 column=1}\n\n"
    "StackFrames\n1 {file_location_id=1 parent_frame_id=1}\n\n"
    "%fused.1 (p.0: f32[2,3], p.1: f32[3,2]) -> f32[3,2] {\n"
    "  %p.0 = f32[2,3]{0,1} parameter(0)\n"
    "  %p.1 = f32[3,2]{1,0} parameter(1), parameter_replication={false}\n"
    "  %bitcast.2 = f32[3,2]{1,0} bitcast(f32[2,3]{0,1} %p.0)\n"
    "  ROOT %add-one = f32[3,2]{1,0} add(%bitcast.2, /*index=1*/%p.1)\n"
    "}, execution_thread=\"main\"\n\n"
    "ENTRY %main.4 (x: f32[2,3], y: f32[3,2]) -> (f32[3,2]) {\n"
    "  %y = f32[3,2]{1,0} parameter(1) // out of order\n"
    "  %x = f32[2,3]{0,1} parameter(0)\n"
    "  %f = f32[3,2]{1,0} fusion(%x, %y), kind=kLoop, calls=%fused.1, control-predecessors={%y}, "
    "metadata={op_name=\"jit(f)/add\" stack_frame_id=1}, backend_config={\"parts\":[\"2\"]}\n"
    "  ROOT %t = (f32[3,2]{1,0}) tuple(%f)\n"
    "}\n";

static void check_dump(const char *text)
{
    HloModule *module = parse_module(text);
    ASSERT_MODULE_IS(module, "f { a = f32[2,3] parameter(0) b = f32[3,2] parameter(1)\n"
                             "    t = transpose(a), dimensions={1,0} s = add(t, b) }\n"
                             "x = f32[2,3] parameter(0) y = f32[3,2] parameter(1)\n"
                             "r = fusion(x, y), calls=f t = tuple(r)");
    const HloLocation *location = module->entry->root->operands[0]->location;
    cr_assert_str_eq(location->file, "model.py");
    cr_assert_eq(location->line, 41);
    cr_assert_str_eq(location->scope, "jit(f)/add");
    cr_assert_str_eq(module->name, "jit_f");
    cr_assert_eq(module->result_ports[0].aliased_parameter, 1);
    cr_assert(int_list_equal(module->parameter_ports[0].layout, INT_LIST(0, 1)));
    cr_assert_eq(module->parameter_ports[1].layout.count, 0);
}

Test(hlo_text, reads_an_optimised_dump)
{
    check_dump(dump);
}

Test(hlo_text, line_endings_odd_blanks_and_a_byte_order_mark_change_nothing)
{
    static const char *const endings[] = {"\r\n", "\r", " \t\n\n", " /* , } */ // \"{\n",
                                          "\xc2\xa0\n\xc2\xa0"};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        Text text = {test_arena()};
        text_print(&text, "\xef\xbb\xbf");
        for (const char *at = dump; *at; at++)
            text_append(&text, *at == '\n' ? endings[i] : at, *at == '\n' ? strlen(endings[i]) : 1);
        check_dump(text_string(&text));
    }
}

Test(hlo_text, damage_gives_an_error_or_a_valid_program)
{
    Random random = {3};
    static const char noise[] = "{}()[],=%\"\\/*-019x_ \n\0\xff";
    int rejected = 0;
    for (int i = 0; i < 3000; i++) {
        Arena *arena = arena_create_child(test_arena());
        char *text = arena_copy(arena, dump, sizeof dump, 1);
        size_t place = (size_t)random_between(&random, 0, sizeof dump - 2);
        text[place] = noise[random_between(&random, 0, sizeof noise - 2)];
        HloModule *module;
        Status status = import_hlo_text(
            arena, &(ProgramSource){text, i % 3 ? sizeof dump - 1 : place}, &module);
        if (!status_failed(status))
            status = hlo_verify(module);
        if (status_failed(status) && status_code(status) != CODE_INVALID_ARGUMENT)
            cr_assert_fail("%s", status_message(status));
        rejected += status_failed(status);
        status_free(status);
        arena_destroy(arena);
    }
    cr_assert_gt(rejected, 2000);
}

static const struct {
    const char *xla, *ours;
} translations[] = {
    {"x = f32[2] parameter(0) s = f32[] parameter(1) c = f32[2] clamp(s, x, x)",
     "x = f32[2] parameter(0) s = f32[] parameter(1) b = f32[2] broadcast(s) c = clamp(b, x, x)"},
    {"x = f32[2] parameter(0) p = pred[] parameter(1) c = f32[2] select(p, x, x)",
     "x = f32[2] parameter(0) p = pred[] parameter(1) b = pred[2] broadcast(p) c = select(b,x,x)"},
    {"x = f32[2,3] parameter(0) b = f32[3,4,2] broadcast(x), dimensions={2,0}",
     "x = f32[2,3] parameter(0) t = transpose(x), dimensions={1,0}\n"
     "b = f32[3,4,2] broadcast(t), dimensions={0,2}"},
    {"x = f32[4] parameter(0) i = s32[1] parameter(1)\n"
     "d = f32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}",
     "x = f32[4] parameter(0) i = s32[1] parameter(1) j = s32[] reshape(i)\n"
     "d = f32[2] dynamic-slice(x, j)"},
    {"x = f32[2,3,4]{1,0,2} parameter(0) b = s32[6,4]{0,1} bitcast(x)",
     "x = f32[2,3,4] parameter(0) t = transpose(x), dimensions={2,0,1}\n"
     "c = s32[4,2,3] bitcast-convert(t) r = s32[4,6] reshape(c) u = transpose(r), "
     "dimensions={1,0}"},
    {"x = u8[8] parameter(0) b = f32[2] bitcast(x)",
     "x = u8[8] parameter(0) r = u8[2,4] reshape(x) b = f32[2] bitcast-convert(r)"},
    {"c = (f32[], s32[2]) constant((1.5, { 2, /*i0=1*/ -3 }))",
     "a = f32[] constant(1.5) b = s32[2] constant({2, -3}) c = tuple(a, b)"},
    {"t = token[] after-all()\n"
     "r = (f32[2], u32[], token[]) recv(t), channel_id=4, is_host_transfer=true\n"
     "d = (f32[2], token[]) recv-done((f32[2], u32[], token[]) r), channel_id=4, "
     "is_host_transfer=true\n"
     "x = f32[2] get-tuple-element(d), index=0\n"
     "s = (f32[2], u32[], token[]) send(x, t), channel_id=5, is_host_transfer=true\n"
     "e = token[] send-done(s), channel_id=5, is_host_transfer=true",
     "t = after-all() r = (f32[2], token[]) recv(t), channel_id=4\n"
     "x = get-tuple-element(r), index=0 s = send(x, t), channel_id=5"},
    {"x = f32[2] parameter(0) s = (f32[2], f32[2], u32[]) copy-start(x) d = f32[2] copy-done(s)",
     "x = f32[2] parameter(0)"},
    {"f { a = f32[] parameter(0) } g { a = f32[] parameter(0) b = negate(a) }\n"
     "x = f32[] parameter(0) p = pred[] parameter(1)\n"
     "c = f32[] conditional(p, x, x), false_computation=g, true_computation=f",
     "f { a = f32[] parameter(0) } g { a = f32[] parameter(0) b = negate(a) }\n"
     "x = f32[] parameter(0) p = pred[] parameter(1)\n"
     "c = conditional(p, x, x), branch_computations={f, g}"},
    {"x = f32[9] parameter(0) k = (f32[2], s32[2]) custom-call(x), custom_call_target=\"TopK\"",
     "x = f32[9] parameter(0) k = topk(x), k=2"},
    {"x = f32[] custom-call(), custom_call_target=\"f\", api_version=API_VERSION_TYPED_FFI, "
     "backend_config=\"{z = 0x7F800000 : f32, a = dense<7> : tensor<2xi16>, "
     "m = dense<\\\"0x0100FFFF\\\"> : tensor<2xui16>, n = [1, 2]}\"",
     "x = f32[] custom-call(), custom_call_target=\"f\", api_version=API_VERSION_TYPED_FFI, "
     "backend_config={a = array<i16: 7, 7>, m = array<ui16: 1, 65535>, n = array<i64: 1, 2>, "
     "z = inf : f32}"},
};

Test(hlo_text, turns_xlas_forms_into_ours)
{
    for (int i = 0; i < COUNT_OF(translations); i++)
        ASSERT_MODULE_IS(parse_module(translations[i].xla), translations[i].ours);
}

static const struct {
    const char *text, *complaint;
} mistakes[] = {
    {"", "m.hlo:1:1: expected a computation, but the text ends"},
    {"e {\n  x = f32[] parameter(0)\n", "m.hlo:3:1: expected an instruction, but the text ends"},
    {"x = f32[] parameter(0)\r\ny = f32[] sine(z)", "m.hlo:2:16: 'z' is not defined"},
    {"x = f32[] parameter(0)\ny = f32[2] sine(x)\n", "m.hlo:2: sine: gives f32[]"},
    {"x = f32[] parameter(0) x = sine(x)", "1:24: 'x' is defined twice"},
    {"x = f33[] parameter(0)", "1:5: 'f33' is not an element type"},
    {"x = f32[2 3] parameter(0)", "1:11: expected ',' or ']', but found '3'"},
    {"x = f32[?] parameter(0)", "1:9: a dimension needs a size"},
    {"x = f32[2,3]{0,0} parameter(0)", "must name each dimension once"},
    {"x = f32[] sin()", "1:11: there is no op named 'sin'"},
    {"x = f32[] stochastic-convert()", "the op stochastic-convert is not supported"},
    {"x = f32[2] iota()", "iota needs the attribute iota_dimension"},
    {"x = f32[2] iota(), iota_dimensions=0", "1:20: iota has no attribute 'iota_dimensions'"},
    {"x = f32[] parameter(0) y = compare(x, x), direction=less", "expected EQ, NE, LT, LE, GT or"},
    {"x = f32[] parameter(0) y = sine(f32[1] x)", "'x' is f32[], not f32[1]"},
    {"x = f32[] call(), to_apply=f", "1:28: there is no computation named 'f'"},
    {"x = f32[2] constant({1})", "needs 2 items along dimension 0"},
    {"x = f32[2] constant({1,5, 2,5})", "needs 2 items along dimension 0"},
    {"x = f32[99] constant({...})", "--xla_dump_large_constants"},
    {"x = f32[99999999999] constant({1})", "the text ends before a constant"},
    {"x = s8[] constant(128)", "1:19: 128 does not fit in s8"},
    {"x = u8[] constant(-1)", "-1 does not fit in u8"},
    {"x = f16[] constant(1e9)", "1e9 does not fit in f16"},
    {"x = f32[] constant(1.2.3)", "expected a number"},
    {"x = f32[] parameter(0), sharding={replicated", "is never closed"},
    {"HloModule m, entry_computation_layout={(f32[1])->f32[]} x = f32[] parameter(0)",
     "declares the parameters (f32[1]), but its entry computation has (f32[])"},
    {"t = after-all() r = (f32[], u32[], token[]) recv(t) d = (f32[], token[]) recv-done(r)",
     "a transfer between devices is not supported"},
};

static Status read_file(const char *text)
{
    HloModule *module;
    TRY(import_hlo_text(test_arena(), &(ProgramSource){text, strlen(text), "m.hlo"}, &module));
    return hlo_verify(module);
}

Test(hlo_text, says_what_is_wrong_and_where)
{
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        check_failure(read_file(mistakes[i].text), mistakes[i].complaint, mistakes[i].text);
}

Test(hlo_text, bounds_the_nesting_of_shapes)
{
    Text text = {test_arena()};
    text_print(&text, "x = ");
    for (int i = 0; i < 100000; i++)
        text_append(&text, "(", 1);
    ASSERT_FAILS(read_file(text_string(&text)), "nested more than 64 deep");
}

#define ASSERT_TEXT_REFUSED(text, fragment) \
    ASSERT_FAILS(try_parse_module((text), &(HloModule *){NULL}), (fragment))

Test(hlo_text, an_index_after_an_operand_picks_an_element_with_its_layout)
{
    ASSERT_MODULE_IS(parse_module("p = (f32[], (f32[], f32[2,3]{0,1})) parameter(0)\n"
                                  "b = f32[3,2] bitcast(f32[2,3] %p#1#1)"),
                     "p = (f32[], (f32[], f32[2,3])) parameter(0)\n"
                     "q = get-tuple-element(p), index=1 r = get-tuple-element(q), index=1\n"
                     "t = transpose(r), dimensions={1,0}");
    ASSERT_TEXT_REFUSED("p = (f32[]) parameter(0) n = negate(p#1)", "(f32[]) has no element 1");
    ASSERT_TEXT_REFUSED("p = f32[2] parameter(0) n = negate(p#0)", "f32[2] has no element 0");
}

Test(hlo_text, a_bitcast_reads_packed_elements_and_refuses_tiles)
{
    ASSERT_MODULE_IS(parse_module("p = u4[4]{0:E(4)} parameter(0) b = u8[2] bitcast(p)"),
                     "p = u4[4] parameter(0) r = u4[2,2] reshape(p) b = u8[2] bitcast-convert(r)");
    ASSERT_TEXT_REFUSED("p = f32[4,4]{1,0:T(2,2)} parameter(0) b = f32[16] bitcast(p)", "tiles");
}

Test(hlo_text, refuses_what_may_change_the_meaning)
{
    ASSERT_TEXT_REFUSED("HloModule m, rounding=up\np = f32[] parameter(0)", "'rounding'");
    ASSERT_TEXT_REFUSED("e { p = f32[] parameter(0) }, rounding=up", "'rounding'");
    ASSERT_TEXT_REFUSED("p = f32[2]{0:D(C)} parameter(0)", "'D' in a layout");
    ASSERT_TEXT_REFUSED("p = f32[] parameter(0) d = f32[] dot(p, p), algorithm=dot_new",
                        "'dot_new'");
    ASSERT_TEXT_REFUSED("p = f32[] parameter(0) c = collective-broadcast(p), has_dynamic_root=true",
                        "has_dynamic_root is not supported");
}

Test(hlo_text, reads_groups_on_a_mesh)
{
    ASSERT_MODULE_IS(parse_module("p = f32[] parameter(0) c = collective-broadcast(p), "
                                  "replica_groups=mesh['a'=4,'b'=2] {'b','a':(1)2}, channel_id=1"),
                     "p = f32[] parameter(0) c = collective-broadcast(p), "
                     "replica_groups={{0,4,1,5},{2,6,3,7}}, channel_id=1");
}
