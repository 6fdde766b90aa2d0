"""The bytecode and jax.export readers, on what jaxlib writes.

These go through the program import-program, which `make check` builds, because a PJRT client would
write the bytecode afresh. XLA_EXEC_BUILD names the build folder, if that is not ./build.
"""

import os
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jaxlib.mlir.dialects import stablehlo

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("XLA_EXEC_BUILD", ROOT / "build")) / "import-program"
EVERY_OP = (ROOT / "tests/import/stablehlo/every_op.mlir").read_text()
NEWEST_MINOR = int(stablehlo.get_current_version().split(".")[1])


def call(verb, program, arguments=()):
    shapes = [
        ",".join([{"f": "f32", "i": "s32"}[a.dtype.kind], *map(str, a.shape)]) for a in arguments
    ]
    command = [PROGRAM, verb, *shapes]
    done = subprocess.run(command, input=program, capture_output=True, timeout=120, check=False)
    assert done.returncode in (0, 1), done.stderr
    if done.returncode:
        raise ValueError(done.stderr.decode())
    return done.stdout


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def assert_runs_like(function, program, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        results = [np.asarray(leaf) for leaf in jax.tree.leaves(jax.jit(function)(*arguments))]
    output = call("run", program, arguments)
    assert len(output) == sum(result.nbytes for result in results)
    offset = 0
    for result in results:
        actual = np.frombuffer(output, result.dtype, result.size, offset).reshape(result.shape)
        np.testing.assert_allclose(actual, result, rtol=1e-5 if result.dtype.kind == "f" else 0)
        offset += result.nbytes


def exported(function, *arguments, platforms=("cpu",)):
    return bytes(export.export(jax.jit(function), platforms=platforms)(*arguments).serialize())


@pytest.mark.parametrize("minor", range(NEWEST_MINOR + 1))
def test_bytecode_of_each_version_reads_as_its_text(minor):
    bytecode = stablehlo.serialize_portable_artifact_str(EVERY_OP, f"1.{minor}.0")
    assert call("print", bytecode).decode() == call("print", EVERY_OP.encode()).decode()


@pytest.mark.parametrize(
    "element",
    [
        "i8:f32, 0.1:-3",
        "u8:f32, 0.25:200",
        "i4<-7:7>:f32, 2.0",
        "i32:f32, 1.0e-5",
        "u16:f32:1, {0.5:40000, 0.3}",
        "i8<-127:127>:f32:0, {0.5:-1, 0.3, 7.0:2}",
    ],
)
def test_quantized_bytecode_reads_as_its_text(element):
    text = f"""
    !f = tensor<3x2xf32>
    !q = tensor<3x2x!quant.uniform<{element}>>
    func.func @main(%x: !f, %y: !q) -> (!q, !f) {{
      %0 = stablehlo.uniform_quantize %x : (!f) -> !q
      %1 = stablehlo.uniform_dequantize %y : (!q) -> !f
      return %0, %1 : !q, !f
    }}"""
    bytecode = stablehlo.serialize_portable_artifact_str(text, "1.0.0")
    assert call("print", bytecode).decode() == call("print", text.encode()).decode()


def test_text_reads_the_same_in_each_form_that_jax_prints():
    def function(x):
        rows = lax.scan(lambda total, row: (total + row, jnp.argmax(row)), x[0], x)
        return rows, jax.scipy.special.erfc(x / 9), lax.top_k(x, 2), x.at[1].mul(2) @ x.T

    lowered = jax.jit(function).trace(ramp(3, 4)).lower(lowering_platforms=("cpu",))
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    for text in (lowered.as_text(), lowered.as_text(debug_info=True), generic):
        assert_runs_like(function, text.encode(), ramp(3, 4))


POLYMORPHIC = {
    "reshape": lambda x, i: x.reshape(-1) * jnp.arange(x.size),
    "pad": lambda x, i: jnp.pad(x, ((0, x.shape[0]), (1, 1)))[1:].sum(0) + x.shape[0],
    "index": lambda x, i: (x[i], x.at[i].add(1), x[:, ::2], jnp.concatenate([x, x])),
    "batched": lambda x, i: jax.vmap(lambda r, k: (r[k], r.at[k].add(1)))(x, x.astype(int) % 3),
    "slice": lambda x, i: lax.dynamic_slice(x, (i[1], i[2]), (1, x.shape[1] // 2)),
    "window": lambda x, i: jnp.cumsum(x, 0),
    "top_k": lambda x, i: tuple(lax.top_k(x, x.shape[1] // 2)),
    "convolve": lambda x, i: lax.conv(x[None, None], jnp.ones((1, 1, 3, 3)), (2, 2), "SAME"),
    "random": lambda x, i: lax.rng_bit_generator(jnp.arange(4, dtype="uint32"), x.shape),
    "scan": lambda x, i: lax.scan(lambda c, row: (c + row * jnp.ones(x.shape[1]), c), x[0], x),
    "branch": lambda x, i: lax.cond(i[1] > 0, lambda: jnp.ones_like(x), lambda: x),
}
SYMBOLIC = jax.ShapeDtypeStruct(export.symbolic_shape("rows, 2 * half"), np.float32)
INDICES = ramp(3, dtype=np.int32)


@pytest.mark.parametrize("name", POLYMORPHIC)
def test_a_polymorphic_export_runs_at_each_shape(name):
    program = exported(POLYMORPHIC[name], SYMBOLIC, INDICES)
    for shape in ((3, 4), (4, 10)):
        assert_runs_like(POLYMORPHIC[name], program, ramp(*shape), INDICES)


def test_a_shape_that_the_export_rules_out_gets_its_message():
    program = exported(POLYMORPHIC["reshape"], SYMBOLIC, INDICES)
    with pytest.raises(ValueError, match=r"Division had remainder 1 when computing .* 'half'"):
        call("print", program, (ramp(3, 5), INDICES))


def test_an_export_drops_unused_arguments():
    def function(unused, x):
        return x + 1

    program = exported(function, ramp(7), ramp(2))
    assert b"f32[7]" not in call("print", program)
    assert_runs_like(function, program, ramp(7), ramp(2))


def test_an_export_for_several_platforms_takes_the_cpu_branch():
    def function(x):
        return lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)

    assert_runs_like(
        function, exported(function, ramp(2), platforms=("tpu", "cpu", "cuda")), ramp(2)
    )


def test_damaged_programs_are_refused_or_read_but_never_crash():
    bytecode = stablehlo.serialize_portable_artifact_str(EVERY_OP, "1.0.0")
    assert int(call("damage", bytecode)) > len(bytecode)
    container = exported(POLYMORPHIC["slice"], SYMBOLIC, INDICES)
    assert int(call("damage", container, (ramp(3, 4), INDICES))) > len(container) // 2
