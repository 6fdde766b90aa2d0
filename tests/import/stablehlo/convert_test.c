/* What the ops of StableHLO become. */
#include "import/stablehlo/support.h"

#include "hlo/sharding/sharding.h"
#include "import/stablehlo/op_table.h"
#include "passes/spmd/spmd.h"

Test(stablehlo_convert, finds_each_op_of_the_table_by_its_name)
{
    for (int kind = 0; kind < MLIR_OP_UNKNOWN; kind++) {
        const char *name = mlir_op_table[kind].name;
        cr_assert_eq(mlir_op_kind_of(&(Mlir){0}, mlir_string(name)), (MlirOpKind)kind, "%s", name);
    }
}

Test(stablehlo_convert, passes_captured_values_into_nested_regions)
{
    ASSERT_YIELDS("!i = tensor<i32>\n"
                  "!v = tensor<3xi32>\n"
                  "func.func @main(%zero: !i, %v: !v) -> !v {\n"
                  "  %one = stablehlo.constant dense<1> : !i\n"
                  "  %ten = stablehlo.constant dense<10> : !v\n"
                  "  %three = stablehlo.constant dense<3> : !i\n"
                  "  %0:2 = stablehlo.while(%i = %zero, %sum = %v) : !i, !v\n"
                  "  cond {\n"
                  "    %1 = stablehlo.compare LT, %i, %three : (!i, !i) -> tensor<i1>\n"
                  "    stablehlo.return %1 : tensor<i1>\n"
                  "  } do {\n"
                  "    %1 = \"stablehlo.case\"(%i) ({\n"
                  "      %2 = stablehlo.multiply %sum, %ten : !v\n"
                  "      stablehlo.return %2 : !v\n"
                  "    }, {\n"
                  "      %2 = stablehlo.add %sum, %v : !v\n"
                  "      stablehlo.return %2 : !v\n"
                  "    }) : (!i) -> !v\n"
                  "    %2 = stablehlo.add %i, %one : !i\n"
                  "    stablehlo.return %2, %1 : !i, !v\n"
                  "  }\n"
                  "  %1 = stablehlo.add %0#1, %ten : !v\n"
                  "  return %1 : !v\n"
                  "}\n",
                  "{10, 22, 34}");
}

Test(stablehlo_convert, keeps_only_the_branch_that_a_constant_selects)
{
    ASSERT_YIELDS("func.func @main(%x: tensor<2xf32>) {\n"
                  "  %past = stablehlo.constant dense<7> : tensor<i32>\n"
                  "  %0 = \"stablehlo.case\"(%past) ({\n"
                  "    %1 = \"gpu.only\"() : () -> tensor<2xf32>\n"
                  "    stablehlo.return %1 : tensor<2xf32>\n"
                  "  }, {\n"
                  "    stablehlo.return %x : tensor<2xf32>\n"
                  "  }) : (tensor<i32>) -> tensor<2xf32>\n"
                  "  return %0 : tensor<2xf32>\n"
                  "}\n",
                  "{0, 1}");
}

Test(stablehlo_convert, reduces_in_the_wider_type_of_the_body)
{
    ASSERT_YIELDS("func.func @main(%x: tensor<10x10xi8>, %zero: tensor<i8>) {\n"
                  "  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [1, 0]\n"
                  "      : (tensor<10x10xi8>, tensor<i8>) -> tensor<i32>\n"
                  "  reducer(%a: tensor<i32>, %b: tensor<i32>) {\n"
                  "    %1 = stablehlo.add %a, %b : tensor<i32>\n"
                  "    stablehlo.return %1 : tensor<i32>\n"
                  "  }\n"
                  "  return %0 : tensor<i32>\n"
                  "}\n",
                  "4950");
}

Test(stablehlo_convert, broadcasts_scalar_bounds_and_predicates)
{
    ASSERT_YIELDS("!v = tensor<4xi32>\n"
                  "func.func @main(%x: !v, %no: tensor<i1>) {\n"
                  "  %low = stablehlo.constant dense<1> : tensor<i32>\n"
                  "  %high = stablehlo.constant dense<2> : tensor<i32>\n"
                  "  %0 = stablehlo.clamp %low, %x, %high : (tensor<i32>, !v, tensor<i32>) -> !v\n"
                  "  %1 = stablehlo.select %no, %x, %0 : tensor<i1>, !v\n"
                  "  return %1 : !v\n"
                  "}\n",
                  "{1, 1, 2, 2}");
}

Test(stablehlo_convert, reads_the_labels_and_window_of_a_convolution)
{
    ASSERT_YIELDS(
        "func.func @main(%x: tensor<1x4x1xf32>, %k: tensor<3x1x1xf32>) {\n"
        "  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0],\n"
        "      window = {stride = [2], pad = [[1, 0]], reverse = [true]}\n"
        "      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}\n"
        "      : (tensor<1x4x1xf32>, tensor<3x1x1xf32>) -> tensor<1x1x2xf32>\n"
        "  return %0 : tensor<1x1x2xf32>\n"
        "}\n",
        "{{{0, 4}}}");
}

Test(stablehlo_convert, expands_batch_normalization)
{
    ASSERT_YIELDS(
        "!m = tensor<2x2xf32>\n"
        "!v = tensor<2xf32>\n"
        "func.func @main(%x: !m, %offset: !v) {\n"
        "  %scale = stablehlo.constant dense<[2.0, 4.0]> : !v\n"
        "  %y, %mean, %variance = \"stablehlo.batch_norm_training\"(%x, %scale, %offset)\n"
        "      {epsilon = 3.0 : f32, feature_index = 1} : (!m, !v, !v) -> (!m, !v, !v)\n"
        "  %z = \"stablehlo.batch_norm_inference\"(%x, %scale, %offset, %mean, %variance)\n"
        "      {epsilon = 3.0 : f32, feature_index = 1} : (!m, !v, !v, !v, !v) -> !m\n"
        "  %g:3 = \"stablehlo.batch_norm_grad\"(%x, %scale, %mean, %variance, %x)\n"
        "      {epsilon = 3.0 : f32, feature_index = 1} : (!m, !v, !v, !v, !m) -> (!m, !v, !v)\n"
        "  return %y, %z, %mean, %g#0, %g#1, %g#2 : !m, !m, !v, !m, !v, !v\n"
        "}\n",
        "{{-1, -1}, {1, 3}}; {{-1, -1}, {1, 3}}; {1, 2}; {{-0.75, -1.5}, {0.75, 1.5}}; {1, 1}; {2, "
        "4}");
}

Test(stablehlo_convert, expands_einsum_and_index_select)
{
    ASSERT_YIELDS(
        "!m = tensor<2x3xi32>\n"
        "func.func @main(%m: !m, %v: tensor<2xi32>) {\n"
        "  %0 = stablehlo.einsum %m, %m, config = \"ab,ac->cb\" : (!m, !m) -> tensor<3x3xi32>\n"
        "  %1 = stablehlo.unary_einsum %m, config = \"ab->b\" : (!m) -> tensor<3xi32>\n"
        "  %2 = \"stablehlo.torch_index_select\"(%m, %v) {dim = 1, batch_dims = 1}\n"
        "      : (!m, tensor<2xi32>) -> tensor<2xi32>\n"
        "  return %0, %1, %2 : tensor<3x3xi32>, tensor<3xi32>, tensor<2xi32>\n"
        "}\n",
        "{{9, 12, 15}, {12, 17, 22}, {15, 22, 29}}; {3, 5, 7}; {0, 4}");
}

static const char *einsum_of(const char *equation)
{
    return text_format(test_arena(),
                       "!a = tensor<2x1x2xi32>\n!b = tensor<2x2xi32>\n"
                       "func.func @main(%%a: !a, %%b: !b) {\n"
                       "  %%0 = stablehlo.einsum %%a, %%b, config = \"%s\" : (!a, !b) -> !b\n"
                       "  return %%0 : !b\n"
                       "}\n",
                       equation);
}

Test(stablehlo_convert, broadcasts_an_einsums_ellipsis_and_refuses_a_wrong_equation)
{
    ASSERT_YIELDS(einsum_of("...k,...k->..."), "{{1, 3}, {3, 13}}");
    ASSERT_REFUSED(einsum_of("abk,ck"), "does not fit 2 operands");
    ASSERT_REFUSED(einsum_of("ak,ck->ac"), "the labels 'ak' do not fit s32[2,1,2]");
    ASSERT_REFUSED(einsum_of("abk,kk->ak"), "a label is repeated in 'kk'");
    ASSERT_REFUSED(einsum_of("abk,ck->az"), "a label that no operand has");
}

Test(stablehlo_convert, keeps_the_meaning_of_the_composites_that_it_knows)
{
    const HloModule *module = imported(
        "!v = tensor<3xf32>\n"
        "func.func @twice(%x: !v) -> !v {\n"
        "  %0 = stablehlo.add %x, %x : !v\n"
        "  return %0 : !v\n"
        "}\n"
        "func.func @main(%x: !v) {\n"
        "  %0 = stablehlo.composite \"chlo.erf\" %x {decomposition = @twice} : (!v) -> !v\n"
        "  %1 = stablehlo.composite \"my.twice\" %0 {decomposition = @twice} : (!v) -> !v\n"
        "  %2:2 = stablehlo.custom_call @mhlo.topk(%1)\n"
        "      {mhlo.attributes = {k = 2 : i64, largest = false}}\n"
        "      : (!v) -> (tensor<2xf32>, tensor<2xi32>)\n"
        "  return %2#1 : tensor<2xi32>\n"
        "}\n");
    cr_assert_eq(only(module, HLO_CALL)->operands[0], only(module, HLO_ERF));
    cr_assert_not(only(module, HLO_TOP_K)->attributes.top_k.largest);
    cr_assert_str_eq(results_of(module), "{0, 1}");
}

Test(stablehlo_convert, keeps_the_config_layouts_and_aliases_of_a_custom_call)
{
    const HloModule *module = imported(
        "!m = tensor<2x3xf32>\n"
        "func.func @main(%x: !m) {\n"
        "  %0:2 = stablehlo.custom_call @\"my call\"(%x) {has_side_effect = true,\n"
        "      mhlo.backend_config = {z = \"a\\0A\", n = -3 : i8, v = array<i32: 1, 2>},\n"
        "      operand_layouts = [dense<[0, 1]> : tensor<2xindex>],\n"
        "      result_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],\n"
        "      output_operand_aliases = [#stablehlo.output_operand_alias<\n"
        "          output_tuple_indices = [1], operand_index = 0, operand_tuple_indices = []>]}\n"
        "      : (!m) -> (tensor<i32>, !m)\n"
        "  return %0#1 : !m\n"
        "}\n");
    const HloCustomCall *call = only(module, HLO_CUSTOM_CALL)->attributes.custom_call;
    cr_assert_str_eq(call->target, "my call");
    cr_assert(call->has_effect && call->api_version == 4 && call->config.entry_count == 3);
    const HloConfig *entries = call->config.entries;
    cr_assert(entries[0].kind == CONFIG_SCALAR && literal_get_integer(entries[0].value, 0) == -3);
    cr_assert(entries[1].kind == CONFIG_ARRAY && literal_get_integer(entries[1].value, 1) == 2);
    cr_assert(entries[2].kind == CONFIG_STRING && !memcmp(entries[2].value.data, "a\n", 2));
    cr_assert(int_list_equal(call->operand_layouts[0], INT_LIST(0, 1)));
    cr_assert(int_list_equal(call->result_layouts[1], INT_LIST(0, 1)));
    cr_assert(call->alias_count == 1 && call->aliases[0].result_leaf == 1);
}

Test(stablehlo_convert, describes_arguments_and_results)
{
    const HloModule *module = imported(
        "!m = tensor<2x3xf32>\n"
        "func.func @main(%a: !m {jax.buffer_donor = true, mhlo.layout_mode = \"{0,1}\"},\n"
        "                %b: !m {tf.aliasing_output = 1 : i32, mhlo.layout_mode = \"{1,0}\"})\n"
        "    -> (!m {mhlo.memory_kind = \"pinned_host\"}, !m {jax.result_info = \"out\"}) {\n"
        "  return %a, %b : !m, !m\n"
        "}\n");
    const HloPort *parameters = module->parameter_ports, *results = module->result_ports;
    cr_assert(parameters[0].may_donate && !parameters[1].may_donate);
    cr_assert(int_list_equal(parameters[0].layout, INT_LIST(0, 1)) && !parameters[1].layout.count);
    cr_assert(results[0].aliased_parameter == -1 && results[1].aliased_parameter == 1);
    cr_assert_str_eq(results[0].memory_kind, "pinned_host");
    cr_assert_str_eq(results[1].name, "out");
}

Test(stablehlo_convert, sends_and_receives_on_the_channels_named)
{
    const HloModule *module =
        imported("!token = !stablehlo.token\n"
                 "func.func @main(%t: !token, %x: tensor<f32>) {\n"
                 "  %0 = \"stablehlo.send\"(%x, %t) {is_host_transfer = true,\n"
                 "      channel_handle = #stablehlo.channel_handle<handle = 5, type = 2>}\n"
                 "      : (tensor<f32>, !token) -> !token\n"
                 "  %1:3 = \"stablehlo.recv\"(%0) {is_host_transfer = true,\n"
                 "      channel_handle = #stablehlo.channel_handle<handle = 6, type = 3>}\n"
                 "      : (!token) -> (tensor<i8>, tensor<2xf32>, !token)\n"
                 "  return %1#2, %1#1 : !token, tensor<2xf32>\n"
                 "}\n");
    cr_assert_eq(only(module, HLO_SEND)->attributes.channel, 5);
    cr_assert_eq(only(module, HLO_RECV)->attributes.channel, 6);
    cr_assert_str_eq(shape_string(test_arena(), module->entry->root->shape), "(token[], f32[2])");
}

static const char sharded_program[] =
    "!v = tensor<2xf32>\n"
    "module attributes {mhlo.num_partitions = 1 : i32} {\n"
    "  sdy.mesh @mesh = <[\"x\"=1]>\n"
    "  func.func @main(%x: !v {sdy.sharding = #sdy.sharding<@mesh, [{\"x\"}]>}) {\n"
    "    %0 = sdy.sharding_constraint %x <@mesh, [{}]> : !v\n"
    "    %1:2 = sdy.manual_computation(%0) in_shardings=[<@mesh, [{\"x\"}]>]\n"
    "        out_shardings=[<@mesh, [{\"x\"}]>, <@mesh, [{}]>] manual_axes={\"x\"} (%y: !v) "
    "{\n"
    "      %2 = \"stablehlo.all_gather\"(%y)\n"
    "          {all_gather_dim = 0, replica_groups = dense<0> : tensor<1x1xi64>} : (!v) -> !v\n"
    "      %3 = \"stablehlo.collective_permute\"(%y)\n"
    "          {source_target_pairs = dense<> : tensor<0x2xi64>} : (!v) -> !v\n"
    "      sdy.return %2, %3 : !v, !v\n"
    "    } : (!v) -> (!v, !v)\n"
    "    return %1#0, %1#1 : !v, !v\n"
    "  }\n"
    "}\n";

Test(stablehlo_convert, runs_collectives_on_one_device)
{
    HloModule *module = imported(sharded_program);
    ASSERT_OK(spmd_prepare(module, &(Grid){0}, NULL));
    cr_assert_str_eq(results_of(module), "{0, 1}; {0, 0}");
}

Test(stablehlo_convert, spells_a_sharding_as_xla_does)
{
    const HloModule *module =
        imported("module attributes {mhlo.num_partitions = 4 : i32} {\n"
                 "  sdy.mesh @mesh = <[\"x\"=2, \"y\"=2], device_ids=[3, 2, 1, 0]>\n"
                 "  func.func @main(%x: tensor<2x2xf32>\n"
                 "      {sdy.sharding = #sdy.sharding<@mesh, [{?}, {\"y\"}]>}) { return }\n"
                 "}\n");
    cr_assert_str_eq(hlo_sharding_string(test_arena(), module->parameter_ports[0].sharding),
                     "{devices=[1,2,2]3,1,2,0 last_tile_dim_replicate open={0}}");
}

Test(stablehlo_convert, says_what_is_wrong_with_an_op)
{
    static const char format[] = "func.func @main(%%x: tensor<2xf32>) {\n%s\nreturn }";
    static const char *const cases[][2] = {
        {"stablehlo.abs %x : (tensor<2xf32>) -> tensor<3xf32>",
         "test.mlir:2: abs: its result is declared as f32[3], but is f32[2]"},
        {"stablehlo.add %x : tensor<2xf32>", "add: it takes 2 operands, not 1"},
        {"stablehlo.slice %x [0:1, 0:1] : (tensor<2xf32>) -> tensor<1xf32>",
         "start_indices must have 1 elements, not 2"},
        {"stablehlo.iota : tensor<2xf32>", "the attribute iota_dimension is missing"},
        {"call @lost() : () -> ()", "@lost is not defined"},
        {"stablehlo.dot_general %x, %x, [%x], contracting_dims = [0] x [0] {block_scaling_config = "
         "#stablehlo.block_scaling_config<lhs = <scale_idx = 2>>} : "
         "(tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<f32>",
         "block_scaling_config is not supported"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ASSERT_REFUSED(text_format(test_arena(), format, cases[i][0]), cases[i][1]);
}

#define MAIN(body, type) \
    "!v = tensor<3xf32>\nfunc.func @main(%x: !v) -> " type " {\n" body "\nreturn %0 : " type "\n}"

Test(stablehlo_convert, knows_the_ops_that_tensorflow_leaves_in_mhlo)
{
    ASSERT_YIELDS(MAIN("%c = mhlo.copy %x : !v\n"
                       "%t = stablehlo.after_all : !stablehlo.token\n"
                       "%d = mhlo.add_dependency %c, %t : (!v, !stablehlo.token) -> !v\n"
                       "%f = \"mhlo.fusion\"(%d) <{fusion_kind = #mhlo<fusion_kind kLoop>}> ({\n"
                       "^bb0(%y: !v):\n  %s = mhlo.cosh %y : !v\n  mhlo.return %s : !v\n"
                       "}) : (!v) -> !v\n"
                       "%v, %0 = mhlo.topk(%f, k = 2, largest = false) : !v -> (tensor<2xf32>, "
                       "tensor<2xi32>)",
                       "tensor<2xi32>"),
                  "{0, 1}");
}

Test(stablehlo_convert, refuses_an_attribute_that_may_change_the_meaning)
{
    ASSERT_REFUSED(MAIN("%0 = stablehlo.add %x, %x {rounding = \"up\"} : !v", "!v"),
                   "the attribute rounding is not supported");
    ASSERT_REFUSED(MAIN("%0 = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], "
                        "contracting_dims = [] x [], precision = [PACKED_NIBBLE, DEFAULT] "
                        ": (!v, !v) -> !v",
                        "!v"),
                   "precision_config must be one of");
    ASSERT_REFUSED(MAIN("%0 = stablehlo.custom_call @f(%x) {result_tilings = [[dense<2> : "
                        "tensor<1xindex>]]} : (!v) -> !v",
                        "!v"),
                   "result_tilings is not supported");
    ASSERT_YIELDS(MAIN("%0 = stablehlo.add %x, %x {my.note, _note, xla_shape = \"\"} : !v", "!v"),
                  "{0, 2, 4}");
}
