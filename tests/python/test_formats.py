"""One program in each input format, handed as it is to PJRT and to xla-host."""

import ctypes
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla_exec
from declarations import PLUGIN
from jax import export
from jaxlib.mlir.dialects import stablehlo
from numpy.testing import assert_allclose

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
EXPECTED = np.sort(np.tanh(X @ X.T), 1).cumsum(0)


def function(x):
    return jnp.sort(jnp.tanh(x @ x.T), 1).cumsum(0)


def lowered():
    return jax.jit(function).lower(jax.device_put(X, jax.devices("cpu")[0]))


def exported(function, *arguments):
    return export.export(jax.jit(function), platforms=["cpu"])(*arguments)


def as_windows_saves(text):
    return "\ufeff// a comment\r\n" + text.rstrip().replace("\n", "\r\n")


FORMATS = {
    "bytecode": lambda: exported(function, X).mlir_module_serialized,
    "oldest bytecode": lambda: stablehlo.serialize_portable_artifact_str(
        jax.jit(function).lower(X).as_text(), "1.0.0"
    ),
    "export": lambda: exported(function, X).serialize(),
    "pretty text": lambda: lowered().as_text(),
    "text with locations": lambda: lowered().as_text(debug_info=True),
    "generic text": lambda: lowered().compiler_ir().operation.get_asm(print_generic_op_form=True),
    "text from Windows": lambda: as_windows_saves(lowered().as_text()),
    "HloModuleProto": lambda: lowered().compiler_ir("hlo").as_serialized_hlo_module_proto(),
    "HLO text": lambda: lowered().as_text("hlo"),
    "optimised HLO text": lambda: lowered().compile().as_text(),
    "HLO text from Windows": lambda: as_windows_saves(lowered().as_text("hlo")),
}


def program_in(name):
    program = FORMATS[name]()
    return program.encode() if isinstance(program, str) else bytes(program)


def words(*values):
    """A struct of PJRT's, in which each member takes a word. It keeps what it points to alive."""
    struct = (ctypes.c_size_t * len(values))()
    struct[:] = [v if isinstance(v, int) else ctypes.cast(v, ctypes.c_void_p).value for v in values]
    struct.kept = values
    return struct


def with_header(*values):
    return words(8 * (2 + len(values)), 0, *values)


def pjrt(slot, *values):
    """Calls the plugin with no jaxlib between, which would write the program afresh."""
    slots = re.findall(r"^[A-Z]+\((\w+)", (PLUGIN / "hosts/pjrt/slots.def").read_text(), re.M)
    library = ctypes.CDLL(xla_exec.plugin_path())
    library.GetPjrtApi.restype = ctypes.POINTER(ctypes.c_void_p)
    call = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    arguments = with_header(*values)
    if error := call(library.GetPjrtApi()[5 + slots.index(slot)])(arguments):
        raise ValueError(ctypes.string_at(*pjrt("Error_Message", error, 0, 0)[1:]).decode())
    return arguments[2:]


@pytest.fixture
def client():
    client = pjrt("Client_Create", *[0] * 7)[-1]
    yield client
    pjrt("Client_Destroy", client)


def compile_in_pjrt(client, program):
    described = with_header(program, len(program), b"mlir", 4)
    return pjrt("Client_Compile", client, described, 0, 0, 0)[-1]


@pytest.mark.parametrize("name", FORMATS)
def test_pjrt_runs_each_format(client, name):
    f32, results, y = 11, words(0), np.zeros_like(EXPECTED)
    executable = compile_in_pjrt(client, program_in(name))
    array = X.ctypes.data, f32, words(*X.shape), X.ndim
    x = pjrt("Client_BufferFromHostBuffer", client, *array, *[0] * 8)[-1]
    pjrt("LoadedExecutable_Execute", executable, 0, words(words(x)), 1, 1, words(results), 0, 0)
    done = pjrt("Buffer_ToHostBuffer", results[0], 0, y.ctypes.data, y.nbytes, 0)[-1]
    pjrt("Event_Await", done)
    assert_allclose(y, EXPECTED, atol=1e-6)


@pytest.mark.parametrize("name", ["pretty text", "HLO text"])
def test_a_syntax_error_gives_its_line_and_column(client, name):
    lines = program_in(name).decode().splitlines()
    row = next(i for i, line in enumerate(lines) if "tanh" in line)
    column = lines[row].index("=")
    lines[row] = lines[row].replace("=", "?", 1)
    with pytest.raises(ValueError, match=rf"\b{row + 1}(:|, column ){column + 1}\b"):
        compile_in_pjrt(client, "\n".join(lines).encode())


@pytest.mark.parametrize("name", FORMATS)
def test_xla_host_runs_each_format(xla_host, name):
    assert_allclose(xla_host(program_in(name), X), [EXPECTED], atol=1e-6)


@pytest.mark.parametrize("name", ["HLO text", "HloModuleProto"])
def test_a_total_order_survives_xlas_formats(xla_host, name):
    x = np.float32([2, np.nan, -1, np.nan, 0, 5, 1])
    hlo = jax.jit(jnp.sort).lower(x).compiler_ir("hlo")
    program = hlo.as_hlo_text().encode() if "text" in name else hlo.as_serialized_hlo_module_proto()
    assert_allclose(xla_host(program, x), [np.sort(x)])


def test_xla_host_runs_an_export_on_the_systems_lapack(xla_host):
    def factor(xp, a):
        la = xp.linalg
        return la.eigvalsh(a), la.svdvals(a), la.inv(a), la.cholesky(a), abs(la.qr(a)[1])

    a = X @ X.T + np.eye(3, dtype=np.float32)
    rows = jax.ShapeDtypeStruct(export.symbolic_shape("n, n"), np.float32)
    program = exported(lambda unused, a: factor(jnp, a), X, rows).serialize()
    for actual, expected in zip(xla_host(program, X, a), factor(np, a), strict=True):
        assert_allclose(actual, expected, atol=1e-5)
