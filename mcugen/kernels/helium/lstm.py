"""The gates of an LSTM step, four units at a time."""

from collections.abc import Iterator

from mcugen.asm.helium import WORD_LANES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.ir import INT16, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.helium.activation import Activations, line_table, scale_argument
from mcugen.kernels.helium.requantize import Requantizer, hold_clamp
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.activation16 import ARGUMENT_ONE
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS, GATE_FRACTION_BITS, LstmCell, LstmHidden
from mcugen.targets import Feature, Target

_INPUT_GATE, _FORGET_GATE, _CELL_GATE, _OUTPUT_GATE = range(4)
_LARGEST_PRODUCT = 1 << 2 * ACTIVATION_FRACTION_BITS


class _Update(Activations):
    """A routine (cells, recurrent, direct, output, lines) for one entry of the batch."""

    def __init__(self, node: Node, requantizer: Requantizer) -> None:
        self.units, self.itemsize = node.type.shape[1], node.type.dtype.itemsize
        b = Helium(f"{node.op.name} for {self.units} units.")
        self.cells, *self.sums = (b.argument(name, Kind.SOURCE) for name in ("cells", "recurrent", "direct"))
        self.output = b.argument("output", Kind.DESTINATION)
        super().__init__(b)
        self.gate_scale = b.scalar("gate_scale", ARGUMENT_ONE >> GATE_FRACTION_BITS)
        self.finish = requantizer.hold(b)
        self.first, self.second = b.vector("first"), b.vector("second")
        self._position = 0  # of the pointers to the sums, in bytes from the units' input gates

    def _seek(self, position: int) -> None:
        for pointer in self.sums:
            self.b.advance(pointer, position - self._position)
        self._position = position

    def gate(self, value: Var, number: int) -> Var:
        """The argument of a gate's activation."""
        b = self.b
        self._seek(2 * number * self.units)
        for vector, pointer in zip((value, self.spare), self.sums, strict=True):
            b.vload(vector, pointer, 4, 2)
        b.lanewise("vadd", value, value, self.spare)
        b.vshift("left_saturated", value, value, 16)
        b.vshift("right", value, value, 16)
        b.lanewise("vmul", value, value, self.gate_scale)
        return value

    def cell(self, value: Var) -> Var:
        self.b.vload(value, self.cells, 4, 2)
        self.b.advance(self.cells, 2 * WORD_LANES)
        return value

    def scaled_product(self, value: Var, other: Var) -> Var:
        self.b.lanewise("vmul", value, value, other)
        self.finish(value, self.spare)
        return value

    def store(self, value: Var) -> None:
        self.b.vstore(value, self.output, 4, self.itemsize)
        self.b.advance(self.output, WORD_LANES * self.itemsize)
        self._seek(2 * WORD_LANES)


def _next_cell(op: LstmCell, u: _Update) -> None:
    b = u.b
    one = b.scalar("one", 1)
    clamp = hold_clamp(b, op.low, op.high, INT16, 2)
    with b.over_lanes(u.units, 4, u.units):
        added = u.scaled_product(u.sigmoid(u.gate(u.first, _INPUT_GATE)), u.tanh(u.gate(u.second, _CELL_GATE)))
        kept = u.sigmoid(u.gate(u.second, _FORGET_GATE))
        b.lanewise("vmul", kept, kept, u.cell(u.spare))
        b.vshift("right_rounded", kept, kept, 1)
        b.divide(kept, ACTIVATION_FRACTION_BITS - 1, one)
        b.lanewise("vqadd", kept, kept, added, 2)
        clamp(kept)
        u.store(kept)


def _next_hidden(op: LstmHidden, u: _Update) -> None:
    b = u.b
    scale = b.scalar("cell_scale", op.tanh.multiplier)
    with b.over_lanes(u.units, 4, u.units):
        scale_argument(b, op.tanh, u.cell(u.second), scale)
        u.store(u.scaled_product(u.sigmoid(u.gate(u.first, _OUTPUT_GATE)), u.tanh(u.second)))


@kernel(LstmCell, LstmHidden, needs=Feature.HELIUM)
def gates(op: LstmCell | LstmHidden, node: Node, target: Target) -> Iterator[Candidate]:
    requantizer = Requantizer.of(op.rescale, 0, -_LARGEST_PRODUCT, _LARGEST_PRODUCT)
    if not requantizer or len(requantizer.operands) > 3:  # no more fit the registers
        return
    update = _Update(node, requantizer)
    if isinstance(op, LstmCell):
        _next_cell(op, update)
    else:
        _next_hidden(op, update)
    yield Candidate(
        f"helium lstm {'cell' if isinstance(op, LstmCell) else 'hidden'}",
        "helium/lstm",
        cycles=node.type.shape[0] * (update.b.call_cycles + 4),
        code_size=20 if node.type.shape[0] == 1 else 70,
        constants={"lines": line_table()},
        routines={"update": update.b},
        overlaps={0: Overlap(0)} if isinstance(op, LstmCell) else {},
    )
