"""Times single large ops beside XLA:CPU, and beside this machine's limits, in one run.

An op's limit is the rate of FMA instructions, or the rate at which the same number of bytes can be
read, on all cores. It is measured just after the op. bf16 and integers are held to the f32 rate,
which their own instructions may exceed. Every time includes the dispatch.
"""

import ctypes
import math
import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np
from routine_cases import CASES, Case, kind_of
from table import Table, compared, parser_for
from timing import time_calls, time_in_turn, typical

PLATFORMS = ("xla_exec", "cpu")


class Limits:
    """Runs the loops of limits.c on every core at once."""

    def __init__(self, avx2: bool) -> None:
        flags = ["-mavx2", "-mfma"] if avx2 else ["-march=native"]
        source = Path(__file__).with_name("limits.c")
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/limits.so"
            compiler = shlex.split(os.environ.get("CC", "cc"))
            command = [*compiler, "-O2", "-shared", "-fPIC", *flags, str(source), "-o", library]
            subprocess.run(command, check=True)
            self.loops = ctypes.CDLL(library)
        self.loops.multiply_and_add.restype = self.loops.read_memory.restype = ctypes.c_double
        self.cores = sorted(os.sched_getaffinity(0))

    def total_rate(self, loop: Callable[[int], float]) -> float:
        """The sum of the cores' rates. `loop` takes a core's index and returns its work."""
        rates = [0.0] * len(self.cores)
        together = threading.Barrier(len(self.cores))

        def measure(index: int) -> None:
            os.sched_setaffinity(0, {self.cores[index]})
            work = loop(index)
            together.wait()
            rates[index] = work / typical(time_calls(partial(loop, index), count=20))

        threads = [threading.Thread(target=measure, args=(i,)) for i in range(len(rates))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return sum(rates)

    def operations_per_second(self) -> float:
        return self.total_rate(lambda _: self.loops.multiply_and_add(ctypes.c_int64(500_000)))

    def bytes_per_second(self, size: int) -> float:
        parts = np.ones((len(self.cores), size // 4 // len(self.cores)), np.float32)
        count, repeats = ctypes.c_int64(parts.shape[1]), max(1, (64 << 20) // size)
        starts = [ctypes.c_void_p(part.ctypes.data) for part in parts]
        return self.total_rate(
            lambda i: sum(self.loops.read_memory(starts[i], count) for _ in range(repeats))
        )


def time_both(case: Case, seconds: float, rounds: int = 2) -> list[float]:
    def prepare(platform: str) -> Callable[[], object]:
        arguments = jax.device_put(case.arguments, jax.devices(platform)[0])
        program = jax.jit(case.function).lower(*arguments).compile()
        return lambda: jax.block_until_ready(program(*arguments))

    return time_in_turn([prepare(p) for p in PLATFORMS], rounds, 2, seconds / rounds)


def share_of_limit(case: Case, seconds: float, limits: Limits) -> dict[str, str | float]:
    unit, work, limit = "", 0.0, math.nan
    if case.operations:
        unit, work, limit = "f32 GFLOP/s", case.operations, limits.operations_per_second()
    elif case.bytes_read:
        unit, work, limit = "GB/s read", case.bytes_read, limits.bytes_per_second(case.bytes_read)
    return {"% of limit": 100 * work / seconds / limit, "Limit": limit / 1e9, "Unit": unit}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--avx2", action="store_true", help="hold both backends to AVX2")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each op and backend")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(XLA_EXEC_ISA="avx2", XLA_FLAGS="--xla_cpu_max_isa=AVX2")
    jax.config.update("jax_platforms", ",".join(PLATFORMS))
    jax.config.update("jax_enable_x64", True)

    limits, table = Limits(options.avx2), Table(options)
    for name in table.select(CASES):
        kind, case = kind_of(name), CASES[name]()
        ours, peer = time_both(case, options.seconds)
        times = compared("Run", 1e3 * ours, 1e3 * peer)
        table.add({"Op": name, "Kind": kind, **times, **share_of_limit(case, ours, limits)})


if __name__ == "__main__":
    main()
