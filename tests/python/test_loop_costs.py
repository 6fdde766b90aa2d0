"""A step of a loop costs what it touches, and not the size of its arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

SIZE, STEPS = 4096, 24
RANDOM = np.random.default_rng(0)


def whole_numbers(*shape):
    return np.float32(RANDOM.integers(-3, 4, shape))


def loop(step, state):
    return lax.fori_loop(0, STEPS, step, state)


def in_python(step, state):
    """Each op runs by itself, so no rewrite sees two of them."""
    for i in range(STEPS):
        state = step(jnp.int32(i), state)
    return state


def run_cheaply(function, array, *others, copies=0):
    """The flops count a loop's body once, and a copy of the array needs a temporary."""
    compiled = jax.jit(function).lower(array, *others).compile()
    assert compiled.cost_analysis()["flops"] < array.size / 2
    assert compiled.memory_analysis().temp_size_in_bytes < array.nbytes * (copies + 0.5)
    return compiled(array, *others)


READS = {
    "one": lambda i, x: x[i],
    "neighbours": lambda i, x: x[i] * x[i + 1] - x[i - 1],
    "fixed": lambda i, x: x[i] * x[0] + x[-3:].sum(),
    "row": lambda i, x: (x.reshape(-1, 8)[i] ** 2).sum(),
    "column": lambda i, x: (x.reshape(8, -1).T[i] ** 2).sum(),
    "shifted": lambda i, x: x[5:][::-1][i],
    "lookup": lambda i, x: (x.reshape(-1, 4)[jnp.array([i, 7, i, 2 * i])] ** 2).sum(),
    "branch": lambda i, x: lax.cond(i % 3 == 0, lambda: x[i] ** 2, lambda: x[i + 1]),
    "inner loop": lambda i, x: lax.fori_loop(0, 3, lambda j, c: c + x[i + j] ** 2, 0.0),
}


@pytest.mark.parametrize("name", READS)
def test_the_gradient_of_an_indexing_is_added_in_place(name):
    def total(x):
        return loop(lambda i, c: c + READS[name](i, x), 0.0)

    x, directions = whole_numbers(SIZE), whole_numbers(8, SIZE)
    slopes = jax.jit(jax.vmap(lambda direction: jax.jvp(total, (x,), (direction,))[1]))
    # Some versions of JAX transpose the array once, before the loop.
    gradient = run_cheaply(jax.grad(total), x, copies=name == "column")
    assert_array_equal(directions @ np.asarray(gradient), slopes(directions))


WRITES = {
    "set": lambda a, i, v: jnp.where(v > 0, a.at[i].set(v), a),
    "add": lambda a, i, v: jnp.where(v > 0, a, a.at[i].add(v)),
    "twice": lambda a, i, v: jnp.where(v > 0, a.at[i].set(v).at[2 * i].add(v), a),
    "repeats": lambda a, i, v: jnp.where(v > 0, a.at[jnp.array([i, 3, i, SIZE])].add(v), a),
    "reads the edit": lambda a, i, v: jnp.where((b := a.at[i].set(v))[i // 2] > 0, b, a),
    "one hot": lambda a, i, v: jnp.where(jnp.arange(SIZE) == i, v, a),
    "either": lambda a, i, v: jnp.where(
        v > 0, a.at[i].set(v).at[i + 1].mul(v), a.at[i + 1].add(v).at[i - 1].max(v)
    ),
    "inner loop": lambda a, i, v: lax.cond(
        v > 0, lambda: lax.fori_loop(0, 3, lambda j, b: b.at[i + j // 2].add(b[j]), a), lambda: a
    ),
    "inner branch": lambda a, i, v: jnp.where(
        v > 1, a, lax.cond(v > 0, lambda: a.at[i].set(v), lambda: a)
    ),
    "switch": lambda a, i, v: lax.switch(
        i % 3, [lambda: a.at[i].set(v), lambda: a, lambda: a.at[i - 1].add(a[i])]
    ),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_choice_between_edits_is_made_in_place(name, batch):
    def run(repeat):
        def one(a, places, values):
            return repeat(lambda i, a: WRITES[name](a, places[i], values[i]), a)

        return jax.vmap(one) if batch else one

    places = np.int32(RANDOM.integers(0, 9, (*batch, STEPS)))
    arguments = [jnp.array(x) for x in (whole_numbers(*batch, SIZE), places)]
    arguments.append(jnp.array(whole_numbers(*batch, STEPS)))
    assert_array_equal(run_cheaply(run(loop), *arguments), run(in_python)(*arguments))


def test_a_batched_while_writes_in_place():
    def fill(a, count):
        return lax.while_loop(
            lambda c: c[1] < count, lambda c: (c[0].at[c[1]].set(c[1] + 1.0), c[1] + 1), (a, 0)
        )[0]

    counts, ramp = np.int32([5, 0, 17]), np.arange(SIZE)
    filled = run_cheaply(jax.vmap(fill), np.zeros((3, SIZE), np.float32), counts)
    assert_array_equal(filled, np.where(ramp < counts[:, None], ramp + 1, 0))
