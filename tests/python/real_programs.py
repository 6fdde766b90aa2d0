"""Small programs of the kinds that people write, each with its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random
from jax.experimental import sparse
from jax.scipy import linalg, signal, special, stats

PROGRAMS = {}
_generator = np.random.default_rng(0)


def normal(*shape):
    return _generator.standard_normal(shape, np.float32)


def whole(limit, *shape):
    return _generator.integers(0, limit, shape, np.int32)


def program(*arguments):
    def register(function):
        PROGRAMS[function.__name__] = function, arguments

    return register


@program(normal(6, 8), normal(8, 16), normal(16, 4), whole(4, 6))
def training_step(x, w1, w2, labels):
    def loss(weights):
        hidden = jax.nn.gelu(jax.nn.standardize(x @ weights[0]), approximate=False)
        return -jnp.take_along_axis(
            jax.nn.log_softmax(hidden @ weights[1]), labels[:, None], 1
        ).sum()

    value, gradients = jax.value_and_grad(jax.checkpoint(loss))((w1, w2))
    return value, w1 - 0.1 * gradients[0], w2 - 0.1 * gradients[1]


@program(normal(10, 8), whole(10, 2, 5))
def attention(table, tokens):
    x = table[tokens].reshape(2, 5, 2, 4)
    y = jax.nn.dot_product_attention(x, x, x, is_causal=True)
    exact = jnp.dot(table, table.T, precision=lax.DotAlgorithmPreset.F32_F32_F32)
    return y, exact, table.astype(jnp.bfloat16).astype(np.float32)


@program(normal(2, 3, 8, 8), normal(4, 3, 3, 3))
def convolution_gradient(image, kernel):
    def loss(kernel):
        y = jax.nn.relu(lax.conv(image, kernel, (1, 1), "SAME"))
        return lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").mean()

    return jax.grad(loss)(kernel)


@program(normal(7, 4), normal(4, 4))
def loops_and_branches(xs, w):
    def step(h, x):
        h = lax.cond(x[0] > 0, jnp.tanh, jnp.sin, h @ w + x)
        return h, lax.switch(jnp.argmax(x) % 3, [jnp.sum, jnp.max, jnp.min], h)

    gradient = jax.grad(lambda h: lax.scan(step, h, xs)[1].sum())(xs[0])
    return gradient, lax.while_loop(lambda c: c[0] < 50, lambda c: (2 * c[0], c[1] + 1), (1.0, 0))


@program(normal(4, 9), whole(5, 9))
def ordering_and_indexing(x, ids):
    ranked = jnp.argsort(x), lax.top_k(x, 3), jnp.median(x, 1), x.cumsum(1), lax.cummax(x, 1)
    return ranked, jax.ops.segment_sum(x.T, ids, 5), jnp.unique(ids, size=5), jnp.roll(x, 2, 1)


@program(np.uint32([1, 2]))
def sampling(key):
    return random.normal(key, (5,)), random.randint(key, (5,), 0, 9), random.permutation(key, 6)


@program(normal(4, 4), normal(4))
def linear_algebra(m, b):
    a = m @ m.T + 4 * jnp.eye(4)
    la = jnp.linalg
    solved = la.solve(a, b), linalg.cho_solve(linalg.cho_factor(a), b), la.slogdet(a)[1]
    return solved, la.eigvalsh(a), la.svdvals(m), abs(la.qr(m)[1])


@program(normal(12), whole(6, 12))
def densities(x, counts):
    def likelihood(x):
        return stats.poisson.logpmf(counts, jnp.exp(x)) + stats.t.logpdf(x, 2 + x * x)

    return jax.jvp(likelihood, (x,), (x,)), special.erfinv(jnp.tanh(x)), jnp.arcsinh(x)


@program(normal(6, 8))
def signals(x):
    spectrum = jnp.fft.rfft2(x)
    return spectrum, jnp.fft.irfft2(spectrum * 1j), signal.convolve(x[0], x[1, :3], "same")


@program(normal(6), np.int32([0, 3, 1, 2, 3, 0]), np.int32([0, 2, 2, 5, 6]), normal(4, 3))
def sparse_products(data, columns, starts, x):
    matrix = sparse.BCSR((data, columns, starts), shape=(4, 4))
    return matrix @ x, matrix @ x[:, 0], matrix.to_bcoo() @ x
