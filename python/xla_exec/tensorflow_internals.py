"""All that relies on TensorFlow's private symbols and layouts. A release that we do not know is
first tried in another process, where a crash harms nobody.

TensorFlow's wheels lack TF_CreateAndSetPjRtCApiClient, the function that is meant for a plugin to
hand over its client, so this calls the two C++ functions behind it, by the x86-64 convention.
"""

import contextlib
import ctypes
import platform
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from xla_exec.plugin import load_plugin
from xla_exec.tensorflow_layouts import KNOWN, Layout, read_layout

_Word = ctypes.c_uint64

_FOLDER = Path(tf.__file__).parent
_REHEARSAL_SECONDS = 300

_GET_FLAGS = "_ZN10tensorflow20GetXlaOpsCommonFlagsEv"
_CREATE_CLIENT = (
    "_ZN3xla13GetCApiClientESt17basic_string_viewIcSt11char_traitsIcEERKN4absl12{}13flat_hash_map"
    "INSt7__cxx1112basic_stringIcS2_SaIcEEESt7variantIJSA_blSt6vectorIlSaIlEEfEENS5_18container_"
    "internal10StringHashENSG_8StringEqESaISt4pairIKSA_SF_EEEESt10shared_ptrINS_22KeyValueStore"
    "InterfaceEE"
)
_SET_CLIENT = (
    "_ZN10tensorflow38SetPjRtClientInTFGlobalResourceManagerERKN3tsl10DeviceTypeESt10unique_ptr"
    "IN3xla10PjRtClientESt14default_deleteIS6_EE"
)


class _Flags(ctypes.Structure):
    """XlaOpsCommonFlags: whether each way of compiling may use PJRT, and on which devices."""

    _fields_ = (
        ("unrelated", _Word),
        ("ways", ctypes.c_bool * 3),
        # A table of devices for each way: whole functions, single ops, and automatic clusters.
        ("tables", _Word * 0),
    )


class _Library:
    """The private functions of the TensorFlow that is loaded."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        library = ctypes.CDLL(str(_FOLDER / "libtensorflow_cc.so.2"))
        self._get_flags = library[_GET_FLAGS]
        self._get_flags.restype = ctypes.c_void_p
        self._create_client = library[_CREATE_CLIENT.format(layout.abseil)]
        self._set_client = library[_SET_CLIENT]

    def allow_pjrt(self) -> None:
        _Flags.from_address(self._get_flags()).ways[:] = [True] * 3

    def compile_functions_like_ops(self) -> None:
        """Loading a plugin lists its device for single ops alone, so the others get that table.

        The flag that would do this for every device crashes functions that are placed on the CPU.
        The tables now share memory, which is safe because none is ever freed or added to.
        """
        size = self.layout.table_words * ctypes.sizeof(_Word)
        functions, ops, clusters = (
            self._get_flags() + _Flags.tables.offset + way * size for way in range(3)
        )
        ctypes.memmove(functions, ops, size)
        ctypes.memmove(clusters, ops, size)

    def add_client(self, device_type: str) -> None:
        name = ctypes.create_string_buffer(device_type.encode())
        sentinel = ctypes.create_string_buffer(b"\xff" + b"\x80" * 15)
        no_options = (_Word * 4)(ctypes.addressof(sentinel) if self.layout.has_sentinel else 0)
        no_store = (_Word * 2)()
        status_and_client = (_Word * 2)()
        self._create_client(status_and_client, _Word(len(device_type)), name, no_options, no_store)
        _check(status_and_client[0], "create")

        string = (_Word * 4)(ctypes.addressof(name), len(device_type), len(device_type))
        status = (_Word * 1)()
        self._set_client(status, string, (_Word * 1)(status_and_client[1]))
        _check(status[0], "keep")


def _check(status: int, verb: str) -> None:
    """Success is 0 or 1, by the version of Abseil."""
    if status > 1:
        raise RuntimeError(f"TensorFlow could not {verb} a client of the xla-exec plugin")


def _load(library: _Library, device_type: str) -> None:
    from tensorflow.python.framework import load_library

    library.allow_pjrt()
    load_library.load_pluggable_device_library(str(load_plugin().path))
    library.compile_functions_like_ops()
    library.add_client(device_type)


def _rehearse(device_type: str) -> None:
    """Adds the device with no more ado, and raises unless each way of running on it works."""
    library = _Library(read_layout(_FOLDER))
    load_plugin().prepare_tensorflow(library.layout.shape_size)
    _load(library, device_type)
    total = tf.Variable(tf.ones(tf.constant([2, 3])))

    def add_row() -> Any:
        return tf.reduce_sum(total.assign_add(tf.broadcast_to([1.0, 2.0, 3.0], [2, 3])))

    ways = [add_row, tf.function(add_row), tf.function(add_row, jit_compile=True)]
    for count, way in enumerate(ways, 1):
        _, runs = load_plugin().count_work()
        if way().numpy() != 6 + 12 * count or load_plugin().count_work()[1] == runs:
            raise RuntimeError("the device gave a wrong result, or was passed over")
    with tf.device("CPU"):
        tf.function(tf.exp, jit_compile=True)(tf.zeros(2)).numpy()


def _try_elsewhere(device_type: str) -> None:
    script = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}\n"
    script += f"from {__name__} import _rehearse; _rehearse({device_type!r})"
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        errors="replace",
        timeout=_REHEARSAL_SECONDS,
    )
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(f"a trial in another process ended with {done.returncode}: {last_words}")


def _open_known_library() -> _Library | None:
    """A patch release has its release's layouts, unless it has changed its Abseil."""
    layout = KNOWN.get(".".join(tf.__version__.split(".")[:2]))
    try:
        return _Library(layout) if layout else None
    except AttributeError:
        return None


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RuntimeError(
            f"xla-exec cannot add its device to TensorFlow {tf.__version__} ({error}). It can to "
            f"{', '.join(KNOWN)} on x86_64. On any release, xla_exec.tensorflow.function "
            "runs a function on xla-exec through TensorFlow's public interfaces"
        ) from None


def add_device(device_type: str) -> None:
    """Checks all that it can first, because TensorFlow aborts if a plugin fails to load."""
    with _refusing():
        if platform.machine() != "x86_64":
            raise RuntimeError(f"this is {platform.machine()}")
        known = _open_known_library()
        library = known or _Library(read_layout(_FOLDER))
        from tensorflow.python.eager import context

        is_late = context.context()._context_handle is not None
    if is_late:
        raise RuntimeError(
            "it is too late to enable xla-exec: TensorFlow has already fixed its list of devices. "
            "Call enable() before the first tensor, variable or op"
        )
    load_plugin().prepare_tensorflow(library.layout.shape_size)
    if not known:
        with _refusing():
            _try_elsewhere(device_type)
    _load(library, device_type)
