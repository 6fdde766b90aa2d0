"""Times data-parallel training and all-reduces on two devices, beside XLA:CPU.

The devices are in one process, or in two that mpirun starts with a core each. There XLA:CPU uses
Gloo, over TCP on loopback. Each process holds both platforms, and times them in turn.
"""

import argparse
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from table import Table, compared, parser_for
from timing import time_in_turn

MPIRUN = ["mpirun", "-n", "2", "--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl_tcp_if_include", "lo"]
SETTINGS = {
    "One process": [],
    "Two processes, shared memory": [*MPIRUN, "--mca", "btl", "self,vader"],
    "Two processes, TCP": [*MPIRUN, "--mca", "btl", "self,tcp"],
}
ROUNDS = 5

Call = Callable[[], Any]


def spread(mesh: Mesh, array: np.ndarray, spec: P) -> jax.Array:
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh, spec), array.__getitem__)


def training(width: int, batch: int, mesh: Mesh) -> Call:
    """A step of gradient descent on three square layers."""
    random = np.random.default_rng(0)
    x = spread(mesh, random.standard_normal((batch, width), np.float32), P("i"))
    layers = random.standard_normal((3, width, width), np.float32) / width**0.5
    weights = [spread(mesh, layer, P()) for layer in layers]

    def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
        y = x
        for layer in weights:
            y = jnp.tanh(y @ layer)
        return lax.pmean(jnp.mean((y - x) ** 2), "i")

    def descend(weights: list[jax.Array], x: jax.Array) -> list[jax.Array]:
        return [w - g for w, g in zip(weights, jax.grad(loss)(weights, x), strict=True)]

    step = jax.shard_map(descend, mesh=mesh, in_specs=(P(), P("i")), out_specs=P())
    return partial(jax.jit(step), weights, x)


def all_reduce(size: int, mesh: Mesh) -> Call:
    """A sum of `size` bytes of f32 from each device."""
    x = np.random.default_rng(0).random(2 * size // 4, np.float32)
    total = jax.shard_map(lambda x: lax.psum(x, "i"), mesh=mesh, in_specs=P("i"), out_specs=P())
    return partial(jax.jit(total), spread(mesh, x, P("i")))


# Each has its calls in a round. The count is fixed, since both processes must make the same calls.
CASES: dict[str, tuple[Callable[[Mesh], Call], int]] = {
    "Step, width 128, batch 64": (partial(training, 128, 64), 20),
    "Step, width 1024, batch 256": (partial(training, 1024, 256), 3),
    "All-reduce, 4 KiB": (partial(all_reduce, 4 << 10), 30),
    "All-reduce, 1 MiB": (partial(all_reduce, 1 << 20), 20),
    "All-reduce, 64 MiB": (partial(all_reduce, 64 << 20), 2),
}


def measure(setting: str, table: Table) -> None:
    for name in table.select(CASES):
        make, count = CASES[name]
        calls = [make(Mesh(jax.devices(platform), "i")) for platform in ("xla_exec", "cpu")]
        for pair in zip(*(jax.tree.leaves(call()) for call in calls), strict=True):
            np.testing.assert_allclose(*(x.addressable_data(0) for x in pair), atol=1e-5)
        waits = [lambda call=call: jax.block_until_ready(call()) for call in calls]
        ours, peer = time_in_turn(waits, ROUNDS, count)
        if jax.process_index() == 0:
            times = compared("Call", 1e3 * ours, 1e3 * peer)
            table.add({"Two devices in": setting, "Work": name, **times})


def start_devices(setting: str, port: str) -> None:
    if SETTINGS[setting]:
        address, rank = f"127.0.0.1:{port}", int(os.environ["OMPI_COMM_WORLD_RANK"])
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
    else:
        jax.config.update("jax_num_cpu_devices", 2)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        start_devices(*options.child)
        measure(options.child[0], Table(options))
        return
    for setting, launcher in SETTINGS.items():
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [*launcher, sys.executable, *sys.argv, "--child", setting, str(port)]
        subprocess.run(command, env=os.environ | {"JAX_PLATFORMS": "xla_exec,cpu"}, check=True)


if __name__ == "__main__":
    main()
