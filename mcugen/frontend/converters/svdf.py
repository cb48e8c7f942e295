"""SVDF: a dense layer, then a grouped convolution over its latest results."""

import math

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.filters import inner_rescale, no_bias, read_bias, read_weights, require_symmetric
from mcugen.frontend.scaling import output_rescale
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.variables import reset_value
from mcugen.ir import INT8, INT16, Array, Node, require
from mcugen.ops.elementwise import EVERY_INT8
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear, dense
from mcugen.ops.movement import Concat, Slice
from mcugen.ops.window import Window

_FEATURE_WEIGHTS, _TIME_WEIGHTS, _BIAS, _STATE = range(1, 5)


@converts("SVDF", options="any rank, int8 or int16 state; the fused activation is ignored, as in TFLite Micro")
def svdf(call: Call) -> Node:
    call.same_type(0)
    source, state = call.input(), call.tensor(_STATE)
    require(source.type.rank == 2, f"the input {source.type} does not have 2 axes")
    require(state.is_variable and state.type in ("int8", "int16"), "its state is not an int8 or int16 variable")
    if state.type == "int16" and call.quant(_STATE).zero_point:
        raise Blocked("its int16 state has a zero point other than 0. Quantize it symmetrically.")
    feature_weights = read_weights(call, _FEATURE_WEIGHTS, 2, ("int8",))
    time_weights = read_weights(call, _TIME_WEIGHTS, 2, (state.type,))
    require_symmetric(call, _FEATURE_WEIGHTS)
    require_symmetric(call, _TIME_WEIGHTS)
    batch, (count, memory), rank = source.type.shape[0], time_weights.shape, call.option("Rank")
    require(rank > 0 and count % rank == 0 and count == len(feature_weights), f"its weights do not have rank {rank}")
    require(math.prod(state.shape) == batch * count * memory, "its state does not match its weights")

    history = _remember(call, call.reshape(_features(call, feature_weights), (batch, 1, 1, count)), memory)
    units = count // rank
    weights = time_weights.reshape(units, rank, memory, 1).transpose(0, 2, 3, 1)
    rescale = output_rescale(call, _multipliers(call, _STATE, _TIME_WEIGHTS, call.output_quant.scale, units))
    filters = Filters(weights, ints(read_bias(call, _BIAS, units)), call.quant(_STATE).zero_point, rescale)
    return call.reshape(call.emit(Linear(Window((memory, 1)), filters, units), history), (batch, units))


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
    batch, _, _, count = newest.type.shape
    shape = (batch, max(memory - 1, 1), 1, count)
    older = variables.claim(state, reset_value(state, shape))
    history = call.emit(Concat(1), older, newest) if memory > 1 else newest
    variables.write(state, call.rearrange(Slice((0, min(memory - 1, 1), 0, 0), (1, 1, 1, 1), shape), history))
    return history
