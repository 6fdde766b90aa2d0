"""Factorisations in batches, in loops and in tiles, against SciPy, and LAPACK's threads."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax


def matrices(*shape, dtype=np.float64):
    parts = np.random.default_rng(0).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def factor(a):
    return (
        *jax.scipy.linalg.lu(a),
        jnp.linalg.inv(a),
        *jnp.linalg.qr(a),
        *jnp.linalg.svd(a),
        jnp.linalg.svd(a)[1],
        *jnp.linalg.eigh(a + a.conj().mT),
        jnp.linalg.eigvalsh(a @ a.conj().mT),
    )


def factor_in_scipy(a):
    return (
        *scipy.linalg.lu(a),
        scipy.linalg.inv(a),
        *scipy.linalg.qr(a),
        *scipy.linalg.svd(a),
        scipy.linalg.svdvals(a),
        *scipy.linalg.eigh(a + a.conj().T, driver="evd"),
        scipy.linalg.eigvalsh(a @ a.conj().T),
    )


@pytest.mark.parametrize(("order", "dtype"), [(3, np.float64), (7, np.complex128)])
@pytest.mark.parametrize("way", ["batch", "loop", "loop_of_batches"])
def test_small_matrices_get_lapacks_results(order, dtype, way):
    a = matrices(10, order, order, dtype=dtype)
    run = {
        "batch": jax.vmap(factor),
        "loop": lambda a: lax.map(factor, a),
        "loop_of_batches": lambda a: lax.map(factor, a, batch_size=5),
    }[way]
    expected = zip(*map(factor_in_scipy, a), strict=True)
    for got, want in zip(jax.jit(run)(a), expected, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_vectors_are_orthogonal_in_single_precision_even_for_a_low_rank(dtype):
    tall = matrices(20, 12, 12, dtype=dtype) * (np.arange(12) < np.arange(20)[:, None, None])
    a, identity = tall @ tall.conj().mT, np.broadcast_to(np.eye(12), tall.shape)
    u, s, vt = map(np.asarray, jnp.linalg.svd(tall))
    w, v = map(np.asarray, jnp.linalg.eigh(a))
    np.testing.assert_allclose(u * s[:, None] @ vt, tall, atol=2e-5)
    np.testing.assert_allclose(v * w[:, None] @ v.conj().mT, a, atol=2e-4)
    for vectors in (u, vt, v):
        np.testing.assert_allclose(vectors @ vectors.conj().mT, identity, atol=1e-5)


@pytest.mark.parametrize("order", [4, 6])
def test_iterations_converge_where_entries_span_the_range_of_floats(order):
    rng, a = np.random.default_rng(1), matrices(3000, order, order)
    a = np.tril(a * 10 ** rng.uniform(-30, 30, a.shape) * (rng.random(a.shape) < 0.6))
    a = (a + a.mT).astype(np.float32)
    values = np.linalg.eigvalsh(a.astype(np.float64))
    bound = 1e-5 * abs(values).max(1, keepdims=True)
    assert (abs(jnp.linalg.eigvalsh(a) - values) <= bound).all()
    assert (abs(jnp.linalg.svdvals(a)[:, ::-1] - np.sort(abs(values))) <= bound).all()


@pytest.mark.parametrize("shape", [(530, 520), (515, 800), (900, 75), (70, 1000)])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_a_large_matrix_is_factored_in_tiles(shape, dtype):
    a = matrices(*shape, dtype=dtype)
    permutation, lower, upper = jax.scipy.linalg.lu(a)
    np.testing.assert_allclose(permutation @ lower @ upper, a, atol=1e-11)
    assert abs(lower).max() <= (1 if dtype == np.float64 else 2**0.5)
    q, r = jnp.linalg.qr(a, "complete")
    np.testing.assert_allclose(q @ r, a, atol=1e-11)
    np.testing.assert_allclose(q @ q.conj().T, np.eye(len(q)), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("scale", [1, 1e-300])
def test_a_tall_svd_goes_through_the_triangular_factor(dtype, scale):
    a = matrices(600, 111, dtype=dtype)
    for is_full in (False, True):
        u, s, vt = jnp.linalg.svd(a * scale, full_matrices=is_full)
        np.testing.assert_allclose(u[:, :111] * (s / scale) @ vt, a, atol=1e-12)
        np.testing.assert_allclose(u.conj().T @ u, np.eye(u.shape[1]), atol=1e-12)
    np.testing.assert_allclose(jnp.linalg.svdvals(a * scale), s, rtol=1e-12)
    a[7, 7] = np.nan
    assert np.isnan(jnp.linalg.svdvals(a)).all()


THREADS = """
    import ctypes, hashlib, os, time
    import jax, jax.numpy as jnp, numpy as np, scipy.linalg.cython_lapack as lapack
    blas = ctypes.CDLL(lapack.__file__)
    blas.scipy_openblas_set_num_threads(3)

    def ticks_of_older_threads():
        stats = (open(f"/proc/self/task/{task}/stat").read() for task in older)
        return sum(int(stat.rpartition(")")[2].split()[11]) for stat in stats)

    older = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    while before := ticks_of_older_threads() + 1:  # until OpenBLAS's new threads stop spinning
        time.sleep(0.3)
        if ticks_of_older_threads() < before:
            break
    a = np.random.default_rng(0).standard_normal((600, 600), np.float32)
    la = jnp.linalg
    results = la.inv(a), la.qr(a), la.eigh(a), la.svd(a), la.eigh(a.reshape(100, 60, 60))
    data = b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(results))
    print(hashlib.sha256(data).hexdigest())
    print(blas.scipy_openblas_get_num_threads(), ticks_of_older_threads() < before)
"""


def test_lapack_uses_only_our_threads_and_leaves_the_hosts_setting(run_python):
    one, three = (run_python(THREADS, XLA_EXEC_THREADS=count) for count in (1, 3))
    assert one == three
    assert one.splitlines()[1] == "3 True"


def test_a_negative_pivot_counts_from_the_end():
    permutation = jax.lax.linalg.lu_pivots_to_permutation(np.int32([-1, 1]), 3)
    assert permutation.tolist() == [2, 1, 0]
