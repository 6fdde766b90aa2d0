"""The models of bench/sharded.py, on four devices and on one."""

import sys
from pathlib import Path

import jax
import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "bench"))
from sharded_models import MODELS


@pytest.mark.parametrize("name", MODELS)
def test_four_devices_agree_with_one_and_divide_its_memory(name):
    model, results, sizes = MODELS[name](), [], []
    for count in (1, 4):
        step, arguments = model.place(jax.devices()[:count])
        program = step.lower(*arguments).compile()
        results.append(jax.tree.leaves(program(*arguments)))
        sizes.append(program.memory_analysis().temp_size_in_bytes)
    for whole, divided in zip(*results, strict=True):
        np.testing.assert_allclose(divided, whole, rtol=1e-4, atol=1e-4)
    # At worst a device has two pieces and their halos where one device has one array.
    assert sizes[1] < 0.55 * sizes[0]
