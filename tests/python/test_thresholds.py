"""Each fast path one element below, at and above the size where it starts, against NumPy.

The sizes are the powers of two, which cover lanes, tiles and limits in bytes, and every number that
the code of the path names in an enum. So a new threshold is tried without a change here.
"""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from declarations import PLUGIN
from jax import lax
from numpy.testing import assert_allclose

FUSION = ["fusion/*", "emit/*", "cpu/fused/*", "plan/buffer_assignment*"]
LOOPS = ["passes/loops/*", "hlo/build/loops*", "cpu/fused/loop*", "plan/*"]
MATRICES = ["cpu/product/**/*", "cpu/routines/*"]
MATRICES += ["passes/expand/triangular*"]
TRIANGLES = ["cpu/routines/triangular/*", "passes/expand/triangular*"]


def read_sources(pattern):
    paths = [path for path in PLUGIN.glob(pattern) if path.suffix in (".c", ".h")]
    assert paths, f"no source is at {pattern}: if it moved, its thresholds are not being tried"
    return "".join(path.read_text() for path in paths)


def sizes(sources, largest):
    text = "".join(map(read_sources, sources))
    named = re.findall(r"\b[A-Z_]+ = (\d+)(?: << (\d+))?", text)
    assert named, sources
    starts = {int(n) << int(shift or 0) for n, shift in named} | {2**k for k in range(20)}
    return sorted({n + step for n in starts if 2 <= n <= largest for step in (-1, 0, 1)})


def numbers(*shape):
    """Small whole numbers, so that any order of summing gives the same."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def triangle(n):
    return np.tril(numbers(n, n)) / np.float32(4 * n) + 2 * np.eye(n, dtype=np.float32)


def both(function):
    return lambda *x: function(jnp, *x), lambda *x: function(np, *x)


def running_sum(x):
    return lax.scan(lambda total, row: (total + row, total + row), 0 * x[0], x)[1]


def set_row(x, row):
    return np.concatenate([x[:1], row[None], x[2:]])


def correlate(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2], axis=2)
    return np.einsum("nixk,oik->nox", windows, w)


CONVOLVE = (lambda x, w: lax.conv(x, w, (1,), "VALID"), correlate)

# Where the path's code is, the largest size, the inputs of a size, our function and NumPy's.
PATHS = {
    "map": (FUSION, 2**17, lambda n: [numbers(n)], *both(lambda xp, x: x[::-1] * x + 1)),
    "sum": (FUSION, 2**17, lambda n: [numbers(n)], jnp.sum, np.sum),
    "row sums": (FUSION, 2**15, lambda n: [numbers(5, n)], *both(lambda xp, x: x.sum(1))),
    "column sums": (FUSION, 2**12, lambda n: [numbers(n, 19)], *both(lambda xp, x: x.sum(0))),
    "argmax": (FUSION, 2**15, lambda n: [numbers(2, n)], *both(lambda xp, x: x.argmax(1))),
    "row chain": (
        FUSION,
        2**16,
        lambda n: [numbers(4, n)],
        *both(lambda xp, x: x - x.max(1, keepdims=True)),
    ),
    "transpose": (FUSION, 2**10, lambda n: [numbers(n, 33)], *both(lambda xp, x: x.T + 1)),
    "stride": (FUSION, 2**5, lambda n: [numbers(40 * n), n], *both(lambda xp, x, n: x[::n] + 1)),
    "concatenate": (
        [*FUSION, "passes/simplify/join*"],
        2**5,
        lambda n: list(numbers(n, 3)),
        *both(lambda xp, *parts: xp.concatenate(parts) + 1),
    ),
    "cumsum": (FUSION, 2**14, lambda n: [numbers(n)], jnp.cumsum, np.cumsum),
    "window": (
        FUSION,
        2**6,
        lambda n: [numbers(100), n],
        lambda x, n: lax.reduce_window(x, 0.0, lax.add, (n,), (1,), "VALID"),
        lambda x, n: np.convolve(x, np.ones(n), "valid"),
    ),
    "update": (
        FUSION,
        2**10,
        lambda n: [numbers(3, n), numbers(n), np.int32(1)],
        lambda x, row, i: lax.dynamic_update_index_in_dim(x, row, i, 0),
        lambda x, row, i: set_row(x, row),
    ),
    "branch": (
        LOOPS,
        2**10,
        lambda n: [numbers(n), np.True_],
        lambda x, p: lax.cond(p, lambda x: x[::-1], lambda x: x, x),
        lambda x, p: x[::-1],
    ),
    "loop trips": (LOOPS, 2**6, lambda n: [numbers(n, 2)], running_sum, lambda x: x.cumsum(0)),
    "loop state": (LOOPS, 2**13, lambda n: [numbers(20, n)], running_sum, lambda x: x.cumsum(0)),
    "product rows": (MATRICES, 2**9, lambda n: [numbers(n, 21), numbers(21, 70)], lax.dot, np.dot),
    "product depth": (MATRICES, 2**11, lambda n: [numbers(9, n), numbers(n, 70)], lax.dot, np.dot),
    "product width": (MATRICES, 2**10, lambda n: [numbers(9, 21), numbers(21, n)], lax.dot, np.dot),
    "square product": (MATRICES, 2**8, lambda n: [numbers(n, n)] * 2, lax.dot, np.dot),
    "matrix by vector": (MATRICES, 2**9, lambda n: [numbers(n, n), numbers(n)], lax.dot, np.dot),
    "streamed depth": (
        FUSION,
        2**15,
        lambda n: [numbers(2, n), numbers(19, n).astype(np.int8)],
        *both(lambda xp, x, w: x @ w.T),
    ),
    "streamed across": (
        FUSION,
        2**10,
        lambda n: [numbers(2, n), numbers(n, 300).astype(np.int8)],
        *both(lambda xp, x, w: x @ w),
    ),
    "joined products": (
        ["passes/join_products*"],
        2**8,
        lambda n: [numbers(n, 1024), *numbers(2, 1024)],
        *both(lambda xp, a, x, y: a @ x - 2 * (y @ a.T)),
    ),
    "strips": (
        ["passes/strips/*"],
        2**9,
        lambda n: [numbers(2, 520, n), numbers(2, n, 512), numbers(2, 512, 3)],
        *both(lambda xp, q, k, v: xp.maximum(q @ k, 0) @ v),
    ),
    "channels": (MATRICES, 2**7, lambda n: [numbers(2, n, 9), numbers(n, n, 3)], *CONVOLVE),
    "positions": (MATRICES, 2**9, lambda n: [numbers(2, 3, n + 2), numbers(5, 3, 3)], *CONVOLVE),
    "cholesky": (
        TRIANGLES,
        2**7,
        lambda n: [triangle(n) @ triangle(n).T],
        jnp.linalg.cholesky,
        np.linalg.cholesky,
    ),
    "triangular solve": (
        TRIANGLES,
        2**8,
        lambda n: [triangle(n), numbers(n, n)],
        lambda a, b: lax.linalg.triangular_solve(a, b, left_side=True, lower=True),
        lambda a, b: scipy.linalg.solve_triangular(a, b, lower=True),
    ),
    "sort": (["cpu/routines/sort/*"], 2**13, lambda n: [numbers(n)], lax.sort, np.sort),
    "argsort": (
        ["cpu/routines/sort/*"],
        2**13,
        lambda n: [numbers(2, n)],
        *both(lambda xp, x: xp.argsort(x, stable=True)),
    ),
    "top k": (
        ["cpu/routines/sort/*"],
        2**11,
        lambda n: [numbers(3000), n],
        lambda x, k: lax.top_k(x, k)[1],
        lambda x, k: np.argsort(-x, stable=True)[:k],
    ),
    "fft": (
        ["cpu/routines/fft/*"],
        2**14,
        lambda n: [numbers(n) * (1 + 2j)],
        jnp.fft.fft,
        np.fft.fft,
    ),
    "real fft": (
        ["cpu/routines/fft/*"],
        2**14,
        lambda n: [numbers(2, n)],
        jnp.fft.rfft,
        np.fft.rfft,
    ),
}
INEXACT = ["cholesky", "triangular solve", "fft", "real fft"]


@pytest.mark.parametrize("name", PATHS)
def test_a_path_is_right_on_both_sides_of_each_threshold(name):
    sources, largest, inputs_of, function, reference = PATHS[name]
    for size in sizes(sources, largest):
        inputs = inputs_of(size)
        static = [i for i, x in enumerate(inputs) if isinstance(x, int)]
        expected = reference(*inputs)
        bound = 1e-5 * np.abs(expected).max() if name in INEXACT else 0
        actual = jax.jit(function, static_argnums=static)(*inputs)
        assert_allclose(actual, expected, rtol=0, atol=bound, err_msg=f"at size {size}")
