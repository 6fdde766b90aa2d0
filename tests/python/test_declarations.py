"""Our declarations of XLA's FFI and protobuf messages, against the originals in jaxlib."""

import re
from pathlib import Path

import jax
import jaxlib
import pytest
from declarations import PLUGIN, EmbeddedSchemas, Header, read_schema, type_numbers

# Each struct of ours, and the original.
FFI_STRUCTS = [
    ("FfiBuffer", "Buffer"),
    ("FfiString", "ByteSpan"),
    ("FfiScalar", "Scalar"),
    ("FfiArray", "Array"),
    ("FfiBuffers", "Args"),
    ("FfiBuffers", "Rets"),
    ("FfiDictionary", "Attrs"),
    ("FfiFrame", "CallFrame"),
    ("FfiTypeInfo", "TypeInfo"),
    ("FfiCreateError", "Error_Create_Args"),
    ("FfiObject", "Error_Destroy_Args"),
    ("FfiObject", "Future_Create_Args"),
    ("FfiObject", "Future_SetAvailable_Args"),
    ("FfiPair", "Future_SetError_Args"),
    ("FfiPair", "ThreadPool_NumThreads_Args"),
    ("FfiRegisterType", "Type_Register_Args"),
    ("FfiState", "State_Set_Args"),
    ("FfiState", "State_Get_Args"),
    ("FfiAllocate", "DeviceMemory_Allocate_Args"),
    ("FfiFree", "DeviceMemory_Free_Args"),
    ("FfiSchedule", "ThreadPool_Schedule_Args"),
    ("FfiRunId", "RunId_Get_Args"),
    ("FfiOrdinal", "DeviceOrdinal_Get_Args"),
    ("FfiServices", "Api"),
]
# Only some versions have these.
FFI_OCCASIONAL_STRUCTS = [
    ("FfiReadError", "Error_GetMessage_Args"),
    ("FfiReadError", "Error_GetDetails_Args"),
    ("FfiFindExtension", "InvokeContext_FindExtension_Args"),
    ("FfiUserData", "ExecutionContext_Get_Args"),
    ("FfiUserData", "InvokeContext_Get_Args"),
    ("FfiPair", "CustomOptions_Get_Args"),
]
FFI_CONSTANTS = {
    "FFI_INSTANTIATE": "ExecutionStage_INSTANTIATE",
    "FFI_PREPARE": "ExecutionStage_PREPARE",
    "FFI_INITIALIZE": "ExecutionStage_INITIALIZE",
    "FFI_EXECUTE": "ExecutionStage_EXECUTE",
    "FFI_BUFFER": "ArgType_BUFFER",
    "FFI_ARRAY": "AttrType_ARRAY",
    "FFI_DICTIONARY": "AttrType_DICTIONARY",
    "FFI_SCALAR": "AttrType_SCALAR",
    "FFI_STRING": "AttrType_STRING",
}

# The messages that no other holds as a message.
SCHEMAS = {
    "import/hlo_proto/hlo.proto": {
        "Wrapper": "HloProto",
        "Instruction": "HloInstructionProto",
        "Shape": "ShapeProto",
    },
    "hosts/pjrt/compile_options.proto": {
        "Options": "CompileOptionsProto",
        "Sharding": "OpSharding",
        "Configured": "HloModuleProtoWithConfig",
        "Outline": "HloModuleProto",
    },
}
# These share a message of ours with another, whose names it has.
LOOKALIKES = ["ScatterDimensionNumbers", "HloInputOutputAliasProto.AliasEntryProto"]
# Of the versions that we read, only some have these.
OCCASIONAL_FIELDS = ["comparison_order", "f8e5m3fnus", "iota_replica_group_list", "iota_transform"]
OCCASIONAL_FIELDS += ["reduction_op"]
OCCASIONAL_MESSAGES = {"IotaDevices"}
# How many values we know of each enum that the reader of programs acts on.
ENUM_SIZES = {
    "CustomCallApiVersion": 5,
    "FftType": 4,
    "NamedShardingProto.ReductionOpProto": 3,
    "OpSharding.Type": 7,
    "PrecisionConfig.Precision": 3,
    "RandomAlgorithm": 3,
    "RandomDistribution": 3,
    "TriangularSolveOptions.Transpose": 4,
}
NEWER_TYPES = {"F8E5M3FNU": 37}
VARINTS = {"bool", "enum", "int32", "int64", "uint32", "uint64"}


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    source = f"""#include "{PLUGIN}/runtime/calls/ffi/api.h"\n#include "xla/ffi/api/c_api.h"\n"""
    return Header(source, jax.ffi.include_dir(), tmp_path_factory.mktemp("ffi"))


@pytest.fixture(scope="module")
def xla():
    files = ["xla/service/hlo.proto", "xla/xla_data.proto", "xla/pjrt/proto/compile_options.proto"]
    files += ["xla/xla.proto"]
    return EmbeddedSchemas(Path(jaxlib.__path__[0], "libjax_common.so"), files)


def test_ffi_structs_lie_as_the_originals_do(header):
    present = [pair for pair in FFI_OCCASIONAL_STRUCTS if f"XLA_FFI_{pair[1]}" in header.types]
    for ours, theirs in FFI_STRUCTS + present:
        layouts = header.layout(ours), header.layout(f"XLA_FFI_{theirs}")
        # These have grown since the oldest version that we support.
        count = min(map(len, layouts)) if ours in ("FfiServices", "FfiReadError") else None
        assert layouts[0][:count] == layouts[1][:count], theirs


def test_ffi_constants_are_the_originals(header):
    for ours, theirs in FFI_CONSTANTS.items():
        assert header.constants[ours] == header.constants[f"XLA_FFI_{theirs}"], ours


def test_element_types_have_xlas_numbers(xla):
    others = ("PRIMITIVE_TYPE_INVALID", "OPAQUE_TYPE", "BUFFER")
    numbers = {name: n for name, n in xla.enums["PrimitiveType"].items() if name not in others}
    assert type_numbers("XLA") == NEWER_TYPES | numbers


def can_read(ours, theirs):
    (_, our_type, we_repeat), (_, their_type, they_repeat) = ours, theirs
    if our_type == "bytes" and not we_repeat and their_type in ("bool", "float", "double"):
        return they_repeat  # a packed list
    if our_type == "bytes":
        return we_repeat == they_repeat and their_type not in VARINTS | {"float", "double"}
    return we_repeat == they_repeat and (our_type == their_type or {our_type, their_type} < VARINTS)


def paired_messages(xla, path):
    """Each message of ours, with each of XLA's that it stands for."""
    schema = read_schema(path)
    pairs = list(SCHEMAS[path].items())
    for message, original in pairs:
        for number, ours in schema[message].items():
            if ours[1] in schema and number in xla.messages[original]:
                pairs.append((ours[1], xla.messages[original][number][1]))
    return pairs


@pytest.mark.parametrize("path", SCHEMAS)
def test_protobuf_fields_have_xlas_numbers_and_types(xla, path):
    schema, pairs = read_schema(path), paired_messages(xla, path)
    for message, original in pairs:
        for number, ours in schema[message].items():
            if ours[0] in OCCASIONAL_FIELDS and number not in xla.messages[original]:
                continue
            theirs = xla.messages[original][number]
            assert ours[0] == theirs[0] or original in LOOKALIKES, (message, number)
            is_alike = ours[2] == theirs[2] if ours[1] in schema else can_read(ours, theirs)
            assert is_alike, (message, number)
    assert set(schema) - {message for message, _ in pairs} <= OCCASIONAL_MESSAGES


def test_each_field_of_a_program_is_read_or_harmless_or_refused(xla):
    path = "import/hlo_proto/hlo.proto"
    schema, table = read_schema(path), (PLUGIN / path).with_name("unread.def").read_text()
    descriptive = re.findall(r"^DESCRIPTIVE\((\w+)\)", table, re.M)
    unread = re.findall(r"^(?:HARMLESS|REFUSED)\((\w+), (\d+), (\w+)\)", table, re.M)
    for message, original in paired_messages(xla, path):
        ours = re.sub(r"\B([A-Z])", r"_\1", message).lower()
        for number, (name, _, _) in xla.messages[original].items():
            is_listed = ours in descriptive or (ours, str(number), name) in unread
            assert number in schema[message] or is_listed, f"{original}.{name} = {number}"


def test_each_value_of_an_enum_is_known(xla):
    for name, size in ENUM_SIZES.items():
        assert max(xla.enums.get(name, {"": 0}).values()) < size, name
    table = (PLUGIN / "import/dot_algorithms.def").read_text()
    names = ["unset", *re.findall(r'^ALGORITHM\("(\w+)"', table, re.M)]
    for name, number in xla.enums["PrecisionConfig.Algorithm"].items():
        assert f"ALG_{names[number].upper()}" == name
