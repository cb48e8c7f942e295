"""Convolutions and dense layers."""

from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.filters import (
    centre_weights,
    channel_multipliers,
    output_filters,
    read_bias,
    read_weights,
    require_symmetric,
    sums_are_wide,
)
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import Array, Node, require
from mcugen.ops.linear import Conv2D, Dense, Filters

_WEIGHTS, _BIAS = 1, 2


def _filters(call: Call, weights: Array, channel_axis: int = 0) -> Filters:
    """`weights` has its output channels first; in the file they lie along `channel_axis`."""
    call.same_type(0)
    multipliers = channel_multipliers(call, 0, len(weights), channel_axis)
    bias = read_bias(call, _BIAS, len(weights))
    return output_filters(
        call, 0, centre_weights(call, _WEIGHTS, weights), bias, multipliers, sums_are_wide(call, _BIAS)
    )


def _convolution(call: Call, weights: Array, channel_axis: int = 0) -> Node:
    if call.output.type != "uint8":
        require_symmetric(call, _WEIGHTS)
    image = call.input()
    _, rows, columns, depth = weights.shape
    window = read_window(call, (rows, columns), image_size(image))
    return call.emit(Conv2D(window, _filters(call, weights, channel_axis), max(image.type.shape[3] // depth, 1)), image)


@converts("CONV_2D", types=QUANTIZED, options="stride, dilation, groups, fused activation")
def conv_2d(call: Call) -> Node:
    return _convolution(call, read_weights(call, _WEIGHTS, 4))


@converts("DEPTHWISE_CONV_2D", types=QUANTIZED, options="stride, dilation, any depth multiplier, fused activation")
def depthwise_conv_2d(call: Call) -> Node:
    # The stored depth multiplier may be 0, so the shapes decide.
    weights = read_weights(call, _WEIGHTS, 4)
    require(len(weights) == 1, "its weights do not start with an axis of size 1")
    return _convolution(call, weights.transpose(3, 1, 2, 0), channel_axis=3)


@converts(
    "FULLY_CONNECTED", types=QUANTIZED, options="per-tensor or per-channel weights, optional bias, fused activation"
)
def fully_connected(call: Call) -> Node:
    if call.option("WeightsFormat"):
        raise Blocked("its weights are shuffled. Export them in the default format.")
    filters = _filters(call, read_weights(call, _WEIGHTS, 2))
    source, depth = call.input(), filters.weights.shape[1]
    if not call.option("KeepNumDims"):
        source = call.reshape(source, (source.type.count // depth, depth))
    return call.emit(Dense(filters), source)
