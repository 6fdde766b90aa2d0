"""Programs that JAX users run, one per kind of work.

Each workload takes a NumPy generator and returns (function, arguments). Its other parameters are
the sizes that are measured, which a test may reduce.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator

Tree = Any
Program = tuple[Callable[..., Tree], tuple[Tree, ...]]
Builder = Callable[..., Program]


@dataclass
class Workload:
    group: str
    tolerance: float  # of the results' relative difference from the peer's, in the 2-norm
    build: Builder


WORKLOADS: dict[str, Workload] = {}


def workload(
    group: str, tolerance: float = 1e-4, among: dict[str, Workload] = WORKLOADS
) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        among[build.__name__] = Workload(group, tolerance, build)
        return build

    return register


def normal(rng: Generator, *shape: int, scale: float = 1.0) -> np.ndarray:
    return (rng.standard_normal(shape) * scale).astype(np.float32)


def cross_entropy(logits: Array, labels: Array) -> Array:
    log_p = jax.nn.log_softmax(logits)
    return -jnp.take_along_axis(log_p, labels[..., None], -1).mean()


def momentum_step(loss: Callable[..., Array]) -> Callable[..., Tree]:
    def step(params: Tree, velocity: Tree, x: Array, y: Array) -> Tree:
        value, grads = jax.value_and_grad(loss)(params, x, y)
        velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, grads)
        params = jax.tree.map(lambda p, v: p - 0.01 * v, params, velocity)
        return value, params, velocity

    return step


def layer_norm(x: Array) -> Array:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def transformer_params(rng: Generator, layers: int, width: int, vocab: int) -> Tree:
    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    blocks = [
        {k: normal(rng, i * width, o * width, scale=0.02) for k, (i, o) in shapes.items()}
        for _ in range(layers)
    ]
    return {"embed": normal(rng, vocab, width, scale=0.02), "blocks": blocks}


@workload("networks", 5e-3)  # rounding can flip a ReLU
def mlp_train(rng: Generator, width: int = 512, batch: int = 128) -> Program:
    sizes = [784, width, width, 10]
    params = [(normal(rng, i, o, scale=i**-0.5), normal(rng, o)) for i, o in pairwise(sizes)]

    def loss(params: Tree, x: Array, y: Array) -> Array:
        for w, b in params[:-1]:
            x = jax.nn.relu(x @ w + b)
        return cross_entropy(x @ params[-1][0] + params[-1][1], y)

    velocity = jax.tree.map(np.zeros_like, params)
    labels = rng.integers(0, 10, batch, dtype=np.int32)
    return momentum_step(loss), (params, velocity, normal(rng, batch, 784), labels)


@workload("networks")
def transformer_train(
    rng: Generator, layers: int = 4, width: int = 256, length: int = 128, vocab: int = 2048
) -> Program:
    heads, batch = 4, 4
    params = transformer_params(rng, layers, width, vocab)

    def loss(params: Tree, tokens: Array, targets: Array) -> Array:
        x = params["embed"][tokens]
        causal = jnp.tril(jnp.ones((length, length), bool))
        for block in params["blocks"]:
            qkv = (layer_norm(x) @ block["qkv"]).reshape(batch, length, 3, heads, -1)
            scores = jnp.einsum("bqhd,bkhd->bhqk", qkv[:, :, 0], qkv[:, :, 1]) / 8
            weights = jax.nn.softmax(jnp.where(causal, scores, -1e9))
            mixed = jnp.einsum("bhqk,bkhd->bqhd", weights, qkv[:, :, 2])
            x = x + mixed.reshape(x.shape) @ block["out"]
            x = x + jax.nn.gelu(layer_norm(x) @ block["up"]) @ block["down"]
        return cross_entropy(layer_norm(x) @ params["embed"].T, targets)

    tokens = rng.integers(0, vocab, (2, batch, length), dtype=np.int32)
    return momentum_step(loss), (params, jax.tree.map(np.zeros_like, params), *tokens)


@workload("networks")
def transformer_decode(
    rng: Generator, layers: int = 6, width: int = 512, vocab: int = 8192
) -> Program:
    heads, length = 8, 256
    params = transformer_params(rng, layers, width, vocab)
    caches = [normal(rng, 2, heads, length, width // heads) for _ in range(layers)]

    def decode(params: Tree, caches: Tree, token: Array, position: Array) -> Tree:
        x, updated = params["embed"][token], []
        for block, cache in zip(params["blocks"], caches, strict=True):
            qkv = (layer_norm(x) @ block["qkv"]).reshape(3, heads, -1)
            cache = lax.dynamic_update_slice_in_dim(cache, qkv[1:, :, None], position, 2)
            scores = jnp.einsum("hd,hkd->hk", qkv[0], cache[0]) / 8
            weights = jax.nn.softmax(jnp.where(jnp.arange(length) <= position, scores, -1e9))
            x = x + jnp.einsum("hk,hkd->hd", weights, cache[1]).reshape(-1) @ block["out"]
            x = x + jax.nn.gelu(layer_norm(x) @ block["up"]) @ block["down"]
            updated.append(cache)
        return params["embed"] @ layer_norm(x), updated

    return decode, (params, caches, np.int32(17), np.int32(200))


@workload("networks", 2e-2)  # rounding can flip a ReLU or a maximum
def convnet_train(rng: Generator, batch: int = 32, side: int = 32) -> Program:
    channels = [3, 32, 64, 128]
    filters = [normal(rng, 3, 3, i, o, scale=(9 * i) ** -0.5) for i, o in pairwise(channels)]
    params = {"filters": filters, "head": normal(rng, 128, 10, scale=0.1)}

    def loss(params: Tree, x: Array, y: Array) -> Array:
        for w in params["filters"]:
            x = lax.conv_general_dilated(
                x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            x = jax.nn.relu((x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5))
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return cross_entropy(x.mean((1, 2)) @ params["head"], y)

    labels = rng.integers(0, 10, batch, dtype=np.int32)
    return momentum_step(loss), (
        params,
        jax.tree.map(np.zeros_like, params),
        normal(rng, batch, side, side, 3),
        labels,
    )


@workload("networks")
def matmul_1024(rng: Generator, side: int = 1024) -> Program:
    return jnp.matmul, (normal(rng, side, side), normal(rng, side, side))


@workload("loops")
def oscillator_rk4(rng: Generator, steps: int = 20_000) -> Program:
    def slope(s: Array) -> Array:
        return jnp.stack([s[1], -jnp.sin(s[0]) - 0.01 * s[1] + 0.01 * s[2], -0.1 * s[2]])

    def step(s: Array, _: Any, h: float = 1e-3) -> Tree:
        k1 = slope(s)
        k2 = slope(s + h / 2 * k1)
        k3 = slope(s + h / 2 * k2)
        k4 = slope(s + h * k3)
        s = s + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return s, s

    return lambda s: lax.scan(step, s, length=steps)[1], (normal(rng, 3, scale=0.5),)


@workload("loops")
def lstm_gradient(rng: Generator, steps: int = 200) -> Program:
    def loss(w: Array, xs: Array) -> Array:
        def cell(state: Tree, x: Array) -> Tree:
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zero = jnp.zeros((8, 64))
        return (lax.scan(cell, (zero, zero), xs)[1] ** 2).mean()

    return jax.grad(loss), (normal(rng, 96, 256, scale=0.1), normal(rng, steps, 8, 32))


@workload("loops")
def langevin_sampler(rng: Generator, steps: int = 2000) -> Program:
    def log_density(w: Array, x: Array, y: Array) -> Array:
        return jax.nn.log_sigmoid(y * (x @ w)).sum() - (w**2).sum() / 2

    def sample(seed: Array, x: Array, y: Array) -> Array:
        def step(w: Array, key: Array) -> Tree:
            w = (
                w
                + 1e-3 * jax.grad(log_density)(w, x, y)
                + 2e-3**0.5 * jax.random.normal(key, w.shape)
            )
            return w, w

        return lax.scan(step, jnp.zeros(10), jax.random.split(jax.random.key(seed), steps))[1]

    return sample, (np.int32(0), normal(rng, 200, 10), np.sign(normal(rng, 200)))


@workload("loops")
def kalman_filter(rng: Generator, steps: int = 2000) -> Program:
    def run(a: Array, h: Array, observations: Array) -> Array:
        def step(state: Tree, y: Array) -> Tree:
            mean, cov = a @ state[0], a @ state[1] @ a.T + 0.1 * jnp.eye(6)
            factor = jax.scipy.linalg.cho_factor(h @ cov @ h.T + jnp.eye(3))
            gain = jax.scipy.linalg.cho_solve(factor, h @ cov).T
            mean = mean + gain @ (y - h @ mean)
            return (mean, cov - gain @ h @ cov), mean

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), observations)[1]

    return run, (normal(rng, 6, 6, scale=0.25), normal(rng, 3, 6), normal(rng, steps, 3))


@workload("arrays")
def gelu_chain(rng: Generator, count: int = 1 << 22) -> Program:
    return lambda x, y: jax.nn.gelu(x * 1.5 + y) * jax.nn.sigmoid(y), (
        normal(rng, count),
        normal(rng, count),
    )


@workload("arrays")
def norm_softmax(rng: Generator, rows: int = 4096) -> Program:
    return lambda x: jax.nn.softmax(layer_norm(x)), (normal(rng, rows, 1024),)


@workload("arrays")
def heat_stencil(rng: Generator, side: int = 512, steps: int = 50) -> Program:
    def step(_: Any, u: Array) -> Tree:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.2 * (around + u[1:-1, 1:-1]))

    return lambda u: lax.fori_loop(0, steps, step, u), (normal(rng, side, side),)


@workload("arrays")
def nbody_forces(rng: Generator, count: int = 2048) -> Program:
    def forces(x: Array, mass: Array) -> Array:
        d = x[None] - x[:, None]
        return (d * (mass * ((d**2).sum(-1) + 0.01) ** -1.5)[..., None]).sum(1)

    return forces, (normal(rng, count, 3), np.abs(normal(rng, count)))


@workload("arrays")
def random_normal(rng: Generator, count: int = 1 << 21) -> Program:
    return lambda seed: jax.random.normal(jax.random.key(seed), (count,)), (np.int32(7),)


@workload("indexing")
def message_passing(rng: Generator, nodes: int = 20_000) -> Program:
    def layer(features: Array, source: Array, target: Array) -> Array:
        return jax.ops.segment_sum(jnp.tanh(features[source]), target, nodes)

    return layer, (normal(rng, nodes, 64), *rng.integers(0, nodes, (2, 5 * nodes), dtype=np.int32))


@workload("indexing")
def nucleus_ranking(rng: Generator, vocab: int = 32_000) -> Program:
    def rank(logits: Array) -> Tree:
        order = jnp.argsort(-logits)
        mass = jnp.cumsum(jax.nn.softmax(jnp.take_along_axis(logits, order, -1)), -1)
        return order, mass, lax.top_k(logits, 40)

    return rank, (normal(rng, 8, vocab),)


@workload("algebra")
def gaussian_process(rng: Generator, count: int = 512) -> Program:
    def likelihood(scale: Array, x: Array, y: Array) -> Array:
        kernel = jnp.exp(-((x[None] - x[:, None]) ** 2).sum(-1) / scale) + 0.5 * jnp.eye(len(x))
        factor = jnp.linalg.cholesky(kernel)
        whitened = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return whitened @ whitened / 2 + jnp.log(jnp.diag(factor)).sum()

    return jax.value_and_grad(likelihood), (
        np.float32(2),
        normal(rng, count, 4),
        normal(rng, count),
    )


@workload("algebra")
def spectral_filter(rng: Generator, side: int = 512) -> Program:
    def smooth(u: Array, gain: Array) -> Array:
        wide = u.astype(jnp.promote_types(u.dtype, np.float32))  # there is no transform of bf16
        return jnp.fft.irfft2(jnp.fft.rfft2(wide) * gain)

    return smooth, (normal(rng, 4, side, side), normal(rng, side, side // 2 + 1))


@workload("dispatch")
def tiny_call(rng: Generator) -> Program:
    return lambda x: x + 1, (normal(rng, 8),)
