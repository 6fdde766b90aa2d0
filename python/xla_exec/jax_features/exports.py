"""A function that was exported for cpu, or for our platform, runs here under either name."""

from typing import Any

from jax._src.export import _export

from xla_exec.jax_features.lowerings import override
from xla_exec.jax_features.patching import Disguise
from xla_exec.jax_plugin import SERVED


def accept_either_name() -> None:
    @override(_export.call_exported_p)
    def _(original: Any, ctx: Any, *args: Any, exported: Any, **parameters: Any) -> Any:
        for name in ctx.module_context.platforms:
            if name in SERVED and name not in exported.platforms:
                aliases = (SERVED[name], "cpu")
                names = tuple(name if other in aliases else other for other in exported.platforms)
                exported = Disguise(exported, platforms=names)
        return original(ctx, *args, exported=exported, **parameters)
