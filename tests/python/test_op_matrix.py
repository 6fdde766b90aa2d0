"""Every op in every element type, against XLA:CPU. Each type's ops share one program."""

import functools
import inspect
import re

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax


def words(text):
    return text.split()


TYPES = [
    np.dtype(getattr(ml_dtypes, name, name))
    for name in words("""
    bool int2 int4 int8 int16 int32 int64 uint2 uint4 uint8 uint16 uint32 uint64
    float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz
    float8_e5m2 float8_e5m2fnuz float8_e8m0fnu bfloat16 float16 float32 float64
    complex64 complex128
    """)
]

# These must give XLA's bits, but for the sign and payload of a NaN.
EXACT_UNARY = words("""abs neg sign floor ceil round is_finite bitwise_not clz population_count
    real imag conj sqrt""")
EXACT_BINARY = words("""add sub mul div rem max min eq ne lt le gt ge bitwise_and bitwise_or
    bitwise_xor shift_left shift_right_logical shift_right_arithmetic complex""")
APPROXIMATE_UNARY = words("""exp expm1 log log1p logistic rsqrt cbrt sin cos tan tanh erf
    asin acos sinh cosh asinh acosh atanh""")
APPROXIMATE_BINARY = ["pow", "atan2"]


NARROW_INTEGERS = ["int2", "int4", "uint2", "uint4"]
COMPLEX = ["complex64", "complex128"]

# Where XLA:CPU is no reference: a pattern of op names, and the types.
NO_REFERENCE = [
    # It fails to compile these.
    ("top_k|argmax", [*NARROW_INTEGERS, "float4_e2m1fn"]),
    ("argmax", COMPLEX),
    ("complex|conj", ["bfloat16", "float16"]),
    ("argsort|dot|convolution", ["int2", "uint2"]),
    # It leaves them unsorted, and writes past the end of its array.
    ("sort", ["int2", "uint2"]),
    # It counts the bits of the byte that it widens to.
    ("population_count", ["int2", "int4"]),
    # It takes the type's largest number, 6, for an infinity.
    ("convert_u?int.*", ["float4_e2m1fn"]),
    # It expands them into steps that the type cannot hold.
    ("asin|asinh|atanh", ["float8_e8m0fnu"]),
    # It rounds to zero in f32 first, which this type lacks.
    ("convert_float8_e8m0fnu", ["float64"]),
    # It orders by the real part alone.
    ("clamp", COMPLEX),
]


def has_reference(name, dtype):
    if (name, dtype.name) == ("scatter_add", "float8_e8m0fnu"):
        # Even 1 + 2 rounds, so the sum depends on its order, which a GPU does not keep.
        return jax.default_backend() != "xla_exec_gpu"
    return not any(re.fullmatch(ops, name) and dtype.name in types for ops, types in NO_REFERENCE)


def is_complex(dtype):
    return jnp.issubdtype(dtype, jnp.complexfloating)


def is_inexact(dtype):
    return jnp.issubdtype(dtype, jnp.inexact)


def edge_values(dtype):
    """A few dozen values where mistakes are made. No float is subnormal in f32 or f64."""
    if dtype == np.bool_:
        return np.array([False, True])
    if is_complex(dtype):
        # No -0: on a branch cut, XLA ignores the sign that IEEE 754 and we go by.
        parts = [0, 1, -1, 0.3, -2.5, 1e-5, 11]
        return np.array([complex(a, b) for a in parts for b in parts], dtype)
    if is_inexact(dtype):
        info = ml_dtypes.finfo(dtype)
        sizes = [0, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 7, 1e-4, 80, 200, 7e4, 3e9, 1e19, np.inf]
        sizes += [float(info.max), 4 * float(info.smallest_normal)]
        return np.array([*sizes, *np.negative(sizes), np.nan]).astype(dtype)
    info = ml_dtypes.iinfo(dtype)
    values = {0, 1, 2, 3, 5, -1, -2, -7, info.bits - 1, info.bits, info.bits + 1, 2**24 + 1}
    values |= {info.min, info.min + 1, info.max - 1, info.max, info.max // 2 + 1, info.max // 3}
    return np.array(sorted(v for v in values if info.min <= v <= info.max), dtype)


def inputs(dtype):
    """`x` and `y` pair all the edge values. Sums and products of `m` are exact."""
    edges = edge_values(dtype)
    others = edges[::5] if is_complex(dtype) else edges
    every = edges
    if dtype.itemsize == 1 and dtype != np.bool_:
        bits = (ml_dtypes.finfo if is_inexact(dtype) else ml_dtypes.iinfo)(dtype).bits
        first = dtype.name == "float8_e8m0fnu"  # its least value is subnormal in f32
        every = np.arange(first, 2**bits, dtype=np.uint8).view(dtype)
    rng = np.random.default_rng(0)
    m = (
        rng.integers(1, 3, (4, 6))
        if dtype.name == "float8_e8m0fnu"
        else rng.integers(-1, 2, (4, 6))
    )
    if is_complex(dtype):
        m = m + 1j * rng.integers(-1, 2, (4, 6))
    return {
        "every": every,
        "x": np.repeat(edges, len(others)),
        "y": np.tile(others, len(edges)),
        "e": np.resize(rng.permutation(edges), (6, 7)),
        "m": m.astype(dtype),
        "i": np.array([3, 0, 9, 2], np.int32),
    }


def schur_without_phases(matrix):
    """LAPACKs differ in the phase that they give each Schur vector."""
    form, vectors = jax.scipy.linalg.schur(matrix)
    return jnp.stack([abs(form), vectors @ form @ vectors.conj().T])


def atan2_off_the_cuts(x, y):
    return lax.atan2(x + (0.21 + 0.13j), y + (0.17 + 0.36j))


def pow_within_a_few_turns(x, y):
    """The error in the angle, on either side, grows with the angle."""
    return lax.pow(x, y / 4)


def convolve(m):
    return lax.conv_general_dilated(
        m.reshape(1, 2, 3, 4), m[:2, :4].reshape(2, 1, 2, 2), (1, 2), "SAME", feature_group_count=2
    )


def positive_definite(m):
    return m @ m.conj().T + 4 * jnp.eye(4, dtype=m.dtype)


def pool_gradient(m):
    def pool(m):
        return lax.reduce_window(m, np.array(-np.inf, m.dtype), lax.max, (2, 2), (2, 2), "VALID")

    return jax.vjp(pool, m)[1](m[:2, :3])[0]


def swapping_loop(e, i):
    def step(k, pair):
        return pair[1], lax.dynamic_update_slice(pair[0], pair[1][:1], (k, k - k))

    return lax.fori_loop(i[1], i[0], step, (e, e[::-1]))[0]


# Each takes the inputs that its parameters name.
STRUCTURAL = {
    "broadcast": lambda e: lax.broadcast_in_dim(e, (6, 2, 7), (0, 2)),
    "transpose": lambda e: e.T.reshape(21, 2),
    "slice": lambda e: lax.rev(lax.slice(e, (1, 0), (6, 7), (2, 3)), (1,)),
    "pad": lambda e: lax.pad(e, e[1, 1], ((1, -1, 1), (0, 2, 0))),
    "concatenate": lambda e: lax.concatenate([e, e[:, :2]], 1),
    "iota": lambda m: lax.broadcasted_iota(m.dtype, (2, 19), 1),
    "dynamic_slice": lambda e, i: lax.dynamic_slice(e, (i[2], i[3]), (2, 3)),
    "dynamic_update_slice": lambda e, m, i: lax.dynamic_update_slice(e, m, (i[2], i[1])),
    "gather": lambda e, i: e.at[i].get(mode="clip"),
    "scatter": lambda e, i: e.at[i].set(e[:4], mode="drop"),
    "scatter_add": lambda m, i: m.at[i // 3].add(m, mode="drop"),
    "select": lambda e: lax.select(lax.broadcasted_iota(np.int32, e.shape, 1) > 2, e, e[::-1]),
    "clamp": lambda m: lax.clamp(m[0, 0], m, m[::-1]),
    "reduce_sum": lambda m: lax.reduce_sum(m, (0,)),
    "reduce_prod": lambda m: lax.reduce_prod(m, (0,)),
    "reduce_max": lambda e: lax.reduce_max(e, (1,)),
    "reduce_min": lambda e: lax.reduce_min(e, (0,)),
    "reduce_or": lambda e: lax.reduce_or(e, (1,)),
    "argmax": lambda e: lax.argmax(e, 1, np.int32),
    "cumsum": lambda m: lax.cumsum(m, 0),
    "cummax": lambda m: lax.cummax(m, 1, reverse=True),
    "reduce_window": lambda m: lax.reduce_window(m, m[0, 0], lax.max, (2, 3), (2, 1), "VALID"),
    "sort": lambda e: lax.sort(e, 1),
    "argsort": lambda e: jnp.argsort(e, 0),
    "top_k": lambda e: lax.top_k(e, 3)[1],
    "dot": lambda m: lax.dot(m[:, :3], m[:3]),
    "convolution": convolve,
    "while": swapping_loop,
    "cond": lambda e, i: lax.cond(i[0] > 2, lambda e: e[::-1], lambda e: e, e),
    "switch": lambda e, i: lax.switch(i[3], [lambda e, k=k: e[k] for k in range(4)], e),
    "barrier": lambda e: lax.optimization_barrier(e),
    "reduce_precision": lambda every: lax.reduce_precision(every, 4, 2),
    "round_to_even": lambda every: lax.round(every, lax.RoundingMethod.TO_NEAREST_EVEN),
    "bitcast": lambda e: lax.bitcast_convert_type(e, np.uint8),
}

LINEAR_ALGEBRA = {
    "fft": lambda m: jnp.fft.fft2(m),
    "rfft": lambda m: jnp.fft.irfft(jnp.fft.rfft(m.real)[:, :3], 5),
    "cholesky": lambda m: jnp.linalg.cholesky(positive_definite(m)),
    "triangular_solve": lambda m: lax.linalg.triangular_solve(
        positive_definite(m), m, left_side=True, transpose_a=True, conjugate_a=True
    ),
    "solve": lambda m: jnp.linalg.solve(positive_definite(m), m),
    "qr": lambda m: jnp.linalg.qr(m.T)[0],
    "pivoted_qr": lambda m: jax.scipy.linalg.qr(m * np.arange(1, 7), pivoting=True)[1],
    "svd": lambda m: jnp.linalg.pinv(m),
    "svd_by_qr": lambda m: lax.linalg.svd(m, algorithm=lax.linalg.SvdAlgorithm.QR)[1],
    "eigh": lambda m: abs(jnp.linalg.eigh(positive_definite(m))[1]),
    "eig": lambda m: jnp.linalg.eig(m[:, :4] + m[:, 2:] / 3)[1],
    "schur": lambda m: schur_without_phases(m[:, :4] + m[:, 2:] / 3),
    "hessenberg": lambda m: jax.scipy.linalg.hessenberg(m[:, :4]),
    "tridiagonal": lambda m: lax.linalg.tridiagonal(positive_definite(m))[0],
    "tridiagonal_solve": lambda m: lax.linalg.tridiagonal_solve(m[0], m[1] + 4, m[2], m.T),
}


def elementwise_match(name, dtype):
    if name in APPROXIMATE_UNARY + APPROXIMATE_BINARY:
        # XLA's formulas for these lose digits when the result is small.
        loses_digits = is_complex(dtype) and name in ("sinh", "atan2", "pow")
        return "near one" if loses_digits else "elements"
    # XLA rounds a float8 root or quotient twice, by way of f16.
    if (is_complex(dtype) or dtype.itemsize == 1) and name in ("sqrt", "div"):
        return "elements"
    if is_complex(dtype) and name in ("abs", "sign", "mul"):
        return "elements"
    return exact_match(dtype)


def exact_match(dtype):
    """What stands for NaN in a format without one is a zero of either sign."""
    return "numbers" if dtype.name == "float4_e2m1fn" else "bits"


def cases(dtype):
    """Yields each case's name and function, and how closely it must match."""
    for name in EXACT_UNARY + APPROXIMATE_UNARY:
        op = getattr(lax, name)
        yield name, lambda every, op=op: op(every), elementwise_match(name, dtype)
    for name in EXACT_BINARY + APPROXIMATE_BINARY:
        op = getattr(lax, name)
        if name == "atan2" and is_complex(dtype):
            op = atan2_off_the_cuts
        if name == "pow" and is_complex(dtype):
            op = pow_within_a_few_turns
        yield name, lambda x, y, op=op: op(x, y), elementwise_match(name, dtype)
    for to in TYPES:
        if is_complex(to) or not is_complex(dtype):
            yield f"convert_{to.name}", lambda every, to=to: every.astype(to), exact_match(to)
    for name, function in STRUCTURAL.items():
        yield name, function, "numbers"
    if jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize >= 2:
        yield "select_and_scatter", pool_gradient, "numbers"
    if is_inexact(dtype) and dtype.itemsize >= 4:
        for name, function in LINEAR_ALGEBRA.items():
            yield name, function, "sums"


def operands_of(function, arrays):
    return [arrays[name] for name in inspect.signature(function).parameters if name in arrays]


def apply(function, arrays):
    return function(*operands_of(function, arrays))


def jax_accepts(function, arrays):
    try:
        jax.eval_shape(functools.partial(apply, function), arrays)
    except (TypeError, ValueError, NotImplementedError):
        return False
    return True


def run(platform, functions, arrays):
    options = {"xla_backend_optimization_level": 0} if platform == "cpu" else None
    program = jax.jit(
        lambda arrays: [apply(f, arrays) for f in functions], compiler_options=options
    )
    return jax.device_get(program(jax.device_put(arrays, jax.devices(platform)[0])))


def mismatches(expected, actual, match):
    """The bound is that of tests/support/compare.h."""
    assert (expected.dtype, expected.shape) == (actual.dtype, actual.shape)
    if not is_inexact(expected.dtype):
        return expected != actual
    info = ml_dtypes.finfo(expected.dtype)
    wide = np.complex128 if is_complex(expected.dtype) else np.float64
    e, a = expected.astype(wide), actual.astype(wide)
    good = (np.isnan(e) & np.isnan(a)) | (e == a)
    if match == "bits":
        for part in (np.real, np.imag):
            good &= np.isnan(e) | (np.signbit(part(e)) == np.signbit(part(a)))
    elif match != "numbers":
        relative = 64 * float(info.eps) if info.bits >= 32 else 2 * float(info.eps)
        scale = np.abs(e).max() if match == "sums" else np.maximum(np.abs(e), match == "near one")
        least = max(float(info.smallest_subnormal), 2.0 ** (-1021 if info.bits == 64 else -125))
        good |= np.isfinite(e) & (np.abs(a - e) <= np.maximum(relative * scale, least))
    return ~good


@pytest.mark.skipif(not hasattr(jnp, "float8_e5m3fnu"), reason="this JAX lacks the type")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_f8e5m3fnu_matches_ml_dtypes():
    """XLA:CPU has no arithmetic in this type to compare with."""
    dtype = np.dtype(jnp.float8_e5m3fnu)
    every = np.arange(256, dtype=np.uint8).view(dtype)
    wide = every.astype(np.float32)
    for op in (np.add, np.subtract, np.multiply, np.divide, np.maximum):
        actual = jax.jit(getattr(jnp, op.__name__))(every[:, None], every)
        expected = op(wide[:, None], wide).astype(dtype)
        assert not mismatches(expected, np.asarray(actual), "bits").any(), op
    edges = edge_values(np.dtype(np.float32))
    assert np.asarray(jnp.asarray(edges).astype(dtype)).tobytes() == edges.astype(dtype).tobytes()
    assert np.asarray(jnp.sort(every[::-1])).tobytes() == every.tobytes()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_op_matches_xla(dtype):
    arrays = inputs(dtype)
    with jax.enable_x64():
        accepted = [
            case
            for case in cases(dtype)
            if has_reference(case[0], dtype) and jax_accepts(case[1], arrays)
        ]
        functions = [function for _, function, _ in accepted]
        sides = [run(platform, functions, arrays) for platform in ("cpu", jax.default_backend())]
        results = zip(accepted, *sides, strict=True)
    assert len(accepted) > 40
    failures = []
    for (name, function, match), expected, actual in results:
        wrong = np.flatnonzero(mismatches(expected, actual, match))
        for at in wrong[:3]:
            operands = [
                a.flat[at] for a in operands_of(function, arrays) if a.shape == actual.shape
            ]
            failures.append(
                f"{name}({', '.join(map(str, operands))}) gives {actual.flat[at]}, "
                f"not {expected.flat[at]} ({len(wrong)} differ)"
            )
    assert not failures, "\n".join(failures)
