"""Convolutions and dense layers."""

from dataclasses import replace

import numpy as np

from mcugen.fixedpoint import rounding_shift
from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.filters import (
    centre_weights,
    channel_multipliers,
    float_filters,
    inner_rescale,
    output_filters,
    read_bias,
    read_weights,
    require_symmetric,
    sums_are_wide,
)
from mcugen.frontend.scaling import activation_range, clamp_plain, fused_clamp, output_rescale
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import FLOAT32, INT32, Array, Node, require
from mcugen.ops.convert import Requantize
from mcugen.ops.filters import FilterBank, Filters
from mcugen.ops.linear import Linear, dense
from mcugen.ops.matmul import FloatMatMul, MatMul

_WEIGHTS, _BIAS = 1, 2
_MOST_BITS_LOST = 12  # beyond this, two roundings come closer than a short multiplier
_BY_ROWS = ((0, 1), (1, 0))  # multiplies rows by rows
_TYPES = (*QUANTIZED, "float32")


def _filters(call: Call, weights: Array, channel_axis: int = 0) -> FilterBank:
    """`weights` has its output channels first; in the file they lie along `channel_axis`."""
    if weights.dtype == FLOAT32:
        return float_filters(call, 0, weights, read_bias(call, _BIAS, len(weights)))
    call.same_type(0)
    multipliers = channel_multipliers(call, 0, len(weights), channel_axis)
    bias = read_bias(call, _BIAS, len(weights))
    return output_filters(
        call, 0, centre_weights(call, _WEIGHTS, weights), bias, multipliers, sums_are_wide(call, _BIAS)
    )


def _convolution(call: Call, weights: Array, channel_axis: int = 0) -> Node:
    image = call.input()
    _, rows, columns, depth = weights.shape
    window = read_window(call, (rows, columns), image_size(image))
    groups = max(image.type.shape[3] // depth, 1)
    if call.output.type not in ("uint8", "float32"):
        require_symmetric(call, _WEIGHTS)
    return call.emit(Linear(window, _filters(call, weights, channel_axis), groups), image)


@converts("CONV_2D", types=_TYPES, options="stride, dilation, groups, fused activation")
def conv_2d(call: Call) -> Node:
    return _convolution(call, read_weights(call, _WEIGHTS, 4))


@converts("DEPTHWISE_CONV_2D", types=_TYPES, options="stride, dilation, any depth multiplier, fused activation")
def depthwise_conv_2d(call: Call) -> Node:
    # The stored depth multiplier may be 0, so the shapes decide.
    weights = read_weights(call, _WEIGHTS, 4)
    require(len(weights) == 1, "its weights do not start with an axis of size 1")
    if call.output.type == "int16" and not sums_are_wide(call, _BIAS):
        raise Blocked("its int16 input needs an int64 bias. Export it with the default bias type.")
    return _convolution(call, weights.transpose(3, 1, 2, 0), channel_axis=3)


@converts(
    "FULLY_CONNECTED",
    types=_TYPES,
    options="per-tensor or per-channel weights, optional bias, fused activation; int8 or float weights may be computed",
)
def fully_connected(call: Call) -> Node:
    if call.option("WeightsFormat"):
        raise Blocked("its weights are shuffled. Export them in the default format.")
    source, matrix = call.input(), call.input(_WEIGHTS).type
    require(matrix.rank == 2 and matrix.count > 0, f"its weights {matrix} are no matrix")
    depth = matrix.shape[1]
    if not call.option("KeepNumDims"):
        source = call.reshape(source, (source.type.count // depth, depth))
    if call.output.type in ("int8", "float32") and call.input(_WEIGHTS).constant is None:
        return _with_computed_weights(call, source)
    filters = _filters(call, read_weights(call, _WEIGHTS, 2))
    return call.emit(dense(_rounding_once(filters) if call.output.type == "uint8" else filters), source)


def _with_computed_weights(call: Call, source: Node) -> Node:
    call.same_type(0, _WEIGHTS)
    weights = call.input(_WEIGHTS)
    count, depth = weights.type.shape
    require(source.type.shape[-1:] == (depth,), f"the input {source.type} does not end in {depth} values")
    rows, bias = call.reshape(source, (source.type.count // depth, depth)), read_bias(call, _BIAS, count)
    result = (_quantized_product if call.is_quantized else _float_product)(call, rows, weights, bias)
    return call.reshape(result, (*source.type.shape[:-1], count))


def _float_product(call: Call, rows: Node, weights: Node, bias: Array) -> Node:
    sums = call.emit(FloatMatMul(perms=_BY_ROWS, output_perm=(0, 1)), rows, weights)
    biased = call.formula("add", sums, call.literal(bias, FLOAT32)) if bias.any() else sums
    return clamp_plain(call, biased, activation_range(call))


def _quantized_product(call: Call, rows: Node, weights: Node, bias: Array) -> Node:
    rescale = output_rescale(call, channel_multipliers(call, 0, len(bias))[0], fused_clamp(call))
    zero_points = call.quant().zero_point, call.quant(_WEIGHTS).zero_point
    product = MatMul(zero_points, rescale, perms=_BY_ROWS, output_perm=(0, 1))
    if not bias.any():
        return call.emit(product, rows, weights)
    sums = call.emit(replace(product, rescale=inner_rescale(call, np.ones(1), INT32)), rows, weights)
    return call.emit(Requantize(0, rescale), call.formula("add", sums, call.literal(bias, INT32)))


def _rounding_once(filters: FilterBank) -> Filters:
    """The reference for uint8 scales in double and rounds once. A shift of 0 rounds once too, with fewer bits."""
    assert isinstance(filters, Filters)
    right = -int(filters.rescale.shifts[0])
    if not 0 < right <= _MOST_BITS_LOST or not filters.rescale.is_uniform:
        return filters
    multipliers = rounding_shift(filters.rescale.multipliers, right)
    return replace(filters, rescale=replace(filters.rescale, multipliers=multipliers, shifts=0 * multipliers))
