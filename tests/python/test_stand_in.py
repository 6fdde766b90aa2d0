"""Chosen alone, xla-exec is JAX's cpu. Other files are run that way too, with --stand-in."""

import pytest

WHO = """
    import jax, xla_exec
    {}
    x = jax.device_put(1, jax.devices("cpu")[0]) + 1
    ours = jax.devices("xla_exec")[0]
    print(jax.default_backend(), ours.platform, x.device == ours, x.device.device_kind)
"""


@pytest.mark.parametrize(
    ("chosen", "opening", "answer"),
    [
        ("xla_exec", "jax.config.update('jax_platforms', 'cpu')", "cpu cpu True xla_exec cpu"),
        (None, "jax.config.update('jax_platforms', 'xla_exec')", "cpu cpu True xla_exec cpu"),
        ("xla_exec", "xla_exec.register()", "xla_exec xla_exec False cpu"),
    ],
)
def test_who_runs_the_work_that_is_placed_on_cpu(run_python, chosen, opening, answer):
    assert run_python(WHO.format(opening), JAX_PLATFORMS=chosen) == answer + "\n"


def test_colocated_python_and_control_dependencies_work(run_python):
    run_python("""
        import jax

        def ordered(x):
            jax.ffi.ffi_call("control_dep", (), has_side_effect=True)(y := x + 1, z := x * 3)
            return y + z

        x = jax.jit(ordered)(2)
        from jax.experimental import colocated_python  # after the backend has started

        x = jax.device_put(x, *colocated_python.colocated_cpu_devices(jax.devices()))
        assert colocated_python.colocated_python(lambda x: x + 1)(x) == 10
    """)


def test_what_jax_keeps_for_cpu_works(run_python):
    run_python("""
        import jax, numpy as np, pytest, xla_exec
        from jax.experimental.buffer_callback import buffer_callback

        words = np.array(["a", "bc"], np.dtypes.StringDType())
        assert np.asarray(jax.device_put(words, jax.devices("cpu")[0])).tolist() == ["a", "bc"]

        def double(context, result, x):  # jaxlib passes it as the run's user data
            with pytest.raises(jax.errors.JaxRuntimeError, match="UNIMPLEMENTED"):
                context.stream
            np.asarray(result)[...] = 2 * np.asarray(x)

        x = jax.numpy.arange(3.0)
        assert jax.jit(buffer_callback(double, x))(x).tolist() == [0, 2, 4]
        assert str(x.device) == "cpu:0"  # by which Orbax finds a checkpoint's devices
        assert jax.export.export(jax.jit(abs))(x).platforms == ("cpu",)
        xla_exec.register()  # too late to change anything
        assert jax.devices("xla_exec") == jax.devices("cpu")
    """)


def test_a_renamed_part_of_jax_costs_one_feature_and_says_so(run_python):
    script = """
        import jax
        from jax._src import callback, dispatch
        from jax._src.interpreters import pxla

        del callback.emit_python_callback, dispatch.RuntimeTokenSet.get_token_input
        untouched = pxla.ExecuteReplicated.__call__
        values = jax.numpy.linalg.eigvalsh(jax.numpy.eye(2))
        print(values, pxla.ExecuteReplicated.__call__ is untouched)
        try:
            jax.jit(lambda x: jax.debug.print("{}", x))(1)
        except NotImplementedError as error:
            print(error)
    """
    works, refusal = run_python(script).splitlines()
    assert works == "[1. 1.] True"
    assert "lacks one feature" in refusal
    assert "callbacks (AttributeError" in refusal
