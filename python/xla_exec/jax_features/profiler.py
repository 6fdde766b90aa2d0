"""jax.profiler hears of the work of all our platforms."""

from jax._src.lib import _profiler

from xla_exec.jax_internals import load_api


def add_plugin() -> None:
    _profiler.register_plugin_profiler(load_api())
