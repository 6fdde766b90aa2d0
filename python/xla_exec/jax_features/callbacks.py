"""Python callbacks take JAX's route for TPUs, which is made of send and recv.

The route for cpu is an FFI handler whose first stage jaxlib does not let anyone else call.
"""

from typing import Any

import jax
import numpy as np
from jax._src import callback, core, debugging
from jax._src.interpreters import mlir

from xla_exec.jax_features.patching import Disguise, wrap
from xla_exec.jax_plugin import SERVED


def _call_on_pieces(
    emit: Any,
    ctx: Any,
    function: Any,
    token: Any,
    operands: Any,
    avals: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Each device sends its piece of each operand, padded to the whole, and that piece's sizes."""
    sent, sent_avals = [], []
    for operand, aval in zip(operands, avals, strict=True):
        sizes = core.ShapedArray((core.physical_aval(aval).ndim,), np.int32)
        types = [operand.type, mlir.ir_constant(np.zeros(sizes.shape, sizes.dtype)).type]
        sent += mlir.custom_call("xla_exec.piece", result_types=types, operands=[operand]).results
        sent_avals += [aval, sizes]

    def trim(*arrays: Any) -> Any:
        pairs = zip(arrays[::2], arrays[1::2], strict=True)
        return function(*(padded[(*map(slice, sizes), ...)] for padded, sizes in pairs))

    # A send returns when its callback has, so no device needs to wait for a reply.
    return emit(ctx, trim, token, sent, sent_avals, *args, **kwargs | {"returns_token": False})


def send_and_receive() -> None:
    @wrap(callback, "emit_python_callback")
    def _(original: Any, ctx: Any, *args: Any, **kwargs: Any) -> Any:
        name, *others = ctx.module_context.platforms
        if name in SERVED and not others:
            ctx = Disguise(ctx, module_context=Disguise(ctx.module_context, platforms=("tpu",)))
            is_divided = getattr(ctx.module_context.axis_context, "num_devices", 1) > 1
            if kwargs.pop("partitioned", False) and is_divided:
                return _call_on_pieces(original, ctx, *args, **kwargs)
        return original(ctx, *args, **kwargs)


def order_eager_calls() -> None:
    """Outside `jit`, JAX calls a debug callback at once, and counts on XLA:CPU to have finished the
    earlier programs that have callbacks. Ours may still be running."""

    def call_in_turn(original: Any, *args: Any, **parameters: Any) -> Any:
        if parameters.get("ordered") or parameters.get("effect") is debugging.ordered_debug_effect:
            jax.effects_barrier()
        return original(*args, **parameters)

    for primitive in (debugging.debug_callback_p, debugging.debug_print_p):
        wrap(primitive, "impl")(call_in_turn)
