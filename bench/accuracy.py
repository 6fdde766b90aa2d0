"""Prints each maths function's worst error, in units of the last place, beside XLA:CPU's.

Both backends get the same inputs. The reference is NumPy's or SciPy's, one precision higher.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import lax
from scipy import special
from table import Table, parser_for

Function = Callable[[Any], Any]

PLATFORMS = ("xla_exec", "cpu")
CHUNK = 1 << 20

FUNCTIONS: dict[str, tuple[Function, Function]] = {
    "exp": (lax.exp, np.exp),
    "expm1": (lax.expm1, np.expm1),
    "log": (lax.log, np.log),
    "log1p": (lax.log1p, np.log1p),
    "logistic": (lax.logistic, lambda x: 1 / (1 + np.exp(-x))),
    "tanh": (lax.tanh, np.tanh),
    "sinh": (lax.sinh, np.sinh),
    "cosh": (lax.cosh, np.cosh),
    "erf": (lax.erf, special.erf),
    "sin": (lax.sin, np.sin),
    "cos": (lax.cos, np.cos),
    "tan": (lax.tan, np.tan),
    "rsqrt": (lax.rsqrt, lambda x: 1 / np.sqrt(x)),
    "x^-1.5": (lambda x: x**-1.5, lambda x: x**-1.5),
    "x^3.0": (lambda x: x**3.0, lambda x: x**3.0),
    "x^2.75": (lambda x: x**2.75, lambda x: x**2.75),
    "(129/128)^x": (lambda x: 1.0078125**x, lambda x: 1.0078125**x),
    "cbrt": (lax.cbrt, np.cbrt),
    "asin": (lax.asin, np.arcsin),
    "acos": (lax.acos, np.arccos),
    "atan": (lax.atan, np.arctan),
    "atan2(-0.75, x)": (
        lambda x: lax.atan2(lax.full_like(x, -0.75), x),
        lambda x: np.arctan2(-0.75, x),
    ),
    "asinh": (lax.asinh, np.arcsinh),
    "acosh": (lax.acosh, np.arccosh),
    "atanh": (lax.atanh, np.arctanh),
}


def singles(step: int) -> Iterator[Any]:
    """Every `step`th bit pattern."""
    for start in range(0, 1 << 32, step * CHUNK):
        patterns = start + step * np.arange(CHUNK, dtype=np.uint64)
        yield patterns.astype(np.uint32).view(np.float32)


def doubles(count: int) -> Iterator[Any]:
    """Mostly magnitudes below 1024, and a quarter as many random bit patterns."""
    random = np.random.default_rng(0)
    yield random.uniform(-1, 1, count) * 2.0 ** random.integers(-6, 11, count)
    yield random.integers(0, 1 << 64, count // 4, dtype=np.uint64).view(np.float64)


def worst_errors(function: Function, exact: Function, inputs: Iterator[Any]) -> list[float]:
    compiled = jax.jit(function)
    worst = np.zeros(len(PLATFORMS))
    for x in inputs:
        limits = np.finfo(x.dtype)
        expected = exact(x.astype(np.float64 if x.dtype == np.float32 else np.longdouble))
        # Both backends flush subnormals, so the lowest binade is left out too.
        counts = (abs(x) >= 2 * limits.tiny) & (abs(expected) >= 2 * limits.tiny)
        counts &= abs(expected) <= limits.max
        expected = expected[counts]
        last_place = np.frexp(expected)[1] - limits.nmant - 1
        for i, platform in enumerate(PLATFORMS):
            actual = np.asarray(compiled(jax.device_put(x, jax.devices(platform)[0])))[counts]
            errors = np.ldexp(abs(actual - expected), -last_place)
            worst[i] = np.maximum(worst[i], errors.max(initial=0))
    return list(worst)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--step", type=int, default=1021, help="1 tries every f32")
    parser.add_argument("--doubles", type=int, default=400_000, help="how many f64 to try")
    options = parser.parse_args()
    jax.config.update("jax_platforms", ",".join(PLATFORMS))
    jax.config.update("jax_enable_x64", True)
    np.seterr(all="ignore")

    table = Table(options)
    for name in table.select(FUNCTIONS):
        function, exact = FUNCTIONS[name]
        f32 = worst_errors(function, exact, singles(options.step))
        f64 = [math.nan] * len(PLATFORMS)
        if name != "erf":  # SciPy has none in long double.
            f64 = worst_errors(function, exact, doubles(options.doubles))
        errors = dict(zip(("f32", "XLA f32", "f64", "XLA f64"), f32 + f64, strict=True))
        table.add({"Function": name, **errors})


if __name__ == "__main__":
    main()
