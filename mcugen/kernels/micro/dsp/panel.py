"""Packs patches into the panel that the multiply reads.

For each tile and each quad of inputs, the panel has a word of two 16-bit lanes for each pixel, and then another for
each pixel. The weights are permuted to match, so a patch is read in whatever order is cheapest.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import dsp, thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.ir import Array, row_major_strides
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.loops import Axis
from mcugen.kernels.micro.dsp.multiply import PAIRED_OFFSETS, split_inputs
from mcugen.targets import Target

_MOST_STRAIGHT = 80  # inputs that are read without a loop, unless their runs are whole quads
_RUN = 4  # quads that are loaded together
_UNUSED = -1

# For each place of a quad: the input's offset in bytes, and its position in a filter.
Quad: TypeAlias = tuple[tuple[int, int], ...]


class Repeat(NamedTuple):
    axis: Axis  # with the strides of offsets and positions
    body: "Plan"


Plan: TypeAlias = tuple[tuple[Quad, ...] | Repeat, ...]


def _straight(axes: Sequence[Axis], itemsize: int, start: tuple[int, int] = (0, 0)) -> tuple[Quad, ...]:
    """Quads of neighbouring inputs, which take the fewest loads, and then the inputs that are left."""
    pending = [start]
    for length, (stride, step) in axes:
        pending = [(offset + i * stride, position + i * step) for offset, position in pending for i in range(length)]
    pending.sort()
    quads: list[Quad] = []
    rest: list[tuple[int, int]] = []
    while pending:
        if len(pending) >= 4 and pending[3][0] - pending[0][0] == 3 * itemsize:
            quads.append(tuple(pending[:4]))
            del pending[:4]
        else:
            rest.append(pending.pop(0))
    return (*quads, *(tuple(rest[first : first + 4]) for first in range(0, len(rest), 4)))


def _plan(axes: Sequence[Axis], itemsize: int, most_quads: int) -> Plan:
    count = math.prod(axis.length for axis in axes)
    if count <= (4 * most_quads if axes and axes[-1].length % 4 == 0 else _MOST_STRAIGHT):
        return (_straight(axes, itemsize),)
    if len(axes) > 1:
        return (Repeat(axes[0], _plan(axes[1:], itemsize, most_quads)),)
    strides, chunk = axes[0].strides, 4 * most_quads
    done = count - count % chunk
    body = (_straight([Axis(chunk, strides)], itemsize),)
    rest = _straight([Axis(count - done, strides)], itemsize, (done * strides[0], done * strides[1]))
    return Repeat(Axis(done // chunk, tuple(chunk * stride for stride in strides)), body), rest


def _positions(plan: Plan) -> list[int]:
    found: list[int] = []
    for part in plan:
        if isinstance(part, Repeat):
            inner, step = _positions(part.body), part.axis.strides[1]
            found += (at if at == _UNUSED else at + i * step for i in range(part.axis.length) for at in inner)
        else:
            found += (at for quad in part for at in [*(position for _, position in quad), *[_UNUSED] * (4 - len(quad))])
    return found


@dataclass(frozen=True)
class Reading:
    """The order in which a patch is read."""

    patches: Patches
    most_quads: int  # in straight code

    @cached_property
    def plan(self) -> Plan:
        nest = self.patches.nest(row_major_strides(self.patches.size))
        return _plan(nest.loops, self.patches.dtype.itemsize, self.most_quads)

    def arrange(self, matrix: Array) -> Array:
        """Weights by channel, quad and place."""
        return np.pad(matrix, ((0, 0), (0, 1)))[:, _positions(self.plan)].reshape(len(matrix), -1, 4)


@dataclass(frozen=True)
class Pack:
    target: Target
    reading: Reading
    is_paired: bool
    tile: int
    quads: int  # that the panel has room for
    by_tiles: bool  # it starts at a tile and packs whole ones
    is_single: bool  # one tile is all


@lru_cache(maxsize=1024)
def pack_routine(spec: Pack) -> Routine:
    """(input, panel[, count[, room]]). It counts tiles or pixels; `room` is the pixels that the first tile lacks."""
    return _Writer(spec).b.finish()


class _Writer:
    def __init__(self, spec: Pack) -> None:
        self.spec, self.patches = spec, spec.reading.patches
        paired = "x0 - 127 and x2 - 127, then all four with x0 and x2 XOR 127"
        summary = (
            f"Packs patches of {math.prod(self.patches.size)} inputs into tiles of {spec.tile}. Every four "
            f"inputs become two words: {paired if spec.is_paired else 'two inputs in each'}."
        )
        self.b = b = Dsp(spec.target, "pack", summary)
        self.source, self.panel = b.argument("input", Kind.INPUT), b.argument("panel", Kind.BUFFER)
        count = None if spec.is_single else b.argument("count")
        room = None if spec.by_tiles else b.argument("room")
        self.values = b.registers("value", _RUN)
        self.spare = b.register("spare")
        self.offsets = b.holding("offsets", PAIRED_OFFSETS) if spec.is_paired else None
        plan, tile_bytes, step = spec.reading.plan, 8 * spec.tile * spec.quads, self.patches.step
        with b.count_down(count, count) if count else nullcontext():
            if room:
                self._run(plan, self.patches.alignment, step, 4)
                b.add(room, room, -1)
                with b.when(room, "==", 0, 1 / spec.tile):
                    b.add(self.panel, self.panel, tile_bytes - 4 * spec.tile)
                    b.move(room, spec.tile)
            elif spec.quads <= _RUN and not isinstance(quads := plan[0], Repeat):
                moves = [
                    ([at + pixel * step for at, _ in quad], 8 * spec.tile * index + 4 * pixel)
                    for pixel in range(spec.tile)
                    for index, quad in enumerate(quads)
                ]
                reading, writing = Cursor(b, self.source), Cursor(b, self.panel)
                self._move(moves, self.patches.alignment, reading, writing)
                reading.move_to(spec.tile * step * bool(count))
                writing.move_to(tile_bytes * bool(count))
            elif spec.tile > 1:
                with b.repeat("pixels", spec.tile):
                    self._run(plan, self.patches.alignment, step, 4)
                b.advance(self.panel, (tile_bytes - 4 * spec.tile) * bool(count))
            else:
                self._run(plan, self.patches.alignment, step * bool(count), tile_bytes * bool(count))

    def _run(self, plan: Plan, alignment: int, source_step: int, panel_step: int, depth: int = 0) -> None:
        b, quad_bytes, done = self.b, 8 * self.spec.tile, 0
        reading, writing = Cursor(b, self.source), Cursor(b, self.panel)
        for part in plan:
            if isinstance(part, Repeat):
                (length, (stride, _)), size = part.axis, len(_positions(part.body)) // 4 * quad_bytes
                with b.repeat(f"rounds{depth}", length):
                    self._run(part.body, math.gcd(alignment, stride), stride, size, depth + 1)
                reading.moved(length * stride)
                writing.moved(done := length * size)
            else:
                moves = [([at for at, _ in quad], done + index * quad_bytes) for index, quad in enumerate(part)]
                self._move(moves, alignment, reading, writing)
        reading.move_to(source_step)
        writing.move_to(panel_step)

    def _move(self, moves: list[tuple[list[int], int]], alignment: int, reading: Cursor, writing: Cursor) -> None:
        """Each move is the offsets of a quad's inputs, and its place in the panel."""
        b, second, is_narrow = self.b, 4 * self.spec.tile, self.patches.dtype.itemsize == 1
        if not is_narrow:
            moves = [
                (offsets[half : half + 2] or offsets[:1], place + half // 2 * second)
                for offsets, place in moves
                for half in (0, 2)
            ]
        load = self._load_bytes if is_narrow else self._load_pair
        for first in range(0, len(moves), _RUN):
            run = list(zip(self.values, moves[first:], strict=False))
            for value, (offsets, _) in run:
                load(value, offsets, alignment, reading)
            for value, (_, place) in run:
                if is_narrow:
                    split_inputs(b, self.spare, value, self.offsets)
                    b.emit(thumb.STORE_WORD, self.spare, writing.at(place))
                b.emit(thumb.STORE_WORD, value, writing.at(place + second * is_narrow))

    def _load_bytes(self, value: Register, offsets: list[int], alignment: int, reading: Cursor) -> None:
        b = self.b
        if len(offsets) == 4 and offsets[3] - offsets[0] == 3:
            stall = _misalignment(offsets[0], alignment)
            b.emit(thumb.LOAD_UNALIGNED if stall else thumb.LOAD_WORD, value, reading.at(offsets[0]), stall=stall)
            return
        with b.scope():
            parts = [value, self.spare, *b.registers("byte", min(b.spare(), 2))]
            b.emit(thumb.LOAD_BYTE, value, reading.at(offsets[0]))
            for first in range(1, len(offsets), len(parts) - 1):
                run = list(zip(parts[1:], range(first, len(offsets)), strict=False))
                for part, index in run:
                    b.emit(thumb.LOAD_BYTE, part, reading.at(offsets[index]))
                for part, index in run:
                    b.emit(thumb.OR, value, value, thumb.shifted(part, "lsl", 8 * index))

    def _load_pair(self, value: Register, offsets: list[int], alignment: int, reading: Cursor) -> None:
        b = self.b
        if offsets[-1] - offsets[0] == 2:
            stall = min(_misalignment(offsets[0], alignment), 1)
            b.emit(dsp.LOAD_UNALIGNED_PAIR if stall else dsp.LOAD_PAIR, value, reading.at(offsets[0]), stall=stall)
            return
        for part, offset in zip((value, self.spare), offsets, strict=False):
            b.emit(thumb.LOAD_ELEMENT[2], part, reading.at(offset))
        if len(offsets) > 1:
            b.emit(dsp.JOIN_LANES, value, value, self.spare)


def _misalignment(offset: int, alignment: int) -> float:
    """The cycles that a word there loses on average: two at an odd address, and one off a word."""
    addresses = range(offset % alignment, 4, alignment)
    return sum(2 if address % 2 else address // 2 for address in addresses) / len(addresses)
