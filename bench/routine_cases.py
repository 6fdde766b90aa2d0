"""The single ops that routines.py times."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Shape = tuple[int, ...]

TYPES = {
    "f32": np.float32,
    "f64": np.float64,
    "bf16": jnp.bfloat16,
    "s8": np.int8,
    "s32": np.int32,
    "c64": np.complex64,
    "c128": np.complex128,
}
# The f32 operations that take as long as one real multiply and add of the type, in FMAs.
OPERATIONS = {"f64": 4, "c64": 8, "c128": 16}


@dataclass
class Case:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    operations: float = 0  # if the FMA peak is its limit
    bytes_read: int = 0  # if bandwidth is


def array(kind: str, shape: Shape) -> Any:
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return (values * (30 if kind[0] == "s" else 1)).astype(TYPES[kind])


def product(kind: str, formula: str, **sizes: int) -> Case:
    operands = formula.split("->")[0].split(",")
    arguments = tuple(array(kind, tuple(sizes[name] for name in names)) for names in operands)
    function = partial(jnp.einsum, formula, preferred_element_type={"s8": np.int32}.get(kind))
    return Case(function, arguments, OPERATIONS.get(kind, 2) * math.prod(sizes.values()))


def matmul(kind: str, m: int, k: int, n: int, formula: str = "mk,kn->mn") -> Case:
    return product(kind, formula, m=m, k=k, n=n)


def matrix_vector(kind: str, formula: str, m: int, n: int) -> Case:
    case = product(kind, formula, m=m, n=n)
    return Case(case.function, case.arguments, bytes_read=sum(a.nbytes for a in case.arguments))


def convolution(
    part: str,
    image: Shape,
    taps: int,
    outputs: int,
    stride: int = 1,
    groups: int = 1,
    layout: str = "NHWC",
    kind: str = "f32",
) -> Case:
    """`image` is the batch, the side and the features."""
    batch, side, inputs = image
    kernel_layout = "HWIO" if layout == "NHWC" else "OIHW"
    forward = partial(
        lax.conv_general_dilated,
        window_strides=(stride, stride),
        padding="SAME",
        dimension_numbers=(layout, kernel_layout, layout),
        feature_group_count=groups,
    )
    image_sizes = {"N": batch, "H": side, "W": side, "C": inputs}
    kernel_sizes = {"H": taps, "W": taps, "I": inputs // groups, "O": outputs}
    x = array(kind, tuple(image_sizes[name] for name in layout))
    w = array(kind, tuple(kernel_sizes[name] for name in kernel_layout))
    y = array(kind, jax.eval_shape(forward, x, w).shape)
    operations = OPERATIONS.get(kind, 2) * y.size * w.size / outputs
    if part == "forward":
        return Case(forward, (x, w), operations)
    index = ("input gradient", "kernel gradient").index(part)
    return Case(lambda x, w, y: jax.vjp(forward, x, w)[1](y)[index], (x, w, y), operations)


def positive_definite(kind: str, shape: Shape) -> Any:
    x = array(kind, (*shape, shape[-1]))
    return (x + x.swapaxes(-1, -2) + 4 * shape[-1] * np.eye(shape[-1])).astype(x.dtype)


def cholesky(kind: str, *shape: int) -> Case:
    matrix = positive_definite(kind, shape)
    function = partial(lax.linalg.cholesky, symmetrize_input=False)
    return Case(function, (matrix,), OPERATIONS.get(kind, 2) * matrix.size * shape[-1] / 6)


def solve(kind: str, order: int, columns: int, **options: bool) -> Case:
    given = array(kind, (order, columns) if options.get("left_side") else (columns, order))
    function = partial(lax.linalg.triangular_solve, lower=True, **options)
    operations = OPERATIONS.get(kind, 2) * order * order * columns / 2
    return Case(function, (positive_definite(kind, (order,)), given), operations)


def unary(function: Callable[..., Any], kind: str, *shape: int) -> Case:
    return Case(function, (array(kind, shape),))


CONVOLUTIONS: dict[str, dict[str, Any]] = {
    "3x3 64>64": {"image": (16, 32, 64), "taps": 3, "outputs": 64},
    "3x3 3>32": {"image": (32, 32, 3), "taps": 3, "outputs": 32},
    "3x3 64>128 stride 2": {"image": (16, 32, 64), "taps": 3, "outputs": 128, "stride": 2},
    "3x3 64>64 NCHW": {"image": (16, 32, 64), "taps": 3, "outputs": 64, "layout": "NCHW"},
    "3x3 128 in 8 groups": {"image": (16, 16, 128), "taps": 3, "outputs": 128, "groups": 8},
    "3x3 128 depthwise": {"image": (8, 32, 128), "taps": 3, "outputs": 128, "groups": 128},
}

CASES: dict[str, Callable[[], Case]] = {
    **{f"matmul {kind} 1024": partial(matmul, kind, 1024, 1024, 1024) for kind in TYPES},
    "matmul f32 2048": partial(matmul, "f32", 2048, 2048, 2048),
    "matmul f32 128": partial(matmul, "f32", 128, 128, 128),
    "matmul f32 999x1001x997": partial(matmul, "f32", 999, 1001, 997),
    "matmul f32 1024, lhs transposed": partial(matmul, "f32", 1024, 1024, 1024, "km,kn->mn"),
    "matmul f32 1024, rhs transposed": partial(matmul, "f32", 1024, 1024, 1024, "mk,nk->mn"),
    "matmul f32 16x1024x1024": partial(matmul, "f32", 16, 1024, 1024),
    "matmul f32 4096x512x10": partial(matmul, "f32", 4096, 512, 10),
    "matmul f32 32x65536x32": partial(matmul, "f32", 32, 65536, 32),
    "matmul f32 64 of 128x64x128": partial(
        product, "f32", "bmk,bnk->bmn", b=64, m=128, k=64, n=128
    ),
    "matmul f32 8192 of 8x8x8": partial(product, "f32", "bmk,bkn->bmn", b=8192, m=8, k=8, n=8),
    **{
        f"{name} {kind} {side}": partial(matrix_vector, kind, formula, side, side)
        for name, formula in (("matrix-vector", "mn,n->m"), ("vector-matrix", "m,mn->n"))
        for kind, side in (("f32", 1024), ("f32", 8192), ("bf16", 8192))
    },
    **{
        f"convolution {name}, {part}": partial(convolution, part, **options)
        for name, options in CONVOLUTIONS.items()
        for part in ("forward", "input gradient", "kernel gradient")
    },
    "cholesky f32 512": partial(cholesky, "f32", 512),
    "cholesky f64 2048": partial(cholesky, "f64", 2048),
    "cholesky f32 1024 of 16": partial(cholesky, "f32", 1024, 16),
    "solve f32 512, 512 columns": partial(solve, "f32", 512, 512, left_side=True),
    "solve f64 1024, 1024 rows": partial(solve, "f64", 1024, 1024),
    "solve f32 2048, 1 column": partial(solve, "f32", 2048, 1, left_side=True),
    "sort f32 1M": partial(unary, jnp.sort, "f32", 1 << 20),
    "sort f64 1M": partial(unary, jnp.sort, "f64", 1 << 20),
    "sort s32 4096 of 256": partial(unary, jnp.sort, "s32", 4096, 256),
    "argsort f32 8 of 32000": partial(unary, jnp.argsort, "f32", 8, 32000),
    "top 40 f32 64 of 32000": partial(unary, partial(lax.top_k, k=40), "f32", 64, 32000),
    "top 2 f32 65536 of 16": partial(unary, partial(lax.top_k, k=2), "f32", 65536, 16),
    "fft c64 1024 of 1024": partial(unary, jnp.fft.fft, "c64", 1024, 1024),
    "fft c64 1M": partial(unary, jnp.fft.fft, "c64", 1 << 20),
    "fft c64 4096": partial(unary, jnp.fft.fft, "c64", 4096),
    "fft c128 256 of 1009": partial(unary, jnp.fft.fft, "c128", 256, 1009),
    "rfft f32 1M": partial(unary, jnp.fft.rfft, "f32", 1 << 20),
    "rfft2 f32 4 of 512x512": partial(unary, jnp.fft.rfft2, "f32", 4, 512, 512),
}

# By the first word of a case's name.
KINDS = {
    "Matrix products": ("matmul",),
    "Matrix-vector products": ("matrix-vector", "vector-matrix"),
    "Convolutions": ("convolution",),
    "Cholesky and triangular solves": ("cholesky", "solve"),
    "Sorts and top-k": ("sort", "argsort", "top"),
    "Fourier transforms": ("fft", "rfft", "rfft2"),
}


def kind_of(name: str) -> str:
    return next(kind for kind, words in KINDS.items() if name.split()[0] in words)
