"""Hands a matrix kernel its windows with no padding in the way: where they lie, or in a copy that includes it."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import DType, Shape
from mcugen.kernels.copying import copy_run, fill_words
from mcugen.kernels.drivers.walk import Walk
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import Nest, round_up

_ROWS, _COLUMNS, _CHANNELS = range(3)


@dataclass(frozen=True)
class Patches:
    """The inputs of neighbouring output pixels. Distances are in bytes."""

    size: Shape  # rows, columns and channels, as in the weights
    strides: Shape  # 0 where the size is 1
    step: int  # from one patch to the next
    dtype: DType
    alignment: int  # of each patch's first element, up to 4

    @property
    def order(self) -> list[int]:
        """The axes as they lie in memory, the outermost first."""
        return sorted(range(3), key=lambda axis: -self.strides[axis])

    def nest(self, *others: Shape) -> Nest:
        """Loops over a patch in that order. `others` are the strides of further operands."""
        size, *strides = (tuple(values[axis] for axis in self.order) for values in (self.size, self.strides, *others))
        return Nest.over(size, strides)

    @staticmethod
    def of(g: Geometry, depth: int, strides: Shape, step: int, *starts: int) -> "Patches":
        """From distances in elements. A patch may lie any multiple of `starts` from an aligned address."""
        size, itemsize = (*g.window.size, depth), g.input.itemsize
        spacing = tuple(stride * itemsize * (count > 1) for count, stride in zip(size, strides, strict=True))
        alignment = math.gcd(4, *(itemsize * start for start in (step, *starts)))
        return Patches(size, spacing, step * itemsize, g.input.dtype, alignment)

    @staticmethod
    def in_place(g: Geometry, depth: int, step: int) -> "Patches":
        stride, dilation = g.input.stride, g.window.dilation
        starts = (stride.n * (g.input.size.n > 1), stride.h * (g.input.size.h > 1), g.window.before[1] * stride.w)
        strides = (dilation[0] * stride.h, dilation[1] * stride.w, stride.c)
        return Patches.of(g, depth, strides, step, *starts, depth * stride.c * (depth < g.input.size.c))


@dataclass(frozen=True)
class Stage:
    """A copy of the input under up to `pixels` neighbouring windows."""

    g: Geometry
    depth: int  # the channels of a group
    pixels: int
    channels_last: bool  # or else the axes keep the input's order, which copies faster

    @cached_property
    def _order(self) -> list[int]:
        """The outermost axis first."""
        return sorted(range(3), key=lambda axis: axis if self.channels_last else -self.g.input.stride[1 + axis])

    @cached_property
    def _layout(self) -> tuple[Shape, int]:
        """The strides and the count of elements. The outermost axis steps by whole words."""
        extents, strides, count = (self.g.window.size[0], self.g.span(1, self.pixels), self.depth), [0, 0, 0], 1
        for axis in reversed(self._order):
            strides[axis] = round_up(count, 4) if axis == self._order[0] and count >= 4 else count
            count = strides[axis] * extents[axis]
        return tuple(strides), round_up(count, 4)

    @cached_property
    def patches(self) -> Patches:
        (row, column, channel), window = self._layout[0], self.g.window
        return Patches.of(self.g, self.depth, (row, window.dilation[1] * column, channel), window.stride[1] * column)

    def copy(self, walk: Walk, n: Value, y: Value, x: Value, pixels: Value, channel: Value, padding: int) -> Pointer:
        c, g, (strides, count) = walk.c, self.g, self._layout
        scratch = c.scratch("staged", count * g.input.itemsize)
        staged = c.pointer("staged", scratch, g.input.dtype, writable=True)
        rows, left = walk.taps(0, y), walk.start(1, x)
        width = (pixels - 1) * g.window.stride[1] + g.window.extent[1]
        skipped: Value = 0
        columns = width
        if g.clips(1):
            left = c.let("left", left)
            skipped = c.let("skipped", e.maximum(-left, 0))
            real = e.minimum(width, g.input.size.w - left) - skipped
            real = real if g.always_reads else e.maximum(real, 0)
            columns = c.let("columns", real, typical=min(e.typical(width), g.input.size.w))
        sides, share = e.less(columns, width), self.padded_share
        if sides == 1 and pixels == g.output.size.w:  # whole rows leave the padding at their sides for the next
            sides, share = e.less(y, 1), min(1 - len(g.inside(0)) / g.output.size.h + 1 / e.typical(walk.rows), 1)
        with c.when(e.either(e.less(rows.length, g.window.size[0]), sides), share):
            fill_words(c, scratch, padding, g.input.itemsize, count * g.input.itemsize)
        to = staged + (rows.first * strides[_ROWS] + skipped * strides[_COLUMNS])
        self._copy_box(c, to, walk.input(n, rows.position, left + skipped, channel), [rows.length, columns, self.depth])
        return staged

    @property
    def padded_share(self) -> float:
        """About how many of the copies touch the padding."""
        g, (_, height, width, _) = self.g, self.g.output.size
        pieces, sides = math.ceil(width / self.pixels), (g.inside(1).start > 0) + (g.inside(1).stop < width)
        return 1 - len(g.inside(0)) / height * max(pieces - sides, 0) / pieces

    def _copy_box(self, c: Function, to: Pointer, source: Pointer, lengths: list[Value]) -> None:
        strides, image = self._layout[0], self.g.input
        from_strides = self.g.window.dilation[0] * image.stride.h, image.stride.w, image.stride.c
        axes = [axis for axis in self._order if lengths[axis] != 1]
        run: Value = 1
        while axes and isinstance(run, int) and strides[axes[-1]] == from_strides[axes[-1]] == run:
            run = run * lengths[axes.pop()]
        starts = [*strides[:_CHANNELS], *image.stride[:-1], self.depth * image.stride.c]
        starts += [strides[_CHANNELS], image.stride.c] * (_CHANNELS in axes)
        with ExitStack() as stack:
            for axis in axes:
                index = stack.enter_context(c.loop(("row", "column", "channel")[axis], lengths[axis]))
                to, source = to + index * strides[axis], source + index * from_strides[axis]
            copy_run(c, to, source, run, aligned=all(start * image.itemsize % 4 == 0 for start in starts))
