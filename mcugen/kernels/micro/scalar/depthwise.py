"""Depthwise convolution, one channel of a block of neighbouring outputs at a time. Each input is loaded once a row."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import UINT32, Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.walk import Taps
from mcugen.kernels.drivers.windows import Block, Windows, block_by_block, cut_row, tap_steps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.micro.scalar.products import WORKING_REGISTERS, Term, accumulate, load
from mcugen.kernels.micro.scalar.scaling import Scaling
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear

_WIDEST_BLOCK = 12
_MOST_PRODUCTS = 256  # in the code of a layer
_LONGEST_OFFSET = 2047  # that a load can have on RISC-V


@kernel(Linear)
def along_rows(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, weights = Geometry.of(query), op.filters.weights
    if not op.is_depthwise or op.kernel_layout or not g.always_reads or len(g.output.blocks) > 1:
        return
    if (scaling := Scaling(Sums.of(op.filters, g.input.dtype))).dtype != UINT32:
        return
    if g.output.size.w == 1 and (g.output.size.h > 1 or g.window.size[1] == 1):
        g, weights = g.transposed(), weights.swapaxes(1, 2)
    layer = _Layer(g, weights, op.filters.input_zero_point, scaling)
    length, taps = g.output.size.w, g.window.size[1]

    def fits(width: int) -> bool:
        reach = (g.span(1, width) - 1) * g.input.byte_stride.w
        return width + min(width, taps) + WORKING_REGISTERS <= query.target.registers and reach <= _LONGEST_OFFSET

    widest = max(filter(fits, range(2, _WIDEST_BLOCK + 1)), default=1)
    limits = (widest, math.ceil(widest / 2), min(widest, 3))
    for width in dict.fromkeys(math.ceil(length / math.ceil(length / most)) for most in limits):
        if sum(len(kind.block) for kind in cut_row(g, width)) * taps <= _MOST_PRODUCTS:
            yield block_by_block(f"depthwise {width} wide", query, g, width, layer.body)


@dataclass(frozen=True, eq=False)
class _Layer:
    """The bias assumes that every tap reads something, so a tap in the padding adds its weight times the zero point."""

    g: Geometry
    weights: Array  # by channel, row and column
    zero_point: int
    scaling: Scaling

    def body(self, c: Function, windows: Windows, block: Block) -> None:
        g, columns, bounds = self.g, self.g.window.size[1], self.scaling.bounds(c)
        with c.loop("channel", g.output.size.c) as channel:
            weights = c.constant("weights", self.weights.ravel()) + channel * g.window.taps
            source = windows.input + channel // (g.output.size.c // g.input.size.c) * g.input.stride.c
            start = self._start(c, channel, weights, windows.rows)
            totals = [c.variable(f"sum{index}", start, UINT32) for index in range(len(block))]
            with c.loop("ky", windows.rows.length) as ky:
                row = c.pointer("taps", weights + (windows.rows.first + ky) * columns)
                self._row(c, totals, block, c.pointer("line", source + ky * tap_steps(g)[0]), row)
            finish = self.scaling.finisher(c, bounds, channel)
            output = c.pointer("out", windows.output + channel * g.output.stride.c, writable=True)
            for index, total in enumerate(totals):
                c.assign(output[index * g.output.stride.w], finish(total))

    def _start(self, c: Function, channel: Value, weights: Pointer, rows: Taps) -> Value:
        start, (height, columns) = self.scaling.start(c, channel), self.g.window.size
        if not self.zero_point or not self.g.clips(0):
            return start
        total = c.variable("first_sum", start, UINT32)
        with c.loop("missing", height - rows.length + 1, start=1) as number:
            ky = c.let("ky", e.choose(e.less(rows.first, number), number + rows.length, number) - 1)
            row = sum((weights[ky * columns + kx] for kx in range(columns)), 0)
            c.assign(total, e.cast(UINT32, row) * self._padding, "+")
        return total

    @property
    def _padding(self) -> Value:
        return e.literal(self.zero_point, UINT32)

    def _row(self, c: Function, totals: list[Expr], block: Block, source: Pointer, weights: Pointer) -> None:
        readers = defaultdict[int, list[tuple[Expr, int]]](list)  # for each column: sums, and their taps
        for total, taps in zip(totals, block, strict=True):
            for tap, column in taps:
                readers[column].append((total, tap))
        loaded: dict[int, Value] = {}

        def weight(tap: int) -> Value:
            if tap not in loaded:
                loaded[tap] = load(c, f"w{tap}", weights[tap])
            return loaded[tap]

        # Each input is loaded a step early, so that no multiply waits for it.
        columns = sorted(readers)
        inputs = (load(c, "x", source[column * self.g.input.stride.w]) for column in columns)
        upcoming = next(inputs)
        for column in columns:
            terms = [Term(total, upcoming, weight(tap)) for total, tap in readers[column]]
            upcoming = next(inputs, 0)
            accumulate(c, terms)
        for total, taps in zip(totals, block, strict=True):
            if self.zero_point and (missing := sorted(set(range(self.g.window.size[1])) - dict(taps).keys())):
                accumulate(c, [Term(total, sum(map(weight, missing), 0), self._padding)])
