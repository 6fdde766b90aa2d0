"""BlackJAX samples a curved density with NUTS."""

import blackjax
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def log_density(x):
    return -0.5 * (x[0] ** 2 + jnp.sum((x[1:] - 0.3 * x[0] ** 2) ** 2))


nuts = blackjax.nuts(log_density, step_size=0.2, inverse_mass_matrix=jnp.ones(4))


def draw(state, key):
    state, _ = nuts.step(key, state)
    return state, state.position


_, draws = jax.lax.scan(draw, nuts.init(jnp.zeros(4)), jax.random.split(jax.random.key(0), 50))
print(*draws[-5:].ravel())
