"""The gates of an LSTM step, two units at a time. It takes the sigmoid from the portable kernel's table of lines."""

from collections.abc import Iterator

from mcugen.codegen.instructions import Address, Kind, Register
from mcugen.codegen.isa import dsp, thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.routine import Routine
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.portable import lstm
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.high_word import high_word
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS, LstmCell, LstmHidden

_SIGMOID_BITS = 25  # of the fraction that a line gives
_ARGUMENT_BITS = 18
_LARGEST_PRODUCT = 2**30 - 2**15
_SHORT_SHIFTS = range(-17, -1)


class _Gates:
    def __init__(self, query: Query) -> None:
        self.units = query.output.shape[1]
        self.b = b = Dsp(
            query.target,
            "gates",
            f"{query.op.name} for {self.units} units. `middle` is the middle of a table of the sigmoid's lines: "
            "each word has a slope above a value at 0.",
        )
        self.cells, *self.sums = (b.argument(name, Kind.INPUT) for name in ("cells", "recurrent", "direct"))
        self.output, self.middle = b.argument("output", Kind.BUFFER), b.argument("middle", Kind.CONSTANT)
        self.value, self.other, self.spare = map(b.register, ("value", "other", "spare"))

    def load(self, *gates: int) -> list[Register]:
        """The sums of these gates, for two units in each."""
        b, pairs = self.b, [self.b.register(f"gate{gate}") for gate in gates]
        for gate, pair in zip(gates, pairs, strict=True):
            for register, pointer in zip((pair, self.spare), self.sums, strict=True):
                b.emit(dsp.LOAD_PAIR, register, Address(pointer, 2 * gate * self.units))
            b.emit(dsp.QADD16, pair, pair, self.spare)
        for pointer in self.sums:
            b.advance(pointer, 4)
        return pairs

    def _interpolate(self, value: Register) -> None:
        b, line = self.b, self.spare
        b.shift("asr", line, value, lstm.LINE_BITS)
        b.emit(thumb.LOAD_WORD, line, thumb.indexed(self.middle, line, 2))
        with b.scope():
            b.shift("asr", base := b.register("base"), value, 31)
            b.add(base, base, thumb.shifted(line, "lsl", lstm.LINE_BITS))
            b.shift("lsr", line, line, 16)
            b.emit(thumb.MULTIPLY_ADD, value, line, value, base)

    def sigmoid(self, value: Register) -> None:
        self._interpolate(value)
        self.b.emit(dsp.BIT_FIELD, value, value, _SIGMOID_BITS - ACTIVATION_FRACTION_BITS, ACTIVATION_FRACTION_BITS)

    def tanh(self, value: Register) -> None:
        """2 * sigmoid(2 * x) - 1, in the top half."""
        b = self.b
        b.shift("lsl", value, value, 1)
        b.saturate(value, value, _ARGUMENT_BITS)
        self._interpolate(value)
        b.shift("lsl", value, value, 32 - _SIGMOID_BITS)
        b.emit(thumb.SUBTRACT, value, value, 0x80008000)

    def halve(self, value: Register, right: int) -> None:
        """Both of the reference's roundings of a product, for a multiplier of 1/2 and a shift of `right` - 1."""
        b = self.b
        b.shift("asr", self.spare, value, 31)
        b.add(value, value, thumb.shifted(self.spare, "lsl", 1))
        b.add(value, value, (1 << right - 1) + 1)
        b.shift("asr", value, value, right)


def _cell(op: LstmCell, query: Query) -> Routine | None:
    if op.rescale.multipliers[0] != 2**30 or (shift := int(op.rescale.shifts[0])) not in _SHORT_SHIFTS:
        return None
    g = _Gates(query)
    b, value, other = g.b, g.value, g.other
    scale = b.holding("scale", lstm.GATE_SCALE)
    with b.sweep(g.cells, g.units // 2, 4, "cells_end"), b.scope():
        inputs, forgets, candidates = g.load(lstm.INPUT_GATE, lstm.FORGET_GATE, lstm.CELL_GATE)
        for lane in (0, 1):
            for register, gate, activate in (value, inputs, g.sigmoid), (other, candidates, g.tanh):
                b.emit(dsp.SMUL[lane, 0], register, gate, scale)
                activate(register)
            b.emit(dsp.SMUL[0, 1], value, value, other)
            g.halve(value, 1 - shift)
            if 1 - shift < ACTIVATION_FRACTION_BITS:
                b.saturate(value, value, 16)
            b.emit(dsp.SMUL[lane, 0], other, forgets, scale)
            g.sigmoid(other)
            b.emit(thumb.LOAD_ELEMENT[2], g.spare, Address(g.cells, step=2))
            b.emit(thumb.MULTIPLY, other, other, g.spare)
            g.halve(other, ACTIVATION_FRACTION_BITS)
            b.add(value, value, other)
            b.clamp(value, op.low, op.high)
            b.emit(thumb.STORE_ELEMENT[2], value, Address(g.output, step=2))
    return b.finish()


def _hidden(op: LstmHidden, query: Query) -> Routine | None:
    plan = high_word(Sums.between(op.rescale, -_LARGEST_PRODUCT, _LARGEST_PRODUCT), 0, 1)
    if op.tanh.right or plan is None:
        return None
    g, itemsize = _Gates(query), query.output.dtype.itemsize
    b, value, other = g.b, g.value, g.other
    scales = b.holding("scales", op.tanh.multiplier << 16 | lstm.GATE_SCALE)
    operands = {name: b.holding(name, int(plan.operands[name][0])) for name in plan.requantizer.operands}
    with b.sweep(g.cells, g.units // 2, 4, "cells_end"), b.scope():
        (outputs,) = g.load(lstm.OUTPUT_GATE)
        for lane in (0, 1):
            b.emit(thumb.LOAD_ELEMENT[2], other, Address(g.cells, step=2))
            b.emit(dsp.SMUL[lane, 0], value, outputs, scales)
            b.emit(dsp.SMUL[0, 1], other, other, scales)
            g.sigmoid(value)
            g.tanh(other)
            b.emit(dsp.SMUL[0, 1], value, value, other)
            plan.requantizer.emit(b, value, operands.__getitem__)
            b.emit(thumb.STORE_ELEMENT[itemsize], value, Address(g.output, step=itemsize))
    return b.finish()


@kernel(LstmCell, LstmHidden)
def gates(op: LstmCell | LstmHidden, query: Query) -> Iterator[Candidate]:
    units = query.output.shape[1]
    if units % 2 or 2 * lstm.OUTPUT_GATE * units not in thumb.OFFSETS:
        return
    if routine := _cell(op, query) if isinstance(op, LstmCell) else _hidden(op, query):
        yield lstm.by_routine("paired lstm", query, routine)
