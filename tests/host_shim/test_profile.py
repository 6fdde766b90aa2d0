"""How xla-host profile names kernels, and what work it counts for them."""

import json
import re

import jax
import jax.numpy as jnp
import pytest
from jax import lax

RUNS = 2


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


INDEX = jax.ShapeDtypeStruct((), jnp.int32)


def save(host, function, *arguments):
    (host.folder / "program.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
    return "program.mlir"


def profile(host, function, *arguments, options=()):
    program = save(host, function, *arguments)
    return host.json("profile", program, "-r", "-n", RUNS, *options)


def work_of(ops, word):
    """The flops and the bytes of one call of the one kernel that has `word` in its name."""
    (op,) = [op for op in ops if word in op["op"]]
    return op["flops"] / op["calls"], op["bytes_accessed"] / op["calls"]


def test_a_product_has_its_work_and_rates_in_the_json_and_the_trace(host):
    options = ["--trace", "trace.json"]
    result = profile(host, jnp.dot, floats(64, 128), floats(128, 96), options=options)
    work = 2 * 64 * 128 * 96, 4 * (64 * 128 + 128 * 96 + 64 * 96)
    assert work_of(result["ops"], "dot") == work
    (op,) = result["ops"]
    seconds = op["time_ns"] / 1e9
    assert op["flops_per_second"] == pytest.approx(op["flops"] / seconds)
    assert op["bytes_per_second"] == pytest.approx(op["bytes_accessed"] / seconds)
    assert result["limits"].keys() == {"flops_per_second", "bytes_per_second"}
    assert all(result["limits"].values())

    trace = json.loads((host.folder / "trace.json").read_text())
    spans = [event["args"] for event in trace["traceEvents"] if event["cat"] == "op"]
    assert [(span["flops"], span["bytes_accessed"]) for span in spans] == [work] * RUNS
    assert trace["otherData"]["limits"] == pytest.approx(result["limits"])


def test_the_table_has_rates_beside_the_limits(host):
    program = save(host, lambda x: (x @ x, jnp.zeros((300, 300))), floats(64, 64))
    table = host("profile", program, "-r")
    assert re.match(r" *time/run +share +calls/run +GFLOP/s +limit +GB/s +limit +op ", table)
    assert re.search(r" 1 +[\d.]+ +\d+% +[\d.]+ +\d+% +fusion\(dot\) ", table)
    assert re.search(r" 1 +- +- +[\d.]+ +\d+% +fusion\(broadcast\) ", table)
    assert re.search(r"The limits here: [\d.]+ GFLOP/s .* [\d.]+ GB/s ", table)


def test_a_chain_is_named_by_its_stages_and_counts_no_bytes_between_them(host):
    def wordy(x):
        return jax.nn.softmax(jnp.tanh(jnp.floor(-x) * abs(x)))

    (op,) = profile(host, wordy, floats(512, 512))["ops"]
    assert op["op"] == "fusion(tanh, reduce-maximum, exponential, reduce-add, divide, ...)"
    assert op["bytes_accessed"] == RUNS * 2 * 4 * 512 * 512


def test_a_loop_kernel_is_named_by_its_body_and_counts_its_trips_if_they_are_known(host):
    def loops(x, count):
        def inner(_, y):
            return lax.fori_loop(0, 50, lambda _, z: jnp.sin(z), y)

        return lax.fori_loop(0, 1000, inner, x), lax.fori_loop(0, count, lambda _, y: jnp.cos(y), x)

    ops = profile(host, loops, floats(4), INDEX)["ops"]
    names = [op["op"] for op in ops if op["op"].startswith("while")]
    assert sorted(sorted(re.findall(r"\w+", name)) for name in names) == [
        ["add", "cosine", "while"],
        ["add", "sine", "while"],
    ]
    (known,) = [op for op in ops if re.search(r"\bsine", op["op"])]
    assert known["flops"] == RUNS * 1000 * (1 + 50 * (1 + 4))  # the counters add too
    assert work_of(ops, "cosine")[0] == 0


def test_only_the_part_of_an_array_that_is_touched_counts(host):
    def parts(table, row, index):
        return (
            lax.dynamic_slice(table, (index, 0), (2, 256)),
            lax.dynamic_update_slice(table, row, (index, 0)),
            table[index + jnp.arange(3) ** 2],
        )

    ops = profile(host, parts, floats(1000, 256), floats(1, 256), INDEX)["ops"]
    row, indices = 4 * 256, 32
    for word, rows in [("dynamic-slice", 2), ("dynamic-update-slice", 1), ("gather", 3)]:
        assert work_of(ops, word)[1] == pytest.approx(2 * rows * row, abs=indices)
    assert ("f32[1000,256]", RUNS * 2 * 1000 * row) in [
        (op["shape"], op["bytes_accessed"]) for op in ops if op["op"] == "copy"
    ]


def test_the_evaluator_runs_the_program_as_one_call(host):
    options = ["-O", "engine=evaluator"]
    (op,) = profile(host, lambda x: jnp.tanh(x @ x), floats(8, 8), options=options)["ops"]
    assert (op["op"], op["flops"]) == ("call(dot, tanh)", RUNS * (2 * 8 * 8 * 8 + 8 * 8))


def test_an_estimate_charges_each_thread_that_the_plan_has_work_for(host):
    """A thread is made to cost a second, so the whole seconds of an estimate count them."""

    def program(x, small):
        return jnp.sin(x), small[::-1]

    options = ["--estimate", 32, "--thread-cost", 10**9]
    result = profile(host, program, floats(1024, 1024), floats(8), options=options)
    assert [op["estimated_time_ns"] // 10**9 for op in result["ops"]] == [32, 0]
    assert result["critical_path_ns"] < result["work_ns"]
    assert result["estimated_speedup"] == pytest.approx(
        result["one_thread_time_ns"] / result["estimated_time_ns"]
    )
    table = host("profile", "program.mlir", "-r", *options)
    assert "Estimated speed-up on 32 threads" in table
    assert "sine" in table.splitlines()[1]
