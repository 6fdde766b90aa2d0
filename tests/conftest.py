"""Runs the tests on the installed package if there is one, and otherwise on this checkout.

XLA_EXEC_BUILD names the build folder, if that is not ./build.

The session has xla-exec as its default platform and XLA:CPU as `cpu`, to compare with. In the
processes that run_python starts, and in a session with --stand-in, xla-exec stands in for `cpu`.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import textwrap
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("XLA_EXEC_BUILD", ROOT / "build")).resolve()


def add_checkout(scratch):
    """Does what an installation would: the package is importable, and has its entry points."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    version = (ROOT / "python/xla_exec/VERSION").read_text().strip()
    metadata = scratch / f"xla_exec-{version}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: xla-exec\nVersion: {version}\n")
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]\n", *(f"{name} = {to}\n" for name, to in entries.items())]
    (metadata / "entry_points.txt").write_text("".join(lines))
    folders = [str(ROOT / "python"), str(scratch)]
    sys.path[:0] = folders
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    os.environ.setdefault("XLA_PLUGIN_PATH", str(BUILD / ".libs"))


def pytest_addoption(parser):
    parser.addoption("--stand-in", action="store_true", help="have xla-exec stand in for cpu")


def pytest_configure(config):
    os.environ["JAX_PLATFORMS"] = "xla_exec" if config.getoption("stand_in") else "xla_exec,cpu"
    if not importlib.util.find_spec("xla_exec"):
        scratch = tempfile.TemporaryDirectory()
        config.add_cleanup(scratch.cleanup)
        add_checkout(Path(scratch.name))


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new process, and returns what it prints. A variable of None is unset."""

    def run(script, **variables):
        variables.setdefault("JAX_PLATFORMS", os.environ["JAX_PLATFORMS"].removesuffix(",cpu"))
        environment = {k: str(v) for k, v in (os.environ | variables).items() if v is not None}
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def build_folder():
    return BUILD
