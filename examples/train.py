"""Trains one network on xla-exec and on XLA:CPU."""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np

WIDTHS = (2, 128, 128, 3)
POINTS = 1024
STEPS = 500
LEARNING_RATE = 0.3

Layers = list[tuple[jax.Array, jax.Array]]


def problem() -> tuple[Layers, np.ndarray, np.ndarray]:
    """Random weights, and points on three interleaved spirals with their labels."""
    random = np.random.default_rng(0)
    layers = [
        (np.float32(random.normal(0, rows**-0.5, (rows, columns))), np.zeros(columns, np.float32))
        for rows, columns in itertools.pairwise(WIDTHS)
    ]
    labels = random.integers(0, 3, POINTS, np.int32)
    radius = random.uniform(0.2, 2, POINTS)
    angle = 2 * radius + labels * 2 * np.pi / 3 + random.normal(0, 0.2, POINTS)
    return layers, np.float32([radius * np.cos(angle), radius * np.sin(angle)]).T, labels


def loss(layers: Layers, x: jax.Array, labels: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.gelu(x @ weights + bias)
    logits = x @ layers[-1][0] + layers[-1][1]
    return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1))


@jax.jit
def step(layers: Layers, x: jax.Array, labels: jax.Array) -> tuple[Layers, jax.Array]:
    value, gradients = jax.value_and_grad(loss)(layers, x, labels)
    return jax.tree.map(lambda p, g: p - LEARNING_RATE * g, layers, gradients), value


def train(platform: str) -> dict[str, str]:
    """Returns one column of the table."""
    layers, x, labels = jax.device_put(problem(), jax.devices(platform)[0])
    lowered = step.lower(layers, x, labels)

    start = time.perf_counter()
    compiled = lowered.compile()
    compile_time = time.perf_counter() - start

    column = {}
    start = time.perf_counter()
    for number in range(STEPS + 1):
        layers, value = compiled(layers, x, labels)
        if number % 100 == 0:
            column[f"loss at step {number}"] = f"{float(value):.4f}"
    column["time for a step"] = f"{(time.perf_counter() - start) / (STEPS + 1) * 1e6:.0f} us"
    column["time to compile"] = f"{compile_time * 1e3:.1f} ms"
    return column


if __name__ == "__main__":
    jax.config.update("jax_platforms", "xla_exec,cpu")  # chosen alone, xla-exec is cpu too
    ours, theirs = train("xla_exec"), train("cpu")
    print(f"{'':18}{'xla-exec':>12}{'XLA:CPU':>12}")
    for row in ours:
        print(f"{row:18}{ours[row]:>12}{theirs[row]:>12}")
