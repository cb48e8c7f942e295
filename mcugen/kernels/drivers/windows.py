"""The driver of pools, and of every kernel that reads its windows in place and leaves the padding out."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.walk import Taps, Walk, bands, can_overlap, overlaps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.query import Query

# For each output of a block: each tap that misses the padding, and its column counted from the block's first one.
Block: TypeAlias = tuple[tuple[tuple[int, int], ...], ...]


class Windows(NamedTuple):
    """Neighbouring outputs in one row, with all their channels."""

    input: Pointer  # at the first tap that misses the padding
    output: Pointer
    rows: Taps
    columns: Taps
    pixels: Value = 1

    def taps(self, c: Function, g: Geometry, unroll: int = 1) -> Iterator[tuple[Value, Value, Pointer]]:
        """Loops over the first window. Yields each tap's row and column in the window, and its place in the input."""
        row_step, column_step = tap_steps(g)
        with c.loop("ky", self.rows.length) as ky:
            for kx in chain.from_iterable(c.batches("kx", self.columns.length, unroll)):
                yield self.rows.first + ky, self.columns.first + kx, self.input + (ky * row_step + kx * column_step)


def tap_steps(g: Geometry) -> tuple[int, int]:
    """In the input's elements."""
    return g.window.dilation[0] * g.input.stride.h, g.window.dilation[1] * g.input.stride.w


Body: TypeAlias = Callable[[Function, Windows], None]


class _Row(NamedTuple):
    walk: Walk
    n: Value
    y: Value
    rows: Taps

    def windows(self, x: Value, pixels: Value = 1, columns: Taps | None = None) -> Windows:
        columns = columns or self.walk.taps(1, x)
        source = self.walk.input(self.n, self.rows.position, columns.position)
        return Windows(source, self.walk.output(self.n, self.y, x), self.rows, columns, pixels)


def pixel_by_pixel(name: str, query: Query, g: Geometry, body: Body) -> Candidate:
    def along(c: Function, row: _Row) -> None:
        with c.loop("x", g.output.size.w) as x:
            body(c, row.windows(x))

    return _row_by_row(name, query, g, along)


def run_by_run(name: str, query: Query, g: Geometry, body: Body) -> Candidate:
    """The body gets all the pixels of a row that touch no side together, and must finish them one by one."""
    inside, width = g.inside(1), g.output.size.w
    runs = width - max(len(inside) - 1, 0)

    def along(c: Function, row: _Row) -> None:
        if not g.clips(1):
            body(c, row.windows(0, width))
            return
        x = c.variable("x", 0, low=0, high=width - 1)
        with c.loop_while(e.code("{} < {}", x, width), runs):
            is_inside = e.code("{} == {}", x, inside.start) if len(inside) > 1 else 0
            pixels = c.let("pixels", e.choose(is_inside, len(inside), 1), typical=width / runs)
            body(c, row.windows(x, pixels))
            c.assign(x, pixels, "+")

    return _row_by_row(name, query, g, along)


class Blocks(NamedTuple):
    """Blocks of one kind, side by side."""

    block: Block
    repeats: int
    first_input: int  # columns
    first_output: int


def cut_row(g: Geometry, width: int) -> list[Blocks]:
    """A row as blocks of up to `width` outputs. Every window must read something."""
    dilation, found, runs = g.window.dilation[1], [], []
    firsts = np.maximum(-(g.starts(1) // dilation), 0)
    columns = list(zip(g.starts(1).tolist(), firsts.tolist(), (firsts + g.real_taps(1)).tolist(), strict=True))
    for x in range(0, len(columns), width):
        outputs = columns[x : x + width]
        left = min(start + first * dilation for start, first, _ in outputs)
        found.append((tuple((start - left, first, end) for start, first, end in outputs), left, x))
    for kind, alike in groupby(found, key=lambda entry: entry[0]):
        (_, left, x), *others = alike
        block = tuple(tuple((tap, at + tap * dilation) for tap in range(*taps)) for at, *taps in kind)
        runs.append(Blocks(block, 1 + len(others), left, x))
    return runs


def block_by_block(
    name: str, query: Query, g: Geometry, width: int, body: Callable[[Function, Windows, Block], None]
) -> Candidate:
    """For code that is made for each kind of block. It may write a block's outputs while it still reads for them."""

    def along(c: Function, row: _Row) -> None:
        for block, repeats, first_input, first_output in cut_row(g, width):
            with c.loop("block", repeats) as index:
                columns = Taps(0, g.window.size[1], first_input + index * width * g.window.stride[1])
                body(c, row.windows(first_output + index * width, len(block), columns), block)

    return _row_by_row(name, query, g, along, width)


def _row_by_row(
    name: str, query: Query, g: Geometry, along: Callable[[Function, _Row], None], width: int = 1
) -> Candidate:
    def write(c: Function) -> None:
        walk = Walk(c, g)
        with c.loop("n", g.output.size.n) as n, c.loop("y", walk.rows) as y:
            along(c, _Row(walk, n, y, walk.taps(0, y)))

    if not can_overlap(g):
        return Candidate(name, query, write, rows=bands(g))
    _, height, length, _ = g.output.size
    x, lines = np.arange(0, length, width), np.arange(height)[:, None] * length
    allowed = overlaps(g, (lines + np.minimum(x + width, length)).ravel(), (lines + x).ravel())
    return Candidate(name, query, write, allowed, bands(g))
