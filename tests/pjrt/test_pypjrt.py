"""The plugin under pypjrt, a client of PJRT that owes nothing to XLA's own."""

import ctypes

import jax
import numpy as np
import pypjrt
import pytest
import xla_exec
from declarations import read_fields
from pypjrt import conform

# It has these checks for what only a card or a TPU offers, and for a plugin older than itself.
NOT_FOR_US = ("abi.unknown_slot", "abi_version.", "device.coords", "stream.", "triton.")


@pytest.fixture(scope="module")
def plugin():
    return pypjrt.Plugin(xla_exec.plugin_path())


@pytest.mark.parametrize(
    "options", [None, {"preallocate": False, "cpu_device_count": 2, "platform_name": "cpu"}]
)
def test_the_conformance_harness_finds_nothing_missing(plugin, options):
    checks = [c for c in conform.run(plugin, options).checks if not c.id.startswith(NOT_FOR_US)]
    assert [check for check in checks if check.result != conform.Result.PASS] == []
    assert len(checks) >= 56


def test_a_proto_is_given_back_with_the_config_that_pytorch_asks_for(plugin):
    lowered = jax.jit(lambda x: x * 2).lower(np.zeros(3, np.float32))
    module = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    with pypjrt.Client(plugin) as client:
        executable = client.compile(module)
        program = plugin.args("PJRT_Program")
        args = plugin.args(
            "PJRT_Executable_OptimizedProgram_Args",
            executable=executable._executable(),
            program=ctypes.addressof(program),
        )
        plugin.call("PJRT_Executable_OptimizedProgram", args)
        code = ctypes.create_string_buffer(program.code_size)
        program.code = ctypes.addressof(code)
        plugin.call("PJRT_Executable_OptimizedProgram", args)
        executable.close()
    assert ctypes.string_at(program.format, program.format_size) == b"hlo_with_config"
    answer = read_fields(code.raw)
    assert answer[1] == [module]
    assert read_fields(answer[2][0]) == {1: read_fields(module)[4], 4: [1], 5: [1]}
