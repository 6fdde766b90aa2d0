"""Programs that know nothing of xla-exec give the same results on it as on XLA:CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

HERE = Path(__file__).parent

# How far each program's numbers may differ, after all its steps.
BOUNDS = {
    "flax_transformer": 1e-4,
    "keras_classifier": 1e-4,
    "numpyro_nuts": 1e-6,
    "diffrax_solve": 1e-7,
    "numpyro_svi": 1e-8,
    "mjx_fall": 1e-6,
    "blackjax_nuts": 1e-8,
    "equinox_gru": 1e-4,
    "optimistix_fit": 1e-7,
    "orbax_restore": 1e-6,
}

# Runs a program, and then says how many runs the plugin has had and which backends JAX has.
WITNESS = """
import runpy, sys, time
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
import jax.extend, xla_exec
kinds = {backend.devices()[0].device_kind for backend in jax.extend.backend.backends().values()}
print(f"\\n{xla_exec.load_plugin().count_work()[1]}|{kinds}|{time.process_time():.1f}")
"""


def output(script, platform, folder):
    environment = os.environ | {"JAX_PLATFORMS": platform, "KERAS_BACKEND": "jax"}
    command = [sys.executable, "-c", WITNESS, script]
    text = subprocess.check_output(command, env=environment, cwd=folder, text=True)
    text, _, testimony = text.rstrip().rpartition("\n")
    runs, kinds, seconds = testimony.split("|")
    is_ours = platform == "xla_exec"
    assert (int(runs) > 0, kinds) == (is_ours, "{'xla_exec cpu'}" if is_ours else "{'cpu'}")
    print(f"{script.stem} on {platform}: {seconds} s of CPU time, with its imports")
    return text


def numbers(name, platform, folder):
    text = output(HERE / "ecosystem" / f"{name}.py", platform, folder)
    return np.array(text.split(), float)


@pytest.mark.parametrize("name", BOUNDS)
def test_a_program_prints_the_same_numbers(name, tmp_path):
    ours, theirs = (numbers(name, platform, tmp_path) for platform in ("xla_exec", "cpu"))
    assert len(theirs) > 10
    assert_allclose(ours, theirs, rtol=BOUNDS[name], atol=BOUNDS[name], equal_nan=False)
    print(f"{name}: {len(ours)} numbers differ by at most {abs(ours - theirs).max():.1e}")


def test_a_checkpoint_of_xlas_restores_here(tmp_path):
    theirs, ours = (numbers("orbax_restore", name, tmp_path) for name in ("cpu", "xla_exec"))
    assert_allclose(ours, theirs)


def test_gpt2_writes_the_same_text(tmp_path):
    (ours, our_timing), (theirs, _) = (
        output(HERE.parents[1] / "examples/gpt2.py", platform, tmp_path).rstrip().rsplit("\n", 1)
        for platform in ("xla_exec", "cpu")
    )
    assert "40 tokens on XlaExecDevice" in our_timing
    assert ours == theirs
    print(ours)
