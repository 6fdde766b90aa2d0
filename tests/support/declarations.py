"""Reads C headers and protobuf schemas, to hold our declarations against other projects' own."""

import mmap
import re
import subprocess
from pathlib import Path

PLUGIN = Path(__file__).resolve().parents[2] / "plugin"


class Header:
    """The types that C source declares, as the compiler's debugging information has them."""

    def __init__(self, source, include, scratch):
        # Some headers are C but for these includes.
        for name in ("stddef", "stdint"):
            (scratch / f"c{name}").write_text(f"#include <{name}.h>")
        flags = ["-g", "-fno-eliminate-unused-debug-types", "-c"]
        flags += [f"-I{folder}" for folder in (include, scratch, PLUGIN, PLUGIN.parent / "abi")]
        output = scratch / "types.o"
        subprocess.run(["cc", *flags, "-o", output, "-xc", "-"], input=source.encode(), check=True)
        dump = subprocess.check_output(["readelf", "--debug-dump=info", output], text=True)
        self.entries, parents = {}, {}
        for depth, offset, tag, lines in re.findall(
            r"^ <(\d+)><(\w+)>.*\(DW_TAG_(\w+)\)\n((?:    .*\n)*)", dump, re.MULTILINE
        ):
            entry = dict(re.findall(r"DW_AT_(\w+) *:.*?(\S+)\n", lines), tag=tag, children=[])
            self.entries[f"<0x{offset}>"] = parents[int(depth)] = entry
            if depth != "0":
                parents[int(depth) - 1]["children"].append(entry)
        named = [entry for entry in self.entries.values() if "name" in entry]
        self.types = {e["name"]: e for e in named if e["tag"] in ("typedef", "structure_type")}
        self.constants = {e["name"]: int(e["const_value"], 0) for e in named if "const_value" in e}

    def resolve(self, entry):
        while entry["tag"] in ("typedef", "const_type", "member"):
            entry = self.entries[entry["type"]]
        return entry

    def members(self, name):
        return [member.get("name") for member in self.resolve(self.types[name])["children"]]

    def layout(self, name):
        """The offset and size of each scalar in a struct, and whether it is a pointer."""
        return self._scalars(self.types[name], 0)

    def _scalars(self, entry, offset):
        entry = self.resolve(entry)
        if entry["tag"] not in ("structure_type", "union_type"):
            return [(offset, int(entry.get("byte_size", "8"), 0), entry["tag"] == "pointer_type")]
        parts = [
            self._scalars(member, offset + int(member.get("data_member_location", "0"), 0))
            for member in entry["children"]
        ]
        if entry["tag"] == "union_type":
            return max(parts, key=len)
        return [scalar for part in parts for scalar in part]


def type_numbers(column):
    """The number that each element type has in the type table's "XLA" or "PJRT" column."""
    table = (PLUGIN / "hlo/types.def").read_text()
    rows = re.finditer(r"^TYPE\((\w+),.* (?P<XLA>\d+), +(?P<PJRT>\d+)\)$", table, re.MULTILINE)
    return {row[1]: int(row[column]) for row in rows if row[column] != "0"}


def _varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def read_fields(data, at=0):
    """A descriptor's fields by number. One that lies in a library ends at a null byte."""
    fields = {}
    while at < len(data) and data[at]:
        key, at = _varint(data, at)
        value, at = _varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        fields.setdefault(key >> 3, []).append(value)
        if key >> 3 == 12 and value == b"proto3":
            break
    return fields


PROTO_TYPES = {1: "double", 2: "float", 3: "int64", 4: "uint64", 5: "int32", 8: "bool", 9: "string"}
PROTO_TYPES |= {12: "bytes", 13: "uint32", 14: "enum"}


class EmbeddedSchemas:
    """The descriptors that protobuf compiles into a library.

    `messages` gives each field's name, type and repetition by its number.
    """

    def __init__(self, library, files):
        self.messages, self.enums = {}, {}
        with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for name in files:
                start = data.find(b"\n" + bytes([len(name)]) + name.encode() + b"\x12")
                assert start >= 0, f"{library} holds no descriptor of {name}"
                descriptor = read_fields(data, start)
                self._add_types(descriptor.get(4, []), descriptor.get(5, []))

    def _add_types(self, messages, enums, prefix=""):
        for enum in map(read_fields, enums):
            values = map(read_fields, enum[2])
            self.enums[prefix + enum[1][0].decode()] = {v[1][0].decode(): v[2][0] for v in values}
        for message in map(read_fields, messages):
            name = prefix + message[1][0].decode()
            self.messages[name] = {
                field[3][0]: (
                    field[1][0].decode(),
                    PROTO_TYPES.get(field[5][0]) or field[6][0].decode().split(".", 2)[2],
                    field[4][0] == 3,
                )
                for field in map(read_fields, message.get(2, []))
            }
            self._add_types(message.get(3, []), message.get(4, []), name + ".")


def read_schema(path):
    """One of our .proto files, in the form of EmbeddedSchemas.messages.

    A comment after a field gives the original's name for it, where that is not ours.
    """
    row = r"^ +(repeated )?(\w+) (\w+) = (\d+);(?: +// (\w+))?"
    return {
        name: {
            int(number): (original or ours, kind, bool(repeated))
            for repeated, kind, ours, number, original in re.findall(row, body, re.MULTILINE)
        }
        for name, body in re.findall(
            r"^message (\w+) {\n(.*?)^}", (PLUGIN / path).read_text(), re.MULTILINE | re.DOTALL
        )
    }
