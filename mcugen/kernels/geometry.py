"""Where a window kernel reads and writes. Dense layers are described as 1x1 convolutions over a row of pixels."""

from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Node, TensorType, row_major_strides
from mcugen.kernels.candidate import RowReads, Rows
from mcugen.memory import Overlap
from mcugen.ops.window import BLOCK_AXES, NHWC, Window, WindowOp, reorder

MOST_TRACED_PIXELS = 1 << 20  # overlaps are worked out pixel by pixel, and no microcontroller holds more


def transposed(window: Window) -> Window:
    return Window(*((columns, rows) for rows, columns in astuple(window)))


class Axes(NamedTuple):
    n: int
    h: int
    w: int
    c: int


@dataclass(frozen=True)
class Image:
    """A tensor as batch, rows, columns and channels, whatever its layout. Strides are in elements."""

    size: Axes
    stride: Axes
    itemsize: int
    blocks: tuple[int, ...] = (0,)  # where each block of `size.c` channels starts; see WindowOp.output_blocks

    @staticmethod
    def of(tensor: TensorType, layout: str = NHWC) -> "Image":
        size = Axes(*reorder(tensor.shape, layout, NHWC))
        strides = reorder(row_major_strides(tensor.shape), layout, NHWC)
        # An axis of size 1 has no stride of its own, so layouts that differ only there compare equal.
        usual = row_major_strides(size)
        stride = Axes(*(strides[axis] if size[axis] > 1 else usual[axis] for axis in range(4)))
        outer = "".join(letter for letter in BLOCK_AXES if letter in layout)
        steps = zip(
            reorder(tensor.shape, layout, outer), reorder(row_major_strides(tensor.shape), layout, outer), strict=True
        )
        blocks = map(sum, product(*(range(0, count * step, step) for count, step in steps)))
        return Image(size, stride, tensor.dtype.itemsize, tuple(blocks))

    @property
    def has_blocks(self) -> bool:
        return len(self.blocks) > 1

    @property
    def is_nhwc(self) -> bool:
        return self.stride == row_major_strides(self.size) and not self.has_blocks

    @property
    def byte_stride(self) -> Axes:
        return Axes(*(step * self.itemsize for step in self.stride))

    def as_bytes(self) -> "Image":
        """Each byte of an element becomes a channel. The channels must be neighbours, or bytes already."""
        assert 1 in (self.stride.c, self.itemsize)
        return Image(self.size._replace(c=self.size.c * self.itemsize), self.byte_stride._replace(c=self.stride.c), 1)

    @property
    def pixels(self) -> int:
        return self.size.n * self.size.h * self.size.w

    @property
    def pixel_stride(self) -> int | None:
        """The distance from each pixel of an image to the next, if that is the same from row to row.

        An image with blocks is written a row at a time, so there it is the distance within a row.
        """
        if self.has_blocks:
            return self.stride.w
        if self.size.w == 1:
            return self.stride.h
        return self.stride.w if self.size.h == 1 or self.stride.h == self.size.w * self.stride.w else None

    def transposed(self) -> "Image":
        size, stride = (axes._replace(h=axes.w, w=axes.h) for axes in (self.size, self.stride))
        return Image(size, stride, self.itemsize, self.blocks)

    @property
    def row_bytes(self) -> int:
        return self.size.w * self.size.c * self.itemsize


@dataclass(frozen=True)
class Geometry:
    input: Image
    output: Image
    window: Window

    @staticmethod
    def of(node: Node) -> "Geometry":
        op, source, result = node.op, node.inputs[0].type, node.type
        if isinstance(op, WindowOp):
            return Geometry(Image.of(source, op.input_layout), Image.of(result, op.output_layout), op.window)
        source, result = (TensorType((1, 1, t.count // t.shape[-1], t.shape[-1]), t.dtype) for t in (source, result))
        return Geometry(Image.of(source), Image.of(result), Window((1, 1)))

    @property
    def is_nhwc(self) -> bool:
        return self.input.is_nhwc and self.output.is_nhwc

    def transposed(self) -> "Geometry":
        """The same work, with rows and columns exchanged."""
        return Geometry(self.input.transposed(), self.output.transposed(), transposed(self.window))

    def real_taps(self, axis: int) -> Ints:
        """For each output row (axis 0) or column (axis 1), how many taps along that axis miss the padding."""
        window = self.window
        starts = np.arange(self.output.size[1 + axis]) * window.stride[axis] - window.before[axis]
        first, end = (-((starts - edge) // window.dilation[axis]) for edge in (0, self.input.size[1 + axis]))
        return ints(np.maximum(np.minimum(end, window.size[axis]) - np.maximum(first, 0), 0))

    @property
    def always_reads(self) -> bool:
        """Whether no window lies wholly in the padding."""
        return bool(self.real_taps(0).all() and self.real_taps(1).all())

    def inside(self, axis: int) -> range:
        """The output rows (axis 0) or columns (axis 1) whose window touches no padding."""
        window, count = self.window, self.output.size[1 + axis]
        first = min(-(-window.before[axis] // window.stride[axis]), count)
        last = (self.input.size[1 + axis] + window.before[axis] - window.extent[axis]) // window.stride[axis]
        return range(first, max(first, min(last + 1, count)))

    def clips(self, axis: int) -> bool:
        """Whether any window reaches into the padding along this axis."""
        return len(self.inside(axis)) < self.output.size[1 + axis]

    @cached_property
    def first_needed(self) -> Ints:
        """For each output pixel, the lowest input byte that it or a later pixel reads."""
        window, size, stride = self.window, self.output.size, self.input.stride
        y, x = (
            np.clip(np.arange(size[1 + a]) * window.stride[a] - window.before[a], 0, self.input.size[1 + a] - 1)
            for a in (0, 1)
        )
        first = (np.arange(size.n)[:, None, None] * stride.n + y[:, None] * stride.h + x * stride.w).ravel()
        return ints(np.minimum.accumulate(first[::-1])[::-1] * self.input.itemsize)

    def overlaps(self, ahead: int) -> dict[int, Overlap]:
        """For a kernel that goes pixel by pixel: when it last reads for pixel p, it has written none from p + ahead on.

        So `ahead` is 0 if a patch is copied before its pixel is written, and 1 if it is read in place.
        """
        if not self.is_nhwc or self.output.pixels > MOST_TRACED_PIXELS:
            return {}
        pixels, pixel_bytes = self.output.pixels, self.output.size.c * self.output.itemsize
        written = np.minimum(np.arange(pixels) + ahead, pixels) * pixel_bytes
        return {0: Overlap(max(int((written - self.first_needed).max()), 0))}

    def rows(self, granule: int = 1, band_cycles: float = 40) -> Rows | None:
        """An input in another layout has no rows in memory, so each band gets all of it."""
        if not self.output.is_nhwc or self.output.size.n > 1 or self.output.size.h < 2 * granule:
            return None
        window = self.window
        reads = RowReads(self.input.size.h, self.input.row_bytes, window.stride[0], window.extent[0], window.before[0])
        return Rows(
            self.output.size.h, self.output.row_bytes, (reads if self.input.is_nhwc else None,), granule, band_cycles
        )
