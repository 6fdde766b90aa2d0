"""Which rule lowers a primitive: one for our platform, or else one for cpu, or the portable one."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator, MutableMapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src import config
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

# Each swap is a few ops for every row, so with more rows than this the loop costs less.
LONGEST_UNROLLED_SWAPS = 32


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


def _follow_rows(pivots: Any, permutation_size: int) -> Any:
    shape, last = (*pivots.shape[:-1], permutation_size), pivots.ndim - 1
    rows = lax.broadcasted_iota(np.int32, shape, last)
    for step in reversed(range(pivots.shape[-1])):
        pivot = lax.index_in_dim(pivots, step, last, keepdims=False)
        pivot = lax.select(pivot < 0, pivot + np.int32(permutation_size), pivot)  # as in indexing
        pivot = lax.broadcast_in_dim(pivot, shape, tuple(range(last)))
        own = lax.full_like(rows, step)
        rows = lax.select(lax.eq(rows, own), pivot, lax.select(lax.eq(rows, pivot), own, rows))
    return rows


def unroll_short_permutations() -> None:
    """JAX applies LU's row swaps in a loop of scatters. Following each row back through a few swaps
    is elementwise, so it fuses into whatever uses the permutation."""

    @override(lax.linalg.lu_pivots_to_permutation_p)
    def _(original: Any, ctx: Any, pivots: Any, *, permutation_size: Any) -> Any:
        sizes = permutation_size, ctx.avals_in[0].shape[-1]
        is_short = all(isinstance(size, int) and size <= LONGEST_UNROLLED_SWAPS for size in sizes)
        is_whole = not any(ctx.avals_in[0].sharding.spec)
        rule = mlir.lower_fun(_follow_rows, False) if is_short and is_whole else original
        return rule(ctx, pivots, permutation_size=permutation_size)


def _lower_product(primitive: Any, original: Any, ctx: Any, *operands: Any, **settings: Any) -> Any:
    def narrowed(*arrays: Any) -> Any:
        arrays = tuple(array.astype(jnp.bfloat16) for array in arrays)
        return primitive.bind(*arrays, **settings | {"preferred_element_type": np.dtype("f4")})

    is_asked_for = config.default_matmul_precision.value == "bfloat16"
    is_single = all(aval.dtype == np.float32 for aval in (*ctx.avals_in, *ctx.avals_out))
    if is_asked_for and is_single and settings["precision"] == (lax.Precision.DEFAULT,) * 2:
        return mlir.lower_fun(narrowed, False)(ctx, *operands)
    return original(ctx, *operands, **settings)


def honour_bfloat16_precision() -> None:
    """A lowered program does not tell the precision `bfloat16` from the default, which is f32."""
    for primitive in (lax.dot_general_p, lax.conv_general_dilated_p):
        for name in PLATFORMS:
            rules = mlir._platform_specific_lowerings[name]
            entry = rules.get(primitive) or mlir._lowerings[primitive]
            rule = functools.partial(_lower_product, primitive, entry.rule)
            rules[primitive] = dataclasses.replace(entry, rule=rule)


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
