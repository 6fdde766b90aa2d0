"""lax.platform_dependent takes the branch for our platform if there is one, and else cpu's."""

from typing import Any

from jax._src.lax.control_flow import conditionals

from xla_exec.jax_features.lowerings import override
from xla_exec.jax_plugin import SERVED


def _rename(branches: Any, name: str) -> Any:
    """The platforms of each branch, with `name` among those of the one that we take."""
    is_named = any(SERVED[name] in (names or ()) for names in branches)
    taken = SERVED[name] if is_named else "cpu"
    return tuple(
        names and (*(other for other in names if other != name), *[name] * (taken in names))
        for names in branches
    )


def _adapt(primitive: Any, parameter: str) -> None:
    @override(primitive)
    def _(original: Any, ctx: Any, *args: Any, **parameters: Any) -> Any:
        if parameters.get(parameter) is not None:
            for name in SERVED.keys() & ctx.module_context.platforms:
                parameters[parameter] = _rename(parameters[parameter], name)
        return original(ctx, *args, **parameters)


def choose_branches() -> None:
    _adapt(conditionals.platform_index_p, "platforms")
    _adapt(conditionals.cond_p, "branches_platforms")
