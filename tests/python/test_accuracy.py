"""A value is one number, and no fold loses accuracy with its length."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def test_softmax_of_a_scaled_row_that_is_all_masked():
    mask = np.arange(64)[:, None] != np.ones(128)
    y = jax.jit(lambda x: jax.nn.softmax(jnp.where(mask, x, -1e30) * 32**-0.5))(normal(0, 64, 128))
    np.testing.assert_allclose(y[1], 1 / 128, rtol=1e-6)


def test_softmax_whose_maximum_comes_from_an_earlier_program():
    x = np.full((4, 128), -1e30, np.float32)
    top = jax.jit(lambda x: (x * 32**-0.5).max(1, keepdims=True))(x)
    np.testing.assert_array_equal(jax.jit(lambda x, top: jnp.exp(x * 32**-0.5 - top))(x, top), 1)


def test_barrier_keeps_a_product_rounded():
    a, b = normal(0, 100), normal(1, 100)
    assert not jax.jit(lambda a, b, c: lax.optimization_barrier(a * b) - c)(a, b, a * b).any()


@pytest.mark.parametrize("seed", range(30))
def test_gradient_of_a_maximum_picks_one_element_of_each_row(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 70), rng.integers(2, 200)
    steps = rng.integers(0, 5, rng.integers(1, 5))
    best = [lambda y: y.max(1), lambda y: lax.top_k(y, 1)[0], lambda y: -(-y).min(1)][seed % 3]

    def loss(offset, x, w):
        y, others = x * w, 0
        for step in steps:
            others += jnp.sum(y * y)
            y = [y + w, y * w, x - y, y * 0.3 + x, y / 4][step]
        return best(y + offset).sum() + others

    x, w = normal(seed, rows, columns), normal(seed + 1, columns)
    picked = jax.jit(jax.grad(loss, (0, 2)))(np.zeros_like(x), x, w)[0]
    np.testing.assert_array_equal(picked.sum(1), 1)


def reduction(op, initial):
    return lambda x, axis: lax.reduce(x, np.array(initial, x.dtype), op, [axis])


def window(op, initial):
    def fold(x, axis):
        sizes = [x.shape[d] - 1 if d == axis else 1 for d in range(x.ndim)]
        y = lax.reduce_window(x, np.array(initial, x.dtype), op, sizes, [1] * x.ndim, "VALID")
        return op(y.take(0, axis), x.take(-1, axis))

    return fold


def two_sums(x, axis):
    zero = np.zeros((), x.dtype)
    return lax.reduce((x, -x), (zero, zero), lambda a, b: (a[0] + b[0], a[1] + b[1]), [axis])[0]


def times(x, n):
    return x * n


def log_times(x, n):
    return x + np.log(n)


# Each is given with what it makes of n copies of x, on which rounding errors all lean one way.
FOLDS = {
    "sum": (reduction(lax.add, 0), times),
    "cumsum": (lax.cumsum, times),
    "window_sum": (window(lax.add, 0), times),
    "two_sums": (two_sums, times),
    "norm": (reduction(lambda a, b: jnp.sqrt(a * a + b * b), 0), lambda x, n: x * np.sqrt(n)),
    "logsumexp": (reduction(jnp.logaddexp, -np.inf), log_times),
    "cumlogsumexp": (lax.cumlogsumexp, log_times),
    "window_logsumexp": (window(jnp.logaddexp, -np.inf), log_times),
    "product": (lambda x, axis: jnp.prod(1 + x / 1024, axis), None),
    "cumprod": (lambda x, axis: lax.cumprod(1 + x / 1024, axis), None),
}
TYPES = ["bfloat16", "float16", "float32", "float64", "complex64", "complex128"]


def applies(name, dtype):
    """A product or a window with its own reducer has nothing wider than f64 to turn to."""
    if dtype in ("float64", "complex128") and ("prod" in name or name == "window_logsumexp"):
        return False
    return not (dtype.startswith("complex") and "logsumexp" in name)


@pytest.mark.parametrize(("name", "dtype"), [(n, t) for n in FOLDS for t in TYPES if applies(n, t)])
def test_a_long_fold_is_as_accurate_as_a_short_one(name, dtype):
    fold, of_copies = FOLDS[name]
    exact = np.clongdouble if dtype.startswith("complex") else np.longdouble
    for shape, axis in [((1, 100_003), 1), ((20, 3000), 1), ((500, 40), 0)]:
        x = np.full(shape, 0.1 + 0.3j if exact is np.clongdouble else 0.1, jnp.dtype(dtype))
        with jax.enable_x64(True):
            got = np.asarray(jax.jit(fold, static_argnums=1)(x, axis))
        length = np.longdouble(shape[axis])
        n = np.expand_dims(np.arange(length) + 1, 1 - axis) if "cum" in name else length
        element = x[:1, :1] if of_copies else (1 + x[:1, :1] / 1024).astype(x.dtype)
        element = exact(element.item())
        want = of_copies(element, n) if of_copies else element**n
        error = np.abs(got.astype(np.complex128) - want) / np.maximum(np.abs(want), 0.1)
        assert error.max() <= 4 * float(jnp.finfo(x.dtype).eps), shape


@pytest.mark.parametrize("engine", ["compiled", "evaluator"])
def test_a_constant_fold_does_not_stall(engine):
    f = jax.jit(
        lambda: lax.cumlogsumexp(jnp.zeros(300, jnp.bfloat16)),
        compiler_options={"xla_exec_engine": engine},
    )
    assert float(f()[-1]) == pytest.approx(np.log(300), rel=2**-8)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_sums_keep_infinities_signed_zeros_and_order(dtype):
    x = np.random.default_rng(0).exponential(size=5000) ** 8
    with jax.enable_x64(True):
        for fold in (jnp.cumsum, lambda x: jnp.sum(x, keepdims=True)):
            y = x.astype(dtype)
            assert (np.diff(fold(y)) >= 0).all()
            y[100] = np.inf
            assert fold(y)[-1] == np.inf
            y[3000] = -np.inf
            assert np.isnan(fold(y)[-1])
        zeros = np.full((300, 40), -0.0, dtype)
        assert np.signbit(jax.jit(lambda x: lax.reduce(x, x[0, 0], lax.add, [0]))(zeros)).all()


def test_a_reducer_that_is_not_associative_is_applied_in_order():
    x = normal(0, 4, 256)
    energy = lax.reduce_window(x, 0.0, lambda a, b: a + b * b, (1, 64), (1, 64), "VALID")
    np.testing.assert_allclose(energy, (x * x).reshape(4, 4, 64).sum(2), rtol=1e-6)
