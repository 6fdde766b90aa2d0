"""How plugins are found and checked. The second plugin is the example, as it is or with a flaw."""

import json
import os
import subprocess

import pytest


@pytest.fixture
def ours(build_folder):
    return build_folder / ".libs/libxla_exec.so"


@pytest.fixture
def build_plugin(tmp_path, examples):
    def build(name, old="", new=""):
        source = (examples / "minimal_plugin.c").read_text()
        assert old in source
        command = ["cc", "-shared", "-fPIC", f"-I{examples.parent}/abi", "-o", name, "-xc", "-"]
        subprocess.run(
            command, input=source.replace(old, new, 1), cwd=tmp_path, text=True, check=True
        )
        return tmp_path / name

    return build


def on_path(*paths):
    return os.environ | {"XLA_PLUGIN_PATH": ":".join(map(str, paths))}


def list_cpus(host, *paths):
    """The platforms in order, and the problems."""
    done = host.run("devices", "--json", env=on_path(*paths))
    listing = json.loads(done.stdout)
    assert all(problem in done.stderr for problem in listing["problems"])
    return [d["platform"] for d in listing["devices"] if d["kind"] != "gpu"], listing["problems"]


def test_the_higher_priority_wins_wherever_it_is_on_the_path(host, ours, build_plugin, examples):
    low, high = build_plugin("low.so"), build_plugin("high.so", ".priority = 1", ".priority = 999")
    assert list_cpus(host, low, ours) == (["xla_exec", "minimal"], [])
    assert list_cpus(host, ours, high) == (["minimal", "xla_exec"], [])
    softmax = ["run", examples / "softmax.mlir", "-r"]
    assert "0." in host(*softmax, env=on_path(low, ours))
    assert "vectors" in host.error(*softmax, env=on_path(ours, high))
    assert "0." in host(*softmax, "--device", "xla_exec", env=on_path(ours, high))


def test_a_platform_is_registered_once(host, build_plugin):
    first, second = build_plugin("first.so"), build_plugin("second.so")
    problem = f"{second}: the platform minimal is registered already, by {first}"
    assert list_cpus(host, host.folder) == (["minimal"], [problem])


@pytest.fixture
def broken(tmp_path, ours, build_plugin):
    """Paths, each with what is wrong with it."""
    (tmp_path / "text.so").write_text("not a library")
    (tmp_path / "short.so").write_bytes(ours.read_bytes()[:5000])
    (tmp_path / "empty").mkdir()
    return {
        tmp_path / "absent.so": "No such file",
        tmp_path / "empty": "holds no *.so file",
        tmp_path / "text.so": "not a shared library",
        tmp_path / "short.so": "cut short",
        build_plugin("other.so", "xp_get_plugin(void)", "other(void)"): "no xp_get_plugin",
        build_plugin("later.so", "XP_ABI_MAJOR", "2"): "ABI version 2.1",
        build_plugin("partial.so", ".execute = execute", ".execute = 0"): "has no execute",
    }


def test_a_broken_plugin_is_named_with_the_cause_and_hides_no_other(host, ours, broken):
    for path, cause in broken.items():
        error = host.error("devices", env=on_path(path))
        assert str(path) in error
        assert cause in error
    platforms, problems = list_cpus(host, *broken, "", ours)
    assert platforms == ["xla_exec"]
    assert len(problems) == len(broken)


def test_the_minimal_plugin_keeps_the_contract(host, build_plugin, examples):
    plugin = build_plugin("minimal.so")
    report = host.json("selftest", plugin)
    assert report["passed"] >= 13
    assert report["failed"] == 0
    inputs = "[1, 2, 3, 4]", "f32[4]=10"
    assert host.values("-p", plugin, examples / "add.hlo", *inputs) == [[11, 12, 13, 14]]


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        ("if (!literal->strides)", "if (true)", "a literal may have any strides"),
        ("] + y->", "] - y->", "a program is compiled, described and run"),
        ("REQUIRE_GIVEN(platform && out_count);", "", "null is an error, and not a crash"),
        ("size < their_size ? size : their_size", "size", "shorter and longer structs both work"),
    ],
)
def test_selftest_finds_a_flaw(host, build_plugin, old, new, check):
    done = host.run("selftest", build_plugin("flawed.so", old, new), "--json", status=1)
    verdicts = {row["check"]: row["verdict"] for row in json.loads(done.stdout)["checks"]}
    assert verdicts[check] == "failed"
    assert verdicts["the platform opens"] == "ok"
