"""Varied programs in every form that JAX and XLA write, run by xla-host and by XLA:CPU."""

import subprocess

import jax
import numpy as np
import pytest
import xla_exec
from jax import export
from numpy.testing import assert_allclose
from real_programs import PROGRAMS


def forms_of(function, arguments, dumps):
    """The program in each form, and XLA:CPU's results."""
    jitted = jax.jit(lambda *a: jax.tree.leaves(function(*a)))
    arguments = jax.device_put(arguments, jax.devices("cpu")[0])
    lowered = jitted.lower(*arguments)
    sparse = export.DisabledSafetyCheck.custom_call("cpu_csr_sparse_dense_ffi")
    exported = export.export(jitted, platforms=["cpu"], disabled_checks=[sparse])(*arguments)
    forms = {
        "export": exported.serialize(),
        "bytecode": exported.mlir_module_serialized,
        "text": lowered.as_text(),
        "text with locations": lowered.as_text(debug_info=True),
        "generic text": lowered.compiler_ir().operation.get_asm(print_generic_op_form=True),
        "HLO text": lowered.as_text("hlo"),
        "HloModuleProto": lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(),
    }
    flags = dict.fromkeys(["hlo_as_text", "hlo_as_proto", "large_constants"], True)
    options = {f"xla_dump_{name}": value for name, value in (flags | {"to": str(dumps)}).items()}
    compiled = lowered.compile(options | {"xla_backend_optimization_level": 0})
    for stage in ("before", "cpu_after"):
        for ending in ("txt", "hlo.pb"):
            (dump,) = dumps.glob(f"*.{stage}_optimizations.{ending}")
            forms[dump.name] = dump.read_bytes()
    return forms, compiled(*arguments)


@pytest.mark.parametrize("name", PROGRAMS)
def test_xla_host_runs_every_form(name, build_folder, tmp_path):
    function, arguments = PROGRAMS[name]
    forms, expected = forms_of(function, arguments, tmp_path / "dumps")
    np.savez(tmp_path / "inputs.npz", *arguments)

    def host(*words):
        command = [build_folder / "xla-host", *words, "--plugin", xla_exec.plugin_path()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr

    for form, program in forms.items():
        (tmp_path / form).write_bytes(program.encode() if isinstance(program, str) else program)
    host("compile", "export", "-o", "saved")
    for form in [*forms, "saved"]:
        host("run", form, "inputs.npz", "--out", f"{form}.out")
        for i, result in enumerate(expected):
            actual = np.load(tmp_path / f"{form}.out" / f"{i}.npy")
            assert_allclose(actual, result, 1e-4, 1e-5, err_msg=f"{form}, result {i}", strict=True)
