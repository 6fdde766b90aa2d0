"""Graphs, sparse data and discrete algorithms."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sweep_programs.registry import Array, program, repeat, trace


@program("ib[n] ib[n] p[b]", "v")
def page_rank(source: Array, target: Array, rank: Array) -> Array:
    degree = jnp.maximum(jnp.bincount(source, length=len(rank)), 1)
    return repeat(
        5, lambda r: 0.15 + 0.85 * jnp.zeros_like(r).at[target].add((r / degree)[source]), rank
    )


@program("p[n] ib[n] ib[n] p[b]")
def bellman_ford(length: Array, source: Array, target: Array, start: Array) -> Array:
    return repeat(5, lambda far: far.at[target].min(far[source] + length), start * 9)


@program("p[a,a]", "v")
def floyd_warshall(far: Array) -> Array:
    return lax.fori_loop(
        0, len(far), lambda k, far: jnp.minimum(far, far[:, k, None] + far[k]), far**9
    )


@program("ib[b] ib[b]", "v")
def connected_components(source: Array, target: Array) -> Array:
    def spread(s: Array) -> Array:
        return s[0].at[target].min(s[0][source]).at[source].min(s[0][target]), s[0]

    labels = jnp.arange(len(source))
    return lax.while_loop(lambda s: (s[0] != s[1]).any(), spread, (labels, labels + 1))[0]


@program("i16[a,a]", "v")
def breadth_first(links: Array) -> Array:
    return repeat(6, lambda seen: seen | (seen @ (links == 0)), jnp.arange(len(links)) == 0)


@program("i2[a,a]", "v")
def triangles(links: Array) -> Array:
    return jnp.trace(links @ links @ links)


@program("f[b,16] ib[n] ib[n]", "g")
def graph_attention(x: Array, source: Array, target: Array) -> Array:
    scores = jnp.exp(jax.nn.leaky_relu(x[source, 0] + x[target, 1]))
    weights = scores / jax.ops.segment_sum(scores, target, len(x))[target]
    return jax.ops.segment_sum(weights[:, None] * x[source], target, len(x))


@program("p[a,a] f[a,d] f[d,d]", "gv")
def graph_convolution(links: Array, x: Array, w: Array) -> Array:
    scale = links.sum(1) ** -0.5
    return jax.nn.relu(scale[:, None] * links * scale @ x @ w)


@program("f[n] ib[n]", "g")
def segment_maximum(x: Array, group: Array) -> Array:
    return jax.ops.segment_max(x, group % 16, 16)


@program("f[a,d] f[b,d]", "v")
def nearest_neighbours(queries: Array, points: Array) -> Array:
    return lax.top_k(2 * queries @ points.T - (points**2).sum(1), 5)[0]


@program("ia[a,8] k")
def random_walks(neighbours: Array, key: Array) -> Array:
    starts = jnp.arange(len(neighbours), dtype=neighbours.dtype)
    return trace(
        lambda at, k: neighbours[at, jax.random.randint(k, at.shape, 0, 8)],
        starts,
        jax.random.split(key, 20),
    )


@program("in[n]", "v")
def pointer_jumping(parent: Array) -> Array:
    return repeat(6, lambda p: p[p], parent)


@program("p[a,a]", "v")
def prim_tree(length: Array) -> Array:
    def step(s: Array) -> Array:
        near, done, total = s
        best = jnp.where(done, jnp.inf, near).argmin()
        return jnp.minimum(near, length[best]), done.at[best].set(True), total + near[best]

    return repeat(len(length), step, (length[0], length[0] < 0, length[0, 0]))[2]


@program("i4[a] i4[a]", "v")
def edit_distance(s: Array, t: Array) -> Array:
    steps = jnp.arange(len(t) + 1)

    def row(above: Array, letter: Array) -> Array:
        best = jnp.concatenate(
            [above[:1] + 1, jnp.minimum(above[1:] + 1, above[:-1] + (t != letter))]
        )
        return lax.cummin(best - steps) + steps

    return trace(row, steps, s)[-1, -1]


@program("p[d] i20[d] p[b]", "gv")
def knapsack(worth: Array, weight: Array, best: Array) -> Array:
    room = jnp.arange(len(best))
    return trace(
        lambda best, s: jnp.where(
            room >= s[1], jnp.maximum(best, jnp.roll(best, s[1]) + s[0]), best
        ),
        best,
        (worth, weight),
    )[-1]


@program("ib[n]", numpy=lambda x: np.unique(x, return_counts=True)[1])
def unique_counts(x: Array) -> Array:
    return jnp.unique(x, return_counts=True, size=2048)[1]


@program("in[n] in[b]", "v")
def sorted_join(keys: Array, wanted: Array) -> Array:
    return jnp.searchsorted(jnp.sort(keys), wanted)


@program("ib[b] ib[a]", "v", numpy=np.isin)
def membership(x: Array, allowed: Array) -> Array:
    return jnp.isin(x, allowed)


@program("i16[n] ib[n]", numpy=lambda major, minor: np.lexsort((minor, major)))
def lexicographic_order(major: Array, minor: Array) -> Array:
    return jnp.lexsort((minor, major))


@program("i2[n]", "v")
def run_lengths(x: Array) -> Array:
    return jnp.bincount(jnp.cumsum(jnp.diff(x, prepend=x[:1]) != 0), length=len(x))


@program("f[n]", "gv")
def stream_compaction(x: Array) -> Array:
    return jnp.zeros_like(x).at[jnp.where(x > 0, jnp.cumsum(x > 0) - 1, len(x))].set(x, mode="drop")


@program("y[b,32] y[d,32]", "v")
def hamming_search(codes: Array, queries: Array) -> Array:
    return lax.population_count(codes[:, None] ^ queries).sum(-1).argmin(0)


@program("y[t]", "v")
def checksum(data: Array) -> Array:
    def step(crc: Array, byte: Array) -> Array:
        return repeat(8, lambda c: (c >> 1) ^ (np.uint32(0xEDB88320) * (c & 1)), crc ^ byte)

    return trace(step, jnp.uint32(1), data)[-1]


@program("in[b]")
def collatz(start: Array) -> Array:
    def step(s: Array) -> Array:
        return jnp.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1

    return jax.vmap(lambda x: lax.while_loop(lambda s: (s[0] > 1) & (s[1] < 60), step, (x, 0))[1])(
        start
    )


@program("f[b,d] id[16,63] f[16,63]")
def tree_ensemble(x: Array, feature: Array, threshold: Array) -> Array:
    def tree(row: Array, feature: Array, threshold: Array) -> Array:
        return threshold[
            repeat(5, lambda node: 2 * node + 1 + (row[feature[node]] > threshold[node]), 0)
        ]

    return jax.vmap(lambda row: jax.vmap(tree, (None, 0, 0))(row, feature, threshold).sum())(x)
