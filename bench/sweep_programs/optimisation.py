"""Solvers, and the linear algebra under them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import optimize, special

from sweep_programs.registry import Array, program, repeat, trace


@program("f[d]", "v")
def rosenbrock_descent(x: Array) -> Array:
    slope = jax.grad(lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())
    return repeat(200, lambda x: x - 1e-5 * slope(x), x)


@program("f[n] f[n] p[n]", "vs")
def adam_update(slope: Array, mean: Array, square: Array) -> Array:
    mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
    return mean / (jnp.sqrt(square) + 1e-8) / jnp.maximum(1, jnp.linalg.norm(slope)), mean, square


@program("f[d] f[a,d]", "v")
def newton_with_hessian(x: Array, rows: Array) -> Array:
    def loss(x: Array) -> Array:
        return special.logsumexp(rows @ x) + x @ x

    return repeat(3, lambda x: x - jnp.linalg.solve(jax.hessian(loss)(x), jax.grad(loss)(x)), x)


@program("f[d]")
def bfgs(x: Array) -> Array:
    return optimize.minimize(
        lambda z: ((z - x) ** 2).sum() + jnp.cos(z).sum(),
        x * 0,
        method="BFGS",
        options={"maxiter": 5},
    ).fun


@program("f[a,a]", "g")
def conjugate_gradients(source: Array) -> Array:
    def operator(u: Array) -> Array:
        padded = jnp.pad(u, 1)
        return 5 * u - padded[2:, 1:-1] - padded[:-2, 1:-1] - padded[1:-1, 2:] - padded[1:-1, :-2]

    return jax.scipy.sparse.linalg.cg(operator, source, maxiter=15)[0]


@program("f[a,a] f[a]")
def gmres(m: Array, y: Array) -> Array:
    return jax.scipy.sparse.linalg.gmres(lambda x: 60 * x + m @ x, y, restart=10, maxiter=1)[0]


@program("f[a,a] f[a]", "gv")
def lasso_ista(m: Array, y: Array) -> Array:
    def step(x: Array) -> Array:
        z = x - 5e-4 * m.T @ (m @ x - y)
        return jnp.sign(z) * jnp.maximum(abs(z) - 1e-4, 0)

    return repeat(20, step, y * 0)


@program("f[a,d] f[a]", "gv")
def coordinate_descent(m: Array, y: Array) -> Array:
    def step(s: Array, j: Array) -> Array:
        change = m[:, j] @ s[1] / (m[:, j] @ m[:, j])
        return (s[0].at[j].add(change), s[1] - change * m[:, j]), None

    return lax.scan(step, (m[0] * 0, y), jnp.arange(4 * m.shape[1]) % m.shape[1])[0][0]


@program("p[a,a]", "gv")
def sinkhorn(cost: Array) -> Array:
    def step(g: Array) -> Array:
        f = -special.logsumexp(g - 5 * cost, 1)
        return -special.logsumexp(f[:, None] - 5 * cost, 0)

    return repeat(5, step, cost[0])


@program("f[b,d]", "g")
def simplex_projection(x: Array) -> Array:
    ordered = -jnp.sort(-x)
    return jnp.maximum(
        x - ((ordered.cumsum(1) - 1) / jnp.arange(1, x.shape[1] + 1)).max(1, keepdims=True), 0
    )


@program("p[a,a] p[a,8]", "g")
def nonnegative_factors(v: Array, w: Array) -> Array:
    def step(s: Array) -> Array:
        h = s[1] * (s[0].T @ v) / (s[0].T @ s[0] @ s[1])
        return s[0] * (v @ h.T) / (s[0] @ (h @ h.T)), h

    return repeat(5, step, (w, w.T))[0]


@program("p[a] f[a]", "v")
def levenberg_marquardt(time: Array, seen: Array) -> Array:
    def residual(p: Array) -> Array:
        return p[0] * jnp.exp(-p[1] * time) + p[2] - seen

    def step(p: Array) -> Array:
        j = jax.jacfwd(residual)(p)
        return p - jnp.linalg.solve(j.T @ j + 50 * jnp.eye(3, dtype=p.dtype), j.T @ residual(p))

    return repeat(8, step, time[:3])


@program("p[n]", "v")
def bisection(y: Array) -> Array:
    def step(s: Array) -> Array:
        middle = (s[0] + s[1]) / 2
        is_low = middle * jnp.exp(middle) < y
        return jnp.where(is_low, middle, s[0]), jnp.where(is_low, s[1], middle)

    return repeat(16, step, (y * 0, y))[0]


@program("f[d]", "vs")
def backtracking_search(x: Array) -> Array:
    def loss(x: Array) -> Array:
        return (x**4).sum()

    slope = jax.grad(loss)(x)
    return lax.while_loop(
        lambda step: loss(x - step * slope) > loss(x), lambda step: step * 0.8, x[0] * 0 + 9
    )


@program("f[b,d] k")
def particle_swarm(x: Array, key: Array) -> Array:
    def step(s: Array, key: Array) -> Array:
        best = s[0][(s[0] ** 2 - jnp.cos(6 * s[0])).sum(1).argmin()]
        speed = 0.7 * s[1] + jax.random.uniform(key, x.shape, x.dtype) * (best - s[0])
        return (s[0] + speed, speed), None

    return lax.scan(step, (x, x * 0), jax.random.split(key, 4))[0][0]


@program("f[b,d] k")
def genetic_generation(x: Array, key: Array) -> Array:
    parents = x[jnp.argsort((x**2).sum(1))[jax.random.randint(key, (2, len(x)), 0, len(x) // 4)]]
    return jnp.where(jax.random.bernoulli(key, 0.5, x.shape), parents[0], parents[1])


@program("p[a,a] ia[t,2]", "v")
def annealed_tour(length: Array, swaps: Array) -> Array:
    def cost(tour: Array) -> Array:
        return length[tour, jnp.roll(tour, 1)].sum()

    def step(tour: Array, pair: Array) -> Array:
        other = tour.at[pair].set(tour[pair[::-1]])
        return jnp.where(cost(other) < cost(tour) + 0.1, other, tour), None

    return cost(lax.scan(step, jnp.arange(len(length)), swaps)[0])


@program("f[d,d] f[d,2]", "gv")
def riccati(a: Array, b: Array) -> Array:
    a, eye = a / len(a), jnp.eye(len(a), dtype=a.dtype)
    return repeat(
        20,
        lambda p: (
            eye + a.T @ p @ (a - b @ jnp.linalg.solve(eye[:2, :2] + b.T @ p @ b, b.T @ p @ a))
        ),
        eye,
    )


@program("f[d,d]", "gv")
def matrix_exponential(m: Array) -> Array:
    return jax.scipy.linalg.expm(m / 4)


@program("f[a,a]", "g")
def newton_schulz(m: Array) -> Array:
    return repeat(4, lambda x: 1.5 * x - 0.5 * x @ x.T @ x, m / jnp.linalg.norm(m))


@program("f[b,d] f[b]", "g", numpy=lambda m, y: np.linalg.lstsq(m, y)[0])
def least_squares(m: Array, y: Array) -> Array:
    return jnp.linalg.lstsq(m, y)[0]


@program("f[b,d]", "gv")
def principal_values(x: Array) -> Array:
    return jnp.linalg.eigvalsh(x.T @ x)


@program("f[d,a]", "gv")
def gram_schmidt(x: Array) -> Array:
    def step(i: Array, q: Array) -> Array:
        v = x[i] - q.T @ (q @ x[i])
        return q.at[i].set(v / jnp.linalg.norm(v))

    return lax.fori_loop(0, len(x), step, x * 0)


@program("p[t] f[t]", "gv")
def thomas_solver(diagonal: Array, y: Array) -> Array:
    def forward(s: Array, row: Array) -> Array:
        pivot = row[0] + 3 - s[0]
        return 1 / pivot, (row[1] - s[1]) / pivot

    return lax.scan(
        lambda x, s: (s[1] - s[0] * x,) * 2,
        y[0] * 0,
        trace(forward, (y[0] * 0, y[0] * 0), (diagonal, y)),
        reverse=True,
    )[1]


@program("f[d,d,d] f[d,5]", "gv")
def tensor_factors(x: Array, u: Array) -> Array:
    return ((x - jnp.einsum("ir,jr,kr->ijk", u, u, u)) ** 2).sum()
