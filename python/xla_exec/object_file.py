"""Compiles a JAX function into an object file and its header, through the C ABI."""

import contextlib
import ctypes
import os
import re
import tempfile
from collections.abc import Mapping
from ctypes import byref, c_void_p, sizeof
from pathlib import Path
from typing import Any

import jax

from xla_exec import abi, jax_internals
from xla_exec.jax_plugin import PLATFORM
from xla_exec.plugin import PluginError, load_plugin

_VIEWS = {".o": 6, ".h": 7}
_CALLBACK = re.compile(r"xla_\w*python\w*_callback")
_HEADER_START = b"/* Made by xla-exec "


def lower(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bytes:
    """An export has closed-over arrays as constants. A plain lowering may make them arguments."""
    jitted = function if hasattr(function, "trace") else jax.jit(function, keep_unused=True)
    platforms = (jax_internals.prepare_lowering(),)
    lowered = jitted.trace(*args, **kwargs).lower(lowering_platforms=platforms)
    text = lowered.compiler_ir("stablehlo").operation.get_asm(large_elements_limit=1)
    targets = set(re.findall(r'custom_call @"?([^"(]+)', text))
    if "is_host_transfer = true" in text or any(map(_CALLBACK.fullmatch, targets)):
        raise PluginError("an object file cannot hold a callback, such as jax.debug.print")
    checks = [jax.export.DisabledSafetyCheck.custom_call(target) for target in targets]
    exported = jax.export.export(jitted, platforms=platforms, disabled_checks=checks)
    return bytes(exported(*args, **kwargs).mlir_module_serialized)


def _read_view(launch: Any, executable: c_void_p, view: int) -> list[bytes]:
    pieces: list[bytes] = []

    def keep(_: int, address: int, size: int) -> None:
        pieces.append(bytes((ctypes.c_char * size).from_address(address)))

    abi.check(launch.write_view(executable, view, abi.Writer(keep), None))
    return pieces


def write(program: bytes, path: Path, name: str, options: Mapping[str, object]) -> None:
    """Neither file is replaced until both are whole."""
    header = path.with_suffix(".h")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {path.parent}")
    if header.is_file() and not _HEADER_START.startswith(header.read_bytes()[: len(_HEADER_START)]):
        raise FileExistsError(f"{header} was not made by xla-exec, and would be replaced")
    options = {**jax_internals.client_options(PLATFORM), "devices": 1, **options}
    plugin = abi.open_plugin(load_plugin().path)
    factory, launch = plugin.factory.contents, plugin.launch.contents
    given = [
        abi.Option(key.encode(), str(value).encode()) for key, value in options.items() if value
    ]
    platform, executable = c_void_p(), c_void_p()
    with contextlib.ExitStack() as cleanup:
        settings = (abi.Option * len(given))(*given)
        abi.check(factory.create_platform(b"xla_exec", len(given), settings, byref(platform)))
        cleanup.callback(factory.destroy_platform, platform)
        args = abi.CompileArgs(sizeof(abi.CompileArgs), program, len(program))
        args.object_name = name.encode()
        abi.check(launch.compile(platform, byref(args), byref(executable)))
        cleanup.callback(launch.release_executable, executable)

        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=path.parent)))
        for suffix, view in _VIEWS.items():
            with open(scratch / suffix, "wb") as file:
                file.writelines(_read_view(launch, executable, view))
        for suffix in _VIEWS:
            os.replace(scratch / suffix, path.with_suffix(suffix))
