"""A TFLite tensor's type and quantization as the graph sees them: uint8 is int8 with a zero point 128 lower."""

import numpy as np

from mcugen.errors import ModelError
from mcugen.frontend.model import Tensor
from mcugen.ir import INT8, Array, DType, Quant

_TYPES = {"bool", "int8", "uint8", "int16", "int32", "int64", "uint32", "uint64", "float32"}
_BY_CHANNEL = "Quantize weights to int8 or int4 with a scale for each output channel, and activations to int8."
# By the first word of a tensor's type.
_UNREADABLE = {
    "sparse": "sparse weights are not supported. Export the model without Optimize.EXPERIMENTAL_SPARSITY.",
    "external": "its weights lie in an external buffer, outside this file. Export the model with its weights inside.",
    "blockwise": f"its weights are quantized blockwise, which TFLite Micro cannot run either. {_BY_CHANNEL}",
    "multi-axis": f"its weights have scales along several axes, which TFLite Micro cannot run either. {_BY_CHANNEL}",
    "int2": f"it has INT2 values, which are not supported. {_BY_CHANNEL}",
    "uint4": f"it has UINT4 values, which are not supported. {_BY_CHANNEL}",
}


class Blocked(ModelError):
    """One operator cannot be compiled. The message gives the cause and the fix."""


def is_supported(tensor: Tensor) -> bool:
    return tensor.type in _TYPES


def require_readable(tensor: Tensor) -> None:
    if problem := _UNREADABLE.get(tensor.type.split()[0]):
        raise Blocked(problem)


def stored_dtype(tensor: Tensor) -> DType:
    require_readable(tensor)
    if not is_supported(tensor):
        raise Blocked(f"the type {tensor.type} is not supported. Export the model with int8 tensors.")
    return np.dtype(tensor.type)


def graph_dtype(tensor: Tensor) -> DType:
    return INT8 if tensor.type == "uint8" else stored_dtype(tensor)


def graph_data(tensor: Tensor) -> Array:
    """The values of a tensor that nothing computes."""
    dtype = INT8 if tensor.type == "int4" else graph_dtype(tensor)
    if tensor.data is None:
        if 0 not in tensor.shape:
            raise Blocked(f"it is corrupt: tensor {tensor.name!r} has no data. Export the model again.")
        return np.zeros(tensor.shape, dtype)
    return np.asarray(tensor.data ^ 0x80).view(dtype) if tensor.type == "uint8" else tensor.data


def scales(tensor: Tensor) -> Array:
    if not tensor.scales.size:
        raise Blocked(f"tensor {tensor.name!r} is not quantized. Export the model with full integer quantization.")
    return tensor.scales.astype(np.float64)


def graph_zero_points(tensor: Tensor) -> Array:
    stored = tensor.zero_points if tensor.zero_points.size else np.zeros(1, np.int64)
    return stored.astype(np.int64) - (128 if tensor.type == "uint8" else 0)


def graph_quant(tensor: Tensor) -> Quant:
    if tensor.scales.size > 1:
        raise Blocked(f"tensor {tensor.name!r} has a scale for each channel, which only weights may have.")
    return Quant(float(scales(tensor)[0]), int(graph_zero_points(tensor)[0]))


def port_quant(tensor: Tensor) -> Quant | None:
    """The quantization as stored, or None for a tensor that has none."""
    if not tensor.scales.size or tensor.type in ("float32", "bool"):
        return None
    quant = graph_quant(tensor)
    return Quant(quant.scale, quant.zero_point + (128 if tensor.type == "uint8" else 0))
