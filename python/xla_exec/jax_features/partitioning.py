"""Calls the rules of functions with custom_partitioning, before the plugin sees their program.

A rule needs the shardings that the compiler chooses. So a first compile, with a stand-in for each
such function, only asks for those. Then each becomes a manual region, made by its rule.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax._src import compiler, core, custom_partitioning
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import func, sdy

from xla_exec.jax_features.lowerings import override
from xla_exec.jax_features.patching import wrap
from xla_exec.jax_plugin import SERVED

TARGET = "CustomSPMDPartitioning"


class _Unsaved(list[Any]):
    """Keeps the rules alive. A saved program has what they gave, and need not pickle them."""

    def __reduce__(self) -> Any:
        return list, ()


def _copy(module: Any) -> Any:
    return ir.Module.parse(mlir.module_to_bytecode(module))


def _calls_of(module: Any, target: str) -> list[Any]:
    calls = []

    def visit(op: Any) -> Any:
        if op.name == "stablehlo.custom_call" and op.attributes["call_target_name"].value == target:
            calls.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return calls


def _replace(call: Any, values: Sequence[Any]) -> None:
    for old, new in zip(call.results, values, strict=True):
        old.replace_all_uses_with(new)
    call.erase()


def _mark(target: str, value: Any, result_type: Any, sharding: object) -> Any:
    call = mlir.custom_call(target, result_types=[result_type], operands=[value])
    call.attributes["mhlo.sharding"] = ir.StringAttr.get(str(sharding))
    return call.result


def _factors(call: Any) -> list[int]:
    """For each dimension of its operands and results, the major factor of its sharding rule."""
    rule = sdy.OpShardingRuleAttr(call.attributes["sdy.sharding_rule"])
    majors = [
        next(iter(sdy.DimMappingAttr(dimension).factor_indices), -1)
        for array in (*rule.operand_mappings, *rule.result_mappings)
        for dimension in sdy.TensorMappingAttr(array).dim_mappings
    ]
    return [-1 if f in rule.blocked_propagation_factors else majors.index(f) for f in majors]


def _ask_shardings(module: Any, compile_module: Callable[[Any], Any]) -> list[list[Any]]:
    """For each function, the shardings of its operands and results."""
    question = _copy(module)
    for inspection in _calls_of(question, "InspectSharding"):
        inspection.erase()
    answers, askers = [], []
    for call in _calls_of(question, TARGET):
        with ir.InsertionPoint(call), call.location:
            operands = [_mark("Sharding", x, x.type, "{unknown}") for x in call.operands]
            results = mlir.custom_call(
                "xla_exec.stand_in",
                result_types=[result.type for result in call.results],
                operands=operands,
                backend_config={"factors": mlir.dense_int_elements(np.int64(_factors(call)))},
                api_version=4,
            ).results
            answers.append([xla_client.HloSharding.replicate()] * (len(operands) + len(results)))
            for i, value in enumerate([*operands, *results]):
                askers.append(functools.partial(answers[-1].__setitem__, i))
                mlir.custom_call(
                    "InspectSharding",
                    result_types=[value.type],
                    operands=[value],
                    backend_config=xla_client.encode_inspect_sharding_callback(askers[-1]),
                    has_side_effect=True,
                    api_version=1,
                )
        _replace(call, results)
    compile_module(question)
    return answers


def _shape_of(value: Any) -> Any:
    types = mlir._dtype_to_ir_type
    dtype = next(
        d for d, make in types.items() if not d.names and make() == value.type.element_type
    )
    return xla_client.Shape.array_shape(dtype, value.type.shape)


def _apply_rule(module: Any, call: Any, shardings: list[Any]) -> None:
    count, is_tuple = len(call.operands), len(call.results) != 1
    shapes = [_shape_of(value) for value in (*call.operands, *call.results)]
    shape = xla_client.Shape.tuple_shape(shapes[count:]) if is_tuple else shapes[count]
    code, inward, outward = custom_partitioning._custom_partitioning_partition(
        shapes[:count],
        shardings[:count],
        shape,
        custom_partitioning._pack_result_sharding(shape, shardings[count:]),
        call.attributes["backend_config"].value_bytes,
    )
    name = mlir.merge_mlir_modules(module, "partitioned", ir.Module.parse(code))
    body = ir.SymbolTable(module.operation)[name]
    with ir.InsertionPoint(call), call.location:
        pieces = [
            _mark("SPMDFullToShardShape", _mark("Sharding", x, x.type, sharding), piece, "{manual}")
            for x, sharding, piece in zip(call.operands, inward, body.type.inputs, strict=True)
        ]
        results = zip(
            func.CallOp(body, pieces).results,
            call.results,
            outward.tuple_elements() if is_tuple else [outward],
            strict=True,
        )
        wholes = [_mark("SPMDShardToFullShape", x, old.type, s) for x, old, s in results]
    _replace(call, wholes)


def call_rules() -> None:
    @wrap(compiler, "compile_or_get_cached")
    def _(original: Any, backend: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        def compile_module(module: Any) -> Any:
            return original(backend, module, *args, **kwargs)

        if custom_partitioning._sharding_callbacks and backend.platform in SERVED:
            with module.context, module.operation.location:
                if _calls_of(module, TARGET):
                    answers, module = _ask_shardings(module, compile_module), _copy(module)
                    for call, shardings in zip(_calls_of(module, TARGET), answers, strict=True):
                        _apply_rule(module, call, shardings)
        return compile_module(module)

    @override(custom_partitioning.custom_partitioning_p)
    def _(original: Any, ctx: Any, *args: Any, call: Any, **parameters: Any) -> Any:
        """With no sharding_rule, nothing would shard a function's results. It is then inlined."""
        if parameters["sharding_rule"] is None:
            return mlir.lower_fun(core.jaxpr_as_fun(call), multiple_results=True)(ctx, *args)
        kept = ctx.module_context.keepalives
        count = len(kept)
        results = original(ctx, *args, call=call, **parameters)
        kept[count:] = [_Unsaved(kept[count:])]
        return results
