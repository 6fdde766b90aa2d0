"""One process of a job that test_processes.py starts: worker.py ADDRESS TASK."""

import json
import math
import os
import signal
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK", 0))
LARGE_SHAPE = (32, 256, 256)
LARGE_STATE_SIZE = 3 * 4 * math.prod(LARGE_SHAPE)


def spread(array, spec):
    sharding = NamedSharding(Mesh(jax.devices(), "i"), spec)
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)


def on_each(function, in_specs, out_specs):
    mesh = Mesh(jax.devices(), "i")
    return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs))


def losses():
    """Data-parallel training, on however many devices there are."""
    random = np.random.default_rng(0)
    x = random.standard_normal((64, 16), np.float32)
    batch = spread(x, P("i")), spread(np.sin(x[:, :4]), P("i"))
    weights = [spread(random.standard_normal(s, np.float32) / 4, P()) for s in [(16, 32), (32, 4)]]

    def loss(weights, x, y):
        return lax.pmean(jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - y) ** 2), "i")

    def descend(weights, batch):
        value, gradients = jax.value_and_grad(loss)(weights, *batch)
        return [w - 0.2 * g for w, g in zip(weights, gradients, strict=True)], value

    step = on_each(descend, (P(), P("i")), P())
    for _ in range(20):
        weights, value = step(weights, batch)
        yield float(value)


def large_losses(devices):
    """A scan over layers in a sharded jit. Its weights and their two moments are split."""
    mesh = Mesh(devices, "i")
    split = NamedSharding(mesh, P(None, "i"))

    def start():
        weights = jax.random.normal(jax.random.key(0), LARGE_SHAPE) / 256
        return weights, jnp.zeros_like(weights), jnp.ones_like(weights)

    def loss(weights):
        x = jax.random.normal(jax.random.key(1), (16, LARGE_SHAPE[1]))
        x = lax.with_sharding_constraint(x, NamedSharding(mesh, P("i")))
        return jnp.mean(lax.scan(lambda x, w: (x + jnp.tanh(x @ w), None), x, weights)[0] ** 2)

    def descend(state):
        value, gradient = jax.value_and_grad(loss)(state[0])
        mean, square = (state[1] + gradient) / 2, (state[2] + gradient**2) / 2
        return (state[0] - 0.01 * mean * lax.rsqrt(square), mean, square), value

    step = jax.jit(descend, donate_argnums=0, out_shardings=(split, NamedSharding(mesh, P())))
    state = jax.jit(start, out_shardings=split)()
    while True:
        state, value = step(state)
        yield float(value)


def check_collectives():
    """On four devices, with arrays that fit one message and arrays that take several rounds."""
    ring = [(i, (i + 1) % 4) for i in range(4)]
    cases = [
        (lambda x: lax.psum(x, "i") + x, lambda x: x.sum(0) + x),
        (lambda x: lax.all_gather(x, "i", axis=1), lambda x: np.stack([x] * 4)),
        (lambda x: lax.all_to_all(x, "i", 1, 1), lambda x: x.swapaxes(0, 1)),
        (lambda x: lax.psum_scatter(x, "i", scatter_dimension=1), lambda x: x.sum(0)),
        (lambda x: lax.ppermute(x, "i", ring), lambda x: np.roll(x, 1, 0)),
    ]
    manual = on_each(lambda x: [ours(x) for ours, _ in cases], P("i"), P("i"))
    for size in (3, 70_001):
        x = np.random.default_rng(size).integers(-9, 9, (4, 4, size)).astype(np.float32)
        given = spread(x, P("i"))
        results = [*manual(given), jax.jit(lambda x: jnp.cumsum(x, 0))(given)]
        expected = [*(numpys(x) for _, numpys in cases), np.cumsum(x, 0)]
        for result, whole in zip(results, expected, strict=True):
            for shard in result.addressable_shards:
                np.testing.assert_array_equal(shard.data, whole[shard.index])


def train():
    Path(f"losses-{RANK}.json").write_text(json.dumps(list(losses())))
    check_collectives()


def die():
    for step, _ in enumerate(losses()):
        if (RANK, step) == (1, 5):
            os.kill(os.getpid(), signal.SIGKILL)


def outgrow():
    steps = large_losses(jax.devices())
    Path(f"losses-{RANK}.json").write_text(json.dumps([next(steps) for _ in range(3)]))
    if RANK == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        next(steps)
    except jax.errors.JaxRuntimeError as error:
        Path(f"error-{RANK}.txt").write_text(str(error))


def fail():
    def check(x):
        assert RANK == 0, "a bad batch"
        return x

    total = on_each(lambda x: lax.psum(jax.pure_callback(check, x, x), "i") + x, P("i"), P("i"))
    try:
        total(spread(np.ones(4, np.float32), P("i"))).block_until_ready()
    except jax.errors.JaxRuntimeError as error:
        Path(f"error-{RANK}.txt").write_text(str(error))


if __name__ == "__main__":
    address, task = sys.argv[1:]
    patience = (
        1 if task in ("die", "outgrow") else 60
    )  # at exit, JAX waits this long for the other process
    jax.distributed.initialize(
        address, 2, RANK, coordinator_bind_address=address, shutdown_timeout_seconds=patience
    )
    {"train": train, "die": die, "outgrow": outgrow, "fail": fail}[task]()
