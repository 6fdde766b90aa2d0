"""How compile time grows with a program's size, for several ways of being large.

"JAX" is lowered.compile(), most of which is jaxlib's own work. "xla-host" is `xla-host compile` on
the same program's text, which is the plugin's work alone.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from host import time_compile
from jax import Array, lax
from table import Table, parser_for
from timing import time_once

Program = tuple[Callable[..., Any], tuple[Any, ...]]


def ones(*shape: int) -> np.ndarray:
    return np.ones(shape, np.float32)


def elementwise_ops(ops: int) -> Program:
    def function(x: Array) -> Array:
        for i in range(ops // 2):
            x = lax.add(lax.sin(x) if i % 7 == 0 else lax.mul(x, x), x)
        return x

    return function, (ones(100),)


def unrolled_steps(ops: int) -> Program:
    def function(w: Array, x: Array) -> Array:
        for _ in range(ops // 4):
            x = lax.tanh(lax.add(lax.dot(x, w), lax.neg(x)))
        return x

    return function, (ones(32, 32), ones(8, 32))


def switch_branches(ops: int) -> Program:
    branches = [lambda x, k=k: lax.add(lax.mul(x, np.float32(k)), x) for k in range(ops // 5)]
    return lambda i, x: lax.switch(i, branches, x), (1, ones(8))


def arguments(ops: int) -> Program:
    return lambda xs: [lax.add(x, x) for x in xs], ([ones(3 + i % 5) for i in range(ops // 2)],)


def loop_state(ops: int) -> Program:
    def step(_: Array, xs: list[Array]) -> list[Array]:
        return [lax.add(a, b) for a, b in zip(xs, xs[1:] + xs[:1], strict=True)]

    return lambda xs: lax.fori_loop(0, 10, step, xs), ([ones(4)] * (ops // 5),)


PROGRAMS = {
    build.__name__: build
    for build in (elementwise_ops, unrolled_steps, switch_branches, arguments, loop_state)
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    options = parser.parse_args()
    jax.config.update("jax_platforms", "xla_exec")
    jax.jit(lambda x: x * x)(np.float32(2))

    table = Table(options)
    for name in table.select(PROGRAMS):
        in_host, in_jax = {}, {}
        for size in options.sizes:
            function, inputs = PROGRAMS[name](size)
            lowered = jax.jit(function).lower(*inputs)
            in_jax[f"JAX, {size:,} ops (ms)"] = 1e3 * time_once(lowered.compile)[0]
            in_host[f"xla-host, {size:,} ops (ms)"] = 1e3 * time_compile(lowered.as_text(), count=5)
        table.add({"Program": name, **in_host, **in_jax})


if __name__ == "__main__":
    main()
