"""SVDF: a dense layer, then a grouped convolution over its latest results."""

import math

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.filters import inner_rescale, no_bias, read_bias, read_weights, require_symmetric
from mcugen.frontend.scaling import activation_range, clamp_plain, output_rescale
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.variables import reset_value
from mcugen.ir import FLOAT32, INT8, INT16, Array, Node, require
from mcugen.ops.elementwise import EVERY_INT8
from mcugen.ops.filters import Filters, FloatFilters
from mcugen.ops.linear import Linear, dense
from mcugen.ops.movement import Concat, Slice
from mcugen.ops.reduce import Accumulate
from mcugen.ops.window import Window

_FEATURE_WEIGHTS, _TIME_WEIGHTS, _BIAS, _STATE = range(1, 5)


@converts(
    "SVDF",
    types=("int8", "float32"),
    options="any rank; int8 may have an int16 state, and ignores the fused activation, as in TFLite Micro",
)
def svdf(call: Call) -> Node:
    call.same_type(0)
    source, state = call.input(), call.tensor(_STATE)
    require(source.type.rank == 2, f"the input {source.type} does not have 2 axes")
    state_types = ("int8", "int16") if call.is_quantized else ("float32",)
    require(state.is_variable and state.type in state_types, f"its state is no {' or '.join(state_types)} variable")
    feature_weights = read_weights(call, _FEATURE_WEIGHTS, 2, (call.output.type,))
    time_weights = read_weights(call, _TIME_WEIGHTS, 2, (state.type,))
    batch, (count, memory), rank = source.type.shape[0], time_weights.shape, call.option("Rank")
    require(rank > 0 and count % rank == 0 and count == len(feature_weights), f"its weights do not have rank {rank}")
    require(math.prod(state.shape) == batch * count * memory, "its state does not match its weights")
    result = (_quantized if call.is_quantized else _float)(call, feature_weights, time_weights, rank)
    return call.reshape(result, (batch, count // rank))


def _quantized(call: Call, feature_weights: Array, time_weights: Array, rank: int) -> Node:
    if call.tensor(_STATE).type == "int16" and call.quant(_STATE).zero_point:
        raise Blocked("its int16 state has a zero point other than 0. Quantize it symmetrically.")
    require_symmetric(call, _FEATURE_WEIGHTS)
    require_symmetric(call, _TIME_WEIGHTS)
    units, memory = len(time_weights) // rank, time_weights.shape[1]
    history = _remember(call, _features(call, feature_weights), memory)
    weights = time_weights.reshape(units, rank, memory, 1).transpose(0, 2, 3, 1)
    rescale = output_rescale(call, _multipliers(call, _STATE, _TIME_WEIGHTS, call.output_quant.scale, units))
    filters = Filters(weights, ints(read_bias(call, _BIAS, units)), call.quant(_STATE).zero_point, rescale)
    return call.emit(Linear(Window((memory, 1)), filters, units), history)


def _float(call: Call, feature_weights: Array, time_weights: Array, rank: int) -> Node:
    """The reference sums each feature over time, and then adds a unit's sums to its bias one by one."""
    count, memory = time_weights.shape
    projection = dense(FloatFilters(feature_weights, np.zeros(count, FLOAT32), -math.inf, math.inf))
    history = _remember(call, call.emit(projection, call.input()), memory)
    bias = np.zeros(count, FLOAT32)
    bias[::rank] = read_bias(call, _BIAS, count // rank)
    filters = FloatFilters(time_weights.reshape(count, memory, 1, 1), bias, -math.inf, math.inf)
    sums = call.emit(Linear(Window((memory, 1)), filters, count), history)
    if rank > 1:
        sums = call.emit(Accumulate((1,), "add"), call.reshape(sums, (sums.type.count // rank, rank)))
    return clamp_plain(call, sums, activation_range(call))


def _multipliers(call: Call, source: int, weights: int, result_scale: float, count: int) -> Array:
    return np.full(count, call.quant(source).scale * call.quant(weights).scale / result_scale)


def _features(call: Call, weights: Array) -> Node:
    quant, dtype = call.quant(_STATE), INT8 if call.tensor(_STATE).type == "int8" else INT16
    rescale = inner_rescale(call, _multipliers(call, 0, _FEATURE_WEIGHTS, quant.scale, len(weights)), dtype)
    features = call.emit(dense(Filters(weights, no_bias(weights), call.quant().zero_point, rescale)), call.input())
    # The reference clamps first and adds the zero point afterwards, which may wrap.
    return call.lookup(EVERY_INT8 + np.int8(quant.zero_point), features) if dtype == INT8 else features


def _remember(call: Call, newest: Node, memory: int) -> Node:
    """The last `memory` features, oldest first. The state keeps them by time, and without the one that drops out."""
    variables, state = context_of(call).variables, call.tensor(_STATE)
    batch, count = newest.type.shape
    newest = call.reshape(newest, (batch, 1, 1, count))
    shape = (batch, max(memory - 1, 1), 1, count)
    older = variables.claim(state, reset_value(state, shape))
    history = call.emit(Concat(1), older, newest) if memory > 1 else newest
    variables.write(state, call.rearrange(Slice((0, min(memory - 1, 1), 0, 0), (1, 1, 1, 1), shape), history))
    return history
