"""Programs that run at the same time. One that is held lasts until the test lets it go."""

import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

PATIENCE = 60

double = jax.jit(lambda x, n: lax.fori_loop(0, n, lambda _, x: 2 * x, x))


@pytest.fixture
def held():
    """A function whose calls end when the test does, or fail once patience has run out."""
    gate = threading.Event()

    def wait(x):
        assert gate.wait(PATIENCE)
        return x

    yield jax.jit(lambda x: jax.pure_callback(wait, jax.typeof(x), x))
    gate.set()
    jax.effects_barrier()


def test_a_callback_may_wait_for_threads_that_run_the_same_function():
    def work(n):
        return np.asarray(countdown(n - 1)) + 1 if n > 0 else np.int32(0)

    with ThreadPoolExecutor(4) as pool:

        @jax.jit
        def countdown(n):
            return jax.pure_callback(lambda n: pool.submit(work, int(n)).result(PATIENCE), n, n)

        assert countdown(3) == 3


def test_a_call_waits_neither_for_another_threads_nor_behind_those_that_do(held):
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(held, jnp.ones(3)).result()
    dependent = double(slow, 1)
    assert_array_equal(double(jnp.ones(3), 3), [8, 8, 8])
    assert not dependent.is_ready()


def test_a_call_overtakes_an_unrelated_one_of_its_own_thread_that_drags_on(held):
    slow = held(jnp.ones(3))
    assert_array_equal(double(jnp.ones(3), 3), [8, 8, 8])
    assert not slow.is_ready()


def test_a_donation_leaves_the_value_to_a_reader_that_it_overtakes():
    gate = threading.Event()

    def wait():
        return np.float32(gate.wait(PATIENCE))

    x = jnp.ones(1000)
    read = jax.jit(lambda x: x + jax.pure_callback(wait, jnp.float32(0)))(x)
    overwrite = jax.jit(lambda x: double(x, x.astype(int)[0]) + 5, donate_argnums=0)
    assert_array_equal(overwrite(x), 7)
    gate.set()
    assert_array_equal(read, 2)


def test_many_threads_keep_their_own_chains_and_effects_in_order():
    step = jax.jit(lambda x, n: double(x, n) - x + 1, donate_argnums=0)
    logs = [[] for _ in range(6)]
    note = jax.jit(lambda t, i: jax.debug.callback(lambda t, i: logs[t].append(int(i)), t, i))

    def work(thread):
        x = jnp.full(100_000, thread)
        for i in range(50):
            x = step(x, 1)
            note(thread, i)
        jax.effects_barrier()
        return np.unique(x).tolist(), logs[thread].copy()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [([t + 50], [*range(50)]) for t in range(6)]
