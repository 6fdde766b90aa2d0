"""Equinox trains a recurrent network, with a check that is a callback."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

keys = jax.random.split(jax.random.key(0), 3)
model = eqx.nn.GRUCell(3, 16, key=keys[0]), eqx.nn.Linear(16, "scalar", key=keys[1])
sequences = jax.random.normal(keys[2], (32, 10, 3))
optimizer = optax.adam(0.01)


def predict(model, sequence):
    cell, head = model
    state, _ = jax.lax.scan(lambda state, x: (cell(x, state), None), jnp.zeros(16), sequence)
    return head(state)


def loss(model):
    predictions = jax.vmap(predict, (None, 0))(model, sequences)
    return jnp.mean((predictions - sequences[:, -3:, 0].sum(1)) ** 2)


@eqx.filter_jit
def step(model, state):
    value, gradients = eqx.filter_value_and_grad(loss)(model)
    value = eqx.error_if(value, jnp.isnan(value), "the loss is not a number")
    updates, state = optimizer.update(gradients, state)
    return eqx.apply_updates(model, updates), state, value


state = optimizer.init(eqx.filter(model, eqx.is_array))
for _ in range(20):
    model, state, value = step(model, state)
    print(value)
