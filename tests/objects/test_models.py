"""Object files give the plugin's results, where no compiler could run."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla_exec
from commands import output_of
from numpy.testing import assert_allclose
from shipped_models import LAYERS, MODELS, normal

HAS_AVX512 = "avx512vl" in Path("/proc/cpuinfo").read_text()


def on_xla(function, x):
    return jax.tree.leaves(jax.jit(function)(jax.device_put(x, jax.devices("cpu")[0])))


def assert_close(output, expected):
    for array in expected:
        given, output = np.frombuffer(output[: array.nbytes], array.dtype), output[array.nbytes :]
        assert_allclose(given.reshape(array.shape), array, rtol=1e-3, atol=1e-4)
    assert not output


@pytest.mark.parametrize("words", [[], ["-O", "isa=avx512"]], ids=["default", "avx512"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_plugins_bits_however_it_is_called(model_of, name, words):
    if words and not HAS_AVX512:
        pytest.skip("this processor lacks AVX-512")
    model = model_of(*MODELS[name]).compile(*words).link()
    expected = model.run_in_plugin()
    assert_close(expected, on_xla(*MODELS[name]))
    for mode in ("confined", "pool", "threads"):
        assert model.run(mode) == expected


@pytest.mark.parametrize("isa", ["neon", "neon-i8mm"])
@pytest.mark.parametrize("name", MODELS)
def test_an_arm_object_runs_under_emulation(arm_tools, model_of, name, isa):
    model = model_of(*MODELS[name]).compile("-O", f"isa={isa}").link(tools=arm_tools)
    output = model.run("plain")
    assert_close(output, on_xla(*MODELS[name]))
    assert model.run("pool") == output


def test_an_old_arm_processor_gets_an_error(arm_tools, model_of):
    model = model_of(*MODELS["mlp"]).compile("-O", "isa=neon-dotprod").link(tools=arm_tools)
    model.call([*arm_tools.emulator, "-cpu", "cortex-a57", model.program], "plain", status=14)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it emulates older x86 processors")
def test_an_old_processor_gets_an_error_and_the_default_needs_only_avx2(model_of):
    def run_on(processor, status):
        return model.call(["qemu-x86_64-static", "-cpu", processor, model.program], "plain", status)

    model = model_of(*MODELS["signals"]).compile().link()
    assert_close(run_on("Haswell-v4,check=off", 0), on_xla(*MODELS["signals"]))
    run_on("Nehalem", 14)
    model = model_of(*MODELS["ode"]).compile("-O", "isa=avx512").link()
    run_on("Haswell-v4,check=off", 14)


@pytest.mark.parametrize("name", ["mlp", "convnet", "encoder", "ode"])
def test_a_model_runs_in_a_root_that_has_only_the_c_library(model_of, tmp_path, name):
    model = model_of(*MODELS[name]).compile().link()
    libraries = re.findall(r"/\S+", output_of("ldd", model.program))
    assert all(re.search(r"/(libc\.|libm\.|ld-linux)", library) for library in libraries)
    root = tmp_path / "root"
    for file in (*libraries, model.program, *model.files):
        os.makedirs(f"{root}{os.path.dirname(file)}", exist_ok=True)
        shutil.copy(file, f"{root}{file}")
    if subprocess.run(["unshare", "--map-root-user", "true"]).returncode:
        pytest.skip("this system has no user namespaces")
    command = ["unshare", "--map-root-user", f"--root={root}", model.program]
    assert model.call(command, "confined") == model.run_in_plugin()


def test_a_small_model_makes_a_small_program(model_of):
    model = model_of(*MODELS["mlp"]).compile().link()
    output_of("strip", model.program)
    weights = sum(array.nbytes for layer in LAYERS for array in layer)
    assert weights < model.program.stat().st_size < weights + 100_000


@pytest.mark.parametrize("name", ["mlp", "encoder", "ode", "signals"])
def test_the_plugin_allocates_nothing_in_the_callers_memory(model_of, name):
    model = model_of(*MODELS[name]).compile()
    assert model.run_in_plugin("counted") == model.run_in_plugin()


def test_small_factorisations_need_no_lapack(model_of):
    def step(x):
        p = x @ x.T + jnp.eye(3)
        factors = jnp.linalg.cholesky(p), jnp.abs(jnp.linalg.qr(x)[1]), jnp.linalg.inv(p)
        return *factors, jnp.linalg.eigvalsh(p), jnp.linalg.svdvals(x)

    x = normal(3, 3)
    model = model_of("", x)
    xla_exec.compile_object(step, x, path=model.object)
    assert_close(model.link().run(), on_xla(step, x))


def test_lapack_becomes_symbols_to_link(model_of):
    def decompose(x):
        return jnp.linalg.eigvalsh(x @ x.T), jnp.linalg.slogdet(x)[1], jnp.abs(jnp.linalg.qr(x)[1])

    x = normal(70, 70)
    model = model_of(decompose, x).compile()
    assert {"ssyevd_", "sgetrf_"} < set(output_of("nm", "-u", model.object).split())
    model.link("-l:liblapack.so.3")
    assert model.run("plain") == model.run("threads") == model.run_in_plugin()
    assert_close(model.run("plain"), on_xla(decompose, x))


def test_random_programs_agree_with_the_plugin(model_of, build_folder):
    """PROGRAMS=5000 makes this a long run."""
    count = os.environ.get("PROGRAMS", "120")
    texts = output_of(build_folder / "random-programs", "--print", "--count", count)
    for seed, text in enumerate(re.split(r"(?=HloModule)", texts)[1:]):
        isa = ["-O", "isa=avx512"] if HAS_AVX512 and seed % 2 and "bf16" not in text else []
        model = model_of(text).compile(*isa)
        first = model.object.read_bytes()
        assert model.compile(*isa).object.read_bytes() == first, seed
        generator = np.random.default_rng(seed)
        # These bytes make small integers and floats of ordinary size, in any type.
        model.give(
            [generator.choice([0, 1, 0x3F], int(n)).astype("u1") for n in model.sizes("ARGUMENT")]
        )
        needs_lapack = re.search(r" U [sdcz]\w+_$", output_of("nm", model.object), re.MULTILINE)
        model.link(*(["-l:liblapack.so.3"] if needs_lapack else []))
        assert model.run("threads" if seed % 4 > 1 else "plain") == model.run_in_plugin(), seed
