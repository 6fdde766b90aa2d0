"""Ordinary models for a sharded jit. Each has a step, its arguments, and how those are split."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P


class Model(NamedTuple):
    step: Callable[..., Any]  # It gives its first argument's successor, and a number.
    arguments: tuple[Any, ...]
    specs: tuple[Any, ...]

    def place(self, devices: list[Any]) -> tuple[Any, tuple[Any, ...]]:
        """The jitted step, and its arguments on the devices."""
        mesh = Mesh(devices, "i")
        shardings = jax.tree.map(partial(NamedSharding, mesh), self.specs)
        arguments = jax.tree.map(
            lambda x, sharding: jax.make_array_from_callback(x.shape, sharding, x.__getitem__),
            self.arguments,
            shardings,
        )
        return jax.jit(self.step, out_shardings=(shardings[0], NamedSharding(mesh, P()))), arguments


def normal(shape: tuple[int, ...], fan_in: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / fan_in**0.5


def descend(loss: Callable[..., Any], weights: Any, *batch: Any) -> Any:
    value, gradients = jax.value_and_grad(loss)(weights, *batch)
    return jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradients), value


def cross_entropy(logits: Any, labels: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def transformer_layer(x: Any, w: dict[str, Any]) -> tuple[Any, None]:
    def norm(x: Any) -> Any:
        return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * w["scale"]

    q, k, v = ((norm(x) @ w[name]).reshape(*x.shape[:2], 8, -1) for name in "qkv")
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5
    scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -1e9)
    x += jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape) @ w["o"]
    return x + jax.nn.gelu(norm(x) @ w["up"]) @ w["down"], None


def transformer(
    strategy: str, width: int = 256, depth: int = 4, batch: int = 16, length: int = 128
) -> Model:
    def loss(weights: dict[str, Any], tokens: Any) -> Any:
        x, _ = lax.scan(transformer_layer, weights["embedding"][tokens[:, :-1]], weights["layers"])
        return cross_entropy(x @ weights["embedding"].T, tokens[:, 1:])

    sizes = dict.fromkeys("qkvo", (width, width))
    sizes |= {"up": (width, 4 * width), "down": (4 * width, width)}
    layers = {name: normal((depth, *size), size[0]) for name, size in sizes.items()}
    layers["scale"] = np.ones((depth, width), np.float32)
    weights = {"layers": layers, "embedding": normal((8 * width, width), width)}
    tokens = np.random.default_rng(0).integers(0, 8 * width, (batch, length + 1), np.int32)

    rows, columns = P(None, "i"), P(None, None, "i")
    specs = {
        "data": dict.fromkeys(layers, P()),
        "fsdp": dict.fromkeys(layers, rows),
        "tensor": dict.fromkeys(layers, columns) | {"o": rows, "down": rows, "scale": P()},
    }
    weight_specs = {"layers": specs[strategy], "embedding": P() if strategy == "data" else P("i")}
    token_spec = P() if strategy == "tensor" else P("i")
    return Model(partial(descend, loss), (weights, tokens), (weight_specs, token_spec))


def convnet(batch: int = 64, side: int = 32) -> Model:
    def loss(weights: list[Any], x: Any, labels: Any) -> Any:
        for kernel in weights[:-1]:
            x = lax.conv_general_dilated(
                x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            x = jax.nn.relu((x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5))
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return cross_entropy(x.mean((1, 2)) @ weights[-1], labels)

    weights = [normal((3, 3, i, o), 9 * i) for i, o in [(3, 32), (32, 64), (64, 128)]]
    weights.append(normal((128, 10), 128))
    labels = np.arange(batch, dtype=np.int32) % 10
    arguments = weights, normal((batch, side, side, 3), 1), labels
    return Model(partial(descend, loss), arguments, ([P()] * 4, P("i"), P("i")))


def rolled(u: Any) -> Any:
    return 0.25 * sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))


def padded(u: Any) -> Any:
    u = jnp.pad(u, 1)
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def interior(u: Any) -> Any:
    return u.at[1:-1, 1:-1].set(0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))


def stencil(sweep: Callable[[Any], Any], side: int = 1024) -> Model:
    def step(u: Any) -> Any:
        u = lax.fori_loop(0, 20, lambda _, u: sweep(u), u)
        return u, jnp.mean(u * u)

    return Model(step, (normal((side, side), 1),), (P("i"),))


MODELS: dict[str, Callable[[], Model]] = {
    "Transformer, data-parallel": partial(transformer, "data"),
    "Transformer, FSDP": partial(transformer, "fsdp"),
    "Transformer, tensor-parallel": partial(transformer, "tensor"),
    "Convnet, data-parallel": convnet,
    "Stencil of rolls": partial(stencil, rolled),
    "Stencil of a pad": partial(stencil, padded),
    "Stencil of the interior": partial(stencil, interior),
}
