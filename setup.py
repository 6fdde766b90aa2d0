"""Builds the plugin and xla-host with the project's own build, and bundles them in the package."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
SCRATCH = "build-python"
# "no", or a build folder whose plugin is bundled as it is. Unset, the plugin is built afresh.
BUNDLE = os.environ.get("XLA_EXEC_BUNDLE")
TOOLS = {"autoreconf": "autoconf", "automake": "automake", "libtoolize": "libtool", "make": "make"}
SOURCE_FOLDERS = ("abi", "common", "examples", "host_shim", "m4", "packaging", "plugin", "tests")
BUNDLED = (".libs/libxla_exec.so", "xla-host", "libxla_exec_runtime.a")
SOURCE_FILES = ("configure.ac", "Makefile.am", "python/xla_exec/VERSION")


def copy_sources(tree: Path) -> None:
    built = shutil.ignore_patterns(".*", "*.o", "*.lo", "*.la", "*.pb-c.[ch]", "__pycache__")
    for folder in SOURCE_FOLDERS:
        shutil.copytree(ROOT / folder, tree / folder, ignore=built)
    for name in SOURCE_FILES:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tree / name)


def build_plugin(tree: Path) -> None:
    missing = [package for tool, package in TOOLS.items() if not shutil.which(tool)]
    if missing:
        raise SystemExit(f"building xla-exec needs these packages installed: {' '.join(missing)}")
    for command in (
        ["autoreconf", "--install", "--force"],
        ["./configure", "--disable-tests", f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"],
        ["make", f"-j{len(os.sched_getaffinity(0))}"],
    ):
        if subprocess.run(command, cwd=tree).returncode:
            raise SystemExit(f"building xla-exec: {command[0]} failed, for the reason given above")


def bundle(build_folder: Path, package: Path) -> None:
    for name in BUNDLED:
        file = build_folder / name
        if not file.is_file():
            raise SystemExit(f"{file} is missing: XLA_EXEC_BUNDLE is 'no', or a finished build")
        shutil.copy(file, package)
    # What object files link to. PKG_CONFIG_PATH can name the package's folder.
    shutil.copy(ROOT / "abi" / "xla_exec_runtime.h", package)
    flags = (build_folder / "packaging" / "xla-exec-runtime.pc").read_text().partition("\n\n")[2]
    folders = "libdir=${pcfiledir}\nincludedir=${pcfiledir}"
    (package / "xla-exec-runtime.pc").write_text(f"{folders}\n\n{flags}")


class BuildWithPlugin(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        package = (ROOT / "python" if self.editable_mode else Path(self.build_lib)) / "xla_exec"
        if BUNDLE:
            bundle(Path(BUNDLE), package)
            return
        # Working on a copy leaves the checkout as it was, and spares the autotools any odd path.
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder)
            copy_sources(tree)
            build_plugin(tree)
            bundle(tree, package)


class NativeDistribution(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):  # type: ignore[misc]
    """The plugin is for one kind of machine, but does not link to Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


# Metadata left in python/ would pass for an installation wherever that folder is on the path.
(ROOT / SCRATCH).mkdir(exist_ok=True)
OPTIONS = {"build": {"build_base": SCRATCH}, "egg_info": {"egg_base": SCRATCH}}

# Without the bundle, the package is pure Python and uses a plugin that is installed elsewhere.
if BUNDLE == "no":
    setup(options=OPTIONS)
else:
    setup(
        distclass=NativeDistribution,
        scripts=["python/xla-host"],
        cmdclass={"build_py": BuildWithPlugin, "bdist_wheel": WheelForAnyPython},
        options=OPTIONS,
    )
