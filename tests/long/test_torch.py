"""PyTorch/XLA on the plugin, beside eager PyTorch."""

import sysconfig
import textwrap
from pathlib import Path

import pytest
import xla_exec

BENCH = Path(__file__).parents[2] / "bench"


@pytest.fixture
def run_torch(run_python):
    def run(script, **variables):
        return run_python(
            script,
            LD_LIBRARY_PATH=sysconfig.get_config_var("LIBDIR"),  # its wheel links to libpython
            TPU_SKIP_MDS_QUERY=1,
            **{"PJRT_DEVICE": "XLA_EXEC"} | variables,
        )

    return run


@pytest.mark.parametrize("device", ["XLA_EXEC", "LIBRARY"])
def test_models_train_to_eager_pytorchs_losses(run_torch, device):
    script = f"""
        import sys; sys.path.append({str(BENCH)!r})
        import numpy as np, torch_models, xla_exec

        for name in torch_models.MODELS:
            before = xla_exec.load_plugin().count_work()[1]
            steps = [torch_models.trainer(name, device) for device in ("xla", "cpu")]
            ours, eager = ([step() for _ in range(10)] for step in steps)
            assert eager[-1] < eager[0] and xla_exec.load_plugin().count_work()[1] >= before + 10
            np.testing.assert_allclose(ours, eager, rtol=1e-3, atol=1e-5, err_msg=name)
    """
    run_torch(script, PJRT_DEVICE=device, PJRT_LIBRARY_PATH=xla_exec.plugin_path())


def test_ops_that_need_more_than_arithmetic_agree(run_torch):
    run_torch("""
        import torch, torch_xla
        from torch.nn import functional

        functions = [
            torch.linalg.inv,
            torch.linalg.cholesky,
            torch.linalg.svdvals,
            torch.linalg.eigvalsh,
            lambda x: x.topk(2).indices,
            lambda x: (x > 1).nonzero(),
            lambda x: functional.interpolate(x[None, None], scale_factor=2, mode="bilinear"),
        ]
        x = torch.tensor([[4.0, 1, 0], [1, 3, 2], [0, 2, 5]])
        for function in functions:
            torch.testing.assert_close(function(x.to("xla")).cpu(), function(x))
        compiled = torch.compile(lambda x: x.sin() @ x, backend="openxla")
        torch.testing.assert_close(compiled(x.to("xla")).cpu(), x.sin() @ x)
    """)


def test_launch_runs_a_function(run_torch, tmp_path):
    job = """
        import os, torch, torch_xla
        from torch_xla.core import xla_model

        def work(index):
            total = xla_model.all_reduce("sum", torch.tensor([index + 1.0], device="xla"))
            os.write(1, f"{total.item()}\\n".encode())

        if __name__ == "__main__":
            torch_xla.launch(work)
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(job))
    script = "import subprocess, sys; subprocess.run([sys.executable, 'job.py'], check=True)"
    assert run_torch(script) == "1.0\n"


def test_installing_changes_no_other_device(run_torch):
    script = """
        import torch, torch_xla
        print(torch.ones(1, device="xla").item(), "libxla_exec" in open("/proc/self/maps").read())
    """
    assert run_torch(script, PJRT_DEVICE="CPU") == "1.0 False\n"
