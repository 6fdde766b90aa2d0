"""Products that the compiler joins with their neighbours, against NumPy in f64."""

import functools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def whole(*shape, seed=0):
    """Small whole numbers, so that any order of summing gives the same."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(np.float32)


def temporaries(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().memory_analysis().temp_size_in_bytes


def evaluated(function, *arguments):
    return jax.jit(function, compiler_options={"xla_exec_engine": "evaluator"})(*arguments)


def assert_all_close(actual, expected, tolerance):
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        assert_allclose(a, b, rtol=0, atol=tolerance * np.nanmax(np.abs(b[np.isfinite(b)])))


@pytest.mark.parametrize(
    ("precision", "inner", "expected"),
    [
        (None, None, 1.001),
        (None, "default", 1.001),
        ("bfloat16", None, 1),
        ("bfloat16", "highest", 1.001),
    ],
)
def test_operands_are_rounded_to_bfloat16_only_on_request(precision, inner, expected):
    def products(x, w):
        convolved = lax.conv(x[None], w.T[..., None], (1,), "VALID", precision=inner)
        return jnp.matmul(w.T, x, precision=inner), convolved[0]

    with jax.default_matmul_precision(precision):
        results = jax.jit(products)(
            np.full((32, 40), 1.001, np.float32), np.ones((32, 16), np.float32)
        )
    for result in results:
        assert result.dtype == np.float32
        assert_allclose(result, 32 * expected, rtol=1e-5)


# Groups and heads


def test_the_gradients_of_a_ragged_dot():
    x, w, seed = whole(300, 48), whole(6, 48, 80), whole(300, 80)
    sizes = np.int32([70, 0, 1, 129, 0, 90])  # the last ten rows are in no group
    y, pull_back = jax.vjp(lambda x, w: lax.ragged_dot(x, w, sizes), x, w)
    member = np.repeat(np.eye(7, 6, dtype=np.float32), [*sizes, 10], 0)
    assert_array_equal(y, np.einsum("mg,mk,gkn->mn", member, x, w, optimize=True))
    dx, dw = jax.jit(pull_back)(seed)
    assert_array_equal(dx, np.einsum("mg,mn,gkn->mk", member, seed, w, optimize=True))
    assert_array_equal(dw, np.einsum("mg,mk,mn->gkn", member, x, seed, optimize=True))


def test_a_language_models_head_does_not_store_its_logits():
    def loss(x, w, labels):
        return -jnp.take_along_axis(jax.nn.log_softmax(x @ w), labels[:, None], 1).mean()

    x, w, labels = normal(4096, 16), normal(16, 8192) / 4, np.arange(4096, dtype=np.int32)
    assert temporaries(jax.grad(loss), x, w, labels) < 4096 * 8192 * 4 / 4
    weights = np.exp(x[:64].astype(np.float64) @ w)
    expected = (weights / weights.sum(1, keepdims=True) - np.eye(64, 8192)) @ w.T / 4096
    assert_all_close(jax.jit(jax.grad(loss))(x, w, labels)[:64], expected, 1e-5)


# Streamed weights


def nibbles(xp, packed, scale):
    q = xp.concatenate([packed & 15, packed >> 4], -1).astype(np.int8) - 8
    return (q.astype(np.float32) * scale).reshape(len(packed), -1)


def interleaved_nibbles(xp, packed):
    q = xp.stack([(packed << 4) >> 4, packed >> 4], -1)
    return q.reshape(len(packed), -1).astype(np.float32)


def bytes_of(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def widen(xp, w):
    return w.astype(np.float32)


# The stored form of an n by k matrix, where k is a multiple of 32, and how to expand it.
FORMATS = {
    "bf16": (lambda n, k: [whole(n, k).astype(ml_dtypes.bfloat16)], widen),
    "f16": (lambda n, k: [whole(n, k).astype(np.float16)], widen),
    "f8": (lambda n, k: [whole(n, k).astype(ml_dtypes.float8_e4m3fn)], widen),
    "s4": (lambda n, k: [whole(n, k).astype(ml_dtypes.int4)], widen),
    "scale by row": (
        lambda n, k: [bytes_of(np.int8, n, k), whole(n, 1)],
        lambda xp, q, scale: q.astype(np.float32) * scale,
    ),
    "zero point": (
        lambda n, k: [bytes_of(np.uint8, n, k), whole(1, k)],
        lambda xp, q, zero: q.astype(np.float32) - zero,
    ),
    "nibbles": (lambda n, k: [bytes_of(np.uint8, n, k // 32, 16), whole(n, k // 32, 1)], nibbles),
    "interleaved nibbles": (lambda n, k: [bytes_of(np.int8, n, k // 2)], interleaved_nibbles),
    "gathered": (
        lambda n, k: [whole(40, k), bytes_of(np.int32, n) % 40],
        lambda xp, table, rows: table[rows],
    ),
}
SPELLINGS = {
    "x w.T": (lambda x, w: x @ w.T, 1),
    "w x.T": (lambda x, w: w @ x.T, 1),
    "x w": (lambda x, w: x @ w, 0),
    "w.T x.T": (lambda x, w: w.T @ x.T, 0),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_few_rows_times_packed_weights(name, spelling):
    (store, expand), (product, depth) = FORMATS[name], SPELLINGS[spelling]
    for rows, *shape in [(1, 517, 96), (2, 33, 1120), (3, 300, 160), (8, 131, 544), (9, 257, 64)]:
        stored, x = store(*shape), whole(rows, shape[depth])
        actual = jax.jit(lambda x, *stored: product(x, expand(jnp, *stored)))(x, *stored)
        assert_array_equal(actual, product(x, expand(np, *stored)), f"{rows} rows, {shape}")


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("name", ["bf16", "scale by row", "nibbles"])
def test_packed_weights_are_not_written_out(name, rows):
    store, expand = FORMATS[name]
    arguments = whole(rows, 1024), *store(1024, 1024)
    assert temporaries(lambda x, *w: x @ expand(jnp, *w).T, *arguments) < 1024 * 1024 // 4


@pytest.mark.parametrize("transposed", [False, True])
def test_a_streamed_product_stays_accurate_at_any_depth(transposed):
    x, w = np.full((2, 1 << 18), 0.1, np.float32), np.ones((1 << 18, 20), ml_dtypes.bfloat16)
    if transposed:
        actual = jax.jit(lambda x, w: x @ w.T)(x, np.ascontiguousarray(w.T))
    else:
        actual = jax.jit(jnp.matmul)(x, w)
    assert_allclose(actual, np.float64(x[0, 0]) * len(w), rtol=1e-5)


def test_batches_of_integer_products_stream():
    x, w = bytes_of(np.int8, 3, 2, 200), bytes_of(np.int8, 3, 200, 150)
    actual = jax.jit(functools.partial(jnp.matmul, preferred_element_type=np.int32))(x, w)
    assert_array_equal(actual, x.astype(np.int32) @ w)


# Dynamic slices


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32])
def test_a_dot_reads_a_dynamic_slice_with_its_starts_clamped(dtype):
    def product(x, w, i, j):
        starts = i, j, i
        part = lax.dynamic_slice(w, starts, (1, 90, 64), allow_negative_indices=False)
        return x @ part[0].T

    x, w = whole(20, 64), whole(5, 100, 67)
    assert temporaries(product, x, w, dtype(0), dtype(0)) < 90 * 64 * 4 + temporaries(
        lambda x, w: x @ w.T, x, w[0, :90, :64]
    )
    for i, j in np.array([(0, 0), (2, 7), (4, 10), (100, 11), (-1, -3)]).astype(dtype):
        a, b, c = np.clip([int(i), int(j), int(i)], 0, [4, 10, 3])
        assert_array_equal(jax.jit(product)(x, w, i, j), x @ w[a, b : b + 90, c : c + 64].T)


def test_a_dot_reads_a_slice_of_the_array_that_its_result_updates():
    def step(i, a):
        return a.at[i + 1].add(a[i] @ a[i + 1] % 3)

    a = whole(6, 40, 40)
    actual = jax.jit(lambda a: lax.fori_loop(0, 5, step, a))(a.copy())  # `a` changes below
    for i in range(5):
        a[i + 1] += a[i] @ a[i + 1] % 3
    assert_array_equal(actual, a)


# Strips


def by_hand(q, k, v, scores_to_weights=jax.nn.softmax):
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * 0.3
    return jnp.einsum("bhqk,bkhd->bqhd", scores_to_weights(scores), v)


def with_weights(function):
    return functools.partial(by_hand, scores_to_weights=function)


def distance(scores):
    return jnp.arange(scores.shape[-2])[:, None] - jnp.arange(scores.shape[-1])


ATTENTIONS = {
    "causal": functools.partial(jax.nn.dot_product_attention, is_causal=True),
    "window": functools.partial(jax.nn.dot_product_attention, local_window_size=(20, 3)),
    "grouped": lambda q, k, v: jax.nn.dot_product_attention(q, k[:, :, :1], v[:, :, :1]),
    "by hand": by_hand,
    "capped": with_weights(lambda s: jax.nn.softmax(5 * jnp.tanh(s / 5) - 0.01 * distance(s))),
    "over queries": with_weights(lambda s: jax.nn.softmax(s, axis=-2)),
    "sigmoid": with_weights(jax.nn.sigmoid),
    "both ways": with_weights(lambda s: jax.nn.softmax(s, -1) * jax.nn.softmax(s, -2)),
    "symmetric": with_weights(lambda s: jax.nn.softmax(s + s.swapaxes(-1, -2))),
}


def gradient_of(attend):
    return jax.value_and_grad(lambda *qkv: jnp.square(attend(*qkv)).mean(), (0, 1, 2))


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_and_its_gradient_match_the_evaluator(name):
    qkv = [normal(1, 384, 2, 8, seed=seed) for seed in range(3)]
    for function in ATTENTIONS[name], gradient_of(ATTENTIONS[name]):
        assert_all_close(jax.jit(function)(*qkv), evaluated(function, *qkv), 1e-5)


def test_masked_rows_and_infinities_give_what_the_evaluator_gives():
    attend = with_weights(lambda s: jax.nn.softmax(jnp.where(distance(s) > 2, s, -np.inf)))
    q, k, v = (normal(1, 384, 2, 8, seed=seed) for seed in range(3))
    q[0, 100, 0, 0], v[0, 200, 1, 1] = np.nan, np.inf
    actual = jax.jit(attend)(q, k, v)
    assert np.isnan(actual[0, :3]).all()
    assert_all_close(actual, evaluated(attend, q, k, v), 1e-5)


@pytest.mark.parametrize("name", ["causal", "by hand"])
def test_long_attention_stores_no_square(name):
    qkv = [jax.ShapeDtypeStruct((1, 8192, 9, 64), np.float32)] * 3
    for function in ATTENTIONS[name], gradient_of(ATTENTIONS[name]):
        assert temporaries(function, *qkv) < 256 << 20


@pytest.mark.parametrize("depth", [8, 40])
def test_scores_that_are_computed_again_have_the_same_bits(depth):
    def count_maxima(q, k, bias):
        scores = q @ k.T * 0.3 + bias
        top = scores.max(1)
        return (scores == lax.optimization_barrier(top[::-1])[::-1, None]).sum(1)

    arguments = normal(8192, depth), normal(8448, depth), normal(8448)
    assert temporaries(count_maxima, *arguments) < 8192 * 8448 * 4
    assert jax.jit(count_maxima)(*arguments).min() == 1


def test_a_gradient_that_computes_its_strips_again():
    qkv = [normal(1, 2048, 16, 8, seed=seed) for seed in range(3)]
    function = jax.jit(jax.grad(lambda *qkv: jnp.square(by_hand(*qkv)).sum(), (0, 1, 2)))
    assert temporaries(function, *qkv) < 16 * 2048 * 2048
    # One head alone is small enough to be stored.
    last = function(*(x[:, :, -1:] for x in qkv))
    assert_all_close([x[:, :, -1:] for x in function(*qkv)], list(last), 1e-5)


def test_a_programs_own_claim_of_independent_trips_is_not_trusted(xla_host, monkeypatch):
    monkeypatch.setenv("XLA_EXEC_THREADS", "2")
    program = b"""HloModule m
    more {
      s = (f32[1000], s64[]) parameter(0)
      i = s64[] get-tuple-element(s), index=1
      n = s64[] constant(1000)
      ROOT c = pred[] compare(i, n), direction=LT
    }
    step {
      s = (f32[1000], s64[]) parameter(0)
      a = f32[1000] get-tuple-element(s), index=0
      i = s64[] get-tuple-element(s), index=1
      v = f32[1] constant({7})
      b = f32[1000] dynamic-update-slice(a, v, i)
      one = s64[] constant(1)
      j = s64[] add(i, one)
      ROOT t = (f32[1000], s64[]) tuple(b, j)
    }
    ENTRY main {
      a = f32[1000] parameter(0)
      zero = s64[] constant(0)
      s = (f32[1000], s64[]) tuple(a, zero)
      w = (f32[1000], s64[]) while(s), condition=more, body=step, independent_trips=8
      ROOT r = f32[1000] get-tuple-element(w), index=0
    }"""
    (result,) = xla_host(program, np.zeros(1000, np.float32))
    assert_array_equal(result, 7)


def test_results_do_not_depend_on_the_threads(run_python, request):
    script = f"""
        import hashlib, sys
        sys.path.insert(0, "{request.path.parent}")
        from test_products import *

        def show(function, *arguments):
            results = jax.tree.leaves(jax.jit(function)(*arguments))
            print(hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in results)).hexdigest())

        for heads in 2, 3, 8:
            qkv = [normal(1, 512, heads, 16, seed=seed) for seed in range(3)]
            show(by_hand, *qkv)
            show(gradient_of(ATTENTIONS["causal"]), *qkv)
        w = normal(1100, 1100).astype(ml_dtypes.bfloat16)
        show(lambda x, w: (x @ w, x @ w.T), normal(3, 1100), w)
    """
    one, two, eight = (run_python(script, XLA_EXEC_THREADS=count) for count in (1, 2, 8))
    assert one.count("\n") == 7
    assert one == two == eight
