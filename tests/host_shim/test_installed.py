"""The C examples, built as a user builds them: with pkg-config, against an installation."""

import os
import shlex

import pytest
from commands import output_of


@pytest.fixture(scope="module")
def staged(build_folder, tmp_path_factory):
    """The environment in which an installation under DESTDIR is found."""
    root = tmp_path_factory.mktemp("root")
    output_of("make", "-C", build_folder, "install", f"DESTDIR={root}")
    libraries = next(root.rglob("xla-host.pc")).parents[1]
    return os.environ | {
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "LD_LIBRARY_PATH": str(libraries),
        "XLA_PLUGIN_PATH": str(libraries / "xla-plugins"),
    }


@pytest.mark.parametrize(
    ("name", "expected"), [("embed", "321 654\n"), ("custom_call", "1 2.5 5.75 10.875 17.9375\n")]
)
def test_an_example_builds_and_runs(staged, examples, tmp_path, name, expected):
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "xla-host", env=staged))
    output_of("cc", "-Wall", "-Werror", examples / f"{name}.c", *flags, "-o", tmp_path / name)
    assert output_of(tmp_path / name, env=staged) == expected


@pytest.mark.parametrize("header", ["xla_plugin.h", "xla_host.h", "xla_exec_runtime.h"])
@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_a_header_compiles_alone(staged, header, compiler):
    flags = shlex.split(output_of("pkg-config", "--cflags", "xla-host", env=staged))
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    output_of(*compiler.split(), *strict, *flags, "-", input=f"#include <{header}>\n")
