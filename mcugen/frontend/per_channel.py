"""QUANTIZE and DEQUANTIZE of weights with a scale for each channel. They exist only at compile time."""

import numpy as np

from mcugen.frontend import tensors
from mcugen.frontend.call import Call, Converter
from mcugen.frontend.model import Operator, Tensor
from mcugen.ir import FLOAT32, Const, DType, Node, Op, Quant, require
from mcugen.ops.convert import Dequantize, Quantize


def weight_converter(operator: Operator) -> Converter | None:
    if operator.name == "QUANTIZE" and any(tensor.scales.size > 1 for tensor in operator.outputs):
        return Converter(_quantize, ("float32",), 0, "")
    if operator.name == "DEQUANTIZE" and any(tensor and tensor.scales.size > 1 for tensor in operator.inputs):
        return Converter(_dequantize, ("int8", "uint8", "int16"), 0, "")
    return None


def _quantize(call: Call) -> Node:
    require(call.output.type in ("int8", "uint8", "int16"), f"it cannot give {call.output.type}")
    return _by_channel(call, call.output, call.output_dtype)


def _dequantize(call: Call) -> Node:
    return _by_channel(call, call.tensor(0), FLOAT32)


def _by_channel(call: Call, quantized: Tensor, dtype: DType) -> Node:
    values, axis = call.constant(0, "input, which has a scale for each channel,"), quantized.quantized_axis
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
