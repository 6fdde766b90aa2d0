"""Before a compile, the analysis of costs is the same for every platform, and is XLA:CPU's."""

from typing import Any

from jax._src.interpreters import pxla

from xla_exec.jax_features.patching import Disguise, wrap
from xla_exec.jax_internals import private_xla_cpu
from xla_exec.jax_plugin import SERVED


def analyse_on_xla() -> None:
    @wrap(pxla.MeshComputation, "cost_analysis")
    def _(original: Any, computation: Any) -> Any:
        if computation.compile_args["backend"].platform in SERVED:
            arguments = {**computation.compile_args, "backend": private_xla_cpu()}
            computation = Disguise(computation, compile_args=arguments)
        return original(computation)
