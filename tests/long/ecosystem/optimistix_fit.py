"""Optimistix fits a decaying wave by least squares, and differentiates the fit."""

import jax
import jax.numpy as jnp
import optimistix

jax.config.update("jax_enable_x64", True)
times = jnp.linspace(0, 4, 12)


def wave(parameters):
    height, decay, frequency = parameters
    return height * jnp.exp(-decay * times) * jnp.cos(frequency * times)


def fit(samples):
    solver = optimistix.LevenbergMarquardt(rtol=1e-10, atol=1e-10)
    start = jnp.array([1.0, 1.0, 1.8])
    return optimistix.least_squares(lambda p, y: wave(p) - y, solver, start, samples).value


samples = wave((2, 0.5, 2)) + 0.01 * jnp.sin(7 * times)
print(*fit(samples), *jax.grad(lambda y: fit(y)[1])(samples))
