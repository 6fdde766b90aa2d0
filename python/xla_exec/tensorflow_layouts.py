"""How the private structures that we touch lie in each release of TensorFlow."""

import ctypes
import re
from pathlib import Path
from typing import Any, NamedTuple


class Layout(NamedTuple):
    abseil: str  # the inline namespace
    shape_size: int  # of XLA_Shape
    table_words: int  # in one of Abseil's hash tables
    has_sentinel: bool  # whether an empty table begins with a pointer to a control byte


# The releases that are tested, oldest first.
KNOWN = {
    "2.19": Layout("lts_20230802", 632, 4, True),
    "2.20": Layout("lts_20250127", 536, 4, False),
    "2.21": Layout("lts_20250814", 536, 4, False),
    "2.22": Layout("lts_20260526", 536, 3, False),
}

# The members of XlaOpsCommonFlags, which have been the same in all of them.
_FLAGS = ["bool"] * 7 + ["absl::flat_hash_set<std::string>"] * 3
_SCALARS = {"bool": ctypes.c_bool, "int": ctypes.c_int, "float": ctypes.c_float}
_WORDS = {"int64_t": ctypes.c_int64, "size_t": ctypes.c_size_t}


def _read(path: Path) -> str:
    return re.sub(r"//.*", "", path.read_text())


def _find(pattern: str, text: str, what: str) -> str:
    if not (found := re.search(pattern, text, re.DOTALL)):
        raise ValueError(f"its headers do not declare {what} as earlier ones did")
    return found[1]


def _declare(header: str, body: str, kind: type = ctypes.Structure) -> Any:
    """The type that has the members in `body`, which is C from `header`."""
    members = []
    for union, member in re.findall(r"\s*(?:union {(.*?)}|([^;]+));", body, re.DOTALL):
        if union:
            members.append(_declare(header, union, ctypes.Union))
            continue
        name = _find(r"^(?:struct |const )?(\w+)\*? \w+(?:\[\w+])?$", member, member)
        element: Any = ctypes.c_void_p if "*" in member else (_SCALARS | _WORDS).get(name)
        element = element or _declare_struct(header, name)
        for length in re.findall(r"\[(\w+)]", member):
            element *= int(_find(rf"#define {length} (\d+)", header, length))
        members.append(element)
    return type("", (kind,), {"_fields_": [(f"_{i}", type_) for i, type_ in enumerate(members)]})


def _declare_struct(header: str, name: str) -> Any:
    return _declare(header, _find(rf"struct {name} {{(.*?)\n}}", header, name))


def read_layout(folder: Path) -> Layout:
    """From the headers of the TensorFlow in `folder`. Raises ValueError or OSError if it cannot.

    The tables of an Abseil that we do not know are taken to be like the newest that we do.
    """
    include = folder / "include"
    options = _read(include / "absl/base/options.h")
    abseil = _find(r"#define ABSL_OPTION_INLINE_NAMESPACE_NAME (\w+)", options, "Abseil's name")
    flags = _read(include / "tensorflow/compiler/jit/flags.h")
    body = _find(r"struct XlaOpsCommonFlags {(.*?)\n};", flags, "XlaOpsCommonFlags")
    if re.findall(r"^ +(?!return)([\w:<>*]+) \w+(?: = .*)?; *$", body, re.MULTILINE) != _FLAGS:
        raise ValueError("XlaOpsCommonFlags has other members than in earlier releases")
    declarations = "".join(map(_read, include.glob("xla/**/tpu/c_api_decl.h")))
    shape_size = ctypes.sizeof(_declare_struct(declarations, "XLA_Shape"))
    alike = [layout for layout in KNOWN.values() if layout.abseil == abseil] or [*KNOWN.values()]
    return alike[-1]._replace(abseil=abseil, shape_size=shape_size)
