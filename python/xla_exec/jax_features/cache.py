"""JAX's persistent cache. Its keys hold our version and topology, and so are never XLA:CPU's."""

from typing import Any

from jax._src import compilation_cache

from xla_exec.jax_features.patching import Disguise, wrap
from xla_exec.jax_plugin import PLATFORMS, SERVED


def key_by_our_name() -> None:
    """An entry serves us whether or not we stand in for cpu."""

    @wrap(compilation_cache, "get_cache_key")
    def _(
        original: Any, ir: Any, devices: Any, options: Any, backend: Any, *a: Any, **k: Any
    ) -> Any:
        if backend.platform in SERVED:
            backend = Disguise(backend, platform=SERVED[backend.platform])
        return original(ir, devices, options, backend, *a, **k)


def enable() -> None:
    @wrap(compilation_cache, "is_cache_used")
    def _(original: Any, backend: Any) -> Any:
        is_ours = backend.platform in PLATFORMS
        return original(Disguise(backend, platform="cpu") if is_ours else backend)
