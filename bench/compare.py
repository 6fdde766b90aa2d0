"""Times whole programs on xla-exec and on XLA, in one run, and checks that their results agree.

Each side runs each workload in a fresh process, in turn, and keeps its best round. A ratio is the
peer's figure over ours, so above 1 is better.
  compile  lowered.compile(), with the backend already started
  run      a call after a warm-up
  memory   the growth of the peak resident set from just before compiling; none on a GPU
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from table import Table, compared, parser_for, summarize
from timing import time_calls, time_once, typical
from workloads import WORKLOADS

Figures = dict[str, float]

FIGURES = {"Compile": "ms", "Run": "ms", "Memory": "MiB"}
TYPES = {"f32": np.float32, "f64": np.float64, "bf16": jnp.bfloat16}
# Not for timing: the values of the bf16 arguments, computed on in f32.
BF16_IN_F32 = "bf16-in-f32"
# Two right answers in bf16 may have no digit in common, so both are compared with that one. Ours
# may be this many times as far from it as the peer's is, or as one rounding would put it.
BF16_SLACK, BF16_ROUNDING = 4, 2**-8
AVX2 = {"XLA_EXEC_ISA": "avx2", "XLA_FLAGS": "--xla_cpu_max_isa=AVX2"}


def peak_resident_mib() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def convert(x: Any, type_name: str) -> Any:
    if x.dtype != np.float32:
        return x
    if type_name == BF16_IN_F32:
        return x.astype(jnp.bfloat16).astype(np.float32)
    return x.astype(TYPES[type_name])


def measure(name: str, type_name: str, stem: str) -> None:
    """Runs in the child process, on the platform that JAX_PLATFORMS names."""
    jax.config.update("jax_enable_x64", type_name == "f64")
    function, arguments = WORKLOADS[name].build(np.random.default_rng(0))
    arguments = jax.tree.map(lambda x: convert(x, type_name), arguments)
    jax.jit(lambda x: x * x)(np.float32(2)).block_until_ready()
    arguments = jax.block_until_ready(jax.device_put(arguments))
    lowered = jax.jit(function).lower(*arguments)

    if is_on_host := jax.default_backend() in ("cpu", "xla_exec"):
        Path("/proc/self/clear_refs").write_text("5")
    resident = peak_resident_mib() if is_on_host else math.nan
    compile_seconds, program = time_once(lowered.compile)

    def call() -> Any:
        return jax.block_until_ready(program(*arguments))

    time_calls(call, seconds=0.2)
    figures = {
        "Compile": 1e3 * compile_seconds,
        "Run": 1e3 * typical(time_calls(call, count=3, seconds=0.5)),
        "Memory": max(peak_resident_mib() - resident, 1) if is_on_host else math.nan,
    }
    np.savez(stem, *(np.asarray(leaf, np.complex128) for leaf in jax.tree.leaves(call())))
    Path(f"{stem}.json").write_text(json.dumps(figures))


def spawn(
    options: argparse.Namespace, platform: str, name: str, type_name: str, stem: str
) -> Figures:
    command = [sys.executable, __file__, "--child", name, type_name, stem]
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


def distances(stem: str, reference_stem: str) -> np.ndarray:
    """For each result, its relative difference from the reference's, in the 2-norm."""
    results, references = np.load(f"{stem}.npz"), np.load(f"{reference_stem}.npz")
    norm = np.linalg.norm
    return np.array([norm(results[k] - x) / (norm(x) + 1e-30) for k, x in references.items()])


def check_results(options: argparse.Namespace, name: str, ours: str, peer: str) -> None:
    reference, bounds = peer, WORKLOADS[name].tolerance
    if options.type == "bf16":
        reference = f"{peer}-in-f32"
        spawn(options, options.peer, name, BF16_IN_F32, reference)
        bounds = BF16_SLACK * np.fmax(distances(peer, reference), BF16_ROUNDING)
    for index, (error, bound) in enumerate(np.broadcast(distances(ours, reference), bounds)):
        if not error <= bound:
            raise RuntimeError(f"result {index} is off by {error:.1e}, and {bound:.1e} is allowed")


def compare(options: argparse.Namespace, name: str) -> list[Figures]:
    """Our best figures over the rounds, and the peer's."""
    sides: list[list[Figures]] = [[], []]
    with tempfile.TemporaryDirectory() as scratch:
        ours, peer = f"{scratch}/ours", f"{scratch}/peer"
        for _ in range(options.rounds):
            sides[0].append(spawn(options, options.platform, name, options.type, ours))
            sides[1].append(spawn(options, options.peer, name, options.type, peer))
        check_results(options, name, ours, peer)
    return [{f: min(sample[f] for sample in side) for f in FIGURES} for side in sides]


def parse_options() -> argparse.Namespace:
    parser = parser_for(__doc__)
    parser.add_argument("--group", choices=sorted({w.group for w in WORKLOADS.values()}))
    parser.add_argument("--platform", default="xla_exec")
    parser.add_argument("--peer", default="cpu")
    parser.add_argument("--type", choices=TYPES, default="f32", help="of the float arguments")
    parser.add_argument("--avx2", action="store_true", help="hold both backends to AVX2")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if options.child:
        measure(*options.child)
        return 0

    table = Table(options)
    names = table.select(n for n, w in WORKLOADS.items() if options.group in (None, w.group))
    for name in names:
        try:
            ours, peer = compare(options, name)
        except RuntimeError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            continue
        row = {"Program": name}
        for figure, unit in FIGURES.items():
            row |= compared(figure, ours[figure], peer[figure], unit)
        table.add(row)
    if table.rows:
        print(f"\n{summarize(table.rows)}")
    return 0 if len(table.rows) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
