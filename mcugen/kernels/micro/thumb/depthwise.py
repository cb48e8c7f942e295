"""Depthwise convolution, read in place. A block of neighbouring outputs shares each input that it loads.

Inputs lose their zero point as they are loaded, so padding is simply left out: rows at run time, and columns by giving
each kind of block a routine of its own.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.thumb1 import LONGEST_LOOP
from mcugen.codegen.isa.thumb2 import Cursor, Thumb2
from mcugen.codegen.routine import Routine
from mcugen.ir import Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Block, Windows, block_by_block, cut_row
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.micro.thumb.inputs import Reader, load_weights
from mcugen.kernels.micro.thumb.outputs import Outputs, ways_out
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums, word_bytes
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear

_WIDEST_BLOCK = len(thumb.HIGH)  # which hold the sums
_MOST_BLOCK_TAPS = 80
_MOST_KINDS = 8
# By the bits of a weight, where those of one word start. No more fit the registers, and these are the cheapest to get.
_FIELDS = {8: (0, 8, 24), 16: (0, 16)}


@dataclass(frozen=True)
class _Layer:
    outputs: Outputs
    g: Geometry
    bits: int
    zero_point: int

    @property
    def row_bytes(self) -> int:
        return 4 * math.ceil(self.g.window.size[1] / len(_FIELDS[self.bits]))


@kernel(Linear)
def depthwise(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if not op.is_depthwise or op.kernel_layout or not g.always_reads or len(g.output.blocks) > 1:
        return
    ways, views = ways_out(query, Sums.of(filters, g.input.dtype)), [(g, filters.weights[..., 0])]
    if 1 in (g.output.size.w, g.window.size[1]) or _WIDEST_BLOCK * g.window.size[1] > _MOST_BLOCK_TAPS:
        views.append((g.transposed(), filters.weights[..., 0].swapaxes(1, 2)))
    for view, weights in views:
        # A wide block for speed and a narrow one for size, each as narrow as it can be without more blocks in a row.
        columns, widest = view.output.size.w, min(_WIDEST_BLOCK, _MOST_BLOCK_TAPS // view.window.size[1])
        widths = {math.ceil(columns / math.ceil(columns / most)) for most in (widest, min(widest, 2)) if most}
        for width in sorted(width for width in widths if len(cut_row(view, width)) <= _MOST_KINDS):
            for outputs in ways if width == max(widths) else ways[-1:]:
                layer = _Layer(outputs, view, 8 * weights.itemsize, filters.input_zero_point)
                candidate = _candidate(query, layer, weights, width)
                if all(routine.size <= LONGEST_LOOP for routine in candidate.function().routines):
                    yield candidate


def _candidate(query: Query, layer: _Layer, weights: Array, width: int) -> Candidate:
    g, outputs, fields, row_bytes = layer.g, layer.outputs, _FIELDS[layer.bits], layer.row_bytes
    padded = np.pad(weights.astype(np.int64), ((0, 0), (0, 0), (0, -weights.shape[2] % len(fields))))
    words = (padded.reshape(len(weights), -1, len(fields)) % (1 << layer.bits) << fields).sum(axis=2)
    starts = outputs.plan.starts + layer.zero_point * padded.sum(axis=(1, 2))
    packed = outputs.with_head(np.hstack([word_bytes(starts), word_bytes(words), outputs.tails]), 1)

    def body(c: Function, windows: Windows, block: Block) -> None:
        first, length, _ = windows.rows
        rows = [count * row_bytes for count in (first, length, g.window.size[0] - first - length)] * g.clips(0)
        c.call(_routine(layer, block), windows.input, c.constant("weights", packed), windows.output, *rows)

    return block_by_block("depthwise in place", query, g, width, body)


@lru_cache(maxsize=1024)
def _routine(layer: _Layer, block: Block) -> Routine:
    """(input, weights, output[, skipped, used, rest]). The last three are bytes of a filter, in whole rows."""
    g, outputs, fields = layer.g, layer.outputs, _FIELDS[layer.bits]
    layout = f"Each channel has its start, rows of words with weights at the bits {', '.join(map(str, fields))}"
    b = outputs.builder("depthwise", f"Computes {len(block)} pixels of {g.output.size.c} channels. {layout}")
    source, weights = b.argument("input", Kind.INPUT), b.argument("weights", Kind.CONSTANT)
    others = [b.argument("output", Kind.BUFFER), *map(b.argument, ("skipped", "used", "rest") * g.clips(0))]
    output, *rows = map(b.spill, others)
    outputs.skip_head(b, weights)
    record_bytes = 4 + g.window.size[0] * layer.row_bytes + outputs.channel_bytes
    multiplier = g.output.size.c // g.input.size.c
    with b.sweep(weights, g.input.size.c, multiplier * record_bytes, "weights_end"):
        with b.sweep(weights, multiplier, record_bytes, "channel_end"), b.scope():
            sums = _sums(b, layer, block, source, weights, rows)
            cursor = Cursor(b, pixel := b.holding("pixel", output))
            b.save_offset(output.name, pixel, g.output.byte_stride.c)
            value = b.holding("value", sums[0])
            b.free(sums[0])
            with outputs.requantizing(b, weights) as requantize:
                for index, total in enumerate([value, *sums[1:]]):
                    b.move(value, total)
                    requantize(value)
                    outputs.store(b, value, cursor, index * g.output.byte_stride.w)
        b.advance(source, g.input.byte_stride.c)
    return b.finish()


def _sums(
    b: Thumb2, layer: _Layer, block: Block, source: Register, weights: Register, rows: list[Register]
) -> list[Register]:
    sums, g = [b.high(f"sum{index}") for index in range(len(block))], layer.g
    b.load_words([start := b.register("start")], weights)
    for total in sums:
        b.move(total, start)
    b.free(start)
    with b.scope():
        reader = Reader(b, [source], g.input.itemsize)
        if not rows:
            with b.sweep(weights, g.window.size[0], layer.row_bytes, "rows_end"):
                _row(b, layer, block, reader, weights, sums)
            return sums
        with b.scope():
            b.add(weights, weights, b.holding("skipped", rows[0]))
            b.add(last := b.register("rows_end", weights.kind), weights, b.holding("used", rows[1]))
            end = b.spill(last)
        with b.until(weights, end, float(g.real_taps(0).mean())):
            _row(b, layer, block, reader, weights, sums)
        b.add(weights, weights, b.holding("rest", rows[2]))
    return sums


def _row(b: Thumb2, layer: _Layer, block: Block, reader: Reader, weights: Register, sums: list[Register]) -> None:
    """One row of the filter, a word of weights at a time. It ends on the next row."""
    g, fields = layer.g, _FIELDS[layer.bits]
    for first in range(0, g.window.size[1], len(fields)):
        taps = ((column, tap - first, at) for at, output in enumerate(block) for tap, column in output)
        products = sorted(each for each in taps if 0 <= each[1] < len(fields))
        with b.scope():
            w = {tap: b.register(f"w{tap}") for tap in sorted({tap for _, tap, _ in products})}
            load_weights(b, {fields[tap]: register for tap, register in w.items()}, layer.bits, weights)
            for column in dict.fromkeys(column for column, _, _ in products):
                x = reader.load("x", column * g.input.byte_stride.w)
                b.advance(x, -layer.zero_point)
                while products and products[0][0] == column:
                    _, tap, at = products.pop(0)
                    is_last = not products or products[0][0] != column
                    factors = (x, w[tap]) if is_last else (w[tap], x)
                    keep = not is_last and any(other == tap for _, other, _ in products)
                    b.multiply_add(sums[at], *factors, sums[at], keep=keep)
                b.free(x)
    if g.window.size[0] > 1:
        reader.move_to(g.window.dilation[0] * g.input.byte_stride.h)
