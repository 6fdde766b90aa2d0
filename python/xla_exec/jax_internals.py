"""Gives JAX our backends. The private interfaces that are used here are the ones that nothing works
without; the rest are in jax_features."""

import functools
import importlib.util
import os
import re
from pathlib import Path
from typing import Any

import jax
from jax._src import xla_bridge
from jax._src.lib import xla_client

from xla_exec import jax_features
from xla_exec.jax_features import Moment
from xla_exec.jax_plugin import GPU_PLATFORM, PLATFORM, PLATFORMS, SERVED
from xla_exec.plugin import load_plugin

_registered: set[str] = set()


def _scipy_lapack() -> Path | None:
    """Finds it without importing SciPy. The plugin loads it if a program needs it."""
    scipy = importlib.util.find_spec("scipy")
    if not scipy or not scipy.origin:
        return None
    return min(Path(scipy.origin).parent.glob("linalg/cython_lapack*.so"), default=None)


def _cpu_device_count() -> int | None:
    """How many devices the user has asked of XLA:CPU, in either way."""
    if jax.config.jax_num_cpu_devices > 0:
        return int(jax.config.jax_num_cpu_devices)
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)
    return int(counts[-1]) if counts else None


def _cuda_wheel_folders() -> str:
    """Where NVIDIA's wheels keep their libraries: together from CUDA 13 on, and apart before."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    return ":".join(str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib")))


def client_options(platform: str) -> dict[str, str]:
    """Defaults that only Python knows. Our own variables come before them."""
    defaults = {"lapack": _scipy_lapack(), "devices": _cpu_device_count()}
    wheels = {"cuda": _cuda_wheel_folders()} if platform == GPU_PLATFORM else {}
    return {"device": "gpu" if platform == GPU_PLATFORM else "cpu"} | {
        name: str(value)
        for name, value in {**defaults, **wheels}.items()
        if value and not os.environ.get(f"XLA_EXEC_{name.upper()}")
    }


@functools.cache
def load_api() -> Any:
    """Has jaxlib load the plugin, once for each of its names."""
    path = str(load_plugin().path)
    return [xla_client.load_pjrt_plugin_dynamically(name, path) for name in PLATFORMS][-1]


@functools.cache
def private_xla_cpu() -> Any:
    """An XLA:CPU that runs no program, for what jaxlib does only on that. JAX's cpu may be us."""
    return xla_client.make_cpu_client()


def _create_client(platform: str, name: str) -> Any:
    load_api()
    jax_features.install(Moment.STARTED)
    options = client_options(platform) | {"platform_name": name}
    return xla_bridge.make_pjrt_c_api_client(platform, options)


def _start_beside_cpu(platform: str) -> Any:
    """Callbacks and DLPack put their arrays on cpu, so it starts even if it was not asked for."""
    client = _create_client(platform, platform)
    jax_features.install(Moment.NAMED)
    asked_for = (jax.config.jax_platforms or "cpu").split(",")
    if "cpu" not in asked_for and "cpu" not in xla_bridge._backends:
        xla_bridge._backends["cpu"] = xla_bridge._init_backend("cpu")
    return client


def _start_as_cpu() -> Any:
    """JAX asks for one of the two names, and gets one backend under both."""
    backends = xla_bridge._backends
    if "cpu" not in backends:
        backends["cpu"] = backends[PLATFORM] = _create_client(PLATFORM, "cpu")
    return backends["cpu"]


def _register(platform: str, start: Any) -> None:
    """Loads nothing yet. JAX only logs an entry point's errors, but raises those of a backend."""
    _registered.add(platform)
    jax_features.install(Moment.REGISTERED)
    xla_bridge.register_backend_factory(platform, start, priority=-100, fail_quietly=False)


def register_platform(platform: str) -> None:
    if platform not in PLATFORMS:
        raise ValueError(f"{platform!r} is not one of {', '.join(PLATFORMS)}")
    if platform not in _registered:
        _register(platform, functools.partial(_start_beside_cpu, platform))


def stand_in_for_cpu() -> None:
    """Does nothing if the program has called xla_exec.register(), to have both backends."""
    if PLATFORM not in _registered:
        SERVED["cpu"] = PLATFORM
        _register(PLATFORM, _start_as_cpu)
        _register("cpu", _start_as_cpu)


def prepare_lowering() -> str:
    """Returns our platform, for which JAX then has our rules, though no backend of ours starts."""
    xla_bridge.backends()
    for moment in Moment:
        jax_features.install(moment)
    return PLATFORM


def start_if_late(platform: str) -> None:
    """Starts our backend, if JAX has started its others or was told to start only those."""
    if xla_bridge.backends_are_initialized() or jax.config.jax_platforms:
        backends = xla_bridge.backends()
        with xla_bridge._backend_lock:
            if platform not in backends:
                backends[platform] = xla_bridge._init_backend(platform)
