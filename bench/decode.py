"""Times one token of a model like SmolLM2-135M, beside XLA:CPU and the limit that memory sets.

The limit is the time to read as many bytes as the weights and the cache hold: the faster of a sum
on xla-exec and NumPy's maximum on every core. They all take turns, since the bandwidth of a shared
machine changes. The logits are checked against XLA:CPU's, for the weights expanded to f32.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from models import WIDTH, dequantized, linear, llama, llama_layers, llama_weight, normal, rms_norm
from table import Row, Table, compared, parser_for
from timing import Call, time_in_turn
from workloads import Tree

PLATFORMS = ("xla_exec", "cpu")
KINDS = ("f32", "bf16", "int8", "int4")
LAYERS, VOCABULARY, CONTEXT = 30, 49152, 256
TOLERANCE = 1e-4  # in the 2-norm


def token(weights: Tree, caches: Tree, x: Array, position: Array) -> Tree:
    caches = list(caches)

    def attend(i: int, q: Array, k: Array, v: Array) -> Array:
        pairs = zip(caches[i], (k, v), strict=True)
        caches[i] = tuple(cache.at[:, position].set(new[:, 0]) for cache, new in pairs)
        mask = (jnp.arange(CONTEXT) <= position)[None, None, None]
        return jax.nn.dot_product_attention(q, *caches[i], mask=mask)

    return linear(rms_norm(llama(weights["layers"], x, attend)), weights["head"]), caches


def decoder(platform: str, weights: Tree, caches: Tree, x: np.ndarray) -> Call:
    """Each call gives the logits of the last position, and hands its caches on to the next."""
    arguments = weights, jax.tree.map(np.copy, caches), x, np.int32(CONTEXT - 1)
    weights, caches, x, position = jax.device_put(arguments, jax.devices(platform)[0])
    step = jax.jit(token, donate_argnums=1)

    def call() -> Array:
        nonlocal caches
        logits, caches = step(weights, caches, x, position)
        return logits.block_until_ready()

    return call


def expanded(weights: Tree) -> Tree:
    return jax.tree.map(
        lambda w: dequantized(w, np).astype(np.float32),
        weights,
        is_leaf=lambda w: isinstance(w, tuple),
    )


def readers(size: int, pool: ThreadPoolExecutor, cores: int) -> list[Call]:
    parts = np.ones((cores, size // 4 // cores), np.float32)
    array, total = jax.device_put(parts, jax.devices(PLATFORMS[0])[0]), jax.jit(jnp.sum)
    return [lambda: total(array).block_until_ready(), lambda: list(pool.map(np.max, parts))]


def measure(kind: str, rounds: int) -> Row:
    rng = np.random.default_rng(0)
    layers = llama_layers(rng, LAYERS, kind)
    weights = {"layers": layers, "head": llama_weight(rng, (VOCABULARY, WIDTH), kind)}
    caches = [tuple(normal(rng, 1, CONTEXT, 3, 64) for _ in "kv") for _ in layers]
    x = normal(rng, 1, 1, WIDTH)
    expected = np.asarray(decoder("cpu", expanded(weights), caches, x)())
    calls = [decoder(platform, weights, caches, x) for platform in PLATFORMS]
    for platform, call in zip(PLATFORMS, calls, strict=True):
        error = np.linalg.norm(np.asarray(call()) - expected) / np.linalg.norm(expected)
        if not error <= TOLERANCE:
            raise SystemExit(f"{kind} on {platform}: the logits are off by {error:.1e}")

    size = sum(leaf.nbytes for leaf in jax.tree.leaves((weights, caches)))
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        ours, peer, *limits = time_in_turn(calls + readers(size, pool, cores), rounds, 3, 0.5)
    return {
        "Weights": kind,
        "Size (MB)": size / 1e6,
        **compared("Token", 1e3 * ours, 1e3 * peer),
        "Limit (ms)": 1e3 * min(limits),
        "Share of the limit (%)": 100 * min(limits) / ours,
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    jax.config.update("jax_platforms", ",".join(PLATFORMS))
    table = Table(options)
    for kind in table.select(KINDS):
        table.add(measure(kind, options.rounds))


if __name__ == "__main__":
    main()
