"""LSTM, as a loop in which its weights run on each target's dense kernel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tflite

from mcugen.fixedpoint import ints
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.converters.float_lstm import float_gates, float_updates
from mcugen.frontend.filters import centre_weights, inner_rescale, no_bias, read_bias, read_weights
from mcugen.frontend.limits import TIME_STEPS, too_large
from mcugen.frontend.sequences import scan
from mcugen.frontend.tensors import Blocked
from mcugen.ir import INT16, Array, Node, Op, limits, require
from mcugen.ops.activation16 import ARGUMENT_ONE, Tanh16
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear, dense
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS, GATE_FRACTION_BITS, LstmCell, LstmHidden

_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = range(1, 5), range(5, 9), range(12, 16)
_HIDDEN, _CELL = 18, 19
_EXTRAS = {"peepholes": range(9, 12), "a projection": range(16, 18), "layer normalization": range(20, 24)}
_PRODUCT_SCALE = 2.0 ** (-2 * ACTIVATION_FRACTION_BITS)


@converts(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    types=("int8", "int16", "float32"),
    options="batch- or time-major, cell clip; no peepholes, projection, layer normalization or CIFG",
)
def lstm(call: Call) -> Node:
    _check_variant(call)
    sequence = call.input()
    require(sequence.type.rank == 3, f"the input {sequence.type} does not have 3 axes")
    time_axis = 0 if call.option("TimeMajor") else 1
    require(sequence.type.count > 0, "its input is empty")
    batch = sequence.type.shape[1 - time_axis]
    if sequence.type.shape[time_axis] > TIME_STEPS:
        raise Blocked(too_large("its sequence", TIME_STEPS, "steps"))
    direct, recurrent, next_cell, next_hidden = _step(call)
    units = direct.filters.count // 4

    def step(states: Sequence[Node], sums: Node) -> Sequence[Node]:
        hidden, cell = states
        gates = call.emit(recurrent, hidden), sums
        cell = call.emit(next_cell, cell, *gates)
        return call.emit(next_hidden, cell, *gates), cell

    first = [call.reshape(call.input(index), (batch, units)) for index in (_HIDDEN, _CELL)]
    outputs, (hidden, cell) = scan(call, sequence, time_axis, direct, step, first)
    variables = context_of(call).variables
    variables.write(call.tensor(_HIDDEN), hidden)
    variables.write(call.tensor(_CELL), cell)
    return outputs


def _step(call: Call) -> tuple[Linear[Any], Linear[Any], Op, Op]:
    """The gate sums from the input and from the hidden state, and the next cell and hidden states from those."""
    if not call.is_quantized:
        return float_gates(call, _INPUT_WEIGHTS, _BIASES), float_gates(call, _RECURRENT_WEIGHTS), *float_updates(call)
    gates = _gates(call, 0, _INPUT_WEIGHTS), _gates(call, _HIDDEN, _RECURRENT_WEIGHTS)
    return *gates, _cell_update(call), _hidden_update(call)


def _check_variant(call: Call) -> None:
    extras = [name for name, indices in _EXTRAS.items() if any(map(call.has, indices))]
    extras += ["a coupled input and forget gate (CIFG)"] * (not call.has(_INPUT_WEIGHTS[0]))
    extras += ["diagonal recurrent weights"] * bool(call.option("DiagonalRecurrentTensors"))
    extras += ["an activation other than tanh"] * (
        call.option("FusedActivationFunction") != tflite.ActivationFunctionType.TANH
    )
    if extras:
        raise Blocked(f"it has {' and '.join(extras)}. Use a plain LSTM, or build the layer with unroll=True.")
    call.same_type(0, _HIDDEN)
    hidden, cell = call.tensor(_HIDDEN), call.tensor(_CELL)
    require(hidden.is_variable and cell.is_variable and hidden is not cell, "its states are not two variables")
    if cell.type != (wanted := "int16" if call.is_quantized else "float32"):
        raise Blocked(f"its cell state is {cell.type}. Export it with the cell state in {wanted}.")


def _gates(call: Call, source: int, indices: range) -> Linear[Filters]:
    """One dense layer for all four gates."""
    parts = [centre_weights(call, index, read_weights(call, index, 2, ("int8",))) for index in indices]
    require(len({part.shape for part in parts}) == 1, "its gates differ in size")
    if any(call.tensor(index).scales.size > 1 for index in indices):
        raise Blocked("its weights have a scale for each channel. Quantize LSTM weights per tensor.")
    weights, units, wide = np.concatenate(parts), len(parts[0]), call.output.type == "int16"
    bias: Array = no_bias(weights)
    if source == 0:
        bias = np.concatenate([read_bias(call, index, units, ("int64" if wide else "int32",)) for index in _BIASES])
    scales = np.repeat([call.quant(source).scale * call.quant(index).scale for index in indices], units)
    rescale = inner_rescale(call, scales * 2**GATE_FRACTION_BITS, INT16, wide=wide)
    return dense(Filters(weights, ints(bias), call.quant(source).zero_point, rescale))


def _cell_update(call: Call) -> LstmCell:
    scale, clip = call.quant(_CELL).scale, call.option("CellClip")
    low, high = limits(INT16)
    if clip > 0:
        high = int(min(clip / scale, high))
        low = -high
    return LstmCell(inner_rescale(call, np.array(_PRODUCT_SCALE / scale), INT16), low, high)


def _hidden_update(call: Call) -> LstmHidden:
    # The reference takes the cell's scale for the nearest power of two.
    left = round(math.log2(call.quant(_CELL).scale)) + GATE_FRACTION_BITS
    if abs(left) > GATE_FRACTION_BITS:
        raise Blocked("the scale of its cell state is out of range. Calibrate it with representative data.")
    tanh = Tanh16((ARGUMENT_ONE >> GATE_FRACTION_BITS) << max(left, 0), max(-left, 0))
    quant = call.quant(_HIDDEN)
    rescale = inner_rescale(call, np.array(_PRODUCT_SCALE / quant.scale), call.output_dtype, quant.zero_point)
    return LstmHidden(rescale, tanh)
