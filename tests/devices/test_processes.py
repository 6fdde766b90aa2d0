"""Jobs of two processes with two devices each, on loopback. They need Open MPI's mpirun."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import worker

MPIRUN = ["mpirun", "-n", "2", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--timeout", "200"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]


@pytest.fixture
def run_job(tmp_path):
    def run(task, *flags, **variables):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        return subprocess.run(
            [*MPIRUN, *flags, sys.executable, worker.__file__, str(port), task],
            env=os.environ | {"JAX_PLATFORMS": "xla_exec", "XLA_EXEC_DEVICES": "2"} | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    return run


def test_training_gives_the_losses_of_one_process(run_job, tmp_path):
    job = run_job("train")
    assert job.returncode == 0, job.stderr
    first, second = (json.loads((tmp_path / f"losses-{i}.json").read_text()) for i in (0, 1))
    assert first == second
    assert first[-1] < first[0] / 2
    np.testing.assert_allclose(first, list(worker.losses()), rtol=1e-5)


def test_the_survivor_of_a_killed_process_gets_an_error(run_job):
    # Without the flag, mpirun itself would end the survivor.
    job = run_job("die", "--enable-recovery", XLA_EXEC_TIMEOUT="3")
    assert "process 1 did not answer within 3 s" in job.stderr


def test_a_failure_reaches_the_other_process_with_its_cause(run_job, tmp_path):
    run_job("fail")
    message = (tmp_path / "error-0.txt").read_text()
    assert "process 1 failed" in message
    assert "a bad batch" in message


def test_a_missing_library_says_what_to_install(run_job):
    job = run_job("train", XLA_EXEC_MPI="/absent/libmpi.so")
    assert job.returncode != 0
    assert "install the package openmpi-bin" in job.stderr
