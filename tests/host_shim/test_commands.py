"""xla-host's manners, and each of its commands."""

import json
import os
import platform
import re
import signal
import subprocess
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from numpy.testing import assert_allclose


def list_commands(host):
    return re.findall(r"^  ([a-z]+) ", host("--help"), re.MULTILINE)


def test_help_and_version_go_to_standard_output(host):
    assert re.fullmatch(r"xla-host \d+\.\d+\.\d+ \(ABI 1\.\d+\)\n", host("--version"))
    assert {"devices", "run", "compile", "inspect", "check"} < {*list_commands(host)}
    for command in list_commands(host):
        assert host(command, "--help").startswith(f"Usage: xla-host {command}")
        assert host("help", command) == host(command, "-h")


def test_the_manual_has_every_command_and_flag(host, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/xla-host.md").read_text()
    for command in list_commands(host):
        assert f"### {command}\n" in manual
        for flag in re.findall(r"^ {2}(?:-\w,| {3}) (--[a-z-]+)", host(command, "-h"), re.M):
            assert flag in manual


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("frob", "no command 'frob'"),
        ("run", "PROGRAM"),
        ("run p --frob", "--frob"),
        ("run p --out", "--out"),
        ("compile p", "-o FILE"),
        ("devices extra", "extra"),
        ("devices -O threads", "NAME=VALUE"),
        ("bench p --runs many", "--runs"),
    ],
)
def test_a_wrong_command_line_has_status_two(host, words, complaint):
    assert complaint in host.error(*words.split(), status=2)


def test_a_failure_has_status_one_and_names_its_cause(host):
    assert "absent.hlo: No such file" in host.error("run", "absent.hlo")
    assert "program.hlo:3" in host.error("run", host.hlo("ROOT x = f32[] frob()"))
    assert "threads" in host.error("run", host.identity("f32[]"), 1, "-O", "threads=lots")
    assert "no device 1" in host.error("run", host.identity("f32[]"), 1, "-d", "cpu:1")


def test_a_graph_that_is_run_like_a_program_gets_a_hint(host):
    (host.folder / "frozen.pb").write_bytes(b"\n\x09\n\x01a\x12\x04NoOp")
    assert "--fetch" in host.error("run", "frozen.pb")
    assert host("run", "frozen.pb", "--target", "a") == ""


def test_output_that_cannot_be_written_is_a_failure(host):
    with open("/dev/full", "w") as full:
        done = subprocess.run([host.program, "devices"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"No space left" in done.stderr


def test_devices(host):
    devices = [d for d in host.json("devices", "-O", "devices=2")["devices"] if d["kind"] == "cpu"]
    assert [(d["platform"], d["ordinal"]) for d in devices] == [("xla_exec", 0), ("xla_exec", 1)]
    assert devices[0]["name"] in Path("/proc/cpuinfo").read_text()
    assert f"cpu:0  {devices[0]['name']}" in host("devices")


def test_ops(host):
    types = {op["name"]: op["types"] for op in host.json("ops")["ops"]}
    assert "bf16" in types["tanh"]
    assert "s32" not in types["tanh"]
    assert re.search(r"^tanh +float complex$", host("ops"), re.MULTILINE)


def test_run_reads_a_program_from_standard_input(host, examples):
    text = (examples / "add.hlo").read_text()
    assert host("run", "-", "[1, 2, 3, 4]", "f32[4]=1", input=text) == "f32[4] [2, 3, 4, 5]\n"


def test_ctrl_c_stops_an_endless_loop(host):
    def endless(x):
        return jax.lax.while_loop(lambda x: x > 0, lambda x: x * x, x)

    (host.folder / "p").write_text(jax.jit(endless).lower(np.float32(1)).as_text())
    command = ["env", "--default-signal=INT", host.program, "run", "p", "1"]
    with subprocess.Popen(command, cwd=host.folder) as process:
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT


def test_compile_saves_what_the_other_commands_take(host, examples):
    assert host("compile", examples / "softmax.mlir", "-o", "saved.xe") == ""
    assert host.values("saved.xe", "-r") == host.values(examples / "softmax.mlir", "-r")
    assert host.json("inspect", "saved.xe")["parameters"][0]["shape"] == [2, 3]


def test_a_failed_compile_leaves_an_earlier_file(host):
    (host.folder / "saved.xe").write_text("earlier")
    host.error("compile", host.hlo("ROOT x = f32[] frob()"), "-o", "saved.xe")
    assert (host.folder / "saved.xe").read_text() == "earlier"
    assert sorted(os.listdir(host.folder)) == ["program.hlo", "saved.xe"]


def layer(weights, x):
    product = x @ weights
    return jnp.tanh(product)


PRODUCT_LINE = layer.__code__.co_firstlineno + 1


@pytest.fixture
def model(host):
    shapes = [jax.ShapeDtypeStruct(dims, np.float32) for dims in [(128, 96), (64, 128)]]
    program = export.export(jax.jit(layer), platforms=["cpu"])(*shapes)
    (host.folder / "model").write_bytes(program.mlir_module_serialized)
    return "model"


def test_run_gives_jaxs_results(host, model):
    random = np.random.default_rng(0)
    inputs = [random.normal(0, 0.1, dims).astype(np.float32) for dims in [(128, 96), (64, 128)]]
    np.savez(host.folder / "inputs.npz", *inputs)
    expected = jax.jit(layer)(*jax.device_put(inputs, jax.devices("cpu")[0]))
    assert_allclose(host.values(model, "inputs.npz"), [expected], atol=1e-6)


def test_inspect(host, model):
    facts = host.json("inspect", model, "--all")
    assert [leaf["name"] for leaf in facts["parameters"]] == ["weights", "x"]
    assert facts["flops"] >= 2 * 64 * 128 * 96
    assert "argument 1   f32[64,128]  x" in host("inspect", model)
    assert "temporaries" in facts["memory"]
    assert re.search("vmul|vfmadd|fmla", facts["code"])
    assert host("inspect", model, "--hlo") == facts["hlo"]


def test_the_optimised_hlo_is_a_program_again(host, model):
    (host.folder / "again.hlo").write_text(host("inspect", model, "--hlo"))
    assert_allclose(host.values("again.hlo", "-r"), host.values(model, "-r"), atol=1e-5)


def test_names_stay_text_in_json_and_graphviz(host):
    name = 'a"b\\c\n<d>{e}|\x1b'
    quoted = "".join(f"\\{ord(character):03o}" for character in name)
    program = host.hlo(
        "x = f32[8] parameter(0)",
        f'ROOT y = f32[8] sine(x), metadata={{op_name="{quoted}" source_file="{quoted}"}}',
    )
    assert host.json("profile", program, "-r")["ops"][0]["scope"] == name
    assert "\x1b" not in host("profile", program, "-r", "--trace", "trace.json")
    json.loads((host.folder / "trace.json").read_text())
    picture = host("inspect", program, "--dot")
    drawn = subprocess.run(["dot", "-Tsvg"], input=picture, capture_output=True, text=True)
    assert (drawn.returncode, drawn.stderr) == (0, "")
    assert "sine" in drawn.stdout


def test_bench(host, model):
    times = host.json("bench", model, "-r", "--runs", 7)
    assert times["runs"] == 7
    assert 0 < times["min_ns"] <= times["median_ns"] <= times["max_ns"]
    assert "over 1 run\n" in host("bench", model, "-r", "-n", 1)


def test_profile_gives_source_lines_and_a_trace(host, model):
    ops = host.json("profile", model, "-r", "-n", 3, "--trace", "trace.json")["ops"]
    product = next(op for op in ops if "dot" in op["op"])
    assert product["calls"] == 3
    assert product["file"].endswith("test_commands.py")
    assert product["line"] == PRODUCT_LINE
    assert f"test_commands.py:{PRODUCT_LINE}" in host("profile", model, "-r")

    events = json.loads((host.folder / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["name"] == product["op"]]
    assert [span["ph"] for span in spans] == ["X"] * 3
    assert all({"ts", "dur", "pid", "tid"} <= span.keys() for span in spans)


def test_check_names_the_first_op_that_differs(host):
    """With no tolerance, the last bit of a polynomial is a difference."""
    program = host.hlo(
        "x = f32[4096] parameter(0)",
        "a = f32[4096] negate(x)",
        "b = f32[4096] reverse(a), dimensions={0}",
        'c = f32[4096] tanh(b), metadata={source_file="model.py" source_line=41}',
        "d = f32[4096] abs(c)",
        "ROOT e = f32[4096] add(d, d)",
    )
    assert host.json("check", program, "-r")["agree"]
    strict = ["check", program, "-r", "--tolerance", 0]
    assert json.loads(host.run(*strict, "--json", status=1).stdout)["first_op"]["op"] == "tanh"
    assert "is tanh, of f32[4096], at model.py:41" in host.run(*strict, status=1).stdout


def test_selftest_skips_nothing_on_the_cpu(host):
    checks = host.json("selftest", "--device", "cpu")["checks"]
    assert len(checks) >= 30
    assert {check["verdict"] for check in checks} == {"ok"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Arm code must be foreign")
def test_code_for_arm_is_listed_but_not_run(host, model):
    assert "fmla v" in host("inspect", model, "--code", "-O", "isa=neon")
    for command in ("run", "bench", "profile"):
        assert "this processor cannot run" in host.error(command, model, "-r", "-O", "isa=neon")
