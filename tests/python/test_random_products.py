"""Random producers and consumers around products, at sizes that are streamed or cut into strips.

The evaluator is the reference. PRODUCT_SEEDS sets how many programs of each kind are tried.
"""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

SEEDS = range(int(os.environ.get("PRODUCT_SEEDS", "20")))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def whole(rng, shape, dtype=np.float32):
    """Every op below keeps numbers whole and small, so any order of summing gives the same."""
    return rng.integers(-2, 3, shape).astype(dtype)


def some_of(rng, shape):
    """An array that broadcasts to `shape`."""
    return whole(rng, [pick(rng, 1, size) for size in shape])


def check(program, seed):
    """`program` draws its ops and its inputs at random. Each input becomes an argument."""
    inputs = []

    def keep(array):
        inputs.append(array)
        return jnp.asarray(array)

    def run(*arguments):
        remaining = iter(arguments)
        return program(np.random.default_rng(seed), lambda _: next(remaining))

    jax.eval_shape(lambda: program(np.random.default_rng(seed), keep))
    expected = jax.jit(run, compiler_options={"xla_exec_engine": "evaluator"})(*inputs)
    for a, b in zip(jax.jit(run)(*inputs), expected, strict=True):
        assert_array_equal(a, b)


def operand(rng, given, shape, dtype, steps):
    """An array of this shape, made from stored ones by so many random steps."""
    if steps == 0:
        return given(whole(rng, shape, dtype)).astype(np.float32)
    axis = int(rng.integers(len(shape)))

    def source(shape):
        return operand(rng, given, tuple(shape), dtype, steps - 1)

    def resized(size):
        return source((*shape[:axis], size, *shape[axis + 1 :]))

    size, order = shape[axis], rng.permutation(len(shape))
    return pick(
        rng,
        lambda: source(shape) * given(some_of(rng, shape)),
        lambda: source(shape) - given(some_of(rng, shape)),
        lambda: source([shape[d] for d in order]).transpose(np.argsort(order)),
        lambda: source(shape[::-1]).reshape(shape),
        lambda: jnp.flip(source(shape), axis),
        lambda: source((3, *shape))[given(np.int32(rng.integers(-1, 5)))],
        lambda: lax.dynamic_slice_in_dim(resized(size + 5), given(np.int32(3)), size, axis),
        lambda: lax.slice_in_dim(resized(2 * size), 1, None, 2, axis),
        lambda: jnp.take(resized(7), given(rng.integers(0, 7, size, np.int32)), axis, mode="clip"),
        lambda: jnp.concatenate([resized(size // 2), resized(size - size // 2)], axis),
    )()


def few_rows(rng, given):
    batch, rows = pick(rng, 1, 1, 2, 3), int(rng.integers(1, 11))
    depth, columns = rng.permutation([int(rng.integers(3, 300)), int(rng.integers(100, 1500))])
    dtype = pick(rng, np.float32, jnp.bfloat16, np.float16, np.int8, np.int8, np.int16)
    x = operand(rng, given, (batch, rows, depth), np.float32, rng.integers(2))
    w = operand(rng, given, (batch, depth, columns), dtype, rng.integers(4))
    y = pick(rng, lambda: x @ w, lambda: w.swapaxes(1, 2) @ x.swapaxes(1, 2))()
    other = given(some_of(rng, y.shape))
    return pick(rng, [y], [y + other], [jnp.maximum(y * other, 0)], [y.max(-1), y], [y, w.sum(1)])


def consume(rng, given, web):
    """Another array of a web, and what leaves the web at this step."""
    axis = int(rng.integers(web.ndim))
    small = jnp.clip(web, -2, 2)

    def contract():
        kept = [d for d in range(web.ndim) if d != axis and rng.random() < 0.3]
        other = given(whole(rng, [*(web.shape[d] for d in kept), web.shape[axis], 3]))
        return lax.dot_general(small, other, (([axis], [len(kept)]), (kept, range(len(kept)))))

    def mask():
        rows, columns = (lax.broadcasted_iota(np.int32, web.shape, web.ndim - d) for d in (1, 2))
        return jnp.where(rows <= columns, web, -3)

    def halve():
        if web.shape[axis] % 2 or web.ndim > 4:
            return web
        return web.reshape(*web.shape[:axis], 2, -1, *web.shape[axis + 1 :])

    return pick(
        rng,
        lambda: (small * given(some_of(rng, web.shape)), []),
        lambda: (web - web.max(axis, keepdims=True), []),
        lambda: (small + small.sum(axis, keepdims=True) % 3, []),
        lambda: (small - jnp.clip(small.sum(), -1, 1), []),
        lambda: (small + contract().max() % 2, []),
        lambda: (mask(), []),
        lambda: (halve(), []),
        lambda: (web.transpose(rng.permutation(web.ndim)), []),
        lambda: (web, [contract()]),
        lambda: (web, [contract()]),
        lambda: (web, [web.min(axis)]),
        lambda: (web, [web.argmax(axis)]),
    )()


def web(rng, given):
    batch, depth = pick(rng, 1, 2, 3, 6), pick(rng, 8, 9, 16)
    rows = pick(rng, 192, 256, 250, 331, 512)
    columns = (1 << 18) // (batch * rows) + pick(rng, 2, 32, 63)
    q = operand(rng, given, (batch, rows, depth), np.float32, rng.integers(2))
    k = operand(rng, given, (batch, depth, columns), np.float32, rng.integers(2))
    array, results = q @ k, []
    for _ in range(rng.integers(1, 6)):
        array, leaving = consume(rng, given, array)
        results += leaving
    return [*results, array.max(int(rng.integers(array.ndim)))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_product_of_few_rows(seed):
    check(few_rows, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_web(seed):
    check(web, seed)
