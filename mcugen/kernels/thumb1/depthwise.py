"""Depthwise convolution, read in place. A block of neighbouring outputs shares each input that it loads.

Inputs lose their zero point as they are loaded, so padding is simply left out: rows at run time, and columns by
giving each kind of block a routine of its own.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1 import Thumb1
from mcugen.asm.thumb1_base import LONGEST_LOOP_BYTES
from mcugen.ir import Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.kernels.thumb1.core import builder_for, can_filter
from mcugen.kernels.thumb1.finish import Finish, Parameters, filter_finishes, word_bytes
from mcugen.memory import Overlap
from mcugen.ops.linear import Conv2D, Filters
from mcugen.targets import Feature, Target

# For each output of a block: each tap that misses the padding, and its column counted from the block's first one.
Block: TypeAlias = tuple[tuple[tuple[int, int], ...], ...]

_WEIGHTS_AT_ONCE = 3
_WIDEST_BLOCK = 5  # sums lie in the high registers
_MOST_BLOCK_TAPS = 80  # keeps a routine within the reach of a branch
_MOST_KINDS = 8  # the template names each


def _taps(g: Geometry, x: int) -> list[tuple[int, int]]:
    """The taps in a row of the window that miss the padding, each with its column in the input."""
    start, step = x * g.window.stride[1] - g.window.before[1], g.window.dilation[1]
    places = ((tap, start + tap * step) for tap in range(g.window.size[1]))
    return [(tap, place) for tap, place in places if 0 <= place < g.input.size.w]


@dataclass(frozen=True)
class Run:
    """Blocks of one kind, side by side."""

    block: Block
    count: int
    first_input: int  # columns
    first_output: int


@dataclass(frozen=True)
class _Sweep:
    """One way to cut the output's rows into blocks."""

    g: Geometry
    is_transposed: bool
    width: int
    runs: tuple[Run, ...]

    @staticmethod
    def of(g: Geometry, is_transposed: bool, width: int) -> "_Sweep | None":
        if not g.always_reads:
            return None
        columns = [_taps(g, x) for x in range(g.output.size.w)]
        blocks = []
        for x in range(0, len(columns), width):
            outputs = columns[x : x + width]
            first = min(taps[0][1] for taps in outputs)
            blocks.append((tuple(tuple((tap, place - first) for tap, place in taps) for taps in outputs), first, x))
        groups = [list(group) for _, group in groupby(blocks, key=lambda block: block[0])]
        runs = tuple(Run(group[0][0], len(group), *group[0][1:]) for group in groups)
        return _Sweep(g, is_transposed, width, runs) if len(runs) <= _MOST_KINDS else None

    @property
    def row_bytes(self) -> int:
        """Of a filter. Longer rows are padded to whole words, and loaded as such."""
        columns = self.g.window.size[1]
        return columns if columns < _WEIGHTS_AT_ONCE else -(-columns // 4) * 4

    @property
    def filter_bytes(self) -> int:
        return -(-self.g.window.size[0] * self.row_bytes // 4) * 4

    def pack(self, filters: Filters, finish: Finish) -> Array:
        """A channel's record is its bias, its weights and its finish's words."""
        rows, columns = self.g.window.size
        weights = np.zeros((filters.count, self.filter_bytes), np.int8)
        places = np.arange(rows)[:, None] * self.row_bytes + np.arange(columns)
        weights[:, (places.T if self.is_transposed else places).ravel()] = filters.matrix
        bias = word_bytes((filters.bias - finish.origin)[:, None])
        return np.hstack([bias, weights.view(np.uint8), finish.table(filters.count)])


def _widths(g: Geometry) -> list[int]:
    """A wide block for speed and a narrow one for size, each as narrow as it can be without more blocks in a row."""
    columns, widest = g.output.size.w, min(_WIDEST_BLOCK, _MOST_BLOCK_TAPS // g.window.size[1])
    blocks = (math.ceil(columns / width) for width in (widest, min(widest, 2)) if width)
    return sorted({math.ceil(columns / count) for count in blocks}, reverse=True)


def _sweeps(op: Conv2D, node: Node) -> list[_Sweep]:
    if op.filters.weights.shape[3] > 1 or op.groups == 1 or not can_filter(op, node):
        return []
    g = Geometry.of(node)
    views = [(g, False)]
    if g.output.size.w == 1 or _WIDEST_BLOCK * g.window.size[1] > _MOST_BLOCK_TAPS:
        views.append((g.transposed(), True))
    sweeps = (_Sweep.of(view, is_transposed, width) for view, is_transposed in views for width in _widths(view))
    return [sweep for sweep in sweeps if sweep]


def can_slide(op: Conv2D, node: Node) -> bool:
    return bool(_sweeps(op, node))


class _BlockRoutine:
    """One block, for all channels. Its arguments say which rows of the filters to use, in bytes."""

    def __init__(self, builder: type[Thumb1], sweep: _Sweep, block: Block, filters: Filters, finish: Finish) -> None:
        self.code = code = builder(f"Computes {len(block)} neighbouring outputs of each of {filters.count} channels.")
        self.sweep, self.block, self.zero_point = sweep, block, filters.input_zero_point
        g = sweep.g
        self.source, self.weights = code.argument("input", Kind.SOURCE), code.argument("weights", Kind.SOURCE)
        output = code.argument("output", Kind.DESTINATION)
        self.rows = [code.argument(name) for name in ("skipped", "used", "rest")] if g.clips(0) else []
        output, *self.rows = (code.park(argument, code.slot) for argument in (output, *self.rows))
        shared = finish.share(code)
        record_bytes, multiplier = 4 + sweep.filter_bytes + finish.channel_bytes, filters.count // g.input.size.c
        with code.times(g.input.size.c, self.weights, multiplier * record_bytes, code.slot):
            with code.times(multiplier, self.weights, record_bytes, code.slot), code.scope():
                sums = self._sums()
                target, value = code.low("target", Kind.DESTINATION), code.low("value")
                code.move(target, output)
                code.offset(output, target, g.output.stride.c * finish.width)
                code.move(value, sums[0])
                code.free(sums[0])
                with finish.held(code, self.weights, shared) as words:
                    results = self._finished([value, *sums[1:]], finish, words)
                    code.store_row(results, target, g.output.stride.w * finish.width, width=finish.width)
            code.advance(self.source, g.input.stride.c)

    def _finished(self, sums: list[Var], finish: Finish, words: Parameters) -> Iterator[Var]:
        """Each output in turn, in the first sum's register."""
        for total in sums:
            self.code.move(sums[0], total)
            finish.apply(self.code, sums[0], words)
            yield sums[0]

    def _sums(self) -> list[Var]:
        code, g, row_bytes = self.code, self.sweep.g, self.sweep.row_bytes
        sums = [code.high(f"sum{index}") for index in range(len(self.block))]
        with code.scope():
            index = code.low("index")
            code.load_words([index], self.weights)
            for total in sums:
                code.move(total, index)
            code.move(index, 0)
            place = code.slot if len(sums) == _WIDEST_BLOCK else code.high
            if self.rows:
                skipped, used, rest = self.rows
                end = place("rows_end", Kind.SOURCE)
                code.add(self.weights, skipped)
                code.add_into(end, self.weights, used)
                with code.until(self.weights, end, g.real_taps(0).mean()):
                    self._row(sums, index)
                code.add(self.weights, rest)
            else:
                with code.times(g.window.size[0], self.weights, row_bytes, place):
                    self._row(sums, index)
                code.advance(self.weights, self.sweep.filter_bytes - g.window.size[0] * row_bytes)
        return sums

    def _row(self, sums: list[Var], index: Var) -> None:
        """One row of the filter, a few weights at a time. Ends with both positions on the next row."""
        code, g, column = self.code, self.sweep.g, 0
        taps = sorted({tap for output in self.block for tap, _ in output})
        for first in range(taps[0], taps[-1] + 1, _WEIGHTS_AT_ONCE):
            chosen = range(first, min(first + _WEIGHTS_AT_ONCE, taps[-1] + 1))
            outputs = enumerate(self.block)
            products = sorted((place, tap, at) for at, output in outputs for tap, place in output if tap in chosen)
            if not products:
                continue
            with code.scope():
                used = sorted({tap for _, tap, _ in products})
                weights, x = {tap: code.low(f"w{tap - first}") for tap in used}, code.low("x")
                code.load_signed_bytes(weights, self.weights, aligned=self.sweep.row_bytes % 4 == 0)
                for number, (place, tap, at) in enumerate(products):
                    if number == 0 or products[number - 1][0] != place:
                        code.advance(index, (place - column) * g.input.stride.w)
                        code.load_signed(x, self.source, index)
                        code.advance(x, -self.zero_point)
                        column = place
                    later = products[number + 1 :]
                    if all(other[0] != place for other in later):
                        code.multiply_add(sums[at], x, weights[tap], spend_a=True)
                    else:
                        code.multiply_add(sums[at], weights[tap], x, spend_a=all(other[1] != tap for other in later))
        if g.window.size[0] > 1:
            code.advance(index, g.window.dilation[0] * g.input.stride.h - column * g.input.stride.w)
        code.advance(self.weights, self.sweep.row_bytes)


@kernel(Conv2D, needs=Feature.THUMB1)
def depthwise(op: Conv2D, node: Node, target: Target) -> Iterator[Candidate]:
    if not (sweeps := _sweeps(op, node)):
        return
    builder, options = builder_for(target), filter_finishes(op.filters)
    widest = max(sweep.width for sweep in sweeps)
    for sweep in sweeps:
        for finish in options if sweep.width == widest else options[-1:]:
            g, blocks = sweep.g, dict.fromkeys(run.block for run in sweep.runs)
            routines = {block: _BlockRoutine(builder, sweep, block, op.filters, finish).code for block in blocks}
            if any(routine.size > LONGEST_LOOP_BYTES for routine in routines.values()):
                continue
            row_cycles = 30 + sum(run.count * (routines[run.block].call_cycles + 10) for run in sweep.runs)
            yield Candidate(
                f"{builder.NAME} depthwise",
                "thumb1/depthwise",
                cycles=row_cycles * g.output.size.h * g.output.size.n,
                code_size=20 + 70 * len(sweep.runs) + 12 * len(routines),
                context={"g": g, "sweep": sweep, "kinds": list(blocks)},
                constants={"filters": sweep.pack(op.filters, finish)},
                routines={f"block{kind}": routine for kind, routine in enumerate(routines.values())},
                overlaps=_overlaps(sweep, node),
                rows=None if sweep.is_transposed else g.rows(),
            )


def _overlaps(sweep: _Sweep, node: Node) -> dict[int, Overlap]:
    """A block's outputs are written while its inputs are still being read."""
    in_order = not sweep.is_transposed or sweep.g.output.size.h == 1
    return Geometry.of(node).overlaps(ahead=sweep.width) if in_order else {}
