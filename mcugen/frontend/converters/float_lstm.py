"""The operators of one step of a float LSTM."""

import math

import numpy as np

from mcugen.frontend.call import Call
from mcugen.frontend.filters import read_bias, read_weights
from mcugen.ir import FLOAT32, require
from mcugen.ops.filters import FloatFilters
from mcugen.ops.float_lstm import FloatLstmCell, FloatLstmHidden
from mcugen.ops.linear import Linear, dense

_LARGEST = float(np.finfo(FLOAT32).max)


def float_gates(call: Call, weights: range, biases: range | None = None) -> Linear[FloatFilters]:
    """One dense layer for all four gates, from the inputs with these numbers."""
    parts = [read_weights(call, index, 2) for index in weights]
    require(len({part.shape for part in parts}) == 1, "its gates differ in size")
    units = len(parts[0])
    bias = np.concatenate([read_bias(call, index, units) for index in biases]) if biases else np.zeros(4 * units)
    return dense(FloatFilters(np.concatenate(parts), bias.astype(FLOAT32), -_LARGEST, _LARGEST))


def float_updates(call: Call) -> tuple[FloatLstmCell, FloatLstmHidden]:
    clip = call.option("CellClip")
    return FloatLstmCell(clip if clip > 0 else math.inf), FloatLstmHidden()
