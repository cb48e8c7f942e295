"""Sigmoid and tanh with int16 results, alone and in an LSTM's gates, from the portable LSTM's table of lines."""

from collections.abc import Iterator

from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa.helium import WIDEN, WORD_LANES, Helium, Vectors
from mcugen.ir import INT16, INT32, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.micro.helium.elementwise import lane_by_lane
from mcugen.kernels.portable import lstm
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.vector import in_lanes, requantize_lanes
from mcugen.ops.activation16 import Activation16, Sigmoid16
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS, LstmCell, LstmHidden

_LAST_ARGUMENT = (255 << lstm.LINE_BITS) - 1  # the sigmoid is constant from here on
_LARGEST_PRODUCT = 1 << 2 * ACTIVATION_FRACTION_BITS


def _activate(b: Helium, value: Register, spare: Register, lines: Vectors, *, tanh: bool = False) -> Register:
    """The sigmoid of up to `_LAST_ARGUMENT`. Or tanh, as 2 * sigmoid(2 * x) - 1, where 2 * x saturates to 18 bits."""
    if tanh:
        b.update("vshr", b.update("vqshl", value, 15), 14)
    lines.offsets, lines.scale = b.lanewise("vshr", spare, value, lstm.LINE_BITS), 4
    line = lines.load(b.vector("line"))
    b.update("vmul", b.lanewise("vshr", spare, line, 16), value)
    b.lanewise("vqdmlah", spare, value, b.constant("one", 1))  # takes 1 where the argument is negative
    b.lanewise("vmla", spare, line, b.constant("line_scale", 1 << lstm.LINE_BITS))
    b.lanewise("vshl", value, spare, 7)  # the sigmoid, with 32 fraction bits
    b.free(line)
    if tanh:
        return b.update("vshr", b.update("vsub", value, b.constant("half", 0x80008000)), 31 - ACTIVATION_FRACTION_BITS)
    return b.update("vshr_unsigned", value, 32 - ACTIVATION_FRACTION_BITS)


def _argument(b: Helium, op: Activation16, value: Register) -> Register:
    b.update("vmul", value, b.constant("argument_scale", op.multiplier))
    return b.update("vrshr", value, op.right) if op.right else value


@kernel(Activation16)
def activation(op: Activation16, query: Query) -> Iterator[Candidate]:
    def compute(b: Helium, value: Register, spare: Register, lines: Vectors) -> Register:
        bounds = (-_LAST_ARGUMENT, _LAST_ARGUMENT) if isinstance(op, Sigmoid16) else limits(INT32)
        b.limit(_argument(b, op, value), bounds, limits(INT32))
        return _activate(b, value, spare, lines, tanh=not isinstance(op, Sigmoid16))

    yield lane_by_lane(query, compute, lstm.middle_line)


@kernel(LstmCell, LstmHidden)
def gates(op: LstmCell | LstmHidden, query: Query) -> Iterator[Candidate]:
    plan, units = in_lanes(Sums.between(op.rescale, -_LARGEST_PRODUCT, _LARGEST_PRODUCT)), query.output.shape[1]
    if not plan or len(plan.operands) > 3:  # no more fit the registers
        return
    b = Helium(query.target, "gates", f"{op.name} for {units} units, four at a time.")
    cells, recurrent, direct = map(b.pointer, ("cells", "recurrent", "direct"))
    output, lines = b.pointer("output", Kind.BUFFER), b.pointer("lines", Kind.CONSTANT)
    first, second, spare = map(b.vector, ("first", "second", "spare"))

    def gate(value: Register, number: int) -> Register:
        offset = number * units * INT16.itemsize
        b.emit(WIDEN, b.update("vqadd", recurrent.load(value, offset, 4, 2), direct.load(spare, offset, 4, 2), 2))
        b.update("vmul", value, b.constant("gate_scale", lstm.GATE_SCALE))
        return _activate(b, value, spare, lines, tanh=number == lstm.CELL_GATE)

    with b.over_lanes(units, 4):
        if isinstance(op, LstmCell):
            b.update("vmul", gate(first, lstm.INPUT_GATE), gate(second, lstm.CELL_GATE))
            requantize_lanes(b, plan, first)
            b.update("vmul", gate(second, lstm.FORGET_GATE), cells.load(spare, 0, 4, 2))
            b.update("vqadd", first, b.divide(b.update("vrshr", second, 1), ACTIVATION_FRACTION_BITS - 1), 2)
            b.limit(first, (op.low, op.high), limits(INT16), 2)
        else:
            _activate(b, _argument(b, op.tanh, cells.load(second, 0, 4, 2)), b.vector("index"), lines, tanh=True)
            requantize_lanes(b, plan, b.update("vmul", gate(first, lstm.OUTPUT_GATE), second))
        output.store(first, 0, 4, query.output.dtype.itemsize)
        output.step(WORD_LANES * query.output.dtype.itemsize)
        for cursor in cells, recurrent, direct:
            cursor.step(WORD_LANES * INT16.itemsize)
    yield lstm.by_routine("helium lstm", query, b.finish())
