"""How a program of the sweep says what it takes.

Its arguments are words such as `f[n,3]`: a kind of value, and a shape of numbers and SIZES.

    f  normal floats         p  floats in [0.5, 1.5]      c  normal complex numbers
    y  bytes                 k  a random key              iN, as in `in` or `i16`: integers below N
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import lax

Array = Any
Function = Callable[..., Any]

# Small, and large: a long axis, a side, a batch, a number of steps, and a number of features.
SIZES = {"n": (200, 200_000), "a": (24, 384), "b": (16, 2048), "t": (40, 1000), "d": (6, 48)}


@dataclass
class Program:
    function: Function
    field: str
    signature: str
    transforms: str  # any of g, v and s: it makes sense under grad, vmap and scan
    numpy: Function | None


PROGRAMS: dict[str, Program] = {}


def program(
    signature: str, transforms: str = "", numpy: Function | None = None
) -> Callable[[Function], Function]:
    """`numpy` is the same program in NumPy or SciPy, where a user might pick those."""

    def register(function: Function) -> Function:
        field = function.__module__.rpartition(".")[2]
        PROGRAMS[function.__name__] = Program(function, field, signature, transforms, numpy)
        return function

    return register


def make_arguments(signature: str, is_large: bool, real: type, seed: int = 0) -> list[Array]:
    rng = np.random.default_rng(seed)

    def size(word: str) -> int:
        return SIZES[word][is_large] if word in SIZES else int(word)

    def make(kind: str, bound: str, dims: str) -> Array:
        shape = tuple(size(word) for word in dims.split(",") if word)
        normal = rng.standard_normal(shape)
        match kind:
            case "f":
                return normal.astype(real)
            case "p":
                return rng.uniform(0.5, 1.5, shape).astype(real)
            case "c":
                return (normal + 1j * rng.standard_normal(shape)).astype(np.result_type(real, 1j))
            case "y":
                return rng.integers(0, 256, shape, np.uint8)
            case "k":
                return np.asarray(jax.random.PRNGKey(seed))
        return rng.integers(0, size(bound), shape, np.int32)

    return [make(*parts) for parts in re.findall(r"([a-z])(\w*)(?:\[(.*?)\])?", signature)]


def repeat(count: int, step: Function, state: Any) -> Any:
    return lax.scan(lambda state, _: (step(state), None), state, length=count)[0]


def trace(step: Function, state: Any, inputs: Any) -> Any:
    """The state after each input."""
    return lax.scan(lambda state, x: (step(state, x),) * 2, state, inputs)[1]
