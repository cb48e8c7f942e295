"""A TFLite tensor's type and quantization as the graph sees them: uint8 is int8 with a zero point 128 lower."""

import numpy as np

from mcugen.errors import ModelError
from mcugen.frontend.model import Tensor
from mcugen.ir import INT8, Array, DType, Quant, limits

_TYPES = {"bool", "int8", "uint8", "int16", "int32", "int64", "float32"}


class Blocked(ModelError):
    """One operator cannot be compiled. The message gives the cause and the fix."""


def stored_dtype(tensor: Tensor) -> DType:
    if tensor.type not in _TYPES:
        raise Blocked(f"the type {tensor.type} is not supported. Export the model with int8 tensors.")
    return np.dtype(tensor.type)


def graph_dtype(tensor: Tensor) -> DType:
    return INT8 if tensor.type == "uint8" else stored_dtype(tensor)


def graph_data(tensor: Tensor) -> Array | None:
    if tensor.data is not None and tensor.type == "uint8":
        return np.asarray(tensor.data ^ 0x80).view(np.int8)
    return tensor.data


def scales(tensor: Tensor) -> Array:
    if not tensor.scales.size:
        raise Blocked(f"tensor {tensor.name!r} is not quantized. Export the model with full integer quantization.")
    if not np.all(np.isfinite(tensor.scales) & (tensor.scales > 0)):
        raise Blocked(f"tensor {tensor.name!r} is corrupt: a scale is not a positive number. Export the model again.")
    return tensor.scales.astype(np.float64)


def graph_zero_points(tensor: Tensor) -> Array:
    stored = tensor.zero_points if tensor.zero_points.size else np.zeros(1, np.int64)
    low, high = limits(stored_dtype(tensor))
    if np.any((stored < low) | (stored > high)):
        raise Blocked(f"tensor {tensor.name!r} is corrupt: a zero point is out of range. Export the model again.")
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
