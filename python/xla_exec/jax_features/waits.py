"""What becomes of JAX's waits, and of its tokens for effects, after a failure, Ctrl-C or fork().

For each thread JAX keeps the token of the last call of each ordered effect, which the next such
call waits for, and one of the last call with effects on each device, for effects_barrier().
"""

import atexit
import contextlib
import functools
import os
import time
from collections.abc import Callable
from typing import Any

import jax
from jax._src import array, dispatch
from jax._src.interpreters import pxla
from jax._src.lib import xla_client

from xla_exec.jax_features.patching import replace, wrap
from xla_exec.jax_plugin import SERVED
from xla_exec.plugin import Plugin, load_plugin

# What the handlers of signals raise to end a wait.
INTERRUPTIONS = (KeyboardInterrupt, SystemExit, TimeoutError)

# Seconds that exit allows the callbacks of interrupted programs, which may never return.
EXIT_PATIENCE = 1.0

_tokens = dispatch.runtime_tokens
_block_until_ready = array.ArrayImpl.block_until_ready


def _is_ours(token: Any) -> bool:
    return any(device.platform in SERVED for device in token._buf.sharding.device_set)


def _our_devices() -> list[Any]:
    return [device for device in _tokens.output_runtime_tokens if device.platform in SERVED]


def _forget_ordered_tokens() -> None:
    _tokens.current_tokens = {e: t for e, t in _tokens.current_tokens.items() if not _is_ours(t)}


def _forget_tokens() -> None:
    _forget_ordered_tokens()
    for device in _our_devices():
        del _tokens.output_runtime_tokens[device]


def _cause(error: BaseException) -> str:
    """The end of the message, since the start names the device that failed to all but that one."""
    return str(error).rpartition(" failed: ")[2]


class _ReportedToken:
    """A device's token, less the failures that the user has already been given."""

    def __init__(self, token: Any) -> None:
        self._token = token
        self.causes: set[str] = set()

    def block_until_ready(self) -> None:
        try:
            self._token.block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            if _cause(error) not in self.causes:
                raise


def _note_failure(error: BaseException) -> None:
    tokens: dict[Any, Any] = _tokens.output_runtime_tokens
    for device in _our_devices():
        if not isinstance(tokens[device], _ReportedToken):
            tokens[device] = _ReportedToken(tokens[device])
        tokens[device].causes.add(_cause(error))


class _Waits:
    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._has_left_effects = False

    def give_up(self) -> None:
        self._has_left_effects |= self._plugin.leave_behind()
        _forget_tokens()

    def watched(self, wait: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Every result passes through here, so it adds no more than one call."""

        @functools.wraps(wait, assigned=("__doc__",))
        def watch(x: Any) -> Any:
            try:
                return wait(x)
            except INTERRUPTIONS:
                self.give_up()
                raise
            except jax.errors.JaxRuntimeError as error:
                _note_failure(error)
                raise

        return watch

    def _wait_with_effects(self, wait: Callable[..., Any], *args: Any) -> Any:
        # NumPy waits through the buffer protocol, where no Python code of ours sees the interrupt.
        if self._plugin.wait_was_abandoned():
            self.give_up()
        try:
            return wait(*args)
        except INTERRUPTIONS:
            self.give_up()
            raise

    def dispatch(self, original: Any, call: Any, *args: Any) -> Any:
        if call.ordered_effects or call.has_unordered_effects or call.has_host_callbacks:
            return self._wait_with_effects(original, call, *args)
        return original(call, *args)

    def barrier(self, original: Any, tokens: Any) -> None:
        # jaxlib's own wait for a device's token cannot be interrupted.
        self._wait_with_effects(self._plugin.await_effects)
        _forget_ordered_tokens()
        try:
            original(tokens)
        finally:
            _forget_tokens()

    def enter_child(self) -> None:
        self._plugin.fail_inherited()
        _forget_tokens()

    def finish(self) -> None:
        """A callback that starts while Python is shutting down would crash the process."""
        try:
            _tokens.block_until_ready()
        finally:
            deadline = time.monotonic() + EXIT_PATIENCE
            while self._has_left_effects and self._plugin.cancel() and time.monotonic() < deadline:
                time.sleep(0.01)


def _take_ordered_token(original: Any, tokens: Any, effect: Any, devices: Any) -> Any:
    """A call waits for the last one with its effect, and runs even if that one failed."""
    if (last := tokens.current_tokens.pop(effect, None)) is not None:
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            if _is_ours(last):
                _block_until_ready(last._buf)
            tokens.current_tokens[effect] = last
    return original(tokens, effect, devices)


def _export_when_ready(original: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    """jaxlib would wait by itself, and report Ctrl-C as a failure of the array."""
    if not x.is_deleted() and all(device.platform in SERVED for device in x.devices()):
        x.block_until_ready()
    return original(x, *args, **kwargs)


def install() -> None:
    plugin = load_plugin()
    waits = _Waits(plugin)
    arrays: Any = array.ArrayImpl
    replace(arrays, "block_until_ready", waits.watched(_block_until_ready))
    replace(arrays, "_value", property(waits.watched(arrays._value.fget)))
    wait_for_all = waits.watched(xla_client.batched_block_until_ready)
    replace(xla_client, "batched_block_until_ready", wait_for_all)
    wrap(arrays, "__dlpack__")(_export_when_ready)
    wrap(pxla.ExecuteReplicated, "__call__")(waits.dispatch)
    wrap(dispatch.RuntimeTokenSet, "block_until_ready")(waits.barrier)
    wrap(dispatch.RuntimeTokenSet, "get_token_input")(_take_ordered_token)
    plugin.report_interrupts()
    os.register_at_fork(after_in_child=waits.enter_child)
    atexit.register(waits.finish)
