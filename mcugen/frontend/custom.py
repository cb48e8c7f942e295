"""The custom operators that the user has declared, and will write in C."""

import math
import re
from collections.abc import Iterable

import numpy as np

from mcugen.errors import UsageError
from mcugen.frontend import limits, tensors
from mcugen.frontend.blockers import listed, printable
from mcugen.frontend.call import Call, Converter
from mcugen.frontend.context import context_of
from mcugen.frontend.model import Model, Operator, Tensor
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, UINT8, DType, Node, TensorType, require
from mcugen.ops.custom import Custom, Operand, UserFunction
from mcugen.ops.elementwise import FlipSign

_LONGEST_STEM = 40


class UserOperators:
    def __init__(self, model: Model, declared: Iterable[str] = (), prefix: str = "") -> None:
        """`prefix` starts the model's C names."""
        self._declared, self._prefix = list(declared), prefix
        self._functions: dict[tuple[str, tuple[DType, ...], tuple[DType, ...]], UserFunction] = {}
        present = dict.fromkeys(op.name for subgraph in model.subgraphs for op in subgraph.operators if op.is_custom)
        if unknown := [name for name in self._declared if name not in present]:
            fix = (
                f"Choose from: {listed(map(printable, present))}" if present else "It has none, so leave --custom out."
            )
            raise UsageError(f"the model has no custom operator '{printable(str(unknown[0]))}'. {fix}")

    def converter(self, operator: Operator) -> Converter | None:
        return (
            Converter(self._convert, (), 0, "", True)
            if operator.is_custom and operator.name in self._declared
            else None
        )

    def _convert(self, call: Call) -> list[Node]:
        operator = call.operator
        require(bool(operator.outputs), "it has no output")
        if len(operator.inputs) + len(operator.outputs) > limits.CUSTOM_TENSORS:
            raise Blocked(limits.too_large("the list of its inputs and outputs", limits.CUSTOM_TENSORS, "tensors"))
        if any(tensor is None or tensor.is_variable for tensor in operator.inputs):
            raise Blocked("a custom operator cannot have an absent input or a variable. Export it with plain tensors.")
        if any(set(tensor.dynamic_axes) - {0} or not math.prod(tensor.shape) for tensor in operator.outputs):
            raise Blocked(
                "an output has no fixed size. Give it one in the export, or end the model before it with --cut."
            )
        context_of(call).grow_constants(len(operator.custom_options))
        given = [call.tensor(index) for index in range(len(operator.inputs))]
        nodes = [_flipped(call, call.node_of(tensor), tensor) for tensor in given]
        inputs = tuple(_operand(tensor, node.type) for tensor, node in zip(given, nodes, strict=True))
        outputs = tuple(_operand(y, TensorType(y.shape, tensors.stored_dtype(y))) for y in operator.outputs)
        function = self._function(operator.name, *(tuple(x.type.dtype for x in side) for side in (inputs, outputs)))
        op = Custom(function, inputs, outputs, np.frombuffer(operator.custom_options, UINT8))
        results = call.emit(op, *nodes).results
        return [_flipped(call, node, tensor) for node, tensor in zip(results, operator.outputs, strict=True)]

    def _function(self, operator: str, inputs: tuple[DType, ...], outputs: tuple[DType, ...]) -> UserFunction:
        if (operator, inputs, outputs) not in self._functions:
            stem = first = re.sub("[^a-z0-9]+", "_", operator.lower())[:_LONGEST_STEM].strip("_") or "operator"
            taken, number = {function.stem for function in self._functions.values()}, 1
            while stem in taken:
                stem = f"{first}_{(number := number + 1)}"
            self._functions[operator, inputs, outputs] = UserFunction(operator, self._prefix, stem, inputs, outputs)
        return self._functions[operator, inputs, outputs]


def _flipped(call: Call, node: Node, tensor: Tensor) -> Node:
    """The user's function sees uint8 as the model has it, and the graph has int8."""
    return call.emit(FlipSign(), node) if tensor.type == "uint8" else node


def _operand(tensor: Tensor, kind: TensorType) -> Operand:
    is_quantized = kind.dtype.kind in "iu" and tensor.scales.size > 0
    zero_points = set(tensor.zero_points.tolist() if is_quantized else ()) or {0}
    if len(zero_points) > 1 or abs(min(zero_points)) >= 2**31:
        raise Blocked(f"tensor '{printable(tensor.name)}' needs one 32-bit zero point. Quantize it symmetrically.")
    scales = tensor.scales.astype(FLOAT32)[: None if is_quantized else 0]
    axis = tensor.quantized_axis if scales.size > 1 and kind.rank > 1 else 0
    fits = scales.size < 2 or (0 <= axis < kind.rank and kind.shape[axis] == scales.size)
    require(fits, f"the scales of {kind} do not match an axis")
    return Operand(kind, scales, zero_points.pop(), axis)
