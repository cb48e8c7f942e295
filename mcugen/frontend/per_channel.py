"""Operators on weights with a scale for each channel. They exist only at compile time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcugen.frontend import tensors
from mcugen.frontend.call import CONVERTERS, QUANTIZED, Call, Converter
from mcugen.frontend.model import Operator, Tensor
from mcugen.ir import FLOAT32, Const, DType, Node, Op, Quant, require
from mcugen.ops.convert import Dequantize, Quantize

_ROLE = "input, which has a scale for each channel,"
_MOVES = ("TRANSPOSE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def weight_converter(operator: Operator) -> Converter | None:
    if not any(tensor and tensor.scales.size > 1 for tensor in (*operator.inputs[:1], *operator.outputs)):
        return None
    if operator.name == "QUANTIZE":
        return Converter(_quantize, ("float32",), 0, "")
    if operator.name == "DEQUANTIZE":
        return Converter(_dequantize, QUANTIZED, 0, "")
    return Converter(_move, (*QUANTIZED, "int32", "int64"), 0, "") if operator.name in _MOVES else None


def _move(call: Call) -> Node | Sequence[Node]:
    """Only the values move. The layer that reads them finds their scales on the result."""
    call.constant(0, _ROLE)
    operator = replace(call.operator, outputs=(replace(call.output, scales=np.zeros(0, FLOAT32)),))
    return CONVERTERS[operator.name].convert(replace(call, operator=operator))


def _quantize(call: Call) -> Node:
    require(call.output.type in QUANTIZED, f"it cannot give {call.output.type}")
    return _by_channel(call, call.output, call.output_dtype)


def _dequantize(call: Call) -> Node:
    return _by_channel(call, call.tensor(0), FLOAT32)


def _by_channel(call: Call, quantized: Tensor, dtype: DType) -> Node:
    values, axis = call.constant(0, _ROLE), quantized.quantized_axis
    scales = tensors.scales(quantized)
    axis = 0 if values.ndim == 1 else axis
    require(0 <= axis < values.ndim and values.shape[axis] == scales.size, "its scales do not match its channels")
    zero_points = np.broadcast_to(tensors.graph_zero_points(quantized), scales.shape)
    channels = []
    for channel, scale, zero_point in zip(
        np.moveaxis(values, axis, 0), scales.tolist(), zero_points.tolist(), strict=True
    ):
        quant = Quant(scale, zero_point)
        op: Op = Dequantize(quant) if dtype == FLOAT32 else Quantize(quant, dtype)
        channels.append(op.evaluate(np.asarray(channel)))
    return Node(Const(np.stack(channels, axis)), origins=(call.origin,))
