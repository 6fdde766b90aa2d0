"""What enable() does, and when it refuses. TensorFlow starts slowly, so a test tries several."""

import re
from pathlib import Path

import pytest
import tensorflow as tf
from xla_exec import plugin_path
from xla_exec.tensorflow_layouts import KNOWN, read_layout

FOLDER = Path(tf.__file__).parent

PRELUDE = """
    import sys
    import xla_exec.tensorflow as xla_exec
    assert "tensorflow" not in sys.modules
    import tensorflow as tf
    from pytest import MonkeyPatch, raises

    def device_types():
        return [device.device_type for device in tf.config.list_physical_devices()]
"""


def test_a_refusal_says_why_and_changes_nothing(run_python):
    script = """
    with MonkeyPatch.context() as patch, raises(RuntimeError, match="missing.so: no such file"):
        patch.setenv("XLA_PLUGIN_PATH", "missing.so")
        xla_exec.enable()
    with MonkeyPatch.context() as patch, raises(RuntimeError, match="many"):
        patch.setenv("XLA_EXEC_THREADS", "many")
        xla_exec.enable()
    with MonkeyPatch.context() as patch, raises(RuntimeError) as refusal:
        patch.setattr(tf, "__version__", "9.0.0")
        patch.setattr(sys, "executable", "false")  # so the trial fails
        xla_exec.enable()
    assert refusal.match("TensorFlow 9.0.0 .a trial in another process.*tensorflow.function")
    assert "CPU" in tf.function(tf.exp, autograph=False, jit_compile=True)([1.0]).device
    with raises(RuntimeError, match="too late"):
        xla_exec.enable()
    print(device_types(), xla_exec.work_done().runs)
    """
    assert run_python(PRELUDE + script) == "['CPU'] 0\n"


def test_it_takes_the_plugin_and_the_options_that_the_environment_names(run_python, tmp_path):
    plugin = tmp_path / "elsewhere.so"
    plugin.write_bytes(Path(plugin_path()).read_bytes())
    script = """
    assert device_types() == ["CPU"]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(tf.exp(1.0))
    xla_exec.enable()
    xla_exec.enable()
    assert "libxla_exec.so" not in open("/proc/self/maps").read()
    x = tf.constant([1.0, 2.0]) + 1
    with tf.device("XLA_EXEC:1"):
        y = tf.function(tf.square, autograph=False, jit_compile=True)(x)
    print(device_types(), x.device[-10:], y.device[-10:], (x + y).numpy())
    """
    printed = run_python(PRELUDE + script, XLA_PLUGIN_PATH=plugin, XLA_EXEC_DEVICES=2)
    assert printed == "['CPU', 'XLA_EXEC', 'XLA_EXEC'] XLA_EXEC:0 XLA_EXEC:1 [ 6. 12.]\n"


def test_an_unknown_release_works_once_it_has_passed_a_trial(run_python):
    script = """
    tf.__version__ = "9.0.0"
    xla_exec.enable()
    print(tf.function(tf.square, autograph=False, jit_compile=True)([3.0]).device[-10:])
    """
    assert run_python(PRELUDE + script) == "XLA_EXEC:0\n"


def test_the_headers_give_the_layout_that_we_know():
    if (release := tf.__version__.rpartition(".")[0]) not in KNOWN:
        pytest.skip(f"{release} is newer than our table")
    assert read_layout(FOLDER) == KNOWN[release]


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("flags.h", "bool enabled_for_all_;", "int enabled_for_all_;", "XlaOpsCommonFlags"),
        ("c_api_decl.h", "bool has_layout;", "bool has_layout : 1;", "has_layout"),
        ("c_api_decl.h", "bool has_layout;", "Flag has_layout;", "Flag"),
    ],
)
def test_headers_that_are_not_understood_are_refused(tmp_path, name, old, new, complaint):
    for pattern in ("absl/base/options.h", "*/compiler/jit/flags.h", "xla/**/tpu/c_api_decl.h"):
        [path] = (FOLDER / "include").glob(pattern)
        copy = tmp_path / path.relative_to(FOLDER)
        copy.parent.mkdir(parents=True)
        copy.write_text(path.read_text().replace(old, new if path.name == name else old))
    with pytest.raises(ValueError, match=complaint):
        read_layout(tmp_path)


def test_each_release_that_we_know_is_one_that_these_tests_run_on():
    files = (Path(__file__).parents[1] / "requirements").glob("tensorflow-*.txt")
    pins = [re.search(r"^tensorflow-cpu==(\S+)\.\*", file.read_text(), re.M)[1] for file in files]
    assert sorted(pins) == list(KNOWN)
