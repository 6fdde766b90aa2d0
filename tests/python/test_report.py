"""python -m xla_exec."""

import os
import re
import subprocess
import sys

import xla_exec


def report(**variables):
    command = [sys.executable, "-m", "xla_exec"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_it_names_the_plugin_and_its_devices_and_runs_a_program():
    done = report(XLA_EXEC_DEVICES="2", JAX_PLATFORMS="")
    assert done.returncode == 0, done.stderr
    assert f"{xla_exec.__version__} (ABI 1.1), {xla_exec.plugin_path()} (" in done.stdout
    assert "xla_exec      1: " in done.stdout
    assert "6 * 7 = 42" in done.stdout
    assert 'stands in for "cpu", as "xla_exec cpu"' in done.stdout
    assert "set JAX_PLATFORMS=xla_exec" in done.stdout


def test_it_says_which_feature_a_new_jax_has_broken(tmp_path):
    renaming = "from jax._src import callback; del callback.emit_python_callback"
    (tmp_path / "sitecustomize.py").write_text(renaming)
    done = report(PYTHONPATH=f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")
    assert done.returncode == 1
    assert "6 * 7 = 42" in done.stdout
    assert re.findall(r"lacks (.*?): .*emit_python_callback", done.stdout) == ["callbacks"]


def test_a_wrong_path_gets_its_cause_and_a_remedy():
    done = report(XLA_PLUGIN_PATH="/no/such/plugin.so")
    assert done.returncode == 1
    assert "/no/such/plugin.so: no such file" in done.stderr
    assert "unset it" in done.stderr


def test_a_wrong_option_is_named():
    done = report(XLA_EXEC_THREADS="many")
    assert done.returncode == 1
    assert "XLA_EXEC_THREADS" in done.stderr


def test_an_unsuitable_tensorflow_is_explained_and_is_no_failure(tmp_path):
    (tmp_path / "tensorflow-2.1.0.dist-info").mkdir()
    (tmp_path / "tensorflow-2.1.0.dist-info/METADATA").write_text("Version: 2.1.0\n")
    (tmp_path / "tensorflow.py").write_text("__version__ = '2.1.0'\n")
    done = report(PYTHONPATH=f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")
    assert done.returncode == 0, done.stderr
    assert re.search(
        r"TensorFlow +2\.1\.0\n +unavailable: .*2\.22.*tensorflow\.function", done.stdout
    )
