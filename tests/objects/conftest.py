import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from commands import output_of

DRIVER = Path(__file__).with_name("driver.c")


class Toolchain:
    """Links against the build folder, by way of pkg-config."""

    def __init__(self, build, root, folder, compiler="cc", emulator=()):
        self.build, self.compiler, self.emulator = build, compiler, emulator
        environment = os.environ | {"PKG_CONFIG_PATH": str(build / "packaging")}
        flags = output_of(
            "pkg-config", "--static", "--cflags", "--libs", "xla-exec-runtime", env=environment
        )
        self.flags = shlex.split(flags)
        self.includes = [f"-I{root / 'abi'}", f"-I{root / 'host_shim'}"]
        self.driver = folder / f"driver-{compiler}.o"
        output_of(compiler, "-c", "-O1", DRIVER, *self.includes, "-o", self.driver)

    def link(self, program, *inputs):
        output_of(self.compiler, *inputs, *self.flags, "-o", program)
        return program


class Model:
    """A program in a file, with its arguments' bytes, which runs as an object and in the plugin."""

    def __init__(self, tools, plugin_driver, source, arguments):
        self.tools, self.plugin_driver, self.source = tools, plugin_driver, source
        self.object, self.program = source.with_name("model.o"), source.with_name("model")
        self.give(arguments)

    def give(self, arguments):
        self.files = [self.source.with_name(f"{i}.in") for i in range(len(arguments))]
        for file, argument in zip(self.files, arguments, strict=True):
            file.write_bytes(bytes(argument))

    def compile(self, *words):
        host = self.tools.build / "xla-host"
        output_of(host, "compile", self.source, "--object", "-o", self.object, *words)
        return self

    @property
    def facts(self):
        header = self.object.with_suffix(".h").read_text()
        return dict(re.findall(r"^#define MODEL_(\w+) (.*)$", header, re.MULTILINE))

    def sizes(self, role):
        facts = self.facts
        return [facts[f"{role}_{i}_SIZE"] for i in range(int(facts[f"{role}_COUNT"]))]

    def link(self, *inputs, tools=None):
        self.linked_by = tools or self.tools
        self.linked_by.link(self.program, self.linked_by.driver, self.object, *inputs)
        return self

    def call(self, command, mode, status=0, **variables):
        words = [mode, self.facts["WORKSPACE_SIZE"], *self.sizes("RESULT"), "--", *self.files]
        output = self.source.with_name("output")
        with output.open("wb") as file:
            done = subprocess.run(
                [*command, *words], stdout=file, env=os.environ | variables, timeout=120
            )
        assert done.returncode == status
        return output.read_bytes()

    def run(self, mode="confined", **options):
        return self.call([*self.linked_by.emulator, self.program], mode, **options)

    def run_in_plugin(self, mode="plugin"):
        isa = self.facts["ISA"].strip('"')
        return self.call([self.plugin_driver], mode, MODEL=str(self.source), XLA_EXEC_ISA=isa)


@pytest.fixture(scope="session")
def tools(build_folder, pytestconfig, tmp_path_factory):
    return Toolchain(build_folder, pytestconfig.rootpath, tmp_path_factory.mktemp("tools"))


@pytest.fixture(scope="session")
def arm_tools(pytestconfig, tmp_path_factory):
    """For the build that scripts/on-arm64 makes."""
    if not (build := os.environ.get("XLA_EXEC_ARM_BUILD")):
        pytest.skip("scripts/test arm-objects runs this")
    emulator = ("qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max,pauth=off")
    folder = tmp_path_factory.mktemp("arm")
    return Toolchain(Path(build), pytestconfig.rootpath, folder, "aarch64-linux-gnu-gcc", emulator)


@pytest.fixture(scope="session")
def plugin_driver(tools, tmp_path_factory):
    program = tmp_path_factory.mktemp("plugin") / "driver"
    loader = tools.build / "host_shim/.libs/libloader.a"
    output_of("cc", "-DWITH_PLUGIN", "-rdynamic", DRIVER, *tools.includes, loader, "-o", program)
    return program


@pytest.fixture
def model_of(tools, plugin_driver, tmp_path):
    """Takes a program's text or bytes, or a JAX function, and arrays for it."""

    def make(program, *arrays):
        if callable(program):
            from jax import export, jit

            program = export.export(jit(program))(*arrays).serialize()
        source = tmp_path / "model.bin"
        source.write_bytes(program.encode() if isinstance(program, str) else program)
        return Model(tools, plugin_driver, source, [array.tobytes() for array in arrays])

    return make
