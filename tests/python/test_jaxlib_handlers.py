"""The custom calls for which jaxlib has a handler, and which we compile instead."""

import jax
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special


def digamma(x):
    """SciPy's own reflection loses digits beside the poles."""
    with np.errstate(divide="ignore"):
        reflected = special.digamma(1 - x) - np.pi / np.tan(np.pi * (x - np.round(x)))
    return np.where(x < 0, reflected, special.digamma(x))


REFERENCES = {"lgamma": special.gammaln, "digamma": digamma}

# The floats nearest to roots, where SciPy keeps no digits, and their values from 60-digit sums.
BESIDE_ROOTS = {
    "lgamma": {
        1.0000000000000002: -1.2816762426960008e-16,
        1.9999999999999998: -9.387698065543117e-17,
        -2.4570247382208006: 5.619192358950097e-17,
        -2.7476826467274127: 1.733509244024501e-16,
        -3.14358088834998: 1.6978655906121085e-15,
        -3.955294284858598: -4.14382750757705e-16,
        -6.001385294453155: -4.6433836942838004e-14,
    },
    "digamma": {
        1.4616321449683622: -9.241265521729427e-17,
        -0.5040830082644554: 7.289763902976895e-17,
        -1.5734984731623904: 1.5649788481838454e-16,
        -2.6107208684441447: -1.0720275936410002e-15,
        -10.708740838254144: 9.822169913611686e-15,
        -1000.8641588557814: 1.7752260239314121e-12,
    },
}


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64():
        yield


def call(target, result, *operands):
    shape = jax.ShapeDtypeStruct(result.shape, result.dtype)
    return np.asarray(jax.jit(jax.ffi.ffi_call(f"cpu_{target}_ffi", shape))(*operands))


def spread(dtype):
    random = np.random.default_rng(0)
    most = np.log10(np.finfo(dtype).max) - 3
    sizes = 10 ** random.uniform(-most, most, 2000)
    x = dtype([*random.uniform(-30, 30, 8000), *sizes, *-sizes, *np.arange(-60, 60) / 2])
    return x[(x > 0) | (x != np.round(x))]


@pytest.mark.parametrize("name", REFERENCES)
def test_f32_is_within_one_unit_even_beside_roots(name):
    roots = np.float32(list(BESIDE_ROOTS[name]))
    beside = roots + np.spacing(roots) * np.arange(-5, 6, dtype=np.float32)[:, None]
    x = np.concatenate([spread(np.float32), beside.ravel()])
    assert_allclose(call(name, x, x), REFERENCES[name](np.float64(x)), rtol=2**-23)


@pytest.mark.parametrize("name", REFERENCES)
def test_f64_is_as_good_as_scipy_can_tell(name):
    x = spread(np.float64)
    assert_allclose(call(name, x, x), REFERENCES[name](x), rtol=2e-15, atol=2e-14)


@pytest.mark.parametrize("name", REFERENCES)
def test_f64_keeps_its_digits_beside_roots(name):
    x, expected = np.array(list(BESIDE_ROOTS[name].items())).T
    assert_allclose(call(name, x, x), expected, rtol=2e-15)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_poles_and_limits(dtype):
    inf, nan = np.inf, np.nan
    x = dtype([0, -0.0, -1, -20, -1e30, inf, -inf, nan])
    assert_array_equal(call("lgamma", x, x), [inf] * 7 + [nan])
    assert_array_equal(call("digamma", x, x), [-inf, inf, nan, nan, nan, inf, nan, nan])
    x = dtype([1, 2, np.finfo(dtype).max])
    assert_array_equal(call("lgamma", x, x), [0, 0, inf])


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.complex128])
@pytest.mark.parametrize(("index", "columns"), [(np.int32, ()), (np.int64, (5,))])
@pytest.mark.parametrize(("density", "padding"), [(0, 0), (0.1, 0), (0.5, 3), (0.9, 2)])
def test_a_sparse_product_skips_empty_rows_and_padding(dtype, index, columns, density, padding):
    random = np.random.default_rng(0)
    dense = dtype(random.integers(1, 9, (12, 7)) * (random.random((12, 7)) < density))
    x = dtype(random.integers(-9, 9, (7, *columns)))
    matrix = scipy.sparse.csr_array(dense)
    values, places = (
        np.pad(a, (0, padding), "maximum") if padding else a for a in (matrix.data, matrix.indices)
    )
    product = call("csr_sparse_dense", dense @ x, values, index(matrix.indptr), index(places), x)
    assert_array_equal(product, dense @ x)
