"""Puts the whole session on the GPU: the simulated one, or a card if XLA_EXEC_TEST_CARD is set.

So `pytest tests/gpu tests/python/test_op_matrix.py` runs that file on the GPU too.
"""

import ctypes
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SIMULATOR = Path(os.environ.get("XLA_EXEC_BUILD", ROOT / "build")).resolve() / "simulated-cuda"
IS_ON_CARD = "XLA_EXEC_TEST_CARD" in os.environ


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    config.addinivalue_line("markers", "cardless: needs the simulated driver, or no driver at all")
    os.environ["JAX_PLATFORMS"] = "xla_exec_gpu"
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # the tests' bounds are for f32
    if not IS_ON_CARD:
        os.environ["XLA_EXEC_CUDA"] = str(SIMULATOR)
        os.environ.setdefault("SIMULATED_CUDA_CACHE", str(SIMULATOR / "cache"))


@pytest.fixture
def downloads():
    """Gives how many copies the simulated driver has made to the host. A card does not say."""
    if IS_ON_CARD:
        return lambda: None
    driver = ctypes.CDLL(SIMULATOR / "libcuda.so.1")
    return lambda: ctypes.c_int.in_dll(driver, "simulator_record").value


def pytest_runtest_setup(item):
    if IS_ON_CARD and item.get_closest_marker("cardless"):
        pytest.skip("it is for a machine with no card")
