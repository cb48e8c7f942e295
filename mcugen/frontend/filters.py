"""Reads the weights, bias and scales of the operators that have them."""

import numpy as np
import tflite

from mcugen.fixedpoint import Ints, ints
from mcugen.frontend import tensors
from mcugen.frontend.call import Call
from mcugen.frontend.scaling import activation_range, fused_clamp, output_rescale
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, INT8, INT16, Array, DType, Node, limits, require
from mcugen.ops.filters import Filters, FloatFilters
from mcugen.ops.formula import Formula
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Reshape, Transpose
from mcugen.ops.rescale import Rescale

_WEIGHT_TYPES = {"int8": ("int8", "int4"), "int16": ("int8",), "uint8": ("uint8",), "float32": ("float32",)}
_BIAS_TYPES = {"int8": ("int32",), "uint8": ("int32",), "int16": ("int64", "int32"), "float32": ("float32",)}


def read_weights(call: Call, index: int, rank: int, types: tuple[str, ...] = ()) -> Array:
    """The stored values. Unless `types` is given, their type must suit the operator's output."""
    types, stored = types or _WEIGHT_TYPES.get(call.output.type, ("int8",)), call.tensor(index).type
    if stored not in types:
        raise Blocked(f"its weights are {stored}, and its output is {call.output.type}. Export {types[0]} weights.")
    weights = call.constant(index, "weights")
    require(weights.ndim == rank and weights.size > 0, f"its weights of shape {weights.shape} do not have {rank} axes")
    return weights


def centre_weights(call: Call, index: int, weights: Array) -> Array:
    """Weights without their one zero point: int8 if they still fit, and otherwise int16."""
    zero_points = tensors.graph_zero_points(call.tensor(index))
    if not zero_points.any():
        return weights
    if call.tensor(index).scales.size > 1:
        require_symmetric(call, index)
    centred = weights.astype(np.int16) - int(zero_points[0])
    low, high = limits(INT8)
    return centred.astype(INT8 if low <= centred.min() and centred.max() <= high else INT16)


def require_symmetric(call: Call, index: int) -> None:
    """For weights whose zero point the reference kernels would ignore, and so compute nonsense."""
    if tensors.graph_zero_points(call.tensor(index)).any():
        raise Blocked("its weights have a zero point other than 0. Quantize weights symmetrically.")


def read_bias(call: Call, index: int, count: int, types: tuple[str, ...] = ()) -> Array:
    if not call.has(index):
        return np.zeros(count, np.int32)
    types, stored = types or _BIAS_TYPES[call.output.type], call.tensor(index).type
    if stored not in types:
        raise Blocked(f"its bias is {stored}. Export it as {types[0]}.")
    bias = call.constant(index, "bias").ravel()
    require(bias.size == count, f"{bias.size} biases do not match {count} channels")
    return bias


def sums_are_wide(call: Call, bias_index: int) -> bool:
    """Sums of int16 values have the type of the bias. Without one they have 64 bits, unless an option says 32."""
    if call.output.type != "int16":
        return False
    if call.has(bias_index):
        return call.tensor(bias_index).type != "int32"
    return bool(call.option("QuantizedBiasType") != tflite.TensorType.INT32)


def channel_multipliers(call: Call, source: int, count: int, channel_axis: int = 0) -> Array:
    """The real factor from each channel's sum to the output. The weights are input 1."""
    tensor = call.tensor(1)
    scales = tensors.scales(tensor)
    per_channel = scales.size == count and tensor.quantized_axis == channel_axis
    require(scales.size == 1 or per_channel, "its weight scales are not along the output channels")
    return np.broadcast_to(call.quant(source).scale * scales / call.output_quant.scale, count)


def output_filters(call: Call, source: int, weights: Array, bias: Array, multipliers: Array, wide: bool) -> Filters:
    """Filters that give the operator's output from its input number `source`."""
    call.same_type(source)
    if call.output.type == "int16" and (call.quant(source).zero_point or call.output_quant.zero_point):
        raise Blocked("its int16 tensors have a zero point other than 0. Quantize them symmetrically.")
    rescale = output_rescale(call, multipliers, fused_clamp(call), wide)
    return Filters(weights, ints(bias), call.quant(source).zero_point, rescale)


def float_filters(call: Call, source: int, weights: Array, bias: Array) -> FloatFilters:
    call.same_type(source)
    low, high = np.nan_to_num(np.array(activation_range(call), FLOAT32)).tolist()
    return FloatFilters(weights, bias.astype(FLOAT32), low, high, has_sparse_input=_is_rectified(call.input(source)))


def _is_rectified(node: Node) -> bool:
    while isinstance(node.op, Reshape | Transpose):
        (node,) = node.inputs
    if isinstance(node.op, Formula):
        bound = node.inputs[0].constant
        return node.op.function == "maximum" and bound is not None and not bound.any()
    return isinstance(node.op, Linear) and isinstance(node.op.filters, FloatFilters) and node.op.filters.low == 0


def inner_rescale(call: Call, multipliers: Array, dtype: DType, zero_point: int = 0, wide: bool = False) -> Rescale:
    """A rescale to a tensor that exists only inside the operator."""
    scaled = output_rescale(call, multipliers, wide=wide)
    return Rescale(scaled.multipliers, scaled.shifts, zero_point, *limits(dtype), dtype, wide)


def no_bias(weights: Array) -> Ints:
    return np.zeros(len(weights), np.int64)
