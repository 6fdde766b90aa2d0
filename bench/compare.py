"""Times whole programs on xla-exec and on XLA, in one run, and checks that their results agree.

Each side runs each workload in a fresh process, in turn, and keeps its best round. A ratio is the
peer's figure over ours, so above 1 is better.
  compile  lowered.compile(), with the backend already started
  run      the lower quartile of the calls after a warm-up
  memory   the growth of the peak resident set from just before compiling; nan on a GPU
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from chart import draw_ratios
from workloads import WORKLOADS

Figures = dict[str, float]

FIGURES = ("compile", "run", "memory")
TYPES = {"f32": np.float32, "f64": np.float64, "bf16": jnp.bfloat16}
AVX2 = {"XLA_EXEC_ISA": "avx2", "XLA_FLAGS": "--xla_cpu_max_isa=AVX2"}


def seconds_of(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def repeat(action: Callable[[], Any], seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(seconds_of(action))
    return times


def peak_resident_mib() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(name: str, type_name: str, stem: str) -> None:
    """Runs in the child process, on the platform that JAX_PLATFORMS names."""
    jax.config.update("jax_enable_x64", type_name == "f64")
    function, arguments = WORKLOADS[name].build(np.random.default_rng(0))
    arguments = jax.tree.map(
        lambda x: x.astype(TYPES[type_name]) if x.dtype == np.float32 else x, arguments
    )
    jax.jit(lambda x: x * x)(np.float32(2)).block_until_ready()
    arguments = jax.block_until_ready(jax.device_put(arguments))
    lowered = jax.jit(function).lower(*arguments)

    if is_on_host := jax.default_backend() in ("cpu", "xla_exec"):
        Path("/proc/self/clear_refs").write_text("5")
    resident, start = peak_resident_mib() if is_on_host else 0, time.perf_counter()
    program = lowered.compile()
    figures = {"compile": time.perf_counter() - start}

    def call() -> Any:
        return jax.block_until_ready(program(*arguments))

    repeat(call, 0.3)
    figures["run"] = statistics.quantiles(repeat(call, 0.7), n=4, method="inclusive")[0]
    figures["memory"] = max(peak_resident_mib() - resident, 1) if is_on_host else math.nan
    np.savez(stem, *(np.asarray(leaf, np.complex128) for leaf in jax.tree.leaves(call())))
    Path(f"{stem}.json").write_text(json.dumps(figures))


def spawn(options: argparse.Namespace, platform: str, name: str, stem: str) -> Figures:
    command = [sys.executable, __file__, "--type", options.type, "--child", name, stem]
    settings = {
        "JAX_PLATFORMS": platform,
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "JAX_TRACEBACK_FILTERING": "off",
        "CUDA_CACHE_DISABLE": "1",  # or NVRTC would find its last results there
        **(AVX2 if options.avx2 else {}),
    }
    child = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if child.returncode:
        raise RuntimeError(f"{platform}: {child.stderr.strip().rpartition(chr(10))[2]}")
    return dict(json.loads(Path(f"{stem}.json").read_text()))


def check_results(ours_stem: str, peer_stem: str, tolerance: float) -> None:
    ours, peer = np.load(f"{ours_stem}.npz"), np.load(f"{peer_stem}.npz")
    for key in peer.files:
        error = np.linalg.norm(ours[key] - peer[key]) / (np.linalg.norm(peer[key]) + 1e-30)
        if not error <= tolerance:
            raise RuntimeError(f"{key} differs from the peer's by {error:.1e}")


def compare(options: argparse.Namespace, name: str) -> list[Figures]:
    """Our best figures over the rounds, and the peer's."""
    sides: list[list[Figures]] = [[], []]
    with tempfile.TemporaryDirectory() as scratch:
        stems = [f"{scratch}/ours", f"{scratch}/peer"]
        for _ in range(options.rounds):
            sides[0].append(spawn(options, options.platform, name, stems[0]))
            sides[1].append(spawn(options, options.peer, name, stems[1]))
        # In bf16, two right answers may have no digit in common.
        if options.type != "bf16":
            check_results(stems[0], stems[1], WORKLOADS[name].tolerance)
    return [{f: min(sample[f] for sample in side) for f in FIGURES} for side in sides]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pattern", nargs="?", default="", help="matches names or groups")
    parser.add_argument("--platform", default="xla_exec")
    parser.add_argument("--peer", default="cpu")
    parser.add_argument("--type", choices=TYPES, default="f32", help="of the float arguments")
    parser.add_argument("--avx2", action="store_true", help="hold both backends to AVX2")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="draw the ratios in this SVG file")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    options = parse_options()
    if options.child:
        measure(options.child[0], options.type, options.child[1])
        return 0

    names = [n for n, w in WORKLOADS.items() if re.search(options.pattern, f"{w.group} {n}")]
    ratios: dict[str, Figures] = {}
    print_row("Workload", "Compile, ms", "Run, ms", "Compile ratio", "Run ratio", "Memory ratio")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names:
        try:
            ours, peer = compare(options, name)
        except RuntimeError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            continue
        ratios[name] = {f: peer[f] / ours[f] for f in FIGURES}
        times = f"{ours['compile'] * 1e3:.1f}", f"{ours['run'] * 1e3:.3g}"
        print_row(name, *times, *(f"{ratios[name][f]:.2f}" for f in FIGURES))
    if ratios:
        means = (statistics.geometric_mean(r[f] for r in ratios.values()) for f in FIGURES)
        print_row("**Geometric mean**", "", "", *(f"**{mean:.2f}**" for mean in means))
        if options.chart:
            options.chart.write_text(draw_ratios(ratios, ("compile", "run")))
    return 0 if ratios and len(ratios) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
