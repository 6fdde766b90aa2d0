"""Runs a program on NumPy's arrays, through the C ABI and on the CPU."""

import contextlib
import functools
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int64, c_void_p, sizeof
from typing import Any

import numpy as np

from xla_exec import abi
from xla_exec.plugin import load_plugin

# The ABI's numbers for types, by NumPy's names.
_TUPLE = 1
_NUMBERS = {"bool": 3, "int8": 7, "int16": 8, "int32": 9, "int64": 10}
_NUMBERS |= {"uint8": 14, "uint16": 15, "uint32": 16, "uint64": 17}
_NUMBERS |= {"float16": 18, "bfloat16": 19, "float32": 20, "float64": 21}
_NUMBERS |= {"complex64": 22, "complex128": 23, "float8_e4m3fn": 29, "float8_e5m2": 32}
_NAMES = {number: name for name, number in _NUMBERS.items()}


def _literal(array: Any) -> abi.Literal:
    if array.dtype.name not in _NUMBERS:
        raise TypeError(f"a program cannot be given an array of {array.dtype}")
    dims, strides = ((c_int64 * array.ndim)(*sizes) for sizes in (array.shape, array.strides))
    return abi.Literal(_NUMBERS[array.dtype.name], array.ndim, dims, array.ctypes.data, strides)


class _Device:
    def __init__(self) -> None:
        plugin = abi.open_plugin(load_plugin().path)
        self.transfer, self.launch = plugin.transfer.contents, plugin.launch.contents
        self.platform, self.handle = c_void_p(), c_void_p()
        factory = plugin.factory.contents
        abi.check(factory.create_platform(b"xla_exec", 0, None, byref(self.platform)))
        abi.check(factory.get_device(self.platform, 0, byref(self.handle)))

    def upload(self, array: Any) -> c_void_p:
        buffer = c_void_p()
        abi.check(self.transfer.to_device(self.handle, byref(_literal(array)), byref(buffer)))
        return buffer

    def download(self, buffer: c_void_p | int) -> list[Any]:
        """The leaves of a buffer, which this releases."""
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self.transfer.release_buffer, buffer)
            info = abi.BufferInfo(sizeof(abi.BufferInfo))
            abi.check(self.transfer.describe_buffer(buffer, byref(info)))
            if info.type == _TUPLE:
                elements = (c_void_p * info.rank)()
                abi.check(self.transfer.tuple_elements(buffer, info.rank, elements))
                return [leaf for element in elements for leaf in self.download(element)]
            if info.type not in _NAMES:
                raise TypeError("a program's result has a type that NumPy lacks")
            array = np.empty(info.dims[: info.rank], _NAMES[info.type])
            abi.check(self.transfer.from_device(buffer, byref(_literal(array))))
            return [array]


_device = functools.cache(_Device)


class Program:
    """A program in any format that the plugin reads, compiled. A failure raises PluginError."""

    def __init__(self, source: bytes) -> None:
        device, self._executable = _device(), c_void_p()
        args = abi.CompileArgs(sizeof(abi.CompileArgs), source, len(source))
        abi.check(device.launch.compile(device.platform, byref(args), byref(self._executable)))
        weakref.finalize(self, device.launch.release_executable, self._executable)
        info = abi.ExecutableInfo(sizeof(abi.ExecutableInfo))
        abi.check(device.launch.describe_executable(self._executable, byref(info)))
        # For each parameter, whether a result takes its place.
        self.is_donated: list[bool] = info.is_donated[: info.parameters.contents.rank]

    def run(self, arrays: Sequence[Any]) -> list[Any]:
        """Gives the leaves of the result. The arrays are copied, and so never changed."""
        device, result = _device(), c_void_p()
        buffers = (c_void_p * len(arrays))()
        try:
            for i, array in enumerate(arrays):
                buffers[i] = device.upload(array)
            args = abi.ExecuteArgs(sizeof(abi.ExecuteArgs), device.handle, len(arrays), buffers)
            abi.check(device.launch.execute(self._executable, byref(args), byref(result)))
        finally:
            for buffer in buffers:
                device.transfer.release_buffer(buffer)
        return device.download(result)
