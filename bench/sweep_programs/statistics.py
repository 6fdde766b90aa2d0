"""Estimators, densities and samplers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special, stats

from sweep_programs.registry import Array, program, repeat, trace


@program("f[b,d]", "gv", numpy=lambda x: np.cov(x.T))
def covariance(x: Array) -> Array:
    return jnp.cov(x.T)


@program("f[n]", "v", numpy=lambda x: np.quantile(x, [0.1, 0.5, 0.9]))
def quantiles(x: Array) -> Array:
    return jnp.quantile(x, jnp.array([0.1, 0.5, 0.9], x.dtype))


@program("f[b,d]", "g", numpy=lambda x: np.median(x, 1))
def row_medians(x: Array) -> Array:
    return jnp.median(x, 1)


@program("f[n]", "v", numpy=lambda x: np.histogram(x, 64, (-4, 4))[0])
def histogram(x: Array) -> Array:
    return jnp.histogram(x, 64, (-4, 4))[0]


@program("f[n] f[n]")
def histogram_2d(x: Array, y: Array) -> Array:
    return jnp.histogram2d(x, y, 32, [[-4, 4], [-4, 4]])[0]


@program("f[b] f[a]", "gv")
def kernel_density(data: Array, points: Array) -> Array:
    return stats.norm.pdf(points[:, None], data, 0.3).mean(1)


@program("f[a] k")
def bootstrap_mean(x: Array, key: Array) -> Array:
    return jax.vmap(lambda k: jax.random.choice(k, x, x.shape).mean())(jax.random.split(key, 64))


@program("f[a] k")
def permutation_test(x: Array, key: Array) -> Array:
    return jax.vmap(lambda k: jax.random.permutation(k, x)[:10].mean())(jax.random.split(key, 64))


@program("f[n] f[n]", "v")
def spearman(x: Array, y: Array) -> Array:
    return jnp.corrcoef(
        x.argsort().argsort().astype(x.dtype), y.argsort().argsort().astype(x.dtype)
    )


@program("f[n]", "gvs")
def standardized_moments(x: Array) -> Array:
    z = (x - x.mean()) / x.std()
    return (z**3).mean() + (z**4).mean()


@program("f[b,d]", "g")
def nan_statistics(x: Array) -> Array:
    x = jnp.where(x > 1.5, jnp.nan, x)
    return jnp.nanmean(x, 0) + jnp.nanmax(x, 0)


@program("f[b,d] f[8,d]", "g")
def gaussian_mixture_step(x: Array, means: Array) -> Array:
    weights = jax.nn.softmax(-((x[:, None] - means) ** 2).sum(-1) / 2)
    return weights.T @ x / weights.sum(0)[:, None]


@program("f[b,d] f[10,d]", "v")
def k_means(x: Array, centres: Array) -> Array:
    def step(c: Array) -> Array:
        owner = ((x[:, None] - c) ** 2).sum(-1).argmin(1)
        return (
            jax.ops.segment_sum(x, owner, 10)
            / jnp.maximum(jnp.bincount(owner, length=10), 1)[:, None]
        )

    return repeat(3, step, centres)


@program("f[b,d] i2[b]", "v")
def logistic_irls(x: Array, y: Array) -> Array:
    def step(w: Array) -> Array:
        p = jax.nn.sigmoid(x @ w)
        return w + jnp.linalg.solve(
            x.T * (p * (1 - p)) @ x + jnp.eye(len(w), dtype=x.dtype), x.T @ (y - p)
        )

    return repeat(4, step, x[0] * 0)


@program("f[n] f[50] i50[n]", "gv")
def hierarchical_density(y: Array, effects: Array, group: Array) -> Array:
    return stats.t.logpdf(y, 4, effects[group]).sum() + stats.cauchy.logpdf(effects).sum()


@program("p[n] i20[n]", "gs")
def negative_binomial(mean: Array, count: Array) -> Array:
    return (
        special.gammaln(count + mean) - special.gammaln(mean) + count * jnp.log(mean / (1 + mean))
    ).sum()


@program("f[n] i2[n]", "gv")
def probit_likelihood(z: Array, y: Array) -> Array:
    return special.log_ndtr(jnp.where(y, z, -z)).sum()


@program("p[b] p[b]", "g")
def gamma_tail(a: Array, x: Array) -> Array:
    return special.gammaincc(3 * a, 3 * x)


@program("p[b] p[b]")
def beta_cdf(a: Array, x: Array) -> Array:
    return special.betainc(2 * a, 3.0, x - 0.5)


@program("p[b] k")
def dirichlet_draws(alpha: Array, key: Array) -> Array:
    return jax.random.dirichlet(key, alpha).std()


@program("p[b] k")
def poisson_draws(rate: Array, key: Array) -> Array:
    return jax.random.poisson(key, 8 * rate).mean()


@program("f[t,d] f[d,d]", "gv")
def hmm_forward(emitted: Array, moves: Array) -> Array:
    return trace(
        lambda alpha, e: e + special.logsumexp(alpha[:, None] + moves, 0), emitted[0], emitted
    )[-1]


@program("f[t,d] f[d,d]", "v")
def viterbi(emitted: Array, moves: Array) -> Array:
    last, back = lax.scan(
        lambda s, e: (e + (s[:, None] + moves).max(0), (s[:, None] + moves).argmax(0)),
        emitted[0],
        emitted,
    )
    return lax.scan(lambda state, b: (b[state], state), last.argmax(), back, reverse=True)[1]


@program("f[a] f[20] k")
def particle_filter(particles: Array, seen: Array, key: Array) -> Array:
    def step(x: Array, y: Array) -> Array:
        weights = jnp.cumsum(jax.nn.softmax(-((x - y) ** 2) / 8))
        return 0.9 * x[
            jnp.searchsorted(weights, (jnp.arange(len(x)) + 0.5) / len(x))
        ] + jax.random.normal(key, x.shape, x.dtype)

    return trace(step, particles, seen).var()


@program("f[n] p[n]", "g")
def cox_partial_likelihood(risk: Array, time: Array) -> Array:
    risk = risk[jnp.argsort(-time)]
    return (risk - lax.cumlogsumexp(risk)).mean()
