"""What libraries add to JAX: FFI handlers, and primitives with a lowering for cpu alone."""

import ctypes
import gc
import os
import subprocess
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ffi, lax
from jax.experimental import sparse
from jax.interpreters import mlir
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
SCALAR = jax.ShapeDtypeStruct((), np.float32)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    source = Path(__file__).with_name("ffi_handlers.cc")
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-isystem", ffi.include_dir()]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", path], check=True)
    library = ctypes.CDLL(path)
    library.counter_type.restype = ctypes.c_void_p
    for platform in ("cpu", "xla_exec"):
        ffi.register_ffi_target(f"affine_{platform}", ffi.pycapsule(library.Affine), platform)
    ffi.register_ffi_target("flip_bytes", ffi.pycapsule(library.FlipBytes))
    return library


def affine(x, platform="cpu", failure="", **options):
    call = ffi.ffi_call(f"affine_{platform}", x, **options)
    return call(x, scale=np.float32(2), offsets=np.int32([10, 20]), failure=failure)


@pytest.mark.parametrize("platform", ["cpu", "xla_exec"])
def test_a_handler_gets_its_buffers_and_attributes(library, platform):
    assert_array_equal(affine(X, platform), [[10, 22, 14], [26, 18, 30]])


def test_a_handler_gets_the_layouts_that_it_asks_for(library):
    y = affine(X, input_layouts=[(1, 0)], output_layouts=(1, 0))
    assert_array_equal(y, [[10, 12, 14], [26, 28, 30]])


def test_an_aliased_operand_is_kept_for_its_other_users(library):
    y = jax.jit(lambda x: affine(x, input_output_aliases={0: 0}) - 2 * x)(X)
    assert_array_equal(y, [[10, 20, 10], [20, 10, 20]])


def test_a_handler_that_fails_passes_on_its_message(library):
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*test_extensions\.py.*out of cheese"):
        affine(X, failure="out of cheese").block_until_ready()


def test_a_missing_handler_is_named():
    with pytest.raises(jax.errors.JaxRuntimeError, match="No FFI handler registered for nobody"):
        ffi.ffi_call("nobody", X)(X)


def test_a_handler_may_finish_later_on_other_threads(library):
    ffi.register_ffi_target("double_later", ffi.pycapsule(library.DoubleLater))
    assert_array_equal(ffi.ffi_call("double_later", X)(X), 2 * X)


@pytest.mark.parametrize("platform", ["cpu", "xla_exec"])
def test_state_lasts_as_long_as_its_executable(library, platform):
    parts = {"type_id": library.counter_type(False), "type_info": library.counter_type(True)}
    stages = {"instantiate": library.StartCounter, "execute": library.Count}
    ffi.register_ffi_type("counter", {k: ffi.pycapsule(v) for k, v in parts.items()}, platform)
    name = f"count_{platform}"
    ffi.register_ffi_target(name, {k: ffi.pycapsule(v) for k, v in stages.items()}, platform)

    count = jax.jit(ffi.ffi_call(name, SCALAR, has_side_effect=True))
    assert [float(count()) for _ in range(3)] == [1, 2, 3]
    assert library.count_live_counters() == 1
    del count
    jax.clear_caches()
    gc.collect()
    assert library.count_live_counters() == 0


def test_an_untyped_handler_is_called(library):
    ffi.register_ffi_target("negate", ffi.pycapsule(library.UntypedNegate), api_version=0)
    assert ffi.ffi_call("negate", SCALAR, custom_call_api_version=1)(np.float32(3)) == -3


def flip_bytes(results, operands, size, mask=0, **options):
    call = ffi.ffi_call("flip_bytes", results, **options)
    return call(*operands, size=np.int32(size), mask=np.int32(mask))


NARROW = [(jnp.uint4, 4), (jnp.int4, 4), (jnp.float4_e2m1fn, 4), (jnp.uint2, 2), (jnp.int2, 2)]


def packed(codes, bits):
    """The bytes in which XLA holds elements of so many bits."""
    return np.packbits(codes.reshape(-1, 1) >> np.arange(bits) & 1, bitorder="little")


@pytest.mark.parametrize(("dtype", "bits"), NARROW)
@pytest.mark.parametrize("shape", [(1, 1), (2, 4), (7, 11)])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_handler_has_narrow_elements_packed(library, dtype, bits, shape, order):
    codes = np.random.default_rng(0).integers(2**bits, size=shape, dtype=np.uint8)
    x, raw = codes.view(dtype), packed(codes.transpose(order), bits)
    assert_array_equal(flip_bytes([raw], [x], raw.size, input_layouts=[order])[0], raw)
    [y] = flip_bytes([x], [raw], raw.size, output_layouts=[order])
    assert_array_equal(np.asarray(y).view(np.uint8), codes)


@pytest.mark.parametrize("aliases", [{}, {0: 0}, {0: 0, 1: 1}])
def test_narrow_operands_may_be_aliased_or_given_twice(library, aliases):
    @jax.jit
    def flip_twice(codes):
        x = codes.astype(jnp.uint4)
        return x, *flip_bytes([x, x], [x, x], 11, 0xFF, input_output_aliases=aliases)

    codes = np.arange(21) % 16
    assert_array_equal(np.int32(flip_twice(codes)), [codes, 15 - codes, 15 - codes])


def test_an_untyped_handler_has_narrow_elements_packed(library):
    ffi.register_ffi_target("swap_bytes", ffi.pycapsule(library.UntypedSwapBytes), api_version=0)
    x = np.array([1, -2, 3, -4], jnp.int4)
    assert ffi.ffi_call("swap_bytes", x, custom_call_api_version=1)(x).tolist() == [3, -4, 1, -2]


def test_jaxlibs_own_handlers_for_cpu_are_found():
    dense = np.array([[1, 0, 2], [0, 0, 3]], np.float32)
    assert_allclose(sparse.BCSR.fromdense(dense) @ X.T, dense @ X.T)


def test_a_primitive_uses_its_cpu_lowering_unless_it_has_one_for_us():
    primitive = jax.extend.core.Primitive("double")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(lambda x: x * 2, False), platform="cpu")
    assert jax.jit(lambda x: primitive.bind(x))(1.0) == 2
    mlir.register_lowering(primitive, mlir.lower_fun(lambda x: x * 3, False), platform="xla_exec")
    assert jax.jit(lambda x: primitive.bind(x))(1.0) == 3


def test_platform_dependent_takes_the_cpu_branch_unless_it_has_one_for_us():
    def choose(**branches):
        return jax.jit(lambda x: lax.platform_dependent(x, **branches))(jnp.float32(-4))

    assert choose(cpu=abs, default=jnp.square) == 4
    assert choose(cpu=abs, cuda=jnp.square) == 4
    assert choose(cpu=abs, xla_exec=jnp.square) == 16
    assert choose(tpu=abs, default=jnp.square) == 16


def test_pallas_is_interpreted_or_says_what_xla_says():
    from jax.experimental import pallas

    def add_one(x, y):
        y[...] = x[...] + 1

    assert_array_equal(pallas.pallas_call(add_one, X, interpret=True)(X), X + 1)
    with pytest.raises(ValueError, match="Only interpret mode is supported on CPU backend"):
        pallas.pallas_call(add_one, X)(X)
