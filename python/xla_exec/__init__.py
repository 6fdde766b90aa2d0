"""xla-exec for Python. Importing it changes nothing: choose it with JAX_PLATFORMS=xla_exec."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xla_exec.plugin import VERSION, PluginError, load_plugin

__all__ = ["PluginError", "cancel", "compile_object", "plugin_path", "register"]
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


def compile_object(
    function: Any,
    *args: Any,
    path: str | os.PathLike[str],
    name: str | None = None,
    isa: str | None = None,
    threads: int | None = None,
    kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Writes a JAX function as an object file, and its C header beside that.

    Only the shapes and types of `args` and `kwargs` matter. Arrays that the function closes over
    become its weights. `path` ends in .o, and the C function is NAME_run, where the name is by
    default that of the file. `isa` and `threads` are the options of those names. Raises PluginError
    if the function cannot be compiled ahead of time.
    """
    from xla_exec import object_file

    path = Path(path)
    if path.suffix != ".o":
        raise ValueError(f"the path of an object file ends in .o, and {path} does not")
    program = object_file.lower(function, args, kwargs or {})
    object_file.write(program, path, name or path.stem, {"isa": isa, "threads": threads})
