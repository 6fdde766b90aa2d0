import subprocess

import numpy as np
import pytest


@pytest.fixture
def xla_host(build_folder, tmp_path):
    """Runs the bytes of a program on arrays, and returns its results."""
    import xla_exec  # not at the top, which runs before the checkout is on the path

    def run(program, *inputs):
        (tmp_path / "program").write_bytes(program)
        for i, array in enumerate(inputs):
            np.save(tmp_path / f"in{i}.npy", array)
        names = [f"in{i}.npy" for i in range(len(inputs))]
        command = [build_folder / "xla-host", "run", "program", *names, "--out", "out"]
        command += ["--plugin", xla_exec.plugin_path()]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
        return [np.load(path) for path in sorted((tmp_path / "out").iterdir())]

    return run


@pytest.fixture
def is_here():
    """Whether an array lies on xla-exec, whichever name that goes by."""
    import jax

    return lambda x: x.device in jax.devices("xla_exec")
