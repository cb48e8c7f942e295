"""Depthwise convolution in place, a word of channels at a time. It suits few outputs, small images and small flash."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import dsp, thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.ir import Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, pixel_by_pixel, tap_steps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantizer, Sums, word_bytes
from mcugen.kernels.requantize.high_word import high_word
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_MOST_UNROLLED_TAPS = 16
_LANES = 4


@dataclass(frozen=True)
class _Spec:
    target: Target
    g: Geometry
    requantizer: Requantizer[Dsp]
    offset: int  # added to each input
    unroll: int  # taps of a row, or of a column where the window has only one

    @property
    def tap_bytes(self) -> int:
        return _LANES * self.g.input.itemsize


@kernel(Linear)
def across_channels(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    """Inputs and weights are both int8, or both taken as int16."""
    g, filters, sums = Geometry.of(query), op.filters, Sums.of(op.filters, query.inputs[0].dtype)
    channels, itemsize = g.input.size.c, g.input.itemsize
    if not op.is_depthwise or op.kernel_layout or filters.weights.itemsize > itemsize or not g.always_reads:
        return
    if (
        filters.count != channels
        or channels % _LANES
        or g.input.stride.c != 1
        or (itemsize > 1 and filters.input_zero_point)
    ):
        return
    if (plan := high_word(sums, 0) or long_multiply(sums)) is None:
        return
    taps = filters.matrix.reshape(-1, _LANES, g.window.taps).transpose(0, 2, 1)
    starts = plan.starts - filters.folded_bias + filters.bias  # the routine takes the zero point off
    fields = word_bytes(starts), word_bytes(taps, itemsize), word_bytes(plan.table)
    records = np.hstack([field.reshape(channels // _LANES, -1) for field in fields]).ravel()
    if g.window.size[1] == 1 == g.output.size.w and g.output.size.h == 1:
        g = g.transposed()
    width = g.window.size[1]
    short = next((taps for taps in (5, 4, 3) if width % taps == 0), 1)
    for unroll in (1,) if g.is_padded else dict.fromkeys((1, short, min(width, _MOST_UNROLLED_TAPS))):
        spec = _Spec(query.target, g, plan.requantizer, -filters.input_zero_point, unroll)
        yield pixel_by_pixel("depthwise by channels", query, g, partial(_call, spec, records))


def _call(spec: _Spec, records: Array, c: Function, windows: Windows) -> None:
    rows, columns, size = windows.rows, windows.columns, spec.g.window.size
    clipping = [rows.length, columns.length, (rows.first * size[1] + columns.first) * spec.tap_bytes]
    c.call(_routine(spec), c.constant("weights", records), windows.input, windows.output, *clipping * spec.g.is_padded)


@lru_cache(maxsize=256)
def _routine(spec: _Spec) -> Routine:
    g, requantizer, (height, width) = spec.g, spec.requantizer, spec.g.window.size
    summary = (
        f"One pixel of {g.input.size.c} channels through their {height}x{width} windows. Every four channels "
        "have their starting sums, their weights for each tap, then each one's "
        f"{', '.join(requantizer.operands)}."
    )
    b = Dsp(spec.target, "depthwise", summary)
    weights, source, output = (
        b.argument("weights", Kind.CONSTANT),
        b.argument("input", Kind.INPUT),
        b.argument("output", Kind.BUFFER),
    )
    clipping = [b.argument(name) for name in ("rows", "columns", "skipped") if g.is_padded]
    saved_output, *slots = map(b.spill, (output, *clipping))
    offsets = b.holding("offsets", spec.offset % 2**16 * 0x10001) if spec.offset else None
    row_step, column_step = (step * g.input.itemsize for step in tap_steps(g))
    size = 4 * _LANES * (1 + len(requantizer.operands)) + g.window.taps * spec.tap_bytes
    with b.sweep(weights, g.input.size.c // _LANES, size, "weights_end"), b.scope():
        sums = b.registers("sum", _LANES, thumb.HIGH)
        b.load_words(sums, weights)

        def taps(count: int) -> None:
            with b.copies(count):
                _tap(b, g.input.itemsize, sums, offsets, source, weights, column_step)

        if clipping:
            pointers = {pointer: b.slot(f"first_{pointer.name}", pointer.kind) for pointer in (source, weights)}
            for pointer, slot in pointers.items():
                b.move(slot, pointer)
            with b.scope():
                b.add(weights, weights, b.holding("skipped", slots[2]))
            with b.scope(), b.count_down(b.holding("rows", slots[0]), clipping[0]):
                with b.count_down(columns := b.holding("columns", slots[1]), clipping[1]):
                    taps(1)
                b.move(columns, slots[1])
                for pointer, step, down in (
                    (weights, spec.tap_bytes, width * spec.tap_bytes),
                    (source, column_step, row_step),
                ):
                    with b.scope():  # back to the first column, one row down
                        b.emit(thumb.MULTIPLY, distance := b.holding("distance", step), distance, columns)
                        b.subtract(pointer, pointer, distance)
                    b.advance(pointer, down)
            for pointer, slot in pointers.items():
                b.move(pointer, slot)
            b.advance(weights, g.window.taps * spec.tap_bytes)
        else:
            with b.repeat("rows", height):
                with b.repeat("columns", width // spec.unroll):
                    taps(spec.unroll)
                taps(width % spec.unroll)
                b.advance(source, row_step - width * column_step)
        b.advance(source, spec.tap_bytes - height * row_step * (not clipping))
        operands = {name: b.register(name) for name in requantizer.operands}
        writing = Cursor(b, output := b.holding("output", saved_output))
        for lane, total in enumerate(sums):
            b.load_words(list(operands.values()), weights)
            requantizer.emit(b, total, operands.__getitem__)
            b.emit(thumb.STORE_ELEMENT[g.output.itemsize], total, writing.at(lane * g.output.byte_stride.c))
        writing.move_to(_LANES * g.output.byte_stride.c)
        b.move(saved_output, output)
    return b.finish()


def _tap(
    b: Dsp,
    itemsize: int,
    sums: list[Register],
    offsets: Register | None,
    source: Register,
    weights: Register,
    step: int,
) -> None:
    with b.scope():
        x, w = b.registers("x", 2), b.registers("w", 2)
        if itemsize == 1:
            b.access_all(thumb.LOAD_WORD, [(x[1], 0)], source, step)
            b.load_words(w[1:], weights)
            for half in (0, 1):
                b.widen(x[half], x[1], odd=bool(half), plus=offsets)
                b.widen(w[half], w[1], odd=bool(half))
        else:
            b.access_all(dsp.LOAD_PAIR, [(x[0], 0), (x[1], 4)], source, step)
            b.load_words(w, weights)
        for channel, total in enumerate(sums):
            lane, half = divmod(channel, 2) if itemsize == 1 else divmod(channel, 2)[::-1]
            b.emit(dsp.SMLA[lane, lane], total, x[half], w[half], total)
