"""Arrays on the platform: their types, their memory, and the ways in and out."""

import gc
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.sharding import make_single_device_sharding
from numpy.testing import assert_array_equal

MEMORY_KINDS = ["device", "pinned_host", "unpinned_host"]


def address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.unsafe_buffer_pointer()


def aligned_ramp(count):
    room = np.zeros(count + 16, np.float32)
    ramp = room[-address(room) % 64 // 4 :][:count]
    ramp[:] = np.arange(count)
    return ramp


def in_memory(kind):
    return make_single_device_sharding(jax.devices()[0], memory_kind=kind)


def test_work_runs_on_our_platform(is_here, pytestconfig):
    assert jax.default_backend() == ("cpu" if pytestconfig.getoption("stand_in") else "xla_exec")
    assert is_here(jnp.arange(3) + 1)


def test_x64_keeps_all_the_bits():
    with jax.enable_x64():
        assert jax.jit(lambda x: x + 2.0**-50)(np.float64(1)) == 1 + 2.0**-50
        assert jax.jit(lambda x: x * 3)(np.int64(2**60 + 1)) == 3 * (2**60 + 1)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[::-1, ::2],
        lambda a: a[:0],
        lambda a: np.broadcast_to(a[1], (5, *a.shape[1:])),
    ],
)
def test_a_numpy_array_arrives_whatever_its_strides(view):
    array = view(np.arange(60, dtype=np.int16).reshape(3, 4, 5))
    assert_array_equal(jax.jit(lambda x: x + 1)(array), array + 1)


def test_numpy_views_a_result_in_place_and_outlives_it():
    x = jnp.arange(1000.0) * 2
    view = np.asarray(x)
    assert address(view) == address(x)
    assert not view.flags.writeable
    x.delete()
    jnp.zeros(1000).block_until_ready()
    assert_array_equal(view, np.arange(1000) * 2)


def test_an_aligned_numpy_array_is_taken_without_a_copy():
    ramp = aligned_ramp(1000)
    assert address(jax.device_put(ramp, may_alias=True)) == address(ramp)
    assert_array_equal(jnp.asarray(ramp, copy=False), ramp)


def test_dlpack_exports_in_place():
    x = jnp.arange(1000.0).reshape(10, 100) + 1
    exported = np.from_dlpack(x)
    assert address(exported) == address(x)
    del x
    gc.collect()
    assert_array_equal(exported.ravel(), np.arange(1000) + 1)


def test_dlpack_imports_in_place_to_our_platform(is_here):
    ramp = aligned_ramp(1000)
    x = jnp.from_dlpack(ramp, copy=False)
    assert is_here(x)
    assert address(x) == address(ramp)
    assert_array_equal(jnp.from_dlpack(ramp.reshape(10, 100).T) + 1, ramp.reshape(10, 100).T + 1)
    assert_array_equal(jnp.from_dlpack(ramp[1:], copy=True), ramp[1:])
    assert jnp.from_dlpack(ramp, device=jax.devices("cpu")[0]).device.platform == "cpu"


def test_a_donated_array_becomes_the_result():
    x = jnp.arange(1000.0) + 0
    before = address(x)
    y = jax.jit(lambda x: x.at[3].add(1), donate_argnums=0)(x)
    assert x.is_deleted()
    assert address(y) == before
    assert_array_equal(y, np.arange(1000) + (np.arange(1000) == 3))
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        x + 1


def test_donation_spares_a_view_and_borrowed_memory():
    negate = jax.jit(jnp.negative, donate_argnums=0)
    x, ramp = jnp.arange(1000.0) + 0, aligned_ramp(1000)
    view = np.asarray(x)
    assert_array_equal(negate(x), -np.arange(1000))
    assert_array_equal(negate(jax.device_put(ramp, may_alias=True)), -np.arange(1000))
    assert_array_equal(view, np.arange(1000))
    assert_array_equal(ramp, np.arange(1000))


def test_donated_arrays_may_trade_places():
    swap = jax.jit(lambda x, y: (y[::-1], x + y), donate_argnums=(0, 1))
    x, y = swap(jnp.arange(100) + 0, jnp.arange(100) * 2)
    assert_array_equal(x, np.arange(100)[::-1] * 2)
    assert_array_equal(y, np.arange(100) * 3)


def test_dispatch_returns_before_the_work_is_done():
    may_finish = threading.Event()

    def wait(x):
        assert may_finish.wait(60)
        return x

    x = jnp.arange(3.0)
    y = jax.jit(lambda x: jax.pure_callback(wait, x, x))(x) + 1
    assert not y.is_ready()
    may_finish.set()
    assert_array_equal(y, [1, 2, 3])
    assert y.is_ready()


def test_an_effects_barrier_waits_for_work_in_flight():
    seen = []
    jax.jit(lambda x: io_callback(seen.append, None, x @ x))(jnp.ones((300, 300)))
    jax.effects_barrier()
    assert seen[0][0, 0] == 300


@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_an_array_keeps_its_memory_kind(kind):
    assert [memory.kind for memory in jax.devices()[0].addressable_memories()] == MEMORY_KINDS
    ramp = np.arange(8.0)
    for x in (
        jax.device_put(ramp, in_memory(kind)),
        jax.device_put(jnp.asarray(ramp), in_memory(kind)),
        jax.jit(lambda x: x / 2, out_shardings=in_memory(kind))(ramp * 2),
    ):
        assert x.sharding.memory_kind == kind
        assert_array_equal(x, ramp)


def test_a_program_moves_an_array_between_memories():
    x = jax.device_put(np.arange(8.0), in_memory("pinned_host"))
    y = jax.jit(lambda x: jax.device_put(x, in_memory("device")) + 1)(x)
    assert y.sharding.memory_kind == "device"
    assert_array_equal(y, np.arange(8) + 1)


def test_arrays_move_to_and_from_the_cpu_platform(is_here):
    x = jax.device_put(jnp.arange(5) + 1, jax.devices("cpu")[0]) * 2
    assert x.device.platform == "cpu"
    y = jax.device_put(x, jax.devices()[0]) + 1
    assert is_here(y)
    assert_array_equal(y, [3, 5, 7, 9, 11])


def test_memory_stats_follow_an_array():
    def stats():
        return jax.devices()[0].memory_stats()

    make = jax.jit(lambda: jnp.zeros(2**20, np.int32))
    gc.collect()
    before = stats()["bytes_in_use"]
    x = make().block_until_ready()
    assert stats()["bytes_in_use"] == before + x.nbytes
    assert stats()["bytes_limit"] >= stats()["peak_bytes_in_use"] >= before + x.nbytes
    x.delete()
    assert stats()["bytes_in_use"] == before


def test_an_array_larger_than_memory_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.zeros((2**24, 2**24)).block_until_ready()
