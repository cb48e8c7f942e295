"""The gates of an LSTM step."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import ints
from mcugen.ir import INT16, Array, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import word_bytes
from mcugen.kernels.requantize.plain import clamp, multiply, wrapping
from mcugen.memory import Overlap
from mcugen.ops.activation16 import ARGUMENT_ONE, SIGMOID_TABLE
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS, GATE_FRACTION_BITS, LstmCell, LstmHidden

INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE = range(4)
GATE_SCALE = ARGUMENT_ONE >> GATE_FRACTION_BITS
LINE_BITS = 9  # of an argument, within one line


@cache
def sigmoid_lines() -> Array:
    """The sigmoid as 512 lines, for arguments of either sign, so that one load replaces the interpolation.

    Line n - 256 is for the arguments from (n - 256) * 512 on. Its word holds the slope in the high half, and in the
    low half its value at argument 0, plus 1 for rounding. Only the low 16 bits of that value matter.
    """
    upper = ints(np.append(SIGMOID_TABLE, SIGMOID_TABLE[-1]))
    knots = np.concatenate([65536 - upper[:0:-1], upper])
    slopes = np.diff(knots)
    return np.asarray(slopes << 16 | (knots[:-1] - np.arange(-256, 256) * slopes + 1) & 0xFFFF, np.uint32)


def _entry_by_entry(name: str, query: Query, body: Callable[[Function, list[Pointer]], None]) -> Candidate:
    """The body gets the cells, both sets of gate sums and the output of one entry in the batch."""
    batch, units = query.output.shape

    def write(c: Function) -> None:
        with c.loop("n", batch) as n:
            operands = zip((*c.inputs, c.output), (1, 4, 4, 1), strict=True)
            body(c, [start + n * units * gates for start, gates in operands])

    is_cell = isinstance(query.op, LstmCell)
    return Candidate(f"{name} {'cell' if is_cell else 'hidden'}", query, write, {0: Overlap(0)} if is_cell else {})


def middle_line(c: Function) -> Pointer:
    """In the table that routines read."""
    return c.constant("lines", word_bytes(sigmoid_lines()).ravel()) + sigmoid_lines().nbytes // 2


def by_routine(name: str, query: Query, routine: Routine) -> Candidate:
    return _entry_by_entry(name, query, lambda c, operands: c.call(routine, *operands, middle_line(c)))


def _scaled(c: Function, product: Value, multiplier: int, shift: int) -> Value:
    """Of two 16-bit values."""
    if not -30 < shift < -1:
        return multiply(c, product, multiplier, shift)
    if multiplier == 2**30:
        reach = 2 ** (29 + shift)
        return e.within(e.call("mg_shift_product", product, 1 - shift, operations=4), -reach, reach)
    return e.call("mg_scale_product", product, multiplier, -shift, operations=6, long_multiplies=1)


@kernel(LstmCell, LstmHidden)
def gates(op: LstmCell | LstmHidden, query: Query) -> Iterator[Candidate]:
    units, rescale = query.output.shape[1], op.rescale

    def body(c: Function, operands: list[Pointer]) -> None:
        cells, recurrent, direct, output = operands
        middle = c.pointer("middle", c.constant("lines", sigmoid_lines()) + len(sigmoid_lines()) // 2)

        def activate(name: str, function: str, argument: Value) -> Value:
            return c.let(name, e.call(f"mg_gate_{function}", middle.address, argument, operations=9, fetched=8))

        with c.loop("i", units) as i:

            def gate(number: int) -> Value:
                return clamp(c, recurrent[i + number * units] + direct[i + number * units], *limits(INT16)) * GATE_SCALE

            if isinstance(op, LstmCell):
                admitted = activate("input_gate", "sigmoid", gate(INPUT_GATE))
                added = admitted * activate("cell_gate", "tanh", gate(CELL_GATE))
                kept = activate("forget_gate", "sigmoid", gate(FORGET_GATE)) * cells[i]
                kept = c.let("kept", _scaled(c, kept, 2**30, 1 - ACTIVATION_FRACTION_BITS))
                added = c.let("added", clamp(c, _scaled(c, added, *rescale.scale), *limits(INT16)))
                result = clamp(c, kept + added, op.low, op.high)
            else:
                argument = (cells[i] * op.tanh.multiplier + (1 << op.tanh.right >> 1)) >> op.tanh.right
                product = activate("output_gate", "sigmoid", gate(OUTPUT_GATE)) * activate("squashed", "tanh", argument)
                scaled = wrapping(_scaled(c, product, *rescale.scale), "+", rescale.zero_point)
                result = clamp(c, scaled, rescale.low, rescale.high)
            c.assign(output[i], e.cast(output.dtype, result))

    yield _entry_by_entry("lstm", query, body)
