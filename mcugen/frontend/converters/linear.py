"""Convolutions and dense layers."""

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.frontend import tensors
from mcugen.frontend.call import Call, converts
from mcugen.frontend.scaling import fused_clamp, output_rescale
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import Array, Node, require
from mcugen.ops.linear import Conv2D, Dense, Filters


def read_weights(call: Call, rank: int) -> Array:
    if call.tensor(1).type != "int8":
        raise Blocked(f"its weights are {call.tensor(1).type}. Export the model with int8 weights.")
    weights = call.constant(1, "weights")
    require(weights.ndim == rank, f"its weights do not have {rank} axes")
    return weights


def read_filters(call: Call, weights: Array, channel_axis: int = 0) -> Filters:
    """`weights` has its output channels first; in the file they lie along `channel_axis`."""
    call.same_type(0)
    count, tensor = len(weights), call.tensor(1)
    scales = tensors.scales(tensor)
    per_channel = scales.size == count and tensor.quantized_axis == channel_axis
    require(scales.size == 1 or per_channel, "its weight scales are not along the output channels")
    if tensors.graph_zero_points(tensor).any():
        raise Blocked("its int8 weights have a zero point other than 0. Quantize weights symmetrically.")
    bias = np.zeros(count, np.int32)
    if call.has(2):
        bias = call.constant(2, "bias").ravel()
        require(bias.dtype == np.int32, f"its bias is {bias.dtype}, not int32")
    multipliers = np.broadcast_to(call.quant().scale * scales / call.output_quant.scale, count)
    return Filters(weights, ints(bias), call.quant().zero_point, output_rescale(call, multipliers, fused_clamp(call)))


def _convolution(call: Call, filters: Filters) -> Node:
    image = call.input()
    _, rows, columns, depth = filters.weights.shape
    window = read_window(call, (rows, columns), image_size(image))
    return call.emit(Conv2D(window, filters, max(image.type.shape[3] // depth, 1)), image)


@converts("CONV_2D", options="stride, dilation, groups, fused activation")
def conv_2d(call: Call) -> Node:
    return _convolution(call, read_filters(call, read_weights(call, 4)))


@converts("DEPTHWISE_CONV_2D", options="stride, dilation, any depth multiplier, fused activation")
def depthwise_conv_2d(call: Call) -> Node:
    # The stored depth multiplier may be 0, so the shapes decide.
    weights = read_weights(call, 4)
    require(len(weights) == 1, "its weights do not start with an axis of size 1")
    return _convolution(call, read_filters(call, weights.transpose(3, 1, 2, 0), channel_axis=3))


@converts("FULLY_CONNECTED", options="per-tensor or per-channel weights, optional bias, fused activation")
def fully_connected(call: Call) -> Node:
    if call.option("WeightsFormat"):
        raise Blocked("its weights are shuffled. Export them in the default format.")
    filters = read_filters(call, read_weights(call, 2))
    source, depth = call.input(), filters.weights.shape[1]
    if not call.option("KeepNumDims"):
        source = call.reshape(source, (source.type.count // depth, depth))
    return call.emit(Dense(filters), source)
