"""Converts between the types that a model has at its edges and those of the generated code's ports."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mcugen.errors import UsageError
from mcugen.ir import FLOAT32, UINT8, Array, Port, TensorType
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import FlipSign


def port_inputs(ports: Sequence[Port], inputs: Sequence[ArrayLike]) -> list[Array]:
    """The inputs of one run, in the ports' own types. Raises UsageError for any that does not suit its port."""
    if len(inputs) != len(ports):
        types = ", ".join(str(port.node.type) for port in ports)
        raise UsageError(f"a run takes one array for each input ({types}), but {len(inputs)} came")
    return [_checked(index, port, values) for index, (port, values) in enumerate(zip(ports, inputs, strict=True))]


def _checked(index: int, port: Port, values: ArrayLike) -> Array:
    wanted = port.node.type
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise UsageError(f"input {index} must be {wanted}, but it is no array: {error}") from None
    array = fold(port, given)
    if (array.shape, array.dtype) != (wanted.shape, wanted.dtype):
        also = f" (or {port.folded_from} of that shape)" if port.folded_from else ""
        raise UsageError(f"input {index} must be {wanted}{also}, not {TensorType(given.shape, given.dtype)}")
    if array.dtype != FLOAT32 and given.dtype.kind == "f" and np.isnan(given).any():
        raise UsageError(f"input {index} holds NaN, which has no quantized value")
    return array


def fold(port: Port, array: Array) -> Array:
    """Values of the model's own type become the port's, as the folded operator would make them. Others stay."""
    if array.dtype.kind == "f" and "float32" in (port.folded_from, port.node.type.dtype.name):
        with np.errstate(over="ignore"):
            array = array.astype(FLOAT32)
        if port.folded_from and port.quant:
            return Quantize(port.quant, port.node.type.dtype).evaluate(array)
    if array.dtype == UINT8 and port.folded_from == "uint8":
        return FlipSign().evaluate(array)
    return array


def unfold(port: Port, array: Array) -> Array:
    """The inverse of `fold`."""
    if port.folded_from == "uint8":
        return FlipSign().evaluate(array)
    return real_values(port, array) if port.folded_from else array


def real_values(port: Port, array: Array) -> Array:
    return Dequantize(port.quant).evaluate(array) if port.quant else array


def reorder(array: Array, source: Port, destination: Port) -> Array:
    """From one port's axis order to that of its twin, which differ after --input-layout or --output-layout."""
    if not source.layout or not destination.layout:
        return array
    return array.transpose([source.layout.index(axis) for axis in destination.layout]).copy()
