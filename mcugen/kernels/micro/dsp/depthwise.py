"""Depthwise convolution in place, a word of channels at a time. It suits few outputs, small images and small flash."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa import dsp, thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, pixel_by_pixel, tap_steps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantizer, Sums, word_bytes
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.kernels.requantize.two_multiplies import shortest
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_MOST_UNROLLED_TAPS = 16
_LANES = 4


@kernel(Linear)
def across_channels(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    """Inputs and weights are both int8, or both taken as int16."""
    g, filters, sums = Geometry.of(query), op.filters, Sums.of(op.filters, query.inputs[0].dtype)
    channels, itemsize = g.input.size.c, g.input.itemsize
    if not op.is_depthwise or op.kernel_layout or filters.weights.itemsize > itemsize or not g.always_reads:
        return
    if filters.count != channels or channels % _LANES or g.input.stride.c != 1:
        return
    if (itemsize > 1 and filters.input_zero_point) or (plan := shortest(sums) or long_multiply(sums)) is None:
        return
    taps = filters.matrix.reshape(-1, _LANES, g.window.taps).transpose(0, 2, 1)
    starts = plan.starts - filters.folded_bias + filters.bias  # the routine takes the zero point off
    fields = word_bytes(starts), word_bytes(taps, itemsize), word_bytes(plan.table)
    records = np.hstack([field.reshape(channels // _LANES, -1) for field in fields]).ravel()
    if g.window.size[1] == 1 == g.output.size.w and g.output.size.h == 1:
        g = g.transposed()
    width = g.window.size[1]
    short = next((taps for taps in (5, 4, 3) if width % taps == 0), 1)

    def body(unroll: int, c: Function, windows: Windows) -> None:
        rows, columns = windows.rows, windows.columns
        clipping = [rows.length, columns.length, (rows.first * width + columns.first) * _LANES * itemsize]
        routine = _routine(query.target, g, plan.requantizer, -filters.input_zero_point, unroll)
        c.call(routine, c.constant("weights", records), windows.input, windows.output, *clipping * g.is_padded)

    for unroll in (1,) if g.is_padded else dict.fromkeys((1, short, min(width, _MOST_UNROLLED_TAPS))):
        yield pixel_by_pixel("depthwise by channels", query, g, partial(body, unroll))


@lru_cache(maxsize=256)
def _routine(target: Target, g: Geometry, requantizer: Requantizer[Dsp], offset: int, unroll: int) -> Routine:
    """`offset` is added to each input. `unroll` counts taps of a row, or of a column where the window has only one."""
    (height, width), tap_bytes = g.window.size, _LANES * g.input.itemsize
    summary = (
        f"One pixel of {g.input.size.c} channels through their {height}x{width} windows. Every four channels "
        "have their starting sums, their weights for each tap, then each one's "
        f"{', '.join(requantizer.operands)}."
    )
    b = Dsp(target, "depthwise", summary)
    weights, source = b.argument("weights", Kind.CONSTANT), b.argument("input", Kind.INPUT)
    output = b.argument("output", Kind.BUFFER)
    clipping = [b.argument(name) for name in ("rows", "columns", "skipped") if g.is_padded]
    saved_output, *slots = map(b.spill, (output, *clipping))
    offsets = b.holding("offsets", offset % 2**16 * 0x10001) if offset else None
    row_step, column_step = (step * g.input.itemsize for step in tap_steps(g))
    row_bytes = width * tap_bytes
    size = 4 * _LANES * (1 + len(requantizer.operands)) + height * row_bytes
    with b.sweep(weights, g.input.size.c // _LANES, size, "weights_end"), b.scope():
        sums = b.registers("sum", _LANES, thumb.HIGH)
        b.load_words(sums, weights)

        def taps(count: int) -> None:
            with b.copies(count), b.scope():
                x, w = b.registers("x", 2), b.registers("w", 2)
                if g.input.itemsize == 1:
                    b.access_all(thumb.LOAD_WORD, [(x[1], 0)], source, column_step)
                    b.load_words(w[1:], weights)
                    for half in (0, 1):
                        b.widen(x[half], x[1], odd=bool(half), plus=offsets)
                        b.widen(w[half], w[1], odd=bool(half))
                else:
                    b.access_all(dsp.LOAD_PAIR, [(x[0], 0), (x[1], 4)], source, column_step)
                    b.load_words(w, weights)
                for channel, total in enumerate(sums):
                    lane, half = divmod(channel, 2) if g.input.itemsize == 1 else divmod(channel, 2)[::-1]
                    b.emit(dsp.SMLA[lane, lane], total, x[half], w[half], total)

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
                for pointer, step, down in (weights, tap_bytes, row_bytes), (source, column_step, row_step):
                    with b.scope():  # back to the first column, one row down
                        b.multiply(distance := b.holding("distance", step), distance, columns)
                        b.subtract(pointer, pointer, distance)
                    b.advance(pointer, down)
            for pointer, slot in pointers.items():
                b.move(pointer, slot)
            b.advance(weights, height * row_bytes)
        else:
            with b.repeat("rows", height):
                with b.repeat("columns", width // unroll):
                    taps(unroll)
                taps(width % unroll)
                b.advance(source, row_step - width * column_step)
        b.advance(source, tap_bytes - height * row_step * (not clipping))
        operands = {name: b.register(name) for name in requantizer.operands}
        writing = Cursor(b, output := b.holding("output", saved_output))
        for lane, total in enumerate(sums):
            b.load_words(list(operands.values()), weights)
            requantizer.emit(b, total, operands.__getitem__)
            b.emit(thumb.STORE_ELEMENT[g.output.itemsize], total, writing.at(lane * g.output.byte_stride.c))
        writing.move_to(_LANES * g.output.byte_stride.c)
        b.move(saved_output, output)
    return b.finish()
