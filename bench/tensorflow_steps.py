"""Times Keras training steps on XLA_EXEC, beside TensorFlow's own XLA on the CPU.

Both run in this process and take turns. The first step is timed after TensorFlow has traced it,
which is the same work for both: what is left is its lowering to HLO, the compile and one run.
"""

import keras_models
import numpy as np
import tensorflow as tf
import xla_exec.tensorflow
from table import Table, compared, parser_for
from timing import time_in_turn, time_once

BATCH, ROUNDS, STEPS = 64, 10, 20
DEVICES = ("XLA_EXEC", "CPU")


class Trainer:
    def __init__(self, name: str, device: str) -> None:
        self.device = device
        with tf.device(device):
            self.model = model = keras_models.create(name, jit_compile=True)
            model.optimizer.build(model.trainable_variables)
            self.batch = tuple(map(tf.constant, keras_models.examples(model, BATCH)))
            self.function = tf.function(model.train_step, autograph=False, jit_compile=True)
            self.tracing, _ = time_once(lambda: self.function.get_concrete_function(self.batch))

    def step(self) -> float:
        with tf.device(self.device):
            return float(self.function(self.batch)["loss"])


def compare(name: str) -> dict[str, float]:
    trainers = [Trainer(name, device) for device in DEVICES]
    # The same seed gives other numbers on TensorFlow's own kernels than on any XLA device.
    trainers[0].model.set_weights(trainers[1].model.get_weights())
    first = [1e3 * time_once(trainer.step)[0] for trainer in trainers]
    steady = [1e3 * t for t in time_in_turn([trainer.step for trainer in trainers], ROUNDS, STEPS)]
    np.testing.assert_allclose(*(trainer.step() for trainer in trainers), rtol=0.02)
    tracing = {"Tracing (ms)": 1e3 * min(trainer.tracing for trainer in trainers)}
    return tracing | compared("First step", *first) | compared("Step", *steady)


def main() -> None:
    table = Table(parser_for(__doc__).parse_args())
    xla_exec.tensorflow.enable()
    for device in DEVICES:
        with tf.device(device):
            tf.function(tf.exp, autograph=False, jit_compile=True)([1.0]).numpy()
    for name in table.select(keras_models.MODELS):
        table.add({"Model": name, "TensorFlow": tf.__version__, **compare(name)})


if __name__ == "__main__":
    main()
