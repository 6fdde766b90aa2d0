"""Looks for cliffs: times some hundreds of short programs beside XLA:CPU, and checks their results.

Each program runs small in f64 and large in f32. Where that makes sense, it also runs large under
grad in f64, and small in f32 under vmap and under scan. --swap-types exchanges the two types. A few
also run beside NumPy. Every time includes the dispatch.
"""

import importlib
import math
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sweep_programs
from sweep_programs.registry import PROGRAMS, Function, Program, make_arguments
from table import Row, Table, compared, parser_for, summarize
from timing import time_calls, time_in_turn, time_once, typical

PLATFORMS = ("xla_exec", "cpu")
REPEATS = 32  # of a program under vmap or scan
TOLERANCES = {np.float32: 1e-2, np.float64: 1e-6}  # many of the programs amplify rounding errors


def gradient(function: Function) -> Function:
    def loss(*arguments: Any) -> Any:
        return sum(jnp.sin(leaf).sum() for leaf in jax.tree.leaves(function(*arguments)))

    return jax.grad(loss)


def scanned(function: Function) -> Function:
    return lambda *arguments: jax.lax.map(lambda each: function(*each), arguments)


@dataclass
class Form:
    letter: str  # in a program's transforms
    is_large: bool
    is_double: bool
    transform: Callable[[Function], Function] = lambda function: function
    is_repeated: bool = False


FORMS = {
    "small": Form("", False, True),
    "large": Form("", True, False),
    "grad": Form("g", True, True, gradient),
    "vmap": Form("v", False, False, jax.vmap, True),
    "scan": Form("s", False, False, scanned, True),
}


def arguments_for(program: Program, form: Form, real: type) -> list[Any]:
    make = partial(make_arguments, program.signature, form.is_large, real)
    if not form.is_repeated:
        return make()
    return [np.stack(each) for each in zip(*map(make, range(REPEATS)), strict=True)]


def difference(ours: Any, peer: Any) -> float:
    """The greatest relative difference between two leaves, in the 2-norm."""
    errors = []
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(peer), strict=True):
        a, b = (np.nan_to_num(np.asarray(x, complex), nan=7, posinf=8, neginf=9) for x in (a, b))
        errors.append(float(np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-30)))
    return max(errors)


def measure(program: Program, form: Form, real: type, seconds: float) -> Row:
    arguments = arguments_for(program, form, real)
    function, calls, compile_times = jax.jit(form.transform(program.function)), [], []
    for platform in PLATFORMS:
        placed = jax.device_put(arguments, jax.devices(platform)[0])
        compile_time, compiled = time_once(function.lower(*placed).compile)
        calls.append(lambda f=compiled, placed=placed: jax.block_until_ready(f(*placed)))
        compile_times.append(compile_time)
    error = difference(calls[0](), calls[1]())
    if not error <= TOLERANCES[real]:
        raise ArithmeticError(f"the results differ by {error:.1e}")
    ours, peer = time_in_turn(calls, 2, 2, seconds / 2)
    numpy = math.nan
    if program.numpy and not form.letter:
        numpy = typical(time_calls(partial(program.numpy, *arguments), 4, seconds))
    return {
        **compared("Run", 1e3 * ours, 1e3 * peer),
        "Compile ratio": compile_times[1] / compile_times[0],
        "NumPy (ms)": 1e3 * numpy,
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--swap-types", action="store_true")
    parser.add_argument("--seconds", type=float, default=0.03, help="for each case and backend")
    options = parser.parse_args()
    jax.config.update("jax_platforms", ",".join(PLATFORMS))
    for module in pkgutil.iter_modules(sweep_programs.__path__):
        importlib.import_module(f"sweep_programs.{module.name}")
    cases = {
        f"{program.field}/{name}, {form_name}": (program, form)
        for name, program in PROGRAMS.items()
        for form_name, form in FORMS.items()
        if form.letter in program.transforms
    }

    table, failures = Table(options), 0
    for name in table.select(cases):
        program, form = cases[name]
        is_double = form.is_double != options.swap_types
        try:
            with jax.enable_x64(is_double):
                real = np.float64 if is_double else np.float32
                table.add({"Program": name, **measure(program, form, real, options.seconds)})
        except Exception as error:
            failures += 1
            print(f"{name}: {type(error).__name__}: {str(error)[:200]}", file=sys.stderr)
    print(f"\n{summarize(table.rows)}")
    sys.exit(f"{failures} cases failed" if failures else 0)


if __name__ == "__main__":
    main()
