"""Filters, geometry and detection."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import ndimage, signal

from sweep_programs.registry import Array, program, trace


@program("f[a,a]", "gv")
def sobel(x: Array) -> Array:
    kernel = jnp.outer(jnp.array([1, 2, 1], x.dtype), jnp.array([1, 0, -1], x.dtype))
    return jnp.hypot(signal.convolve2d(x, kernel, "same"), signal.convolve2d(x, kernel.T, "same"))


@program("f[a,a,3] p[9]", "g")
def separable_blur(x: Array, taps: Array) -> Array:
    for axis in (0, 1):
        x = jnp.apply_along_axis(lambda line: jnp.convolve(line, taps, "same"), axis, x)
    return x


@program("f[a,a,3]", "gv")
def bilinear_resize(x: Array) -> Array:
    return jax.image.resize(x, (len(x) * 3 // 2, len(x) * 3 // 2, 3), "bilinear")


@program("f[a,a,4]", "gv")
def nearest_upsampling(x: Array) -> Array:
    return x.repeat(2, 0).repeat(2, 1)


@program("f[a,a]", "gv")
def rotation(x: Array) -> Array:
    i, j = jnp.indices(x.shape, x.dtype)
    return ndimage.map_coordinates(x, [0.8 * i + 0.6 * j, 0.8 * j - 0.6 * i], 1)


@program("f[a,a] f[2,a,a]", "g")
def optical_flow_warp(x: Array, flow: Array) -> Array:
    return ndimage.map_coordinates(x, list(jnp.indices(x.shape) + flow), 1, "nearest")


@program("y[a,a,3]", "v")
def byte_normalization(x: Array) -> Array:
    return ((x / np.float32(255) - np.float32([0.48, 0.45, 0.4])) / np.float32(0.22)).transpose(
        2, 0, 1
    )


@program("y[a,a,3]", "v")
def grey_from_bytes(x: Array) -> Array:
    return ((x.astype(jnp.uint16) * np.uint16([77, 150, 29])).sum(-1) >> 8).astype(jnp.uint8)


@program("p[a,a,3]", "gv")
def hue(x: Array) -> Array:
    high, span = x.max(-1), jnp.ptp(x, axis=-1) + 1e-3
    r, g, b = jnp.moveaxis(x, -1, 0)
    return jnp.select(
        [high == r, high == g], [(g - b) / span % 6, (b - r) / span + 2], (r - g) / span + 4
    )


@program("y[a,a]", "v")
def equalization(x: Array) -> Array:
    return (jnp.cumsum(jnp.bincount(x.ravel(), length=256)) * 255 // x.size)[x]


@program("f[a,a]", "gv", numpy=lambda x: x.cumsum(0).cumsum(1))
def integral_image(x: Array) -> Array:
    return x.cumsum(0).cumsum(1)


@program("y[a,a]", "v")
def erosion(x: Array) -> Array:
    return lax.reduce_window(x, np.uint8(255), lax.min, (5, 5), (1, 1), "SAME")


@program("f[4,d,d,16]", "g")
def max_pooling(x: Array) -> Array:
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


@program("f[a,a]", "gvs")
def total_variation(x: Array) -> Array:
    return jnp.sqrt(jnp.diff(x, axis=0)[:, 1:] ** 2 + jnp.diff(x, axis=1)[1:] ** 2 + 1e-3).sum()


@program("f[a,a]", "g")
def bilateral_filter(x: Array) -> Array:
    near = jnp.stack([jnp.roll(x, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)])
    weights = jnp.exp(-((near - x) ** 2))
    return (weights * near).sum(0) / weights.sum(0)


@program("p[a,a] p[a,a]", "g")
def structural_similarity(x: Array, y: Array) -> Array:
    def mean(z: Array) -> Array:
        return signal.convolve2d(z, jnp.ones((7, 7), z.dtype) / 49, "valid")

    return (
        (2 * (mean(x * y) - mean(x) * mean(y)) + 1)
        / (mean(x * x + y * y) - mean(x) ** 2 - mean(y) ** 2 + 1)
    ).mean()


@program("f[2,a,a,3]", "g")
def patches(x: Array) -> Array:
    return x.reshape(2, len(x[0]) // 8, 8, -1, 8, 3).transpose(0, 1, 3, 2, 4, 5).reshape(2, -1, 192)


@program("f[a,a] f[8,8]", "g")
def block_cosines(x: Array, basis: Array) -> Array:
    return jnp.einsum("ui,aibj,vj->aubv", basis, x.reshape(len(x) // 8, 8, -1, 8), basis)


@program("f[16,a,a] i8[16,2]", "g")
def random_crops(x: Array, corners: Array) -> Array:
    side = x.shape[1] - 8
    return jax.vmap(lambda x, c: lax.dynamic_slice(x, c, (side, side))[:, ::-1])(x, corners)


@program("p[a,4] p[a,4]", "gv")
def box_overlaps(p: Array, q: Array) -> Array:
    common = jnp.maximum(
        jnp.minimum(p[:, None, 2:], q[:, 2:]) + 1 - jnp.maximum(p[:, None, :2], q[:, :2]), 0
    ).prod(-1)
    return common / (p[:, None, 2:].prod(-1) + q[:, 2:].prod(-1) + 4 - common)


@program("p[a,a] p[a]", "v")
def non_maximum_suppression(overlap: Array, scores: Array) -> Array:
    def step(alive: Array, _: None) -> Array:
        best = alive.argmax()
        return jnp.where(overlap[best] > 1.45, 0, alive).at[best].set(0), best

    return lax.scan(step, scores, length=16)[1]


@program("p[b,d] p[b,d,3]", "g")
def volume_rendering(density: Array, colour: Array) -> Array:
    alpha = 1 - jnp.exp(-0.1 * density)
    return ((alpha * jnp.cumprod(1 - alpha, -1))[..., None] * colour).sum(1)


@program("p[b,3] f[4096,2]", "g")
def hash_grid(x: Array, table: Array) -> Array:
    corners = (x[:, None] * 64).astype(jnp.uint32) + np.uint32(list(np.ndindex(2, 2, 2)))
    hashes = (
        corners[..., 0]
        ^ corners[..., 1] * np.uint32(2654435761)
        ^ corners[..., 2] * np.uint32(805459861)
    )
    return (table[hashes % 4096] * (x * 64 % 1).prod(-1)[:, None, None]).sum(1)


@program("f[a,3] f[b,3]", "g")
def chamfer_distance(x: Array, y: Array) -> Array:
    squares = ((x[:, None] - y) ** 2).sum(-1)
    return squares.min(0).mean() + squares.min(1).mean()


@program("p[a,a]", "gv")
def seam_carving(energy: Array) -> Array:
    return trace(
        lambda best, row: (
            row + jnp.minimum(best, jnp.minimum(jnp.roll(best, 1), jnp.roll(best, -1)))
        ),
        energy[0],
        energy,
    )
