"""What was built or saved with a release still works. abi/baseline holds the headers of 1.0."""

import json
import re
from pathlib import Path

import pytest
from commands import output_of

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BASELINE = ROOT / "abi/baseline"


def spelling(declaration):
    return declaration["type"]["qualType"]


def describe(declaration):
    """Facts that no later version may lose. Names, types and their order fix a struct's layout."""
    kind, name = declaration["kind"], declaration.get("name", "")
    inner = declaration.get("inner", [])
    if kind == "EnumDecl":
        yield from (f"{item['name']} = {item['inner'][0]['value']}" for item in inner)
    elif kind == "RecordDecl" and declaration.get("completeDefinition"):
        members = [member for member in inner if member["kind"] == "FieldDecl"]
        for position, member in enumerate(members):
            yield f"{name}: member {position} is {spelling(member)} {member['name']}"
        if members[0]["name"] != "size" and name != "xh_platform":
            yield f"{name} has {len(members)} members"
    elif kind in ("TypedefDecl", "FunctionDecl"):
        yield f"{name} is {spelling(declaration)}"


def facts_of(text):
    command = ["clang", "-xc", "-"]
    tree = output_of(*command, "-fsyntax-only", "-Xclang", "-ast-dump=json", input=text)
    facts = {fact for item in json.loads(tree)["inner"] for fact in describe(item)}
    facts |= set(re.findall(r"#define (.*)", output_of(*command, "-E", "-dM", input=text)))
    return {fact for fact in facts if re.match(r"x[ph]_(?!abi_minor)", fact.lower())}


def joined(plugin_header, host_header):
    return host_header.read_text().replace("#include <xla_plugin.h>", plugin_header.read_text())


@pytest.fixture(scope="module")
def frozen():
    return facts_of(joined(BASELINE / "xla_plugin.h", BASELINE / "xla_host.h"))


CURRENT = joined(ROOT / "abi/xla_plugin.h", ROOT / "host_shim/xla_host.h")


def test_the_headers_have_only_grown(frozen):
    assert frozen - facts_of(CURRENT) == set()


@pytest.mark.parametrize(
    ("old", "new", "is_allowed"),
    [
        ("} xp_launch_api;", "void (*more)(void); } xp_launch_api;", True),
        ("XP_DATA_LOSS = 15", "XP_DATA_LOSS = 15, XP_MORE = 16", True),
        ("xp_error *(*save)(", "void (*more)(void); xp_error *(*save)(", False),
        ("const char *path);", "const char *path, int flags);", False),
        ("} xp_literal;", "int more; } xp_literal;", False),
        ("char name[128], vendor[64];", "char name[128], vendor[72];", False),
        ("typedef int32_t xp_type;", "typedef int64_t xp_type;", False),
        ("XP_F32 = 20", "XP_F32 = 40", False),
        ("#define XP_FOREVER INT64_C(-1)", "#define XP_FOREVER 0", False),
    ],
)
def test_the_baseline_tells_an_addition_from_a_change(frozen, old, new, is_allowed):
    assert old in CURRENT
    assert (frozen <= facts_of(CURRENT.replace(old, new, 1))) == is_allowed


def exports_of(library):
    return set(output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split())


def test_the_plugin_exports_its_entry_points_alone(build_folder):
    tensorflow = {"TFNPD_InitPlugin", "TF_InitGraph", "TF_InitKernel"}
    expected = {"xp_get_plugin", "GetPjrtApi", *tensorflow}
    assert exports_of(build_folder / ".libs/libxla_exec.so") == expected


def test_the_host_library_exports_what_its_header_declares(build_folder):
    frozen = (BASELINE / "xla_host.h").read_text()
    names = re.findall(r"\b(xh_\w+)\(", CURRENT)
    declared = {f"{name}@@XLA_HOST_1.{int(f'{name}(' not in frozen)}" for name in names}
    library = build_folder / "host_shim/.libs/libxla_host.so.1"
    assert exports_of(library) == {"XLA_HOST_1.0", "XLA_HOST_1.1", *declared}


def test_a_host_of_abi_1_runs_an_executable_of_format_1(build_folder, tmp_path):
    """The file holds negate(x * x) for a symbolic f32[?], settled as f32[3], with isa=avx2."""
    output_of("cc", f"-I{BASELINE}", HERE / "host.c", "-ldl", "-o", tmp_path / "host")
    plugin = build_folder / ".libs/libxla_exec.so"
    printed = output_of(tmp_path / "host", plugin, HERE / "format-1.xe")
    assert printed == "ABI 1, 2 threads: -1 -4 -9\n"
