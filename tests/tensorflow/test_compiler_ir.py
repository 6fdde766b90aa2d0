"""What TensorFlow writes of a compiled function, run by xla-host."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose


def function(x):
    for _ in tf.range(3):
        x = tf.math.erf(x @ x)
    return tf.math.top_k(x, 2).values, tf.math.lgamma(x + 2)


@pytest.mark.parametrize(
    "stage", ["stablehlo", "hlo", "hlo_serialized", "optimized_hlo", "optimized_hlo_serialized"]
)
def test_xla_host_runs_each_stage(host, on_cpu, stage):
    x = np.random.default_rng(0).standard_normal((3, 3), np.float32)
    with on_cpu():
        expected = function(tf.constant(x))
        ir = tf.function(function, jit_compile=True).experimental_get_compiler_ir(tf.constant(x))
        program = ir(stage=stage)
    (host.folder / stage).write_bytes(program.encode() if isinstance(program, str) else program)
    np.save(host.folder / "x.npy", x)
    host.call("run", stage, "x.npy", "--out", "out")
    for i, result in enumerate(expected):
        assert_allclose(np.load(host.folder / "out" / f"{i}.npy"), result, atol=1e-5)
