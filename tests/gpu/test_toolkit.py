"""What NVIDIA's real compilers and libraries can tell without a card."""

import itertools
import os
import re
import subprocess

import jax
import numpy as np
import pytest
import toolkit
from workloads import WORKLOADS

pytestmark = pytest.mark.cardless

LIBRARIES = {"DRIVER": "cuda", "NVRTC": "nvrtc", "BLAS": "cublasLt", "FFT": "cufft"}


def test_every_function_that_the_plugin_loads_exists(pytestconfig):
    """The preprocessor gives each the name by which the plugin looks it up."""
    source = "".join(f"#include <{name}.h>\n" for name in LIBRARIES.values())
    source += '#include "plugin/gpu/cuda/symbols.def"\n'
    command = ["cc", "-E", f"-I{toolkit.root()}/include", f"-I{pytestconfig.rootpath}", "-"]
    expanded = subprocess.check_output(command, input=source, text=True)
    symbols = re.findall(r"^SYMBOL\((\w+),\s*(?:#.*\s*)?(\w+)", expanded, re.MULTILINE)
    assert ("DRIVER", "cuMemAlloc_v2") in symbols
    assert len(symbols) == expanded.count("SYMBOL(")
    assert [s for s in symbols if not hasattr(toolkit.library(LIBRARIES[s[0]]), s[1])] == []


@pytest.mark.parametrize("arch", toolkit.ARCHITECTURES)
def test_xla_host_compiles_with_no_card(arch, build_folder, pytestconfig, tmp_path):
    program, saved = pytestconfig.rootpath / "examples/softmax.mlir", tmp_path / "softmax"
    command = ["compile", "--device", "gpu", "--arch", f"sm_{arch}", program, "-o", saved]
    environment = os.environ | {"XLA_EXEC_CUDA": ""}
    subprocess.run([build_folder / "xla-host", *command], env=environment, check=True)
    assert f".target sm_{arch}".encode() in saved.read_bytes()

    # The real cubin passes the plugin's own checks, and only the simulated driver turns it down.
    command = [build_folder / "xla-host", "run", "--device", "gpu", saved, "random"]
    environment = os.environ | {"SIMULATED_CUDA_ARCH": str(arch)}
    refusal = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert re.search("cannot load the cubin: the simulated driver .* no kernel image", refusal)


@pytest.mark.parametrize("arch", [90, 100, 120])
def test_a_change_of_sign_keeps_every_other_bit(arch, tmp_path):
    def flip(x, y):
        return -jax.numpy.where(x < y, x, y), jax.numpy.where(x < y, -x, y)

    x = np.zeros(63, np.float32)
    jax.jit(flip).lower(x, x).compile({"xla_exec_dump": str(tmp_path)})
    ptx = toolkit.to_ptx(next(tmp_path.glob("*kernels.ptx")).read_text(), arch)
    assert "xor.b32" in ptx
    assert not re.search(r"\b(neg|abs)\.(ftz\.)?f32", ptx)


def test_a_module_that_is_wrong_is_refused():
    with pytest.raises(toolkit.RefusedError, match="NVRTC"):
        toolkit.assemble("// --gpu-architecture=sm_90\nint f() { return undeclared; }", 90)
    with pytest.raises(toolkit.RefusedError, match="ptxas"):
        toolkit.assemble('// --gpu-architecture=sm_90\n__global__ void f() { asm("no;"); }', 90)


def test_a_spill_is_seen():
    module = """// --gpu-architecture=sm_90
        extern "C" __global__ void __launch_bounds__(1024, 2) crowded(volatile float *a) {
            float kept[48];
            #pragma unroll
            for (int i = 0; i < 48; i++) kept[i] = a[i];
            #pragma unroll
            for (int i = 0; i < 48; i++) a[i] = kept[47 - i];
        }"""
    assert toolkit.assemble(module, 90)["crowded"] > 0


def assert_no_spills(module_and_architecture):
    module, architecture = module_and_architecture
    kernels = re.findall(r"__launch_bounds__\(\d+\) (\w+)", module)
    spills = toolkit.assemble(module, architecture)
    assert kernels
    assert spills.keys() >= set(kernels)
    assert {kernel: size for kernel, size in spills.items() if size} == {}


@pytest.mark.parametrize("name", WORKLOADS)
def test_no_kernel_of_the_benchmark_spills(name, tmp_path):
    function, arguments = WORKLOADS[name].build(np.random.default_rng(0))
    jax.jit(function).lower(*arguments).compile({"xla_exec_dump": str(tmp_path)})
    (dump,) = tmp_path.glob("*kernels.ptx")
    # The simulated NVRTC's PTX is its source, and the dump has the modules end to end.
    modules = re.split(r"(?=// simulated module:)", dump.read_text())[1:]
    assert modules or name == "matmul_1024"
    toolkit.in_parallel(assert_no_spills, itertools.product(modules, toolkit.ARCHITECTURES))
