"""A function with custom_partitioning is divided as its own ops are."""

from typing import Any

from jax._src import core, custom_partitioning
from jax._src.interpreters import mlir

from xla_exec.jax_features.lowerings import override


def ignore_rules() -> None:
    @override(custom_partitioning.custom_partitioning_p)
    def _(original: Any, ctx: Any, *args: Any, call: Any, **_: Any) -> Any:
        return mlir.lower_fun(core.jaxpr_as_fun(call), multiple_results=True)(ctx, *args)
