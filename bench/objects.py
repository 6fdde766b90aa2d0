"""Times one call of an object file on one thread, beside the plugin, ONNX Runtime and IREE.

Each is called from a loop in C, on memory that is bound beforehand. pkg-config must find
xla-exec-runtime, and tests/requirements/object-peers.txt lists the rest.
"""

import ctypes
import json
import math
import re
import subprocess
import tempfile
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, addressof, byref, c_int64, c_void_p, cast, sizeof
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnx
import onnxruntime
import xla_exec
from shipped_models import LAYERS, MODELS
from table import Table, parser_for
from timing import Call, time_in_turn, time_once
from xla_exec import abi

NAMES = ("mlp", "convnet", "encoder", "ode")
EXECUTE_INTO = 15  # its place in the ABI's launch table
alive: list[object] = []  # all that the C code has pointers to


def output_of(*command: object) -> str:
    return subprocess.check_output([*map(str, command)], text=True)


def aligned(like: np.ndarray) -> np.ndarray:
    room = np.empty(like.nbytes + 64, np.uint8)
    array = room[-room.ctypes.data % 64 :][: like.nbytes].view(like.dtype).reshape(like.shape)
    array[...] = like
    alive.append(array)
    return array


def pointers(*addresses: Any) -> int:
    alive.append(table := (c_void_p * 8)(*addresses))
    return addressof(table)


def address(text: bytes) -> int:
    alive.append(string := ctypes.create_string_buffer(text))
    return addressof(string)


class Case:
    """A model, and for each way to call it a function's address and its arguments."""

    def __init__(self, name: str, isa: str, folder: Path) -> None:
        self.function, x = MODELS[name]
        self.isa, self.stem, self.x = isa, folder / f"{name}-{isa}", aligned(x)
        self.expected = [np.asarray(y) for y in jax.tree.leaves(jax.jit(self.function)(x))]
        self.results = [aligned(y) for y in self.expected]
        self.arrays = pointers(self.x.ctypes.data), pointers(*(y.ctypes.data for y in self.results))
        self.exported = jax.export.export(jax.jit(self.function), platforms=["cpu"])(x)

    def as_object(self) -> tuple[int, int]:
        path, library = self.stem.with_suffix(".o"), self.stem.with_suffix(".so")
        xla_exec.compile_object(self.function, self.x, path=path, name="model", isa=self.isa)
        flags = output_of("pkg-config", "--static", "--libs", "xla-exec-runtime").split()
        output_of("cc", "-shared", path, *flags, "-o", library)
        size = re.findall(r"WORKSPACE_SIZE (\d+)", path.with_suffix(".h").read_text())[0]
        workspace = aligned(np.zeros(int(size), np.uint8)).ctypes.data
        run = ctypes.CDLL(str(library)).model_run
        return cast(run, c_void_p).value or 0, pointers(*self.arrays, workspace)

    def in_plugin(self) -> tuple[int, int]:
        plugin = abi.open_plugin(Path(xla_exec.plugin_path()))
        platform, device, executable = c_void_p(), c_void_p(), c_void_p()
        options = (abi.Option * 2)((b"threads", b"1"), (b"isa", self.isa.encode()))
        abi.check(plugin.factory[0].create_platform(b"xla_exec", 2, options, byref(platform)))
        abi.check(plugin.factory[0].get_device(platform, 0, byref(device)))
        program = self.exported.mlir_module_serialized
        args = abi.CompileArgs(sizeof(abi.CompileArgs), program, len(program))
        abi.check(plugin.launch[0].compile(platform, byref(args), byref(executable)))
        workspace = aligned(np.zeros(1 << 24, np.uint8)).ctypes.data
        counts = 1 | len(self.results) << 32
        into = pointers(56, device, counts, *self.arrays, workspace)
        return cast(plugin.launch, POINTER(c_void_p))[EXECUTE_INTO], pointers(executable, into)

    def in_onnx_runtime(self) -> tuple[int, int]:
        """The numbers are places in ONNX Runtime's table of C functions."""
        library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
        get_base = ctypes.CDLL(str(library)).OrtGetApiBase
        get_base.restype = POINTER(CFUNCTYPE(POINTER(c_void_p), ctypes.c_uint32))
        api = cast(get_base()[0](16), POINTER(c_void_p))

        def call(place: int, *arguments: Any) -> c_void_p:
            made = c_void_p()
            function = CFUNCTYPE(c_void_p, *[c_void_p] * (len(arguments) + 1))(api[place])
            if function(*arguments, addressof(made)):
                raise SystemExit(f"ONNX Runtime's function {place} failed")
            return made

        def tensor(array: np.ndarray) -> c_void_p:
            dims = (c_int64 * array.ndim)(*array.shape)
            return call(49, call(69, 0, 0), array.ctypes.data, array.nbytes, dims, array.ndim, 1)

        options, model = call(10), mlp_in_onnx(self.x.shape)
        call(24, options, 1)
        session = call(8, call(3, 3, b""), model, len(model), options)
        inputs = pointers(address(b"0")), pointers(tensor(self.x)), 1
        outputs = pointers(address(b"y")), 1, pointers(tensor(self.results[0]))
        return api[9], pointers(session, None, *inputs, *outputs)

    def time_in_iree(self) -> float:
        module = self.stem.with_suffix(".vmfb")
        self.stem.with_suffix(".mlir").write_text(self.exported.mlir_module())
        target = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
        ]
        tuning = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
        output_of("iree-compile", self.stem.with_suffix(".mlir"), *target, *tuning, "-o", module)
        shape = "x".join(map(str, self.x.shape))
        call = [f"--module={module}", "--function=main", f"--input={shape}xf32=0.5"]
        report = output_of(
            "iree-benchmark-module", *call, "--device=local-sync", "--benchmark_format=json"
        )
        run = json.loads(report)["benchmarks"][0]
        return float(run["real_time"]) * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[run["time_unit"]]


def mlp_in_onnx(shape: tuple[int, ...]) -> bytes:
    make, nodes, weights = onnx.helper, [], []
    for i, layer in enumerate(LAYERS):
        weights += map(onnx.numpy_helper.from_array, layer, (f"w{i}", f"b{i}"))
        nodes.append(make.make_node("Gemm", [f"{i}", f"w{i}", f"b{i}"], [f"sum{i}"]))
        op, result = ("Relu", f"{i + 1}") if i + 1 < len(LAYERS) else ("Softmax", "y")
        nodes.append(make.make_node(op, [f"sum{i}"], [result]))
    x, y = (make.make_tensor_value_info(n, 1, s) for n, s in (("0", shape), ("y", None)))
    graph = make.make_graph(nodes, "mlp", [x], [y], weights)
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def time_ways(case: Case, ways: list[tuple[int, int]], repeat: Callable[..., None]) -> list[float]:
    def batch(count: int, way: tuple[int, int]) -> Call:
        return lambda: repeat(c_int64(count), *map(c_void_p, way))

    for way in ways:
        for result in case.results:
            result.fill(0)
        batch(1, way)()
        for result, expected in zip(case.results, case.expected, strict=True):
            np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-4)
    count = math.ceil(1e-3 / (time_once(batch(10, ways[0]))[0] / 10))
    return [time / count for time in time_in_turn([batch(count, way) for way in ways], 20, 10)]


def main() -> None:
    table = Table(parser_for(__doc__).parse_args())
    isas = ["avx2", *(["avx512"] if "avx512vl" in Path("/proc/cpuinfo").read_text() else [])]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/repeat.so"
        output_of(
            "cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("repeat.c"), "-o", library
        )
        for name in table.select(NAMES):
            for isa in isas:
                case = Case(name, isa, Path(folder))
                ways = [case.as_object(), case.in_plugin()]
                ways += [case.in_onnx_runtime()] if name == "mlp" else []
                times = time_ways(case, ways, ctypes.CDLL(library).repeat)
                times += [case.time_in_iree()] if name == "mlp" else [math.nan] * 2
                row = {"Model": f"{name}, {isa}", "Object (µs)": 1e6 * times[0]}
                for peer, time in zip(("Plugin", "ONNX Runtime", "IREE"), times[1:], strict=True):
                    row |= {f"{peer} (µs)": 1e6 * time, f"{peer} ratio": time / times[0]}
                table.add(row)


if __name__ == "__main__":
    main()
