"""Our declaration of PJRT, against the headers that TensorFlow ships and jaxlib does not."""

import importlib.util
import re
from pathlib import Path

import pytest
from declarations import PLUGIN, Header, type_numbers

INCLUDE = Path(importlib.util.find_spec("tensorflow").origin).with_name("include")
HEADERS = ["pjrt_c_api.h", "pjrt_c_api_layouts_extension.h", "pjrt_c_api_shardings_extension.h"]
HEADERS += ["pjrt_c_api_profiler_extension.h"]
if "FFI_Type_Register" in (INCLUDE / "xla/pjrt/c/pjrt_c_api_ffi_extension.h").read_text():
    HEADERS += ["pjrt_c_api_ffi_extension.h"]  # the version that we have

# Each slot's name, and the arguments that we give it.
SLOTS = re.findall(
    r"^[A-Z]+\((\w+)(?:, *\w+, *(\w+))?",
    (PLUGIN / "hosts/pjrt/slots.def").read_text(),
    re.MULTILINE,
)
STRUCTS = {
    "Extension": "Extension_Base",
    "ErrorMethods": "Error_FunctionTable",
    "MemoryMethods": "Memory_FunctionTable",
    "NamedValue": "NamedValue",
    "Program": "Program",
    "Layout": "Buffer_MemoryLayout",
    "Shape": "ShapeSpec",
    "TypeInfo": "FFI_Type_Info",
    "Chunk": "Chunk",
    "Sender": "SendCallbackInfo",
    "Receiver": "RecvCallbackInfo",
    "RunOptions": "ExecuteOptions",
    "StoreGet": "KeyValueGetCallback_Args",
    "StorePut": "KeyValuePutCallback_Args",
}
PROFILER_STRUCTS = [
    ("Message", "PLUGIN_Profiler_Error_Destroy_Args"),
    ("Message", "PLUGIN_Profiler_Error_Message_Args"),
    ("Code", "PLUGIN_Profiler_Error_GetCode_Args"),
    ("Create", "PLUGIN_Profiler_Create_Args"),
    ("Call", "PLUGIN_Profiler_Start_Args"),
    ("Call", "PLUGIN_Profiler_CollectData_Args"),
    ("Methods", "PLUGIN_Profiler_Api"),
]
CONSTANTS = {
    "EXTENSION_PROFILER": "Extension_Type_Profiler",
    "EXTENSION_LAYOUTS": "Extension_Type_Layouts",
    "EXTENSION_FFI": "Extension_Type_FFI",
    "EXTENSION_SHARDINGS": "Extension_Type_Shardings",
    "STRING": "NamedValue_kString",
    "INTEGER": "NamedValue_kInt64",
    "INTEGER_LIST": "NamedValue_kInt64List",
    "FLOAT": "NamedValue_kFloat",
    "BOOL": "NamedValue_kBool",
    "LAYOUT_ORDER": "Buffer_MemoryLayout_Type_Tiled",
    "LAYOUT_STRIDES": "Buffer_MemoryLayout_Type_Strides",
    "HOST_DATA_IS_LENT": "HostBufferSemantics_kImmutableZeroCopy",
    "HOST_DATA_IS_SHARED": "HostBufferSemantics_kMutableZeroCopy",
}


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    paths = [PLUGIN / "hosts/pjrt/profiler.h", *(INCLUDE / "xla/pjrt/c" / name for name in HEADERS)]
    source = "".join(f'#include "{path}"\n' for path in paths if path.exists())
    return Header(source, INCLUDE, tmp_path_factory.mktemp("pjrt"))


def shared_part(ours, theirs):
    """Either side may be the newer, and so the longer."""
    count = min(len(ours), len(theirs))
    return ours[:count], theirs[:count]


def test_slots_are_in_the_order_of_the_original_tables(header):
    names = [f"PJRT_{slot}" for slot, _ in SLOTS]
    for table in ("Layouts", "Shardings", "FFI", "Api"):
        ours = [name for name in names if table == "Api" or name.startswith(f"PJRT_{table}_")]
        names = [name for name in names if name not in ours]
        struct = "PJRT_Api" if table == "Api" else f"PJRT_{table}_Extension"
        if table == "FFI":  # whose members are named in lower case
            if "PJRT_FFI_Type_Register_Args" in header.types:
                assert [name[9:].lower() for name in ours] == [
                    name.replace("user_data", "userdata") for name in header.members(struct)[1:]
                ]
        elif struct in header.types:
            theirs = [name for name in header.members(struct) if name.startswith("PJRT_")]
            ours, theirs = shared_part(ours, theirs)
            assert ours == theirs


def test_structs_lie_as_the_originals_do(header):
    pairs = [(ours, f"{slot}_Args") for slot, ours in SLOTS if ours] + list(STRUCTS.items())
    pairs = [(ours, theirs) for ours, theirs in pairs if f"PJRT_{theirs}" in header.types]
    assert len(pairs) > 100
    for pair in pairs:
        ours, theirs = shared_part(
            header.layout(f"Pjrt{pair[0]}"), header.layout(f"PJRT_{pair[1]}")
        )
        # Addresses travel as integers here.
        if pair[1] == "Buffer_UnsafePointer_Args":
            theirs[-1] = (*theirs[-1][:2], True)
        assert ours == theirs, pair


def test_profiler_structs_lie_as_the_originals_do(header):
    for pair in PROFILER_STRUCTS:
        ours, theirs = shared_part(header.layout(f"PjrtProfiler{pair[0]}"), header.layout(pair[1]))
        assert ours == theirs, pair


def test_constants_are_the_originals(header):
    ours = {theirs: header.constants[f"PJRT_{name}"] for name, theirs in CONSTANTS.items()}
    ours |= {f"Buffer_Type_{name}": number for name, number in type_numbers("PJRT").items()}
    theirs = {name: header.constants.get(f"PJRT_{name}") for name in ours}
    theirs = {name: value for name, value in theirs.items() if value is not None}
    assert len(theirs) > 30
    assert theirs == {name: ours[name] for name in theirs}
