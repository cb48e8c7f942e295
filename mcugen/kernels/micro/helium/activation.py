"""Sigmoid and tanh with int16 results, alone and in an LSTM's gates, from the portable LSTM's table of lines."""

from collections.abc import Iterator

from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa.helium import WORD_LANES, Helium, Vectors
from mcugen.ir import INT16, INT32, Array, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.micro.helium.elementwise import Compute, lane_by_lane
from mcugen.kernels.portable import lstm
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums, word_bytes
from mcugen.kernels.requantize.vector import hold, hold_clamp, in_lanes
from mcugen.ops.activation16 import Activation16, Sigmoid16
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS, LstmCell, LstmHidden

_LINE_BITS = 9  # of an argument, within one line
_LAST_ARGUMENT = (255 << _LINE_BITS) - 1  # the sigmoid is constant from here on
_LARGEST_PRODUCT = 1 << 2 * ACTIVATION_FRACTION_BITS


def _line_table() -> Array:
    return word_bytes(lstm.sigmoid_lines()).ravel()


class _Activations:
    """Adds the argument `lines` to a routine. Each function works in place, and overwrites `spare`."""

    def __init__(self, b: Helium) -> None:
        self.b, self.lines = b, b.argument("lines", Kind.CONSTANT)
        b.advance(self.lines, lstm.sigmoid_lines().nbytes // 2)
        self.one, self.line_scale = b.holding("one", 1), b.holding("line_scale", 1 << _LINE_BITS)
        self.half, self.line = b.holding("half", 0x80008000), b.vector("line")

    def _interpolate(self, value: Register, spare: Register) -> None:
        """From an argument to its sigmoid, with 32 fraction bits."""
        b, line = self.b, self.line
        b.lanewise("vshr", spare, value, _LINE_BITS)
        Vectors(b, self.lines, spare, 4).load(line)
        b.lanewise("vshr", spare, line, 16)
        b.lanewise("vmul", spare, spare, value)
        b.lanewise("vqdmlah", spare, value, self.one)  # takes 1 where the argument is negative
        b.lanewise("vmla", spare, line, self.line_scale)
        b.lanewise("vshl", value, spare, 7)

    def sigmoid(self, value: Register, spare: Register) -> Register:
        """The argument's size must be `_LAST_ARGUMENT` at most."""
        self._interpolate(value, spare)
        return self.b.lanewise("vshr_unsigned", value, value, 32 - ACTIVATION_FRACTION_BITS)

    def tanh(self, value: Register, spare: Register) -> Register:
        """2 * sigmoid(2 * x) - 1, where 2 * x saturates to the table's 18 bits."""
        self.b.lanewise("vqshl", value, value, 15)
        self._interpolate(self.b.lanewise("vshr", value, value, 14), spare)
        self.b.lanewise("vsub", value, value, self.half)
        return self.b.lanewise("vshr", value, value, 31 - ACTIVATION_FRACTION_BITS)

    def argument(self, op: Activation16, value: Register, multiplier: Register) -> Register:
        self.b.lanewise("vmul", value, value, multiplier)
        return self.b.lanewise("vrshr", value, value, op.right) if op.right else value


@kernel(Activation16)
def activation(op: Activation16, query: Query) -> Iterator[Candidate]:
    def prepare(b: Helium) -> Compute:
        f, multiplier = _Activations(b), b.holding("multiplier", op.multiplier)
        if not isinstance(op, Sigmoid16):
            return lambda value, spare: f.tanh(f.argument(op, value, multiplier), spare)
        clamp = hold_clamp(b, (-_LAST_ARGUMENT, _LAST_ARGUMENT), limits(INT32), 4)
        return lambda value, spare: f.sigmoid(clamp(f.argument(op, value, multiplier)), spare)

    yield lane_by_lane(query, 4, prepare, _line_table())


@kernel(LstmCell, LstmHidden)
def gates(op: LstmCell | LstmHidden, query: Query) -> Iterator[Candidate]:
    plan, units = in_lanes(Sums.between(op.rescale, -_LARGEST_PRODUCT, _LARGEST_PRODUCT)), query.output.shape[1]
    if not plan or len(plan.operands) > 3:  # no more fit the registers
        return
    b = Helium(query.target, "gates", f"{op.name} for {units} units, four at a time.")
    cells, *sums = (Vectors(b, b.argument(name, Kind.INPUT)) for name in ("cells", "recurrent", "direct"))
    output, f = Vectors(b, b.argument("output", Kind.BUFFER)), _Activations(b)
    gate_scale, finish = b.holding("gate_scale", lstm.GATE_SCALE), hold(b, plan)
    cell_scale = f.one if isinstance(op, LstmCell) else b.holding("cell_scale", op.tanh.multiplier)
    clamp = hold_clamp(b, (op.low, op.high) if isinstance(op, LstmCell) else limits(INT16), limits(INT16), 2)
    first, second, spare = map(b.vector, ("first", "second", "spare"))
    other = b.vector("other_spare") if b.spare(b.INSTRUCTION_SET.vectors) else spare

    def gate(value: Register, number: int, spare: Register) -> tuple[Register, Register]:
        """The argument of its activation, and the spare."""
        a, c = (
            cursor.load(vector, 2 * number * units, 4, 2) for cursor, vector in zip(sums, (value, spare), strict=True)
        )
        b.lanewise("vqadd", value, a, c, 2)
        return b.lanewise("vmul", value, b.widen(value), gate_scale), spare

    with b.over_lanes(units, 4):
        if isinstance(op, LstmCell):
            f.sigmoid(*gate(first, lstm.INPUT_GATE, spare))
            finish(b.lanewise("vmul", first, first, f.tanh(*gate(second, lstm.CELL_GATE, other))), other)
            b.lanewise("vmul", second, f.sigmoid(*gate(second, lstm.FORGET_GATE, spare)), cells.load(other, 0, 4, 2))
            b.divide(b.lanewise("vrshr", second, second, 1), ACTIVATION_FRACTION_BITS - 1, f.one)
            clamp(b.lanewise("vqadd", first, first, second, 2))
        else:
            f.sigmoid(*gate(first, lstm.OUTPUT_GATE, spare))
            f.tanh(f.argument(op.tanh, cells.load(second, 0, 4, 2), cell_scale), other)
            finish(b.lanewise("vmul", first, first, second), spare)
        output.store(first, 0, 4, query.output.dtype.itemsize)
        output.step(WORD_LANES * query.output.dtype.itemsize)
        for cursor in cells, *sums:
            cursor.step(WORD_LANES * INT16.itemsize)
    routine, table = b.finish(), _line_table()
    yield lstm.entry_by_entry(
        "helium lstm", query, lambda c, operands: c.call(routine, *operands, c.constant("lines", table))
    )
