"""As much of xla_plugin.h as it takes to ask a plugin about itself, and to run a program on it."""

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    byref,
    c_bool,
    c_char,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
)
from pathlib import Path
from typing import Any

from xla_exec.plugin import PluginError


class _Error(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("code", c_int32),
        ("message", c_char_p),
        ("destroy", CFUNCTYPE(None, c_void_p)),
    )


class _PlatformInfo(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("name", c_char_p))


class _DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("ordinal", c_int32),
        ("address_bits", c_int32),
        ("name", c_char * 128),
        ("vendor", c_char * 64),
        ("architecture", c_char * 32),
        ("driver", c_char * 96),
        ("core_count", c_int32),
        ("thread_count", c_int32),
    )


class _Factory(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("create_platform", CFUNCTYPE(POINTER(_Error), c_char_p, c_int32, c_void_p, c_void_p)),
        ("destroy_platform", CFUNCTYPE(None, c_void_p)),
        ("count_devices", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p)),
        ("get_device", CFUNCTYPE(POINTER(_Error), c_void_p, c_int32, c_void_p)),
        ("describe_device", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p)),
    )


class Shape(ctypes.Structure):
    _fields_ = (("type", c_int32), ("rank", c_int32), ("dims", c_void_p), ("elements", c_void_p))


class Literal(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_int32),
        ("dims", POINTER(c_int64)),
        ("data", c_void_p),
        ("strides", POINTER(c_int64)),
        ("elements", c_void_p),
    )


class BufferInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_void_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("dims", c_int64 * 64),
    )


class CompileArgs(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("program", c_char_p),
        ("program_size", c_size_t),
        ("file_name", c_char_p),
        ("option_count", c_int32),
        ("options", c_void_p),
        ("argument_count", c_int32),
        ("argument_shapes", c_void_p),
        ("op_limit", c_int32),
        ("path", c_char_p),
        ("object_name", c_char_p),
    )


class Option(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


Writer = CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t)


class ExecutableInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("parameters", POINTER(Shape)),
        ("result", POINTER(Shape)),
        ("parameter_names", c_void_p),
        ("is_donated", POINTER(c_bool)),
    )


class ExecuteArgs(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_void_p),
        ("argument_count", c_int32),
        ("arguments", POINTER(c_void_p)),
    )


class _Transfer(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("to_device", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p, c_void_p)),
        ("from_device", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p)),
        ("describe_buffer", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p)),
        ("release_buffer", CFUNCTYPE(None, c_void_p)),
        ("byte_size", c_void_p),
        ("make_tuple", c_void_p),
        ("tuple_elements", CFUNCTYPE(POINTER(_Error), c_void_p, c_int32, c_void_p)),
    )


class _Launch(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("compile", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p, c_void_p)),
        ("describe_executable", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p)),
        ("execute", CFUNCTYPE(POINTER(_Error), c_void_p, c_void_p, c_void_p)),
        ("release_executable", CFUNCTYPE(None, c_void_p)),
        ("compile_many", c_void_p),
        ("cancel", c_void_p),
        ("write_view", CFUNCTYPE(POINTER(_Error), c_void_p, c_int32, Writer, c_void_p)),
    )


class _Plugin(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("abi_major", c_int32),
        ("abi_minor", c_int32),
        ("name", c_char_p),
        ("version", c_char_p),
        ("platform_count", c_int32),
        ("platforms", POINTER(POINTER(_PlatformInfo))),
        ("factory", POINTER(_Factory)),
        ("transfer", POINTER(_Transfer)),
        ("launch", POINTER(_Launch)),
    )


def open_plugin(path: Path) -> _Plugin:
    entry = ctypes.CDLL(str(path)).xp_get_plugin
    entry.restype = c_void_p
    return _Plugin.from_address(entry())


def check(error: Any) -> None:
    if error:
        message = error.contents.message.decode(errors="replace")
        if error.contents.destroy:
            error.contents.destroy(error)
        raise PluginError(message)


def _describe_devices(factory: _Factory, platform_name: bytes) -> list[str]:
    platform, device, count = c_void_p(), c_void_p(), c_int32()
    info = _DeviceInfo(ctypes.sizeof(_DeviceInfo))
    check(factory.create_platform(platform_name, 0, None, byref(platform)))
    try:
        check(factory.count_devices(platform, byref(count)))
        descriptions = []
        for ordinal in range(count.value):
            check(factory.get_device(platform, ordinal, byref(device)))
            check(factory.describe_device(device, byref(info)))
            name, architecture = info.name.decode(), info.architecture.decode()
            descriptions.append(f"{ordinal}: {name} ({architecture}, {info.core_count} cores)")
        return descriptions
    finally:
        factory.destroy_platform(platform)


def plugin_version(path: Path) -> str:
    plugin = open_plugin(path)
    return f"{plugin.version.decode()} (ABI {plugin.abi_major}.{plugin.abi_minor})"


def describe_platforms(path: Path) -> dict[str, list[str] | PluginError]:
    """For each platform, a line about each of its devices, or why it cannot start."""
    plugin = open_plugin(path)
    platforms: dict[str, list[str] | PluginError] = {}
    for info in plugin.platforms[: plugin.platform_count]:
        name = info.contents.name
        try:
            platforms[name.decode()] = _describe_devices(plugin.factory.contents, name)
        except PluginError as error:
            platforms[name.decode()] = error
    return platforms
