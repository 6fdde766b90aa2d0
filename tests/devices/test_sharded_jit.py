"""jit with a NamedSharding, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback, serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

X = np.random.default_rng(0).integers(-4, 5, (16, 8)).astype(np.float32)
SPECS = [P(), P("a"), P(None, "b"), P("b", "a"), P(("b", "a"))]


def named(spec):
    return NamedSharding(Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b")), spec)


def placed(spec):
    return jax.device_put(X, named(spec))


def assert_pieces(array, expected):
    assert len(array.addressable_shards) == 8
    for shard in array.addressable_shards:
        assert_array_equal(shard.data, expected[shard.index])


def mixture(np, x):
    return np.sort(x, axis=0) + x @ (x.T @ x) - np.cumsum(x, axis=1)[::-1] * x.sum()


@pytest.mark.parametrize("given", SPECS, ids=str)
@pytest.mark.parametrize("wanted", SPECS, ids=str)
def test_every_device_gets_its_piece_of_the_result(given, wanted):
    result = jax.jit(lambda x: mixture(jnp, x), out_shardings=named(wanted))(placed(given))
    assert_pieces(result, mixture(np, X))


@pytest.mark.parametrize(
    ("function", "spec"),
    [
        (lambda x: x * 2, P("a", "b")),
        (lambda x: x.T, P("b", "a")),
        (lambda x: x.sum(0), P("b")),
        (lambda x: x.reshape(4, 4, 8), P("a", None, "b")),
    ],
)
def test_a_result_takes_its_sharding_from_the_operands(function, spec):
    compiled = jax.jit(function).lower(placed(P("a", "b"))).compile()
    assert compiled.output_shardings.is_equivalent_to(named(spec), function(X).ndim)
    assert_pieces(compiled(placed(P("a", "b"))), function(X))


def test_a_constraint_shards_the_result():
    result = jax.jit(lambda x: lax.with_sharding_constraint(x + 1, named(P("b"))))(placed(P()))
    assert result.sharding == named(P("b"))
    assert_pieces(result, X + 1)


def test_a_loop_may_hold_a_manual_region():
    shift = jax.shard_map(
        lambda x: lax.ppermute(x, "a", [(0, 1), (1, 0)]),
        mesh=named(P()).mesh,
        in_specs=P("a"),
        out_specs=P("a"),
        axis_names={"a"},
    )
    result = jax.jit(lambda x: lax.fori_loop(0, 3, lambda _, x: shift(jnp.cumsum(x, 0)), x))
    expected = X
    for _ in range(3):
        expected = np.roll(np.cumsum(expected, 0), 8, 0)
    assert_pieces(result(placed(P("a", "b"))), expected)


def test_a_scan_over_small_sharded_rows_gathers_them_once():
    def sums(x):
        return lax.scan(lambda total, row: (total + row,) * 2, 0 * X[0], jnp.repeat(x, 64, 0))[1]

    compiled = jax.jit(sums).lower(placed(P("a"))).compile()
    text = compiled.as_text()
    assert "all-gather" in text[text.index("ENTRY") :]
    assert "all-reduce" not in text
    assert_pieces(compiled(placed(P("a"))), np.cumsum(np.repeat(X, 64, 0), 0))


def test_a_loop_adds_unreduced_arrays_and_leaves_their_sum_for_afterwards():
    def total(x):
        def turn(so_far, _):
            return so_far + jnp.dot(x.T, x, out_sharding=P(unreduced={"a"})), None

        zeros = jax.reshard(jnp.zeros((8, 8)), P(unreduced={"a"}))
        return jax.reshard(lax.scan(turn, zeros, length=50)[0], P())

    with jax.set_mesh(Mesh(jax.devices(), "a", axis_types=jax.sharding.AxisType.Explicit)):
        x = jax.device_put(X, P("a"))
        compiled = jax.jit(total).lower(x).compile()
        assert_pieces(compiled(x), 50 * X.T @ X)
    loops, entry = compiled.as_text().split("ENTRY")
    assert " while(" in entry
    assert " all-" not in loops


def test_each_piece_of_a_donated_array_is_reused():
    x = jnp.copy(placed(P("a", "b")))
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    y = jax.jit(lambda x: x + 1, donate_argnums=0)(x.block_until_ready())
    assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == addresses
    assert_pieces(y, X + 1)


def test_a_serialized_executable_keeps_its_shardings():
    compiled = jax.jit(lambda x: mixture(jnp, x)).lower(placed(P("b", "a"))).compile()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert_pieces(loaded(placed(P("b", "a"))), mixture(np, X))


def test_a_callback_sees_the_whole_array_once():
    seen = []
    jax.jit(lambda x: jax.debug.callback(seen.append, x))(placed(P("a", "b")))
    jax.effects_barrier()
    assert_array_equal(seen, [X])


def test_a_partitioned_callback_sees_each_piece():
    seen = []

    def turn(_, x):
        jax.debug.callback(lambda x, n: seen.append((x.tolist(), int(n))), x, 7, partitioned=True)
        return x + 1

    x = placed(P("a", "b"))
    jax.jit(lambda x: lax.fori_loop(0, 2, turn, x))(x)
    jax.effects_barrier()
    pieces = [((X[shard.index] + i).tolist(), 7) for shard in x.addressable_shards for i in (0, 1)]
    assert sorted(seen) == sorted(pieces)


def test_inspecting_a_sharding_answers_as_the_program_compiles():
    answers = []

    def ask(x):
        jax.debug.inspect_array_sharding(x.T, callback=answers.append)
        return x

    compiled = jax.jit(ask).lower(placed(P("a", "b"))).compile()
    assert [answer.is_equivalent_to(named(P("b", "a")), 2) for answer in answers] == [True]
    assert_pieces(compiled(placed(P("a", "b"))), X)


def test_custom_partitioning_runs_what_its_rule_gives_for_the_chosen_shardings():
    seen = []

    def partition(mesh, operands, result):
        seen.append([x.sharding.spec for x in (*operands, result)])
        shardings = tuple(x.sharding for x in operands)
        return mesh, lambda x, y: lax.psum(x @ y, "b"), result.sharding, shardings

    product = custom_partitioning(lambda x, y: jnp.zeros((16, 16)))
    product.def_partition(partition=partition, sharding_rule="i k, k j -> i j")
    function = jax.jit(lambda x: product(x + 1, jnp.ones((8, 16))))
    compiled = function.lower(placed(P("a", "b"))).compile()
    assert seen == [[P("a", "b"), P("b", None), P("a", None)]]
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    for program in (compiled, loaded):
        assert_pieces(program(placed(P("a", "b"))), (X + 1) @ np.ones((8, 16)))


def along_a(function, out_specs=P("a")):  # noqa: B008
    mesh = named(P()).mesh
    return jax.shard_map(
        function, mesh=mesh, in_specs=P("a"), out_specs=out_specs, axis_names={"a"}
    )


def test_a_region_is_divided_along_its_automatic_axes():
    function = jax.jit(along_a(lambda x: lax.psum(jnp.sin(x), "a") * x))
    compiled = function.lower(placed(P("a", "b"))).compile()
    assert compiled.output_shardings.is_equivalent_to(named(P("a", "b")), 2)
    assert "f32[8,8]" not in compiled.as_text()
    expected = np.tile(np.sin(X[:8]) + np.sin(X[8:]), (2, 1)) * X
    np.testing.assert_allclose(compiled(placed(P("a", "b"))), expected, atol=1e-5)


def test_the_groups_of_a_region_may_take_different_branches():
    def choose(x):
        return lax.cond(lax.axis_index("a") == 0, lambda x: jnp.roll(x, 1, 1), lambda x: x.T, x)

    result = jax.jit(along_a(choose))(placed(P("a", "b")))
    assert_pieces(result, np.concatenate([np.roll(X[:8], 1, 1), X[8:].T]))


def test_a_callback_with_a_result_runs_once_in_each_trip():
    seen = []

    def negate(x):
        seen.append(np.array(x))
        return -x

    def turn(_, x):
        return io_callback(negate, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    assert_pieces(jax.jit(lambda x: lax.fori_loop(0, 3, turn, x))(placed(P("a", "b"))), -X)
    assert_array_equal(seen, [X, -X, X])


def test_a_donated_array_that_no_result_can_use_is_spared():
    x = placed(P("a"))
    jax.jit(lambda x: x @ x.T, donate_argnums=0)(x)
    assert_pieces(x, X)


def test_a_maximum_across_devices_gathers_nothing():
    compiled = jax.jit(lambda x: x - x.max(0)).lower(placed(P("a", "b"))).compile()
    assert "reshard" not in compiled.as_text()
    assert "f32[16," not in compiled.as_text()
    assert_pieces(compiled(placed(P("a", "b"))), X - X.max(0))


def test_a_result_of_another_shape_takes_over_a_donated_array():
    x = jnp.copy(placed(P("a")))
    assert_pieces(jax.jit(lambda x: (x + 1).T, donate_argnums=0)(x), (X + 1).T)
    assert x.is_deleted()
