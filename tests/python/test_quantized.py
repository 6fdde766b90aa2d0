"""Quantized StableHLO programs as compiled code, against the specification's formulas in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jaxlib.mlir.dialects import stablehlo

# Powers of two for scales keep the floats exact, so that every result can be compared exactly.
ALIASES = """
!q = !quant.uniform<i8:f32, 0.5:3>
!wide = !quant.uniform<i32:f32, 0.25:-7>
!v = tensor<8x!q>
!s = tensor<!q>
!w = tensor<!wide>
"""
X = np.array([-128, 127, 3, 40, -5, 100, 0, 7], np.int8)


@pytest.fixture
def run(xla_host):
    return lambda text, *arguments: xla_host((ALIASES + text).encode(), *arguments)


def real(x):
    return (np.asarray(x, float) - 3) * 0.5


def narrow(x):
    return np.rint(np.clip(x / 0.5 + 3, -128, 127)).astype(np.int8)


def wide(x):
    return np.rint(x / 0.25 - 7).astype(np.int32)


def assert_same(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize(("name", "dtype"), [("f32", "f"), ("f16", "e"), ("bf16", jnp.bfloat16)])
@pytest.mark.parametrize(("stored", "integers"), [("i4", jnp.int4), ("u8", "B"), ("i16", "h")])
def test_a_round_trip_rounds_as_the_expressed_type_does(run, name, dtype, stored, integers):
    x = (np.random.default_rng(0).normal(size=(99, 2)) * 9).astype(dtype)
    results = run(
        f"""
        !f32 = tensor<99x2xf32>
        !f = tensor<99x2x{name}>
        !axis = tensor<99x2x!quant.uniform<{stored}:{name}:1, {{0.1:5, 1.7}}>>
        func.func @main(%x: !f32) -> !f32 {{
          %0 = stablehlo.convert %x : (!f32) -> !f
          %1 = stablehlo.uniform_quantize %0 : (!f) -> !axis
          %2 = stablehlo.uniform_dequantize %1 : (!axis) -> !f
          %3 = stablehlo.convert %2 : (!f) -> !f32
          return %3 : !f32
        }}""",
        x.astype(np.float32),
    )
    scales, zeros, limits = np.array([0.1, 1.7], dtype), np.array([5, 0]), jnp.iinfo(integers)
    q = np.rint((x / scales + zeros.astype(dtype)).astype(float)).clip(limits.min, limits.max)
    assert_same(results, [((q - zeros).astype(dtype) * scales).astype(np.float32)])


def test_a_convolution_pads_with_real_zeros_and_scales_each_feature(run):
    kernel = np.array([[[1, -2]], [[3, 4]]], np.int8)
    results = run(
        """
        !x = tensor<1x8x1x!q>
        !k = tensor<2x1x2x!quant.uniform<i8:f32:2, {0.5, 2.0}>>
        !y = tensor<1x8x2x!wide>
        func.func @main(%x: !x, %k: !k) -> !y {
          %y = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
            window = {pad = [[1, 0]]} {batch_group_count = 1, feature_group_count = 1}
            : (!x, !k) -> !y
          return %y : !y
        }""",
        X.reshape(1, 8, 1),
        kernel,
    )
    windows = np.stack([np.r_[0, real(X)[:-1]], real(X)], axis=1)
    assert_same(results, [wide(windows @ (kernel[:, 0] * [0.5, 2.0]))[None]])


def test_windows_and_scatters_add_in_the_type_of_their_bodies(run):
    body = """({ ^bb0(%a: !w, %b: !w):
      %c = stablehlo.add %a, %b : !w
      stablehlo.return %c : !w })"""
    indices = np.array([[1], [1], [0], [1], [7], [1], [2], [2]], np.int32)
    results = run(
        f"""
        func.func @main(%x: !v, %i: tensor<8x1xi32>) -> (tensor<7x!wide>, tensor<8x!wide>) {{
          %zero = stablehlo.constant() {{value = dense<3> : tensor<i8>}} : () -> !s
          %0 = "stablehlo.reduce_window"(%x, %zero) {body} {{window_dimensions = array<i64: 2>}}
            : (!v, !s) -> tensor<7x!wide>
          %1 = "stablehlo.scatter"(%x, %i, %x) {body} {{scatter_dimension_numbers =
            #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
            index_vector_dim = 1>}} : (!v, tensor<8x1xi32>, !v) -> tensor<8x!wide>
          return %0, %1 : tensor<7x!wide>, tensor<8x!wide>
        }}""",
        X,
        indices,
    )
    scattered = real(X) + np.bincount(indices[:, 0], real(X))
    assert_same(results, [wide(real(X)[:-1] + real(X)[1:]), wide(scattered)])


def test_values_pass_through_loops_calls_and_sorts(run):
    results = run(
        """
        func.func private @twice(%x: !s) -> !s {
          %y = stablehlo.add %x, %x : !s
          return %y : !s
        }
        func.func @main(%x: !v, %start: !s, %limit: !s) -> (!s, !v, !v) {
          %0 = stablehlo.while(%a = %start) : !s cond {
            %p = stablehlo.compare LT, %a, %limit : (!s, !s) -> tensor<i1>
            stablehlo.return %p : tensor<i1>
          } do {
            %b = func.call @twice(%a) : (!s) -> !s
            stablehlo.return %b : !s
          }
          %1 = "stablehlo.sort"(%x) ({ ^bb0(%a: !s, %b: !s):
            %p = stablehlo.compare LT, %a, %b : (!s, !s) -> tensor<i1>
            stablehlo.return %p : tensor<i1> }) {dimension = 0} : (!v) -> !v
          %clamped = stablehlo.clamp %start, %x, %limit : (!s, !v, !s) -> !v
          %negated = stablehlo.negate %x : !v
          %p = stablehlo.compare GT, %x, %1 : (!v, !v) -> tensor<8xi1>
          %2 = stablehlo.select %p, %clamped, %negated : tensor<8xi1>, !v
          return %0, %1, %2 : !s, !v, !v
        }""",
        X,
        np.int8(4),
        np.int8(50),
    )
    chosen = np.where(np.sort(X) < X, X.clip(4, 50), narrow(-real(X)))
    assert_same(results, [np.int8(67), np.sort(X), chosen])


@pytest.mark.parametrize(
    ("op", "given", "result"), [("quantize", "!f", "!v"), ("dequantize", "!v", "!f")]
)
def test_jax_gets_an_error_for_a_quantized_argument_or_result(op, given, result):
    text = f"""{ALIASES}
    !f = tensor<8xf32>
    func.func @main(%x: {given}) -> {result} {{
      %0 = stablehlo.uniform_{op} %x : ({given}) -> {result}
      return %0 : {result}
    }}"""
    bytecode = stablehlo.serialize_portable_artifact_str(text, stablehlo.get_current_version())
    device, options = jax.devices()[0], compiler.get_compile_options(1, 1)
    with mlir.make_ir_context() as context:
        module = stablehlo.deserialize_portable_artifact(context, bytecode)
        with pytest.raises(jax.errors.JaxRuntimeError, match="PJRT has no quantized type"):
            device.client.compile_and_load(module, xla_client.DeviceList((device,)), options)
