"""How each operator carries the time axis: which input rows a result row reads, and how to compute only some rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from mcugen.ir import Array, Node, Op, put
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.expression import FloatExpression
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Concat, Pad, Reshape, Slice, Take, Transpose
from mcugen.ops.pool import FloatPool2D, Pool2D
from mcugen.ops.reduce import Reduce, RunningSum
from mcugen.ops.vectors import VectorOp
from mcugen.ops.window import WindowOp, reads_image

Rows: TypeAlias = Array  # ascending indices along a time axis

_MOST_PIECES = 3  # of one convolution or pool: both ends of the window, and one to spare
READS_ALL = "each of its results reads the whole window"


class NeedsWholeWindowError(Exception):
    """The time axis ends at a node. The text says why."""


@dataclass(frozen=True, eq=False)
class Piece:
    """`op` gives these rows of a node, from these rows of its operands. An operand's rows are None for all of it."""

    op: Op
    rows: Rows
    reads: tuple[tuple[Node, Rows | None], ...]

    @property
    def is_constant(self) -> bool:
        """It reads only padding."""
        return any(rows is not None and not rows.size for _, rows in self.reads)


class Rule:
    """The plain case: a result row reads the same row of each operand, but for those that it broadcasts."""

    stride = Fraction(1)  # input rows for each result row

    def __init__(self, node: Node, source_axis: int, axis: int) -> None:
        self.node, self.source_axis, self.axis = node, source_axis, axis
        self.length = node.type.shape[axis]

    def taps(self, operand: int) -> Array | None:
        """For each result row, the rows that it reads. Any outside the operand is padding. None for a broadcast."""
        return np.arange(self.length)[:, None] if self._source_length(operand) == self.length else None

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        """Together they give at least these rows."""
        reads = ((x, rows if self._source_length(i) == self.length else None) for i, x in enumerate(self.node.inputs))
        yield Piece(self.node.op, rows, tuple(reads))

    def _source_length(self, operand: int = 0) -> int:
        return self.node.inputs[operand].type.shape[self.source_axis]

    def _from_positions(self, op: Op, rows: Rows, positions: Rows) -> Piece:
        inside = positions[(positions >= 0) & (positions < self._source_length())]
        return Piece(op, rows, ((self.node.inputs[0], inside),))

    def _padding(self, positions: Rows) -> tuple[int, int]:
        return int(np.sum(positions < 0)), int(np.sum(positions >= self._source_length()))


class _Slicing(Rule):
    def __init__(self, node: Node, op: Slice, axis: int) -> None:
        super().__init__(node, axis, axis)
        if op.step[axis] < 1 < self.length:
            raise NeedsWholeWindowError("it reverses or repeats entries in time")
        self.op, self.stride = op, Fraction(max(op.step[axis], 1))

    def taps(self, operand: int) -> Array:
        return self.op.start[self.axis] + self.op.step[self.axis] * np.arange(self.length)[:, None]

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        op, axis = self.op, self.axis
        rest = Slice(put(op.start, axis, 0), put(op.step, axis, 1), put(op.shape, axis, len(rows)))
        yield self._from_positions(rest, rows, self.taps(0)[rows, 0])


class _Padding(Rule):
    def __init__(self, node: Node, op: Pad, axis: int) -> None:
        super().__init__(node, axis, axis)
        self.op = op

    def taps(self, operand: int) -> Array:
        return np.arange(self.length)[:, None] - self.op.before[self.axis]

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        op, positions = self.op, self.taps(0)[rows, 0]
        before, after = self._padding(positions)
        op = replace(op, before=put(op.before, self.axis, before), after=put(op.after, self.axis, after))
        yield self._from_positions(op, rows, positions)


class _Joining(Rule):
    """A concatenation along time."""

    def taps(self, operand: int) -> Array:
        return np.arange(self.length)[:, None] - sum(map(self._source_length, range(operand)))

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        for operand, source in enumerate(self.node.inputs):
            positions = self.taps(operand)[rows, 0]
            inside = (positions >= 0) & (positions < self._source_length(operand))
            if inside.any():
                same = Reshape(put(source.type.shape, self.axis, int(inside.sum())))
                yield Piece(same, rows[inside], ((source, positions[inside]),))


class _Reshaping(Rule):
    """Time goes to the first long axis that has as many elements outside it. Rows may split or merge."""

    def __init__(self, node: Node, source_axis: int) -> None:
        old, new = node.inputs[0].type.shape, node.type.shape
        outer = math.prod(old[:source_axis])
        axes = [axis for axis, size in enumerate(new) if size > 1 and math.prod(new[:axis]) == outer]
        if not axes:
            raise NeedsWholeWindowError("it merges time into the axes before it")
        super().__init__(node, source_axis, axes[0])
        self.stride = Fraction(old[source_axis], self.length)

    def taps(self, operand: int) -> Array:
        old, new = self.stride.as_integer_ratio()
        starts = np.arange(self.length)[:, None] * old
        return np.asarray(np.minimum(starts // new + np.arange(old // new + 2), (starts + old - 1) // new))

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        old, new = self.stride.as_integer_ratio()
        groups = np.unique(rows // new)[:, None]
        rows, positions = ((groups * size + np.arange(size)).ravel() for size in (new, old))
        yield self._from_positions(Reshape(put(self.node.type.shape, self.axis, len(rows))), rows, positions)


class _Windowing(Rule):
    """A convolution or pool whose window moves along time."""

    def __init__(self, node: Node, op: WindowOp, letter: str) -> None:
        super().__init__(node, op.input_layout.index(letter), op.output_layout.index(letter))
        self.op, self.side = op, "HW".index(letter)
        self.stride = Fraction(op.window.stride[self.side])

    def taps(self, operand: int) -> Array:
        return self._taps(np.arange(self.length))

    def _taps(self, rows: Rows) -> Array:
        window, side = self.op.window, self.side
        offsets = np.arange(window.size[side]) * window.dilation[side] - window.before[side]
        return np.asarray(rows[:, None] * window.stride[side] + offsets)

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        gaps = np.diff(rows)
        if self.op.window.size[self.side] == 1:
            yield self._piece(rows)
            return
        widest = np.argsort(-gaps, kind="stable")[: _MOST_PIECES - 1]
        cuts = sorted(index + 1 for index in widest if gaps[index] > gaps.min())
        for part in np.split(rows, cuts):
            yield self._piece(np.arange(part[0], part[-1] + 1, np.gcd.reduce(np.diff(part)) or 1))

    def _piece(self, rows: Rows) -> Piece:
        taps = self._taps(rows)
        positions = np.unique(taps)
        if len(rows) == self.length and 2 * len(positions) > self._source_length():
            return self._from_positions(self.op, rows, np.arange(self._source_length()))
        # The rows that it skips are left out, where the taps stay evenly spaced without them.
        if (spacing := _spacing(np.searchsorted(positions, taps))) is None:
            positions = np.arange(positions[0], positions[-1] + 1)
            spacing = _spacing(taps - positions[0])
        assert spacing
        window, side = self.op.window, self.side
        before, after = self._padding(positions)
        window = replace(
            window,
            stride=put(window.stride, side, spacing[0]),
            dilation=put(window.dilation, side, spacing[1]),
            before=put(window.before, side, before),
            after=put(window.after, side, after),
        )
        return self._from_positions(replace(self.op, window=window), rows, positions)


def _spacing(taps: Array) -> tuple[int, int] | None:
    """The stride and the dilation that give these taps."""
    strides, dilations = (np.unique(np.diff(taps, axis=axis)).tolist() or [1] for axis in (0, 1))
    return (strides[0], dilations[0]) if len(strides) == len(dilations) == 1 else None


def find_rule(node: Node, axes: Mapping[Node, int]) -> Rule:
    """`axes` has the time axis of each operand that moves with the window."""
    op, (axis, *others) = node.op, set(axes.values())
    if others:
        raise NeedsWholeWindowError("its operands have time on different axes")
    if isinstance(op, Reshape):
        return _Reshaping(node, axis)
    if isinstance(op, Slice):
        return _Slicing(node, op, axis)
    if isinstance(op, Pad):
        return _Padding(node, op, axis)
    if isinstance(op, Concat) and op.axis == axis:
        return _Joining(node, axis, axis)
    if reads_image(op) and op.input_layout[axis] in "HW":
        return _Windowing(node, op, op.input_layout[axis])
    return Rule(node, axis, _axis_after(node, axis))


def _axis_after(node: Node, axis: int) -> int:
    """For an operator that must treat each row alike and alone."""
    last = node.inputs[0].type.rank - 1
    match op := node.op:
        case Elementwise() | Concat():
            return axis
        case Transpose():
            return op.perm.index(axis)
        case Linear(is_dense=True):
            mixes = axis == last
        case WindowOp():
            letter = op.input_layout[axis]
            mixes = letter == "C" and (bool(op.output_blocks) or not isinstance(op, Pool2D | FloatPool2D))
            axis = op.output_layout.index(letter)
        case VectorOp():
            reading, writing = op.perms(last + 1)
            mixes, axis = reading[last] == axis, writing.index(reading.index(axis))
        case Reduce():
            mixes = axis in op.axes
        case FloatExpression():
            mixes = op.reduction is not None and axis in op.reduction.axes
        case Take() | RunningSum():
            mixes = axis == op.axis
        case _:
            raise NeedsWholeWindowError(f"the time axis is not followed through {op.name}")
    if mixes:
        raise NeedsWholeWindowError(READS_ALL)
    return axis
