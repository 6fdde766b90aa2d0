"""xla-exec for Python. Importing it changes nothing: choose it with JAX_PLATFORMS=xla_exec."""

from xla_exec.plugin import VERSION, PluginError, load_plugin

__all__ = ["PluginError", "cancel", "plugin_path", "register"]
__version__ = VERSION


def plugin_path() -> str:
    """The plugin that this process uses. Raises PluginError if there is none."""
    return str(load_plugin().path)


def cancel() -> int:
    """Stops every program that is running or waiting to, and returns how many there were.

    Their results raise an error when they are used.
    """
    return load_plugin().cancel()


def register(platform: str = "xla_exec") -> None:
    """Makes jax.devices(platform) available, and leaves JAX's default device as it is.

    If it is called before JAX starts its backends, `cpu` stays XLA:CPU whatever JAX_PLATFORMS says.
    """
    from xla_exec import jax_internals

    jax_internals.register_platform(platform)
    jax_internals.start_if_late(platform)
