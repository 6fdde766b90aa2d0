"""JAX keeps arrays of strings only on devices whose kind is just "cpu", and ours names us too."""

from typing import Any

from jax._src import api

from xla_exec.jax_features.patching import wrap


def allow() -> None:
    @wrap(api, "_check_string_compatible_sharding")
    def _(original: Any, place: Any) -> None:
        devices = getattr(place, "device_set", [place])
        if not all(getattr(device, "platform", None) == "cpu" for device in devices):
            original(place)
