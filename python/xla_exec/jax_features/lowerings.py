"""Which rule lowers a primitive: one for our platform, or else one for cpu, or the portable one."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, MutableMapping
from typing import Any

import numpy as np
from jax import lax
from jax._src.interpreters import mlir

from xla_exec.jax_features.patching import wrap
from xla_exec.jax_plugin import GPU_PLATFORM, PLATFORMS, SERVED

# XLA:CPU's own rules for these suit us less than the portable ones. Unrolled, threefry fuses into
# one kernel; and as plain ops, small factorisations are inlined into the loops around them.
PORTABLE_PRIMITIVES = frozenset(
    {"threefry2x32", "cholesky", "triangular_solve", "select_and_scatter_add"}
)

# A card multiplies in every precision that JAX can ask for, and draws each gamma variate at once.
GPU_PORTABLE_PRIMITIVES = PORTABLE_PRIMITIVES | {"dot_general", "random_gamma"}


class _Rules(MutableMapping[Any, Any]):
    """A platform's own rules and then cpu's, including those that libraries register later."""

    def __init__(self, tables: dict[str, Any], name: str) -> None:
        self._own, self._cpu, self._written = tables[SERVED[name]], tables["cpu"], tables[name]
        is_gpu = SERVED[name] == GPU_PLATFORM
        self._portable = GPU_PORTABLE_PRIMITIVES if is_gpu else PORTABLE_PRIMITIVES

    def __getitem__(self, primitive: Any) -> Any:
        is_own = primitive in self._own or primitive.name in self._portable
        return (self._own if is_own else self._cpu)[primitive]

    def __setitem__(self, primitive: Any, rule: Any) -> None:
        self._written[primitive] = rule

    def __delitem__(self, primitive: Any) -> None:
        del self._written[primitive]

    def __iter__(self) -> Iterator[Any]:
        return filter(self.__contains__, self._own | self._cpu)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def choose_rules() -> None:
    tables = mlir._platform_specific_lowerings
    tables.update({name: _Rules(tables, name) for name in SERVED})


def override(primitive: Any) -> Callable[[Callable[..., Any]], None]:
    """Replaces a portable rule, in programs that are for a platform of ours, with a function that
    gets the original as its first argument."""
    portable = mlir._lowerings[primitive]

    def install(replacement: Callable[..., Any]) -> None:
        def lower(ctx: Any, *args: Any, **parameters: Any) -> Any:
            if any(name in SERVED for name in ctx.module_context.platforms):
                return replacement(portable.rule, ctx, *args, **parameters)
            return portable.rule(ctx, *args, **parameters)

        mlir._lowerings[primitive] = dataclasses.replace(portable, rule=lower)

    return install


def refuse(names: Collection[str], message: str) -> None:
    def lower(*_: Any, **__: Any) -> Any:
        raise NotImplementedError(message)

    tables = mlir._platform_specific_lowerings
    for primitive, entry in {**mlir._lowerings, **tables["cpu"]}.items():
        if primitive.name in names:
            for name in SERVED:
                tables[name][primitive] = dataclasses.replace(entry, rule=lower)


def widen_narrow_erf() -> None:
    """jaxlib must spell out erf before it sends it to a plugin, and cannot in float8."""
    widened = mlir.lower_fun(lambda x: lax.erf(x.astype(np.float32)).astype(x.dtype), False)

    @override(lax.erf_p)
    def _(original: Any, ctx: Any, x: Any) -> Any:
        return (widened if ctx.avals_in[0].dtype.itemsize == 1 else original)(ctx, x)


def enable_donation() -> None:
    mlir._platforms_with_donation.extend(PLATFORMS)


def fall_back_to_cpu() -> None:
    """Pallas keeps a table of rules by platform inside its one rule."""

    @wrap(mlir, "lower_per_platform")
    def _(
        original: Any, ctx: Any, what: Any, rules: Any, default: Any, /, *a: Any, **k: Any
    ) -> Any:
        if default is None and "cpu" in rules:
            rules = dict.fromkeys(PLATFORMS, rules["cpu"]) | rules
        return original(ctx, what, rules, default, *a, **k)
