"""Times 200 different jax.numpy calls from a cold start, each of which is a compile.

The clock starts after `import jax`, and includes starting the backend.
"""

import argparse
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
from table import Table, compared, parser_for
from timing import time_once

UNARY = [
    "abs",
    "exp",
    "log1p",
    "tanh",
    "sqrt",
    "sin",
    "floor",
    "sign",
    "square",
    "isnan",
    "sum",
    "mean",
    "var",
    "max",
    "argmax",
    "cumsum",
    "sort",
    "argsort",
    "flip",
    "transpose",
    "ravel",
    "diff",
    "tril",
    "median",
    "ptp",
    "nan_to_num",
    "round",
    "prod",
    "any",
]
BINARY = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "power",
    "arctan2",
    "less",
    "logaddexp",
    "isclose",
    "inner",
]
SHAPES = ((3, 4), (10, 10), (7, 33), (64, 5), (100, 100))


def make_calls() -> None:
    for shape in SHAPES:
        x = jax.device_put(np.ones(shape, np.float32))
        for name in UNARY:
            getattr(jnp, name)(x).block_until_ready()
        for name in BINARY:
            getattr(jnp, name)(x, x).block_until_ready()


def seconds_on(platform: str) -> float:
    environment = os.environ | {"JAX_PLATFORMS": platform}
    return float(subprocess.check_output([sys.executable, __file__, "--child"], env=environment))


def main() -> None:
    parser = parser_for(__doc__, has_cases=False)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(time_once(make_calls)[0])
        return
    rounds = [(seconds_on("xla_exec"), seconds_on("cpu")) for _ in range(options.rounds)]
    calls = len(SHAPES) * (len(UNARY) + len(BINARY))
    times = compared("Total", *np.min(rounds, axis=0), "s")
    Table(options).add({"Work": f"{calls} different calls", **times})


if __name__ == "__main__":
    main()
