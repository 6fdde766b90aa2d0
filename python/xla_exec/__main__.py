"""python -m xla_exec: reports on the installation, and says how to mend what is wrong."""

import contextlib
import importlib.metadata
import os
import platform
import signal
import subprocess
import sys
from pathlib import Path

from xla_exec.abi import describe_platforms, plugin_version
from xla_exec.plugin import PluginError, load_plugin

OLDEST_JAX = (0, 10, 2)


class Problem(Exception):
    """What is wrong, and what to do about it."""


def show(label: str, text: str) -> None:
    print(f"{label:<14}{text}")


def installed_version(*distributions: str) -> str | None:
    for name in distributions:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
    return None


def report_plugin() -> None:
    is_named = bool(os.environ.get("XLA_PLUGIN_PATH"))
    try:
        path = load_plugin().path
    except PluginError as error:
        remedy = (
            "Correct XLA_PLUGIN_PATH, or unset it to use the installed plugin."
            if is_named
            else "Install the xla-exec wheel or the package xla-exec-plugin, in the same version."
        )
        raise Problem(error, remedy) from None
    is_bundled = path.parent == Path(__file__).parent
    origin = "from XLA_PLUGIN_PATH" if is_named else "bundled" if is_bundled else "installed"
    show("plugin", f"{plugin_version(path)}, {path} ({origin})")

    platforms = describe_platforms(path)
    for name, devices in platforms.items():
        for device in [f"unavailable: {devices}"] if isinstance(devices, PluginError) else devices:
            show(name, device)
    if isinstance(platforms["xla_exec"], PluginError):
        raise Problem(platforms["xla_exec"], "Correct or unset the XLA_EXEC_* variable at fault.")


def report_jax() -> None:
    version = installed_version("jax")
    show("JAX", f"{version}, jaxlib {installed_version('jaxlib')}" if version else "not installed")
    if not version:
        return
    if tuple(int(part) for part in version.split(".")[:3] if part.isdigit()) < OLDEST_JAX:
        raise Problem(f"JAX {version} is too old", "Run: pip install --upgrade jax")
    if not importlib.metadata.entry_points(group="jax_plugins", name="xla_exec"):
        raise Problem("JAX cannot find the package", "Install it, instead of using PYTHONPATH.")

    is_chosen = "xla_exec" in os.environ.get("JAX_PLATFORMS", "")
    os.environ["JAX_PLATFORMS"] = "xla_exec"
    try:
        import jax

        answer = int(jax.jit(lambda x: 6 * x)(7))
    except Exception as error:
        remedy = f"Install jax=={'.'.join(map(str, OLDEST_JAX))}, or a newer xla-exec."
        raise Problem(f"JAX cannot run a program on the plugin: {error}", remedy) from None
    hint = "" if is_chosen else "; set JAX_PLATFORMS=xla_exec to use it"
    show("", f"computes 6 * 7 = {answer} on {jax.devices()[0]!r}{hint}")
    show("", f'stands in for "{jax.default_backend()}", as "{jax.devices()[0].device_kind}"')
    report_jax_features()


def report_jax_features() -> None:
    from xla_exec import jax_features

    for moment in jax_features.Moment:
        jax_features.install(moment)
    for name, fault in jax_features.faults.items():
        show("", f"lacks {name}: {fault}")
    if jax_features.faults:
        cause = f"this JAX has changed what {len(jax_features.faults)} of our features rely on"
        raise Problem(cause, "The rest work. Install a newer xla-exec, or an older JAX.")


def report_tensorflow() -> None:
    """A TensorFlow that does not suit is no failure, since the user may want only JAX."""
    version = installed_version("tensorflow", "tensorflow-cpu")
    show("TensorFlow", version or "not installed")
    if not version:
        return
    # In a process of its own, because TensorFlow aborts if a plugin fails to load.
    script = "import xla_exec.tensorflow; xla_exec.tensorflow.enable()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    cause = done.stderr.strip().rpartition("\n")[2]
    show("", f"unavailable: {cause}" if done.returncode else "takes the device XLA_EXEC")


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # A reader such as `head` may stop early.
    if sys.argv[1:]:
        print(__doc__)
        return 0 if sys.argv[1] in ("-h", "--help") else 2
    show("package", f"{installed_version('xla-exec') or 'not installed'}, {Path(__file__).parent}")
    show("Python", f"{platform.python_version()}, {sys.executable}")
    try:
        report_plugin()
        report_tensorflow()
        report_jax()
    except Problem as problem:
        cause, remedy = problem.args
        print(f"\nProblem: {cause}\n{remedy}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
