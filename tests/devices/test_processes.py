"""Jobs of two processes with two devices each, under Open MPI and under MPICH."""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
import worker
from namespaces import ADDRESSES, CABLE, two_machines

OPEN_MPI = "mpirun.openmpi -n 2 --allow-run-as-root --oversubscribe --bind-to none --timeout 200"
OPEN_MPI += " --mca pml ob1"
MPICH = "mpirun.mpich -n 2"
ON_LOOPBACK = {
    "openmpi": f"{OPEN_MPI} --mca btl self,vader --mca oob_tcp_if_include lo",
    "mpich": f"{MPICH} -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm",
}
# Without its last flag, each launcher would itself end the survivor of a killed process.
ON_TWO_MACHINES = {
    "openmpi": f"{OPEN_MPI} --host {','.join(ADDRESSES)} --mca plm_rsh_agent {{shell}}"
    " --mca btl self,tcp --enable-recovery",
    "mpich": f"{MPICH} -hosts {','.join(ADDRESSES)} -launcher ssh -launcher-exec {{shell}}"
    f" -iface {CABLE} -genv UCX_TLS self,tcp -disable-auto-cleanup",
}


@pytest.fixture
def run_job(tmp_path):
    def run(task, launcher=ON_LOOPBACK["openmpi"], host="127.0.0.1", **variables):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        return subprocess.run(
            [*launcher.split(), sys.executable, worker.__file__, f"{host}:{port}", task],
            env=os.environ | {"JAX_PLATFORMS": "xla_exec", "XLA_EXEC_DEVICES": "2"} | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("mpi", ON_LOOPBACK)
def test_training_gives_the_losses_of_one_process(run_job, tmp_path, mpi):
    job = run_job("train", ON_LOOPBACK[mpi])
    assert job.returncode == 0, job.stderr
    first, second = (json.loads((tmp_path / f"losses-{i}.json").read_text()) for i in (0, 1))
    assert first == second
    assert first[-1] < first[0] / 2
    np.testing.assert_allclose(first, list(worker.losses()), rtol=1e-5)


def test_the_survivor_of_a_killed_process_gets_an_error(run_job):
    # Without the flag, mpirun itself would end the survivor.
    job = run_job("die", f"{ON_LOOPBACK['openmpi']} --enable-recovery", XLA_EXEC_TIMEOUT="3")
    assert "process 1 did not answer within 3 s" in job.stderr


@pytest.mark.parametrize("mpi", ON_TWO_MACHINES)
def test_two_machines_train_what_neither_could_hold_until_one_dies(run_job, tmp_path, mpi):
    limit = worker.LARGE_STATE_SIZE * 7 // 8
    with two_machines(tmp_path) as shell:
        launcher = f"{shell} {ADDRESSES[0]} {ON_TWO_MACHINES[mpi].format(shell=shell)}"
        variables = {"XLA_EXEC_MEMORY_LIMIT": str(limit), "XLA_EXEC_TIMEOUT": "10"}
        job = run_job("outgrow", launcher, ADDRESSES[0], XLA_EXEC_DEVICES="1", **variables)
    assert (tmp_path / "error-0.txt").exists(), job.stderr
    assert "process 1" in (tmp_path / "error-0.txt").read_text()
    losses = json.loads((tmp_path / "losses-0.json").read_text())
    assert losses[-1] < losses[0]
    alone = worker.large_losses(jax.devices()[:1])
    np.testing.assert_allclose(losses, [next(alone) for _ in losses], rtol=1e-4)


def test_a_failure_reaches_the_other_process_with_its_cause(run_job, tmp_path):
    run_job("fail")
    message = (tmp_path / "error-0.txt").read_text()
    assert "process 1 failed" in message
    assert "a bad batch" in message


def test_a_missing_library_says_what_to_install(run_job):
    job = run_job("train", XLA_EXEC_MPI="/absent/libmpi.so")
    assert job.returncode != 0
    assert "install the package openmpi-bin" in job.stderr
