"""Runs StableHLO's quantized test programs on xla_exec.

FOLDER is stablehlo/testdata/quantized in StableHLO's repository. The inputs of each program are
turned into parameters, so that nothing can be computed at compile time.
"""

import argparse
import sys
from pathlib import Path

import jax
import numpy as np
from jax._src import compiler
from jax._src.lib import xla_client
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

# What StableHLO's own interpreter allows these programs.
TOLERANCE = 1e-4


def constant(value):
    return np.array(ir.DenseElementsAttr(value.owner.attributes["value"]))


def split(text):
    """The module under test, its inputs and the result that it expects."""
    # A few files also hold tests of types that are not quantized.
    (part,) = [part for part in text.split("// -----") if "!quant.uniform" in part]
    # JAX's context lacks the quant dialect, which reading bytecode loads.
    bytecode = stablehlo.serialize_portable_artifact_str(part, stablehlo.get_current_version())
    module = stablehlo.deserialize_portable_artifact(ir.Context.current, bytecode)
    (main,) = module.body.operations
    block = main.body.blocks[0]
    *ops, check, end = block.operations
    expected, result = check.operands
    inputs = []
    for op in ops:
        if op.operation.name == "stablehlo.constant" and op.result != expected:
            inputs.append(constant(op.result))
            op.result.replace_all_uses_with(block.add_argument(op.result.type, op.location))
    end.operands[0] = result
    check.erase()
    signature = ir.FunctionType.get([argument.type for argument in block.arguments], [result.type])
    main.attributes["function_type"] = ir.TypeAttr.get(signature)
    main.attributes["sym_name"] = ir.StringAttr.get("main")
    return module, inputs, constant(expected)


def run(text, device):
    with mlir.make_ir_context():
        module, inputs, expected = split(text)
        options = compiler.get_compile_options(num_replicas=1, num_partitions=1)
        program = device.client.compile_and_load(module, xla_client.DeviceList((device,)), options)
    (result,) = program.execute([jax.device_put(x, device) for x in inputs])
    np.testing.assert_allclose(result, expected, rtol=0, atol=TOLERANCE, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.mlir"))
    if not paths:
        sys.exit("the folder has no .mlir file")
    device = jax.devices("xla_exec")[0]
    failed = 0
    for path in paths:
        try:
            run(path.read_text(), device)
        except (AssertionError, jax.errors.JaxRuntimeError) as error:
            print(f"{path.name}: {error}")
            failed += 1
    print(f"{len(paths) - failed} passed, {failed} failed")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
