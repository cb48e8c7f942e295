"""What is left of one float LSTM step after its two dense layers. The operands are those of ops/lstm.py."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from mcugen.ir import FLOAT32, Array, Op, TensorType, require

_ONE, _TWO, _LOG2_E, _LN2_HIGH, _LN2_LOW = np.array([1, 2, 1.442695, 0.693359375, -2.1219444e-4], FLOAT32)
_SERIES = _ONE / np.array([5040, 720, 120, 24, 6, 2], FLOAT32)


def _expm1(x: Array) -> Array:
    """Step by step as mg_expm1, so that an LSTM needs no libm and gives the same bits everywhere."""
    inside = (x > -20) & (x < 88)
    exponent = (np.where(inside, x, 0) * _LOG2_E + np.float32(127.5)).astype(np.int32)
    n, power = (exponent - 127).astype(FLOAT32), (exponent << 23).view(FLOAT32)
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = reduce(lambda total, factor: r * total + factor, _SERIES)
    result = power * (r * r * series + r) + (power - _ONE)
    return np.select([inside, x < 0, x > 0], [result, -_ONE, np.float32(1.7e38)], x)


def _sigmoid(x: Array) -> Array:
    return np.asarray(_ONE / (_expm1(-x) + _TWO))


def _tanh(x: Array) -> Array:
    grown = _expm1(x + x)
    return np.asarray(grown / (grown + _TWO))


@dataclass(frozen=True, eq=False)
class FloatLstmUpdate(Op):
    def infer(self, *inputs: TensorType) -> TensorType:
        cell, *gates = inputs
        require(cell.rank == 2 and cell.dtype == FLOAT32, f"the cell state {cell} is not float32 with 2 axes")
        wanted = TensorType((cell.shape[0], 4 * cell.shape[1]), FLOAT32)
        require(gates == [wanted, wanted], f"the gates do not match the cell state {cell}")
        return cell

    def update(self, cell: Array, gates: list[Array]) -> Array:
        raise NotImplementedError

    def evaluate(self, *inputs: Array) -> Array:
        cell, recurrent, direct = inputs
        with np.errstate(all="ignore"):
            return np.asarray(self.update(cell, np.split(recurrent + direct, 4, axis=-1)), FLOAT32)


@dataclass(frozen=True, eq=False)
class FloatLstmCell(FloatLstmUpdate):
    """The next cell state, from the previous one."""

    clip: float  # the largest magnitude, or infinity

    def update(self, cell: Array, gates: list[Array]) -> Array:
        input_gate, forget_gate, cell_gate, _ = gates
        total = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * _tanh(cell_gate)
        return np.asarray(np.clip(total, -self.clip, self.clip))


@dataclass(frozen=True, eq=False)
class FloatLstmHidden(FloatLstmUpdate):
    """The next hidden state, from the next cell state."""

    def update(self, cell: Array, gates: list[Array]) -> Array:
        return np.asarray(_tanh(cell) * _sigmoid(gates[-1]))
