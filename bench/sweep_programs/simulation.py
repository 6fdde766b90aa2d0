"""Particles, fields and ordinary differential equations."""

import jax
import jax.numpy as jnp
import numpy as np

from sweep_programs.registry import Array, program, repeat, trace


@program("f[n]", "gv")
def wave_1d(u: Array) -> Array:
    return repeat(
        10,
        lambda s: (
            2 * s[0] - s[1] + 0.2 * (jnp.roll(s[0], 1) - 2 * s[0] + jnp.roll(s[0], -1)),
            s[0],
        ),
        (u, u),
    )[0]


@program("f[n]", "gv")
def burgers_upwind(u: Array) -> Array:
    return repeat(
        10,
        lambda u: u - 0.05 * jnp.where(u > 0, u * (u - jnp.roll(u, 1)), u * (jnp.roll(u, -1) - u)),
        u,
    )


@program("p[a,a] p[a,a]", "g")
def gray_scott(u: Array, v: Array) -> Array:
    def laplacian(x: Array) -> Array:
        return sum(jnp.roll(x, s, axis) for s in (1, -1) for axis in (0, 1)) - 4 * x

    def step(s: Array) -> Array:
        u, v = s
        return u + 0.1 * (laplacian(u) - u * v * v + 0.04 * (1 - u)), v + 0.1 * (
            laplacian(v) / 2 + u * v * v - 0.1 * v
        )

    return repeat(10, step, (u, v))


@program("f[d,d,d]", "gv")
def jacobi_3d(u: Array) -> Array:
    def step(u: Array) -> Array:
        sides = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        return u.at[1:-1, 1:-1, 1:-1].set((sides + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]) / 6)

    return repeat(10, step, u)


@program("p[9,a,a]")
def lattice_boltzmann(f: Array) -> Array:
    moves = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])

    def step(f: Array) -> Array:
        density = f.sum(0)
        flow = jnp.einsum("qc,qxy->cxy", moves.astype(f.dtype), f) / density
        along = 3 * jnp.einsum("qc,cxy->qxy", moves.astype(f.dtype), flow)
        f = f + 0.5 * (density / 9 * (1 + along + along**2 / 2 - 1.5 * (flow**2).sum(0)) - f)
        return jnp.stack([jnp.roll(f[q], tuple(moves[q]), (0, 1)) for q in range(9)])

    return repeat(3, step, f)


@program("f[a,a]", "g")
def fdtd_2d(e: Array) -> Array:
    def step(s: Array) -> Array:
        e, hx, hy = s
        hx, hy = hx - 0.5 * jnp.diff(e, axis=1), hy + 0.5 * jnp.diff(e, axis=0)
        return (
            e.at[1:-1, 1:-1].add(
                0.5 * (jnp.diff(hy, axis=0)[:, 1:-1] - jnp.diff(hx, axis=1)[1:-1])
            ),
            hx,
            hy,
        )

    return repeat(10, step, (e, e[:, 1:] * 0, e[1:] * 0))[0]


@program("c[a,a] f[a,a]", "v")
def split_step_schrodinger(psi: Array, v: Array) -> Array:
    return repeat(
        3, lambda p: jnp.fft.ifft2(jnp.fft.fft2(p * jnp.exp(-0.1j * v)) * jnp.exp(-0.2j * v)), psi
    )


@program("f[a,3]", "gv")
def lennard_jones(x: Array) -> Array:
    r2 = ((x[:, None] - x) ** 2).sum(-1) + 1
    return jnp.triu(r2**-6 - r2**-3, 1).sum()


@program("p[a,3]", "v")
def periodic_neighbours(x: Array) -> Array:
    delta = x[:, None] - x
    return (jnp.linalg.norm(delta - jnp.round(delta), axis=-1) < 0.3).sum(1)


@program("f[a,2]", "gvs")
def spring_chain(x: Array) -> Array:
    def energy(x: Array) -> Array:
        return ((jnp.linalg.norm(x[1:] - x[:-1], axis=-1) - 1) ** 2).sum()

    return repeat(
        20, lambda s: (s[0] + 0.01 * s[1], s[1] - 0.01 * jax.grad(energy)(s[0])), (x, x * 0)
    )[0]


@program("p[n] f[n]", "g")
def particle_in_cell(x: Array, charge: Array) -> Array:
    cell, part = jnp.divmod(x * 100, 1)
    cell = cell.astype(int)
    density = (
        jnp.zeros(256, x.dtype).at[cell].add(charge * (1 - part)).at[cell + 1].add(charge * part)
    )
    field = jnp.cumsum(density)
    return field[cell] * (1 - part) + field[cell + 1] * part


@program("f[b,3]", "g")
def lorenz_ensemble(x: Array) -> Array:
    return repeat(
        50,
        lambda s: (
            s
            + 0.002
            * jnp.stack(
                [
                    10 * (s[:, 1] - s[:, 0]),
                    s[:, 0] * (28 - s[:, 2]) - s[:, 1],
                    s[:, 0] * s[:, 1] - 2.6 * s[:, 2],
                ],
                -1,
            )
        ),
        x,
    )


@program("p[t]", "gv")
def sir_epidemic(rates: Array) -> Array:
    return trace(
        lambda s, r: (
            s + 0.1 * jnp.array([-r * s[0] * s[1], r * s[0] * s[1] - 0.3 * s[1], 0.3 * s[1]])
        ),
        jnp.array([0.99, 0.01, 0], rates.dtype),
        rates,
    )


@program("f[b]", "g")
def hodgkin_huxley(current: Array) -> Array:
    def step(s: Array) -> Array:
        v, m, n = s
        m = m + 0.01 * (
            0.1 * (v + 40) / -jnp.expm1(-(v + 40) / 10) * (1 - m) - 4 * jnp.exp(-(v + 65) / 18) * m
        )
        n = n + 0.01 * (
            jax.nn.sigmoid((v + 55) / 10) * (1 - n) - 0.125 * jnp.exp(-(v + 65) / 80) * n
        )
        return v + 0.01 * (current - 60 * m**3 * (v - 50) - 36 * n**4 * (v + 77)), m, n

    return repeat(50, step, (current - 65, current * 0, current * 0))[0]


@program("f[a] f[a]", "gv")
def kuramoto(phase: Array, rate: Array) -> Array:
    return repeat(5, lambda p: p + 0.01 * (rate + jnp.sin(p[None] - p[:, None]).mean(1)), phase)


@program("p[n]", "gv")
def kepler_equation(mean: Array) -> Array:
    return repeat(5, lambda e: e - (e - 0.3 * jnp.sin(e) - mean) / (1 - 0.3 * jnp.cos(e)), mean)


@program("f[t,3]", "gv")
def quaternion_integration(spin: Array) -> Array:
    def step(q: Array, w: Array) -> Array:
        q = q + 0.005 * jnp.concatenate([-(q[1:] @ w)[None], q[0] * w + jnp.cross(q[1:], w)])
        return q / jnp.linalg.norm(q)

    return trace(step, jnp.eye(4, dtype=spin.dtype)[0], spin)


@program("f[b,6]", "g")
def arm_kinematics(angles: Array) -> Array:
    def link(pose: Array, angle: Array) -> Array:
        c, s = jnp.cos(angle), jnp.sin(angle)
        return pose @ jnp.array([[c, -s, 1], [s, c, 0], [0, 0, 1]])

    return jax.vmap(lambda q: trace(link, jnp.eye(3, dtype=q.dtype), q)[-1])(angles)


@program("i2[a,a] k")
def ising_checkerboard(bits: Array, key: Array) -> Array:
    def sweep(s: Array, key: Array) -> Array:
        field = sum(jnp.roll(s, k, axis) for k in (1, -1) for axis in (0, 1))
        turn = jnp.indices(s.shape).sum(0) % 2 == key[0] % 2
        return jnp.where(
            turn & (jax.random.randint(key, s.shape, 0, 64) < 32 - 8 * s * field), -s, s
        )

    return trace(sweep, 2 * bits - 1, jax.random.split(key, 4))[-1]


@program("i2[n]", "v")
def rule_110(cells: Array) -> Array:
    return repeat(10, lambda c: (110 >> (4 * jnp.roll(c, 1) + 2 * c + jnp.roll(c, -1))) & 1, cells)


@program("c[a,a]")
def mandelbrot(c: Array) -> Array:
    def step(s: Array) -> Array:
        inside = abs(s[0]) < 2
        return jnp.where(inside, s[0] ** 2 + c / 4, s[0]), s[1] + inside

    return repeat(8, step, (c * 0, jnp.zeros(c.shape, int)))[1].mean()


@program("f[b,3] f[d,3]", "g")
def ray_spheres(rays: Array, centres: Array) -> Array:
    along = rays / jnp.linalg.norm(rays, axis=-1, keepdims=True) @ centres.T
    gap = along**2 - (centres**2).sum(-1) + 0.5
    return jnp.where(gap > 0, along - jnp.sqrt(jnp.maximum(gap, 1e-3)), 9).min(-1)


@program("c[4096]", "v")
def quantum_gates(state: Array) -> Array:
    state, gate = state.reshape((2,) * 12), jnp.array([[1, 1j], [1j, 1]], state.dtype) / 2**0.5
    for qubit in range(0, 12, 2):
        state = jnp.moveaxis(jnp.tensordot(gate, state, (1, qubit)), 0, qubit)
    return state.ravel()


@program("c[d,d] c[d,d]", "vs")
def lindblad(rho: Array, h: Array) -> Array:
    return repeat(20, lambda r: r + 0.001 * (-1j * (h @ r - r @ h) + 0.1 * h @ r @ h.conj().T), rho)


@program("f[b,4,3]", "g")
def element_stiffness(corners: Array) -> Array:
    edges = corners[:, 1:] - corners[:, :1] + 9 * jnp.eye(3, dtype=corners.dtype)
    gradients = jnp.linalg.inv(edges)
    return jnp.linalg.det(edges)[:, None, None] * jnp.einsum("eik,ejk->eij", gradients, gradients)
