"""xla_exec.tensorflow.function, the route through TensorFlow's public interfaces."""

import numpy as np
import pytest
import tensorflow as tf
import xla_exec.tensorflow
from numpy.testing import assert_allclose, assert_array_equal
from xla_exec import PluginError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def without_the_device(on_cpu):
    with on_cpu():
        yield


def losses_of(compile_step):
    tf.keras.utils.set_random_seed(0)
    layers = [tf.keras.layers.Dense(8), tf.keras.layers.BatchNormalization()]
    model = tf.keras.Sequential([tf.keras.Input([4]), *layers, tf.keras.layers.Dense(1)])
    optimizer = tf.keras.optimizers.Adam(0.01)  # whose variables are made by the first trace
    x = np.random.default_rng(0).standard_normal((16, 4), np.float32)

    @compile_step
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x, training=True) - y) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return [step(x, x[:, :1]) for _ in range(10)]


def test_a_model_trains_to_tensorflows_own_losses():
    assert_allclose(losses_of(xla_exec.tensorflow.function), losses_of(lambda f: f), rtol=1e-4)


def test_only_the_variables_that_it_writes_change():
    first, kept, last = (tf.Variable([value, value]) for value in (1.0, 2.0, 3.0))

    @xla_exec.tensorflow.function
    def update(target, x):
        last.assign_add(kept * x)
        target.assign(target + first)

    assert update(first, tf.constant(10.0)) is None
    update(kept, tf.constant(1.0))
    assert_array_equal([first, kept, last], [[2, 2], [4, 4], [25, 25]])


def test_arguments_and_results_keep_their_structure():
    large = tf.range(1000.0)  # is captured, where a small one is written into the graph
    traces = []

    @xla_exec.tensorflow.function
    def function(pair, scale, *, empty):
        traces.append(scale)
        x = tf.concat([empty, pair["x"]], 0)
        return {"sum": tf.reduce_sum(large) * scale, "rest": (x[x > 0], None, 7, pair["y"])}

    for scale in (1, 2, 1):
        pair = {"x": np.float32([3, -1, 2, 0, 5])[::-2], "y": tf.constant(1.5, tf.bfloat16)}
        result = function(pair, scale, empty=tf.zeros(0))
        positive, nothing, seven, y = result["rest"]
        assert (result["sum"], nothing, seven, y) == (499500 * scale, None, 7, pair["y"])
        assert_array_equal(positive, [5, 2, 3])
    assert traces == [1, 2]


def test_python_control_flow_on_tensors_is_converted():
    @xla_exec.tensorflow.function
    def double_past(x, limit):
        while x < limit:
            x *= 2
        return x

    assert double_past(tf.constant(3.0), tf.constant(20.0)) == 24


def test_a_tensor_that_would_be_fixed_in_the_program_is_refused():
    reshape = xla_exec.tensorflow.function(tf.reshape)
    assert reshape(tf.ones(6), [2, 3]).shape == (2, 3)
    with pytest.raises(ValueError, match="Pass a Python number or list"):
        reshape(tf.ones(6), tf.constant([2, 3]))


def test_the_plugin_is_what_runs_it():
    with pytest.raises(PluginError, match="an array is too large"):
        xla_exec.tensorflow.function(lambda x: tf.fill([2**25, 2**25], x))(tf.constant(1.0))
