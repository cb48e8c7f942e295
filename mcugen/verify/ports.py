"""Converts between the types that a model has at its edges and those of the generated code's ports."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mcugen.errors import UsageError
from mcugen.ir import FLOAT32, UINT8, Array, DType, Port, TensorType, limits
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import FlipSign


def split_runs(array: Array, port: Port) -> list[Array]:
    """The runs in an array. A batch axis of 1 may double as the axis of runs."""
    shape = port.node.type.shape
    if (array.ndim and shape in (array.shape[1:], (1, *array.shape[1:]))) or array.shape[1:] == (1, *shape):
        return list(array.reshape(len(array), *shape))
    return [array.reshape(shape) if (1, *array.shape) == shape else array]


def port_runs(ports: Sequence[Port], runs: Iterable[Sequence[ArrayLike]] | Array) -> list[list[Array]]:
    """From the inputs of each run, or from one stacked array where there is one port."""
    if isinstance(runs, np.ndarray) and len(ports) == 1:
        runs = [[values] for values in split_runs(runs, ports[0])]
    return [port_inputs(ports, inputs) for inputs in runs]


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
        others = ["uint8"] * (port.folded_from == "uint8") + ["float32"] * (real_range(port) is not None)
        also = f" (or {' or '.join(others)} of that shape)" if others else ""
        raise UsageError(f"input {index} must be {wanted}{also}, not {TensorType(given.shape, given.dtype)}")
    if array.dtype != FLOAT32 and given.dtype.kind == "f" and np.isnan(given).any():
        raise UsageError(f"input {index} holds NaN, which has no quantized value")
    return array


def fold(port: Port, array: Array) -> Array:
    """Floats are quantized, and uint8 values are shifted for a port that was uint8. Others stay."""
    if array.dtype.kind == "f" and (real_range(port) or port.node.type.dtype == FLOAT32):
        with np.errstate(over="ignore"):
            array = array.astype(FLOAT32)
        if port.quant:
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


def real_range(port: Port, dtype: DType | None = None) -> tuple[float, float] | None:
    """What a quantized port of 8 or 16 bits can hold. Like QUANTIZE, we take floats to no wider type."""
    dtype = port.node.type.dtype if dtype is None else dtype
    if port.quant is None or dtype.itemsize > 2:
        return None
    low, high = (port.quant.scale * (end - port.quant.zero_point) for end in limits(dtype))
    return low, high


def reorder(array: Array, source: Port, destination: Port) -> Array:
    """From one port's axis order to that of its twin, which differ after --input-layout or --output-layout."""
    if not source.layout or not destination.layout:
        return array
    return array.transpose([source.layout.index(axis) for axis in destination.layout]).copy()
