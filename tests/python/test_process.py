"""The package in a process of its own: how it starts, what it leaves alone, and how it stops."""

import re
import subprocess

import pytest
import xla_exec
from xla_exec.plugin import find_plugin

ENDLESS = """
    import os, signal, threading
    import jax, xla_exec
    endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: x + 1, x))
"""


def test_installing_changes_no_default(run_python):
    script = """
        import jax, xla_exec
        print(jax.numpy.ones(1).device.platform, "libxla_exec" in open("/proc/self/maps").read())
    """
    assert run_python(script, JAX_PLATFORMS=None) == "cpu False\n"


def test_register_adds_the_platform_beside_the_default(run_python):
    script = """
        import jax, xla_exec
        x = jax.numpy.arange(3)
        xla_exec.register()
        y = jax.device_put(x, jax.devices("xla_exec")[0]) + 1
        print((x + 1).device.platform, y.device.platform, y)
    """
    assert run_python(script, JAX_PLATFORMS=None) == "cpu xla_exec [1 2 3]\n"


def test_the_devices_asked_of_xla_are_given_here(run_python):
    flag = "--xla_force_host_platform_device_count=3"
    assert run_python("import jax; print(jax.device_count())", XLA_FLAGS=flag) == "3\n"


def test_a_bad_path_names_the_file_and_the_cause(monkeypatch, tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "other.so"], check=True)
    causes = {
        "absent.so": "no such file",
        "text.so": "not a plugin that can be loaded",
        "other.so": "not a plugin for JAX",
    }
    for name, cause in causes.items():
        monkeypatch.setenv("XLA_PLUGIN_PATH", str(tmp_path / name))
        with pytest.raises(xla_exec.PluginError, match=re.escape(f"{tmp_path / name}: {cause}")):
            find_plugin()


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("VERSION", "0.0.9", "needs xla_exec 0.1.0 or later, and this is 0.0.9"),
        ("CONTROLS_MAJOR_VERSION", 2, "has major ABI version 1, and this package needs 2"),
    ],
)
def test_the_package_and_the_plugin_check_each_others_version(monkeypatch, name, value, complaint):
    monkeypatch.setattr(xla_exec.plugin, name, value)
    with pytest.raises(xla_exec.PluginError, match=complaint):
        find_plugin()


def test_the_build_has_the_version_of_the_package(build_folder):
    line = subprocess.check_output([build_folder / "xla-host", "--version"], text=True)
    assert line.split()[1] == xla_exec.__version__


def test_ctrl_c_returns_and_cancel_stops_the_program(run_python):
    script = f"""{ENDLESS}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    x = endless(1.0)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        x.block_until_ready()
    except KeyboardInterrupt:
        print(xla_exec.cancel())
    try:
        x.block_until_ready()
    except jax.errors.JaxRuntimeError as error:
        print(str(error).split(":")[0])
    print(endless(-1.0))
    """
    assert run_python(script) == "1\nCANCELLED\n-1.0\n"


def test_exit_does_not_wait_for_an_endless_program(run_python):
    assert run_python(f"{ENDLESS}\n    print(endless(1.0).is_ready())") == "False\n"
