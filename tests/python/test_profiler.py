"""What jax.profiler shows of the plugin's work."""

import gzip
import inspect
import json
import time

import jax
import jax.numpy as jnp
import pytest


def layer(x):
    product = x @ x
    return jnp.tanh(product)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    x, step = jnp.ones((200, 200)), jax.jit(layer)
    start = time.perf_counter_ns()
    with jax.profiler.trace(folder), jax.profiler.TraceAnnotation("three steps"):
        for _ in range(3):
            step(x).block_until_ready()
    return folder, time.perf_counter_ns() - start


def lines_of(folder, plane_name):
    data = jax.profiler.ProfileData.from_file(str(next(folder.rglob("*.xplane.pb"))))
    return list(data.find_plane_with_name(plane_name).lines)


def events_of(folder, line_name):
    lines = lines_of(folder, "/device:CUSTOM:xla_exec:0")
    return [event for line in lines if line.name == line_name for event in line.events]


@pytest.mark.filterwarnings("ignore:builtin type event_stats")  # as an error, it aborts jaxlib
def test_each_run_of_an_op_has_its_source_line(session):
    dots = [e for e in events_of(session[0], "XLA Ops") if "dot" in e.name]
    assert len(dots) == 3
    first = inspect.getsourcelines(layer)[1]
    stats = dict(dots[0].stats)
    assert stats["source"] in (f"{__file__}:{first + 1}", f"{__file__}:{first + 2}")
    assert (stats["hlo_module"], stats["shape"]) == ("jit_layer", "f32[200,200]")
    assert all(0 < dot.duration_ns < session[1] for dot in dots)


@pytest.mark.filterwarnings("ignore:builtin type event_stats")
def test_each_run_of_an_op_has_its_work_and_rates(session):
    dots = [e for e in events_of(session[0], "XLA Ops") if "dot" in e.name]
    assert dots
    for dot in dots:
        stats = dict(dot.stats)
        assert stats["flops"] == 2 * 200**3 + 200**2  # with the tanh, which its store computes
        assert stats["bytes_accessed"] == 2 * 4 * 200**2
        assert stats["GFLOP/s"] == pytest.approx(stats["flops"] / dot.duration_ns)
        assert stats["GB/s"] == pytest.approx(stats["bytes_accessed"] / dot.duration_ns)


def test_compiles_and_runs_are_on_the_hosts_clock(session):
    host = [e for line in lines_of(session[0], "/host:CPU") for e in line.events]
    (outer,) = [e for e in host if e.name == "three steps"]
    ours = events_of(session[0], "Compiles") + events_of(session[0], "XLA Modules")
    assert [e.name for e in ours] == ["jit_layer"] * 4
    slack = 1e6  # the two sides read the calendar in different ways
    assert all(outer.start_ns - slack < e.start_ns < e.end_ns < outer.end_ns + slack for e in ours)


def test_the_trace_for_perfetto_has_the_ops(session):
    trace = json.loads(gzip.decompress(next(session[0].rglob("*.trace.json.gz")).read_bytes()))
    ours = [e for e in trace["traceEvents"] if "source" in e.get("args", {})]
    assert sum("dot" in event["name"] for event in ours) == 3
