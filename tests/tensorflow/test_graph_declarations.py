"""Our declarations of TensorFlow's plugin interfaces and messages, against the originals."""

import os
import re
import subprocess
from pathlib import Path

import tensorflow as tf
from declarations import PLUGIN, read_schema
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from tensorflow.core.framework import op_def_pb2
from xla_exec.tensorflow_layouts import read_layout

HEADERS = [
    "tensorflow/c/experimental/grappler/grappler.h",
    "tensorflow/core/common_runtime/next_pluggable_device/c/plugin_c_api.h",
]
# Each struct of ours and the original, then each member that we use and the original.
STRUCTS = {
    ("TfBuffer", "TF_Buffer"): {"data": "data", "size": "length", "release": "data_deallocator"},
    ("TfDeviceMethods", "TFNPD_Api"): {
        "copy_buffer": "TFNPD_SameDevicePjRtBufferCopy",
        "choose_layout": "TFNPD_XlaShapeToDeviceShapeRepresentation",
        "count_devices": "TFNPD_GetDeviceCount",
        "start_devices": "TFNPD_InitPluginInternalDeviceStates",
    },
    ("TfDeviceRegistration", "TFNPD_PluginParams"): {
        "device_type": "device_type",
        "compiler_type": "compilation_device_name",
        "priority": "priority",
        "is_pluggable": "is_pluggable_device",
        "compiles_on_demand": "use_pjrt_on_demand_compile",
    },
    ("TfOptimizer", "TP_Optimizer"): {"optimize": "optimize_func"},
    ("TfOptimizerRegistration", "TP_OptimizerRegistrationParams"): {
        "device_type": "device_type",
        "optimizer": "optimizer",
    },
}
# The messages that no other holds as a message.
MESSAGES = {
    "Graph": tf.compat.v1.GraphDef,
    "Value": tf.compat.v1.AttrValue,
    "Signatures": op_def_pb2.OpList,
}
WIRE_TYPES = {"enum": "int32", "message": "bytes"}


def test_structs_lie_as_the_originals_do():
    claims = [f"sizeof(XLA_Shape) == {read_layout(Path(tf.__file__).parent).shape_size}"]
    for (ours, theirs), members in STRUCTS.items():
        claims.append(f"sizeof(ours::{ours}) == sizeof({theirs})")
        claims += [
            f"offsetof(ours::{ours}, {member}) == offsetof({theirs}, {original})"
            for member, original in members.items()
        ]
    source = [
        *(f'#include "{header}"' for header in HEADERS),
        f'namespace ours {{\n#include "{PLUGIN}/hosts/tensorflow/api.h"\n}}',
        *(f"static_assert({claim});" for claim in claims),
    ]
    flags = ["-std=c++17", "-fsyntax-only", "-isystem", tf.sysconfig.get_include(), "-xc++", "-"]
    command = [os.environ.get("CXX", "c++"), *flags]
    subprocess.run(command, input="\n".join(source), text=True, check=True)


def test_protobuf_fields_have_tensorflows_numbers_and_types():
    schema = read_schema("graph/graph.proto")
    pairs = [(ours, theirs.DESCRIPTOR) for ours, theirs in MESSAGES.items()]
    for message, original in pairs:
        for number, (name, kind, repeats) in schema[message].items():
            field = original.fields_by_number[number]
            is_list = field.is_repeated if hasattr(field, "is_repeated") else field.label == 3
            assert repeats == is_list, (message, name)
            if kind not in schema:
                theirs = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
                assert kind == WIRE_TYPES.get(theirs, theirs), (message, name)
            elif (kind, field.message_type) not in pairs:
                pairs.append((kind, field.message_type))
    assert {message for message, _ in pairs} == set(schema)


def test_data_types_have_tensorflows_numbers():
    rows = re.findall(r"DATA_(\w+) = ([1-9]\d*)", (PLUGIN / "graph/def/data_type.h").read_text())
    assert len(rows) == 18
    for name, number in rows:
        assert tf.as_dtype(int(number)).name == name.lower()
