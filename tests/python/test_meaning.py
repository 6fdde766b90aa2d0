"""What a program says about its numbers means the same in every format."""

import subprocess

import jax
import ml_dtypes
import numpy as np
import pytest
import xla_exec
from jax import export, lax
from jaxlib import xla_client
from jaxlib.mlir.dialects import stablehlo
from numpy.testing import assert_array_equal

NEWEST = pytest.mark.skipif(not hasattr(lax, "fma"), reason="this JAX lacks the op")


def formats_of(function, *arguments, platform="cpu"):
    jitted = jax.jit(function)
    lowered = jitted.trace(*arguments).lower(lowering_platforms=(platform,))
    return [
        export.export(jitted, platforms=[platform])(*arguments).mlir_module_serialized,
        lowered.as_text().encode(),
        lowered.compiler_ir().operation.get_asm(print_generic_op_form=True).encode(),
        lowered.as_text("hlo").encode(),
        lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(),
    ]


@pytest.fixture
def host(build_folder, tmp_path):
    def call(verb, program, *words):
        command = [build_folder / "xla-host", verb, "-", *words, "--plugin", xla_exec.plugin_path()]
        return subprocess.check_output(command, input=program, cwd=tmp_path, timeout=120).decode()

    return call


@pytest.fixture
def run(host, tmp_path):
    def call(program, *arguments):
        np.savez(tmp_path / "in.npz", *arguments)
        host("run", program, "in.npz", "--out", "out")
        return np.load(tmp_path / "out/0.npy")

    return call


def dot(algorithm):
    return lambda a, b: lax.dot(a, b, precision=lax.DotAlgorithmPreset[algorithm])


@pytest.mark.parametrize(
    ("algorithm", "allows_tf32"),
    [
        ("DEFAULT", True),
        ("TF32_TF32_F32", True),
        ("TF32_TF32_F32_X3", False),
        ("BF16_BF16_F32_X3", False),
        ("BF16_BF16_F32_X6", False),
        ("BF16_BF16_F32_X9", False),
        ("F32_F32_F32", False),
    ],
)
def test_an_algorithm_says_whether_tf32_will_do(host, algorithm, allows_tf32):
    x = np.ones((128, 128), np.float32)
    for program in formats_of(dot(algorithm), x, x, platform="cuda"):
        assert ("highest" not in host("inspect", program, "--hlo")) == allows_tf32


def test_an_algorithm_rounds_the_operands(run):
    x = np.random.default_rng(0).standard_normal((8, 1), np.float32)
    rounded = x.astype(ml_dtypes.bfloat16).astype(np.float32)
    for program in formats_of(dot("BF16_BF16_F32"), x, x.T):
        assert_array_equal(run(program, x, x.T), rounded @ rounded.T)


def test_an_algorithm_widens_the_sum(run):
    text = """ENTRY e {
      x = f32[3] parameter(0)
      y = f32[3] parameter(1)
      ROOT d = f32[] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0},
        algorithm=dot_f64_f64_f64
    }"""
    assert run(text.encode(), np.float32([2**30, 1, -(2**30)]), np.ones(3, np.float32)) == 1


@NEWEST
@pytest.mark.parametrize("direction", ["EQ", "NE", "LT", "LE", "GT", "GE"])
def test_a_weak_order_joins_the_zeros_and_the_nans(run, direction):
    values = np.float32([-np.inf, -0.0, 0, np.inf, -np.nan, np.nan])
    ranks = np.array([0, 1, 1, 2, 3, 3])
    expected = getattr(ranks[None], f"__{direction.lower()}__")(ranks[:, None])
    mlir = f"""!t = tensor<6x6xf32>
    func.func @main(%a: !t, %b: !t) -> tensor<6x6xi1> {{
      %0 = stablehlo.compare {direction}, %a, %b, WEAKORDER : (!t, !t) -> tensor<6x6xi1>
      return %0 : tensor<6x6xi1>
    }}"""
    hlo = xla_client.hlo.hlo_module_from_text(f"""ENTRY e {{
      a = f32[6,6] parameter(0)
      b = f32[6,6] parameter(1)
      ROOT c = pred[6,6] compare(a, b), direction={direction}, order=WEAK
    }}""")
    bytecode = stablehlo.serialize_portable_artifact_str(mlir, stablehlo.get_current_version())
    texts = mlir.encode(), hlo.to_string().encode()
    for program in (*texts, bytecode, hlo.as_serialized_hlo_module_proto()):
        assert_array_equal(run(program, *np.meshgrid(values, values)), expected)


@NEWEST
def test_the_high_half_of_a_product(run):
    a, b = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 20), np.int32)
    for program in formats_of(lax.mulhi, a, b):
        assert_array_equal(run(program, a, b), a.astype(np.int64) * b >> 32)


def test_each_random_state_of_an_optimised_program_is_fresh(run):
    text = """a = u64[2] rng-get-and-update-state(), delta=4
              b = u64[2] rng-get-and-update-state(), delta=4
              both = concatenate(a, b), dimensions={0}"""
    assert len(set(run(text.encode()))) == 4
