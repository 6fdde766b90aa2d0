"""colocated_python knows a CPU by its kind, and standing in, ours has a kind of its own."""

from typing import Any

from jax._src import xla_bridge

from xla_exec.jax_features.patching import when_imported, wrap
from xla_exec.jax_plugin import SERVED


def _add_our_devices(serialization: Any) -> None:
    @wrap(serialization, "_get_cpu_device_map")
    def _(original: Any) -> Any:
        return original() or {device.id: device for device in xla_bridge.devices("cpu")}


def count_as_cpus() -> None:
    if "cpu" in SERVED:
        when_imported("jax.experimental.colocated_python.serialization", _add_our_devices)
