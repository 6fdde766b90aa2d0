"""Compiled programs: what they tell of themselves, and how they are saved and brought back."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.experimental import serialize_executable
from jax.experimental.layout import Format, Layout
from jax.sharding import make_single_device_sharding
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(12, dtype=np.float32).reshape(3, 4) / 8
W = np.arange(20, dtype=np.float32).reshape(4, 5) / 16


def layer(x, w):
    return jnp.tanh(x @ w)


def compiled(function, *arguments, **options):
    return jax.jit(function, **options).lower(*arguments).compile()


def test_as_text_shows_the_program_after_our_passes():
    text = compiled(lambda x: jnp.tanh(x.T.T), X).as_text()
    assert text.startswith("HloModule")
    assert "tanh(" in text
    assert "transpose(" not in text


def test_cost_analysis_counts_the_work():
    lowered = jax.jit(layer).lower(X, W)
    for cost in (lowered.cost_analysis(), lowered.compile().cost_analysis()):
        assert cost["flops"] == 2 * 3 * 4 * 5
        assert cost["transcendentals"] == 3 * 5
        assert cost["bytes accessed"] >= X.nbytes + W.nbytes + 3 * 5 * 4


def test_memory_analysis_counts_arguments_results_and_donations():
    memory = compiled(lambda x, w: (x + 1, w[0]), X, W, donate_argnums=0).memory_analysis()
    assert memory.argument_size_in_bytes == X.nbytes + W.nbytes
    assert memory.output_size_in_bytes == X.nbytes + W[0].nbytes
    assert memory.alias_size_in_bytes == X.nbytes


def test_memory_analysis_counts_temporaries():
    x = jax.ShapeDtypeStruct((256, 256), np.float32)
    assert compiled(lambda x: (x @ x) @ x, x).memory_analysis().temp_size_in_bytes >= 4 * x.size


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_program_takes_and_gives_any_layout(order):
    form = Format(Layout(major_to_minor=order), make_single_device_sharding(jax.devices()[0]))
    x = jax.device_put(X, form)
    assert x.format.layout.major_to_minor == order
    assert_array_equal(x, X)
    program = compiled(lambda x: x[1:] * 2, x, in_shardings=form, out_shardings=form)
    assert program.output_formats.layout.major_to_minor == order
    assert_array_equal(program(x), X[1:] * 2)
    assert_array_equal(x + X, X * 2)


@pytest.mark.parametrize("kind", ["cond", "scan"])
def test_control_flow_nests_256_deep(run_python, kind):
    script = f"""
        import sys, jax
        from jax import lax
        sys.setrecursionlimit(100_000)
        def cond(x, depth):
            inner = lambda x: cond(x, depth - 1)
            return lax.cond(x.max() > 0, inner, lax.neg, x) if depth else x + x.sum()
        def scan(x, depth):
            step = lambda x, _: (scan(x, depth - 1), None)
            return lax.scan(step, x, length=1 + (depth == 1))[0] if depth else x + 1
        x = jax.numpy.ones(2)
        assert jax.jit({kind}, static_argnums=1)(x, 256).tolist() == [3, 3]
    """
    run_python(script)


def test_a_serialized_executable_runs_again():
    saved = pickle.dumps(serialize_executable.serialize(compiled(layer, X, W)))
    program = serialize_executable.deserialize_and_load(*pickle.loads(saved))
    assert_allclose(program(X, W), np.tanh(X @ W), rtol=1e-6)


def test_the_persistent_cache_serves_us_under_either_name_and_never_xla(run_python, tmp_path):
    script = """
        import jax
        events = []
        jax.monitoring.register_event_listener(events.append)
        for device in dict.fromkeys(jax.devices() + jax.devices("cpu")):
            with jax.default_device(device):
                product = jax.jit(lambda x: x * 7)(6)
            print(product, events.count("/jax/compilation_cache/cache_hits"))
    """
    cache = {
        "JAX_COMPILATION_CACHE_DIR": tmp_path / "cache",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    assert run_python(script, **cache, JAX_PLATFORMS="xla_exec,cpu") == "42 0\n42 0\n"
    assert len(list((tmp_path / "cache").glob("*lambda*"))) == 2
    assert run_python(script, **cache, JAX_PLATFORMS="xla_exec") == "42 1\n"


def test_what_we_put_in_the_caches_keys_is_the_first_releases():
    from jax._src.lib import xla_client

    assert xla_client.get_topology_for_devices(jax.devices()).fingerprint() == 0x21836976FC1641A4
    assert jax.devices()[0].client.platform_version.endswith("xla-exec 0.1.0")


def test_compiler_options_reach_our_table_and_xlas_are_ignored(tmp_path):
    options = {"xla_exec_dump": str(tmp_path), "xla_cpu_enable_fast_math": True}
    assert jax.jit(lambda x: x + 1, compiler_options=options)(1) == 2
    assert list(tmp_path.rglob("*import*"))
    with pytest.raises(jax.errors.JaxRuntimeError, match="'sse' is not one of"):
        jax.jit(lambda x: x + 1, compiler_options={"xla_exec_isa": "sse"})(1)


@pytest.mark.parametrize("platforms", [None, ["cpu"], ["tpu", "cpu"], ["xla_exec"]])
def test_an_export_for_cpu_is_called_here(is_here, platforms):
    def function(x):
        return lax.platform_dependent(x, cpu=lambda x: jnp.sort(-x), default=lambda x: x)

    any_rows = jax.ShapeDtypeStruct(export.symbolic_shape("rows, 4"), np.float32)
    saved = export.export(jax.jit(function), platforms=platforms)(any_rows).serialize()
    y = export.deserialize(saved).call(X)
    assert is_here(y)
    assert_array_equal(y, np.sort(-X))


def test_an_export_for_another_platform_is_refused():
    with pytest.raises(ValueError, match="was exported for platforms"):
        export.export(jax.jit(jnp.sin), platforms=["tpu"])(X).call(X)
