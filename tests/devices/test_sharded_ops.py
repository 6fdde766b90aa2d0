"""Each kind of op along a sharded dimension: it gives one device's result, and no device ever has
the whole of a large array."""

import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

X = np.random.default_rng(0).integers(-9, 10, (512, 64)).astype(np.float32)
ROWS = np.array([3, 511, 200, 3, 129])


def convolve(x, kernel, **options):
    return lax.conv_general_dilated(x[None, None], kernel, **options)[0, 0]


def blur(x, kernel=X[None, None, :3, :3]):
    return convolve(x, kernel, window_strides=(2, 1), padding="SAME")


def pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (3, 2), (2, 2), "SAME")


def row_of(x):
    """An index that is not known until the program runs."""
    return x[0, 0].astype(int) + 130


OPS = {
    "roll": lambda x: jnp.roll(x, 3, 0) + jnp.roll(x, -200, 0),
    "slice": lambda x: x[5:-7:3],
    "pad": lambda x: lax.pad(x, 1.0, [(2, -3, 1), (1, 1, 0)]),
    "reverse": lambda x: x[3:][::-1],
    "concatenate": lambda x: jnp.concatenate([x[:1], x[100:], x[:2], x[:3]]),
    "uneven reshape": lambda x: x[:510].reshape(102, 5, 64).sum(1),
    "uneven product": lambda x: x[:509].T @ x[3:],
    "uneven reduction": lambda x: (x[:509] - 20).max(0) + x[:509].sum(0),
    "argmax": lambda x: x[:509].argmax(0),
    "cumsum": lambda x: jnp.cumsum(x, 0) + lax.cummax(x, 0, reverse=True),
    "sort": lambda x: jnp.sort(x, 0),
    "top_k": lambda x: lax.top_k(x.T, 3)[1],
    "iota": lambda x: x + jnp.arange(512)[:, None],
    "threefry": lambda x: x + jax.random.randint(jax.random.key(0), x.shape, 0, 9),
    "philox": lambda x: x + jax.random.bits(jax.random.key(0, impl="rbg"), x.shape) % 9,
    "gather": lambda x: x[ROWS],
    "scatter": lambda x: x.at[ROWS].add(X[:5]),
    "segment sum": lambda x: jax.ops.segment_sum(x, (x[:, 0] % 5).astype(int), 5),
    "dynamic slice": lambda x: lax.dynamic_slice_in_dim(x, row_of(x), 12),
    "dynamic update": lambda x: lax.dynamic_update_slice_in_dim(x, X[:12], row_of(x), 0),
    "interior update": lambda x: x.at[1:-1, 1:-1].set(x[2:, 2:]),
    "convolution": blur,
    "its input's gradient": jax.grad(lambda x: (blur(x) * x[::2]).sum()),
    "its kernel's gradient": lambda x: jax.grad(lambda k: (blur(x, k) * x[::2]).sum())(
        X[None, None, :3, :3]
    ),
    "pooling": pool,
    "its gradient": jax.grad(lambda x: (pool(x) * x[::2, ::2]).sum()),
    "batched LAPACK": lambda x: jnp.linalg.svd(x.reshape(512, 8, 8), compute_uv=False),
    "loop": lambda x: lax.fori_loop(0, 3, lambda _, x: x + jnp.roll(x, 1, 0), x),
    "branch": lambda x: lax.cond(x.sum() > 0, lambda x: x[::-1], lambda x: -x, x),
}


def largest_array(text):
    shapes = re.findall(r"\w\[([\d,]+)\]", re.sub(r"sharding=.*", "", text))
    return max(math.prod(map(int, shape.split(","))) for shape in shapes)


@pytest.mark.parametrize("spec", [P(("a", "b")), P("b", "a")], ids=str)
@pytest.mark.parametrize("name", OPS)
def test_an_op_runs_on_pieces(name, spec):
    mesh = Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b"))
    x = jax.device_put(X, NamedSharding(mesh, spec))
    function = jax.jit(OPS[name])
    np.testing.assert_array_equal(function(x), function(X))

    # A result that the devices do not divide would have to be whole on each.
    total = jax.jit(lambda x: jnp.sin(OPS[name](x)).sum()).lower(x).compile()
    assert largest_array(total.as_text()) < X.size * 0.9
