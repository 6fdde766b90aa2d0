"""pmap and shard_map, against NumPy."""

import threading

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

# By row and column of a grid of devices, what each of them starts with.
X = np.random.default_rng(0).integers(-4, 5, (2, 4, 4, 8)).astype(np.float32)


def on_grid(function, x=X):
    mesh = Mesh(np.array(jax.devices())[[3, 1, 0, 2, 7, 4, 6, 5]].reshape(2, 4), ("row", "column"))
    spec = P("row", "column")
    each = jax.shard_map(
        lambda x: function(x[0, 0])[None, None],
        mesh=mesh,
        in_specs=spec,
        out_specs=spec,
        check_vma=False,
    )
    return np.asarray(jax.jit(each)(x))


def to_all(array):
    return np.broadcast_to(array, (2, 4, *array.shape[2:]))


@pytest.mark.parametrize(
    ("names", "axes"), [("row", 0), ("column", 1), (("column", "row"), (0, 1))]
)
@pytest.mark.parametrize(("ours", "numpys"), [(lax.psum, np.sum), (lax.pmin, np.min)])
def test_a_reduction_joins_the_devices_along_its_axes(ours, numpys, names, axes):
    assert_array_equal(on_grid(lambda x: ours(x, names)), to_all(numpys(X, axes, keepdims=True)))


@pytest.mark.parametrize(
    "dtype", [np.int8, np.uint32, np.float16, ml_dtypes.bfloat16, np.complex64]
)
def test_a_sum_keeps_its_type(dtype):
    x = np.abs(X).astype(dtype)
    expected = to_all(x.sum(1, keepdims=True, dtype=dtype))
    assert_array_equal(on_grid(lambda x: lax.psum(x, "column"), x), expected, strict=True)


def test_a_gather_follows_the_order_of_its_axes():
    gathered = on_grid(lambda x: lax.all_gather(x, ("column", "row")))
    assert_array_equal(gathered, to_all(X.swapaxes(0, 1).reshape(1, 1, 8, 4, 8)))


def test_a_scattered_sum_gives_each_device_its_block():
    blocks = on_grid(lambda x: lax.psum_scatter(x, "column", scatter_dimension=1, tiled=True))
    assert_array_equal(blocks, np.stack(np.split(X.sum(1), 4, axis=2), axis=1))


def test_all_to_all_trades_a_dimension_for_the_axis():
    assert_array_equal(
        on_grid(lambda x: lax.all_to_all(x, "column", 0, 1)), X.transpose(0, 2, 3, 1)
    )


def test_a_permute_gives_zeros_to_a_device_with_no_source():
    moved = on_grid(lambda x: lax.ppermute(x, "column", [(0, 2), (2, 0), (1, 3)]))
    assert_array_equal(moved, np.stack([X[:, 2], 0 * X[:, 0], X[:, 0], X[:, 1]], axis=1))


def test_pmap_takes_groups_of_its_own():
    groups = [[0, 7], [1, 2], [3, 5], [4, 6]]
    sums = jax.pmap(lambda x: lax.psum(x, "i", axis_index_groups=groups), "i")(np.arange(8))
    assert_array_equal(sums, [7, 3, 3, 8, 10, 8, 10, 7])


def test_each_group_loops_and_branches_in_its_own_way():
    def turn(i, x):
        ring = [(j, (j + 1) % 4) for j in range(4)]
        return lax.cond(
            i == 1, lambda: lax.psum(x, "column") - x, lambda: lax.ppermute(x, "column", ring)
        )

    rolled = np.roll(X, 1, axis=1)
    expected = [rolled[0], np.roll(rolled[1].sum(0) - rolled[1], 1, axis=0)]
    result = on_grid(lambda x: lax.fori_loop(0, 1 + 2 * lax.axis_index("row"), turn, x))
    assert_array_equal(result, expected)


def test_the_devices_run_at_the_same_time():
    everyone = threading.Barrier(8, timeout=30)

    def wait(x):
        return io_callback(lambda: np.int32(everyone.wait()), jax.ShapeDtypeStruct((), np.int32))

    assert sorted(on_grid(wait).ravel()) == list(range(8))


def test_a_device_that_fails_ends_the_others_and_spares_the_next_run():
    def check(x):
        if x == 5:
            raise ValueError("five is too many")
        return x

    total = jax.pmap(lambda x: lax.psum(jax.pure_callback(check, x, x), "i"), "i")
    failed = total(np.arange(8, dtype=np.int32))
    for shard in failed.addressable_shards:
        with pytest.raises(jax.errors.JaxRuntimeError, match="five is too many"):
            np.asarray(shard.data)
    assert_array_equal(total(np.ones(8, np.int32)), [8] * 8)


def test_an_ordered_callback_that_raises_fails_only_its_own_sharded_call():
    def check(x):
        if x[0] < 0:
            raise ValueError("a negative number")

    total = jax.jit(lambda x: io_callback(check, None, x, ordered=True) or x.sum())
    x = jax.device_put(np.ones(8), jax.NamedSharding(Mesh(jax.devices(), "i"), P("i")))
    with pytest.raises(jax.errors.JaxRuntimeError, match="a negative number"):
        total(-x).block_until_ready()
    jax.effects_barrier()
    total(-x)
    assert total(x) == 8
    jax.effects_barrier()


def test_collectives_go_on_while_another_threads_devices_compute_for_ever(run_python):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import jax, numpy as np
        def spin(x):
            return jax.lax.psum(jax.lax.while_loop(lambda x: x > 0, lambda x: x + 1, x), "i")
        total = jax.pmap(spin, "i")
        endless = total(np.ones(2, np.float32))
        with ThreadPoolExecutor(1) as pool:
            print(pool.submit(lambda: np.asarray(total(np.float32([-1, -2])))).result())
        print(endless.is_ready())
    """
    assert run_python(script, XLA_EXEC_THREADS=2) == "[-3. -3.]\nFalse\n"


def test_a_collective_that_one_device_skips_is_an_error():
    def stray(x):
        return lax.cond(lax.axis_index("column") == 2, lambda: x, lambda: lax.psum(x, "column"))

    with pytest.raises(jax.errors.JaxRuntimeError, match="finished the program without joining"):
        on_grid(stray)


def test_a_stuck_device_ends_the_others_at_the_time_limit(run_python):
    script = """
        import jax, numpy as np
        def spin(x):
            return jax.lax.psum(jax.lax.while_loop(lambda x: x > 0, lambda x: x + 1, x), "i")
        try:
            np.asarray(jax.pmap(spin, "i")(np.float32([0, 1])))
        except jax.errors.JaxRuntimeError as error:
            print(error)
    """
    assert "device 1 did not arrive within 1 s" in run_python(script, XLA_EXEC_TIMEOUT=1)


def test_a_program_with_no_results_runs():
    seen = []
    mesh = Mesh(jax.devices(), "i")
    note = jax.shard_map(
        lambda x: jax.debug.callback(lambda x: seen.append(int(x[0])), x),
        mesh=mesh,
        in_specs=P("i"),
        out_specs=None,
    )
    jax.jit(note)(jnp.arange(8))
    jax.effects_barrier()
    assert sorted(seen) == list(range(8))


@pytest.mark.skipif(jax.__version_info__ >= (0, 11), reason="only older versions can do without")
def test_each_device_gets_its_own_callback_without_shardy():
    jax.config.update("jax_use_shardy_partitioner", False)
    try:
        assert_array_equal(on_grid(lambda x: jax.pure_callback(np.negative, x, x)), -X)
    finally:
        jax.config.update("jax_use_shardy_partitioner", True)
