"""What all drivers of windows share: the addresses of pixels, and the promises that follow from those addresses."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Band, Function
from mcugen.fixedpoint import Ints, ints
from mcugen.kernels.candidate import RowReads, Rows
from mcugen.kernels.geometry import Geometry
from mcugen.memory import Overlap

_MOST_TRACED_PIXELS = 1 << 20  # overlaps are worked out pixel by pixel, and no microcontroller holds more


class Taps(NamedTuple):
    """The taps of a window that miss the padding, along one axis."""

    first: Value
    length: Value
    position: Value  # of the first, in the input


class Walk:
    """Input rows are numbered from the image's top, and output rows from the band's."""

    def __init__(self, c: Function, g: Geometry) -> None:
        self.c, self.g = c, g
        self.first_row, self.rows = c.band or Band(0, g.output.size.h)
        # The input row that the pointer is at. An input in another layout has no rows, so each band gets all of it.
        self._top = e.maximum(self.start(0, 0), 0) if c.band and g.input.is_nhwc else 0
        self._top = c.let("top_row", self._top) if g.window.before[0] else self._top

    def start(self, axis: int, position: Value) -> Value:
        """Where the window of an output row (axis 0) or column (axis 1) starts."""
        window = self.g.window
        return (position + (0 if axis else self.first_row)) * window.stride[axis] - window.before[axis]

    def input(self, n: Value, row: Value, column: Value, channel: Value = 0) -> Pointer:
        stride = self.g.input.stride
        return self.c.inputs[0] + (n * stride.n + (row - self._top) * stride.h + column * stride.w + channel * stride.c)

    def output(self, n: Value, y: Value, x: Value, channel: Value = 0) -> Pointer:
        stride = self.g.output.stride
        return self.c.output + (n * stride.n + y * stride.h + x * stride.w + channel * stride.c)

    def taps(self, axis: int, position: Value) -> Taps:
        c, g, name = self.c, self.g, ("row", "column")[axis]
        size, step, start = g.window.size[axis], g.window.dilation[axis], self.start(axis, position)
        if not g.clips(axis):
            return Taps(0, size, start)
        start = c.let(f"{name}_start", start)
        first = c.let(f"{name}s_skipped", e.maximum(step - 1 - start, 0) // step)
        room = g.input.size[1 + axis] + step - 1 - start
        end = e.minimum((room if g.always_reads else e.maximum(room, 0)) // step, size)
        length = end - first if g.always_reads else e.maximum(end - first, 0)
        return Taps(first, c.let(f"{name}s", length, typical=float(g.real_taps(axis).mean())), start + first * step)


def output_blocks(c: Function, g: Geometry, output: Pointer) -> Iterator[tuple[Value, Pointer]]:
    """Loops over the blocks of a pixel shuffle, or else once. Yields each one's number and its place."""
    starts = ints(g.output.blocks)
    step = int(starts[1:2].sum())
    is_even = np.array_equal(starts, np.arange(len(starts)) * step)
    with c.loop("block", len(starts)) as block:
        yield block, output + (block * step if is_even else c.constant("block_starts", starts.astype(np.int32))[block])


def bands(g: Geometry, granule: int = 1) -> Rows | None:
    """What a function that takes its addresses from a Walk can promise."""
    if not g.output.is_nhwc or g.output.size.n > 1 or g.output.size.h < 2 * granule:
        return None
    window = g.window
    reads = RowReads(g.input.size.h, g.input.byte_stride.h, window.stride[0], window.extent[0], window.before[0])
    return Rows(g.output.size.h, g.output.byte_stride.h, (reads if g.input.is_nhwc else None,), granule)


def can_overlap(g: Geometry) -> bool:
    return g.input.is_nhwc and g.output.is_nhwc and math.prod(g.output.size[:3]) <= _MOST_TRACED_PIXELS


def overlaps(g: Geometry, written: Ints, unread: Ints, period: int = 1) -> dict[int, Overlap]:
    """At each moment in one image, the pixels before `written` may be written, and those from `unread` on will read."""
    size, stride = g.output.size, g.input.byte_stride
    y, x = (np.clip(g.starts(axis), 0, g.input.size[1 + axis] - 1) for axis in (0, 1))
    firsts = (np.arange(size.n)[:, None, None] * stride.n + y[:, None] * stride.h + x * stride.w).ravel()
    lowest = np.minimum.accumulate(np.append(firsts, 1 << 62)[::-1])[::-1]
    images = np.arange(size.n)[:, None] * size.h * size.w
    lead = ((images + written) * size.c * g.output.itemsize - lowest[images + unread]).max()
    return {0: Overlap(max(int(lead), 0), period)}
