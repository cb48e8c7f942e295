"""What is left of one float LSTM step after its two dense layers. The operands are those of ops/lstm.py."""

from dataclasses import dataclass

import numpy as np

from mcugen.ir import FLOAT32, Array, Op, TensorType, require
from mcugen.ops.formula import FUNCTIONS

_sigmoid, _tanh = FUNCTIONS["logistic"], FUNCTIONS["tanh"]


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
