"""The XLA_EXEC device for TensorFlow. Importing this changes nothing: call enable()."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from xla_exec.plugin import load_plugin

__all__ = ["DEVICE_TYPE", "Work", "enable", "function", "work_done"]

DEVICE_TYPE = "XLA_EXEC"

_lock = threading.Lock()
_is_enabled = False


def enable() -> None:
    """Makes XLA_EXEC a physical device, and TensorFlow's default one. A second call does nothing.

    Raises RuntimeError, and changes nothing, if this release of TensorFlow cannot take the device
    or has already run an op, or if there is no usable plugin.
    """
    from xla_exec import tensorflow_internals

    global _is_enabled
    with _lock:
        if not _is_enabled:
            tensorflow_internals.add_device(DEVICE_TYPE)
            _is_enabled = True


def function(python_function: Callable[..., Any]) -> Callable[..., Any]:
    """Like tf.function(jit_compile=True), for calls from Python, but xla-exec runs the program.

    It needs no enable(), and uses only TensorFlow's public interfaces, so it suits any release.
    """
    from xla_exec import tensorflow_function

    return tensorflow_function.wrap(python_function)


class Work(NamedTuple):
    programs: int
    runs: int


def work_done() -> Work:
    """How many programs the plugin has compiled in this process, and how often it has run one."""
    return Work(*load_plugin().count_work())
