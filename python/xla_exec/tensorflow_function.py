"""Runs a function on xla-exec with nothing but TensorFlow's public interfaces.

TensorFlow traces it and lowers it to HLO. That program takes the arguments and then what the
function has captured, and gives the results and then the new values of the variables that it wrote.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import tensorflow as tf

from xla_exec.program import Program

NUMPY = np.ndarray | np.generic


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, tf.Tensor | NUMPY)


def _signature_of(leaf: Any) -> object:
    if _is_array(leaf):
        return tf.as_dtype(leaf.dtype), tuple(leaf.shape)
    try:
        return type(leaf), hash(leaf), leaf
    except TypeError:  # as for a variable
        return id(leaf)


class _Trace:
    """A function's program for one signature."""

    def __init__(self, function: Callable[..., Any], call: Any) -> None:
        leaves = tf.nest.flatten(call)
        arrays = [tf.constant(True), *map(tf.convert_to_tensor, filter(_is_array, leaves))]
        # Holding these keeps their ids, which are in the signature, from being used again.
        self._fixed = [leaf for leaf in leaves if not _is_array(leaf)]

        def flat_function(yes: Any, *tensors: Any) -> Any:
            rest = iter(tensors)
            given = [next(rest) if _is_array(leaf) else leaf for leaf in leaves]
            args, kwargs = tf.nest.pack_sequence_as(call, given)
            # TensorFlow would leave out of the program a result that it can compute itself.
            return tf.nest.map_structure(
                lambda y: y if y is None else tf.where(yes, y, y), function(*args, **kwargs)
            )

        traced = tf.function(flat_function, jit_compile=True)
        concrete = traced.get_concrete_function(*arrays)
        self._program = Program(traced.experimental_get_compiler_ir(*arrays)("hlo_serialized"))
        self._structure = concrete.structured_outputs
        variables = {id(variable.handle): variable for variable in concrete.variables}
        self._captured = [variables.get(id(x), x) for x in concrete.captured_inputs]
        if len(self._parameters(arrays[1:])) != len(self._program.is_donated):
            raise ValueError(
                "TensorFlow needs the value of a tensor to compile this function, as for a shape "
                "or an axis. Pass a Python number or list in its place"
            )

    def _parameters(self, arrays: list[Any]) -> list[Any]:
        """TensorFlow makes a constant of a tensor that has no elements."""
        everything = [np.True_, *arrays, *self._captured]
        return [x for x in everything if isinstance(x, tf.Variable) or 0 not in tuple(x.shape)]

    def run(self, arrays: list[Any]) -> Any:
        parameters = self._parameters(arrays)
        results = self._program.run(
            [np.asarray(x if isinstance(x, NUMPY) else x.numpy()) for x in parameters]
        )
        pairs = zip(parameters, self._program.is_donated, strict=True)
        written = [variable for variable, is_donated in pairs if is_donated]
        count = sum(y is not None for y in tf.nest.flatten(self._structure))
        if len(results) != count + len(written):
            raise ValueError("TensorFlow's program does not say which variables it writes")
        for variable, value in zip(written, results[count:], strict=True):
            variable.assign(value, read_value=False)
        rest = map(tf.convert_to_tensor, results)
        return tf.nest.map_structure(lambda y: y if y is None else next(rest), self._structure)


def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    traces: dict[Hashable, _Trace] = {}

    @functools.wraps(function, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly():  # it becomes part of its caller's program
            return function(*args, **kwargs)
        call = args, kwargs
        leaves = tf.nest.flatten(call)
        outline = repr(tf.nest.map_structure(lambda _: None, call))
        signature = outline, *map(_signature_of, leaves)
        with tf.device("CPU"):
            if signature not in traces:
                traces[signature] = _Trace(function, call)
            return traces[signature].run([leaf for leaf in leaves if _is_array(leaf)])

    return run
