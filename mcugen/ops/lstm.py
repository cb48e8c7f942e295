"""What is left of one LSTM step after its two dense layers.

Both operators read a cell state and two sets of gate sums, one from the hidden state and one from the step's input.
Each set holds the input, forget, cell and output gates in turn along its last axis, with 12 fraction bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT16, Array, Op, TensorType, limits, require
from mcugen.ops.activation16 import ARGUMENT_ONE, Tanh16, sigmoid16, tanh16
from mcugen.ops.rescale import Rescale

GATE_FRACTION_BITS = 12
ACTIVATION_FRACTION_BITS = 15
_SUM_LIMITS = limits(INT16)
_GATE_ACTIVATIONS = sigmoid16, sigmoid16, tanh16, sigmoid16


@cache
def _gate_table(activation: Callable[[Ints], Ints]) -> Ints:
    """Its result for every int16 sum. Negative sums index from the end."""
    return activation(ints(np.arange(1 << 16).astype(INT16)) * (ARGUMENT_ONE >> GATE_FRACTION_BITS))


def _gates(recurrent: Array, direct: Array) -> list[Ints]:
    sums = fixedpoint.clamp(ints(recurrent) + direct, *_SUM_LIMITS).reshape(len(direct), 4, -1)
    return [_gate_table(activation)[sums[:, gate]] for gate, activation in enumerate(_GATE_ACTIVATIONS)]


@dataclass(frozen=True, eq=False)
class LstmUpdate(Op):
    rescale: Rescale  # of the product of two activations; it clamps to its whole type

    def infer(self, *inputs: TensorType) -> TensorType:
        cell, *gates = inputs
        require(cell.rank == 2 and cell.dtype == INT16, f"the cell state {cell} is not int16 with 2 axes")
        wanted = TensorType((cell.shape[0], 4 * cell.shape[1]), INT16)
        require(gates == [wanted, wanted], f"the gates do not match the cell state {cell}")
        return TensorType(cell.shape, self.rescale.dtype)


@dataclass(frozen=True, eq=False)
class LstmCell(LstmUpdate):
    """The next cell state, from the previous one."""

    low: int
    high: int

    def evaluate(self, *inputs: Array) -> Array:
        input_gate, forget_gate, cell_gate, _ = _gates(*inputs[1:])
        kept = fixedpoint.multiply(forget_gate * inputs[0], 1 << 30, 1 - ACTIVATION_FRACTION_BITS)
        added = self.rescale.apply(input_gate * cell_gate)
        return fixedpoint.clamp(kept + added, self.low, self.high).astype(INT16)


@dataclass(frozen=True, eq=False)
class LstmHidden(LstmUpdate):
    """The next hidden state, from the next cell state."""

    tanh: Tanh16

    def evaluate(self, *inputs: Array) -> Array:
        *_, output_gate = _gates(*inputs[1:])
        return self.rescale.apply(output_gate * self.tanh.evaluate(inputs[0]))
