"""Times sharded jits on four devices beside XLA:CPU, and compares each device's temporaries."""

from functools import partial
from typing import Any

import jax
import numpy as np
from sharded_models import MODELS
from table import Table, compared, parser_for
from timing import time_in_turn

DEVICES = 4
ROUNDS = 3


def run(program: Any, arguments: tuple[Any, ...]) -> Any:
    return jax.block_until_ready(program(*arguments))


def main() -> None:
    table = Table(parser_for(__doc__).parse_args())
    jax.config.update("jax_platforms", "xla_exec,cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    for name in table.select(MODELS):
        model, calls, sizes = MODELS[name](), [], []
        for platform in ("xla_exec", "cpu"):
            step, arguments = model.place(jax.devices(platform))
            program = step.lower(*arguments).compile()
            calls.append(partial(run, program, arguments))
            sizes.append(program.memory_analysis().temp_size_in_bytes / 2**20)
        for pair in zip(*(jax.tree.leaves(call()) for call in calls), strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4)
        ours, peer = time_in_turn(calls, ROUNDS, 3)
        times = compared("Call", 1e3 * ours, 1e3 * peer)
        table.add({"Model": name, **times, **compared("Memory", sizes[0], sizes[1], "MiB")})


if __name__ == "__main__":
    main()
