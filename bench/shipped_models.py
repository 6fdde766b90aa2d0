"""Models to ship as object files, with their weights baked in, each with its argument."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workloads import Tree

_generator = np.random.default_rng(0)


def normal(*shape: int) -> np.ndarray:
    return _generator.standard_normal(shape, np.float32) / np.float32(np.sqrt(shape[0]))


LAYERS = [(normal(m, n), normal(n)) for m, n in ((64, 128), (128, 128), (128, 10))]
FILTERS = normal(3, 3, 3, 32), normal(3, 3, 32, 64), normal(64, 10)
ENCODER = normal(128, 384), normal(128, 128), normal(128, 512), normal(512, 128)


def mlp(x: Array) -> Tree:
    for weights, bias in LAYERS[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    return jax.nn.softmax(x @ LAYERS[-1][0] + LAYERS[-1][1])


def convnet(images: Array) -> Tree:
    for filters in FILTERS[:2]:
        numbers = ("NHWC", "HWIO", "NHWC")
        images = lax.conv_general_dilated(images, filters, (1, 1), "SAME", None, None, numbers)
        window = (1, 2, 2, 1)
        images = lax.reduce_window(jax.nn.relu(images), -np.inf, lax.max, window, window, "VALID")
    return lax.top_k(images.mean((1, 2)) @ FILTERS[2], 3)


def encoder(x: Array) -> Tree:
    q, k, v = (jax.nn.standardize(x) @ ENCODER[0]).reshape(-1, 3, 4, 32).transpose(1, 0, 2, 3)
    x += jax.nn.dot_product_attention(q, k, v).reshape(x.shape) @ ENCODER[1]
    return x + jax.nn.gelu(jax.nn.standardize(x) @ ENCODER[2], approximate=False) @ ENCODER[3]


def ode(start: Array) -> Tree:
    """Pendulums, by Heun's method with a step that adapts."""

    def slope(y: Array) -> Tree:
        return jnp.stack([y[1], -jnp.sin(y[0])])

    def advance(state: Tree) -> Tree:
        time, y, step = state
        rough = y + step * slope(y)
        better = y + step / 2 * (slope(y) + slope(rough))
        scale = jnp.clip(0.9 * (1e-4 / jnp.abs(better - rough).max()) ** 0.5, 0.2, 2)
        return time + step, better, jnp.minimum(step * scale, 3.001 - time - step)

    return lax.while_loop(lambda state: state[0] < 3, advance, (0.0, start, 0.01))[1]


def attention(q: Array) -> Tree:
    """Large enough for a loop over strips, whose trips threads share."""
    return jax.nn.dot_product_attention(q, q, q, is_causal=True)


def signals(x: Array) -> Tree:
    """Every routine: Fourier transforms of awkward lengths, sorts and triangular matrices."""
    gram = x @ x.T + jnp.eye(len(x))
    solved = jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(gram), True), x)
    return jnp.fft.fft(x).real, jnp.fft.rfft(x[:, :64]).imag, jnp.argsort(x), jnp.sort(x), solved


MODELS = {
    "mlp": (mlp, normal(1, 64)),
    "convnet": (convnet, normal(2, 32, 32, 3)),
    "encoder": (encoder, normal(96, 128)),
    "ode": (ode, normal(2, 4)),
    "attention": (attention, normal(1, 1024, 4, 16)),
    "signals": (signals, normal(40, 67)),
}
